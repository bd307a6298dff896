"""Reading vertical files: one token per line with tab-separated attributes, between markup lines.

Inside `<s>`, only `</s>` or the next `<s>` ends a sentence. Outside, so do blank lines, the tags of
larger structures and, unless blank lines separate the sentences, final punctuation.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, override
lazy from html import unescape

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray, to_bytes, to_text
from tagger.corpus.column import Column
from tagger.formats.detection.markup import Markup, classify_markup, sample_vertical
from tagger.formats.detection.sampling import FileSample, build_table_sample
from tagger.formats.format import Batch, BatchItem
from tagger.formats.input_file import StreamPosition
from tagger.formats.schema.input_schema import TAB, TableSample
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.chunking import make_long_sentence_error
from tagger.formats.tabular.columns import TableReader
from tagger.formats.tabular.fields import FieldTable, LineType, split_fields
from tagger.formats.tabular.token_table import TokenTable, gather_strings
from tagger.io.chunks import Chunk, count_lines
from tagger.limits import MAX_SENTENCE_TOKENS
lazy from tagger.tokenization.surface_forms import build_surface_forms

UNKNOWN_LEMMA = "<unknown>"  # TreeTagger's lemma of a word that its lexicon lacks
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#\d{2,7}|#x[0-9a-fA-F]{2,6});")
_ATTRIBUTE_NAMES = re.compile(rb"<!-- *#vrt +positional-attributes:(.*)-->")
_DOCUMENT_TAG = re.compile(rb"(?im)^[ \t]*<(?:doc|text).*")
_FINAL_PUNCTUATION = re.compile(r"[.!?…。！？؟।]+")  # noqa: RUF001
_CLOSING_PUNCTUATION = re.compile(r"[)\]}”’」』）]|''")  # noqa: RUF001
_QUOTES = frozenset(['"', "'", "&quot;", "«", "»", "“", "‘"])  # noqa: RUF001
_SENTENCE_END_LINE = b"\n</s>\n"
_NO_MARKUP = 0


class _Lines(NamedTuple):
    """The structure of a chunk that starts outside any sentence. All arrays are [lines]."""

    fields: FieldTable
    markup: Array  # the value of each line's `Markup`, or `_NO_MARKUP`
    is_token: Array
    is_boundary: Array  # whether no sentence continues from the lines before this one


class VerticalTable(TokenTable):
    """The tokens of a vertical file. Lines of markup have the type COMMENT."""

    has_markup = True

    def __init__(self, chunk: Chunk, lines: _Lines) -> None:
        line_types = np.where(lines.is_token, LineType.TOKEN, LineType.COMMENT)
        super().__init__(chunk, lines.fields, line_types, [lines.is_boundary.nonzero()[0]])
        self.markup = lines.markup
        self._has_entities = b"&" in chunk.data

    def get_raw_column(self, column: int | Array) -> StringArray:
        """Return one field of each token, as it is in the file."""
        return super().get_column(column)

    @override
    def get_column(self, column: int | Array) -> StringArray:
        """Return one field of each token, with its XML entities decoded."""
        fields = self.get_raw_column(column)
        if not self._has_entities:
            return fields
        ids, values = fields.intern()
        decoded = [_ENTITY.sub(_decode_entity, text) if "&" in text else text for text in values]
        return gather_strings(decoded, ids)

    def mark_tokens_after(self, *kinds: Markup) -> Array:
        """Return [tokens + 1]: whether markup of `kinds` precedes each token, and the end."""
        lines = np.isin(self.markup, [kind.value for kind in kinds]).nonzero()[0]
        mask = np.zeros(len(self.token_lines) + 1, bool)
        mask[self.token_lines.searchsorted(lines)] = True
        return mask


class VerticalReader(TableReader):
    """Reads the files of TreeTagger, the Corpus Workbench and Sketch Engine."""

    @override
    def _sample_table(self, sample: FileSample) -> TableSample:
        rows, markup_lines, self.has_blank_boundaries = sample_vertical(self.source)
        self.sample_rows = rows
        # A tokenizer is trained only on a file that marks glue. When tagging, the sample is short.
        kinds = map(classify_markup, markup_lines)
        self.has_glue = not self.source.is_labeled or Markup.GLUE in kinds
        if not rows:
            return TableSample(self.source.name)
        table = build_table_sample(self.source.name, rows, TAB)
        declarations = filter(None, map(_ATTRIBUTE_NAMES.fullmatch, markup_lines))
        names = next((tuple(to_text(match[1]).split()) for match in declarations), ())
        return table._replace(names=names if len(names) == table.width else ())

    @override
    def intern_column(self, fields: StringArray, is_label: bool = False) -> Column:
        column = super().intern_column(fields, is_label)
        if is_label and UNKNOWN_LEMMA in column.values:
            return column.rename_values("_" if v == UNKNOWN_LEMMA else v for v in column.values)
        return column

    @override
    def parse_chunk(self, chunk: Chunk, document_starts: Sequence[int]) -> VerticalTable:
        lines = self._classify_lines(chunk)
        has_wrong_width = lines.is_token & (lines.fields.counts != self.table.width)
        if has_wrong_width.any():
            line = int(has_wrong_width.argmax())
            if chunk.data[lines.fields.line_starts[line] :].lstrip().startswith(b"<"):
                raise chunk.make_error(
                    line,
                    "is neither one complete tag nor a token with its attributes; put each tag"
                    " on a line of its own",
                )
            raise self._make_width_error(chunk, lines.fields, line)
        return VerticalTable(chunk, lines)

    @override
    def find_document_starts(self, chunk: Chunk) -> list[int]:
        matches = _DOCUMENT_TAG.finditer(chunk.data)
        offsets = [m.start() for m in matches if classify_markup(m[0]) is Markup.DOCUMENT_START]
        return chunk.find_line_starts().searchsorted(offsets).tolist() if offsets else []

    @override
    def read_surface_forms(self, batch: TokenBatch[TokenTable]) -> Column | None:
        table = batch.parsed
        if not (self.has_glue and self.mapping.inputs and isinstance(table, VerticalTable)):
            return None
        has_space_after = ~table.mark_tokens_after(Markup.GLUE)[1:]
        is_paragraph_start = np.zeros_like(has_space_after)
        first_tokens = table.lengths.cumsum() - table.lengths
        follows_block = table.mark_tokens_after(Markup.DOCUMENT_START, Markup.BLOCK)
        is_paragraph_start[first_tokens] = follows_block[first_tokens]
        is_continuation = np.zeros_like(has_space_after)
        return build_surface_forms(
            batch.words, has_space_after, is_paragraph_start, is_continuation
        )

    @override
    def rebuild_batches(
        self, items: Sequence[BatchItem], position: StreamPosition
    ) -> Iterator[tuple[Batch, Any]]:
        """Yield each sentence as an `<s>` element, without tags that might be unbalanced."""
        for item in items:
            lines = item.content.data.splitlines(keepends=True)
            lines = [line for line in lines if classify_markup(line) in (None, Markup.GLUE)]
            chunk = item.content._replace(data=b"".join([b"<s>\n", *lines, b"</s>\n"]))
            yield TokenBatch(self, chunk, position.advance()), item.prediction

    @override
    def _iter_chunks(self) -> Iterator[Chunk]:
        pending = Chunk(self.source.name, 1, b"")  # the lines of an incomplete sentence
        for chunk in super()._iter_chunks():
            if pending.data:
                chunk = pending._replace(data=pending.data + chunk.data)
            end = self._find_last_boundary(chunk)
            line_count = count_lines(chunk.data[:end])
            pending = Chunk(chunk.name, chunk.line + line_count, chunk.data[end:])
            if end:
                yield chunk._replace(data=chunk.data[:end])
            elif count_lines(pending.data) > 2 * MAX_SENTENCE_TOKENS:  # not all lines are tokens
                raise make_long_sentence_error(pending, 0)
        if pending.data:
            yield pending

    def _find_last_boundary(self, chunk: Chunk) -> int:
        """Return the last offset in `chunk` that is outside any sentence."""
        match_start = chunk.data.rfind(_SENTENCE_END_LINE)
        start = match_start + len(_SENTENCE_END_LINE) if match_start >= 0 else 0
        if start == len(chunk.data):
            return start
        first_line = chunk.line + count_lines(chunk.data[:start])
        lines = self._classify_lines(Chunk(chunk.name, first_line, chunk.data[start:]))
        boundary = int(lines.is_boundary.nonzero()[0].max(initial=0))
        is_open = lines.markup[boundary] == Markup.SENTENCE_START.value
        if not (is_open or lines.is_token[boundary:].any()):
            return len(chunk.data)
        is_end_tag = lines.markup[boundary] == Markup.SENTENCE_END.value
        return start + int(lines.fields.line_starts[boundary + is_end_tag])

    def _classify_lines(self, chunk: Chunk) -> _Lines:
        fields = split_fields(chunk, False, self.table.width, keep_trailing_empty=True)
        is_blank = fields.counts == 0
        markup = np.zeros(len(is_blank), np.uint8)
        first_bytes = fields.buffer.take(fields.line_starts)
        candidates = np.isin(first_bytes, list(b"< \t")).nonzero()[0]
        ids, texts = fields.get_lines(candidates).intern()
        kinds = (classify_markup(to_bytes(text)) for text in texts)
        values = np.array([kind.value if kind else _NO_MARKUP for kind in kinds], np.uint8)
        markup[candidates] = values.take(ids)
        is_token = (markup == _NO_MARKUP) & ~is_blank

        is_start = markup == Markup.SENTENCE_START.value
        is_sentence_tag = is_start | (markup == Markup.SENTENCE_END.value)
        is_sentence_tag |= markup == Markup.DOCUMENT_START.value  # ends an unclosed sentence
        # The index of the last sentence tag, or 0: line 0 is inside only if it is `<s>`.
        last_tags = np.maximum.accumulate(np.arange(len(markup)) * is_sentence_tag)
        is_outside = ~is_start.take(last_tags)
        is_boundary = is_blank | (markup == Markup.BLOCK.value)
        if not self.has_blank_boundaries and (is_token & is_outside).any():
            is_boundary[_find_starts_after_punctuation(fields, markup, is_token)] = True
        return _Lines(fields, markup, is_token, is_sentence_tag | (is_boundary & is_outside))


def _find_starts_after_punctuation(fields: FieldTable, markup: Array, is_token: Array) -> Array:
    """Return the token lines that follow final punctuation and any closing punctuation.

    A quotation mark is closing if `<g/>` attaches it to the token before.
    """
    lines = is_token.nonzero()[0]
    ids, words = fields.get_column(lines, 0).intern()
    is_final = np.array([bool(_FINAL_PUNCTUATION.fullmatch(word)) for word in words]).take(ids)
    is_closing = np.array([bool(_CLOSING_PUNCTUATION.fullmatch(word)) for word in words]).take(ids)
    is_glued = markup.take(np.maximum(lines - 1, 0)) == Markup.GLUE.value
    is_closing |= is_glued & np.array([word in _QUOTES for word in words]).take(ids)
    last_non_closing = np.maximum.accumulate(np.arange(len(lines)) * ~is_closing)
    may_start = ~(is_final | is_closing)
    return lines[1:][is_final.take(last_non_closing)[:-1] & may_start[1:]]


def _decode_entity(match: re.Match[str]) -> str:
    """Decode an entity, unless it stands for a control character."""
    character = unescape(match[0])
    return character if character >= " " else match[0]
