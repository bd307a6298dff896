"""Reading the span ids, relations and choices of a record, to write them for another tool."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tagger.corpus.text_record import CharSpan, TextRecord
from tagger.formats.records.offsets import OffsetUnit, compute_unit_offsets
from tagger.formats.records.record_fields import find_span_field, list_objects
from tagger.formats.records.tagged_records import TaggedRecords
from tagger.tokenization.span_alignment import trim_spans

_BRAT_SPAN = re.compile(r"^(T\S*)\t(\S+) (\d+) (?:[\d ;]* )?(\d+)(?=[\t\r\n]|$)", re.MULTILINE)
_BRAT_RELATION = re.compile(r"^(R\S*)\t(\S+) \S+?:(\S+) \S+?:(\S+)", re.MULTILINE)

# As a record has them: (id, start, end, label), and (id, head id, child id, label).
type _RawItems = list[tuple[Any, Any, Any, Any]]


class Relation(NamedTuple):
    """A directed, labelled link between two spans."""

    id: Any
    head: CharSpan
    child: CharSpan
    label: str


class Links(NamedTuple):
    """The ids of a record's spans, and the relations between them."""

    id_by_span: dict[CharSpan, Any]
    relations: list[Relation]


def read_links(tagged: TaggedRecords, record: TextRecord) -> Links:
    """Return the links of `record`; none unless its gold spans are written."""
    if not tagged.has_gold_spans or record.fields is None:
        return Links({}, [])
    if record.brat_annotations is not None:
        raw_spans, raw_relations = _list_brat_items(record.brat_annotations)
    elif record.regions is not None:
        raw_spans, raw_relations = _list_label_studio_items(record.regions)
    else:
        raw_spans, raw_relations = _list_record_items(record.fields)
    span_by_id = dict(_locate_spans(record, raw_spans))
    relations = [
        Relation(relation_id, span_by_id[head], span_by_id[child], str(label or ""))
        for relation_id, head, child, label in raw_relations
        if _is_id(head) and _is_id(child) and head in span_by_id and child in span_by_id
    ]
    id_by_span = {span: key for key, span in span_by_id.items() if not isinstance(key, tuple)}
    return Links(id_by_span, relations)


def read_choices(record: TextRecord) -> dict[str, Any]:
    """Return the choices of a Label Studio annotation, by the name of their control."""
    return {
        str(region.get("from_name", "choices")): region["value"]["choices"]
        for region in record.regions or ()
        if isinstance(region.get("value"), dict)
        and "choices" in region["value"]
        and "start" not in region["value"]
    }


def _is_id(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else (value,)
    return all(isinstance(part, str | int) for part in parts)


def _locate_spans(record: TextRecord, raw_spans: _RawItems) -> Iterator[tuple[Any, CharSpan]]:
    """Yield the id of each raw span, with the span of `record` that it was read as."""
    spans = set(record.spans)
    is_utf16 = record.offset_unit == OffsetUnit.UTF16
    utf16_offsets = compute_unit_offsets(record.text) if is_utf16 else None
    for span_id, start, end, label in raw_spans:
        if not _is_id(span_id) or type(start) is not int or type(end) is not int:
            continue
        if utf16_offsets is not None:
            start, end = utf16_offsets.searchsorted([start, end]).tolist()
        for span in trim_spans(record.text, [(start, end, str(label).strip())]):
            if span in spans:
                yield span_id, span


def _list_brat_items(annotations: str) -> tuple[_RawItems, _RawItems]:
    spans = [
        (span_id, int(start), int(end), label)
        for span_id, label, start, end in _BRAT_SPAN.findall(annotations)
    ]
    relations = [
        (relation_id, head, child, label)
        for relation_id, label, head, child in _BRAT_RELATION.findall(annotations)
    ]
    return spans, relations


def _list_label_studio_items(regions: list[dict[str, Any]]) -> tuple[_RawItems, _RawItems]:
    spans: _RawItems = []
    relations: _RawItems = []
    for region in regions:
        value = region.get("value")
        if isinstance(value, dict) and isinstance(value.get("labels"), list) and value["labels"]:
            spans.append(
                (region.get("id"), value.get("start"), value.get("end"), value["labels"][0])
            )
        elif region.get("type") == "relation":
            head, child = region.get("from_id"), region.get("to_id")
            if region.get("direction") == "left":
                head, child = child, head
            relations += [(None, head, child, label) for label in region.get("labels") or [""]]
    return spans, relations


def _list_record_items(fields: dict[str, Any]) -> tuple[_RawItems, _RawItems]:
    """List doccano's or Prodigy's items. A Prodigy relation repeats its spans, so they are ids."""
    spans: _RawItems = []
    for item in list_objects(fields, find_span_field(fields) or ""):
        start, end = (item.get(key, item.get(f"{key}_offset")) for key in ("start", "end"))
        spans.append((item.get("id"), start, end, item.get("label")))
    relations: _RawItems = []
    for item in list_objects(fields, "relations"):
        head, child = item.get("from_id"), item.get("to_id")
        endpoints: list[Any] = [item.get("head_span"), item.get("child_span")]
        if all(isinstance(span, dict) for span in endpoints):
            head, child = (
                (span.get("start"), span.get("end"), span.get("label")) for span in endpoints
            )
            spans += [(head, *head), (child, *child)]
        relations.append((item.get("id"), head, child, item.get("type", item.get("label"))))
    return spans, relations


def get_span_ids(spans: list[CharSpan], links: Links, id_type: Any) -> list[Any]:
    """Return the ids of `spans` if all are distinct and of `id_type`; else an empty list."""
    ids = [links.id_by_span.get(span) for span in spans]
    are_usable = all(isinstance(span_id, id_type) for span_id in ids)
    return ids if are_usable and len(set(map(str, ids))) == len(ids) else []
