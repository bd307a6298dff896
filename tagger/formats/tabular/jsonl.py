"""JSON lines: one record per sentence, with a list of tokens and a list of labels.

Hugging Face data sets are saved in this format. The lists are the columns, identified by name.
Records are written back with all their fields, and with the predicted labels in the label field.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from math import isfinite
from typing import Any, override

import numpy as np

from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.corpus.layers import LayerRole
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import SAMPLE_ROWS, FileSample
from tagger.formats.format import OutputFields, Writer
from tagger.formats.output.json_encoding import encode_json_lines, to_json
from tagger.formats.schema.headers import HeaderRole, get_header_role
from tagger.formats.schema.input_schema import TAB, InputSchema, TableSample
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.joined_labels import LabelJoiner
from tagger.formats.tabular.reader import TokenReader
from tagger.formats.tabular.token_table import SentenceLines
from tagger.io.chunks import Chunk
lazy from tagger.formats.tabular import surface_forms

type JsonObject = dict[str, Any]
_SCORE_FIELDS = ("probabilities", "rank", "probability", "score")  # written by `tag`


class JsonLinesReader(TokenReader[SentenceLines]):
    """Reads the first record's list of tokens, and its other lists of that length, as columns."""

    @override
    def _sample_table(self, sample: FileSample) -> TableSample:
        source = self.source
        numbered_records = (
            (line, record)
            for chunk in source.peek_line_chunks()
            for line, record in enumerate(_parse_lines(chunk), chunk.line)
            if record is not None
        )
        first = next((pair for pair in numbered_records if not _is_empty_sentence(pair[1])), None)
        if first is None:
            return TableSample(source.name, has_fields=True)
        first_line, first_record = first
        names = self._detect_column_names(first_record, first_line)
        sentences = []
        later_records = islice(numbered_records, SAMPLE_ROWS if source.is_labeled else 0)
        for _, record in chain([first], later_records):
            lists = [value if isinstance(value, list) else [] for value in map(record.get, names)]
            sentences.append([list(map(str, row)) for row in zip(*lists, strict=False)])
            if sum(map(len, sentences)) >= SAMPLE_ROWS:
                break
        table = TableSample(source.name, TAB, len(names), first_line, names=names, has_fields=True)
        return table.with_sentences(sentences)

    def _detect_column_names(self, record: JsonObject, line: int) -> tuple[str, ...]:
        """Return the names of the lists of `record` that are columns, with the words first."""
        lists = {
            name: value
            for name, value in record.items()
            if isinstance(value, list) and value and not isinstance(value[0], dict | list)
        }
        roles = {name: get_header_role(name) for name in lists if isinstance(lists[name][0], str)}
        word_candidates = [
            *(str(name) for name in self.options.columns or () if name in lists),
            *(name for name in roles if roles[name] in (HeaderRole.WORD, HeaderRole.SENTENCE)),
            *(name for name in roles if roles[name] is None),
        ]
        if not word_candidates:
            raise TaggerError(
                f"{self.source.name}, line {line}: this is JSON with other records; give each a"
                ' "text" with its spans, or a list of "tokens" and one of "labels"'
            )
        word_field = word_candidates[0]
        # A list of labels is a column even if its length is wrong, so that this is reported.
        label_roles = (HeaderRole.LABEL, HeaderRole.TAGS) if self.source.is_labeled else ()
        other_fields = [
            name
            for name, values in lists.items()
            if len(values) == len(lists[word_field]) or get_header_role(name) in label_roles
        ]
        return tuple(dict.fromkeys([word_field, *other_fields]))

    @override
    def infer_schema(self) -> InputSchema:
        if self.table.width == 1:
            raise self.make_error(
                f"has no list of labels beside {self.table.names[0]!r}; give each record one,"
                ' such as "labels" or "ner_tags"'
            )
        return super().infer_schema()

    @override
    def parse_chunk(self, chunk: Chunk, document_starts: Sequence[int]) -> SentenceLines:
        records = list(_parse_lines(chunk))
        token_counts = np.zeros(len(records), np.intp)
        columns: dict[int, StringArray] = {}
        for column in self.mapping.required_columns:
            name = self.table.names[column] if self.table.width else None
            lists: list[Any] = [
                record.get(name) if name and record is not None else [] for record in records
            ]
            for line, value in enumerate(lists):
                if type(value) is not list:
                    message = f"has no list {name!r}, as line {self.table.line} has; add it"
                    raise chunk.make_error(line, message)
            item_counts = np.fromiter(map(len, lists), np.intp, len(lists))
            is_mismatch = item_counts != token_counts
            if columns and is_mismatch.any():
                line = int(is_mismatch.argmax())
                raise chunk.make_error(
                    line,
                    f"has {token_counts[line]} tokens, but {item_counts[line]} items in {name!r};"
                    " give each token one",
                )
            token_counts = item_counts
            columns[column] = _flatten_lists(lists, chunk, name)
        return SentenceLines(chunk, token_counts, columns, records)

    @override
    def read_surface_forms(self, batch: TokenBatch[SentenceLines]) -> Column | None:
        parsed = batch.parsed
        texts = [
            (parsed.json_objects[line] or {}).get("text") for line in parsed.start_lines.tolist()
        ]
        if str not in map(type, texts):
            return None
        return surface_forms.from_texts(batch.words, parsed.lengths, texts)


class JsonLinesWriter(Writer):
    """Writes one JSON object per sentence."""

    is_always_utf8 = True

    @override
    def serialize_tokens(self, corpus: LabeledCorpus, names: Sequence[str]) -> bytes:
        keys = ["tokens", *names[1:-1], names[-1] if corpus.layers else "labels"]
        columns = (*corpus.columns, corpus.labels)
        rows = zip(*(corpus.split_by_sentence(column.to_list()) for column in columns), strict=True)
        return encode_json_lines([to_json(dict(zip(keys, row, strict=True))) for row in rows])

    @override
    def serialize_batch(self, batch: TokenBatch[SentenceLines], output: OutputFields) -> bytes:
        parsed, corpus = batch.parsed, batch.corpus
        label_fields: dict[str, Column] = {}
        lemma_fields: set[str] = set()  # these hold strings, even if all of them are numbers
        roles = {layer.name: layer.role for layer in batch.mapping.layers}
        for layer_name, labels in output.labels_by_layer.items():
            layer_fields = self._split_into_fields(batch, labels, layer_name)
            label_fields |= layer_fields
            if roles.get(layer_name) is LayerRole.LEMMAS:
                lemma_fields.update(layer_fields)
        values_by_field: dict[str, list[Any]] = {}  # one value for each sentence
        for name, labels in label_fields.items():
            values = np.array(labels.values, object)
            are_integers = all(value.isdecimal() and value.isascii() for value in labels.values)
            if are_integers and name not in lemma_fields and not _has_string_items(parsed, name):
                values = np.array(list(map(int, labels.values)), object)
            values_by_field[name] = corpus.split_by_sentence(values.take(labels.ids).tolist())
        probabilities = {
            name: corpus.split_by_sentence(list(map(float, column.to_list())))
            for name, column in output.list_extra_columns()
        }
        if probabilities:
            values_by_field["probabilities"] = probabilities.get("") or [
                dict(zip(probabilities, lists, strict=True))
                for lists in zip(*probabilities.values(), strict=True)
            ]
        for name, array in output.fields.items():
            values_by_field[name] = [value if isfinite(value) else None for value in array.tolist()]
        rows = zip(*values_by_field.values(), strict=True)
        predictions = (dict(zip(values_by_field, row, strict=True)) for row in rows)
        empty_prediction: JsonObject = {name: [] for name in label_fields}
        repeat_counts = iter(batch.repeat_counts.tolist())
        lines = []
        for record, token_count in zip(parsed.json_objects, parsed.counts.tolist(), strict=True):
            if record is None:
                continue
            record = remove_predictions(record)
            if token_count:
                copies = islice(predictions, next(repeat_counts))
                lines += [to_json(record | prediction) for prediction in copies]
            else:
                lines.append(to_json(record | empty_prediction))
        return encode_json_lines(lines)

    def _split_into_fields(
        self, batch: TokenBatch[SentenceLines], labels: Column, layer_name: str
    ) -> dict[str, Column]:
        """Map each output field to its values: the file's label fields, or else the model's."""
        schema, table = batch.reader.source.schema, batch.reader.table
        columns = batch.mapping.get_layer_columns(layer_name)
        names = [table.names[column] for column in columns if table.width]
        schema = schema.select_layer(layer_name) if schema else None
        if schema and schema.format == self.format.name and not names:
            names = [schema.names[column] for column in schema.labels]
        names = names or [layer_name or "labels"]
        joiner = LabelJoiner.for_columns(range(len(names)), names, schema)
        return dict(zip(names, joiner.split_column(labels), strict=True))


def remove_predictions(record: JsonObject) -> JsonObject:
    """Return `record` without the fields of a previous tagging, which new labels contradict."""
    spans = record.get("spans")
    are_spans_predicted = isinstance(spans, list) and all(
        isinstance(span, dict) and "token_start" in span and "type" in span for span in spans
    )
    if not ("probabilities" in record or (are_spans_predicted and spans)):
        return record
    removed_fields = (*_SCORE_FIELDS, "spans") if are_spans_predicted else _SCORE_FIELDS
    return {key: value for key, value in record.items() if key not in removed_fields}


def _parse_lines(chunk: Chunk) -> Iterator[JsonObject | None]:
    """Yield the object on each line of `chunk`, or None for a blank line."""
    for line, text in enumerate(chunk.data.decode().split("\n")[:-1]):
        if not text.strip():
            yield None
            continue
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            reason = "too deep or too long"
            if isinstance(error, json.JSONDecodeError):
                reason = f"{error.msg} at character {error.colno}"
            message = f"is not valid JSON ({reason}); give one complete record a line"
            raise chunk.make_error(line, message) from None
        if not isinstance(record, dict):
            raise chunk.make_error(line, "is JSON, but not a record; give one object a line")
        yield record


def _has_string_items(parsed: SentenceLines, name: str) -> bool:
    values = (record.get(name) for record in parsed.json_objects if record)
    return any(isinstance(value, list) and value and isinstance(value[0], str) for value in values)


def _is_empty_sentence(record: JsonObject) -> bool:
    return any(
        value == [] and get_header_role(key) == HeaderRole.WORD for key, value in record.items()
    )


def _flatten_lists(lists: list[Any], chunk: Chunk, name: str | None) -> StringArray:
    """Return the items of `lists`, one list per line, which must be strings or integers."""
    items = list(chain.from_iterable(lists))
    if _are_valid_strings(items):
        return StringArray.from_texts(items)
    if set(map(type, items)) <= {str, int}:
        text_by_item = {item: str(item) for item in set(items)}
        if _are_valid_strings(text_by_item.values()):
            return StringArray.from_texts(list(map(text_by_item.__getitem__, items)))
    line, item = next(
        (line, item)
        for line, values in enumerate(lists)
        for item in values
        if type(item) is not int and not _are_valid_strings([item])
    )
    raise chunk.make_error(
        line, f"{name!r} holds {ascii(item)[:40]}; give strings of valid Unicode or integers"
    )


def _are_valid_strings(items: Iterable[Any]) -> bool:
    """Return whether all `items` are strings without surrogates."""
    try:
        "".join(items).encode()
    except TypeError, UnicodeEncodeError:
        return False
    return True
