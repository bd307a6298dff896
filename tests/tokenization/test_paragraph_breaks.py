"""A predicted span crosses a paragraph break only if a training span did."""

import json
from pathlib import Path

import pytest

import tagger

EXPORT = Path(__file__).parents[2] / "data/train.jsonl"
NAMES = ["Anna Berg", "Bo Lund", "Eva Holm", "Per Dahl"]


def make_records(separator):
    names = [name.replace(" ", separator) for name in NAMES * 5]
    return [(f"met {name} today", [(4, 4 + len(name), "PER")]) for name in names] + [
        ("met Anna", [(4, 8, "PER")])
    ] * 5


def get_span_texts(model, text):
    return [span.text for span in model.annotate(text).spans]


@pytest.mark.parametrize("separator", ["\n\n", "\r\n\r\n", "\r\r", "\n \t\n\n", "\u2029"])
def test_span_ends_at_paragraph_break(separator):
    model = tagger.train(make_records(" "))
    span_texts = get_span_texts(model, f"met Anna{separator}Berg today")
    assert "Anna" in span_texts
    assert not any(separator in text for text in span_texts)


@pytest.mark.parametrize("separator", ["\n", "\r\n"])
def test_span_crosses_single_line_break(separator):
    model = tagger.train(make_records(" "))
    assert get_span_texts(model, f"met Anna{separator}Berg today") == [f"Anna{separator}Berg"]


@pytest.mark.parametrize("uses_warm_start", [False, True])
def test_span_crosses_paragraph_break_if_training_span_did(uses_warm_start, tmp_path):
    initial_model = tagger.train(make_records(" ")) if uses_warm_start else None
    tagger.train(make_records("\n\n"), init=initial_model).save(tmp_path / "model")
    model = tagger.load(tmp_path / "model")
    assert get_span_texts(model, "met Anna\n\nBerg today") == ["Anna\n\nBerg"]


@pytest.mark.parametrize("has_tokens", [False, True])
def test_tag_command_ends_span_at_paragraph_break(run, has_tokens):
    run("train", EXPORT, "-m", "model")
    record = {"text": "Anna\n\nBergen", "_input_hash": 1}
    if has_tokens:
        record["tokens"] = [{"start": 0, "end": 4}, {"start": 6, "end": 12}]
    spans = json.loads(run("tag", "-m", "model", stdin=json.dumps(record) + "\n").out)["spans"]
    assert spans
    assert not any(span["start"] < 4 < 6 < span["end"] for span in spans)
