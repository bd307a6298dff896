"""Averaged MIRA: the smallest update by which the gold path wins by its number of wrong tokens.

With d = features(gold) - features(predicted):

    w += d * min(1 / l2, (wrong tokens + score(predicted) - score(gold)) / |d|^2)
"""

from collections.abc import Iterator

import numpy as np

from tagger.lattice.viterbi import run_viterbi
from tagger.optimizers.online import FeatureDifference, MiniBatch, OnlineLearner, OnlineLoop
from tagger.optimizers.options import ONLINE_OPTIONS
from tagger.optimizers.problem import Problem, Step


def fit(problem: Problem) -> Iterator[Step]:
    """Train with averaged MIRA, yielding a `Step` per iteration."""
    loop = OnlineLoop(problem, max_batch_size=32)
    max_step_size = 1 / problem.options.l2 if problem.options.l2 else np.inf
    # With an extra margin, decoding is cost-augmented to find the largest margin violation.
    costs = np.full(len(problem.is_outside), bool(loop.extra_margin))

    def compute_update(batch: MiniBatch) -> FeatureDifference | None:
        predicted = run_viterbi(batch.with_costs(costs))
        if not (difference := batch.compute_difference(predicted)):
            return None
        score_gaps = batch.lattice.score_path(predicted) - batch.lattice.score_path(batch.gold)
        squared_norms = difference.compute_squared_norms()
        violations = difference.errors + score_gaps
        step_sizes = np.zeros_like(score_gaps)
        np.divide(violations, squared_norms, out=step_sizes, where=squared_norms > 0)
        return difference.scale(np.minimum(step_sizes, max_step_size))

    return loop.run(compute_update)


LEARNER = OnlineLearner(fit, ONLINE_OPTIONS | {"l2": 1.0})
