"""The structure of Label Studio's JSON and JSON-MIN exports, for their reader and writer.

A *task* is a text with its annotations. An annotation's `result` is a list of *regions*, each made
by a *control* of the labeling configuration, such as <Labels>. JSON-MIN has one flat row for each
annotation, with one field for each control.
"""

from typing import Any

from tagger.formats.records.json_stream import JsonObject
from tagger.formats.records.record_fields import list_objects

# The fields that JSON-MIN adds to the user's data fields.
MIN_FIELDS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def is_task(fields: JsonObject) -> bool:
    """Return whether `fields` has a structure that only Label Studio exports."""
    has_min_fields = "annotation_id" in fields or "lead_time" in fields
    has_data_object = isinstance(fields.get("data"), dict)
    return has_data_object or has_min_fields or bool(find_min_span_fields(fields))


def get_task_data(task: JsonObject) -> JsonObject:
    """Return the object that has the text and the user's other fields: in JSON-MIN, `task`."""
    return task["data"] if isinstance(task.get("data"), dict) else task


def list_span_regions(annotation: JsonObject) -> list[JsonObject]:
    """Return the regions of `annotation` that are spans, and not choices, relations or boxes."""
    return [
        region
        for region in list_objects(annotation, "result")
        if isinstance(region.get("value"), dict) and region["value"].get("labels")
    ]


def find_min_span_fields(row: JsonObject) -> list[str]:
    """Return the names of the span fields of a JSON-MIN `row`: one for each <Labels> control."""
    return [
        name
        for name, value in row.items()
        if isinstance(value, list)
        and any("labels" in item and "start" in item for item in list_objects(row, name)[:1])
    ]


def list_span_values(task: JsonObject) -> list[tuple[Any, JsonObject]]:
    """Return the control and the value of every annotated span, in JSON or JSON-MIN."""
    min_values = [
        (name, value) for name in find_min_span_fields(task) for value in list_objects(task, name)
    ]
    region_values = [
        (region.get("from_name"), region["value"])
        for annotation in list_objects(task, "annotations", "completions")
        for region in list_span_regions(annotation)
    ]
    return [*min_values, *region_values]
