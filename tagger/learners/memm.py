"""The maximum-entropy Markov model: loss = -sum_t log P(gold_t | gold_{t-1}), softmax by token."""

from collections.abc import Iterator

import numpy as np
lazy from scipy.sparse import csc_array

from tagger.arrays import Array
from tagger.lattice.forward_backward import compute_shifted_exp
from tagger.lattice.lattice import Lattice
from tagger.optimizers.likelihood import SmoothLearner, minimize
from tagger.optimizers.options import MARGIN_OPTIONS, SMOOTH_OPTIONS
from tagger.optimizers.problem import Problem, Step


def fit(problem: Problem) -> Iterator[Step]:
    """Train a MEMM, yielding a `Step` per iteration."""
    return minimize(problem, compute_memm_loss, local=True)


def compute_memm_loss(lattice: Lattice, gold: Array, costs: Array) -> tuple[float, Array, Array]:
    """Return the MEMM loss and its gradients for the lattice's scores and transitions.

    `gold` and `costs` are [rows]. Overwrites the lattice's scores.
    """
    scores = lattice.scores
    non_first_rows = lattice.packing.non_first_rows
    label_count = scores.shape[1]
    if costs.any():
        lattice.apply_costs(gold, costs)
    outgoing = lattice.transitions.reshape(-1, label_count)
    outgoing_rows = lattice.compute_transition_indices(gold) // label_count
    scores[non_first_rows] += outgoing.take(outgoing_rows, axis=0)

    score_indices = lattice.compute_score_indices(gold)
    gold_scores = scores.take(score_indices)
    residuals, shifts = compute_shifted_exp(scores, min_row_max=gold_scores.min())
    sums = residuals @ np.ones(label_count, scores.dtype)
    loss = (np.log(sums, dtype=float) + shifts - gold_scores).sum()
    residuals /= sums[:, None]
    residuals.ravel()[score_indices] -= 1
    pair_count = len(outgoing_rows)
    ones = np.ones(pair_count, scores.dtype)
    column_offsets = np.arange(pair_count + 1)
    incidence = csc_array((ones, outgoing_rows, column_offsets), shape=(len(outgoing), pair_count))
    return float(loss), residuals, incidence @ residuals[non_first_rows]


LEARNER = SmoothLearner(fit, SMOOTH_OPTIONS | MARGIN_OPTIONS)
