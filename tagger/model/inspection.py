"""A JSON-compatible description of a model: training record, template and largest weights."""

from collections.abc import Sequence
from typing import Any
lazy from difflib import get_close_matches

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.strings import to_bytes
from tagger.errors import TaggerError
from tagger.features.index import FeatureLookup
from tagger.features.templates.template import Template
from tagger.labels.encoder import LabelEncoder
from tagger.model.layer import Layer
from tagger.model.layer_protocol import ModelLayer
from tagger.model.model import Model
from tagger.model.serialization.template import serialize_encoder
from tagger.weights.table import WeightEntries
lazy from tagger.model.lemmas.explanation import summarize_lemmatizer
lazy from tagger.model.lemmas.layer import LemmaLayer
lazy from tagger.model.lexicon import TagLexicon

HIDDEN_NAME = "(hidden)"  # shown for a feature of which the model has only the fingerprint


def select_layer_names(model: Model, name: str | None) -> Sequence[str]:
    """Return `name` after validating it, or for None the names of all layers."""
    if name is None:
        return model.layer_names
    model.get_layer(name)
    return [name]


def inspect_model(
    model: Model, top: int = 10, label: str | None = None, layer_name: str | None = None
) -> dict[str, Any]:
    """Return the description of `model` that `tagger inspect --json` prints.

    `top` is the maximum length of each list of weights. `label` selects the weights of one label,
    and the layers that have it. A layered model has its layers' descriptions under "layers".
    """
    names = select_layer_names(model, layer_name)
    if not model.is_layered:
        return _inspect_crf(model, top, label)
    if label is not None:
        crf_names = [name for name in names if isinstance(model.get_layer(name), Layer)]
        matching_names = [name for name in names if _has_label(model.get_layer(name), label)]
        names = matching_names or crf_names or names  # without a match, the first reports the error
    links = {link.name: link for link in model.links}
    layers = {}
    for name in names:
        inspect_layer = (
            _inspect_crf if isinstance(model.get_layer(name), Layer) else _inspect_lemmas
        )
        description = inspect_layer(model.select_layer(name), top, label)
        layers[name] = {
            "kind": model.get_layer(name).kind,
            "role": model.get_role(name).value,
            "reads_layers": list(links[name].sources),
            **description,
        }
    return {"order": list(links), "layers": layers}


def _has_label(layer: ModelLayer, label: str) -> bool:
    model_labels = layer.label_encoder.model_labels if isinstance(layer, Layer) else []
    return label in layer.labels or label in model_labels


def _inspect_lemmas(model: Model, top: int, label: str | None) -> dict[str, Any]:
    (layer,) = model.layers
    assert isinstance(layer, LemmaLayer)
    if label is not None:
        raise TaggerError("a layer of lemmas has no weights by label; leave out --label")
    return {
        **_describe_input(model),
        "lemmatizer": summarize_lemmatizer(layer.lemmatizer, top),
    }


def _describe_input(model: Model) -> dict[str, Any]:
    """Describe the training run and the input of a model of one layer."""
    return {
        "training": dict(model.layers[0].training),
        "tokenizer": model.tokenizer.describe(),
        "input_columns": list(model.schema.inputs),
        "label_columns": list(model.schema.labels),
    }


def _inspect_crf(model: Model, top: int, label: str | None) -> dict[str, Any]:
    layer = model.layer
    label_encoder, template = layer.label_encoder, layer.template
    component_matrix = label_encoder.component_matrix
    label_mask = _select_model_labels(label_encoder, label)
    column_mask = label_mask if component_matrix is None else component_matrix @ label_mask > 0
    unary = layer.weights.unary.list_entries()
    pairwise = layer.weights.pairwise.list_entries()
    unary_names, pairwise_names = map(_FeatureNames, layer.featurizer.indexes)
    return {
        **_describe_input(model),
        "labels": layer.labels,
        "inner_labels": label_encoder.model_labels,
        "scheme": label_encoder.scheme,
        "inner_scheme": label_encoder.model_scheme,
        "temperature": layer.temperature,
        "feature_count": len(unary_names.rows) + len(pairwise_names.rows),
        "hidden_feature_count": unary_names.count_hidden() + pairwise_names.count_hidden(),
        "weight_count": len(unary.values) + len(pairwise.values),
        "template": [line.text for line in template.lines],
        "resources": {
            name: {"lines": len(text.splitlines()), "bytes": len(to_bytes(text))}
            for name, text in template.resources.items()
        },
        "vectors": _describe_vectors(template),
        "encoder": serialize_encoder(template.encoder) if template.encoder else None,
        "lexicon": _describe_lexicon(layer),
        "label_parts": None if component_matrix is None else label_encoder.components,
        "features": _list_top_features(unary, unary_names, label_encoder, column_mask, top),
        "transitions": _list_top_transitions(
            pairwise, pairwise_names, label_encoder, column_mask, top
        ),
        "ends": _describe_boundary_scores(layer, label_mask),
    }


class _FeatureNames:
    """Maps weight rows to feature names, and decodes only the requested names."""

    def __init__(self, index: FeatureLookup) -> None:
        self.names, self.rows = index.list_features()
        self._row_order = self.rows.argsort(kind="stable")

    def count_hidden(self) -> int:
        """Return the number of features that have no stored name."""
        return int(np.count_nonzero(self.names.lengths == 0))

    def get_names(self, rows: Array) -> list[str]:
        """Return the name of the feature in each of `rows`, or HIDDEN_NAME."""
        ranks = self.rows.searchsorted(rows, sorter=self._row_order)
        names = self.names.take(self._row_order[ranks]).to_list()
        return [name or HIDDEN_NAME for name in names]


def _describe_vectors(template: Template) -> dict[str, int] | None:
    vectors = template.vectors
    if vectors is None:
        return None
    return {"words": vectors.word_count, "dimensions": vectors.table.shape[1]}


def _describe_lexicon(layer: Layer) -> dict[str, int] | None:
    prior = layer.label_prior
    if prior is None or not isinstance(prior, TagLexicon):
        return None
    return {"forms": prior.forms.form_index.form_count}


def _describe_boundary_scores(layer: Layer, label_mask: Array) -> dict[str, Any] | None:
    """Return the sentence start and end scores of the selected model labels, if there are any."""
    boundary_scores = layer.weights.boundary_scores
    if boundary_scores is None:
        return None
    labels, label_ids = layer.label_encoder.model_labels, np.flatnonzero(label_mask)
    return {
        boundary: {labels[label_id]: float(scores[label_id]) for label_id in label_ids}
        for boundary, scores in zip(("start", "end"), boundary_scores, strict=True)
    }


def _select_model_labels(label_encoder: LabelEncoder, label: str | None) -> Array:
    """Return a mask of the model labels whose model or user name is `label`; all for None."""
    if label is None:
        return np.ones(len(label_encoder.model_labels), bool)
    is_user_match = np.array([name == label for name in label_encoder.user_labels])
    mask = np.array([name == label for name in label_encoder.model_labels])
    mask |= is_user_match[label_encoder.unmarked_ids]
    mask |= is_user_match[label_encoder.marked_ids]
    if not mask.any():
        similar = get_close_matches(label.upper(), label_encoder.user_labels, n=5, cutoff=0)
        raise TaggerError(f"the model has no label {label!r}; its labels include {similar}")
    return mask


def _find_extreme_indices(values: Array, top: int) -> dict[str, Array]:
    """Return the indices of the `top` most positive ("for") and negative ("against") values."""
    indices_by_sign = {}
    for sign, signed_values in (("for", values), ("against", -values)):
        threshold = np.partition(signed_values, -top)[-top] if 0 < top < len(values) else 0
        candidates = np.flatnonzero((signed_values >= threshold) & (signed_values > 0))
        order = np.argsort(-signed_values[candidates], kind="stable")
        indices_by_sign[sign] = candidates[order[:top]]
    return indices_by_sign


def _list_top_features(
    entries: WeightEntries,
    names: _FeatureNames,
    label_encoder: LabelEncoder,
    column_mask: Array,
    top: int,
) -> dict[str, Any]:
    """Return the most positive and negative unary weights of each selected weight column."""

    def describe_entries(indices: Array) -> list[dict[str, Any]]:
        features = names.get_names(entries.rows[indices])
        return [
            {"feature": feature, "weight": float(weight)}
            for feature, weight in zip(features, entries.values[indices], strict=True)
        ]

    order = entries.columns.astype(np.uint16).argsort(kind="stable")  # radix sort
    offsets = compute_offsets(np.bincount(entries.columns, minlength=len(column_mask)))
    features_by_label: dict[str, Any] = {}
    for column in np.flatnonzero(column_mask).tolist():
        start, stop = offsets[column : column + 2]
        column_entries = order[start:stop]
        extremes = _find_extreme_indices(entries.values[column_entries], top)
        features_by_label[label_encoder.components[column]] = {
            sign: describe_entries(column_entries[indices]) for sign, indices in extremes.items()
        }
    return features_by_label


def _list_top_transitions(
    entries: WeightEntries,
    names: _FeatureNames,
    label_encoder: LabelEncoder,
    column_mask: Array,
    top: int,
) -> dict[str, Any]:
    """Return the most positive and negative pairwise weights from or to a selected column.

    Omits the label pairs that the scheme forbids, since their weights have no effect.
    """
    labels = label_encoder.components
    pair_mask = column_mask[:, None] | column_mask
    if label_encoder.constraints and label_encoder.component_matrix is None:
        pair_mask &= label_encoder.constraints.allowed_pairs
    is_selected = pair_mask.take(entries.columns)
    rows, values = entries.rows[is_selected], entries.values[is_selected]
    from_ids, to_ids = np.divmod(entries.columns[is_selected], len(labels))

    def describe_entries(indices: Array) -> list[dict[str, Any]]:
        features = names.get_names(rows[indices])
        return [
            {
                "from": labels[from_ids[index]],
                "to": labels[to_ids[index]],
                "feature": feature,
                "weight": float(values[index]),
            }
            for index, feature in zip(indices, features, strict=True)
        ]

    extremes = _find_extreme_indices(values, top)
    return {sign: describe_entries(indices) for sign, indices in extremes.items()}
