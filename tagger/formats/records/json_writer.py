"""Writing text records in the JSON format of an annotation tool."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, override

from tagger.corpus.text_record import TextRecord
from tagger.formats.format import Sink, Writer
from tagger.formats.output.json_encoding import encode_json_lines, to_json
from tagger.formats.records.doccano import DoccanoSerializer
from tagger.formats.records.json_stream import JsonObject
from tagger.formats.records.label_studio import find_min_span_fields, get_task_data
from tagger.formats.records.label_studio_writer import LabelStudioSerializer
from tagger.formats.records.links import read_choices
from tagger.formats.records.prodigy import ProdigySerializer
from tagger.formats.records.record_fields import SPAN_FIELDS, has_other_data, remove_review_status
from tagger.formats.records.tagged_records import RecordSource, TaggedRecords
from tagger.formats.records.tool_serializer import ToolSerializer
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.io.files import write_all

_SERIALIZER_CLASSES: dict[str, type[ToolSerializer]] = {
    "doccano": DoccanoSerializer,
    "prodigy": ProdigySerializer,
    "label-studio": LabelStudioSerializer,
}


class JsonRecordWriter(Writer):
    """Writes JSON lines or a JSON array. A `ToolSerializer` adds the spans to each object."""

    is_always_utf8 = True

    @override
    def serialize_records(self, tagged: TaggedRecords) -> bytes:
        """Serialize `tagged`, keeping the records' other fields and omitting blank raw lines."""
        prepared = [self._prepare_object(tagged, record) for record in tagged.records]
        tool_names = {tool_name for tool_name, _ in prepared}
        serializers = {name: _SERIALIZER_CLASSES[name](tagged) for name in tool_names}
        lines = []
        for index, record in enumerate(tagged.records):
            if record.fields or record.text.strip():
                tool_name, fields = prepared[index]
                lines.append(to_json(serializers[tool_name].add_spans(index, fields)))
        return encode_json_lines(lines)

    @contextmanager
    @override
    def open_sink(self, destination: Any, source: RecordSource | None = None) -> Iterator[Sink]:
        """Write an array if a `source` of this format was one, or else if the tool needs one."""
        is_array = self.format.name == "label-studio"
        if source and source.format_name == self.format.name:
            is_array = source.is_array
        if not is_array:
            yield partial(write_all, destination)
            return
        separator = b"["

        def write_array_items(lines: bytes) -> None:
            nonlocal separator
            if lines:
                write_all(destination, separator + lines[:-1].replace(b"\n", b"\n,") + b"\n")
                separator = b","

        yield write_array_items
        write_all(destination, b"[]\n" if separator == b"[" else b"]\n")

    def _prepare_object(self, tagged: TaggedRecords, record: TextRecord) -> tuple[str, JsonObject]:
        """Return the tool that `record` is written for, and its object without the new spans."""
        output_tool, source, fields = self.format.name, tagged.source, record.fields
        if fields is None:
            location = {"file": record.file, "record": record.id} if record.file else {}
            return output_tool, self._create_object(record.text, location)
        input_tool = source.select_tool(fields)
        if input_tool is None:
            return output_tool, self._create_object(record.text, {"id": record.id})
        if not tagged.is_gold:
            fields = remove_review_status(fields)
        keeps_tool = source.format_name == output_tool and not tagged.is_format_requested
        if keeps_tool or input_tool == output_tool:
            return input_tool, fields
        portable_fields = _select_portable_fields(source, input_tool, fields)
        extra_fields = {"id": record.id} | read_choices(record) | portable_fields
        return output_tool, self._create_object(record.text, extra_fields)

    def _create_object(self, text: str, extra_fields: JsonObject) -> JsonObject:
        """Create the JSON object of a text without spans."""
        if self.format.name == "prodigy" and "file" in extra_fields:
            return {"text": text, "meta": extra_fields}  # Prodigy displays `meta` with the text
        fields = {"text": text} | extra_fields
        return {"data": fields} if self.format.name == "label-studio" else fields


def describe_schema_source(schema: InputSchema) -> RecordSource:
    """Describe the files that `schema` was inferred from, so that records keep their fields."""
    if schema.format not in _SERIALIZER_CLASSES:
        return RecordSource()
    text_field, span_field = schema.names
    is_standard = span_field in (*_SERIALIZER_CLASSES[schema.format].private_fields, "label")
    options = ReadOptions(columns=(text_field,), label_column=None if is_standard else span_field)
    if is_standard and schema.format != "label-studio":
        span_field = "spans" if schema.format == "prodigy" else "label"
    names = (text_field, span_field)
    return RecordSource(schema.format, options, names, target=schema.target, has_control=True)


def _select_portable_fields(source: RecordSource, tool_name: str, fields: JsonObject) -> JsonObject:
    """Return the `fields` of a record of `tool_name` that remain valid in another tool's format."""
    text_field, span_field = source.names
    span_fields = [span_field, *SPAN_FIELDS]
    if tool_name == "label-studio":
        span_fields += find_min_span_fields(fields)
        fields = get_task_data(fields)
    private_fields = _SERIALIZER_CLASSES[tool_name].private_fields
    excluded_fields = {text_field, "text", *private_fields}.difference(SPAN_FIELDS)
    return {
        name: value
        for name, value in fields.items()
        if name not in excluded_fields and (name not in span_fields or has_other_data(value))
    }
