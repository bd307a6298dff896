"""Recovery of the original whitespace from a token file, for training a tokenizer.

The sources are SpaceAfter attributes, token offset columns, and the text of each sentence.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.corpus.column import Column
from tagger.formats.schema.input_schema import TableSample
from tagger.formats.tabular.fields import LineType
from tagger.formats.tabular.token_table import TokenTable
lazy from tagger.tokenization.surface_forms import build_surface_forms

NO_SPACE_AFTER = "SpaceAfter=No"
_SAMPLE_BYTES = 1 << 14
_RANGE = re.compile(r"(\d{1,7})-(\d{1,7})")
_TEXT = re.compile(r"#\s*text\s*=(.*)")
_PARAGRAPH_COMMENTS = ("# newpar", "# newdoc")
_OFFSET = re.compile(r"[0-9]{1,15}")


def has_spacing_metadata(blocks: Iterable[bytes]) -> bool:
    """Return whether the start of a file has SpaceAfter or a `# text =` comment."""
    head = b""
    for block in blocks:
        if len(head := head + block) >= _SAMPLE_BYTES:
            break
    return bool(re.search(rb"SpaceAfter=No|#\s*text\s*=", head[:_SAMPLE_BYTES]))


def find_offset_column(sample: TableSample, word_index: int) -> int | None:
    """Return the column of start offsets: the next one exceeds it by each word's length."""
    if len({len(row[word_index]) for row in sample.rows}) < 2:
        return None
    for index in range(sample.width - 1):
        if all(
            _OFFSET.fullmatch(row[index])
            and _OFFSET.fullmatch(row[index + 1])
            and int(row[index + 1]) - int(row[index]) == len(row[word_index])
            for row in sample.rows
        ):
            return index
    return None


def from_offsets(table: TokenTable, word_column: int, start_column: int) -> Column:
    """Build surface forms from the offset columns `start_column` and `start_column + 1`."""
    words = Column(*table.get_column(word_column).intern())
    starts = _parse_offsets(table, start_column)
    ends = _parse_offsets(table, start_column + 1)
    has_space_after = np.concatenate([starts[1:] != ends[:-1], [True]])
    has_space_after[table.lengths.cumsum() - 1] = True
    all_false = np.zeros_like(has_space_after)
    return build_surface_forms(words, has_space_after, all_false, all_false)


def from_texts(words: Column, lengths: Array, texts: Sequence[Any]) -> Column:
    """Build surface forms from `texts`, which has a str for each sentence of known text."""
    all_false = np.zeros(len(words.ids), bool)
    text_by_sentence = {index: text for index, text in enumerate(texts) if isinstance(text, str)}
    has_space_after = _infer_spaces(words, all_false, compute_offsets(lengths), text_by_sentence)
    return build_surface_forms(words, has_space_after, all_false, all_false)


def from_rows(
    table: TokenTable, word_column: int, names: Sequence[str], is_file_start: bool
) -> Column:
    """Build surface forms from comments, SpaceAfter and the rows of multiword tokens."""
    word_count = len(table.token_lines)
    sentence_offsets = compute_offsets(table.lengths)
    form_lines = table.token_lines.copy()  # [words]: the line that has each surface form
    is_continuation = np.zeros(word_count, bool)
    if "ID" in names:
        range_lines, first_words, sizes = _find_multiword_ranges(table, names)
        form_lines[first_words] = range_lines
        is_continuation[concatenate_ranges(first_words + 1, sizes - 1)] = True
    forms = Column(*table.fields.get_column(form_lines, word_column).intern())
    has_space_after = np.ones(word_count, bool)
    if "MISC" in names:
        misc = Column(*table.fields.get_column(form_lines, names.index("MISC")).intern())
        has_space_by_value = np.array([NO_SPACE_AFTER not in value for value in misc.values], bool)
        has_space_after = has_space_by_value.take(misc.ids)

    comment_lines = np.isin(
        table.line_types, (LineType.COMMENT, LineType.DOCUMENT_MARKER)
    ).nonzero()[0]
    sentence_ids = table.end_lines.searchsorted(comment_lines).tolist()
    comment_texts = table.fields.get_lines(comment_lines).to_list()
    comments = list(zip(sentence_ids, comment_texts, strict=True))
    first_sentences = [index for index, text in comments if text.startswith(_PARAGRAPH_COMMENTS)]
    is_paragraph_start = np.zeros(word_count + 1, bool)
    is_paragraph_start[sentence_offsets[first_sentences]] = True
    is_paragraph_start[0] |= is_file_start
    if has_space_after.all():  # no SpaceAfter, so use the text comments
        texts = {index: match[1] for index, text in comments if (match := _TEXT.match(text))}
        has_space_after = _infer_spaces(forms, is_continuation, sentence_offsets, texts)
    return build_surface_forms(forms, has_space_after, is_paragraph_start[:-1], is_continuation)


def _parse_offsets(table: TokenTable, column_index: int) -> Array:
    """Parse a column of character offsets. An invalid value becomes -1."""
    column = Column(*table.get_column(column_index).intern())
    offsets = [int(value) if _OFFSET.fullmatch(value) else -1 for value in column.values]
    return np.array(offsets).take(column.ids)


def _find_multiword_ranges(table: TokenTable, names: Sequence[str]) -> tuple[Array, Array, Array]:
    """Return the line, first word and word count of each valid row with an ID such as `1-2`."""
    node_lines = (table.line_types == LineType.NODE).nonzero()[0]
    node_lines = node_lines[table.fields.counts[node_lines] >= len(names)]
    node_ids = table.fields.get_column(node_lines, names.index("ID")).to_list()
    matches = map(_RANGE.fullmatch, node_ids)
    sizes = np.array([int(match[2]) - int(match[1]) + 1 if match else 0 for match in matches], int)
    first_words = table.token_lines.searchsorted(node_lines)
    sentence_offsets = compute_offsets(table.lengths)
    next_sentence_ids = sentence_offsets.searchsorted(first_words, "right")
    sentence_stops = sentence_offsets.take(next_sentence_ids, mode="clip")
    is_valid = (sizes > 1) & (first_words + sizes <= sentence_stops)
    return node_lines[is_valid], first_words[is_valid], sizes[is_valid]


def _infer_spaces(
    forms: Column, is_continuation: Array, sentence_offsets: Array, texts: Mapping[int, str]
) -> Array:
    """Return whether a space follows each word; true where no text matches the tokens."""
    stripped_forms = forms.rename_values("".join(value.split()) for value in forms.values).to_list()
    for word_index in is_continuation.nonzero()[0].tolist():
        stripped_forms[word_index] = ""
    has_space_after = np.ones(len(stripped_forms), bool)
    boundaries = [*sentence_offsets.tolist(), len(stripped_forms)]
    for sentence_id, text in texts.items():
        word_slice = slice(boundaries[sentence_id], boundaries[sentence_id + 1])
        tokens = stripped_forms[word_slice]
        chunks = text.split()
        if "".join(chunks) == "".join(tokens):
            chunk_ends = set(accumulate(map(len, chunks)))
            token_ends = accumulate(map(len, tokens))
            has_space_after[word_slice] = [end in chunk_ends for end in token_ends]
    return has_space_after
