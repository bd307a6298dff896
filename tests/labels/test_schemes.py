import itertools
import pickle

import numpy as np
import pytest

from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.labels.schemes import (
    SCHEMES,
    build_constraints,
    detect_scheme,
    list_scheme_labels,
    resolve_scheme_name,
    validate_labels,
)
from tagger.labels.spans import find_ill_formed


def detect_scheme_in_text(text):
    sentences = [part.split() for part in text.split("|") if part.strip()]
    labels = Column.from_texts(itertools.chain(*sentences))
    return detect_scheme(labels, np.array([len(sentence) for sentence in sentences], int))


@pytest.mark.parametrize(
    ("text", "scheme"),
    [
        ("B-X I-X O B-Y", "iob2"),
        ("B-from-city", "iob2"),
        ("B-X O I-X | B-X I-X | B-Y", "iob2"),
        ("I-X B-X O I-Y | I-X O B-Y", "iob1"),
        ("I-X I-X O I-Y", "iob1"),
        ("I I O I", "iob1"),
        ("I-X E-X O E-Y", "ioe2"),
        ("I-X E-X I-X O I-Y", "ioe1"),
        ("B-X E-X B-X E-X", "bioes"),
        ("S-X O S-Y", "bioes"),
        ("B-X I-X L-X U-Y", "bilou"),
        ("B M E S B E", "bmes"),
        ("B-X M-X E-X O S-X", "bmes"),
        ("B I O B", "iob2"),
        ("B_PER I_PER O", "iob2"),
        ("PER-B PER-I O", "iob2"),
        ("B-X I-X 0 0 0 0 0", "iob2"),
        ("B-X I-X O | " * 9 + "BX b-X 0 E-X I-", "iob2"),
        ("B I O | " * 9 + "i", "iob2"),
        ("", None),
        ("O O", None),
        ("A B | B A", None),
        ("B B B", None),
        ("NOUN NOUN VERB", None),
        ("BE IN BEZ-HL IN-TL BED", None),
        ("S E S V B I A S E S", None),
        ("U L L O L", None),
        ("NN VB DT NN I-X JJ", None),
    ],
)
def test_detect_scheme_selects_best_fit(text, scheme):
    assert detect_scheme_in_text(text) == scheme


def test_detect_scheme_ignores_unused_values():
    assert detect_scheme(Column(np.array([0, 0]), ["NN", "B-X", "I-X"]), np.array([2])) is None


def test_resolve_scheme_name_accepts_aliases():
    names = ["BIO", "iob", "IOE", "IOBES", "biluo", "Bmes", "None"]
    assert list(map(resolve_scheme_name, names)) == [
        "iob2",
        "iob2",
        "ioe2",
        "bioes",
        "bilou",
        "bmes",
        None,
    ]
    with pytest.raises(TaggerError, match="unknown scheme 'boi'"):
        resolve_scheme_name("boi")


def test_validate_labels_names_invalid_label():
    validate_labels(["O", "B-X", "I"], "iob2")
    with pytest.raises(TaggerError, match="'S-X' does not fit"):
        validate_labels(["O", "B-X", "S-X"], "iob2")


def test_list_scheme_labels_preserves_label_format():
    types = build_constraints(["O", "B_X", "Y-I", "B"], "iob2").types
    assert types == ["", "X", "Y"]
    assert list_scheme_labels(pickle.loads(pickle.dumps(types)), "ioe1") == [
        "E",
        "I",
        "E_X",
        "I_X",
        "Y-E",
        "Y-I",
    ]
    assert list_scheme_labels(["X"], "bilou") == ["B-X", "I-X", "L-X", "U-X"]


def test_iob2_constraints_match_expected_masks():
    constraints = build_constraints(["O", "B-X", "I-X", "B-Y"], "iob2")
    assert constraints.allowed_first.tolist() == [True, True, False, True]
    assert constraints.allowed_last.all()
    assert np.argwhere(~constraints.allowed_pairs).tolist() == [[0, 2], [3, 2]]
    assert np.argwhere(constraints.is_continuation).tolist() == [[1, 2], [2, 2]]
    assert constraints.type_ids.tolist() == [-1, 0, 0, 1]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_constraints_allow_one_path_per_span_set(scheme):
    labels = ["O", *list_scheme_labels("XY", scheme)]
    constraints = build_constraints(labels, scheme)
    paths = np.array(list(itertools.product(range(len(labels)), repeat=3)))
    allowed = constraints.allowed_first[paths[:, 0]] & constraints.allowed_last[paths[:, 2]]
    allowed &= constraints.allowed_pairs[paths[:, :2], paths[:, 1:]].all(axis=1)
    # f(n) = f(n-1) + 2 (f(0) + ... + f(n-1)): 1, 3, 11, 41. In io same-type spans merge.
    assert allowed.sum() == (27 if scheme == "io" else 41)
    invalid_indices = find_ill_formed(Column(paths.ravel(), labels), np.full(len(paths), 3), scheme)
    assert set(invalid_indices // 3) == set(np.flatnonzero(~allowed))
