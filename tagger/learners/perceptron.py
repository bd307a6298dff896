"""The averaged structured perceptron: w += features(gold) - features(predicted)."""

from collections.abc import Iterator

from tagger.lattice.viterbi import run_viterbi
from tagger.optimizers.online import FeatureDifference, MiniBatch, OnlineLearner, OnlineLoop
from tagger.optimizers.options import MARGIN_OPTIONS, ONLINE_OPTIONS
from tagger.optimizers.problem import Problem, Step


def fit(problem: Problem) -> Iterator[Step]:
    """Train an averaged perceptron, yielding a `Step` per iteration."""
    loop = OnlineLoop(problem, max_batch_size=100)
    costs = problem.compute_costs(problem.options.margin + loop.extra_margin)

    def compute_update(batch: MiniBatch) -> FeatureDifference | None:
        predicted = run_viterbi(batch.with_costs(costs))
        return batch.compute_difference(predicted)  # features(gold) - features(predicted)

    return loop.run(compute_update)


LEARNER = OnlineLearner(fit, ONLINE_OPTIONS | MARGIN_OPTIONS)
