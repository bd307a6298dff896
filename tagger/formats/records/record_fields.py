"""The fields of doccano's and Prodigy's records, which may be mixed in one file or Python list."""

from collections.abc import Mapping
from typing import Any

TOOL_NAMES = ("doccano", "prodigy", "label-studio")
# `entities` are objects in projects with relations; `annotations` are objects with numbered labels.
SPAN_FIELDS = ("label", "labels", "entities", "annotations", "spans")
_PRODIGY_FIELDS = frozenset({"spans", "tokens", "_input_hash", "_task_hash"})
_DOCCANO_FIELDS = frozenset({"Comments", "annotation_approver", "relations", "data", "cats"})
_ANSWERS = ("accept", "reject", "ignore")


class SkippedRecordError(Exception):
    """Reports a record that is not gold data, with a reason such as "that were rejected"."""


def list_objects(record: Mapping[str, Any], *names: str) -> list[dict[str, Any]]:
    """Return the JSON objects in those of the fields `names` that are lists."""
    lists = (record[name] for name in names if isinstance(record.get(name), list))
    return [item for items in lists for item in items if isinstance(item, dict)]


def has_spans(value: Any) -> bool:
    """Return whether `value` is a non-empty list of spans, and not of a text's class names."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | dict)


def has_other_data(value: Any) -> bool:
    """Return whether writing spans over `value` would lose data, such as a text's class."""
    return value is not None and value != [] and not has_spans(value)


def find_span_field(record: Mapping[str, Any]) -> str | None:
    """Return the name of a field that holds spans, or else of an empty one."""
    empty_field = None
    for name in filter(record.__contains__, SPAN_FIELDS):
        if has_spans(record[name]):
            return name
        if record[name] == [] and (empty_field is None or name == "entities"):
            empty_field = name
    return empty_field


def has_prodigy_fields(record: Mapping[str, Any]) -> bool:
    """Return whether `record` has a field that Prodigy writes and doccano does not."""
    return not _PRODIGY_FIELDS.isdisjoint(record) or record.get("answer") in _ANSWERS


def has_doccano_fields(record: Mapping[str, Any]) -> bool:
    """Return whether `record` has a field that doccano writes, and scripts do not imitate."""
    return not _DOCCANO_FIELDS.isdisjoint(record)


def detect_tool(record: Mapping[str, Any]) -> str | None:
    """Return "prodigy" or "doccano", or None for a record that holds only a text."""
    if record.get("spans"):
        return "prodigy" if has_spans(record["spans"]) else None
    field = find_span_field(record)
    if field and (record[field] or "spans" not in record):
        return "doccano"
    return "prodigy" if has_prodigy_fields(record) else None


def is_reviewed(record: Mapping[str, Any]) -> bool:
    """Return whether `record` states that somebody confirmed its spans."""
    return record.get("answer") == "accept" or bool(record.get("annotation_approver"))


def get_accepted_spans(
    record: Mapping[str, Any], field: str | None, is_optional: bool = False
) -> Any:
    """Return the spans in `field`. Raise `SkippedRecordError` if rejected or unlabeled.

    A record without `field` is unlabeled, unless it is accepted or the field `is_optional`.
    """
    answer = record.get("answer")
    if answer in ("reject", "ignore"):
        raise SkippedRecordError(
            "that were ignored" if answer == "ignore" else "that were rejected"
        )
    items = record.get(field) if field else None
    if items is None and answer != "accept" and not is_optional:
        raise SkippedRecordError("that have no field of spans and no answer")
    if isinstance(items, list) and items and isinstance(items[0], dict):
        # In records merged from yes-or-no questions, each span has its own answer.
        return [
            item
            for item in items
            if not isinstance(item, dict) or item.get("answer", "accept") == "accept"
        ]
    return [] if items is None else items


def remove_review_status(record: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `record` without the fields that approve or reject its old spans."""
    result = dict(record)
    if result.get("answer") in _ANSWERS:
        del result["answer"]
    if result.get("annotation_approver"):
        result["annotation_approver"] = None
    return result
