"""Building Label Studio's tasks, with spans as predictions or as annotations."""

from typing import override

from tagger.formats.records.json_stream import JsonObject
from tagger.formats.records.label_studio import MIN_FIELDS, find_min_span_fields, list_span_values
from tagger.formats.records.links import Links, get_span_ids, read_links
from tagger.formats.records.record_fields import list_objects
from tagger.formats.records.tagged_records import ScoredSpan, TaggedRecords
from tagger.formats.records.tool_serializer import ToolSerializer

_MODEL_VERSION = "tagger"  # distinguishes these predictions from those of other models


class LabelStudioSerializer(ToolSerializer):
    """Builds Label Studio's tasks, with the names that the project's configuration uses."""

    name = "label-studio"
    private_fields = MIN_FIELDS

    def __init__(self, tagged: TaggedRecords) -> None:
        super().__init__(tagged)
        source, schema = tagged.source, tagged.schema
        name_source = self.get_name_source()
        if schema.format == self.name and not (source.has_control or source.options.label_column):
            name_source = schema
        self.text_field, self.default_control = name_source.names
        self.target = name_source.target or "text"
        is_control_requested = bool(source.options.label_column) and not tagged.is_gold
        self.uses_task_controls = self.is_source_tool and not is_control_requested
        # The model's controls apply, unless the file is from a project that has other ones.
        self.model_controls = dict(schema.controls)
        is_same_project = self.default_control in (*schema.names, *self.model_controls.values())
        if (self.is_source_tool and is_control_requested) or not is_same_project:
            self.model_controls = {}
        elif self.model_controls:
            self.default_control = schema.names[1]

    @override
    def add_spans(self, index: int, fields: JsonObject) -> JsonObject:
        """Add gold spans as the only annotation, and predicted spans as one more prediction."""
        record, spans = self.tagged.records[index], self.spans_by_record[index]
        if not self.is_source_tool:  # the project expects its text under the name that it exported
            data = {
                self.text_field if name == "text" else name: value
                for name, value in fields["data"].items()
            }
            fields = {"data": data}
        elif not isinstance(fields.get("data"), dict):  # a JSON-MIN row
            excluded_fields = (*MIN_FIELDS, *find_min_span_fields(fields))
            data = {name: value for name, value in fields.items() if name not in excluded_fields}
            fields = fields | {"data": data}
        elif self.has_original_spans(record):
            return fields  # with its ids, relations, choices and other annotations
        regions = self._create_regions(record.text, spans, fields)
        if self.tagged.is_gold:
            regions = _add_links(regions, spans, read_links(self.tagged, record))
            return fields | {"annotations": [{"result": regions}]}
        prediction: JsonObject = {"model_version": _MODEL_VERSION, "result": regions}
        if regions and "score" in regions[0]:
            prediction["score"] = min(region["score"] for region in regions)
        # An export may list predictions by their integer ids, which an import cannot resolve.
        other_predictions = [
            old_prediction
            for old_prediction in list_objects(fields, "predictions")
            if old_prediction.get("model_version") != _MODEL_VERSION
        ]
        return fields | {"predictions": [*other_predictions, prediction]}

    def _create_regions(
        self, text: str, spans: list[ScoredSpan], task: JsonObject
    ) -> list[JsonObject]:
        """Create the region of each span, for the control that has the span's label."""
        control_by_type = self.model_controls
        if self.uses_task_controls:
            control_by_type = _map_types_to_controls(task) | control_by_type
        return [
            {
                "id": f"{_MODEL_VERSION}-{index}",
                "from_name": control_by_type.get(label, self.default_control),
                "to_name": self.target,
                "type": "labels",
                "value": {"start": start, "end": end, "text": text[start:end], "labels": [label]},
                **({} if probability is None else {"score": probability}),
            }
            for index, (start, end, label, probability) in enumerate(spans)
        ]


def _map_types_to_controls(task: JsonObject) -> dict[str, str]:
    """Return the control of each span type that is annotated in `task`."""
    return {
        str(label): control
        for control, value in list_span_values(task)
        if isinstance(control, str) and isinstance(value.get("labels"), list)
        for label in value["labels"]
    }


def _add_links(
    regions: list[JsonObject], scored_spans: list[ScoredSpan], links: Links
) -> list[JsonObject]:
    """Return `regions` with the ids of their spans, followed by the relations between them."""
    spans = [span[:3] for span in scored_spans]
    if span_ids := get_span_ids(spans, links, int | str):
        pairs = zip(regions, span_ids, strict=True)
        regions = [region | {"id": str(span_id)} for region, span_id in pairs]
    id_by_span = {span: region["id"] for span, region in zip(spans, regions, strict=True)}
    relations = [
        {
            "from_id": id_by_span[relation.head],
            "to_id": id_by_span[relation.child],
            "type": "relation",
            "direction": "right",
            "labels": [relation.label] if relation.label else [],
        }
        for relation in links.relations
    ]
    return regions + relations
