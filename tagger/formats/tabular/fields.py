"""Vectorized splitting of a chunk into lines and fields."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids, concatenate_ranges
from tagger.arrays.strings import StringArray
from tagger.io.chunks import Chunk
from tagger.limits import MAX_LINE_BYTES

_TAB, _LF, _CR, _SPACE = b"\t\n\r "


class LineType(np.uint8, Enum):
    """The role of a line. The order matters: rows come first, and sentence boundaries last.

    With an IntEnum, numpy would convert the uint8 array to int64 for each comparison.
    """

    TOKEN = 0
    NODE = 1  # a row of its sentence that is not a token, such as the range 1-2 in CoNLL-U
    COMMENT = 2
    HEADER = 3
    DOCUMENT_MARKER = 4
    BLANK = 5


class FieldTable(NamedTuple):
    """The byte ranges of the lines and fields of one chunk."""

    buffer: Array  # uint8
    starts: Array  # [fields]
    stops: Array  # [fields]
    first_fields: Array  # [lines]: the index of the line's first field
    counts: Array  # [lines]: how many fields it has; 0 if it is blank
    line_starts: Array  # [lines]
    line_feeds: Array  # [lines]
    is_single_delimited: bool  # whether exactly one byte lies between the fields of a line

    def take(self, fields: Array) -> StringArray:
        """Return the fields with the indices `fields`."""
        starts = self.starts.take(fields)
        return StringArray(self.buffer, starts, self.stops.take(fields) - starts)

    def classify_lines(self) -> Array:
        """Return each line's type, BLANK or TOKEN, for a format to refine."""
        return (self.counts == 0).view(np.uint8) * LineType.BLANK

    def get_column(self, line_indices: Array, column: int) -> StringArray:
        """Return field number `column` of each of the lines."""
        return self.take(self.first_fields.take(line_indices) + column)

    def get_first_bytes(self) -> Array:
        """Return the first byte of each line's first field; undefined for a blank line."""
        return self.buffer.take(self.starts.take(self.first_fields, mode="clip"))

    def get_lines(self, line_indices: Array) -> StringArray:
        """Return the lines unchanged, without their line feeds."""
        starts = self.line_starts[line_indices]
        return StringArray(self.buffer, starts, self.line_feeds[line_indices] - starts)

    def get_trimmed_lines(self, line_indices: Array) -> StringArray:
        """Return the lines from the start of their first field to the end of their last."""
        first_fields, counts = self.first_fields.take(line_indices), self.counts.take(line_indices)
        starts = self.starts.take(first_fields, mode="clip")
        lengths = self.stops.take(first_fields + counts - 1, mode="clip") - starts
        return StringArray(self.buffer, starts, lengths * (counts > 0))

    def get_tsv_lines(self, line_indices: Array, spaces_separate: bool) -> StringArray:
        """Return the lines, which must not be blank, with one tab between fields."""
        if self.is_single_delimited:
            lines = self.get_trimmed_lines(line_indices)
            if spaces_separate:
                shift = (self.buffer == _SPACE).view(np.uint8) * np.uint8(_SPACE - _TAB)
                return lines._replace(buffer=self.buffer - shift)
            return lines
        fields = self.take(
            concatenate_ranges(self.first_fields[line_indices], self.counts[line_indices])
        )
        buffer = fields._replace(lengths=fields.lengths + 1).join_bytes()
        offsets = compute_offsets(fields.lengths + 1)
        buffer[offsets[1:] - 1] = _TAB
        offsets = offsets[compute_offsets(self.counts[line_indices])]
        return StringArray(buffer, offsets[:-1], np.diff(offsets) - 1)


def split_fields(
    chunk: Chunk, spaces_separate: bool, width: int, keep_trailing_empty: bool = False
) -> FieldTable:
    """Split at runs of spaces and tabs, or else at each tab. Blanks around a field are dropped.

    With `keep_trailing_empty`, a line that has the `width` keeps the empty fields at its end.
    """
    buffer = np.frombuffer(chunk.data, np.uint8)
    is_delimiter = buffer - np.uint8(_TAB) <= _LF - _TAB
    has_padding = False
    if spaces_separate:
        is_delimiter |= buffer == _SPACE
    elif b" " in chunk.data:
        has_padding = _has_padding(buffer, is_delimiter)
    stops = is_delimiter.nonzero()[0]
    starts = _compute_starts(stops)
    last_fields = (buffer.take(stops) == _LF).nonzero()[0]
    first_fields, line_feeds = _compute_starts(last_fields), stops.take(last_fields)
    line_starts = _compute_starts(line_feeds)
    if (line_lengths := line_feeds - line_starts).max() > MAX_LINE_BYTES:
        raise chunk.make_long_line_error(int((line_lengths > MAX_LINE_BYTES).argmax()))
    if b"\r" in chunk.data:
        ends_with_cr = buffer.take(line_feeds - 1) == _CR
        stops[last_fields] = line_feeds - ends_with_cr
        if np.count_nonzero(ends_with_cr) != np.count_nonzero(buffer == _CR):
            chunk.reject_carriage_returns()
            has_padding = True
    if has_padding:
        starts, stops = _trim_fields(buffer, starts, stops)
    is_empty = starts == stops
    counts = last_fields + 1 - first_fields
    is_blank = (counts == 1) & is_empty.take(last_fields)
    if np.count_nonzero(is_empty) == np.count_nonzero(is_blank):
        counts -= is_blank
        return FieldTable(
            buffer, starts, stops, first_fields, counts, line_starts, line_feeds, not has_padding
        )
    keep_mask = (
        ~is_empty
        if spaces_separate
        else _select_fields(is_empty, first_fields, counts, width, keep_trailing_empty)
    )
    counts = np.add.reduceat(keep_mask, first_fields, dtype=np.intp)
    keep_mask[-1] = True  # counted or not, so that the arrays are never empty
    first_fields = compute_offsets(counts)[:-1]
    return FieldTable(
        buffer,
        starts[keep_mask],
        stops[keep_mask],
        first_fields,
        counts,
        line_starts,
        line_feeds,
        False,
    )


def _compute_starts(ends: Array) -> Array:
    """Return the start index of each consecutive item, given its last index in `ends`."""
    starts = np.empty_like(ends)
    starts[0] = 0
    np.add(ends[:-1], 1, out=starts[1:])
    return starts


def _has_padding(buffer: Array, is_delimiter: Array) -> bool:
    is_space = buffer == _SPACE
    precedes_delimiter = is_space[:-1] & (buffer[1:] <= _CR)
    return bool(is_space[0] or precedes_delimiter.any() or (is_space[1:] & is_delimiter[:-1]).any())


def _trim_fields(buffer: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    """Move each field's ends past the runs of spaces and carriage returns that they touch."""
    is_blank = (buffer == _SPACE) | (buffer == _CR)
    changes = np.diff(is_blank, prepend=False).nonzero()[0]
    run_starts, run_stops = changes[0::2], changes[1::2]
    end_padded = is_blank.take(stops - 1).nonzero()[0]
    stops[end_padded] = run_starts[run_starts.searchsorted(stops[end_padded]) - 1]
    start_padded = is_blank.take(starts).nonzero()[0]
    starts[start_padded] = run_stops[run_stops.searchsorted(starts[start_padded])]
    return np.minimum(starts, stops), stops


def _select_fields(
    is_empty: Array, first_fields: Array, counts: Array, width: int, keep_trailing_empty: bool
) -> Array:
    """Mark the fields to keep: empty ones are dropped at line ends and in overlong lines."""
    positions = concatenate_ranges(1, counts)
    used_widths = np.maximum.reduceat(positions * ~is_empty, first_fields).take(
        compute_segment_ids(counts)
    )
    is_positional = (positions < used_widths) | (
        keep_trailing_empty & (used_widths > 0) & (positions <= width)
    )
    return ~is_empty | (is_positional & (used_widths <= width))
