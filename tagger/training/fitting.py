"""The fitting stage: running a learner on a `TrainingPlan`."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, NamedTuple, cast

import numpy as np

from tagger.arrays import Array
from tagger.features.groups import map_by_order
from tagger.labels.schemes import OUTSIDE
from tagger.optimizers.problem import Problem, Step
from tagger.training.early_stopping import DevEvaluator, EarlyStopping
from tagger.training.planning import TrainingPlan
from tagger.weights.table import WeightTable
from tagger.weights.weights import Weights


class Progress(NamedTuple):
    """The metrics of one iteration, which `on_progress` receives."""

    iteration: int
    objective: float | None
    errors: int | None  # mislabelled tokens in this epoch
    dev: float | None  # F1 for spans, otherwise accuracy
    is_preliminary: bool = False  # whether it is part of the fit without the calibration split
    stage: str | None = None  # the name of a layer or of an auxiliary fit

    def format_metrics(self) -> str:
        """Return the available metrics as one line."""
        metrics = {"objective": self.objective, "errors": self.errors, "dev": self.dev}
        return ", ".join(
            f"{name} {value:.6g}" for name, value in metrics.items() if value is not None
        )

    def to_json(self) -> dict[str, Any]:
        """Return the entry for the `--log` file, without the unavailable metrics."""
        entry = {
            "iteration": self.iteration,
            "objective": self.objective,
            "errors": self.errors,
            "dev": self.dev,
            "rough": self.is_preliminary,
            "stage": self.stage,
        }
        return {key: value for key, value in entry.items() if value is not None}


ProgressCallback = Callable[[Progress], None] | None


def report_under_stage(on_progress: ProgressCallback, stage: str) -> ProgressCallback:
    """Return a callback that passes each `Progress` to `on_progress` with this `stage`."""
    if on_progress is None:
        return None
    return lambda progress: on_progress(progress._replace(stage=stage))


class FitResult(NamedTuple):
    """The selected weights: the last ones, or with dev data, the best."""

    weights: Weights
    objective: float | None  # at `weights`
    dev_score: float | None  # of `weights`
    selected_iteration: int
    iteration_count: int
    stop_reason: str | None
    preliminary_weights: Weights | None  # fitted without the calibration split
    is_interrupted: bool


def fit_weights(
    plan: TrainingPlan,
    is_withheld: Array | None,
    dev_evaluator: DevEvaluator | None,
    on_progress: ProgressCallback,
) -> FitResult:
    """Run the learner until it converges, early stopping ends it, or the user interrupts it.

    `is_withheld` is [sentences]: those that a preliminary fit leaves out. A `KeyboardInterrupt`
    propagates only before the first iteration is complete.
    """
    early_stopping = EarlyStopping(plan.job.options.patience)
    selected_step = preliminary_weights = stop_reason = None
    iteration_count = 0
    is_interrupted = False
    try:
        steps = cast(Generator[Step], plan.job.learner.fit(build_problem(plan, is_withheld)))
        with closing(steps):
            for step in steps:
                dev_score = None
                if dev_evaluator is None:
                    selected_step = step
                else:
                    weights = step.get_weights()
                    dev_score = dev_evaluator.evaluate(weights)
                    if dev_score >= early_stopping.best_score:
                        selected_step = _copy_step(step, weights)
                    early_stopping = early_stopping.with_score(step.iteration, dev_score)
                iteration_count = step.iteration
                stop_reason = step.stop_reason
                if on_progress:
                    on_progress(_build_progress(step, dev_score))
                if step.is_preliminary and step.stop_reason:
                    preliminary_weights = _copy_weights(step.get_weights())
                if dev_evaluator and (reason := early_stopping.get_stop_reason(step.iteration)):
                    stop_reason = reason
                    break
    except KeyboardInterrupt:
        if selected_step is None:
            raise
        is_interrupted = True
    assert selected_step is not None  # every learner yields a step
    return FitResult(
        weights=selected_step.get_weights(),
        objective=selected_step.objective,
        dev_score=early_stopping.best_score if dev_evaluator else None,
        selected_iteration=selected_step.iteration,
        iteration_count=iteration_count,
        stop_reason=stop_reason,
        preliminary_weights=preliminary_weights,
        is_interrupted=is_interrupted,
    )


def build_problem(plan: TrainingPlan, is_withheld: Array | None = None) -> Problem:
    """Return the learner's input. `is_withheld` is as in `fit_weights`."""
    job = plan.job
    initial_weights = np.broadcast_to(np.float32(0), plan.layout.size)  # takes no memory
    prior = None
    if plan.warm_start:
        initial_weights = plan.warm_start.initial.build_weights(plan.plans)
        if plan.warm_start.origin:
            prior = plan.warm_start.origin.build_prior(plan.plans, job, plan.source.sample)
    if is_withheld is None:
        is_withheld = np.zeros(len(plan.data.lengths), bool)
    counts = map_by_order(lambda table_plan: table_plan.counts, plan.plans)
    is_outside = np.array([label == OUTSIDE for label in job.label_encoder.model_labels])
    return Problem(
        plan.data, plan.layout, job.options, initial_weights, counts, is_outside, is_withheld, prior
    )


def _build_progress(step: Step, dev_score: float | None) -> Progress:
    return Progress(step.iteration, step.objective, step.errors, dev_score, step.is_preliminary)


def _copy_step(step: Step, weights: Weights) -> Step:
    """Return `step` with a copy of its `weights`, which stays valid when the learner continues."""
    snapshot = _copy_weights(weights)
    return step._replace(get_weights=lambda: snapshot)


def _copy_weights(weights: Weights) -> Weights:
    """Copy the values of a learner's weights, and share their sparsity patterns."""
    tables = map_by_order(
        lambda table: WeightTable(table.pattern, table.weights.copy()), weights.tables
    )
    return weights._replace(unary=tables.unary, pairwise=tables.pairwise)
