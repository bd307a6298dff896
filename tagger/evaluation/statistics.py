"""Confidence intervals and significance tests for scores, and calibration of probabilities.

`counts` is [sentences, 3]: the gold, predicted and correct items of each sentence. Sentences with
equal counts are interchangeable, so a resampling round only draws a multiplicity for each unique
row. Its cost does not depend on the size of the corpus.
"""

from typing import Any

import numpy as np

from tagger.arrays import Array

MIN_SENTENCES = 10  # with fewer, a bootstrap interval is far too narrow
BOOTSTRAP_ROUNDS = 1000
PERMUTATION_ROUNDS = 9999
CALIBRATION_BINS = 10
_SEED = 0
_TIE_TOLERANCE = 1e-12


def compute_bootstrap_interval(
    counts: Array, baseline_counts: Array | None = None
) -> list[float] | None:
    """Compute the 95% percentile interval of the score, or of its difference from a baseline's.

    Returns None for fewer than `MIN_SENTENCES` sentences.
    """
    sentence_count = len(counts)
    if sentence_count < MIN_SENTENCES:
        return None
    rows = counts if baseline_counts is None else np.hstack([counts, baseline_counts])
    unique_rows, frequencies = _count_unique_rows(rows)
    rng = np.random.default_rng(_SEED)
    multiplicities = rng.multinomial(sentence_count, frequencies / sentence_count, BOOTSTRAP_ROUNDS)
    totals = multiplicities @ unique_rows
    scores = _compute_f1(totals[:, :3])
    if baseline_counts is not None:
        scores -= _compute_f1(totals[:, 3:])
    tail_size = BOOTSTRAP_ROUNDS // 40  # 2.5%
    return np.sort(scores)[[tail_size, -1 - tail_size]].tolist()


def compute_paired_p_value(counts: Array, baseline_counts: Array) -> float:
    """Compute the two-sided p-value of the score difference by approximate randomization.

    Each round swaps the two systems' counts in each sentence with probability 0.5.
    """
    unique_differences, frequencies = _count_unique_rows(baseline_counts - counts)
    rng = np.random.default_rng(_SEED)
    swap_counts = rng.binomial(frequencies, 0.5, (PERMUTATION_ROUNDS, len(frequencies)))
    shifts = swap_counts @ unique_differences
    totals = counts.sum(axis=0)
    baseline_totals = baseline_counts.sum(axis=0)
    observed = abs(_compute_f1(totals) - _compute_f1(baseline_totals))
    permuted = abs(_compute_f1(totals + shifts) - _compute_f1(baseline_totals - shifts))
    extreme_count = int((permuted >= observed - _TIE_TOLERANCE).sum())
    return (1 + extreme_count) / (1 + PERMUTATION_ROUNDS)


def _count_unique_rows(rows: Array) -> tuple[Array, Array]:
    """Return the unique rows and their frequencies."""
    rows = rows[np.lexsort(rows.T)]
    differs_from_previous = (rows[1:] != rows[:-1]).any(axis=1)
    run_starts = np.concatenate([[True], differs_from_previous]).nonzero()[0]
    return rows[run_starts], np.diff(run_starts, append=len(rows))


def _compute_f1(counts: Array) -> Array:
    """Compute F1 along the last axis. For token counts, gold equals predicted: F1 is accuracy."""
    correct_counts: Array = counts[..., 2]
    total_counts: Array = counts[..., 0] + counts[..., 1]
    return 2 * correct_counts / np.maximum(total_counts, 1)


def measure_calibration(probabilities: Array, is_correct: Array) -> dict[str, Any]:
    """Measure the expected calibration error, and the statistics of each non-empty bin.

    Predictions are grouped by probability into bins of equal width. The error is the mean over
    predictions of |mean probability - accuracy| in their bin, or 0 if there are no predictions.
    """
    bin_ids = np.minimum((probabilities * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    sizes = np.bincount(bin_ids)
    probability_sums = np.bincount(bin_ids, probabilities)
    correct_counts = np.bincount(bin_ids, is_correct)
    rows = zip(sizes.tolist(), probability_sums.tolist(), correct_counts.tolist(), strict=True)
    bins = [
        {"answers": size, "probability": probability_sum / size, "accuracy": correct_count / size}
        for size, probability_sum, correct_count in rows
        if size
    ]
    error = float(abs(probability_sums - correct_counts).sum()) / max(len(bin_ids), 1)
    return {"error": error, "bins": bins}


def compute_calibration_error(probabilities: Array, is_correct: Array) -> float:
    """Compute the expected calibration error, as `measure_calibration` defines it."""
    return measure_calibration(probabilities, is_correct)["error"]
