"""Building doccano's records, with the field names of any of its releases."""

from typing import Any, override

from tagger.corpus.text_record import CharSpan
from tagger.errors import TaggerError
from tagger.formats.records.json_stream import JsonObject
from tagger.formats.records.links import Links, get_span_ids, read_links
from tagger.formats.records.offsets import OffsetUnit, compute_unit_offsets, has_astral_characters
from tagger.formats.records.record_fields import (
    SPAN_FIELDS,
    find_span_field,
    has_other_data,
    has_spans,
)
from tagger.formats.records.tool_serializer import ToolSerializer
from tagger.formats.records.units import choose_output_unit

_OFFSET_KEYS = ("start", "end", "start_offset", "end_offset")


class DoccanoSerializer(ToolSerializer):
    """Builds doccano's records, with spans in the structure that each record had."""

    name = "doccano"
    private_fields = (*SPAN_FIELDS, "relations")

    @override
    def add_spans(self, index: int, fields: JsonObject) -> JsonObject:
        record = self.tagged.records[index]
        spans = [span[:3] for span in self.spans_by_record[index]]
        field = self._choose_span_field(fields)
        is_utf16 = choose_output_unit(self.tagged, record) == OffsetUnit.UTF16
        utf16_offsets = None  # [characters + 1], if the offsets must be converted
        if spans and is_utf16 and has_astral_characters(record.text):
            utf16_offsets = compute_unit_offsets(record.text).tolist()
        if self.has_original_spans(record):
            if utf16_offsets is None or record.offset_unit != OffsetUnit.CODE_POINT:
                return fields
            if "\r\n" not in record.text:  # otherwise the old offsets may count CRLF as one
                converted = [_convert_to_utf16(span, utf16_offsets) for span in fields[field]]
                return fields | {field: converted}
        output_spans = spans
        if utf16_offsets:
            output_spans = [_convert_to_utf16(span, utf16_offsets) for span in spans]
        links = read_links(self.tagged, record)
        if not links.relations:
            return fields | _format_span_fields(fields, field, output_spans)
        if field not in fields:  # doccano imports spans with relations from `entities`
            field = _choose_unused_field(fields, "entities")
        return fields | _format_linked_spans(field, spans, output_spans, links)

    def _choose_span_field(self, fields: JsonObject) -> str:
        """Return the field for the spans: the requested one, the record's, or else a new one."""
        is_requested = self.is_source_tool and self.tagged.source.options.label_column
        if not is_requested and (existing_field := find_span_field(fields)):
            return existing_field
        field = self.get_name_source().names[1]
        field = "label" if field == "annotations" else field  # doccano does not import that one
        return field if is_requested else _choose_unused_field(fields, field)


def _choose_unused_field(fields: JsonObject, preferred_name: str) -> str:
    """Return a name for the span field that overwrites no other data of `fields`."""
    for name in (preferred_name, "entities", "labels", "label", "spans"):
        if not has_other_data(fields.get(name)):
            return name
    raise TaggerError(
        "a record has other data in every field that could hold its spans; name a new field with"
        " --label-column"
    )


def _convert_to_utf16(span: Any, utf16_offsets: list[int]) -> Any:
    """Return `span`, an object or a sequence, with each offset i as `utf16_offsets[i]`."""
    if isinstance(span, dict):
        return span | {key: utf16_offsets[int(span[key])] for key in _OFFSET_KEYS if key in span}
    return [utf16_offsets[int(span[0])], utf16_offsets[int(span[1])], *span[2:]]


def _format_linked_spans(
    field: str, spans: list[CharSpan], output_spans: list[CharSpan], links: Links
) -> JsonObject:
    """Return the span and relation fields of a project with relations, whose ids are integers.

    `output_spans` are `spans` with offsets in the output's unit.
    """
    span_ids = get_span_ids(spans, links, int) or range(len(spans))
    id_by_span = dict(zip(spans, span_ids, strict=True))
    entities = [
        {"id": span_id, "label": label, "start_offset": start, "end_offset": end}
        for span_id, (start, end, label) in zip(span_ids, output_spans, strict=True)
    ]
    relations = [
        {
            "id": relation.id if isinstance(relation.id, int) else index,
            "from_id": id_by_span[relation.head],
            "to_id": id_by_span[relation.child],
            "type": relation.label,
        }
        for index, relation in enumerate(links.relations)
    ]
    return {field: entities, "relations": relations}


def _format_span_fields(fields: JsonObject, field: str, spans: list[CharSpan]) -> JsonObject:
    """Return `spans` in the structure of `fields`, and clear the relations of its old spans."""
    first_span = fields[field][0] if has_spans(fields.get(field)) else None
    if field != "annotations" and "relations" not in fields and not isinstance(first_span, dict):
        return {field: spans}
    suffix = "" if "start" in (first_span or ()) else "_offset"
    span_objects = [
        {"id": index, "label": label, f"start{suffix}": start, f"end{suffix}": end}
        for index, (start, end, label) in enumerate(spans)
    ]
    if field == "annotations":  # the releases that export this field import only `labels`
        return {field: span_objects, "labels": spans}
    return {field: span_objects} | ({"relations": []} if "relations" in fields else {})
