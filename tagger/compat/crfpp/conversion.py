"""Conversion between CRF++ models and native models."""

from collections.abc import Iterator

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray, to_bytes
from tagger.compat.crfpp.serialization import ModelData, build_model_data, validate_weight_count
from tagger.compat.crfpp.templates import MAX_OFFSET, format_template_line, parse_stored_template
from tagger.errors import TaggerError
from tagger.features.groups import ByOrder, map_by_order
from tagger.features.index import FeatureIndex, FeatureLookup
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import Template
from tagger.formats.schema.input_schema import TAB
from tagger.io.chunks import resolve_codec
from tagger.labels.encoder import LabelEncoder
from tagger.messages import log_warning
from tagger.model.layer import Layer
from tagger.model.model import Model
from tagger.model.serialization.features import to_native_table
from tagger.weights.weights import Weights


def convert_from_crfpp(model: Model, encoding: str) -> Model:
    """Convert a loaded CRF++ model to native tables, and its strings from `encoding` to UTF-8."""
    layer = model.layer
    name = layer.template.name

    def transcode_index(index: FeatureIndex) -> FeatureIndex:
        feature_names, _ = index.list_features()
        return FeatureIndex.from_names(_transcode(feature_names.to_list(), encoding, name))

    template_lines = _transcode([line.text for line in layer.template.lines], encoding, name)
    template = parse_stored_template(template_lines, name)
    native_tables = map_by_order(to_native_table, layer.featurizer.indexes, layer.weights.tables)
    unary_index, unary_table = native_tables.unary
    pairwise_index, pairwise_table = native_tables.pairwise
    indexes = ByOrder(transcode_index(unary_index), transcode_index(pairwise_index))
    return model.with_layer_fields(
        featurizer=TemplateFeaturizer(template, indexes),
        label_encoder=LabelEncoder(_transcode(layer.labels, encoding, name)),
        weights=Weights(unary_table, pairwise_table),
    )


def convert_to_crfpp(model: Model, name: str) -> ModelData:
    """Convert `model` to CRF++'s format, and log a warning for each difference in behaviour.

    Raises TaggerError, prefixed with `name`, if the format cannot express the model.
    """
    if model.is_layered:
        raise TaggerError(
            f"{name}: a CRF++ model has one column of tags, but this model has the layers"
            f" {', '.join(model.layer_names)}; train one with a single --label-column of tags"
        )
    layer = model.layer
    unsupported = [
        *_find_unsupported_template_syntax(layer.template),
        *_find_unsupported_properties(layer),
    ]
    if unsupported:
        raise TaggerError(
            f"{name}: CRF++ cannot express this model; train one with crf_learn, or without these:"
            + "".join(f"\n  {description}" for description in unsupported)
        )
    feature_names, weight_blocks = _build_dense_weights(layer)
    for difference in _find_behavior_differences(model, feature_names):
        log_warning(difference)
    temperature = np.float32(layer.temperature or 1)
    scaled_blocks = tuple(block / temperature for block in weight_blocks)
    input_columns = model.schema.inputs
    lines = sorted(layer.template.lines, key=lambda line: line.is_pairwise)
    templates = [format_template_line(line, input_columns) for line in lines]
    column_count = 1 + max(input_columns, default=0)
    return build_model_data(layer.labels, templates, column_count, feature_names, scaled_blocks)


def _build_dense_weights(layer: Layer) -> tuple[StringArray, list[Array]]:
    """Return all feature names, and a [features, width] weight block for each order."""
    unary_names, unary_rows = layer.featurizer.indexes.unary.list_features()
    pairwise_names, pairwise_rows = layer.featurizer.indexes.pairwise.list_features()
    label_count = len(layer.label_encoder.model_labels)
    validate_weight_count(len(unary_rows) * label_count + len(pairwise_rows) * label_count**2)
    blocks = [
        table.sum_rows(rows[None]).astype(np.float32)
        for table, rows in zip(layer.weights.tables, (unary_rows, pairwise_rows), strict=True)
    ]
    return StringArray.concatenate([unary_names, pairwise_names]), blocks


def _transcode(texts: list[str], encoding: str, model_name: str) -> list[str]:
    """Decode the original bytes of `texts` as `encoding`."""
    codec = resolve_codec(encoding)
    try:
        return [to_bytes(text).decode(codec) for text in texts]
    except UnicodeError:
        raise TaggerError(
            f"{model_name}: is not valid {encoding}; set --encoding to that of the training data"
        ) from None


def _find_unsupported_template_syntax(template: Template) -> Iterator[str]:
    """Yield a description and an example line of each template extension that CRF++ lacks."""
    predicates = {
        "filters": lambda line: any(macro.view.filters for macro in line.all_macros),
        "feature values (%v)": lambda line: line.value_macros,
        "word vectors (%e)": lambda line: line.vector_macro,
        "an encoder (%h)": lambda line: line.encoder_macro,
        f"rows past ±{MAX_OFFSET}": lambda line: any(
            abs(macro.offset) > MAX_OFFSET for macro in line.all_macros
        ),
    }
    for description, predicate in predicates.items():
        if line := next(filter(predicate, template.lines), None):
            yield f"{description}, as in {line.text}"


def _find_unsupported_properties(layer: Layer) -> Iterator[str]:
    """Yield a description of each property of the features, labels and weights that CRF++ lacks."""
    if layer.label_prior:
        yield "a lexicon; train without --lexicon"
    label_encoder = layer.label_encoder
    if any(map(_has_hidden_names, layer.featurizer.indexes)):
        yield "hidden feature names; set `#: hide-rare-strings = no` in the template"
    if not layer.template.lines:
        yield "feature dicts that a program made, instead of a template"
    if label_encoder.model_scheme != layer.scheme:
        yield (
            f"{label_encoder.model_scheme} labels inside the model; "
            f"train with --scheme {layer.scheme}"
        )
    if label_encoder.component_matrix is not None:
        yield "labels that share their parts' weights; train with --label-parts no"
    if layer.weights.boundary_scores is not None:
        yield "weights for the start and the end of a sentence, as an HMM has"
    if layer.weights.is_locally_normalized:
        yield "normalising at each token, as a MEMM does"
    invalid_labels = [label for label in layer.labels if not label or set(label) & set(" \t\n\0")]
    if invalid_labels:
        yield f"labels with spaces, such as {invalid_labels[0]!r}"


def _has_hidden_names(index: FeatureLookup) -> bool:
    names, _ = index.list_features()
    return not names.lengths.all()


def _find_behavior_differences(model: Model, feature_names: StringArray) -> Iterator[str]:
    """Yield a warning for each way in which CRF++ will tag differently with the converted model."""
    layer = model.layer
    if layer.scheme:
        yield (
            f"CRF++ does not enforce the scheme {layer.scheme}, so it may predict sequences that "
            "this model forbids; a model trained with --scheme none tags identically in both"
        )
    if not layer.has_probabilities:
        yield "this model has no probabilities; those that crf_test prints will be meaningless"
    if model.schema.has_fields:
        yield "CRF++ reads comments, ranges and empty nodes as tokens; remove them from its input"
    constants = "".join(text for line in layer.template.lines for text in line.constants)
    tokens_may_have_spaces = model.schema.separator == TAB or " " not in constants
    if tokens_may_have_spaces and (feature_names.buffer == ord(" ")).any():
        yield "CRF++ splits columns at spaces, so it will misread tokens that contain one"
