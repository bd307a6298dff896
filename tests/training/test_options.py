"""Resolving and validating training options."""

import pytest
from support.training_data import TWO_COLUMN_TEMPLATE, generate_noisy_corpus

import tagger
from tagger.training.options import resolve_options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l2": -1}, "--l2 must be a number"),
        ({"l1": float("nan")}, "--l1 must be a number"),
        ({"max_iter": 0}, "--max-iter must be a whole number"),
        ({"algorithm": "perceptron", "l1": 1}, "--l1 means nothing to perceptron"),
        ({"algorithm": "memm", "unknown_label": "?"}, "it is for crf"),
        ({"algorithm": "hmm", "template": TWO_COLUMN_TEMPLATE}, "line 4: an HMM takes neither"),
        ({"scheme": "iob2"}, "does not fit the span scheme"),
    ],
)
def test_train_rejects_invalid_options(options, message):
    with pytest.raises(tagger.TaggerError, match=message):
        tagger.train(*generate_noisy_corpus(0, 9), **options)


@pytest.mark.parametrize(
    ("user_options", "dense_scopes", "expected_l2"),
    [
        ({"algorithm": "memm"}, [], 2),
        ({}, [], 3),
        ({"algorithm": "memm"}, ["vectors"], 4),
        ({}, ["vectors"], 5),
        ({"l2": 6}, ["vectors"], 6),
        ({}, ["encoder"], 7),
        ({}, ["vectors", "encoder"], 7),
    ],
)
def test_resolve_options_prefers_the_narrowest_scope(user_options, dense_scopes, expected_l2):
    values = {"encoder.l2": 7, "vectors.crf.l2": 5, "vectors.l2": 4, "crf.l2": 3, "l2": 2}
    settings = {key: (value, "template") for key, value in values.items()}
    assert resolve_options(user_options, settings, dense_scopes)["l2"] == expected_l2
