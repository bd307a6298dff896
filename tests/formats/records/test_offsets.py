"""Inferring the unit of span offsets, and choosing the unit of the output."""

import json

import pytest
from support.exports import (
    ASTRAL_TEXT,
    CODE_POINT_SPANS,
    GOLD_SPAN_TEXTS,
    SPANS,
    TEXT,
    UTF16_SPANS,
    make_annotation,
    make_span_objects,
    read_span_texts,
    tag_file,
    tag_records,
    to_jsonl,
)

import tagger


def test_offsets_may_be_integral_floats(write):
    path = write(to_jsonl({"text": TEXT, "label": [[0.0, 4.0, "PER"]]}))
    assert read_span_texts(path) == [[("Anna", "PER")]]


@pytest.mark.parametrize("shift", [0, 2], ids=["code points", "UTF-16"])
def test_offset_unit_is_inferred_from_spans(write, shift):
    spans = [(3 + shift, 7 + shift, "PER"), (16 + shift, 24 + shift, "LOC")]
    record = {"text": ASTRAL_TEXT, "label": spans}
    assert read_span_texts(write(to_jsonl(record))) == GOLD_SPAN_TEXTS
    annotation = make_annotation(" " * shift + ASTRAL_TEXT, spans)
    task = {"data": {"text": ASTRAL_TEXT}, "annotations": [annotation]}
    assert read_span_texts(write(json.dumps([task]))) == GOLD_SPAN_TEXTS


def test_ambiguous_offsets_use_the_unit_of_the_tool(write):
    text, spans = "😀北京大学", [(2, 4, "X")]
    doccano_record = {"text": text, "label": spans}
    assert read_span_texts(write(to_jsonl(doccano_record))) == [[("北京", "X")]]
    prodigy_record = {"text": text, "spans": make_span_objects(spans)}
    assert read_span_texts(write(to_jsonl(prodigy_record))) == [[("京大", "X")]]


def test_ambiguous_spans_use_the_unit_of_their_file(write):
    ambiguous = {"text": "😀北京大学", "label": [[2, 4, "X"]]}
    for spans, expected in [(CODE_POINT_SPANS, (2, 4, "X")), (UTF16_SPANS, (1, 3, "X"))]:
        dataset = tagger.read(write(to_jsonl(ambiguous, {"text": ASTRAL_TEXT, "label": spans})))
        assert dataset.corpus.records[0].spans == [expected]


def test_writer_uses_the_unit_of_the_tool(write, model):
    path = write(ASTRAL_TEXT + "\n\n")
    doccano_record, prodigy_record, tasks = (
        json.loads(tag_file(model, path, format_name, marginals=True, format="text"))
        for format_name in ("doccano", "prodigy", "label-studio")
    )
    assert doccano_record == {"text": ASTRAL_TEXT, "file": path, "record": 1, "label": UTF16_SPANS}
    span = prodigy_record["spans"][1]
    assert (span["start"], span["end"], span["token_start"], span["token_end"]) == (16, 24, 5, 6)
    assert [token["text"] for token in prodigy_record["tokens"][5:7]] == ["New", "York"]
    (task,) = tasks
    region = task["predictions"][0]["result"][1]
    assert region["value"] == {"start": 16, "end": 24, "text": "New York", "labels": ["LOC"]}
    assert (region["from_name"], region["to_name"]) == ("label", "text")
    assert 0 < region["score"] <= 1


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"text": ASTRAL_TEXT, "label": CODE_POINT_SPANS, "Comments": []}, CODE_POINT_SPANS),
        ({"text": ASTRAL_TEXT, "label": UTF16_SPANS}, UTF16_SPANS),
        ({"text": TEXT + " 😀😀", "label": SPANS}, CODE_POINT_SPANS),
        ({"text": TEXT + " 😀😀", "label": SPANS, "Comments": []}, UTF16_SPANS),
    ],
)
def test_model_writes_the_unit_of_its_training_data(write, tmp_path, record, expected):
    tagger.train(write(to_jsonl(*[record] * 3))).save(tmp_path / "a.model")
    model = tagger.load(tmp_path / "a.model")
    path = write(to_jsonl({"text": ASTRAL_TEXT}))
    assert tag_records(model, path)[0]["label"][-1] == expected[-1]
    assert tag_records(model, path, "doccano")[0]["label"][-1] == UTF16_SPANS[-1]


def test_input_file_keeps_the_unit_of_its_spans(write, model):
    assert (
        tag_records(model, write(to_jsonl({"text": ASTRAL_TEXT})))[0]["label"] == CODE_POINT_SPANS
    )
    path = write(to_jsonl({"text": ASTRAL_TEXT}, {"text": ASTRAL_TEXT, "label": UTF16_SPANS}))
    assert [record["label"] for record in tag_records(model, path)] == [UTF16_SPANS] * 2


def test_dataset_keeps_its_unit_unless_doccano_is_requested(write, tmp_path):
    entities = [{"id": 41, "label": "PER", "start_offset": 3, "end_offset": 7}]
    relations = [{"id": 5, "from_id": 41, "to_id": 41, "type": "self"}]
    record = {"id": 9, "text": ASTRAL_TEXT, "entities": entities, "relations": relations}
    dataset = tagger.read(write(to_jsonl(record)))
    dataset.write(tmp_path / "a.jsonl")
    assert json.loads((tmp_path / "a.jsonl").read_text()) == record
    dataset.write(tmp_path / "b.jsonl", "doccano")
    expected = record | {"entities": [entities[0] | {"start_offset": 5, "end_offset": 9}]}
    assert json.loads((tmp_path / "b.jsonl").read_text()) == expected
