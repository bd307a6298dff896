"""Tests of `TemplateFeaturizer` against the reference string expansion."""

import pickle
import random
from collections import Counter

import numpy as np
import pytest
from oracles import expansion, samples

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import load_template, parse_template

WORDS = [
    *samples.WORDS, "New", "York", "new", "a/b", "b", "b/a", "_B-1", "_B+1", "Łódź", "京都", "ǅa",
    "İ", "Straße", "A-12", "3.14", "٣", "ooo", "x\N{COMBINING LOW LINE}y", "long" * 9, "%x[0,0]",
]  # fmt: skip
RESOURCES = {
    "dictionary": [WORDS[:2], WORDS[1:3], WORDS[:3]],
    "classes": {"red": "0110", "Owl": "10", "owl": "111", "京都": "0"},
    "frequency": ["red"] * 16 + ["fox"] * 15 + ["owl"] * 4 + ["new"] * 3 + ["a"] * 2 + ["b"],
    "names": [["new", "york"], ["york"], ["red", "red"], ["red", "fox", "a"], ["a", "owl"]],
}
VALUE_FILTERS = [
    "|lower", "|upper", "|prefix:2", "|suffix:3", "|shape", "|shape|collapse", "|collapse",
    "|digits", "|length", "|length:3", '|test:"^[A-Z]|/"', '|match:"[aeo]+"', "|lookup:classes",
    "|lookup:classes|prefix:2", "|lower|suffix:1", "|suffix:3|prefix:2",
    "|prefix:4|suffix:3|prefix:1",
]  # fmt: skip
CONTEXT_FILTERS = [
    "|position", "|position:2", "|remaining:3", "|lower|list:names", "|list:names|lower", "|casing",
    "|earlier:1", "|earlier:-1|shape", "|prefix:1|earlier:0",
]  # fmt: skip
TEMPLATES = {
    "value filters": [f"U{i}:%x[0,0{spec}]" for i, spec in enumerate(VALUE_FILTERS)],
    "context filters": [f"U{i}:%x[{i % 3 - 1},0{spec}]" for i, spec in enumerate(CONTEXT_FILTERS)],
    "affixes": [
        "U0:%x[-1,0|prefix:1]/%x[1,0|suffix:2]", "U1:%x[0,0|prefix:3|suffix:2]",
        "U2:%x[2,0|prefix:3]", "U3:%x[0,0|earlier:1|suffix:99]", "U4:%x[0,1|prefix:2|lower]",
        "U5:%v[0,2|suffix:1]%x[0,2|suffix:1]",
    ],
    "padding": ["U0:%x[-12,0]/%x[1,0]", "U1:%x[9,1|lower]", "U2:%x[-3,0|shape]%x[-1,0|shape]!"],
    "lines with shared key macros": [
        "U0:%x[-1,1]/%x[0,1]/%x[1,1]", "U1:%x[0,1]/%x[1,1]", "U2:%x[-1,1|lower]", "U3", "U4:%x[1,1]"
    ],
    "tokens equal to padding": ["U0:%x[-1,0]/%x[1,0]/%x[0,1]", "U1:%x[-1,0|lower]%x[-1,0]"],
    "equal expansions": ["U%x[0,0]", "U%x[1,0]", "U%x[0,0]/%x[1,0]", "U%x[0,0]", "Ua%x[0,0]", "Ub"],
    "values": ["U0:%v[0,2]", "U1:%x[0,0]%v[-1,2]", "U2:%v[0,2]x%v[1,2]", "U3:%x[0,1]", "B%v[0,2]"],
    "pairwise macros": ["B0:%x[0,1]", "U0:%x[0,0]", "B", "B1:%x[-1,0|lower]/%x[0,0]"],
    "only U": ["U0:%x[0,0]"],
    "only B": ["B%x[0,0]"],
    "only constants": ["U", "B", "Ubias"],
}  # fmt: skip
parametrize_sentence_count = pytest.mark.parametrize("sentence_count", [1, 12, 300])


@pytest.fixture
def resource_directory(tmp_path):
    table = "".join(f"{word}\t{name}\n" for word, name in RESOURCES["classes"].items())
    (tmp_path / "classes").write_text(table, encoding="utf-8")
    (tmp_path / "names").write_text("\n".join(map(" ".join, RESOURCES["names"])))
    return tmp_path


def build_test_corpus(sentences, documents=None):
    columns = zip(*(token for sentence in sentences for token in sentence), strict=True)
    lengths = np.array([len(sentence) for sentence in sentences])
    documents = None if documents is None else np.array(documents)
    return Corpus(tuple(map(Column.from_texts, columns)), lengths, documents=documents)


def extract_features(template, corpus, tokens=slice(None)):
    """Return [token][line]: (feature, value). Asserts that fingerprints and texts are bijective."""
    by_line, fingerprint_pairs = {}, set()
    for is_pairwise, groups in enumerate(TemplateFeaturizer(template).extract(corpus, tokens)):
        for group in groups:
            fingerprints = group.features.compute_fingerprints()
            texts = group.features.to_strings().to_list()
            fingerprint_pairs |= set(zip(texts, fingerprints.ravel().tolist(), strict=True))
            texts = np.array(texts, object).reshape(fingerprints.shape)
            values = np.ones(texts.shape) if group.values is None else group.values
            for group_line, line in enumerate(group.lines):
                assert template.lines[line].is_pairwise == is_pairwise
                assert line not in by_line
                by_line[line] = list(
                    zip(texts[group_line, group.ids], values[group_line, group.ids], strict=True)
                )
    assert (
        len(fingerprint_pairs)
        == len(dict(fingerprint_pairs))
        == len({fingerprint for _, fingerprint in fingerprint_pairs})
    )
    return [list(token) for token in zip(*(by_line[n] for n in sorted(by_line)), strict=True)]


def assert_matches_oracle(template, sentences, documents=None):
    lines = [line.text for line in template.lines]
    expected = sum(expansion.expand_template(lines, sentences, documents, RESOURCES), [])
    corpus = build_test_corpus(sentences, documents)
    assert extract_features(template, corpus) == expected
    token_subset = np.random.default_rng(0).permutation(len(expected))[: len(expected) * 2 // 3 + 1]
    assert extract_features(template, corpus, token_subset) == [
        expected[token] for token in token_subset
    ]


@parametrize_sentence_count
@pytest.mark.parametrize("name", TEMPLATES)
def test_template_features_match_oracle(name, sentence_count, resource_directory):
    sentences = samples.generate_sentences(1, sentence_count, 8, WORDS)
    documents = [
        -1 if sentence_index % 20 < 4 else sentence_index // 10
        for sentence_index in range(sentence_count)
    ]
    assert_matches_oracle(
        parse_template("\n".join(TEMPLATES[name]), directory=resource_directory),
        sentences,
        documents,
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_template_features_match_oracle(seed, resource_directory):
    choose = random.Random(seed).choice

    def generate_macro():
        filters = choose(["", "", "", choose(VALUE_FILTERS + CONTEXT_FILTERS)])
        offset = choose([-2, -1, 0, 0, 1])
        return choose(
            [f"%x[{offset},{choose('01')}{filters}]{choose(['', '/'])}"] * 6 + [f"%v[{offset},2]"]
        )

    lines = [
        choose("UUB") + "".join(generate_macro() for _ in range(choose(range(4))))
        for _ in range(12)
    ]
    sentences = samples.generate_sentences(seed, choose([5, 200, 200]), 7, WORDS)
    assert_matches_oracle(parse_template("\n".join(lines), directory=resource_directory), sentences)


def test_filters_apply_to_padding_like_tokens_but_not_to_padding():
    sentences = [[("a", tag) for tag in tags] for tags in (["_B-1", "N"], ["N"])] * 400
    assert_matches_oracle(parse_template("U0:%x[-1,1]/%x[0,1]\nU1:%x[-1,1|lower]"), sentences)


def test_list_filter_resolves_overlapping_phrases(resource_directory):
    sentences = samples.generate_sentences(0, 200, 9, ["red", "fox", "a", "owl"])
    assert_matches_oracle(
        parse_template("U%x[0,0|list:names]", directory=resource_directory), sentences
    )


@pytest.mark.parametrize("preset", ["pos", "morph", "ner", "chunk", "char", "hmm"])
def test_preset_features_match_oracle(preset):
    template = load_template(preset).with_frequencies(Counter(RESOURCES["frequency"]), None)
    template = template.with_vectors(None).with_dictionary(RESOURCES["dictionary"] * 2, None)
    assert_matches_oracle(
        template,
        samples.generate_sentences(2, 120, 8, WORDS),
        [sentence_index // 5 for sentence_index in range(120)],
    )


def test_featurizer_survives_pickling():
    featurizer = TemplateFeaturizer(load_template("ner").with_vectors(None))
    corpus = build_test_corpus(samples.generate_sentences(0, 3, 8))
    unpickled = pickle.loads(pickle.dumps(featurizer))
    (actual,) = unpickled.extract(corpus, slice(None)).unary
    (expected,) = featurizer.extract(corpus, slice(None)).unary
    assert actual.features.to_strings().to_list() == expected.features.to_strings().to_list()


@pytest.mark.parametrize(("distance", "expected"), [(2000, "Ucapital/said"), (2001, "Unone/")])
def test_document_context_is_limited_to_2000_tokens(distance, expected):
    words = [["so", "Ann", "said"], ["x"] * (distance - 2), ["ann"]]
    corpus = build_test_corpus([[(word,) for word in sentence] for sentence in words], [7, 7, 7])
    template = parse_template("U%x[0,0|casing]/%x[0,0|earlier:1]")
    assert extract_features(template, corpus)[-1] == [(expected, 1)]


@pytest.mark.parametrize(
    ("line", "word", "feature"),
    [
        ("U0:%x[-12,0]/%x[1,0]", "red", "U0:_B-12/_B+1"),
        ("U%x[0,0|shape]", "Łódź-42京", "UXxxx-ddo"),
        ("U%x[0,0|shape|collapse]", "McDonald99", "UXxXxd"),
        ("U%x[0,0|digits|suffix:4]", "a1٣.5", "U00.0"),
        (r'U%x[0,0|match:"\"[^\]]"]', 'a"b]', 'U"b'),
        ("U%x[ +0 , 0 | lower | prefix : 2 ]", "RED", "Ure"),
    ],
)
def test_line_expands_to_expected_feature(line, word, feature):
    assert extract_features(parse_template(line), build_test_corpus([[(word,)]])) == [
        [(feature, 1)]
    ]


@pytest.mark.parametrize("field", ["abc", "1,5", "nan", "inf", "1e30", ""])
def test_invalid_numeric_value_is_rejected(field):
    with pytest.raises(TaggerError, match="sentence 1, token 2: .* as a number"):
        extract_features(parse_template("U%v[0,0]"), build_test_corpus([[("1",), (field,)]]))
