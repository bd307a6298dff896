"""The structured SVM, by averaged subgradient descent. It minimizes

    sum over sentences of max_y (cost(y) + score(y) - score(gold))  +  l2 * sum(w^2) / 2

With n sentences and the step size n / (l2 * (t + t0)), the weights after t steps are the
sum of the updates times that same size, so shrinking them costs nothing.
"""

from collections.abc import Iterator

from tagger.lattice.viterbi import run_viterbi
from tagger.optimizers.online import FeatureDifference, MiniBatch, OnlineLearner, OnlineLoop
from tagger.optimizers.options import MARGIN_OPTIONS, ONLINE_OPTIONS
from tagger.optimizers.problem import Problem, Step

_INITIAL_STEP_SIZE = 0.05  # as a fraction of the margin; sets t0


def fit(problem: Problem) -> Iterator[Step]:
    """Train a structured SVM, yielding a `Step` per iteration."""
    options = problem.options
    sentence_count = len(problem.data.lengths)
    costs = problem.compute_costs(options.margin)
    initial_step_size = _INITIAL_STEP_SIZE * (options.margin or 1)

    def compute_negative_subgradient(batch: MiniBatch) -> FeatureDifference | None:
        max_violation_path = run_viterbi(batch.with_costs(costs))  # argmax of cost(y) + score(y)
        return batch.compute_difference(max_violation_path)

    loop = OnlineLoop(problem, max_batch_size=32, damped=False)  # damping would change the penalty
    return loop.run(
        compute_negative_subgradient,
        scale=lambda seen_count: (
            1 / (1 / initial_step_size + options.l2 * seen_count / sentence_count)
        ),
        averaging_weight=lambda seen_count: seen_count / sentence_count,  # later weights are better
    )


LEARNER = OnlineLearner(
    fit, ONLINE_OPTIONS | MARGIN_OPTIONS | {"l2": 10.0, "margin": 1.0, "max_iter": 20}
)
