"""Writing JSON records: the output is read back, and keeps the records' other fields."""

import json

import pytest
from support.exports import (
    GOLD_SPAN_TEXTS,
    SPANS,
    TEXT,
    UNANNOTATED_TASK,
    convert_file,
    make_annotation,
    make_label_values,
    make_span_objects,
    read_export,
    read_span_texts,
    tag_file,
    tag_records,
    to_jsonl,
)

import tagger

DOCCANO_EXPORT = to_jsonl({"id": 7, "text": TEXT, "label": SPANS, "Comments": []})
OLD_DOCCANO_EXPORT = to_jsonl({"id": 7, "text": TEXT, "labels": SPANS, "meta": {}})
PRODIGY_EXPORT = to_jsonl({"id": 7, "text": TEXT, "spans": make_span_objects(), "answer": "accept"})
ANNOTATED_TASK = UNANNOTATED_TASK | {"annotations": [make_annotation()]}
LABEL_STUDIO_EXPORT = json.dumps([ANNOTATED_TASK | {"predictions": [3]}])
ENTITIES = make_span_objects(SPANS, "start_offset", "end_offset")
MIN_ROW = {"id": 7, "text": TEXT, "ner": make_label_values(), "annotation_id": 1}
EXPORTS = [
    ("doccano", DOCCANO_EXPORT),
    ("doccano", to_jsonl({"id": 7, "data": TEXT, "label": SPANS})),
    ("doccano", OLD_DOCCANO_EXPORT),
    ("doccano", to_jsonl({"id": 7, "text": TEXT, "entities": SPANS, "cats": ["travel"]})),
    ("doccano", to_jsonl({"id": 7, "text": TEXT, "entities": ENTITIES, "relations": []})),
    ("doccano", "\ufeff" + json.dumps([{"id": 7, "text": TEXT, "label": SPANS}], indent=1)),
    ("prodigy", PRODIGY_EXPORT),
    ("label-studio", LABEL_STUDIO_EXPORT),
    (
        "label-studio",
        json.dumps([UNANNOTATED_TASK | {"completions": [make_annotation()]}], indent=2),
    ),
    ("label-studio", json.dumps(ANNOTATED_TASK, indent=2)),
    ("label-studio", json.dumps([MIN_ROW])),
]


@pytest.mark.parametrize(("format_name", "content"), EXPORTS)
def test_export_round_trips(write, model, format_name, content):
    path = write(content)
    assert read_export(path) == (GOLD_SPAN_TEXTS, format_name, "")
    output = tag_file(model, path)
    assert read_export(write(output), predictions=True) == (GOLD_SPAN_TEXTS, format_name, "")
    original, tagged = json.loads(content.lstrip("\ufeff")), json.loads(output)
    assert type(original) is type(tagged)
    if isinstance(original, list):
        original, tagged = original[0], tagged[0]
    preserved_fields = original.keys() - {"spans", "entities", "predictions", "answer"}
    assert all(tagged[name] == original[name] for name in preserved_fields)
    assert model.evaluate(path).f1 == 1


@pytest.mark.parametrize("output_format", ["doccano", "prodigy", "label-studio"])
@pytest.mark.parametrize("content", [DOCCANO_EXPORT, PRODIGY_EXPORT, LABEL_STUDIO_EXPORT])
def test_conversion_keeps_the_spans(write, content, output_format):
    output = convert_file(write(content), output_format)
    assert read_export(write(output))[:2] == (GOLD_SPAN_TEXTS, output_format)


def test_conversion_round_trips_through_columns(write):
    columns = convert_file(write(DOCCANO_EXPORT), "columns")
    assert columns.split()[-6:] == ["New", "B-LOC", "York", "I-LOC", ".", "O"]
    records = convert_file(write(columns), "doccano")
    assert read_span_texts(write(records)) == GOLD_SPAN_TEXTS


@pytest.mark.parametrize(
    ("content", "span_field"),
    [
        (OLD_DOCCANO_EXPORT, "labels"),
        (PRODIGY_EXPORT, "spans"),
        (LABEL_STUDIO_EXPORT, "predictions"),
    ],
)
def test_plain_records_are_written_for_the_tool_of_the_model(write, content, span_field):
    model = tagger.train(write(content))
    assert json.loads(tag_file(model, write(to_jsonl({"text": TEXT}))))[span_field]
    assert model.evaluate(write("Anna B-PER\nflew O\n")).f1 == 1
    assert tag_file(model, write("Anna\nflew\n")).split() == ["Anna", "B-PER", "flew", "O"]


@pytest.mark.parametrize("label", ["travel", ["travel"], 3])
@pytest.mark.parametrize("output_format", [None, "doccano", "prodigy"])
def test_class_of_the_text_is_not_overwritten(write, model, label, output_format):
    records = tag_records(model, write(to_jsonl({"text": TEXT, "label": label})), output_format)
    assert records[0]["label"] == label
    assert model.evaluate(write(to_jsonl(*records))).span_counts[0] == 2


def test_predictions_have_no_review_status_of_the_old_spans(write, model):
    prodigy = {"text": TEXT, "spans": [], "answer": "accept", "relations": [{}], "accept": ["a"]}
    doccano = {"text": TEXT, "label": [[0, 4, "OLD"]], "annotation_approver": "ann"}
    for step in (1, -1):
        path = write(to_jsonl(*[prodigy, doccano][::step]))
        tagged_prodigy, tagged_doccano = tag_records(model, path)[::step]
        assert "answer" not in tagged_prodigy
        assert (tagged_prodigy["relations"], tagged_prodigy["accept"]) == ([], ["a"])
        assert [span["label"] for span in tagged_prodigy["spans"]] == ["PER", "LOC"]
        assert tagged_doccano == {"text": TEXT, "label": SPANS, "annotation_approver": None}
