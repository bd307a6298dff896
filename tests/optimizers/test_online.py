"""Tests of the online learners against reference implementations that enumerate all paths."""

import itertools

import numpy as np
import pytest
from oracles import expansion, linear, samples
from scipy.optimize import minimize

import tagger

LABELS = ["A", "B", "C"]
SENTENCES = [
    [("red", "1"), ("fox", "-0.5"), ("red", "2")],
    [("owl", "2"), ("red", "0.25")],
    [("fox", "1"), ("fox", "1"), ("owl", "-1")],
]
GOLD = [("B", "C", "A"), ("C", "B"), ("C", "A", "B")]
parametrize_template_lines = pytest.mark.parametrize(
    "lines",
    [
        ["U0:%x[0,0]", "U1:%x[-1,0]", "B"],
        ["U%x[0,0]", "U%x[1,0]", "U0:%v[0,1]", "B%x[0,0]%v[0,1]"],
        ["U0:%x[0,0]"],
    ],
)


class ReferenceLearner:
    """A tiny corpus with the feature counts of all its paths, for reference weight updates."""

    def __init__(self, lines, sentences=SENTENCES, gold=GOLD):
        self.template = tagger.parse_template("\n".join(lines))
        self.sentences, self.gold = sentences, gold
        expanded = expansion.expand_standardized(lines, sentences)
        self.keys = linear.list_weight_keys(expanded, LABELS)
        self.cases = []  # per sentence: features(gold) - features(path), and each path's errors
        for sentence, gold_path in zip(expanded, gold, strict=True):
            paths, counts = linear.build_design_matrix(self.keys, sentence, LABELS)
            error_counts = (np.array(paths) != np.array(gold_path)).sum(axis=1)
            self.cases.append((counts[paths.index(tuple(gold_path))] - counts, error_counts))

    def train(self, algorithm, epochs, **options):
        options = {"batch_size": 1, "dense_count": 1, "max_iter": epochs, **options}
        model = tagger.train(
            self.sentences, self.gold, template=self.template, algorithm=algorithm, **options
        )
        weights = linear.extract_model_weights(model)
        return np.array([weights.get(key, 0) for key in self.keys])

    def iter_averaged_weights(self, epochs, compute_step_size, margin=0):
        """Yield the mean of the weights after each update, for every order of the sentences."""
        for orders in itertools.product(itertools.permutations(self.cases), repeat=epochs):
            weights, history = np.zeros(len(self.keys)), []
            for differences, error_counts in itertools.chain(*orders):
                best = (margin * error_counts - differences @ weights).round(6).argmax()
                if differences[best].any():
                    weights = weights + differences[best] * compute_step_size(
                        weights, differences[best], error_counts[best]
                    )
                history.append(weights)
            yield np.mean(history, axis=0)


def compute_min_distance(actual, candidates):
    return min(abs(actual - candidate).max() for candidate in candidates)


@parametrize_template_lines
@pytest.mark.parametrize("margin", [0, 2])
@pytest.mark.parametrize("seed", [0, 1])
def test_perceptron_averages_the_weights_after_each_sentence(lines, margin, seed):
    reference = ReferenceLearner(lines)
    actual = reference.train("perceptron", 3, margin=margin, seed=seed)
    assert (
        compute_min_distance(actual, reference.iter_averaged_weights(3, lambda *_: 1, margin))
        < 1e-4
    )


@parametrize_template_lines
@pytest.mark.parametrize("l2", [0, 16])
def test_mira_takes_minimal_step_that_satisfies_margin(lines, l2):
    def compute_step_size(weights, difference, error_counts):
        return min(
            (error_counts - weights @ difference) / (difference @ difference),
            1 / l2 if l2 else np.inf,
        )

    reference = ReferenceLearner(lines)
    assert (
        compute_min_distance(
            reference.train("mira", 2, l2=l2), reference.iter_averaged_weights(2, compute_step_size)
        )
        < 1e-4
    )


@parametrize_template_lines
def test_ssvm_first_step_follows_loss_augmented_path(lines):
    reference = ReferenceLearner(lines, SENTENCES[:1], GOLD[:1])
    differences, error_counts = reference.cases[0]
    expected, actual = differences[error_counts.argmax()], reference.train("ssvm", 1, margin=1)
    np.testing.assert_allclose(actual / actual.max(), expected / expected.max(), atol=1e-4)


@parametrize_template_lines
def test_ssvm_decays_step_size_and_uses_weighted_average(lines):
    reference, l2 = ReferenceLearner(lines, SENTENCES[:1], GOLD[:1]), 3
    differences, error_counts = reference.cases[0]
    first_step = reference.train("ssvm", 1, l2=l2).max() / differences[error_counts.argmax()].max()
    weights, history = np.zeros(len(reference.keys)), []
    for t in range(5):
        step = 1 / (1 / first_step + l2 * t)
        weights = weights - step * (
            l2 * weights - differences[(error_counts - differences @ weights).round(5).argmax()]
        )
        history.append(weights)
    expected = np.average(history, axis=0, weights=range(1, 6))
    np.testing.assert_allclose(reference.train("ssvm", 5, l2=l2), expected, atol=1e-4)


@parametrize_template_lines
@pytest.mark.parametrize("batch_size", [1, 3])
def test_ssvm_approaches_quadratic_program_optimum(lines, batch_size):
    reference, l2 = ReferenceLearner(lines), 4

    def compute_objective(weights):
        return (
            sum((error_counts - counts @ weights).max() for counts, error_counts in reference.cases)
            + l2 * weights @ weights / 2
        )

    def compute_constraint_slacks(variables):
        """Evaluate the margin constraints. `variables` is 3 slack variables, then the weights."""
        return np.concatenate(
            [
                variables[index] + differences @ variables[3:] - error_counts
                for index, (differences, error_counts) in enumerate(reference.cases)
            ]
        )

    optimum = minimize(
        lambda variables: variables[:3].sum() + l2 * variables[3:] @ variables[3:] / 2,
        np.zeros(3 + len(reference.keys)),
        constraints={"type": "ineq", "fun": compute_constraint_slacks},
    )
    actual = reference.train("ssvm", 300, l2=l2, margin=1, batch_size=batch_size)
    assert compute_objective(actual) == pytest.approx(optimum.fun, rel=0.01)


@pytest.mark.parametrize("algorithm", ["perceptron", "mira", "ssvm"])
@pytest.mark.parametrize("options", [{}, {"batch_size": 7}, {"dense_count": 10_000}])
def test_separable_data_is_learned_in_batches_and_with_sparse_rows(algorithm, options):
    sentences = samples.generate_sentences(0, 200, 9)
    labels = [[word.lower() for word, _, _ in sentence] for sentence in sentences]
    template = tagger.parse_template("U0:%x[0,0]\nU1:%x[0,1]\nB")
    model = tagger.train(sentences, labels, template=template, algorithm=algorithm, **options)
    assert np.mean(np.concatenate(model.tag_many(sentences)) == np.concatenate(labels)) > 0.99


def compute_learning_rates(reference):
    """Return the learning rate of each weight, in a batch of all three sentences."""
    words = [f"U0:{word}" for sentence in SENTENCES for word, _ in sentence]
    return (1 + np.array([words.count(key[0]) for key in reference.keys]) * 2 / 3) ** -0.5


def test_batched_perceptron_uses_extra_margin_and_damping():
    reference = ReferenceLearner(["U0:%x[0,0]"])
    rates, margin = compute_learning_rates(reference), 2 * 2**0.5
    weights, history = np.zeros(len(reference.keys)), []
    for _ in range(4):
        weights = weights + rates * sum(
            differences[(margin * error_counts - differences @ weights).round(5).argmax()]
            for differences, error_counts in reference.cases
        )
        history.append(weights)
    actual = reference.train("perceptron", 4, batch_size=3)
    np.testing.assert_allclose(actual, np.mean(history, axis=0), atol=1e-4)


def test_batched_mira_corrects_largest_margin_violations():
    reference = ReferenceLearner(["U0:%x[0,0]"])
    rates, weights, history = compute_learning_rates(reference), np.zeros(len(reference.keys)), []
    for _ in range(2):
        update = 0
        for differences, error_counts in reference.cases:
            violations = error_counts - differences @ weights
            difference = differences[violations.round(5).argmax()]
            squared_norm = max(1e-9, difference * rates @ difference)
            update += rates * difference * min(1, violations.max() / squared_norm)
        weights = weights + update
        history.append(weights)
    np.testing.assert_allclose(
        reference.train("mira", 2, batch_size=3), np.mean(history, 0), atol=1e-4
    )
