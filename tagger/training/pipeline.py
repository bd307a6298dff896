"""The training pipeline: extract, plan, fit, calibrate, and assemble a model.

Each stage is a function in a module of its own, and returns an immutable result.
"""

import numpy as np

from tagger.corpus.corpus import LabeledCorpus
from tagger.messages import log_info, log_warning
from tagger.model.model import Model
from tagger.training.assembly import assemble_model
from tagger.training.calibration_plan import calibrate, plan_calibration
from tagger.training.early_stopping import DevEvaluator
from tagger.training.extraction import TrainingDataSource
from tagger.training.fitting import ProgressCallback, fit_weights
from tagger.training.job import TrainingJob
from tagger.training.planning import TrainingPlan, featurize_held_out, plan_training
from tagger.training.word_lists import with_tokenized_word_lists
lazy from tagger.training.lexicon.fitting import apply_lexicon

_PREDICTION_SAMPLE_TOKENS = 300


class TrainingInterrupted(KeyboardInterrupt):
    """Raised on Ctrl-C after the first iteration. `model` has the weights reached so far."""

    def __init__(self, model: Model) -> None:
        self.model = model


def train_model(
    job: TrainingJob,
    source: TrainingDataSource,
    dev: LabeledCorpus | None,
    on_progress: ProgressCallback,
) -> Model:
    """Train the model that `job` describes on `source`, with early stopping on `dev` if given."""
    model = _run_stages(with_tokenized_word_lists(job), source, dev, on_progress)
    # The stages' features and work vectors, which are far larger than the model, are free here.
    label = _find_constant_prediction(model, source.sample)
    if label:
        log_warning(
            f"the model gives every token of its training data the label {label!r};"
            " check that its features tell the labels apart, or lower the penalties"
        )
    if job.lexicon or (job.initial_model and job.initial_model.layer.label_prior):
        model = apply_lexicon(model, source, job.lexicon, job.initial_model)
    return model


def _run_stages(
    job: TrainingJob,
    source: TrainingDataSource,
    dev: LabeledCorpus | None,
    on_progress: ProgressCallback,
) -> Model:
    plan = plan_training(job, source)
    plan.memory_estimate.check_memory()
    _log_plan(plan)

    calibration_plan = plan_calibration(plan, dev)
    dev_set, calibration_set = featurize_held_out(plan, dev, calibration_plan.corpus)
    dev_evaluator = DevEvaluator(dev, dev_set) if dev and dev_set else None

    fit = fit_weights(plan, calibration_plan.is_withheld, dev_evaluator, on_progress)
    try:
        calibration = calibrate(plan, calibration_plan, calibration_set, fit)
    except KeyboardInterrupt:
        fit = fit._replace(is_interrupted=True)
        calibration = calibration_plan.default

    model = assemble_model(plan, fit, calibration)
    if fit.is_interrupted:
        raise TrainingInterrupted(model)
    return model


def _log_plan(plan: TrainingPlan) -> None:
    """Log the size of the model and the algorithm, and warn if there is no unary feature."""
    job = plan.job
    sizes = f"{plan.feature_count:,} features, {plan.layout.weight_count:,} weights"
    optimizer = f", by {job.settings['optimiser']}" if "optimiser" in job.settings else ""
    log_info(f"{sizes}; training with {job.options.algorithm}{optimizer}")
    if not len(plan.plans.unary.retained) and not job.initial_model:
        log_warning("no U feature is left, so the model ignores the tokens; see --min-count")


def _find_constant_prediction(model: Model, corpus: LabeledCorpus) -> str | None:
    """Return the label that `model` predicts for every token, if `corpus` has several labels."""
    if len(corpus.labels.values) == 1:
        return None
    # A few sentences of median length nearly always get two labels, which saves a full pass.
    by_length = corpus.lengths.argsort(kind="stable")
    median_index = len(by_length) // 2
    median_length = int(corpus.lengths[by_length[median_index]])
    sample_size = max(1, _PREDICTION_SAMPLE_TOKENS // median_length)
    sample_indices = np.sort(by_length[median_index : median_index + sample_size])
    for sentences in (corpus.take(sample_indices), corpus):
        predicted = model.layer.decode(sentences).labels
        distinct_labels = predicted.take(slice(None)).values  # `take` drops unused values
        if len(distinct_labels) > 1:
            return None
    return distinct_labels[0]
