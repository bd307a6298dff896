"""Set operations on token spans. The spans may overlap, and are sorted by start."""

from collections.abc import Sequence

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.labels.nesting import unite_spans
from tagger.labels.spans import Spans


def merge_spans(span_sets: Sequence[Spans]) -> Spans:
    """Return the distinct spans of `span_sets`, sorted by start. The first set's type ids stay."""
    return unite_spans(span_sets)[0]


def sort_types(spans: Spans) -> Spans:
    """Renumber the types of `spans` in alphabetical order."""
    ranks = np.argsort(np.argsort(np.array(spans.types, object)))
    return spans._replace(type_ids=ranks[spans.type_ids], types=sorted(spans.types))


def match_extents(spans: Spans, candidates: Spans) -> Array:
    """Return a [spans] mask: whether one of `candidates` has the same start and stop."""
    return np.isin(*_encode_extents(spans, candidates))


def mark_exact_matches(spans: Spans, candidates: Spans) -> Array:
    """Return a [spans] mask: whether one of `candidates` has the same start, stop and type."""
    keys, candidate_keys = _encode_extents(spans, candidates)
    types = Column.concatenate(
        [Column(spans.type_ids, spans.types), Column(candidates.type_ids, candidates.types)]
    )
    type_count = len(types.values)
    return np.isin(
        keys * type_count + types.ids[: len(keys)],
        candidate_keys * type_count + types.ids[len(keys) :],
    )


def find_overlaps(spans: Spans, candidates: Spans) -> Array:
    """Return a [spans] mask: whether one of `candidates` shares a token with the span."""
    started_before_stop = candidates.starts.searchsorted(spans.stops)
    stopped_before_start = np.sort(candidates.stops).searchsorted(spans.starts, "right")
    return started_before_stop > stopped_before_start


def _encode_extents(first: Spans, second: Spans) -> tuple[Array, Array]:
    """Encode each span's start and length as one integer, comparable across both sets."""
    first_lengths = first.stops - first.starts
    second_lengths = second.stops - second.starts
    radix = 1 + max(first_lengths.max(initial=0), second_lengths.max(initial=0))
    return (
        first.starts.astype(np.int64) * radix + first_lengths,
        second.starts.astype(np.int64) * radix + second_lengths,
    )
