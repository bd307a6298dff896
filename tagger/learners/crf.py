"""The conditional random field: loss = log Z - score(gold), summed over sentences.

With a margin, each gold label's score is first lowered by its cost (softmax-margin). Where labels
are unknown, score(gold) becomes the log of the sum over all paths that agree with the known ones.
"""

from collections.abc import Iterator

import numpy as np

from tagger.arrays import Array
from tagger.lattice.forward_backward import run_forward_backward
from tagger.lattice.lattice import Lattice
from tagger.optimizers.examples import UNKNOWN_LABEL
from tagger.optimizers.likelihood import SmoothLearner, minimize
from tagger.optimizers.options import MARGIN_OPTIONS, SMOOTH_OPTIONS
from tagger.optimizers.problem import Problem, Step


def fit(problem: Problem) -> Iterator[Step]:
    """Train a CRF, yielding a `Step` per iteration."""
    return minimize(problem, compute_crf_loss)


def compute_crf_loss(lattice: Lattice, gold: Array, costs: Array) -> tuple[float, Array, Array]:
    """Return the CRF loss and its gradients for the lattice's scores and transitions.

    `gold` and `costs` are [rows]. Subtracts the costs from the lattice in place.
    """
    if costs.any():
        lattice.apply_costs(np.maximum(gold, 0), costs * (gold != UNKNOWN_LABEL))
    log_partition, marginals, pair_counts, _ = run_forward_backward(lattice, count_pairs=True)
    assert pair_counts is not None
    if gold.min() == UNKNOWN_LABEL:
        is_unknown = gold[:, None] == UNKNOWN_LABEL
        is_consistent = is_unknown | (gold[:, None] == np.arange(marginals.shape[1]))
        constrained = run_forward_backward(lattice.restrict(is_consistent), count_pairs=True)
        loss = (log_partition - constrained.log_partition).sum()
        return float(loss), marginals - constrained.marginals, pair_counts - constrained.pair_counts
    score_indices = lattice.compute_score_indices(gold)
    transition_indices = lattice.compute_transition_indices(gold)
    gold_score = lattice.scores.take(score_indices).sum(dtype=float)
    gold_score += lattice.transitions.take(transition_indices).sum(dtype=float)
    marginals.ravel()[score_indices] -= 1
    gold_pair_counts = np.bincount(transition_indices, minlength=pair_counts.size)
    pair_counts -= gold_pair_counts.reshape(pair_counts.shape)
    return float(log_partition.sum() - gold_score), marginals, pair_counts


LEARNER = SmoothLearner(fit, SMOOTH_OPTIONS | MARGIN_OPTIONS | {"unknown_label": None})
