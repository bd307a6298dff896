"""Overlapping spans in noisy data."""

import json
from types import SimpleNamespace

from tagger.api.noisy import read_noisy_inputs
from tagger.formats.reading import read_corpus
from tagger.formats.schema.input_schema import ReadOptions
from tagger.messages import capture_messages


def test_read_noisy_inputs_reports_overlapping_spans_once(tmp_path):
    path = tmp_path / "noisy.jsonl"
    record = {"text": "Bank of England said", "label": [[0, 15, "ORG"], [8, 15, "LOC"]]}
    path.write_text(json.dumps(record) + "\n")
    corpus, schema = read_corpus(path, ReadOptions())
    gold = SimpleNamespace(sample=corpus, schema=schema)
    with capture_messages() as messages:
        inputs = read_noisy_inputs(path, ReadOptions(), gold)
        read_noisy_inputs(inputs, ReadOptions(), gold)
    assert str(messages).count("1 noisy span(s) overlap others") == 1
    assert "England" in str(messages)
