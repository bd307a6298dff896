"""Auxiliary CRFs, which prepare the noisy data and are then discarded."""

from collections.abc import Iterator
from typing import Any

from tagger.corpus.corpus import LabeledCorpus
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import Template
from tagger.messages import suppress_messages
from tagger.model.decoding import DecodeOptions
from tagger.model.layer import Layer, plan_sub_batches
from tagger.training.extraction import LocalDataSource
from tagger.training.fitting import ProgressCallback, report_under_stage
from tagger.training.job import TrainingJob, plan_job
from tagger.training.job_template import fit_template
from tagger.training.pipeline import TrainingInterrupted, train_model

# Three epochs of Adagrad come within a point of convergence, in a fraction of the time.
FAST_OPTIONS = frozendict(epochs=3, dropout=0.2, learning_rate=0.35, l1=0, l2=0.3)
# The user's options that define the labels, or limit the resources. The others suit only the
# user's algorithm and data.
_SHARED_OPTIONS = (
    "scheme",
    "outside_label",
    "unknown_label",
    "threads",
    "seed",
    "min_count",
    "dense_count",
)
ALL_MARGINALS = DecodeOptions(marginals=True, all_labels=True)


def plan_auxiliary_job(
    corpus: LabeledCorpus, template: Template | str, job: TrainingJob, **options: Any
) -> TrainingJob:
    """Plan an unpruned, uncalibrated CRF with the tokenizer and the initial model of `job`."""
    shared_options = {name: job.settings.get(name) for name in _SHARED_OPTIONS}
    options = shared_options | {"algorithm": "crf", "prune": 0} | options
    with suppress_messages():
        auxiliary_job = plan_job(LocalDataSource(corpus), template, options, job.initial_model)
    return auxiliary_job._replace(tokenizer=job.tokenizer, calibrates=False)


def fit_auxiliary_layer(
    job: TrainingJob, corpus: LabeledCorpus, stage: str, on_progress: ProgressCallback
) -> Layer:
    """Train `job` with the template statistics of `corpus`. Progress is reported under `stage`."""
    source = LocalDataSource(corpus)
    initial_template = job.initial_model.layer.template if job.initial_model else None
    template = fit_template(job.featurizer.template, source, job.label_encoder, initial_template)
    job = job._replace(featurizer=TemplateFeaturizer(template))
    try:
        with suppress_messages():
            return train_model(job, source, None, report_under_stage(on_progress, stage)).layer
    except TrainingInterrupted:  # its weights must not be saved as a checkpoint of the user's model
        raise KeyboardInterrupt from None


def fit_column_predictor(
    corpus: LabeledCorpus, job: TrainingJob, on_progress: ProgressCallback
) -> Layer:
    """Train a tagger on `corpus`, whose labels are an input column of the gold data of `job`."""
    column_job = plan_auxiliary_job(
        corpus,
        "pos",
        job._replace(initial_model=None),
        scheme="none",
        unknown_label=None,
        **FAST_OPTIONS,
    )
    return fit_auxiliary_layer(column_job, corpus, "missing column", on_progress)


def iter_sub_batches(corpus: LabeledCorpus, layer: Layer) -> Iterator[slice]:
    """Yield slices of the sentences of `corpus`, whose marginals fit in bounded memory."""
    label_count = len(layer.label_encoder.model_labels)
    has_token_transitions = layer.template.has_pairwise_macros
    yield from plan_sub_batches(corpus.lengths, label_count, ALL_MARGINALS, has_token_transitions)
