"""Fitting a smooth loss, by L-BFGS or Adagrad: what the CRF and the MEMM share."""

from collections.abc import Iterator
from functools import partial

import numpy as np
lazy from threadpoolctl import threadpool_limits

from tagger.arrays import Array
from tagger.features.groups import ByOrder
from tagger.optimizers.examples import Loss, SentenceLoss
from tagger.optimizers.lbfgs import WORK_VECTOR_COUNT, Lbfgs
from tagger.optimizers.options import TrainingOptions
from tagger.optimizers.problem import DensityPolicy, Learner, Problem, Step
from tagger.parallel import ThreadPool, retain_freed_memory
from tagger.weights.weights import Weights
lazy from tagger.optimizers.adagrad import run_adagrad
lazy from tagger.optimizers.shards import ShardedLoss

_DENSITY = DensityPolicy(min_count=5, budget=6_000_000)
# The capabilities and requirements of every learner that calls `minimize`.
SmoothLearner = partial(
    Learner,
    density=ByOrder(_DENSITY, _DENSITY),
    work_vector_count=WORK_VECTOR_COUNT + 1,
    has_probabilities=True,
    supports_cluster=True,
)

_CONVERGENCE_WINDOW = 5  # iterations over which the decrease of the objective is averaged
_PRELIMINARY_TOLERANCE = 0.015
# The preconditioner's constants were chosen on chunking, POS and NER training sets.
_POWER, _POWER_WITH_MARGIN = 0.5, 0.65
_LABEL_COEFFICIENT, _FEATURE_COEFFICIENT = 0.09, 0.0012
_PAIRWISE_FACTOR = 0.3
_MIN_PENALTY = 0.1


def minimize(problem: Problem, sentence_loss: SentenceLoss, local: bool = False) -> Iterator[Step]:
    """Minimize `sentence_loss` plus the penalties, yielding each `Step`.

    `local` selects the locally normalized weights of a MEMM.
    """
    retain_freed_memory()
    with threadpool_limits(1):
        optimizer = {"lbfgs": _run_lbfgs, "adagrad": run_adagrad}[problem.options.optimiser]
        yield from optimizer(problem, sentence_loss, local)


def _run_lbfgs(problem: Problem, sentence_loss: SentenceLoss, local: bool) -> Iterator[Step]:
    layout, options = problem.layout, problem.options
    make_loss = partial(ShardedLoss, layout, sentence_loss, problem.compute_costs(options.margin))
    with (
        problem.data.create_loss(make_loss, problem.is_calibration, options.threads) as data_loss,
        ThreadPool(options.threads) as threads,
    ):
        transform = _Reparameterization(problem)
        gradient = np.zeros_like(problem.initial_weights)
        loss_at_zero = data_loss(np.zeros_like(gradient), gradient)
        scale = transform.convert_curvatures(
            _estimate_curvatures(problem, gradient), _get_penalty(options)
        )
        scale **= -0.5
        optimizer = Lbfgs(transform.start, scale, options.l2, options.l1, threads)

        def get_weights() -> Weights:
            vector = transform.to_weights(optimizer.weights)
            return layout.to_weights(vector, is_locally_normalized=local)

        step = Step(0, get_weights)
        if problem.is_calibration.any():
            tolerance = max(options.tolerance, _PRELIMINARY_TOLERANCE)

            def compute_preliminary_loss(weights: Array, gradient: Array) -> float:
                return data_loss(weights, gradient, True)  # excludes the calibration sentences

            preliminary_loss = transform.wrap_loss(compute_preliminary_loss)
            preliminary_steps = _iterate_until_converged(
                optimizer, preliminary_loss, loss_at_zero, step, tolerance, options.max_iter // 2
            )
            for step in preliminary_steps:
                yield step._replace(is_preliminary=True)
        yield from _iterate_until_converged(
            optimizer,
            transform.wrap_loss(data_loss),
            loss_at_zero,
            step,
            options.tolerance,
            options.max_iter,
        )


class _Reparameterization:
    """Maps the optimizer's variables u, with uniform penalties, to w = mean + u * prior_std."""

    def __init__(self, problem: Problem) -> None:
        self.prior = problem.prior
        self.start = problem.initial_weights
        if self.prior:
            self.prior_std = self.prior.precision**-0.5
            self.start = (self.start - self.prior.mean) / self.prior_std

    def to_weights(self, variables: Array) -> Array:
        """Convert the optimizer's variables to weights."""
        return self.prior.mean + variables * self.prior_std if self.prior else variables

    def convert_curvatures(self, loss_curvatures: Array, penalty: float) -> Array:
        """Convert the loss's relative curvatures, in place, to the objective's curvatures in u."""
        if self.prior:
            loss_curvatures *= self.prior_std**2
        loss_curvatures += 1
        loss_curvatures *= penalty
        return loss_curvatures

    def wrap_loss(self, loss: Loss) -> Loss:
        """Wrap a loss of the weights as a loss of the variables."""

        def compute_loss(variables: Array, gradient: Array) -> float:
            weight_gradient = np.zeros_like(gradient)
            value = loss(self.to_weights(variables), weight_gradient)
            gradient += weight_gradient * self.prior_std
            return value

        return compute_loss if self.prior else loss


def _get_penalty(options: TrainingOptions) -> float:
    return max(options.l2, options.l1, _MIN_PENALTY)


def _iterate_until_converged(
    optimizer: Lbfgs,
    loss: Loss,
    loss_at_zero: float,
    step: Step,
    tolerance: float,
    max_iteration: int,
) -> Iterator[Step]:
    """Continue from `step` until convergence or `max_iteration`, yielding each iteration."""
    objectives = [optimizer.start(loss)]
    step = step._replace(objective=optimizer.objective, stop_reason=None)
    while not step.stop_reason:
        if optimizer.take_step():
            objectives.append(optimizer.objective)
            step = step._replace(iteration=step.iteration + 1, objective=optimizer.objective)
            decrease = objectives[-1 - _CONVERGENCE_WINDOW :][0] - objectives[-1]
            # A slow start is not convergence: the decrease must be small relative to the total.
            threshold = min(
                tolerance * _CONVERGENCE_WINDOW * objectives[-1],
                abs(loss_at_zero - objectives[-1]) / 10,
            )
            if len(objectives) > _CONVERGENCE_WINDOW and decrease <= threshold:
                reason = f"the objective fell by less than {tolerance:g} of itself an iteration"
                step = step._replace(stop_reason=reason)
            elif step.iteration >= max_iteration:
                step = step._replace(stop_reason="the iteration limit was reached")
        else:
            step = step._replace(stop_reason="no step lowers the objective further")
        yield step


def _estimate_curvatures(problem: Problem, gradient_at_zero: Array) -> Array:
    """Estimate the loss's diagonal curvature relative to the penalty's, as a preconditioner.

    The true curvature grows with how often a feature occurs with a label. But features overlap,
    and along their differences only the penalty curves the objective. About the square root of
    the count converges twice as fast as either extreme. A margin keeps more tokens active.
    The result overwrites `gradient_at_zero`.
    """
    options, layout = problem.options, problem.layout
    penalty = _get_penalty(options)
    power = _POWER_WITH_MARGIN if options.margin else _POWER
    tables = zip(
        layout.split(gradient_at_zero),
        layout,
        problem.counts,
        ByOrder(1, _PAIRWISE_FACTOR),
        strict=True,
    )
    for curvatures, table, feature_counts, factor in tables:
        counts, squares, dense_occurrences = np.array(feature_counts, curvatures.dtype)
        rms_values = np.sqrt(squares / np.maximum(counts, 1))  # of the feature's values
        # At zero all labels are equally likely, so the gradient is count / L - gold count.
        curvatures -= table.broadcast_rows(
            counts * rms_values / table.width * (dense_occurrences == 0)
        )
        np.abs(curvatures, out=curvatures)
        curvatures **= power
        curvatures *= table.broadcast_rows(
            factor * rms_values ** (2 - power) * (_LABEL_COEFFICIENT / penalty) ** power
        )
        curvatures += table.broadcast_rows(
            factor * rms_values**2 * (_FEATURE_COEFFICIENT * counts / penalty) ** power
        )
    return gradient_at_zero
