"""One sentence per row, with its tokens in one field and its labels in another, as in data frames.

A field's items are separated by spaces, or written as a list: `['Anna', 'flew']`. Labels may also
be separated by commas. Fields with one value for the sentence, such as an id, are ignored.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import cast, override

import numpy as np

from tagger.arrays.strings import StringArray, to_bytes, to_text
from tagger.corpus.corpus import LabeledCorpus
from tagger.formats.detection.sampling import FileSample, split_row
from tagger.formats.detection.tabular import (
    are_unlabeled_sentences,
    detect_splitters,
    split_at_commas,
    split_at_spaces,
    split_list_literal,
)
from tagger.formats.format import OutputFields, Writer
from tagger.formats.schema.input_schema import TAB, InputSchema, TableSample, format_column_count
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.chunking import convert_to_tsv
from tagger.formats.tabular.reader import TokenReader
from tagger.formats.tabular.serialization import reject_unwritable_values, require_plain_labels
from tagger.formats.tabular.token_table import SentenceLines
from tagger.io.chunks import Chunk


class SentenceRowsReader(TokenReader[SentenceLines]):
    """Reads rows whose fields are lists with one item per token."""

    @override
    def _sample_table(self, sample: FileSample) -> TableSample:
        table = sample.table
        self.delimiter = sample.delimiter
        if table.width and (
            table.separator != TAB or are_unlabeled_sentences(sample, self.format.name)
        ):
            lines = tuple([to_text(row.text).strip()] for row in sample.lines)
            table = TableSample(table.name, TAB, 1, sample.lines[0].line, lines)
            self.delimiter = None
        self.lowercase_header = to_text(table.header.text).lower() if table.header else None
        columns = range(table.width)
        self.splitters = detect_splitters(table) or dict.fromkeys(columns, split_at_spaces)
        sentences = []
        for row in table.rows:
            items = {column: split(row[column]) for column, split in self.splitters.items()}
            fields = [items.get(column, repeat("")) for column in columns]
            sentences.append(list(map(list, zip(*fields, strict=False))))
        if table.width and not any(sentences):
            raise table.make_error("has no row with both tokens and labels")
        return table.with_sentences(sentences)._replace(has_fields=True)

    @override
    def infer_schema(self) -> InputSchema:
        return super().infer_schema()._replace(separator=self.delimiter or TAB)

    @override
    def _iter_chunks(self) -> Iterator[Chunk]:
        return convert_to_tsv(super()._iter_chunks(), self.delimiter, has_comments=False)

    def split_lines(self, chunk: Chunk) -> Iterator[tuple[str, list[str] | None]]:
        """Yield each line with its fields, or with None if it is blank, a comment or the header."""
        chunk.reject_carriage_returns()
        header = self.lowercase_header
        for line in to_text(chunk.data).split("\n")[:-1]:
            text = line.rstrip(" \t\r")
            # A sentence may start with the token `#`, but then it has the other fields too.
            is_comment = text[:2] == "# " and (
                " = " in text if self.table.width == 1 else TAB not in text
            )
            is_header = header and len(text) == len(header) and text.lower() == header
            if not text or is_comment or is_header:
                yield text, None
            else:
                yield text, [field.strip(" ") for field in text.split(TAB)]

    @override
    def parse_chunk(self, chunk: Chunk, document_starts: Sequence[int]) -> SentenceLines:
        table = self.table
        columns: dict[int, list[str]] = {column: [] for column in self.mapping.required_columns}
        token_counts = []
        for line, (_, fields) in enumerate(self.split_lines(chunk)):
            if fields is None:
                token_counts.append(0)
                continue
            if not max(columns, default=0) < len(fields) <= table.width:
                title_hint = ", and remove any title" if chunk.line + line < table.line else ""
                raise chunk.make_error(
                    line,
                    f"{format_column_count(table.width)} expected, {len(fields)} found;"
                    f" give every row the columns of line {table.line}{title_hint}",
                )
            item_counts = {}
            for column, values in columns.items():
                items = self.splitters.get(column, split_at_spaces)(fields[column])
                if not items and fields[column].strip("[ ]"):
                    message = f"column {column} is not a list as in the other rows"
                    raise chunk.make_error(line, message)
                item_counts[column] = len(items)
                values += items
            if len(set(item_counts.values())) > 1:
                summary = " and ".join(
                    f"{count} in column {column}" for column, count in sorted(item_counts.items())
                )
                raise chunk.make_error(
                    line, f"has unequal numbers of items: {summary}; give each token one label"
                )
            token_counts.append(max(item_counts.values(), default=0))
        strings = {column: StringArray.from_texts(values) for column, values in columns.items()}
        return SentenceLines(chunk, np.array(token_counts, np.intp), strings)


class SentenceRowsWriter(Writer):
    """Writes one sentence per row."""

    @override
    def serialize_tokens(self, corpus: LabeledCorpus, names: Sequence[str]) -> bytes:
        reject_unwritable_values(corpus, self.format.title, allow_spaces=False)
        columns = (*corpus.columns, corpus.labels)
        fields = [map(" ".join, corpus.split_by_sentence(column.to_list())) for column in columns]
        return to_bytes("".join(TAB.join(row) + "\n" for row in zip(*fields, strict=True)))

    @override
    def serialize_batch(self, batch: TokenBatch[SentenceLines], output: OutputFields) -> bytes:
        """Add a field of labels, in the syntax of the field of gold labels or else of tokens."""
        require_plain_labels(batch, output)
        reader, labels = cast(SentenceRowsReader, batch.reader), output.labels
        splitter = reader.splitters.get((*batch.mapping.labels, *batch.mapping.inputs, 0)[0])
        pattern, separator = "{}", " "
        if splitter is split_list_literal:
            pattern, separator = "[{}]", ", "
            labels = labels.rename_values(
                label if label.isdecimal() else repr(label) for label in labels.values
            )
        elif splitter is split_at_commas or any(" " in label for label in labels.values):
            separator = ","
        sentences = iter(batch.corpus.split_by_sentence(labels.to_list()))
        token_counts = iter(batch.parsed.counts.tolist())
        lines = []
        for text, fields in reader.split_lines(batch.chunk):
            sentence = next(sentences) if next(token_counts) else []
            if fields is not None:
                fields += [""] * (reader.table.width - len(fields))
                column = batch.mapping.labels[0] if output.in_place else len(fields)
                fields[column : column + 1] = [pattern.format(separator.join(sentence))]
            elif text.lower() == reader.lowercase_header:
                fields = split_row(to_bytes(text), TAB) + ([] if output.in_place else ["predicted"])
            lines.append(text if fields is None else _join_fields(fields, reader.delimiter))
        return to_bytes("\n".join([*lines, ""]))


def _join_fields(fields: list[str], delimiter: str | None) -> str:
    """Join `fields` with tabs, or as CSV if there is a `delimiter`."""
    if delimiter is None:
        return TAB.join(fields)
    return delimiter.join(
        '"' + field.replace('"', '""') + '"' if delimiter in field or '"' in field else field
        for field in fields
    )
