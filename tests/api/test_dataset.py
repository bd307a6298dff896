"""`Dataset` and `tagger.read`: indexing, concatenation, splitting and writing."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import tagger
from tagger import Dataset, TaggerError
from tagger.tokenization.span_alignment import build_labeled_corpus, extract_records
from tagger.tokenization.tokenizer import Tokenizer

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
SENTENCES = [[f"w{index}", "in", "Oslo"] for index in range(20)]
LABELS = [["O", "O", "B-LOC"]] * 20
TEXTS = [
    ("Ann left 😀 Oslo. Bo stayed in Rome.", [(0, 3, "PER"), (11, 15, "LOC"), (30, 34, "LOC")]),
    ("Nothing happened.", []),
    ("See Bergen.", [(4, 10, "LOC")]),
]


@pytest.fixture
def dataset():
    """Five documents of four sentences."""
    return Dataset(SENTENCES, LABELS, documents=[f"d{index // 4}" for index in range(20)])


def get_document_lengths(dataset):
    return list(map(len, dataset.documents))


def test_dataset_is_a_sequence_of_sentence_label_pairs(dataset):
    pairs = list(zip(SENTENCES, LABELS, strict=True))
    assert list(dataset) == pairs
    assert list(Dataset(pairs)) == pairs
    assert dataset[-1] == pairs[-1]
    assert dataset[2:9:3].sentences == SENTENCES[2:9:3]
    assert dataset[[7, 0]].sentences == [SENTENCES[7], SENTENCES[0]]
    assert dataset[np.arange(20) < 3].sentences == SENTENCES[:3]
    assert list(pickle.loads(pickle.dumps(dataset))) == pairs
    with pytest.raises(IndexError):
        dataset[20]


def test_slicing_and_concatenation_preserve_document_boundaries(dataset):
    assert get_document_lengths(dataset) == [4] * 5
    assert get_document_lengths(dataset[2:9]) == [2, 4, 1]
    concatenated = dataset[:4] + dataset[:4] + Dataset(SENTENCES[:2], LABELS[:2])
    assert get_document_lengths(concatenated) == [4, 4, 1, 1]
    assert list(Dataset.join(dataset.documents)) == list(dataset)
    with_empty_sentence = Dataset([["a"], [], ["b"]], [["X"], [], ["X"]], documents=[1, 2, 3])
    assert get_document_lengths(with_empty_sentence) == [1, 1]


def test_empty_dataset_supports_concatenation_and_tagging_but_not_training(dataset):
    empty = dataset[:0]
    assert len(empty) == len(dataset[[]]) == len(empty + empty) == 0
    assert empty.sentences == empty.documents == []
    assert list(empty + dataset) == list(dataset)
    assert tagger.train(dataset).tag_many(empty) == []
    with pytest.raises(TaggerError, match="is empty"):
        tagger.train(empty)


@pytest.mark.parametrize("seed", range(4))
def test_split_assigns_a_document_and_its_duplicates_to_one_side(dataset, seed):
    duplicated = dataset + dataset
    train, test = duplicated.split(0.4, seed)
    assert get_document_lengths(train) == [4] * 6
    assert get_document_lengths(test) == [4] * 4
    assert set(map(tuple, train.sentences)).isdisjoint(map(tuple, test.sentences))
    assert list(test) == list(duplicated.split(0.4, seed)[1])
    assert list(map(len, dataset.split(0.001, seed))) == [16, 4]


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda dataset: dataset.split(20), "between 0 and 1"),
        (lambda dataset: dataset[:4].split(), "two different documents"),
        (lambda dataset: dataset + Dataset(TEXTS), "cannot be joined"),
        (lambda dataset: dataset + Dataset([[("a", "DT")]], [["O"]]), "same `columns`"),
        (lambda _: Dataset(SENTENCES, LABELS, documents=[1]), "document ids for 1"),
        (lambda _: Dataset(SENTENCES, LABELS[1:]), "labels for 19"),
    ],
)
def test_dataset_rejects_invalid_arguments(dataset, operation, message):
    with pytest.raises(TaggerError, match=message):
        operation(dataset)


@pytest.mark.parametrize(
    ("file_name", "format_name", "expected_format"),
    [
        ("a.txt", None, "columns"),
        ("a.conllu", None, "conllu"),
        ("a.jsonl.gz", None, "jsonl"),
        ("a.txt", "word-tag", "word-tag"),
        ("a.jsonl", "prodigy", "prodigy"),
        ("a.json", "label-studio", "label-studio"),
        ("directory", "brat", "brat"),
    ],
)
def test_write_and_read_preserve_tokens(dataset, tmp_path, file_name, format_name, expected_format):
    dataset.write(tmp_path / file_name, format_name)
    reloaded = tagger.read(tmp_path / file_name)
    assert sorted(reloaded) == sorted(dataset)
    assert reloaded.schema.format == expected_format
    if expected_format in ("columns", "conllu"):
        assert get_document_lengths(reloaded) == get_document_lengths(dataset)


@pytest.mark.parametrize("format_name", ["doccano", "prodigy", "label-studio"])
def test_read_and_write_preserve_record_fields_and_spans(tmp_path, format_name):
    input_path = tmp_path / "first.json"
    output_path = tmp_path / "second.json"
    Dataset(TEXTS).write(input_path, format_name)
    content = input_path.read_text("utf-8").replace('"text": "See', '"by": 7, "text": "See')
    assert '"by"' in content
    input_path.write_text(content, "utf-8")
    tagger.read(input_path).write(output_path)
    assert output_path.read_text("utf-8") == content
    assert list(tagger.read(output_path)) == list(Dataset(TEXTS))
    with pytest.raises(TaggerError, match="also an input"):
        tagger.read(input_path)[:1].write(input_path)


def test_write_turns_one_sentence_of_a_text_into_a_separate_record(tmp_path):
    dataset = tagger.read(DATA_DIRECTORY / "train.jsonl")
    records = extract_records(dataset.corpus)[0]
    by_sentence = Dataset.from_corpus(build_labeled_corpus(records, Tokenizer()), dataset.schema)
    by_sentence[2:3].write(tmp_path / "sentence.jsonl")
    record = json.loads((tmp_path / "sentence.jsonl").read_text())
    assert record["text"] == "Harbour United beat Millbrook Rovers by two goals on Saturday."
    assert record["label"] == [[0, 14, "ORG"], [20, 36, "ORG"]]


def test_concatenation_accepts_records_of_different_formats(tmp_path):
    Dataset(TEXTS).write(tmp_path / "a.json", "label-studio")
    concatenated = tagger.read(DATA_DIRECTORY / "test.jsonl") + tagger.read(tmp_path / "a.json")
    concatenated.write(tmp_path / "both.jsonl")
    assert tagger.read(tmp_path / "both.jsonl").labels == concatenated.labels


def test_train_reports_the_warnings_of_read_once(tmp_path):
    path = tmp_path / "nested.jsonl"
    path.write_text('{"text": "Bank of England", "label": [[0, 15, "ORG"], [8, 15, "LOC"]]}\n' * 3)
    dataset = tagger.read(path)
    messages = []
    for data in (path, dataset, dataset[:1] + dataset[1:], Dataset(path)):
        with pytest.warns(UserWarning) as caught:
            tagger.train(data, max_iter=2)
        messages.append([str(warning.message) for warning in caught])
    assert sum("overlap" in message for message in messages[0]) == 1
    assert messages[1:] == [messages[0]] * 3


def test_least_sure_does_not_interpret_a_text_as_a_path(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes").write_text("See\nOslo\n\n")
    trained = tagger.train(dataset, max_iter=2)
    assert [selected.item for selected in trained.least_sure(["notes"], 1)] == ["notes"]
    assert trained.least_sure(["notes"], 1, skip=["notes"]) == []
    for files in ("notes", [Path("notes")]):
        assert [selected.item for selected in trained.least_sure(files, 1)] == [["See", "Oslo"]]
    with pytest.raises(FileNotFoundError):
        trained.least_sure([Path("notes"), "missing"], 1)


@pytest.mark.parametrize(("empty_records", "expected_count"), [("keep", 230), ("skip", 30)])
def test_read_keeps_or_skips_empty_records(tmp_path, empty_records, expected_count):
    path = tmp_path / "partial.jsonl"
    labeled = '{"text": "See Oslo", "label": [[4, 8, "LOC"]]}\n'
    path.write_text(labeled * 30 + '{"text": "See Rome", "label": []}\n' * 200)
    assert len(tagger.read(path, empty_records=empty_records)) == expected_count
