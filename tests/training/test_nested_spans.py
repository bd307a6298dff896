"""Training on nested spans, and writing and scoring the predictions of the layers."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from support.exports import convert_file, parse_records, read_records, tag_file, to_jsonl

import tagger
from tagger.corpus.column import Column
from tagger.labels.nested_columns import find_nested_columns

CITIES = ["Quenby", "Harlow", "Ostmere", "Tarn", "Brindlow", "Calver"]
KINDS = ["Bank", "Museum", "Academy", "Guild"]
TEXT = "We saw Tarn Museum near Calver"
SPANS = [(7, 18, "ORG"), (7, 11, "LOC"), (24, 30, "LOC")]


def make_records():
    """Return 24 records, in which a third of the spans is nested."""
    records = []
    for index, (city, kind) in enumerate(product(CITIES, KINDS)):
        other_city = CITIES[index % len(CITIES)]
        text = f"We saw {city} {kind} near {other_city}"
        city_end = 7 + len(city)
        spans = [
            [7, city_end + 1 + len(kind), "ORG"],
            [7, city_end, "LOC"],
            [len(text) - len(other_city), len(text), "LOC"],
        ]
        records.append({"text": text, "label": spans})
    return records


def format_columns():
    """Return a file with inner spans, outer spans and an empty column."""
    flat_rows = "Calver B-LOC O O\nUnion B-ORG O O\n" * 2
    return "".join(
        f"{city} B-LOC B-ORG O\n{kind} O I-ORG O\nnear O O O\n{flat_rows}\n"
        for city, kind in product(CITIES, KINDS)
    )


def train_with_messages(path, **options):
    messages = []
    return tagger.train(path, notify=messages.append, threads=1, **options), "\n".join(messages)


def list_spans(trained):
    return [(span.start, span.end, span.type) for span in trained.annotate(TEXT).spans]


@pytest.fixture(scope="module")
def export_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("nested") / "train.jsonl"
    path.write_text(to_jsonl(*make_records()))
    return path


@pytest.fixture(scope="module")
def trained(export_path):
    return train_with_messages(export_path, dev=export_path)[0]


def test_default_training_learns_all_spans(trained, export_path, tmp_path):
    trained.save(tmp_path / "m")
    loaded = tagger.load(tmp_path / "m")
    assert loaded.model.layer_names == ("inner_1", "inner_2")
    assert list_spans(loaded) == SPANS
    annotation = loaded.annotate(TEXT)
    assert annotation.labels == ["O", "O", "B-ORG", "I-ORG", "O", "B-LOC"]
    assert all(0.5 < span.probability <= 1 for span in annotation.spans)
    assert tuple(loaded.evaluate(export_path).span_counts) == (72, 72, 72)


@pytest.mark.parametrize("output_format", ["doccano", "prodigy", "label-studio"])
def test_span_writers_keep_all_spans(trained, export_path, tmp_path, output_format):
    output = tag_file(trained, export_path, output_format, marginals=True)
    if output_format == "label-studio":
        tasks = parse_records(output)
        output = json.dumps([task | {"annotations": task["predictions"]} for task in tasks])
    (tmp_path / "tagged.json").write_text(output)
    actual = [record.spans for record in read_records(tmp_path / "tagged.json")]
    assert actual == [record.spans for record in read_records(export_path)]


def test_column_output_has_column_for_each_layer(trained, export_path):
    lines = tag_file(trained, export_path, "conll").splitlines()
    assert lines[2:4] == ["Quenby\tB-LOC\tB-ORG", "Bank\tO\tI-ORG"]


def test_span_threshold_removes_unlikely_spans_from_labels(trained, tmp_path):
    layer = trained.model.get_layer("inner_1")
    text = "We saw Tarn Museum near Zork"
    spans = [span for span in trained.annotate(text).spans if span.type == "LOC"]
    assert spans[0].probability != spans[1].probability
    threshold = (spans[0].probability + spans[1].probability) / 2
    calibration = layer.calibration._replace(min_span_probability=threshold)
    model = trained.model.with_layer("inner_1", replace(layer, calibration=calibration))
    tagger.Tagger(model).save(tmp_path / "m")
    loaded = tagger.load(tmp_path / "m")
    expected = max(spans, key=lambda span: span.probability)
    assert [span for span in loaded.annotate(text).spans if span.type == "LOC"] == [expected]
    unscored_spans = loaded.annotate(text, probabilities=False).spans
    assert [span.start for span in unscored_spans if span.type == "LOC"] == [expected.start]


def test_one_span_layer_learns_outermost_spans_and_reports_others(export_path):
    flat, messages = train_with_messages(export_path, span_layers=1, max_iter=15)
    assert not flat.model.is_layered
    assert list_spans(flat) == [SPANS[0], SPANS[2]]
    assert "24 span(s) overlap others and do not fit in one layer" in messages
    continued, _ = train_with_messages(export_path, init=flat, max_iter=1)
    assert not continued.model.is_layered


def test_rare_overlaps_are_counted_by_cause(tmp_path):
    spans = [[0, 5, "A"], [0, 1, "B"], [4, 7, "B"], [8, 9, "A"], [8, 9, "B"]]
    path = tmp_path / "rare.jsonl"
    path.write_text(to_jsonl({"id": "r", "text": "a b c d e", "label": spans}))
    flat, messages = train_with_messages(path, max_iter=1)
    assert not flat.model.is_layered
    assert "1 nested too deeply, 1 crossing another, 1 with the extent of another" in messages
    assert "line 1, record 'r': B 'a'" in messages
    layered, messages = train_with_messages(path, span_layers=5, epochs=1)
    assert len(layered.model.layers) == 2
    assert "overlap" not in messages


def test_warm_start_keeps_layers_for_data_without_nesting(trained, tmp_path):
    path = tmp_path / "flat.jsonl"
    path.write_text(to_jsonl({"text": "near Harlow", "label": [[5, 11, "LOC"]]}))
    continued, _ = train_with_messages(path, init=trained)
    assert list_spans(continued) == SPANS


def test_invalid_span_layers_are_rejected(trained, export_path):
    with pytest.raises(tagger.TaggerError, match="--span-layers must be a whole number from 1"):
        tagger.train(export_path, span_layers=0)
    with pytest.raises(tagger.TaggerError, match="--init model determines the layers"):
        tagger.train(export_path, span_layers=3, init=trained)
    with pytest.raises(tagger.TaggerError, match="--noisy needs one layer"):
        tagger.train(export_path, span_layers=2, noisy=export_path)


def test_cross_validation_scores_all_spans(export_path):
    result = tagger.cross_validate(export_path, folds=2, epochs=2, threads=1)
    assert tuple(result.best.scores.span_counts) == (72, 72, 72)


def test_nested_label_columns_are_one_set_of_spans(tmp_path):
    path = tmp_path / "train.txt"
    path.write_text(format_columns())
    trained, messages = train_with_messages(path)
    assert trained.model.layer_names == ("outer_1", "outer_2", "unused_3")
    assert "warning" not in messages
    assert tag_file(trained, path).splitlines()[0].split()[4:] == ["B-ORG", "B-LOC", "O"]
    path.write_text("Tarn B-LOC B-ORG B-LOC\nBank O I-ORG I-LOC\nnear O O O\n")
    assert tuple(trained.evaluate(path).span_counts) == (3, 2, 2)


def test_conversion_to_columns_and_back_keeps_all_spans(trained, tmp_path):
    export_path = tmp_path / "export.jsonl"
    export_path.write_text(to_jsonl(*make_records(), {"text": "Union", "label": [[0, 5, "ORG"]]}))
    (tmp_path / "columns.txt").write_text(convert_file(export_path, "columns"))
    assert trained.evaluate(tmp_path / "columns.txt").span_counts.gold == 73
    (tmp_path / "records.jsonl").write_text(convert_file(tmp_path / "columns.txt", "doccano"))
    actual = [record.spans for record in read_records(tmp_path / "records.jsonl")]
    assert actual == [record.spans for record in read_records(export_path)]


@pytest.mark.parametrize(
    ("second_labels", "expected"),
    [
        ("B-LOC O O O", [0, 1]),
        ("B-ORG I-ORG O B-LOC", []),  # a copy, such as predictions
        ("B-LOC I-LOC O B-ORG", []),  # another reading of the same spans
        ("B-NP O O O", []),
        ("O O B-LOC O", []),
    ],
)
def test_find_nested_columns_rejects_independent_annotations(second_labels, expected):
    columns = [Column.from_texts(text.split()) for text in ("B-ORG I-ORG O B-LOC", second_labels)]
    assert find_nested_columns(columns, np.array([4])) == expected
