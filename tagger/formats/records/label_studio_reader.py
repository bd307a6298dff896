"""Reading Label Studio's JSON and JSON-MIN. Offsets count code points, except in old releases."""

from collections.abc import Iterator, Sequence
from typing import override

from tagger.corpus.text_record import TextRecord
from tagger.formats.detection.sampling import FileSample
from tagger.formats.format import Format
from tagger.formats.records.alignment import describe_url, is_storage_path
from tagger.formats.records.json_reader import JsonRecordReader
from tagger.formats.records.json_stream import JsonObject
from tagger.formats.records.label_studio import (
    MIN_FIELDS,
    find_min_span_fields,
    get_task_data,
    list_span_regions,
    list_span_values,
)
from tagger.formats.records.offsets import InvalidRecordError, RawSpan
from tagger.formats.records.reader import RecordChunk
from tagger.formats.records.record_fields import SkippedRecordError, list_objects
from tagger.formats.records.span_parsing import WarningCollector, parse_spans

_MULTIPLE_ANNOTATIONS_WARNING = (
    "%s task(s) have several annotations; the ground truth or else the last is used"
)
_OTHER_REGIONS_WARNING = "warning: left out %s region(s) that are not labelled spans of the text"


class LabelStudioReader(JsonRecordReader):
    """Reads one annotation of each Label Studio task."""

    def __init__(self, file_format: Format, sample: FileSample) -> None:
        super().__init__(file_format, sample)
        first_task = self.source.first_json_record or {}
        regions = _list_all_span_regions(first_task)
        self._control_by_type: dict[str, str] = {}  # filled as the spans are read
        self._record_source = self._record_source._replace(
            target=str(regions[0].get("to_name", "")) if regions else "",
            has_control=bool(regions or find_min_span_fields(first_task)),
            control_by_type=self._control_by_type,
        )

    @override
    def _detect_field_names(self, fields: JsonObject) -> tuple[str, str]:
        """Return the text field that the spans quote, or else the longest, and their control."""
        if regions := _list_all_span_regions(fields):
            control = str(regions[0].get("from_name", ""))
        else:
            control = next(filter(None, find_min_span_fields(fields)), "label")
        values = [region["value"] for region in regions] or list_objects(fields, control)
        quotes = [value["text"] for value in values if isinstance(value.get("text"), str)]
        scores = {
            name: (sum(quote in text for quote in quotes), name == "text", len(text))
            for name, text in get_task_data(fields).items()
            if isinstance(text, str) and name not in MIN_FIELDS
        }
        return max(scores, key=scores.__getitem__, default="text"), control

    @override
    def _get_data_fields(self, fields: JsonObject) -> JsonObject:
        return get_task_data(fields)

    @override
    def _read_text(self, fields: JsonObject) -> str:
        """Reject a storage path, unless the spans quote it, which shows that it is the text."""
        text = super()._read_text(fields)
        if is_storage_path(text):
            quotes = [value.get("text") for _, value in list_span_values(fields)]
            if not quotes or not all(isinstance(quote, str) and quote in text for quote in quotes):
                raise InvalidRecordError(describe_url(text))
        return text

    @override
    def _read_spans(self, record: TextRecord, fields: JsonObject, tool_name: str) -> list[RawSpan]:
        if self.options.predictions and fields.get("predictions"):
            annotations = list_objects(fields, "predictions")
        elif get_task_data(fields) is fields or "annotation_id" in fields:
            return self._read_min_spans(record, fields)
        else:
            annotations = [
                annotation
                for annotation in list_objects(fields, "annotations", "completions")
                if not (annotation.get("was_cancelled") or annotation.get("skipped"))
            ]
            if len(annotations) > 1:
                self.warnings.add(_MULTIPLE_ANNOTATIONS_WARNING, record.location)
        if not annotations:
            raise SkippedRecordError("that nobody has annotated")
        ground_truth = [annotation for annotation in annotations if annotation.get("ground_truth")]
        return self._read_annotation_spans(record, (ground_truth or annotations)[-1])

    def _read_annotation_spans(self, record: TextRecord, annotation: JsonObject) -> list[RawSpan]:
        """Return the spans of `annotation`, and store all its regions in `record`."""
        if not isinstance(annotation.get("result", []), list):
            raise InvalidRecordError('an annotation\'s "result" must be a list')
        record.is_reviewed = True
        record.regions = list_objects(annotation, "result")
        for region in record.regions:
            value = region.get("value")
            if isinstance(value, dict) and "start" in value and not value.get("labels"):
                self.warnings.add(_OTHER_REGIONS_WARNING, record.location)
        regions, control = list_span_regions(annotation), self.names[1]
        if self.options.label_column:
            regions = [region for region in regions if region.get("from_name") == control]
        for region in regions:
            if region.get("from_name", control) != control:
                region_spans = parse_spans([region["value"]], "result")
                self._register_control(str(region["from_name"]), region_spans)
        return parse_spans([region["value"] for region in regions], "result")

    def _read_min_spans(self, record: TextRecord, row: JsonObject) -> list[RawSpan]:
        """Return the spans of a JSON-MIN `row`, or raise SkippedRecordError if it is unlabeled."""
        controls = find_min_span_fields(row)
        if row.get("was_cancelled") or not (controls or row.get("annotation_id", True)):
            raise SkippedRecordError("that nobody has annotated")
        record.is_reviewed = "annotation_id" in row or "annotator" in row
        spans = []
        for control in [self.names[1]] if self.options.label_column else controls:
            control_spans = parse_spans(row.get(control) or [], control)
            self._register_control(control, control_spans)
            spans += control_spans
        return spans

    def _register_control(self, control: str, spans: Sequence[RawSpan]) -> None:
        for span in spans:
            self._control_by_type.setdefault(str(span.label).strip(), control)

    @override
    def _iter_chunks(self) -> Iterator[RecordChunk]:
        """Yield the records. In labeled JSON-MIN, only one row of each task is kept."""
        if not self.source.is_labeled:
            yield from super()._iter_chunks()
            return
        chunks = list(super()._iter_chunks())
        superseded_rows = _find_superseded_rows([row for chunk in chunks for row in chunk.records])
        for chunk in chunks:
            if rows := [row for row in chunk.records if row not in superseded_rows]:
                yield chunk._replace(records=rows)


def _list_all_span_regions(task: JsonObject) -> list[JsonObject]:
    """Return the span regions of all annotations and predictions of `task`."""
    annotations = list_objects(task, "annotations", "completions", "predictions")
    return [region for annotation in annotations for region in list_span_regions(annotation)]


def _find_superseded_rows(rows: Sequence[TextRecord]) -> set[TextRecord]:
    """Return and log the JSON-MIN rows that are not their task's ground truth, or else its last."""
    rows_by_task: dict[tuple[str, str], list[TextRecord]] = {}
    for row in rows:
        if row.fields and "id" in row.fields and "annotation_id" in row.fields:
            rows_by_task.setdefault((str(row.id), row.text), []).append(row)
    superseded_rows = []
    for task_rows in rows_by_task.values():
        ground_truth = [row for row in task_rows if (row.fields or {}).get("ground_truth")]
        selected_row = (ground_truth or task_rows)[-1]
        superseded_rows += [row for row in task_rows if row is not selected_row]
    warnings = WarningCollector()
    for location in {str(row.id): row.location for row in superseded_rows}.values():
        warnings.add(_MULTIPLE_ANNOTATIONS_WARNING, location)
    warnings.log_messages()
    return set(superseded_rows)
