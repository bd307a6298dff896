"""Reading the JSON exports of annotation tools as text records."""

from collections.abc import Iterator
from contextlib import suppress
from typing import override

from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import FileSample
from tagger.formats.format import Format
from tagger.formats.input_file import InputFile
from tagger.formats.records.alignment import validate_alignment
from tagger.formats.records.json_stream import JsonObject, iter_json_records
from tagger.formats.records.label_studio import is_task
from tagger.formats.records.offsets import (
    UNITS_BY_TOOL,
    InvalidRecordError,
    RawSpan,
    has_astral_characters,
    resolve_offsets,
)
from tagger.formats.records.prodigy import is_prodigy_record, set_token_offsets
from tagger.formats.records.reader import RecordChunk, RecordReader
from tagger.formats.records.record_fields import (
    SPAN_FIELDS,
    SkippedRecordError,
    find_span_field,
    get_accepted_spans,
    is_reviewed,
)
from tagger.formats.records.span_parsing import (
    WarningCollector,
    parse_spans,
    set_spans,
    validate_text,
)
from tagger.formats.records.tagged_records import RecordSource
from tagger.formats.records.units import find_common_unit

_TOOL_FIELDS = {*SPAN_FIELDS, "tokens", "data"}


def is_tool_export(tool_name: str, source: InputFile) -> bool:
    """Return whether `source` is from that tool. Plain texts belong to the tool of the model."""
    fields, schema = source.first_json_record, source.schema
    if fields is None or _has_token_list(fields, source):
        return False
    text_field = str((source.options.columns or ["text"])[0])
    is_plain = not (source.is_labeled or _TOOL_FIELDS & fields.keys())
    is_model_tool = schema is not None and schema.format == tool_name
    if is_plain and schema and is_model_tool and {text_field, schema.names[0]} & fields.keys():
        return True
    if tool_name == "doccano":  # it is tried last, and accepts any record that has a text
        return any(isinstance(fields.get(name), str) for name in ("data", text_field))
    return is_prodigy_record(fields) if tool_name == "prodigy" else is_task(fields)


class JsonRecordReader(RecordReader):
    """Reads JSON lines or a JSON array of doccano and Prodigy records, which may be mixed.

    The reader of a tool with another structure overrides how the text and the spans are found.
    """

    needs_all_records = True

    def __init__(self, file_format: Format, sample: FileSample) -> None:
        super().__init__(file_format, sample)
        self.default_output_format = file_format.name
        self.warnings = WarningCollector()
        text_field, span_field = self._detect_field_names(self.source.first_json_record or {})
        text_fields = self.options.columns or [text_field]
        self.names = str(text_fields[0]), str(self.options.label_column or span_field)
        is_array = self.source.prefix.startswith(b"[")
        self._record_source = RecordSource(file_format.name, self.options, self.names, is_array)

    @override
    def describe_source(self) -> RecordSource:
        return self._record_source

    def _detect_field_names(self, fields: JsonObject) -> tuple[str, str]:
        """Return the names of the text field and the span field, given the file's first object."""
        if self.format.name == "prodigy":
            return "text", "spans"
        schema = self.source.schema
        default_names = schema.names if schema and schema.format == "doccano" else self.names
        candidates = (name for name in ("text", "data", default_names[0]) if name in fields)
        return next(candidates, "text"), find_span_field(fields) or default_names[1]

    def _get_data_fields(self, fields: JsonObject) -> JsonObject:
        """Return the object that has the text and the user's other fields."""
        return fields

    def _read_text(self, fields: JsonObject) -> str:
        """Return the text of the record `fields`, or raise InvalidRecordError."""
        return validate_text(self._get_data_fields(fields).get(self.names[0]), self.names[0])

    def _read_spans(self, record: TextRecord, fields: JsonObject, tool_name: str) -> list[RawSpan]:
        """Return the spans in `fields`, or raise SkippedRecordError if it is not annotated."""
        field: str | None = self.names[1]
        if not self.options.label_column:
            field = "spans" if tool_name == "prodigy" else find_span_field(fields)
        # A system that writes predictions for Prodigy may omit an empty list.
        is_optional = self.options.predictions and tool_name == "prodigy"
        items = get_accepted_spans(fields, field, is_optional)
        return parse_spans(items, field or "", self.options.label_names)

    @override
    def _iter_chunks(self) -> Iterator[RecordChunk]:
        name, is_labeled = self.source.name, self.source.is_labeled
        records: list[TextRecord] = []
        object_count = 0
        has_records = False
        file_unit = ""
        try:
            for event in iter_json_records(name, self.source.iter_blocks()):
                if isinstance(event, int):  # the size of the input since the previous such event
                    if not is_labeled:  # all predictions of a file get the same unit
                        file_unit = file_unit or find_common_unit(records)
                        for record in records:
                            record.offset_unit = file_unit
                    if records:
                        yield RecordChunk(records, event)
                    records = []
                    continue
                object_count += 1
                line, fields = event
                id_fields = fields if "id" in fields else self._get_data_fields(fields)
                record_id = id_fields.get("id", object_count)
                record = TextRecord("", name, line, record_id, fields=fields)
                if self._read_record(record, fields):
                    records.append(record)
                    has_records = True
        except TaggerError:
            if records:  # the records before the error are still tagged
                yield RecordChunk(records, 0)
            raise
        if not self.options.predictions:
            validate_alignment(self.warnings.sampled_spans)
        self.warnings.log_messages()
        if is_labeled and not has_records:
            raise TaggerError(f"{name}: has no annotated record; export the annotations too")

    def _read_record(self, record: TextRecord, fields: JsonObject) -> bool:
        """Set the text, tokens and spans of `record`. Return False if it is to be skipped."""
        tool_name = self._record_source.select_tool(fields) or self.format.name
        try:
            record.text = self._read_text(fields)
            if tool_name == "prodigy" and self.options.tokenizer in (None, "learned"):
                set_token_offsets(record, fields, self.warnings)
            if self.source.is_labeled:
                record.is_reviewed = is_reviewed(fields)
                spans = self._read_spans(record, fields, tool_name)
                set_spans(record, spans, UNITS_BY_TOOL[tool_name], self.warnings)
            elif tool_name == "doccano" and has_astral_characters(record.text):
                self._detect_offset_unit(record, fields)
        except InvalidRecordError as error:
            raise TaggerError(f"{record.location}: {error}") from None
        except SkippedRecordError as reason:
            self.warnings.add(f"left out %s record(s) {reason}", record.location)
            return False
        return True

    def _detect_offset_unit(self, record: TextRecord, fields: JsonObject) -> None:
        """Set the `offset_unit` of a doccano record to tag, if its old spans determine it."""
        with suppress(InvalidRecordError, SkippedRecordError):  # the old spans may be invalid
            spans = self._read_spans(record, fields, "doccano")
            units = list(resolve_offsets(record.text, spans, UNITS_BY_TOOL["doccano"]))
            record.offset_unit = units[0] if len(units) == 1 else ""


def _has_token_list(fields: JsonObject, source: InputFile) -> bool:
    """Return whether `fields` is a tokenized sentence, which may have its text too."""
    names = ("tokens", "words", *(source.options.columns or ()))
    values = (fields.get(str(name)) for name in names)
    return any(isinstance(value, list) and value and isinstance(value[0], str) for value in values)
