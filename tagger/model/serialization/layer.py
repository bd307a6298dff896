"""Serialization of a CRF layer, from that of its components."""

from collections.abc import Sequence

from tagger.arrays import Array
from tagger.features.dicts import DictFeaturizer
from tagger.features.groups import ByOrder, map_by_order
from tagger.features.index import FingerprintSet
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import Template
from tagger.model.history import TrainingHistory
from tagger.model.layer import Layer
from tagger.model.serialization.container import ArrayReader, Header, add_prefix, require
from tagger.model.serialization.features import (
    are_valid_weights,
    deserialize_features,
    serialize_features,
)
from tagger.model.serialization.labels import (
    deserialize_calibration,
    deserialize_label_encoder,
    serialize_calibration,
    serialize_label_encoder,
)
from tagger.model.serialization.template import deserialize_template, serialize_template
from tagger.weights.weights import Weights
lazy from tagger.model.lexicon import TagLexicon
lazy from tagger.model.serialization.lexicon import deserialize_lexicon, serialize_lexicon

_FEATURIZER_CLASSES = {"template": TemplateFeaturizer, "dicts": DictFeaturizer}
_TABLE_NAMES = ByOrder("unary", "pairs")


def serialize_layer(
    layer: Layer, compact: bool, earlier_templates: Sequence[Template] = ()
) -> tuple[Header, dict[str, Array]]:
    """Return the header fields and the arrays of `layer`, which follows `earlier_templates`."""
    template_header, arrays = serialize_template(layer.template, earlier_templates)
    label_header, label_arrays = serialize_label_encoder(layer.label_encoder)
    arrays |= label_arrays
    history, weights = layer.history, layer.weights
    tables = zip(_TABLE_NAMES, layer.featurizer.indexes, weights.tables, strict=True)
    for table_name, index, table in tables:
        arrays |= add_prefix(table_name, serialize_features(index, table, compact))
    if history.feature_count_runs:
        arrays |= {
            "unary/counts": history.feature_count_runs.unary,
            "pairs/counts": history.feature_count_runs.pairwise,
        }
    if weights.boundary_scores is not None:
        arrays["ends"] = weights.boundary_scores
    if layer.vocabulary is not None:
        arrays["vocabulary"] = layer.vocabulary.keys
    header = {
        **template_header,
        **label_header,
        "featuriser": layer.featurizer.name,
        "local": weights.is_locally_normalized,
        "calibration": serialize_calibration(layer.calibration),
        "history": {
            "options": dict(history.options),
            "preset": history.preset,
            "tokens": history.token_count,
            "counts": bool(history.feature_count_runs),
        },
        "training": dict(layer.training),
    }
    if layer.label_prior:
        assert isinstance(layer.label_prior, TagLexicon)
        header["lexicon"], lexicon_arrays = serialize_lexicon(layer.label_prior)
        arrays |= add_prefix("lexicon", lexicon_arrays)
    return header, arrays


def deserialize_layer(
    header: Header, arrays: ArrayReader, name: str, earlier_templates: Sequence[Template] = ()
) -> Layer:
    """Invert `serialize_layer`. `name` names the file in errors."""
    label_encoder = deserialize_label_encoder(header, arrays)
    label_count, column_count = len(label_encoder.model_labels), len(label_encoder.components)
    unary_index, unary = deserialize_features(arrays.select("unary"), column_count)
    pairwise_index, pairwise = deserialize_features(arrays.select("pairs"), column_count**2)
    boundary_scores = None
    if "ends" in arrays:
        boundary_scores = arrays.read("ends", 2 * label_count).reshape(2, label_count)
        require(are_valid_weights(boundary_scores))
    vocabulary = None
    if "vocabulary" in arrays:
        vocabulary = FingerprintSet.from_stored_keys(arrays.read("vocabulary"))
    template = deserialize_template(header, arrays, name, earlier_templates)
    featurizer_class = _FEATURIZER_CLASSES[header["featuriser"]]
    is_local = bool(header["local"])
    lexicon = None
    if "lexicon" in header:
        require(featurizer_class is TemplateFeaturizer)
        lexicon = deserialize_lexicon(header["lexicon"], arrays.select("lexicon"), label_count)
    return Layer(
        featurizer=featurizer_class(template, ByOrder(unary_index, pairwise_index)),
        label_encoder=label_encoder,
        weights=Weights(unary, pairwise, boundary_scores, is_local, label_encoder.component_matrix),
        calibration=deserialize_calibration(header["calibration"]),
        vocabulary=vocabulary,
        history=_read_history(header["history"], arrays),
        training=dict(header["training"]),
        label_prior=lexicon,
    )


def _read_history(fields: Header, arrays: ArrayReader) -> TrainingHistory:
    require(isinstance(fields["options"], dict) and (fields["tokens"] or 0) >= 0)
    counts = None
    if fields["counts"]:
        counts = map_by_order(
            lambda table_name: _read_counts(arrays.select(table_name)), _TABLE_NAMES
        )
    return TrainingHistory(
        options=fields["options"],
        preset=fields["preset"],
        token_count=fields["tokens"],
        feature_count_runs=counts,
    )


def _read_counts(arrays: ArrayReader) -> Array:
    row_count = arrays.get_count("name-lengths") + 1
    runs = arrays.read("counts", 2 * row_count).reshape(-1, 2)
    require(0 <= runs[:, 1].min() <= runs[:, 1].max() < 64)
    return runs
