"""Assignment of overlapping spans to layers of disjoint spans, and the union of such layers."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.column import Column
from tagger.labels.spans import Spans


class NestingOrder(StrEnum):
    """Which spans the first layer holds. The values are the prefixes of the layers' names."""

    INNERMOST_FIRST = "inner"
    OUTERMOST_FIRST = "outer"


def assign_layers(spans: Spans, order: NestingOrder) -> Array:
    """Return [spans]: the index of each span's layer. The spans of one layer are disjoint.

    Spans are visited shortest first, or longest first, with ties broken by start and type name.
    Each goes to the layer after the last one that has a visited span which overlaps it.
    """
    lengths = spans.stops - spans.starts
    sort_lengths = lengths if order is NestingOrder.INNERMOST_FIRST else -lengths
    type_ranks = np.argsort(np.argsort(spans.types))
    visit_order = np.lexsort((type_ranks[spans.type_ids], spans.starts, sort_lengths))
    visit_order = visit_order[mark_overlapping_spans(spans)[visit_order]]
    layer_counts = [0] * int(spans.stops.max(initial=0))  # the layers in use at each token
    visited_layers = []
    starts, stops = spans.starts[visit_order].tolist(), spans.stops[visit_order].tolist()
    for start, stop in zip(starts, stops, strict=True):
        layer_index = max(layer_counts[start:stop])
        layer_counts[start:stop] = [layer_index + 1] * (stop - start)
        visited_layers.append(layer_index)
    layer_indices = np.zeros(len(lengths), np.intp)
    layer_indices[visit_order] = visited_layers
    return layer_indices


def mark_overlapping_spans(spans: Spans) -> Array:
    """Return a [spans] mask of those that share a token with another of `spans`."""
    started_before_stop = np.sort(spans.starts).searchsorted(spans.stops)
    stopped_before_start = np.sort(spans.stops).searchsorted(spans.starts, "right")
    return started_before_stop - stopped_before_start > 1


def mark_shared_extents(spans: Spans) -> Array:
    """Return a [spans] mask of those with the same start and stop as another of `spans`."""
    keys = spans.starts.astype(np.int64) * (int(spans.stops.max(initial=0)) + 1) + spans.stops
    _, extent_ids, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[extent_ids] > 1


def mark_crossing_spans(spans: Spans) -> Array:
    """Return a [spans] mask of those that overlap another of `spans` without nesting."""
    token_count = int(spans.stops.max(initial=0))
    max_stop_by_start = np.zeros(token_count + 1, np.intp)
    np.maximum.at(max_stop_by_start, spans.starts, spans.stops)
    min_start_by_stop = np.full(token_count + 1, token_count)
    np.minimum.at(min_start_by_stop, spans.stops, spans.starts)
    # Even results reduce over the boundaries that are strictly inside a span.
    bounds = np.stack([spans.starts + 1, spans.stops], axis=1).ravel()
    has_exit = np.maximum.reduceat(max_stop_by_start, bounds)[::2] > spans.stops
    has_entry = np.minimum.reduceat(min_start_by_stop, bounds)[::2] < spans.starts
    return (has_exit | has_entry) & (spans.stops - spans.starts > 1)


def unite_spans(span_sets: Sequence[Spans], scores: Array | None = None) -> tuple[Spans, Array]:
    """Return the distinct spans of `span_sets`, sorted by start and then longest first.

    Also returns the index of each in the concatenation of `span_sets`. Of equal spans, the first
    is retained, or the one with the highest of `scores`, which follow that concatenation.
    """
    types = Column.concatenate([Column(spans.type_ids, spans.types) for spans in span_sets])
    starts = np.concatenate([spans.starts for spans in span_sets])
    stops = np.concatenate([spans.stops for spans in span_sets])
    keys = np.stack([types.ids, -stops, starts])
    order = np.lexsort(keys if scores is None else (-scores, *keys))
    sorted_keys = keys[:, order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (sorted_keys[:, 1:] != sorted_keys[:, :-1]).any(axis=0)
    indices = order[is_first]
    return Spans(starts, stops, types.ids, types.values).take(indices), indices


def find_source_sets(span_sets: Sequence[Spans], indices: Array) -> Array:
    """Return the index in `span_sets` of the set of each of the `indices` of `unite_spans`."""
    offsets = compute_offsets(np.array([len(spans.starts) for spans in span_sets]))
    return offsets.searchsorted(indices, "right") - 1
