"""A record with a sentence over the token limit is rejected before it is fully tokenized."""

import json
import tracemalloc

import pytest

import tagger
from tagger.errors import TaggerError
from tagger.tokenization.rules import TokenizerRules


@pytest.fixture
def limit_window_length(monkeypatch):
    """Fail if more than 100,000 characters are tokenized at once, and lower the token limit."""
    split = TokenizerRules.split

    def split_window(rules, text, *args, **kwargs):
        assert len(text) < 100_000
        return split(rules, text, *args, **kwargs)

    monkeypatch.setattr(TokenizerRules, "split", split_window)
    monkeypatch.setattr("tagger.tokenization.sentence_limit.MAX_SENTENCE_TOKENS", 50_000)


@pytest.mark.parametrize("operation", ["train file", "train list", "evaluate", "tag"])
def test_long_sentence_is_rejected_in_little_memory(limit_window_length, tmp_path, operation):
    model = tagger.train([("Ann ran", [(0, 3, "PER")])] * 5, max_iter=1)
    text = "word " * 400_000
    path = tmp_path / "long.jsonl"
    path.write_text(json.dumps({"text": text, "label": [[0, 4, "PER"]]}) + "\n")
    operations = {
        "train file": lambda: tagger.train(path),
        "train list": lambda: tagger.train([(text, [(0, 4, "PER")])]),
        "evaluate": lambda: model.evaluate(path),
        "tag": lambda: model.annotate(text),
    }
    tracemalloc.start()
    try:
        with pytest.raises(TaggerError, match="has a sentence of more than 50,000 tokens"):
            operations[operation]()
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 15 * len(text)
