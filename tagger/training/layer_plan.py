"""Planning a layered model: the order of its layers, what each reads, and the job of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from tagger.corpus.column import Column
from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.errors import TaggerError
from tagger.features.templates.filters import DOCUMENT_FILTERS
from tagger.features.templates.template import Template, load_template
from tagger.formats.span_layers import is_unused_layer
from tagger.io.files import PathLike
from tagger.labels.scheme_selection import merge_unknown_labels, normalize_labels
from tagger.labels.schemes import OUTSIDE
from tagger.learners import LEARNERS
from tagger.messages import suppress_messages
from tagger.model.layer_protocol import LayerLink
from tagger.model.model import Model
from tagger.optimizers.options import TrainingOptions
from tagger.training.extraction import LocalDataSource
from tagger.training.job import TrainingJob, plan_subset_job
from tagger.training.job_template import choose_preset, get_preset_name
from tagger.training.layer_messages import add_layer_prefix
from tagger.training.nesting import adapt_span_layer
from tagger.training.options import resolve_options

_SPAN_OPTIONS = ("scheme", "outside_label")  # these apply only to the layers that mark spans
# A preset gets these lines for each earlier layer whose column it does not read by itself.
_SOURCE_LINES = """
U{0}:%x[0,{0}]
U{0}-1:%x[-1,{0}]
U{0}+1:%x[1,{0}]
U{0}w:%x[0,0|lower|digits]/%x[0,{0}]
"""
# A large tag set that follows another one, as XPOS follows UPOS+FEATS, has little left to learn.
_LATER_MORPH_SETTINGS = frozendict(epochs="3")


class JobBuilder(Protocol):
    """`plan_job`, with the word classes, the vectors and the encoder that all layers share."""

    def __call__(
        self,
        source: LocalDataSource,
        template: Template | PathLike | None,
        user_options: Mapping[str, Any],
        initial_model: Model | None = None,
    ) -> TrainingJob:
        """Plan the job of one layer."""


class LayerJob(NamedTuple):
    """How to train one layer."""

    link: LayerLink
    job: TrainingJob | None  # None for lemmas


class LayeredJob(NamedTuple):
    """How to train a layered model."""

    layers: tuple[LayerJob, ...]  # in the order of application; lemmas are last
    # The job of the first CRF, whose tokenizer and privacy setting are those of the whole model.
    primary: TrainingJob
    initial_model: Model | None = None


def get_primary_job(job: TrainingJob | LayeredJob) -> TrainingJob:
    """Return `job` itself, or its primary job if it is layered."""
    return job.primary if isinstance(job, LayeredJob) else job


class _LayerSpec(NamedTuple):
    """What the labels of a layer determine, before the layers are ordered."""

    schema: LayerSchema
    options: Mapping[str, Any]
    template: Template | None = None  # None for lemmas
    has_spans: bool = False
    sort_key: tuple[float, ...] = ()


def plan_layered_job(
    source: LocalDataSource,
    template: Template | PathLike | None,
    user_options: Mapping[str, Any],
    build_job: JobBuilder,
    initial_model: Model | None = None,
) -> LayeredJob:
    """Order the layers of `source`, and plan a job for each. `template` applies to all of them."""
    if template is not None and not isinstance(template, Template):
        template = load_template(template)
    corpus = source.sample
    specs = sorted(
        _build_layer_specs(source, template, user_options), key=lambda spec: spec.sort_key
    )
    initial_links = {link.name: link for link in initial_model.links} if initial_model else {}
    initial_order = {name: index for index, name in enumerate(initial_links)}
    specs.sort(key=lambda spec: initial_order.get(spec.schema.name, len(initial_order)))
    specs.sort(key=lambda spec: spec.template is None)  # also after layers that are new
    crf_names = [spec.schema.name for spec in specs if spec.template]

    layers = []
    for index, spec in enumerate(specs):
        name = spec.schema.name
        earlier = specs[:index]
        if spec.template is None:
            layers.append(
                LayerJob(initial_links.get(name) or _build_lemma_link(name, earlier), None)
            )
            continue
        link, layer_template = _build_crf_link(spec, earlier, len(corpus.columns))
        if spec.schema.role is LayerRole.NESTED_SPANS:
            link, layer_template = adapt_span_layer(
                spec.schema, link, layer_template, corpus.layers[name]
            )
        elif link.sources and get_preset_name(layer_template) == "morph":
            layer_template = layer_template.with_settings(_LATER_MORPH_SETTINGS)
        if name != crf_names[-1]:  # a line that no layer can read stays an error
            layer_template = layer_template.drop_columns_from(link.column_count)
        initial_layer = None
        if initial_model and name in initial_links:
            link = initial_links[name]
            initial_layer = initial_model.select_layer(name)
        job_template = None if initial_layer and template is None else layer_template
        with suppress_messages() if is_unused_layer(spec.schema) else add_layer_prefix(name):
            layer_source = select_layer_source(source, link, corpus.layers)
            job = build_job(layer_source, job_template, spec.options, initial_layer)
            _validate_document_filters(job.featurizer.template, link)
        layers.append(LayerJob(link, job))
    primary = next((layer.job for layer in layers if layer.job), None)
    primary = primary or _plan_placeholder_job(source, user_options, build_job, initial_model)
    return LayeredJob(tuple(layers), primary, initial_model)


def plan_layered_subset_job(job: LayeredJob, subset: LocalDataSource) -> LayeredJob:
    """Return `job` with the labels and counts of `subset`, and without calibration."""
    layers = []
    for layer in job.layers:
        if layer.job:
            layer_source = select_layer_source(subset, layer.link, subset.sample.layers)
            layer = layer._replace(job=plan_subset_job(layer.job, layer_source))
        layers.append(layer)
    return job._replace(layers=tuple(layers))


def select_layer_source(
    source: LocalDataSource, link: LayerLink, labels: Mapping[str, Column]
) -> LocalDataSource:
    """Return the training data of one layer. `labels` has the columns of the layers it reads."""
    corpus = link.build_input(source.sample, labels).select_layer(link.name)
    if corpus.labels.values == [OUTSIDE]:  # unlike all records of a corpus, a layer may lack spans
        corpus = corpus.with_labels(corpus.labels)
    return LocalDataSource(corpus, source.schema.select_layer(link.name))


def validate_initial_layers(source_names: Sequence[str], initial_model: Model | None) -> None:
    """Reject an initial model with a layer that the data, with the layers `source_names`, lacks."""
    if initial_model is None:
        return
    if source_names and not initial_model.is_layered:
        raise TaggerError(
            f"the --init model has one label column, but the data has the layers"
            f" {', '.join(source_names)}; give one --label-column, or leave out --init"
        )
    if initial_model.is_layered and not set(initial_model.layer_names) <= set(source_names):
        data_layers = ", ".join(source_names) or "one label column"
        raise TaggerError(
            f"the --init model has the layers {', '.join(initial_model.layer_names)}, but the data"
            f" has {data_layers}; give data with the columns, the header and the --label-column"
            " that the model was trained with"
        )


def _build_layer_specs(
    source: LocalDataSource, template: Template | None, user_options: Mapping[str, Any]
) -> list[_LayerSpec]:
    """Specify each layer. `_SPAN_OPTIONS` go to those with spans or, if there is none, to all."""
    corpus, layers = source.sample, source.schema.layers
    tag_options = {name: value for name, value in user_options.items() if name not in _SPAN_OPTIONS}
    specs = [_build_layer_spec(source, layer, template, tag_options) for layer in layers]
    if all(user_options.get(name) is None for name in _SPAN_OPTIONS):
        return specs
    outside_label = user_options.get("outside_label")
    marks_spans = [
        spec.has_spans or outside_label in corpus.layers[spec.schema.name].values for spec in specs
    ]
    return [
        _build_layer_spec(source, spec.schema, template, user_options)
        if is_span_layer or not any(marks_spans)
        else spec
        for spec, is_span_layer in zip(specs, marks_spans, strict=True)
    ]


def _build_layer_spec(
    source: LocalDataSource,
    layer: LayerSchema,
    template: Template | None,
    options: Mapping[str, Any],
) -> _LayerSpec:
    """Choose a layer's template and rank: tags, then spans from dense to sparse, then lemmas.

    Universal POS tags precede other tags, and otherwise a small tag set precedes a large one.
    """
    if layer.role is LayerRole.LEMMAS:
        return _LayerSpec(layer, options, sort_key=(3,))
    corpus, column_names = source.sample, source.schema.names
    resolved = TrainingOptions(**resolve_options(options, template.options if template else {}))
    labels = merge_unknown_labels(corpus.layers[layer.name], resolved.unknown_label)
    unknown_label = resolved.unknown_label if resolved.unknown_label in labels.values else None
    with add_layer_prefix(layer.name), suppress_messages():
        normalized, scheme, _ = normalize_labels(
            replace(corpus, labels=labels), resolved.scheme, resolved.outside_label, unknown_label
        )
    if template is None:
        preset = LEARNERS[resolved.algorithm].preset or choose_preset(normalized, scheme)
        template = load_template(preset)
    has_upos = layer.is_upos or "UPOS" in [column_names[i] for i in layer.columns if column_names]
    sort_key: tuple[float, ...] = (0, not has_upos, len(labels.values))
    if layer.role is LayerRole.NESTED_SPANS:
        sort_key = (2,)
    elif scheme:
        sort_key = (1, normalized.labels.count_values().get(OUTSIDE, 0))
    return _LayerSpec(layer, options, template, bool(scheme), sort_key)


def _build_lemma_link(name: str, earlier: Sequence[_LayerSpec]) -> LayerLink:
    """Return the link of a lemmatizer, which reads the word and every layer of tags."""
    sources = [spec.schema.name for spec in earlier if spec.template and not spec.has_spans]
    return LayerLink(name, 1, tuple(sources))


def _build_crf_link(
    spec: _LayerSpec, earlier: Sequence[_LayerSpec], input_count: int
) -> tuple[LayerLink, Template]:
    """Return the link of a CRF, and its template with the lines that read the earlier layers.

    The earlier layers' columns follow the inputs that the template reads. A user's template gets
    no further lines.
    """
    template = spec.template
    assert template is not None
    input_count = min(input_count, template.column_count)
    sources = [other.schema.name for other in earlier if other.template]
    is_extensible = get_preset_name(template) not in (None, "hmm")
    if is_extensible or spec.schema.role is LayerRole.NESTED_SPANS:
        unread_columns = range(max(input_count, template.column_count), input_count + len(sources))
        template = template.with_extra_lines("".join(map(_SOURCE_LINES.format, unread_columns)))
    sources = sources[: template.column_count - input_count]
    return LayerLink(spec.schema.name, input_count, tuple(sources)), template


def _validate_document_filters(template: Template, link: LayerLink) -> None:
    """Reject a line that reads an earlier layer's predictions for preceding sentences."""
    for line in template.lines:
        views = [macro.view for macro in line.all_macros if macro.view.column >= link.input_count]
        for view_filter in (view_filter for view in views for view_filter in view.filters):
            if view_filter.name in DOCUMENT_FILTERS:
                raise TaggerError(
                    f"{line.location}: the filter {view_filter.name} cannot read the predictions"
                    " of another layer; apply it to an input column"
                )


def _plan_placeholder_job(
    source: LocalDataSource,
    user_options: Mapping[str, Any],
    build_job: JobBuilder,
    initial_model: Model | None,
) -> TrainingJob:
    """Return the primary job of a model without a CRF. It is never trained."""
    corpus = source.sample
    constant_labels = corpus.labels.rename_values("_" for _ in corpus.labels.values)
    with suppress_messages():
        job = build_job(LocalDataSource(corpus.with_labels(constant_labels)), "pos", user_options)
    if initial_model:
        return job._replace(tokenizer=initial_model.tokenizer)
    return job
