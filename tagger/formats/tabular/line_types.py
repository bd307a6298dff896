"""Vectorized classification of the lines of a column file: markers, headers and token indices."""

from collections.abc import Collection, Iterator

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray, to_bytes
from tagger.formats.detection.sampling import (
    DOCUMENT_MARKER_LINE,
    DOCUMENT_MARKERS,
    HEADER_PREFIXES,
    split_row,
)
from tagger.formats.schema.headers import is_unambiguous_header
from tagger.formats.schema.input_schema import TableSample
from tagger.formats.schema.statistics import NODE_ID, parse_token_indices
from tagger.formats.tabular.fields import FieldTable, LineType
from tagger.io.chunks import Chunk

_ZERO = np.uint8(ord("0"))
_MAX_INDEX_DIGITS = 10
_LOWERCASE_BIT = 32


def find_marker_lines(chunk: Chunk) -> list[int]:
    """Return the indices of the lines that are document markers."""
    data = chunk.data
    markers = [marker for marker in DOCUMENT_MARKERS if marker[:1] in data and marker[2:3] in data]
    offsets = [offset for marker in markers for offset in _find_all(marker, data)]
    if not offsets:
        return []
    line_starts = chunk.find_line_starts()
    candidates = line_starts.searchsorted(offsets, "right") - 1
    lines = sorted(set(candidates.tolist()))
    return [line for line in lines if DOCUMENT_MARKER_LINE.match(data, line_starts[line])]


def mark_known_headers(table: TableSample, fields: FieldTable, line_types: Array) -> None:
    """Mark the lines equal to `table.header`, in any case: concatenated files repeat it."""
    if not table.header:
        return
    names = [name.lower() for name in split_row(table.header.text, table.separator)]
    lines = (line_types <= LineType.COMMENT).nonzero()[0]
    for line, row in _split_matching_lines(table, fields, lines, table.header.text[:6]):
        if [name.lower() for name in row] == names:
            line_types[line] = LineType.HEADER


def mark_other_headers(
    table: TableSample, fields: FieldTable, line_types: Array, labels: Collection[str]
) -> None:
    """Mark unambiguous headers at the start of a sentence, unless they end in one of `labels`."""
    follows_boundary = np.concatenate([[True], line_types[:-1] >= LineType.DOCUMENT_MARKER])
    lines = (follows_boundary & (line_types == LineType.TOKEN)).nonzero()[0]
    for prefix in HEADER_PREFIXES:
        for line, row in _split_matching_lines(table, fields, lines, prefix):
            if is_unambiguous_header(row) and row[-1] not in labels:
                line_types[line] = LineType.HEADER


def parse_index_column(
    table: TableSample, chunk: Chunk, fields: FieldTable, line_types: Array, column: int
) -> Array:
    """Mark the NODE lines, and return the lines at which the token index in `column` restarts."""
    sampled_ids = sorted(set(table.get_column(column)))
    first_index = int(0 not in parse_token_indices(sampled_ids))
    has_integer_ids = any(map(str.isdecimal, sampled_ids))
    rows = ((line_types == LineType.TOKEN) & (fields.counts > column)).nonzero()[0]
    ids = fields.get_column(rows, column)
    last_bytes = ids.buffer.take(ids.starts + ids.lengths - 1)
    lacks_index = (last_bytes - _ZERO > 9) | (ids.lengths == 0)
    if lacks_index.any():
        raise chunk.make_error(
            int(rows[lacks_index.argmax()]),
            f"has no token number as line {table.line} has; number it, or start it"
            " with # if it is a title or comment",
        )
    is_restart = (ids.lengths == 1) & (last_bytes == ord("0") + first_index)
    # Only the ids that are not canonical integers are decoded.
    irregular = (ids.lengths > 1).nonzero()[0]
    irregular = irregular[_mask_non_integers(ids.take(irregular))]
    if not len(irregular):
        return rows[is_restart]
    text_ids, texts = ids.take(irregular).intern()
    is_node = np.array([has_integer_ids and bool(NODE_ID.fullmatch(text)) for text in texts], bool)
    is_node = is_node[text_ids]
    irregular_rows = rows[irregular]
    line_types[irregular_rows[is_node]] = LineType.NODE
    is_first = np.array([parse_token_indices([text]) == [first_index] for text in texts], bool)
    is_restart[irregular] = is_first[text_ids] & ~is_node
    # A sentence starts one line earlier if that line is a range such as 1-2, or an empty node.
    is_leading = np.array([text.startswith(("1-", "0.")) for text in texts], bool)
    leading_lines = irregular_rows[is_leading[text_ids] & is_node]
    lines = rows[is_restart]
    return lines - np.isin(lines - 1, leading_lines)


def find_id_changes(ids: StringArray) -> Array:
    """Return the indices at which a new id starts. An empty field continues the previous id."""
    non_empty = ids.lengths.nonzero()[0]
    interned_ids, _ = ids.take(non_empty).intern()
    return non_empty[np.diff(interned_ids, prepend=-1) != 0]


def _split_matching_lines(
    table: TableSample, fields: FieldTable, lines: Array, prefix: bytes
) -> Iterator[tuple[int, list[str]]]:
    """Yield the index and the fields of each of `lines` that starts with `prefix`, in any case."""
    for offset, byte in enumerate(prefix):
        actual = fields.buffer.take(fields.line_starts.take(lines) + offset, mode="clip")
        lines = lines[actual | _LOWERCASE_BIT == byte | _LOWERCASE_BIT]
        if not len(lines):
            return
    for line, text in zip(lines.tolist(), fields.get_lines(lines).to_list(), strict=True):
        yield line, split_row(to_bytes(text).rstrip(), table.separator)


def _mask_non_integers(ids: StringArray) -> Array:
    """Return a mask of the `ids` that start with 0, or have a non-digit before their last byte."""
    mask = ids.buffer.take(ids.starts) == ord("0")
    remaining = np.arange(len(mask))
    for offset in range(min(_MAX_INDEX_DIGITS, ids.lengths.max(initial=0) - 1)):
        remaining = remaining[ids.lengths.take(remaining) > offset + 1]
        offsets = ids.starts.take(remaining) + offset
        mask[remaining] |= ids.buffer.take(offsets) - _ZERO > 9
    return mask


def _find_all(pattern: bytes, data: bytes) -> list[int]:
    """Return the offsets of `pattern` in `data`, in any order, in half the time of `bytes.find`.

    `pattern` has at least 7 bytes, so one of its first four 4-byte substrings is aligned in `data`.
    """
    words = np.frombuffer(data, np.uint32, len(data) // 4)
    candidates = [
        4 * index - shift
        for shift in range(4)
        for index in (words == np.frombuffer(pattern, np.uint32, 1, shift)).nonzero()[0].tolist()
    ]
    return [offset for offset in candidates if data.startswith(pattern, offset)]
