"""The tokens and sentences of a parsed chunk, and the string operations that serialize them.

Line indices count from 0 in the chunk. Output is built as slices of a few buffers, and copied once.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, override

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids, concatenate_ranges
from tagger.arrays.strings import StringArray
from tagger.formats.tabular.chunking import make_long_sentence_error
from tagger.formats.tabular.fields import FieldTable, LineType
from tagger.io.chunks import Chunk
from tagger.limits import MAX_SENTENCE_TOKENS

_SCORE_COMMENT = re.compile(r"#(?: (?:rank|probability|score) = [-+.\de]+)+\r?")


class ParsedChunk(ABC):
    """The sentences of a chunk, in any format of tokens."""

    lengths: Array  # [sentences]
    start_lines: Array  # [sentences]: the index of the first line
    end_lines: Array  # [sentences]: the index of the last line
    lines: Array  # [tokens]: the line number in the file
    json_objects: Sequence[dict[str, Any] | None] = ()  # [lines], if they are JSON; None if blank
    has_markup = False  # whether lines of markup lie between the tokens

    @abstractmethod
    def get_column(self, column: int) -> StringArray:
        """Return the field in `column` of each token."""


class SentenceLines(ParsedChunk):
    """The tokens of a format that has one sentence per line."""

    def __init__(
        self,
        chunk: Chunk,
        counts: Array,
        columns: dict[int, StringArray],
        json_objects: Sequence[dict[str, Any] | None] = (),
    ) -> None:
        self.counts = counts  # [lines]: the number of tokens
        self.columns = columns
        self.json_objects = json_objects
        self.start_lines = self.end_lines = counts.nonzero()[0]
        self.lengths = counts[self.start_lines]
        self.lines = compute_segment_ids(counts) + chunk.line

    @override
    def get_column(self, column: int) -> StringArray:
        return self.columns[column]


class TokenTable(ParsedChunk):
    """The tokens of a format that has one token per line."""

    def __init__(
        self, chunk: Chunk, fields: FieldTable, line_types: Array, starts: Sequence[Array] = ()
    ) -> None:
        """Start a sentence after each blank line, marker and header, and on the lines `starts`."""
        self.fields = fields
        self.line_types = line_types
        self.token_lines = (line_types == LineType.TOKEN).nonzero()[0]  # [tokens]: the line index
        self.lines = self.token_lines + chunk.line
        self.first_fields = fields.first_fields.take(self.token_lines)  # [tokens]
        rows = (
            (line_types <= LineType.NODE).nonzero()[0]
            if LineType.NODE in line_types
            else self.token_lines
        )
        boundary_lines = (line_types >= LineType.HEADER).nonzero()[0]
        boundaries = rows.searchsorted(np.concatenate([boundary_lines, *starts]))
        if starts:
            boundaries.sort()
        row_offsets = np.concatenate([[0], boundaries, [len(rows)]])
        row_offsets = row_offsets[np.diff(row_offsets, prepend=-1) > 0]
        self.start_lines = rows.take(row_offsets[:-1])
        self.end_lines = rows.take(row_offsets[1:] - 1)
        first_tokens = self.token_lines.searchsorted(self.start_lines)
        self.lengths = np.diff(first_tokens, append=len(self.token_lines))
        if self.lengths.max(initial=0) > MAX_SENTENCE_TOKENS:
            raise make_long_sentence_error(chunk, int(self.start_lines[self.lengths.argmax()]))
        if not self.lengths.all():
            line = int(self.start_lines[self.lengths.argmin()])
            raise chunk.make_error(line, "this sentence has no words; remove the blank line in it")

    @override
    def get_column(self, column: int | Array) -> StringArray:
        """Return one field of each token. An array gives a separate `column` for each token."""
        return self.fields.take(self.first_fields + column)

    def get_complete_lines(self, lines: Array) -> StringArray:
        """Return the unmodified text of `lines`, including their line feeds."""
        texts = self.fields.get_lines(lines)
        return texts._replace(lengths=texts.lengths + 1)

    def drop_score_comments(self, lines: Array) -> Array:
        """Return `lines` without the comments that a previous tagging wrote above sentences."""
        comments = lines[self.line_types[lines] == LineType.COMMENT]
        texts = self.fields.get_lines(comments)
        # Only the comments that may start with `# ra`, `# pr` or `# sc` are decoded.
        is_candidate = np.isin(texts.buffer.take(texts.starts + 2, mode="clip"), list(b"rps"))
        is_candidate &= np.isin(texts.buffer.take(texts.starts + 3, mode="clip"), list(b"arc"))
        candidates = texts.take(is_candidate).to_list()
        is_score = [bool(_SCORE_COMMENT.fullmatch(text)) for text in candidates]
        if not any(is_score):
            return lines
        return np.setdiff1d(lines, comments[is_candidate][is_score], assume_unique=True)

    def select_non_token_lines(self, keep_all_blanks: bool) -> Array:
        """Return the non-token lines to copy. The blank line after a sentence is not among them."""
        lines = (self.line_types != LineType.TOKEN).nonzero()[0]
        previous_types = np.where(lines > 0, self.line_types[lines - 1], LineType.BLANK)
        is_blank_kept = (previous_types > LineType.NODE) & (
            (previous_types != LineType.BLANK) | keep_all_blanks
        )
        return lines[(self.line_types[lines] != LineType.BLANK) | is_blank_kept]

    def merge_non_token_lines(
        self,
        lines: Array,
        texts: StringArray,
        terminators: StringArray,
        repeat_counts: Array,
        headers: StringArray | None,
    ) -> tuple[StringArray, Array]:
        """Return the non-token output lines in order, and the number of tokens before each.

        They are the input `lines`, written as `texts`; each sentence's blank line, from
        `terminators`; and one of `headers` for each of the `repeat_counts[s]` copies of sentence s.
        """
        token_offsets = compute_offsets(self.lengths.repeat(repeat_counts))
        input_sentences = compute_segment_ids(repeat_counts)  # [output sentences]
        terminators = terminators.take(input_sentences)
        if not len(lines) and headers is None:
            return terminators, token_offsets[1:]

        # A line belongs to the sentence that it is in or above; after the last, to an empty one.
        line_sentences = self.end_lines.searchsorted(lines)
        first_tokens = compute_offsets(self.lengths)[line_sentences]
        local_indices = self.token_lines.searchsorted(lines) - first_tokens
        # Only the comments that no blank line separates from their sentence are repeated with it.
        block_ids = (self.line_types == LineType.BLANK).cumsum()
        sentence_blocks = np.concatenate([block_ids[self.end_lines], [-1]])
        is_repeated = block_ids[lines] == sentence_blocks[line_sentences]
        is_repeated &= self.line_types[lines] <= LineType.COMMENT
        padded_counts = np.concatenate([repeat_counts, [1]])
        line_counts = np.where(is_repeated, padded_counts[line_sentences], 1)
        first_copies = compute_offsets(repeat_counts)[line_sentences]
        output_sentences = concatenate_ranges(first_copies, line_counts)
        line_indices = token_offsets[output_sentences] + local_indices.repeat(line_counts)
        line_texts = texts.take(compute_segment_ids(line_counts))
        all_sentences = np.arange(len(input_sentences))
        # Each group: texts, their output sentence, their sort key in it, and their insert index.
        groups = [
            (line_texts, output_sentences, lines.repeat(line_counts), line_indices),
            (terminators, all_sentences, self.end_lines[input_sentences] + 0.5, token_offsets[1:]),
        ]
        if headers is not None:
            header_keys = self.start_lines[input_sentences] - 0.5
            header_lines = append_suffixes(headers, terminators)
            groups.append((header_lines, all_sentences, header_keys, token_offsets[:-1]))
        group_texts, *group_arrays = zip(*groups, strict=True)
        sentences, sort_keys, insert_indices = map(np.concatenate, group_arrays)
        order = np.lexsort((sort_keys, sentences))
        return StringArray.concatenate(group_texts).take(order), insert_indices[order]


def interleave_strings(
    token_fields: list[StringArray], extra_lines: StringArray, insert_indices: Array
) -> StringArray:
    """Interleave `token_fields` by token; `extra_lines[i]` precedes token `insert_indices[i]`."""
    token_count = len(token_fields[0].starts)
    field_count = len(token_fields)
    token_slots = np.arange(0, token_count * field_count, field_count)
    token_slots += np.bincount(insert_indices, minlength=token_count + 1)[:token_count].cumsum()
    starts, lengths = np.empty((2, token_count * field_count + len(insert_indices)), np.intp)
    extra_slots = insert_indices * field_count + np.arange(len(insert_indices))
    starts[extra_slots] = extra_lines.starts
    lengths[extra_slots] = extra_lines.lengths
    buffer_offset = len(extra_lines.buffer)
    for index, field in enumerate(token_fields):
        starts[index:][token_slots] = field.starts + buffer_offset
        lengths[index:][token_slots] = field.lengths
        buffer_offset += len(field.buffer)
    buffers = [strings.buffer for strings in (extra_lines, *token_fields)]
    return StringArray(np.concatenate(buffers), starts, lengths)


def replace_substrings(old: Sequence[StringArray], new: Sequence[StringArray]) -> bytes:
    """Return the buffer that the `old` arrays share, with each string replaced by its `new` one.

    Each array has one string per token, and `old` is in the order of a token's fields.
    """
    buffer = old[0].buffer
    token_stops = np.concatenate([[0], old[-1].starts + old[-1].lengths])
    copy_starts = token_stops[:-1]
    token_fields = []
    for old_strings, new_strings in zip(old, new, strict=True):
        unchanged = StringArray(buffer, copy_starts, old_strings.starts - copy_starts)
        token_fields += [unchanged, new_strings]
        copy_starts = old_strings.starts + old_strings.lengths
    remainder = StringArray(buffer, token_stops[-1:], len(buffer) - token_stops[-1:])
    strings = interleave_strings(token_fields, remainder, np.array([len(copy_starts)]))
    return strings.join_bytes().tobytes()


def gather_strings(texts: Sequence[str], indices: Array) -> StringArray:
    """Return `texts[i]` for each i in `indices`."""
    return StringArray.from_texts(texts).take(indices.astype(np.intp, copy=False))


def repeat_string(text: str, count: int) -> StringArray:
    """Return `count` references to `text`."""
    return gather_strings([text], np.zeros(count, np.intp))


def append_suffixes(texts: StringArray, suffixes: StringArray) -> StringArray:
    """Return `texts[i] + suffixes[i]` for each i."""
    pairs = interleave_strings([texts], suffixes, np.arange(1, len(suffixes.starts) + 1))
    return StringArray.from_contiguous(pairs.join_bytes(), texts.lengths + suffixes.lengths)


def join_tsv(columns: Sequence[StringArray], lengths: Array) -> bytes:
    """Serialize one tab-separated token per line, with a blank line after each sentence."""
    token_fields = []
    for column, separator in zip(columns, ["\t"] * (len(columns) - 1) + ["\n"], strict=True):
        token_fields += [column, repeat_string(separator, len(column.starts))]
    blank_lines = repeat_string("\n", len(lengths))
    return interleave_strings(token_fields, blank_lines, lengths.cumsum()).join_bytes().tobytes()
