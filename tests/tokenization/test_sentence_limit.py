"""The windowed check of sentence lengths, against tokenizing the whole text."""

import random

import pytest

from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.tokenization import sentence_limit
from tagger.tokenization.rules import TokenizerRules
from tagger.tokenization.tokenizer import SequenceUnit, Tokenizer

WORDS = ["a", "it's", "Dr.", "x,y", "北京", "(b)", "www.a.org/b/c", "well-known", "3.5"]
TOKENIZERS = [
    Tokenizer(),
    Tokenizer(unwraps=True),
    Tokenizer(sequence=SequenceUnit.RECORD),
    Tokenizer(TokenizerRules("whitespace")),
    Tokenizer(TokenizerRules("characters")),
]


def is_rejected(text, tokenizer):
    try:
        sentence_limit.validate_sentence_lengths([TextRecord(text, id=1)], tokenizer)
    except TaggerError:
        return True
    return False


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("seed", range(4))
def test_limit_matches_the_longest_sentence_exactly(monkeypatch, tokenizer, seed):
    rng = random.Random(seed)
    lengths = [rng.choice([3, 20, 300]) for _ in range(12)]
    lengths.insert(rng.choice([0, 5, 12]), 900)
    sentences = ["The " + " ".join(rng.choices(WORDS, k=length)) for length in lengths]
    text = "".join(sentence + rng.choice([" end. ", "\n\n"]) for sentence in sentences)
    max_length = int(tokenizer.tokenize([text]).lengths.max())
    monkeypatch.setattr(sentence_limit, "_WINDOW_CHARACTERS", 600)
    monkeypatch.setattr(sentence_limit, "MAX_SENTENCE_TOKENS", max_length)
    assert not is_rejected(text, tokenizer)
    monkeypatch.setattr(sentence_limit, "MAX_SENTENCE_TOKENS", max_length - 1)
    assert is_rejected(text, tokenizer)


def test_line_breaks_end_sentences_unless_they_are_unwrapped(monkeypatch):
    monkeypatch.setattr(sentence_limit, "MAX_SENTENCE_TOKENS", 40_000)
    text = ("word " * 14 + "word\n") * 3000
    assert is_rejected(text, Tokenizer(unwraps=True))
    assert not is_rejected(text, Tokenizer())


def test_long_tokens_and_short_runs_are_accepted(monkeypatch):
    monkeypatch.setattr(sentence_limit, "MAX_SENTENCE_TOKENS", 40_000)
    assert not is_rejected("see http://" + "a,b;" * 50_000 + "c now", Tokenizer())
    assert not is_rejected(" " * 100_000, Tokenizer())
    assert not is_rejected(
        "北京 " * 50_000, Tokenizer(TokenizerRules("characters"), sequence=SequenceUnit.RUN)
    )


def test_training_text_is_accepted_if_a_whitespace_tokenizer_may_be_fitted(monkeypatch):
    monkeypatch.setattr(sentence_limit, "MAX_SENTENCE_TOKENS", 40_000)
    text = "Oslo, " * 30_000
    sentence_limit.validate_training_texts([TextRecord(text, spans=[(0, 5, "LOC")])], None)
    with pytest.raises(TaggerError, match="more than 40,000 tokens"):
        sentence_limit.validate_training_texts([TextRecord(text, spans=[(0, 4, "LOC")])], None)
