"""Span ids, relations and choices are preserved when annotations are written."""

import json

import pytest
from support.exports import (
    TEXT,
    convert_records,
    make_label_values,
)

import tagger

REGIONS = [
    {"id": region_id, "from_name": "ner", "to_name": "text", "type": "labels", "value": value}
    for region_id, value in zip("ab", make_label_values(), strict=True)
]
RELATION = {"from_id": "a", "to_id": "b", "type": "relation", "labels": ["visits"]}
CHOICE = {"from_name": "topic", "type": "choices", "value": {"choices": ["travel"]}}
TASK = {
    "id": 7,
    "data": {"text": TEXT},
    "annotations": [{"id": 3, "result": [*REGIONS, RELATION, CHOICE]}],
}
BRAT_LINES = "T7\tPER 0 4\tAnna\nT9\tLOC 13 21\tNew York\nR1\tvisits Arg1:T7 Arg2:T9\nA1\tSure T7\n"


def test_label_studio_task_is_written_unchanged(write, tmp_path):
    path = write(json.dumps([TASK]))
    tagger.read(path).write(tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == [TASK]
    assert convert_records(path, "label-studio") == [TASK]


def test_brat_annotations_are_written_unchanged(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/trip.txt").write_text(TEXT)
    (tmp_path / "in/trip.ann").write_text(BRAT_LINES)
    tagger.read(tmp_path / "in").write(tmp_path / "out")
    assert (tmp_path / "out/trip.ann").read_text() == BRAT_LINES


@pytest.mark.parametrize("first_format", ["doccano", "prodigy", "brat"])
@pytest.mark.parametrize("second_format", ["doccano", "prodigy", "label-studio"])
def test_relations_are_preserved_in_conversion_between_tools(
    write, tmp_path, first_format, second_format
):
    tagger.read(write(json.dumps([TASK]))).write(tmp_path / "first", first_format)
    tagger.read(tmp_path / "first").write(tmp_path / "second", second_format)
    tagger.read(tmp_path / "second").write(tmp_path / "last", "brat")
    expected = "T1\tPER 0 4\tAnna\nT2\tLOC 13 21\tNew York\nR1\tvisits Arg1:T1 Arg2:T2\n"
    assert (tmp_path / "last/7.ann").read_text() == expected


def test_choices_and_region_ids_are_preserved_in_conversion(write):
    (record,) = convert_records(write(json.dumps([TASK])), "prodigy")
    assert (record["id"], record["topic"]) == (7, ["travel"])
    assert [span["id"] for span in record["spans"]] == ["a", "b"]
