"""Prodigy's records: their answers, tokens and hashes."""

from support.exports import (
    TEXT,
    convert_records,
    make_doccano_records,
    make_span_objects,
    read_export,
    read_records,
    tag_records,
    to_jsonl,
    to_prodigy,
)

import tagger


def make_spacy_tokens(text, *words):
    tokens, end = [], 0
    for index, word in enumerate(words):
        start = text.index(word, end)
        end = start + len(word)
        tokens.append({"text": word, "start": start, "end": end, "id": index})
    return tokens


def test_prodigy_reader_uses_answers_and_tokens(write, model):
    text = "Anna flew\n to New York."
    tokens = make_spacy_tokens(text, "An", "na", "flew", "\n ", "to", "New", "York", ".")
    spans = make_span_objects([(14, 22, "LOC")])
    records = [
        {"text": text, "tokens": tokens, "spans": spans, "answer": answer}
        for answer in ("reject", "accept", "ignore")
    ]
    path = write(to_jsonl(*records))
    span_texts, _, logged_messages = read_export(path)
    assert span_texts == [[("New York", "LOC")]]
    assert "1 record(s) that were rejected" in logged_messages
    assert "line 3" in logged_messages
    assert tagger.read(path).sentences == [["An", "na", "flew", "to", "New", "York", "."]]
    tagged_records = tag_records(model, path)
    assert [record["tokens"] for record in tagged_records] == [tokens] * 3
    assert tagged_records[0]["spans"][-1] == spans[0] | {"token_start": 5, "token_end": 6}


def test_prodigy_records_without_answer_and_spans_are_skipped(write):
    unlabeled = {"text": "Not labelled.", "_input_hash": 1}
    accepted = {"text": "No entities.", "answer": "accept"}
    records = [
        unlabeled,
        *map(to_prodigy, make_doccano_records()),
        accepted,
        {"text": "Not labelled."},
    ]
    logged_messages = []
    assert len(read_records(write(to_jsonl(*records)), logged_messages)) == 7
    assert "left out 2 record(s)" in logged_messages[0]
    assert len(tagger.Dataset(records)) == 7


def test_prodigy_hashes_do_not_hide_spans_in_doccano_format(write):
    spans = [{"start": 0, "end": 4, "label": "PER"}]
    source = [{"text": TEXT, "_input_hash": 5, "spans": items} for items in ([], spans)]
    records = convert_records(write(to_jsonl(*source)), "doccano")
    dataset = tagger.read(write(to_jsonl(*records)))
    assert (records[0]["_input_hash"], dataset.schema.format) == (5, "doccano")
    assert [labels[0] for labels in dataset.labels] == ["O", "B-PER"]
