"""Conversion between labels and spans. Every conversion between schemes goes through spans."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.arrays.unique import compact_ids
from tagger.corpus.column import Column
from tagger.labels.schemes import (
    OUTSIDE,
    SCHEMES,
    MarkerUsage,
    SchemeTable,
    get_neighbor_labels,
    join_span_label,
)


class Spans(NamedTuple):
    """Token spans, sorted by start. Span i is the tokens `starts[i]:stops[i]` of a corpus.

    The spans of one label column are disjoint.
    """

    starts: Array  # [spans]
    stops: Array  # [spans]
    type_ids: Array  # [spans]: indices into `types`
    types: list[str]

    def take(self, indices: Array | slice) -> Spans:
        """Select spans by an index array, a mask or a slice."""
        return Spans(self.starts[indices], self.stops[indices], self.type_ids[indices], self.types)


_get_scheme_table = lru_cache(16)(SchemeTable)  # a model needs the same table at every call


def find_spans(labels: Column, lengths: Array, scheme: str, strict: bool = False) -> Spans:
    """Return the spans that `labels` encode. A label that is invalid in `scheme` counts as `O`.

    `strict` excludes ill-formed spans, such as one that starts with `I-X` in IOB2.
    """
    table = _get_scheme_table(tuple(labels.values), scheme)
    ids = labels.ids
    is_inside = table.is_inside.take(ids)
    is_boundary = np.empty(len(ids) + 1, bool)  # between token i - 1 and token i
    is_boundary[1:-1] = ~table.is_continuation(ids[:-1], ids[1:])
    is_boundary[compute_offsets(lengths)] = True
    starts = (is_inside & is_boundary[:-1]).nonzero()[0]
    last_indices = (is_inside & is_boundary[1:]).nonzero()[0]
    spans = Spans(starts, last_indices + 1, table.type_ids[ids[starts]], list(table.types))
    if not strict:
        return spans
    previous_ids, next_ids = get_neighbor_labels(labels, lengths)
    has_invalid_start = table.is_invalid_start(previous_ids[starts], ids[starts])
    has_invalid_end = table.is_invalid_end(ids[last_indices], next_ids[last_indices])
    return spans.take(~(has_invalid_start | has_invalid_end))


def encode_spans(spans: Spans, lengths: Array, scheme: str) -> Column:
    """Return the labels that encode `spans` in `scheme`, for sentences of the given `lengths`."""
    markers, start_usage, end_usage = SCHEMES[scheme]
    starts, stops, type_ids, types = spans
    sentence_offsets = compute_offsets(lengths)
    # [spans]: starts where a span of the same type stops, in the same sentence.
    is_adjacent = (starts == np.roll(stops, 1)) & (type_ids == np.roll(type_ids, 1))
    is_adjacent &= sentence_offsets[sentence_offsets.searchsorted(starts)] != starts

    # Code 0 is `O`. Each type then has four codes, in the order of `Scheme.markers`.
    codes = np.zeros(sentence_offsets[-1], np.int32)
    span_lengths = stops - starts
    base_codes = 4 * type_ids.astype(np.int32) + 1
    codes[concatenate_ranges(starts, span_lengths)] = base_codes.repeat(span_lengths)
    codes[starts] += _is_marked(start_usage, is_adjacent)
    codes[stops - 1] += 2 * _is_marked(end_usage, np.roll(is_adjacent, -1))
    ids, used_codes = compact_ids(codes, 4 * len(types) + 1)
    values = [
        join_span_label(markers[(code - 1) % 4], types[(code - 1) // 4]) if code else OUTSIDE
        for code in used_codes.tolist()
    ]
    return Column(ids, values)


def _is_marked(usage: MarkerUsage, is_adjacent: Array) -> Array | bool:
    """Return whether one end of each span gets a marker."""
    return is_adjacent if usage is MarkerUsage.IF_ADJACENT else usage is MarkerUsage.ALWAYS


def convert_labels(labels: Column, lengths: Array, source: str, target: str) -> Column:
    """Convert `labels` from the scheme `source` to `target`, repairing ill-formed spans."""
    return encode_spans(find_spans(labels, lengths, source), lengths, target)


def find_ill_formed(labels: Column, lengths: Array, scheme: str) -> Array:
    """Return the indices of tokens whose label cannot follow the previous one or end a sentence."""
    table = SchemeTable(labels.values, scheme)
    previous_ids, next_ids = get_neighbor_labels(labels, lengths)
    is_invalid = table.is_forbidden(previous_ids, labels.ids)
    last_indices = compute_offsets(lengths)[1:] - 1
    is_invalid[last_indices] |= table.is_forbidden(labels.ids[last_indices], next_ids[last_indices])
    return is_invalid.nonzero()[0]
