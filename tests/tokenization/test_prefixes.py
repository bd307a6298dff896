"""Spans that start after a prefix inside a word."""

import pickle
from itertools import product

import pytest

import tagger
from tagger.corpus.text_record import TextRecord
from tagger.tokenization.prefixes import SpanPrefixes
from tagger.tokenization.rule_fitting import fit_tokenizer_to_spans
from tagger.tokenization.tokenizer import Tokenizer

CITIES = ["זרמון", "תלפיס", "כרדום", "סנבר", "גולדן"]
CONTEXTS = [
    ("חנות חדשה ב", " נפתחה"),
    ("נסענו אתמול ל", " ברכבת"),
    ("הגיע מכתב מ", " היום"),
    ("העיר ", " יפה"),
]


def build_records(contexts, names):
    return [
        TextRecord(left + name + right, spans=[(len(left), len(left + name), "CITY")])
        for (left, right), name in product(contexts, names)
    ]


@pytest.fixture(scope="module")
def model():
    records = build_records(CONTEXTS, CITIES)
    trained = tagger.train([{"text": item.text, "label": item.spans} for item in records])
    return pickle.loads(pickle.dumps(trained))


@pytest.mark.parametrize("record", build_records(CONTEXTS, ["חיפה", "אשדוד"]))
def test_annotate_finds_unseen_name_after_prefix(model, record):
    spans = model.annotate(record.text).spans
    assert [(span.start, span.end, span.type) for span in spans] == record.spans


def test_annotate_keeps_initial_prefix_letter_of_prefixed_name(model):
    assert model.annotate("נסענו אתמול לברלין ברכבת").spans[0].text == "ברלין"


def test_fit_prefixes_finds_strings_and_depth():
    records = build_records(CONTEXTS, CITIES)
    assert fit_tokenizer_to_spans(records).prefixes == (frozenset("בלמ"), 1)
    records += build_records([("אתמול מב", "")], CITIES[:1])
    assert fit_tokenizer_to_spans(records).prefixes == (frozenset("בלמ"), 2)
    assert fit_tokenizer_to_spans(records, "rules").prefixes == SpanPrefixes()


def test_fit_prefixes_ignores_rare_offset_errors():
    names = [f"Oslo{index}" for index in range(700)]
    records = build_records([("to ", "")], names) + build_records([("to N", "")], names[:6])
    assert fit_tokenizer_to_spans(records).prefixes == SpanPrefixes()


def test_fit_prefixes_omits_prefix_of_single_document():
    spans = [(start + 4, start + 8, "X") for start in range(0, 54, 9)]
    private = TextRecord(" ".join(f"zyxqAnn{letter}" for letter in "abcdef"), spans=spans)
    records = [*build_records(CONTEXTS, CITIES), private, private]
    assert fit_tokenizer_to_spans(records).prefixes.strings == frozenset("בלמ")


def test_split_keeps_short_stems_and_combining_marks():
    tokenizer = Tokenizer(prefixes=SpanPrefixes(frozenset(["a", "ab", "c"]), 2))
    words = tokenizer.tokenize(["abxy ax cccxy c\u0301xy xay", ""]).words.to_list()
    assert words == ["a", "b", "xy", "ax", "c", "c", "cxy", "c\u0301xy", "xay"]
    assert tokenizer.tokenize([""]).words.to_list() == []
