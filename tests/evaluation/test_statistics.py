"""Confidence intervals, significance tests and calibration error."""

import itertools

import numpy as np
import pytest

from tagger.evaluation.statistics import (
    compute_bootstrap_interval,
    compute_calibration_error,
    compute_paired_p_value,
    measure_calibration,
)


def compute_f1(counts):
    gold, predicted, correct = counts.sum(axis=0)
    return 2 * correct / (gold + predicted)


def generate_system_counts(sentence_count):
    rng = np.random.default_rng(3)
    gold = rng.integers(1, 5, sentence_count)
    correct = rng.binomial(gold, 0.8), rng.binomial(gold, 0.6)
    return [np.stack([gold, c + rng.integers(0, 2, sentence_count), c], axis=1) for c in correct]


def test_bootstrap_interval_matches_direct_resampling():
    system, baseline = generate_system_counts(200)
    draws = np.random.default_rng(4).integers(0, 200, (4000, 200))
    scores = np.array([[compute_f1(system[draw]), compute_f1(baseline[draw])] for draw in draws])
    expected_interval, expected_difference = np.percentile(
        [scores[:, 0], scores @ [1, -1]], [2.5, 97.5], axis=1
    ).T
    assert compute_bootstrap_interval(system) == pytest.approx(expected_interval, abs=0.005)
    assert compute_bootstrap_interval(system, baseline) == pytest.approx(
        expected_difference, abs=0.005
    )
    assert compute_bootstrap_interval(system, system) == [0, 0]
    assert compute_bootstrap_interval(system[:9]) is None


def test_p_value_matches_the_exact_permutation_test():
    system, baseline = generate_system_counts(10)
    swaps = np.array(list(itertools.product([False, True], repeat=10)))[:, :, None]
    differences = [
        abs(compute_f1(np.where(s, baseline, system)) - compute_f1(np.where(s, system, baseline)))
        for s in swaps
    ]
    exact = np.mean(np.array(differences) >= differences[0] - 1e-12)
    assert 0.01 < exact < 0.9
    assert compute_paired_p_value(system, baseline) == pytest.approx(exact, abs=0.004)
    assert compute_paired_p_value(system, system) == 1
    assert compute_paired_p_value(*generate_system_counts(500)) == 1e-4


def test_calibration_matches_worked_example():
    probabilities, correct = np.array([1, 0.9, 0.25, 0.21]), np.array([True, False, True, False])
    assert compute_calibration_error(probabilities, correct) == pytest.approx((0.9 + 0.54) / 4)
    bins = [list(item.values()) for item in measure_calibration(probabilities, correct)["bins"]]
    assert np.allclose(bins, [[2, 0.23, 0.5], [2, 0.95, 0.5]])
    assert compute_calibration_error(probabilities[:0], correct[:0]) == 0
