"""Early stopping on dev data."""

from itertools import chain

import pytest
from support.training_data import ITERATIVE_ALGORITHMS, TWO_COLUMN_TEMPLATE, generate_noisy_corpus

import tagger
from tagger.training.early_stopping import EarlyStopping


@pytest.mark.parametrize("algorithm", ITERATIVE_ALGORITHMS)
def test_training_stops_early_and_keeps_the_best_weights(algorithm):
    steps = []
    dev_sentences, dev_labels = generate_noisy_corpus(1, 60)
    model = tagger.train(
        *generate_noisy_corpus(0, 40),
        template=TWO_COLUMN_TEMPLATE,
        algorithm=algorithm,
        dev=(dev_sentences, dev_labels),
        patience=3,
        max_iter=200,
        on_progress=steps.append,
    )
    scores = [step.dev for step in steps]
    best_score = max(scores)
    assert [step.iteration for step in steps] == list(range(1, scores.index(best_score) + 5))
    assert model.training["dev"] == best_score == scores[model.training["kept"] - 1]
    pairs = list(zip(chain(*model.tag_many(dev_sentences)), chain(*dev_labels), strict=True))
    accuracy = sum(predicted == gold for predicted, gold in pairs) / len(pairs)
    assert accuracy == pytest.approx(best_score)


@pytest.mark.parametrize(
    ("scores", "expected_stop"),
    [
        ([0.5, 0.4, 0.4, 0.9], 3),
        ([0.5, 0.5, 0.5, 0.9], 3),
        ([0.5, 0.4, 0.6, 0.4, 0.4], 5),
        ([0, 0, 0, 0, 0.1, 0.1, 0.1], 7),
    ],
    ids=["decrease", "tie", "improvement", "zeros"],
)
def test_early_stopping_counts_iterations_without_improvement(scores, expected_stop):
    state = EarlyStopping(patience=2)
    stop_iterations = []
    for iteration, score in enumerate(scores, 1):
        state = state.with_score(iteration, score)
        if state.get_stop_reason(iteration):
            stop_iterations.append(iteration)
    assert stop_iterations == [expected_stop]
