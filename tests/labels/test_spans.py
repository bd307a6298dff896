import itertools
import random

import numpy as np
import pytest

from tagger.corpus.column import Column
from tagger.labels.schemes import list_scheme_labels
from tagger.labels.spans import convert_labels, find_ill_formed, find_spans

# The same spans in every scheme; the second sentence starts at token 7.
LABELS_BY_SCHEME = {
    "iob1": "I-X I-X I-X B-X I-Y O I-X | I-X",
    "iob2": "B-X I-X I-X B-X B-Y O B-X | B-X",
    "ioe1": "I-X I-X E-X I-X I-Y O I-X | I-X",
    "ioe2": "I-X I-X E-X E-X E-Y O E-X | E-X",
    "bioes": "B-X I-X E-X S-X S-Y O S-X | S-X",
    "bilou": "B-X I-X L-X U-X U-Y O U-X | U-X",
    "bmes": "B-X M-X E-X S-X S-Y O S-X | S-X",
}


def parse_labels(text):
    sentences = [part.split() for part in text.split("|") if part.strip()]
    lengths = np.array([len(sentence) for sentence in sentences], int)
    return Column.from_texts(itertools.chain(*sentences)), lengths


def list_spans(text, scheme, strict=False):
    spans = find_spans(*parse_labels(text), scheme, strict)
    return [
        (start, stop, spans.types[type_id]) for start, stop, type_id in zip(*spans[:3], strict=True)
    ]


def find_spans_by_loop(text):
    spans, position = [], 0
    for sentence in text.split("|"):
        open_type = None
        for label in sentence.split():
            marker, _, name = label.partition("-")
            if marker in "IMEL" and open_type == name:
                spans[-1] = (spans[-1][0], position + 1, name)
            elif marker != "O":
                spans.append((position, position + 1, name))
            open_type = name if marker in "BIM" else None
            position += 1
    return spans


@pytest.mark.parametrize(("source", "target"), list(itertools.product(LABELS_BY_SCHEME, repeat=2)))
def test_convert_labels_between_all_schemes(source, target):
    converted = convert_labels(*parse_labels(LABELS_BY_SCHEME[source]), source, target)
    assert converted.to_list() == parse_labels(LABELS_BY_SCHEME[target])[0].to_list()


@pytest.mark.parametrize("scheme", LABELS_BY_SCHEME)
def test_find_spans_matches_oracle_on_random_labels(scheme):
    rng = random.Random(0)
    names = ["O", "|", *list_scheme_labels(["X", "Y-z", ""], scheme)]
    text = " ".join(rng.choices(names, k=3000))
    assert list_spans(text, scheme) == find_spans_by_loop(text)
    labels, lengths = parse_labels(text)
    repaired = convert_labels(labels, lengths, scheme, scheme)
    assert len(find_ill_formed(repaired, lengths, scheme)) == 0
    strict = find_spans(repaired, lengths, scheme, strict=True)
    assert list(zip(*strict[:2], strict=True)) == [span[:2] for span in find_spans_by_loop(text)]


@pytest.mark.parametrize(
    ("text", "scheme", "spans", "invalid_indices"),
    [
        ("I-X I-X", "iob2", [], [0]),
        ("B-X I-Y | I-Y B-Y", "iob2", [(0, 1, "X"), (3, 4, "Y")], [1, 2]),
        ("B-X O I-X B-X", "iob1", [(2, 3, "X"), (3, 4, "X")], [0]),
        ("B-X B-X E-X E-X B-X", "bioes", [(1, 3, "X")], [1, 3, 4]),
        ("I-X O I-X E-X", "ioe2", [(2, 4, "X")], [1]),
        ("B-X S-X I-X ZZ", "iob2", [(0, 1, "X")], [2]),
        ("", "iob2", [], []),
    ],
)
def test_strict_mode_excludes_ill_formed_spans(text, scheme, spans, invalid_indices):
    assert list_spans(text, scheme, strict=True) == spans
    assert find_ill_formed(*parse_labels(text), scheme).tolist() == invalid_indices


@pytest.mark.parametrize("text", ["B_X I_X O", "X-B X-I O", "B I O B", "O O", ""])
def test_convert_labels_round_trip_preserves_label_format(text):
    labels, lengths = parse_labels(text)
    bioes_labels = convert_labels(labels, lengths, "iob2", "bioes")
    assert convert_labels(bioes_labels, lengths, "bioes", "iob2").to_list() == text.split()
