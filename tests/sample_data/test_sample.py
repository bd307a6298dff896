"""Consistency of the sample corpus in data/."""

import json
from pathlib import Path

import pytest

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
PENN_TAGS = """CC CD DT EX FW IN JJ JJR JJS LS MD NN NNS NNP NNPS PDT POS PRP PRP$ RB RBR RBS RP SYM
    TO UH VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB # $ . , : ( ) `` ''"""
CHUNK_TYPES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "INTJ"}
ENTITY_TYPES = {"PER", "LOC", "ORG", "MISC"}


def read_sentences(name):
    blocks = (DATA_DIRECTORY / name).read_text(encoding="utf-8").split("\n\n")
    return [[line.split(" ") for line in block.splitlines()] for block in blocks]


@pytest.mark.parametrize(("name", "count"), [("train.txt", 250), ("test.txt", 50)])
def test_sample_rows_have_a_word_a_penn_tag_and_two_labels(name, count):
    assert len(read_sentences(name)) == count
    for sentence in read_sentences(name):
        assert 5 <= len(sentence) <= 25
        for row in sentence:
            assert len(row) == 4, row
            assert all(row), row
            assert row[1] in PENN_TAGS.split(), row


@pytest.mark.parametrize("name", ["train.txt", "test.txt"])
@pytest.mark.parametrize(("column", "types"), [(2, CHUNK_TYPES), (3, ENTITY_TYPES)])
def test_sample_labels_are_valid_iob2(name, column, types):
    start_labels = {"O", *(f"B-{span_type}" for span_type in types)}
    for sentence in read_sentences(name):
        labels = [row[column] for row in sentence]
        for previous, label in zip(["O", *labels], labels, strict=False):
            continuations = set() if previous == "O" else {f"I-{previous[2:]}"}
            assert label in start_labels | continuations, sentence


def test_sample_sentences_are_unique_and_exclude_the_manual_example():
    all_sentences = read_sentences("train.txt") + read_sentences("test.txt")
    texts = [" ".join(row[0] for row in sentence) for sentence in all_sentences]
    assert len(set(texts)) == len(texts)
    assert "Anna flew to Oslo ." not in texts


@pytest.mark.parametrize("name", ["train", "test"])
def test_jsonl_sample_has_the_same_entities_as_the_columns(name):
    lines = (DATA_DIRECTORY / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    records = map(json.loads, lines)
    spans = [
        (record["text"][start:end], span_type)
        for record in records
        for start, end, span_type in record["label"]
    ]
    rows = [row for sentence in read_sentences(f"{name}.txt") for row in sentence if row[3] != "O"]
    assert [span_type for _, span_type in spans] == [row[3][2:] for row in rows if row[3][0] == "B"]
    assert "".join(text for text, _ in spans).replace(" ", "") == "".join(row[0] for row in rows)
