"""Training a layered model: the pipeline runs once for each layer, in the order of application."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.corpus.layers import LayerRole
from tagger.errors import TaggerError
from tagger.features.templates.sharing import build_sharing_featurizers, cache_common_features
from tagger.messages import log_info
from tagger.model.layer import Layer, require_columns
from tagger.model.layer_protocol import LayerLink
from tagger.model.model import Model
from tagger.model.pruning import prune_layers
from tagger.training.background import TaskScheduler, open_scheduler
from tagger.training.cross_fitting import predict_out_of_fold
from tagger.training.extraction import LocalDataSource
from tagger.training.fitting import ProgressCallback, report_under_stage
from tagger.training.job import TrainingJob, describe_labels
from tagger.training.layer_messages import add_layer_prefix
from tagger.training.layer_plan import LayeredJob, select_layer_source
from tagger.training.nesting import set_span_threshold
from tagger.training.pipeline import TrainingInterrupted, train_model
from tagger.training.redactor import Redactor
lazy from tagger.model.lemmas.layer import LemmaLayer
lazy from tagger.training.lemmas.layer import train_lemma_layer


def train_layered_model(
    job: LayeredJob,
    source: LocalDataSource,
    dev: LabeledCorpus | None,
    on_progress: ProgressCallback,
) -> Model:
    """Train every layer of `job`. On `dev`, a layer reads the earlier layers' real predictions.

    Ctrl-C raises `TrainingInterrupted` with the layers that have weights so far.
    """
    if dev:
        _validate_dev_layers(job, dev)
    models: list[Model] = []
    threads = job.primary.options.threads
    try:
        with cache_common_features(), open_scheduler(threads, on_progress) as submit_task:
            models += _train_layers(
                _with_shared_features(job), source, dev, on_progress, submit_task
            )
    except KeyboardInterrupt as interruption:  # `models` has those that were yielded
        if isinstance(interruption, TrainingInterrupted):
            models.append(interruption.model)
        if not models:
            raise
        raise TrainingInterrupted(_combine_layers(job, source, models)) from None
    model = _combine_layers(job, source, models)
    thresholds = {
        cast(Layer, layer): _get_deferred_threshold(layer_job.job)
        for layer, layer_job in zip(model.layers, job.layers, strict=True)
        if layer_job.job and _get_deferred_threshold(layer_job.job)
    }
    return prune_layers(model, thresholds) if thresholds else model.with_shared_features()


def _validate_dev_layers(job: LayeredJob, dev: LabeledCorpus) -> None:
    """Reject dev data that lacks an input column or the labels of a CRF."""
    require_columns(dev, max(layer.link.input_count for layer in job.layers))
    for link, crf_job in job.layers:
        if crf_job and link.name not in dev.layers:
            raise TaggerError(
                f"{dev.format_location(0)}: the dev data has no layer {link.name}; give it the"
                " label columns of the training data, or leave out --dev"
            )


def _with_shared_features(job: LayeredJob) -> LayeredJob:
    """Return `job` with featurizers that extract the layers' common features once."""
    featurizers = [layer.job.featurizer for layer in job.layers if layer.job]
    input_count = min(layer.link.input_count for layer in job.layers)
    shared = iter(build_sharing_featurizers(featurizers, input_count))
    layers = [
        layer._replace(job=layer.job._replace(featurizer=next(shared))) if layer.job else layer
        for layer in job.layers
    ]
    return job._replace(layers=tuple(layers))


def _train_layers(
    job: LayeredJob,
    source: LocalDataSource,
    dev: LabeledCorpus | None,
    on_progress: ProgressCallback,
    submit_task: TaskScheduler,
) -> Iterator[Model]:
    """Yield a single-layer model for each layer. Lemmatizers are last, and read gold tags."""
    training_labels = dict(source.sample.layers)  # what later CRFs read
    dev_labels: dict[str, Column] = {}
    crf_jobs = {layer.link: layer.job for layer in job.layers if layer.job}
    lemma_links = [layer.link for layer in job.layers if not layer.job]
    crf_sources = {name for link in crf_jobs for name in link.sources}
    lemma_tasks = [partial(_train_lemmatizer, job, source, link) for link in lemma_links]
    lemma_results: list[Callable[[], Model]] = [partial(task, None) for task in lemma_tasks]
    for link, crf_job in crf_jobs.items():
        name = link.name
        if link == next(reversed(crf_jobs)):  # no cross-fitting is left for the second thread
            lemma_results = [submit_task(task) for task in lemma_tasks]
        layer_source = select_layer_source(source, link, training_labels)
        layer_dev = link.build_input(dev, dev_labels).select_layer(name) if dev else None
        get_out_of_fold_labels = None
        if name in crf_sources and not _is_nested(source, name):
            task = partial(
                predict_out_of_fold, crf_job, layer_source.sample, f"{name}, out of fold"
            )
            get_out_of_fold_labels = submit_task(task)
        with add_layer_prefix(name):
            model = _train_crf(job, link, crf_job, layer_source, layer_dev, on_progress)
        if _is_nested(source, name):
            model = set_span_threshold(model, link, source)
        yield model
        if layer_dev and name in crf_sources:
            dev_labels[name] = model.layer.decode(layer_dev).labels
        if get_out_of_fold_labels:
            training_labels[name] = get_out_of_fold_labels()
    for link, get_model in zip(lemma_links, lemma_results, strict=True):
        with add_layer_prefix(link.name):
            model = get_model()
        yield model


def _is_nested(source: LocalDataSource, name: str) -> bool:
    """Return whether a layer has nested spans, whose readers gain nothing from cross-fitting."""
    layers = source.schema.layers
    return any(layer.name == name and layer.role is LayerRole.NESTED_SPANS for layer in layers)


def _get_deferred_threshold(job: TrainingJob) -> float:
    """Return the pruning threshold of a layer with word vectors, and otherwise 0.

    Pruning reduces the vectors, so those layers are pruned together, to keep one copy of them.
    """
    return job.options.prune if job.featurizer.template.vectors else 0


def _train_crf(
    job: LayeredJob,
    link: LayerLink,
    crf_job: TrainingJob,
    source: LocalDataSource,
    dev: LabeledCorpus | None,
    on_progress: ProgressCallback,
) -> Model:
    """Run the pipeline for the layer of `link`."""
    reads = f"; reads {', '.join(link.sources)}" if link.sources else ""
    log_info(f"{crf_job.featurizer.template.name}; {describe_labels(crf_job)}{reads}")
    defers_pruning = bool(_get_deferred_threshold(crf_job))
    crf_job = crf_job._replace(tokenizer=job.primary.tokenizer, defers_pruning=defers_pruning)
    return train_model(crf_job, source, dev, report_under_stage(on_progress, link.name))


def _train_lemmatizer(
    job: LayeredJob, source: LocalDataSource, link: LayerLink, _: ProgressCallback
) -> Model:
    """Train the layer of lemmas of `link`, which stores no rare string."""
    initial_model, lexicon = job.initial_model, job.primary.lexicon
    initial_layer = None
    if initial_model and link.name in initial_model.layer_names:
        initial_layer = cast(LemmaLayer, initial_model.get_layer(link.name))
    layer_source = select_layer_source(source, link, source.sample.layers)
    entries = lexicon.lemma_entries if lexicon else ()
    layer = train_lemma_layer(layer_source.sample, entries, initial_layer)
    return Model((layer,), layer_source.schema, redacted=True)


def _combine_layers(job: LayeredJob, source: LocalDataSource, models: Sequence[Model]) -> Model:
    """Join `models`, the single-layer models of the first layers of `job`."""
    links = tuple(layer_job.link for layer_job in job.layers[: len(models)])
    names = [link.name for link in links]
    layer_schemas = tuple(layer for layer in source.schema.layers if layer.name in names)
    schema = source.schema.select_layer(layer_schemas[0].name)._replace(layers=layer_schemas)
    model = Model(
        layers=tuple(model.layers[0] for model in models),
        schema=schema.limit_inputs(max(link.input_count for link in links)),
        tokenizer=job.primary.tokenizer,
        compact=any(model.compact for model in models),
        origin=models[-1].origin,
        links=links,
    )
    if not job.primary.featurizer.template.hides_rare_strings:
        return model
    model = Redactor(job.primary, source).redact_schema_and_tokenizer(model)
    return replace(model, redacted=all(model.redacted for model in models))
