"""One sentence per line, with each token joined to its tag: `Anna/B-PER flew/O`.

The delimiter may also be `_` or `|`. The tag follows the last one, so words may contain it. If
every token has several, as in `Anna|NNP|B-PER`, each starts a column.
"""

from collections.abc import Sequence
from typing import cast, override

import numpy as np

from tagger.arrays.ragged import concatenate_ranges
from tagger.arrays.strings import StringArray, to_bytes
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import FileSample
from tagger.formats.detection.tabular import TAG_DELIMITERS, detect_tag_delimiter
from tagger.formats.format import OutputFields, Writer
from tagger.formats.schema.input_schema import ColumnMapping, TableSample
from tagger.formats.schema.validation import EVAL_MODEL_HINT
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.fields import split_fields
from tagger.formats.tabular.reader import TokenReader
from tagger.formats.tabular.serialization import reject_unwritable_values, require_plain_labels
from tagger.formats.tabular.token_table import SentenceLines, gather_strings, replace_substrings
from tagger.io.chunks import Chunk


class WordTagReader(TokenReader[SentenceLines]):
    """Reads word/TAG lines, or lines of tokens without tags."""

    delimiter = "/"

    @override
    def _sample_table(self, sample: FileSample) -> TableSample:
        source, rows = self.source, sample.split_lines
        if not rows:
            return TableSample(source.name)
        detected = detect_tag_delimiter(rows)
        width = 1
        if detected or source.is_labeled:
            self.delimiter = detected or "/"
            counts = [item[1:].count(self.delimiter) for row in rows for item in row]
            width += min(filter(None, counts), default=1)
        elif source.schema and source.schema.format == self.format.name:
            self.delimiter = source.schema.separator or "/"
        sentences = [[item.rsplit(self.delimiter, width - 1) for item in row] for row in rows]
        sentences = [[token for token in row if len(token) == width] for row in sentences]
        if not any(sentences):
            raise source.make_error("has no token with a tag; write each as word/TAG")
        table = TableSample(source.name, self.delimiter, width, sample.lines[0].line)
        return table.with_sentences(sentences)

    @override
    def _map_scoring_columns(self) -> ColumnMapping:
        title = self.format.title
        raise self.make_error(f"{title} hold only one label a token; {EVAL_MODEL_HINT}")

    @override
    def parse_chunk(self, chunk: Chunk, document_starts: Sequence[int]) -> SentenceLines:
        fields, width = split_fields(chunk, True, 0), self.table.width
        # In a file with tags, a `#` without one starts a comment.
        first_starts = fields.starts.take(fields.first_fields, mode="clip")
        first_lengths = fields.stops.take(fields.first_fields, mode="clip") - first_starts
        is_comment = (fields.get_first_bytes() == ord("#")) & (first_lengths == 1) & (width != 1)
        token_counts = fields.counts * ~is_comment
        items = fields.take(concatenate_ranges(fields.first_fields, token_counts))
        columns = dict.fromkeys(self.mapping.required_columns, items)
        parsed = SentenceLines(chunk, token_counts, columns)
        is_delimiter = fields.buffer == ord(self.delimiter)
        delimiter_offsets = np.concatenate([[-1], is_delimiter.nonzero()[0]])
        stops = items.starts + items.lengths
        for column in range(width - 1, 0, -1):
            split_offsets = delimiter_offsets[delimiter_offsets.searchsorted(stops) - 1]
            is_invalid = (split_offsets <= items.starts) | (split_offsets == stops - 1)
            if is_invalid.any():
                text = items.take(is_invalid).to_list()[0]
                example = self.delimiter.join(["word", *["TAG"] * (width - 1)])
                raise TaggerError(
                    f"{chunk.name}, line {parsed.lines[is_invalid.argmax()]}: {text[:60]!r} lacks"
                    f" its word or tag; write each token as {example}"
                )
            starts = split_offsets + 1
            columns[column] = StringArray(fields.buffer, starts, stops - starts)
            stops = split_offsets
        columns[0] = items._replace(lengths=stops - items.starts)
        return parsed


class WordTagWriter(Writer):
    """Writes word/TAG lines."""

    @override
    def serialize_tokens(self, corpus: LabeledCorpus, names: Sequence[str]) -> bytes:
        reject_unwritable_values(corpus, self.format.title, allow_spaces=False)
        columns = (*corpus.columns, corpus.labels)
        tags = "".join(value for column in columns[1:] for value in column.values)
        delimiter = next((candidate for candidate in TAG_DELIMITERS if candidate not in tags), None)
        if delimiter is None:
            delimiters = " ".join(TAG_DELIMITERS)
            raise TaggerError(f"the tags hold each of {delimiters}; write another format")
        tokens = zip(*(column.to_list() for column in columns), strict=True)
        sentences = corpus.split_by_sentence(list(map(delimiter.join, tokens)))
        return to_bytes("".join(" ".join(sentence) + "\n" for sentence in sentences))

    @override
    def serialize_batch(self, batch: TokenBatch[SentenceLines], output: OutputFields) -> bytes:
        """Replace each token's label, or append one. All other bytes are copied."""
        require_plain_labels(batch, output)
        if not batch.has_tokens:
            return batch.chunk.data
        reader, parsed = cast(WordTagReader, batch.reader), batch.parsed
        for label in output.labels.values:
            if reader.delimiter in label or " " in label:
                raise TaggerError(
                    f"the label {label!r} cannot be written after {reader.delimiter!r};"
                    " give --format conll or --format jsonl"
                )
        has_label = reader.table.width > max(1, len(set(batch.mapping.inputs)))
        columns = batch.mapping.labels or (reader.table.width - 1,)
        components = reader.create_joiner(columns).split_column(output.labels)
        old_fields, new_fields = [], []
        for column, component in sorted(dict(zip(columns, components, strict=True)).items()):
            fields, values = parsed.get_column(column), component.values
            if not has_label:  # replace the empty string after the field
                stops = fields.starts + fields.lengths
                fields = StringArray(fields.buffer, stops, np.zeros_like(stops))
                values = [reader.delimiter + value for value in values]
            old_fields.append(fields)
            new_fields.append(gather_strings(values, component.ids))
        return replace_substrings(old_fields, new_fields)
