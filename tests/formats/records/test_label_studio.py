"""Label Studio's tasks: the selection of an annotation, and the names of the controls."""

import json

from support.exports import (
    GOLD_SPAN_TEXTS,
    TEXT,
    UNANNOTATED_TASK,
    make_annotation,
    make_label_values,
    read_export,
    read_records,
    tag_file,
    tag_records,
    to_jsonl,
)

import tagger


def test_label_studio_reader_skips_unannotated_tasks(write):
    task_fields = [
        {"annotations": [make_annotation(ground_truth=True), make_annotation(spans=[])]},
        {"annotations": [make_annotation(was_cancelled=True)]},
        {"annotations": [], "predictions": [make_annotation()]},
    ]
    tasks = [UNANNOTATED_TASK | fields for fields in task_fields]
    span_texts, _, logged_messages = read_export(write(json.dumps(tasks)))
    assert span_texts == GOLD_SPAN_TEXTS
    assert "2 record(s) that nobody" in logged_messages
    assert "several annotations" in logged_messages


def test_json_min_has_one_annotation_for_each_task(write):
    def make_row(task_id, annotation_id, label):
        value = {"start": 0, "end": 4, "text": "Anna", "labels": [label]}
        return {"id": task_id, "text": "Anna left", "ner": [value], "annotation_id": annotation_id}

    logged_messages = []
    rows = [make_row(1, 1, "OLD"), make_row(2, 2, "A"), make_row(1, 3, "B")]
    text_records = read_records(write(json.dumps(rows)), logged_messages)
    assert [text_record.spans for text_record in text_records] == [[(0, 4, "A")], [(0, 4, "B")]]
    assert "1 task(s) have several annotations" in logged_messages[0]


def test_label_studio_output_uses_the_project_names(write):
    annotated_task = UNANNOTATED_TASK | {"annotations": [make_annotation()]}
    model = tagger.train(write(json.dumps([annotated_task] * 2)))
    for content, options in [(TEXT, {"format": "text"}), (json.dumps([UNANNOTATED_TASK]), {})]:
        (task,) = json.loads(tag_file(model, write(content), "label-studio", **options))
        region = task["predictions"][0]["result"][0]
        assert task["data"]["body"] == TEXT
        assert (region["from_name"], region["to_name"]) == ("ner", "doc")


def test_predictions_use_the_control_of_their_label(write, tmp_path):
    person, location = make_label_values()
    row = {"text": TEXT, "who": [person], "where": [location]}
    rows = [row | {"id": index, "annotation_id": index + 1} for index in range(3)]
    path = write(json.dumps(rows))
    tagger.train(path).save(tmp_path / "a.model")
    model = tagger.load(tmp_path / "a.model")
    for input_path in (path, write(to_jsonl({"text": TEXT}))):
        task = tag_records(model, input_path, "label-studio")[0]
        regions = task["predictions"][0]["result"]
        assert task["data"] == {"text": TEXT}
        assert [region["from_name"] for region in regions] == ["who", "where"]
