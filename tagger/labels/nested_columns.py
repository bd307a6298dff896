"""Label columns that together hold one set of nested spans, as in GENIA and GermEval."""

from collections.abc import Sequence

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.labels.dialect import LabelDialect, detect_scheme_and_dialect
from tagger.labels.nesting import mark_overlapping_spans, mark_shared_extents, unite_spans
from tagger.labels.spans import Spans, find_spans

# Each bounds a fraction of the spans of a column after the first.
_MIN_OVERLAPPING_FRACTION = 0.9
_MIN_SHARED_TYPE_FRACTION = 0.5
_MAX_SHARED_EXTENT_FRACTION = 0.3  # more indicate two annotations of the same spans


def find_nested_columns(columns: Sequence[Column], lengths: Array) -> list[int]:
    """Return the indices of those of `columns` that hold one set of nested spans, if any do.

    The spans of such a column contain, or are inside, spans of the column with the most spans,
    and mostly have its types. Adjacent columns without any span belong to the set too.
    """
    notations = [detect_scheme_and_dialect(column, lengths) for column in columns]
    spans_by_index = {
        index: find_spans(dialect.to_standard(columns[index]), lengths, scheme)
        for index, (scheme, dialect) in enumerate(notations)
        if scheme
    }
    by_span_count = sorted(spans_by_index, key=lambda index: -len(spans_by_index[index].starts))
    for rank, first_index in enumerate(by_span_count):
        first_spans = spans_by_index[first_index]
        indices: list[int] = []
        for index in by_span_count[rank + 1 :]:
            # The few spans of a deep layer may well repeat extents.
            max_shared_fraction = 1.0 if indices else _MAX_SHARED_EXTENT_FRACTION
            if _is_nested_with(spans_by_index[index], first_spans, max_shared_fraction):
                indices.append(index)
        if indices:
            indices = sorted([first_index, *indices])
            outside = notations[first_index][1].outside
            for index in range(indices[-1] + 1, len(columns)):
                if columns[index].take(slice(None)).values != [outside]:
                    break
                indices.append(index)
            return indices
    return []


def detect_joint_notation(columns: Sequence[Column], lengths: Array) -> tuple[str, LabelDialect]:
    """Detect the scheme and the dialect that `columns` share."""
    joint_lengths = np.tile(lengths, len(columns))
    scheme, dialect = detect_scheme_and_dialect(Column.concatenate(columns), joint_lengths)
    return scheme or "iob2", dialect


def _is_nested_with(spans: Spans, first_spans: Spans, max_shared_extent_fraction: float) -> bool:
    """Return whether `spans` are a further layer of the set that `first_spans` belong to."""
    united, indices = unite_spans([first_spans, spans])
    is_added = indices >= len(first_spans.starts)  # false for a copy of one of `first_spans`
    span_count = len(spans.starts)
    overlapping_count = np.count_nonzero(mark_overlapping_spans(united)[is_added])
    shared_extent_count = np.count_nonzero(mark_shared_extents(united)[is_added])
    shared_type_count = np.isin(spans.types, first_spans.types)[spans.type_ids].sum()
    return bool(
        span_count
        and overlapping_count >= _MIN_OVERLAPPING_FRACTION * span_count
        and shared_extent_count <= max_shared_extent_fraction * span_count
        and shared_type_count >= _MIN_SHARED_TYPE_FRACTION * span_count
    )
