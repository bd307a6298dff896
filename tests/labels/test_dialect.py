import itertools

import numpy as np
import pytest

from tagger.corpus.column import Column
from tagger.labels.dialect import STANDARD_DIALECT, detect_scheme_and_dialect
from tagger.labels.spans import find_spans


def parse_labels(text):
    sentences = [part.split() for part in text.split(" | ")]
    return Column.from_texts(itertools.chain(*sentences)), np.array(list(map(len, sentences)))


@pytest.mark.parametrize("outside", ["O", "o", "-", "0", "_", "OTHER", "NEG", "O-O"])
@pytest.mark.parametrize(
    "pattern", ["{m}-{t}", "{m}_{t}", "{t}-{m}", "{t}_{m}", "{m}{t}", "{m}.{t}", "{t}:{m}"]
)
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_dialect_yields_same_spans_and_round_trips(pattern, case, outside):
    standard = "B-PER I-PER O O B-LOC | O B-LOC B-LOC I-LOC O O"
    formatted_labels = [
        {"|": "|", "O": outside}.get(label) or case(pattern.format(m=label[0], t=label[2:]))
        for label in standard.split()
    ]
    labels, lengths = parse_labels(" ".join(formatted_labels))
    scheme, dialect = detect_scheme_and_dialect(labels, lengths)
    assert (scheme, dialect.outside) == ("iob2", outside)
    spans = find_spans(dialect.to_standard(labels), lengths, scheme)
    assert (spans.starts.tolist(), spans.stops.tolist()) == ([0, 4, 6, 7], [2, 5, 7, 9])
    assert dialect.from_standard(dialect.to_standard(labels)).to_list() == labels.to_list()


@pytest.mark.parametrize(
    "text",
    [
        "PER PER O LOC",
        "MISC MISC O O LOC ORG",
        "per per - - - loc",
        "art-film art-film OTHER OTHER OTHER event",
    ],
)
def test_unprefixed_types_are_detected_as_io(text):
    labels, lengths = parse_labels(text)
    scheme, dialect = detect_scheme_and_dialect(labels, lengths)
    spans = find_spans(dialect.to_standard(labels), lengths, scheme)
    assert (scheme, spans.starts[0], spans.stops[0]) == ("io", 0, 2)
    assert dialect.from_standard(dialect.to_standard(labels)).to_list() == labels.to_list()


@pytest.mark.parametrize(
    "text",
    [
        "SPEAKER_A SPEAKER_A SPEAKER_B SPEAKER_B",
        "SPEAKER_B SPEAKER_B SPEAKER_B SPEAKER_A SPEAKER_C",
        "NOUN-M NOUN-F NOUN-M",
        "NOUN-S VERB-S NOUN-P DET",
        "A-level B-level B-level C-level",
        "I E I I E",
        "A B | B A",
        "N V O D N P D N",
        "IN BE BEZ EX MD LS",
        "0 0 0 1 2 0",
        "en en es other es en",
        "O O",
    ],
)
def test_word_classes_are_not_detected_as_spans(text):
    assert detect_scheme_and_dialect(*parse_labels(text)) == (None, STANDARD_DIALECT)


def test_explicit_scheme_and_outside_label_override_detection():
    assert detect_scheme_and_dialect(*parse_labels("PER PER NIX"), outside="NIX")[0] == "io"
    assert (
        detect_scheme_and_dialect(*parse_labels("B-X I-X B-X B-X B-X NIX"), outside="NIX")[
            1
        ].outside
        == "NIX"
    )
    assert detect_scheme_and_dialect(*parse_labels("I-X I-X O"), "io") == ("io", STANDARD_DIALECT)
    assert (
        detect_scheme_and_dialect(*parse_labels("street street city"), "io")[1].normalize_label(
            "city"
        )
        == "I-city"
    )
