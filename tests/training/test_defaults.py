"""Default options give accurate models on generated data. Each test covers one safeguard."""

import random

import numpy as np
import pytest
from support.training_data import (
    ITERATIVE_ALGORITHMS,
    NER_TEST,
    NER_TRAIN,
    WINDOW_TEMPLATE,
    compute_f1,
)

import tagger

TRAIN_SENTENCES, TRAIN_LABELS = NER_TRAIN
TEST_SENTENCES, TEST_LABELS = NER_TEST
YEARS = np.random.default_rng(0).integers(1950, 2031, (200, 8))


def add_numeric_column(sentences, scale, offset):
    rng = random.Random(0)
    return [
        [(word, repr(rng.randrange(1000) * scale + offset)) for word in sentence]
        for sentence in sentences
    ]


@pytest.mark.parametrize("algorithm", ["perceptron", "mira"])
def test_large_batches_are_as_accurate_as_single_sentences(algorithm):
    """Fails without the damping of features that many sentences of a batch share."""
    single = tagger.train(*NER_TRAIN, algorithm=algorithm, batch_size=1)
    batched = tagger.train(*NER_TRAIN, algorithm=algorithm, batch_size=100)
    assert compute_f1(batched) > compute_f1(single) - 0.03


@pytest.mark.parametrize("algorithm", ITERATIVE_ALGORITHMS)
def test_predictions_are_invariant_to_the_scale_and_offset_of_a_column(algorithm, tmp_path):
    window_lines = "".join(f"{line.text}\n" for line in WINDOW_TEMPLATE.lines)
    template = tagger.parse_template(f"{window_lines}Uv:%v[0,1]\nUn:%v[1,1]")
    train_sentences, train_labels = TRAIN_SENTENCES[:400], TRAIN_LABELS[:400]
    results = []
    for scale, offset in ((1 / 1024, 0), (1, 1000), (4, -9e8)):
        sentences = add_numeric_column(train_sentences, scale, offset)
        model = tagger.train(sentences, train_labels, template=template, algorithm=algorithm)
        model.save(tmp_path / "model")
        test_sentences = add_numeric_column(TEST_SENTENCES, scale, offset)
        results.append(tagger.load(tmp_path / "model").evaluate(test_sentences, TEST_LABELS))
    predicted = np.array([scores.predicted.to_list() for scores in results])
    assert (predicted == predicted[0]).mean() > 0.998  # rounding may flip a near-tie
    baseline = tagger.train(
        train_sentences, train_labels, template=WINDOW_TEMPLATE, algorithm=algorithm
    )
    assert results[0].f1 > compute_f1(baseline) - 0.02


@pytest.mark.parametrize("algorithm", ITERATIVE_ALGORITHMS)
@pytest.mark.parametrize("template_text", ["U\nUv:%v[0,1]\nB", "Uv:%v[0,1]"])
def test_train_learns_a_threshold_on_a_numeric_column(algorithm, template_text):
    sentences = [[("w", str(year)) for year in row] for row in YEARS]
    labels = np.where(YEARS > 1970, "late", "early").tolist()
    template = tagger.parse_template(template_text)
    model = tagger.train(sentences, labels, template=template, algorithm=algorithm)
    assert model.evaluate(sentences, labels).accuracy > 0.95


@pytest.mark.parametrize("algorithm", ["ap", "pa"])
def test_online_learners_tolerate_large_feature_values(algorithm):
    X = [
        [{"w": word, "n": float(number)} for word, number in sentence]
        for sentence in add_numeric_column(TRAIN_SENTENCES, 1, 1000)
    ]
    assert tagger.CRF(algorithm=algorithm).fit(X, TRAIN_LABELS).score(X, TRAIN_LABELS) > 0.9


def test_lbfgs_does_not_stop_on_slow_initial_progress():
    X = [[{"bias": 1, "year": year} for year in row] for row in YEARS]
    y = (YEARS > 1990).astype(str).tolist()
    assert tagger.CRF().fit(X, y).score(X, y) > 0.7
