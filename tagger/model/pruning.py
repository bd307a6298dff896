"""Model compression without refitting: fewer features, coarser weights and shorter word vectors.

Thresholds are relative to the mean norm of a feature's weight row, weighted by feature count. The
frequent features dominate that mean and are retained, so pruning a pruned model changes little.

Pruning operates on `UnprunedTable`, so that training builds the names of retained features only.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids
from tagger.arrays.strings import StringArray
from tagger.errors import TaggerError
from tagger.features.dense.source import create_dense_sources
from tagger.features.groups import ByOrder, map_by_order
from tagger.features.index import FeatureIndex, FeatureLookup, compute_feature_fingerprints
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import Template
from tagger.features.templates.view_plan import ViewPlan
from tagger.limits import MAX_PRUNE_THRESHOLD
from tagger.model.history import decode_count_runs, encode_count_runs
from tagger.model.layer import Layer
from tagger.model.model import Model
from tagger.model.serialization.features import to_native_table
from tagger.weights.table import WeightLookup, WeightTable, compact_table, quantize_in_place
lazy from tagger.features.dense.word_vectors import WordVectors

_COUNT_EXPONENT = 0.25  # a feature's importance is its row norm times its count to this power
_STEPS_PER_WEIGHT = 12  # quantization steps in a weight of typical magnitude
# The fraction of the variance of the vector scores that dimension reduction may lose. A table of
# _MANY_VECTORS rows or more dominates the model size: it may lose more, and is stored in 4 bits.
_MAX_VARIANCE_LOSS = 0.02
_MAX_VARIANCE_LOSS_LARGE_TABLE = 0.04
_MANY_VECTORS = 100_000
_MAX_DIMENSION_RATIO = 0.75  # a smaller reduction does not justify requantizing the vectors


class UnprunedTable(NamedTuple):
    """The mutable unary or pairwise weights of a layer. Feature i has the row i + 1."""

    table: WeightTable
    fingerprints: Array
    get_names: Callable[[Array], StringArray]  # maps feature indices to names
    counts: Array  # [rows]: the number of occurrences of the feature

    @classmethod
    def from_table(
        cls, index: FeatureLookup, table: WeightLookup, count_runs: Array | None
    ) -> UnprunedTable:
        """Copy a trained table. `count_runs` is its run-length encoded counts, if it has any."""
        index, native_table = to_native_table(index, table)
        names, _ = index.list_features()
        ranks = np.arange(native_table.pattern.row_count)
        if count_runs is None:  # rows are sorted by decreasing count, so estimate by Zipf's law
            counts = np.maximum(1, len(ranks) / (2 * ranks + 20))
        else:
            counts = decode_count_runs(count_runs, ranks)
        table_copy = WeightTable(native_table.pattern, native_table.weights.copy())
        return cls(table_copy, compute_feature_fingerprints(index), names.take, counts)


def finalize_tables(
    unpruned_tables: ByOrder[UnprunedTable],
) -> tuple[ByOrder[FeatureIndex], ByOrder[WeightTable], ByOrder[Array]]:
    """Drop the features whose weights are all zero; return the indexes, tables and count runs."""
    indexes, tables, count_runs = zip(*map(_finalize_table, unpruned_tables), strict=True)
    return ByOrder(*indexes), ByOrder(*tables), ByOrder(*count_runs)


def _finalize_table(unpruned: UnprunedTable) -> tuple[FeatureIndex, WeightTable, Array]:
    table, rows = compact_table(unpruned.table)
    index = FeatureIndex.build(unpruned.fingerprints[rows - 1], unpruned.get_names(rows - 1))
    return index, table, encode_count_runs(unpruned.counts[rows])


def prune_model(model: Model, threshold: float) -> Model:
    """Return a compressed copy of `model`. See `prune_tables` for `threshold`."""
    if not 0 < threshold <= MAX_PRUNE_THRESHOLD:
        raise TaggerError(
            f"the threshold must be above 0 and at most {MAX_PRUNE_THRESHOLD}, not {threshold}"
        )
    return prune_layers(model, dict.fromkeys(model.crf_layers, threshold))


def prune_layers(model: Model, thresholds: Mapping[Layer, float]) -> Model:
    """Prune each layer that `thresholds` lists. Layers that share word vectors continue to."""
    tables = list(map(_copy_tables, thresholds))
    templates = _reduce_vector_dimensions([layer.template for layer in thresholds], tables)
    pruned_layers = {}
    for layer, template, layer_tables in zip(thresholds, templates, tables, strict=True):
        threshold, history = thresholds[layer], layer.history
        _prune_rows(layer.template, layer_tables, threshold)
        indexes, weight_tables, count_runs = finalize_tables(layer_tables)
        options = {**history.options, "prune": threshold}
        known_count_runs = count_runs if history.feature_count_runs else None
        pruned_layers[layer] = replace(
            layer,
            featurizer=TemplateFeaturizer(template, indexes),
            weights=layer.weights._replace(
                unary=weight_tables.unary, pairwise=weight_tables.pairwise
            ),
            history=history._replace(options=options, feature_count_runs=known_count_runs),
            training={**layer.training, "options": options},
        )
    return replace(
        model.map_crf_layers(lambda layer: pruned_layers.get(layer, layer)), compact=True
    )


def prune_tables(template: Template, tables: ByOrder[UnprunedTable], threshold: float) -> Template:
    """Zero, in place, the features whose importance is below `threshold` times the mean row norm.

    Returns `template` with the reduced word vectors that match the new weights.
    """
    (reduced_template,) = _reduce_vector_dimensions([template], [tables])
    _prune_rows(template, tables, threshold)
    return reduced_template


def _copy_tables(layer: Layer) -> ByOrder[UnprunedTable]:
    """Return a mutable copy of the layer's tables, or raise TaggerError if it cannot be pruned."""
    template = layer.template
    is_unscaled = not template.lines or (template.has_values and not template.value_scales)
    if is_unscaled or layer.weights.boundary_scores is not None:
        raise TaggerError(
            "an HMM cannot be pruned, nor a model whose features' values have no scale"
        )
    return map_by_order(
        UnprunedTable.from_table,
        layer.featurizer.indexes,
        layer.weights.tables,
        layer.history.feature_count_runs or (None, None),
    )


def _find_dense_rows(template: Template, table: UnprunedTable) -> Iterator[tuple[bool, Array]]:
    """For each dense source, yield whether it is word vectors, and its [lines, dimensions] rows."""
    for source in create_dense_sources(ViewPlan(template)):
        index = FeatureIndex.build(table.fingerprints)
        rows = np.unique(index.lookup_rows(source.feature_names), axis=0)
        yield bool(template.lines[source.line_indices[0]].vector_macro), rows


def _prune_rows(template: Template, tables: ByOrder[UnprunedTable], threshold: float) -> None:
    """Prune and quantize both tables in place. The rows of dense features are retained."""
    no_rows = np.zeros(0, int)
    dense_rows = no_rows
    for _, rows in _find_dense_rows(template, tables.unary):
        dense_rows = np.union1d(dense_rows, rows)
    _prune_and_quantize(tables.unary, dense_rows, threshold)
    _prune_and_quantize(tables.pairwise, no_rows, threshold)


def _prune_and_quantize(unpruned: UnprunedTable, exempt_rows: Array, threshold: float) -> None:
    """Zero the unimportant rows other than `exempt_rows`, and quantize all rows, in place."""
    pattern, weights = unpruned.table
    # Round the counts as saving does, so that pruning in training and after loading agree.
    count_runs = encode_count_runs(unpruned.counts[1:])
    counts = decode_count_runs(count_runs, np.arange(pattern.row_count))
    norms = _compute_row_norms(unpruned.table)
    norms[exempt_rows] = 0
    if not norms.any():
        return
    mean_norm = float(np.average(norms, weights=counts * (norms > 0)))
    keep_mask = norms * counts**_COUNT_EXPONENT >= threshold * mean_norm
    keep_mask[exempt_rows] = True
    weights *= pattern.broadcast_rows(keep_mask)
    quantization_step = mean_norm / pattern.width**0.5 / _STEPS_PER_WEIGHT
    quantize_in_place([weights], round(math.log2(quantization_step)))


def _compute_row_norms(table: WeightTable) -> Array:
    """Return the [rows] Euclidean norms."""
    pattern, weights = table
    dense_weights = pattern.get_dense_rows(weights)
    sparse_weights = weights[pattern.dense_size :]
    row_sizes = np.diff(pattern.indptr)
    dense_sums = np.einsum("ij,ij->i", dense_weights, dense_weights)
    sparse_sums = np.bincount(compute_segment_ids(row_sizes), sparse_weights**2, len(row_sizes))
    return np.sqrt(np.concatenate([dense_sums, sparse_sums]))


def _reduce_vector_dimensions(
    templates: Sequence[Template], tables: Sequence[ByOrder[UnprunedTable]]
) -> list[Template]:
    """Return the layers' `templates` with reduced word vectors, and update their `tables`."""
    vectors = next(filter(None, (template.vectors for template in templates)), None)
    if vectors is None:
        return list(templates)
    vector_weights = [
        _VectorWeights(rows, layer_tables.unary.table)
        for template, layer_tables in zip(templates, tables, strict=True)
        for is_vector, rows in _find_dense_rows(template, layer_tables.unary)
        if is_vector and template.vectors is vectors
    ]
    reduced = _project_vectors(vectors, vector_weights)
    return [
        template.with_vectors(reduced) if template.vectors is vectors else template
        for template in templates
    ]


class _VectorWeights(NamedTuple):
    """The weights that one layer has for word vectors."""

    rows: Array  # [lines, dimensions]
    table: WeightTable

    @property
    def has_dense_rows(self) -> bool:
        """Whether each of `rows` exists, and has a weight for every column."""
        return bool(0 < self.rows.min() <= self.rows.max() < self.table.pattern.dense_rows)

    def gather(self) -> Array:
        """Return the [lines, dimensions, columns] weights."""
        weights = self.table.sum_rows(self.rows.reshape(1, -1))
        return weights.reshape(*self.rows.shape, -1).astype(float)


def _project_vectors(vectors: WordVectors, layers: Sequence[_VectorWeights]) -> WordVectors:
    """Project `vectors` onto the principal axes of their weights, and update the layers' tables.

    With W = [dimensions, lines * columns] and its leading left singular vectors U, the scores x W
    are approximately (x U) (U' W), for x of variance 1. Every layer's part of W has the same norm.
    """
    deviations = vectors.compute_deviations()[:, None]
    weights_by_layer = [layer.gather() * deviations for layer in layers]
    norms = [float(np.linalg.norm(weights)) or 1 for weights in weights_by_layer]
    blocks = [
        line_weights * (norms[0] / norm)
        for weights, norm in zip(weights_by_layer, norms, strict=True)
        for line_weights in weights
    ]
    axes, singular_values, _ = np.linalg.svd(np.hstack(blocks), full_matrices=False)
    tail_variances = np.cumsum(singular_values[::-1] ** 2)[::-1]  # [i]: the loss if i axes remain
    is_large = len(vectors.table) >= _MANY_VECTORS
    max_loss_fraction = _MAX_VARIANCE_LOSS_LARGE_TABLE if is_large else _MAX_VARIANCE_LOSS
    is_required = tail_variances > max_loss_fraction * tail_variances[0]
    rank = max(1, int(np.count_nonzero(is_required)))

    saves_space = rank <= _MAX_DIMENSION_RATIO * len(axes) or (is_large and not vectors.is_4_bit)
    if not (saves_space and all(layer.has_dense_rows for layer in layers)):
        return vectors
    retained_axes = axes[:, :rank]
    for (rows, table), weights in zip(layers, weights_by_layer, strict=True):
        dense_weights = table.pattern.get_dense_rows(table.weights)
        dense_weights[rows] = 0
        # The last factor offsets the scale of `WordVectorSource`, which depends on the rank.
        dense_weights[rows[:, :rank]] = retained_axes.T @ weights * (rank / len(axes)) ** 0.5
    reduced = vectors.project(retained_axes / deviations)
    return reduced.quantize_to_4_bits() if is_large else reduced
