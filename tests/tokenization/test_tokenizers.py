"""Rules, pre-tokens, multiword tokens and line unwrapping, tested against simple oracles."""

import random
import re
import textwrap

import numpy as np
import pytest

from tagger.corpus.from_lists import build_corpus
from tagger.corpus.text_record import TextRecord
from tagger.tokenization.multiwords import MultiwordSplitter
from tagger.tokenization.pre_tokens import (
    add_rule_boundary_feature,
    decode_boundaries,
    encode_boundaries,
    split_into_windows,
    split_pre_tokens,
)
from tagger.tokenization.rule_fitting import fit_tokenizer_to_spans, fit_tokenizer_to_tokens
from tagger.tokenization.rules import TokenizerRules
from tagger.tokenization.span_alignment import (
    collect_gold_spans,
    mark_outermost,
    tokenize_labeled_records,
)
from tagger.tokenization.tokenized_text import extract_words, slice_text
from tagger.tokenization.tokenizer import Tokenizer
from tagger.tokenization.wrapping import is_hard_wrapped, join_wrapped_lines


def format_tokenization(tokenizer, text):
    tokenization = tokenizer.tokenize([text])
    return " | ".join(
        map(" ".join, tokenization.to_corpus().split_by_sentence(tokenization.words.to_list()))
    )


@pytest.mark.parametrize(
    ("training", "text", "expected"),
    [
        ("a well - known dog .", "An ill-timed cat. Yes", "An ill - timed cat . | Yes"),
        ("a well-known dog - yes .", "An ill-timed cat.", "An ill-timed cat ."),
        ("I don't know Bo's .", "We won't go.", "We won't go ."),
        ("I do n't know Bo 's .", "We can't go.", "We ca n't go ."),
        ("I don ' t know .", "We can't go.", "We can ' t go ."),
        ("in Calif. and / or here :) .", "Calif. Then:) a/b", "Calif. Then :) a / b"),
        ("an e-mail - a - b - c - d .", "e-mail x-ray", "e-mail x - ray"),
        ("home. home . home . home .", "Go home. Now", "Go home . | Now"),
        ("@ bo # rain .", "@eli #sun", "@ eli # sun"),
        ("12 Elm St., Kew, UK", "1 Oak Rd., Ely, UK", "1 Oak Rd., Ely, UK"),
        ("One . Two . Three", "A. Go. Stop", "A. Go . Stop"),
    ],
)
def test_rules_fit_training_tokens(training, text, expected):
    assert (
        format_tokenization(fit_tokenizer_to_tokens(build_corpus([training.split()])), text)
        == expected
    )


@pytest.mark.parametrize("tokens", [["ก", "ี", "น"], ["กี", "น"]])
def test_character_rules_fit_combining_marks(tokens):
    tokenizer = fit_tokenizer_to_tokens(build_corpus([tokens]), "characters")
    assert format_tokenization(tokenizer, "กีน").split() == tokens


@pytest.mark.parametrize(
    ("text", "span_text", "expected"),
    [
        ("To Oslo, by air", "Oslo", "To Oslo , by air"),
        ("To Oslo, by air", "Oslo,", "To Oslo, by air"),
        ("An Oslo-based firm", "Oslo", "An Oslo - based firm"),
        ("ฉันไปกรุงเทพพรุ่งนี้", "กรุงเทพ", " ".join("ฉันไปกรุงเทพพรุ่งนี้")),
    ],
)
def test_rules_fit_span_boundaries(text, span_text, expected):
    spans = [(text.index(span_text), text.index(span_text) + len(span_text), "X")]
    assert (
        format_tokenization(fit_tokenizer_to_spans([TextRecord(text, spans=spans)]), text)
        == expected
    )


def test_long_records_are_split_into_sentences():
    tokenizer = fit_tokenizer_to_spans([TextRecord("It rains. " * 100, spans=[(0, 2, "X")])])
    assert format_tokenization(tokenizer, "Go. Now") == "Go . | Now"


@pytest.mark.parametrize("seed", range(20))
def test_rule_exceptions_match_regex_oracle(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices("a:;) ", k=200))
    exceptions = frozenset("".join(rng.choices(":;)", k=rng.randint(2, 4))) for _ in range(9))
    pattern = "|".join([*map(re.escape, sorted(exceptions, key=len, reverse=True)), "a+", r"\S"])
    assert slice_text(text, TokenizerRules(exceptions=exceptions).split(text)[0]) == re.findall(
        pattern, text
    )


@pytest.mark.parametrize("seed", range(20))
def test_pre_tokens_match_regex_oracle(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices("aBé19.-京ก\u0301😀  \n", k=rng.choice([5, 3000])))
    pre_tokens = split_pre_tokens(text)
    pattern = r"[aBé][aBé\u0301]*|\d[\d\u0301]*|\S\u0301*"
    assert pre_tokens.corpus.columns[0].to_list() == re.findall(pattern, text)
    counts = [len(re.findall(pattern, line)) for line in text.split("\n")]
    assert pre_tokens.corpus.lengths.tolist() == list(filter(None, counts))
    assert extract_words(text, pre_tokens.offsets).to_list() == slice_text(text, pre_tokens.offsets)


@pytest.mark.parametrize("seed", range(10))
def test_rule_boundary_feature_matches_default_rules(seed):
    parts = ["ab", "Mr", "1", ".", ",", "@", "-", "é", "www.", "  ", "\n"]
    text = "".join(random.Random(seed).choices(parts, k=[3, 4000][seed % 2]))
    pre_tokens = add_rule_boundary_feature(split_pre_tokens(text), text)
    is_token_start = np.isin(pre_tokens.offsets[:, 0], TokenizerRules().split(text)[0][:, 0])
    assert pre_tokens.corpus.columns[2].ids.tolist() == is_token_start.tolist()


def test_boundary_labels_round_trip():
    pre_tokens = split_pre_tokens("U.S. 3.5km.Go")
    tokens = np.array([[0, 4], [5, 8], [8, 10], [10, 11], [11, 13]])
    labels = encode_boundaries(pre_tokens, tokens, np.array([4, 1]))
    assert " ".join(labels.to_list()) == "! M M E B M E S S !"
    is_token_start, is_sentence_start = decode_boundaries(pre_tokens, labels)
    assert pre_tokens.offsets[is_token_start, 0].tolist() == tokens[:, 0].tolist()
    assert pre_tokens.offsets[is_sentence_start, 0].tolist() == [0, 11]


def test_windows_preserve_context_of_each_pre_token():
    lengths = [1, 158, 159, 300, 308, 309, 1000]
    numbers = iter(range(sum(lengths)))
    corpus = build_corpus([[str(next(numbers)) for _ in range(size)] for size in lengths])
    windows, copy_indices = split_into_windows(corpus)
    assert windows.columns[0].take(copy_indices).to_list() == corpus.columns[0].to_list()
    assert windows.lengths.max() <= 170

    def compute_context_sizes(offsets, indices):
        next_indices = offsets.searchsorted(indices, "right")
        return np.minimum([indices - offsets[next_indices - 1], offsets[next_indices] - indices], 8)

    assert (
        compute_context_sizes(windows.sentence_offsets, copy_indices)
        == compute_context_sizes(corpus.sentence_offsets, np.arange(len(copy_indices)))
    ).all()


def test_multiword_splitter_expands_by_table_and_suffix():
    counts = {(f"{stem}'s", (stem, "'s")): 1 for stem in ("bo", "eli", "it")}
    counts |= {("zum", ("zu", "dem")): 2, ("its", ("it", "s")): 1, ("its", ("its",)): 5}
    counts |= {("let's", ("let's",)): 1}
    tokenizer = Tokenizer(TokenizerRules("whitespace"), multiwords=MultiwordSplitter.fit(counts))
    tokenization = tokenizer.tokenize(["Zum Ann’s", "its let's"])
    assert tokenization.words.to_list() == ["Zu", "dem", "Ann", "’s", "its", "let's"]
    assert tokenization.local_offsets.tolist() == [[0, 3], [0, 3], [4, 7], [7, 9], [0, 3], [4, 9]]
    assert tokenization.lengths.tolist() == [4, 2]
    assert len(tokenization.get_token_offsets()) == 4


@pytest.mark.parametrize("width", [40, 72, 120])
def test_join_wrapped_lines_restores_paragraphs(width):
    rng = random.Random(width)
    words = ["the", "Oslo", "extraordinarily", "a", "went.", "on,", "river"]
    paragraphs = [" ".join(rng.choices(words, k=rng.randint(1, 90))) + "." for _ in range(9)]
    wrapped = "\n\n".join(textwrap.fill(paragraph, width) for paragraph in paragraphs)
    assert is_hard_wrapped(wrapped)
    assert join_wrapped_lines(wrapped) == "\n\n".join(paragraphs)
    assert not is_hard_wrapped("\n".join(paragraphs))
    assert join_wrapped_lines("\n".join(paragraphs)) == "\n".join(paragraphs)


@pytest.mark.parametrize(
    "line",
    [
        "Anna flew to Oslo with her friend number %d.",
        "%d North Elm Street, Springfield, IL 62701",
        "play the song number %d by the band in the hall",
    ],
)
def test_list_of_similar_lines_is_not_hard_wrapped(line):
    assert not is_hard_wrapped("\n".join(line % number for number in range(30)))


@pytest.mark.parametrize("seed", range(20))
def test_gold_spans_align_with_token_boundaries(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices(["ab", "C", ". ", " ", "\n\n"], k=60)) + "x"
    non_space_offsets = [index for index, char in enumerate(text) if not char.isspace()]
    starts = rng.choices(range(len(non_space_offsets)), k=12)
    spans = sorted(
        {
            (
                non_space_offsets[index],
                non_space_offsets[min(index + rng.randrange(6), len(non_space_offsets) - 1)] + 1,
                "X",
            )
            for index in starts
        }
    )
    records = [TextRecord("Go."), TextRecord(text, spans=spans)]
    tokenization, labels = tokenize_labeled_records(records, Tokenizer())
    gold = collect_gold_spans(records, tokenization.text_offsets)
    token_spans = gold.to_token_spans(tokenization)
    assert (tokenization.offsets[token_spans.starts, 0] == gold.offsets[:, 0]).all()
    assert (tokenization.offsets[token_spans.stops - 1, 1] == gold.offsets[:, 1]).all()
    assert "".join(tokenization.words.to_list()) == "Go." + "".join(text.split())
    retained_spans = []
    for span in sorted(spans, key=lambda span: span[0] - span[1]):
        if all(span[1] <= start or end <= span[0] for start, end, _ in retained_spans):
            retained_spans.append(span)
    assert mark_outermost(gold.offsets).tolist() == [span in retained_spans for span in spans]
    assert labels.to_list().count("B-X") == len(retained_spans)
    assert "I-X" not in labels.take(tokenization.to_corpus().sentence_offsets[:-1]).values
