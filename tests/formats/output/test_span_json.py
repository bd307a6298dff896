"""The output of `--format jsonl`."""

import json

import numpy as np

from tagger.corpus.column import Column
from tagger.formats.output.span_json import render_jsonl
from tagger.formats.reading import read_batches
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.labels.spans import find_spans


def test_jsonl_output_of_raw_text_has_offsets(write):
    path = write('é "\nSee New  York\n')
    (batch,) = read_batches(path, ReadOptions(format="text"), InputSchema.create_default(1))
    batch = batch.repeat_sentences(np.array([1, 2]))
    labels = Column.from_texts(["O", "O", "O", "B-LOC", "I-LOC", "B-X", "O", "O"])
    spans = find_spans(labels, batch.corpus.lengths, "iob2")
    fields = {"rank": np.array([0, 0, 1]), "score": np.array([0.5, -np.inf, 2])}
    output = render_jsonl(batch, labels, spans, np.full(8, 0.1, np.float32), fields, np.ones(2))
    first, second, third = map(json.loads, output.splitlines())
    assert (first["tokens"], first["spans"], first["score"]) == (["é", '"'], [], 0.5)
    span = {"type": "LOC", "token_start": 1, "token_end": 3, "text": "New  York"}
    assert second == {
        "tokens": ["See", "New", "York"],
        "labels": ["O", "B-LOC", "I-LOC"],
        "spans": [span | {"start": 8, "end": 17, "probability": 1}],
        "offsets": [[4, 7], [8, 11], [13, 17]],
        "probabilities": [0.1, 0.1, 0.1],
        "rank": 0,
        "score": None,
        "file": path,
        "record": 2,
    }
    assert (third["spans"][0]["text"], third["rank"]) == ("See", 1)


def test_jsonl_output_of_columns_has_tokens_and_labels(write):
    (batch,) = read_batches(write("a\u2028\nb\\\n\n"), ReadOptions(), InputSchema.create_default(1))
    (line,) = render_jsonl(batch, Column.from_texts("XY"), None).decode().splitlines()
    assert json.loads(line) == {"tokens": ["a\u2028", "b\\"], "labels": ["X", "Y"]}
