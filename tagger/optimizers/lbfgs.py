"""L-BFGS for loss(w) + l2 * sum(w^2) / 2 + l1 * sum(|w|); with l1 it is OWL-QN.

It works on u = w / scale, which preconditions it. The two-loop recursion runs on the history's
dot products, so that an iteration reads the history itself only twice. Vectors are handled in fixed
blocks, which fit the cache, spread over threads and are summed in float64.
Products use `dot`, since `@` holds the GIL when its result is small.

The history only shapes the next direction, so it is quantized to int16. Weights, gradients and
the objective keep their precision.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tagger.arrays import Array
from tagger.optimizers.examples import Loss
from tagger.parallel import ThreadPool

_HISTORY_SIZE = 5
WORK_VECTOR_COUNT = _HISTORY_SIZE + 5  # the number of weight-sized vectors in memory
_BLOCK_SIZE = 1 << 17
_SUFFICIENT_DECREASE = 1e-4
_MAX_LINE_SEARCH_STEPS = 25
_MAX_QUANTIZED = (1 << 15) - 2  # so that rounding cannot overflow
_MIN_MAGNITUDE = 1e-30


class _Block:
    """One slice of the vectors, with its part of the history.

    Row 2i is a past step s_i and row 2i + 1 its change of gradient, y_i. Row r stands for
    `quantized[r] * scales[r]`.
    """

    def __init__(self, start: int, size: int) -> None:
        self.indices = slice(start, start + size)
        self.quantized = np.zeros((2 * _HISTORY_SIZE, size), np.int16)
        self.scales = np.zeros(2 * _HISTORY_SIZE)

    def write(self, row: int, values: Array) -> None:
        """Quantize `values` into a history row, rounding toward zero so that no sign flips."""
        magnitude = max(float(values.max()), -float(values.min()), _MIN_MAGNITUDE)
        self.scales[row] = magnitude / _MAX_QUANTIZED
        self.quantized[row] = values * (_MAX_QUANTIZED / magnitude)


class Lbfgs:
    """Minimizes a penalized loss from the weights `start`, with the preconditioner `scale`."""

    def __init__(
        self, start: Array, scale: Array, l2: float, l1: float, threads: ThreadPool
    ) -> None:
        self.scale, self.l2, self.l1, self.threads = scale, l2, l1, threads
        offsets = range(0, len(start), _BLOCK_SIZE)
        self.blocks = [_Block(offset, min(_BLOCK_SIZE, len(start) - offset)) for offset in offsets]
        self.weights = start.copy()  # the last accepted point
        self.trial = np.empty_like(start)
        self.trial_gradient = np.empty_like(start)  # by w, without the L1 term
        self.gradient = np.zeros_like(start)  # by u, without the L1 term
        self.pseudo_gradient = np.zeros_like(start) if l1 else self.gradient  # with L1
        self.slot = 0  # the i of the step being taken; its row s_i holds the direction
        self.used_rows = 2  # rows that have been written
        self.valid_slots: list[int] = []  # the usable i, oldest first
        # History . y_i, where i is the newer.
        self.products = np.zeros((2 * _HISTORY_SIZE, _HISTORY_SIZE))
        self.projections = np.zeros(2 * _HISTORY_SIZE)  # history . pseudo_gradient

    def start(self, loss: Loss) -> float:
        """Set the loss and return the objective. The history of a previous loss is retained."""
        self.loss = loss
        self._allocate_slot()
        self.objective = self._evaluate(0.0)
        self._accept_step(0.0)
        return self.objective

    def take_step(self) -> bool:
        """Take one step. Return False if no step lowers the objective."""
        result = self._run_line_search(self.objective)
        if not result and self.valid_slots:
            self.valid_slots.clear()  # retry with steepest descent
            result = self._run_line_search(self.objective)
        if result:
            step, self.objective = result
            self._accept_step(step)
        return bool(result)

    def _run_line_search(self, objective: float) -> tuple[float, float] | None:
        """Backtrack to a step with sufficient decrease; return it and its objective, or None."""
        slope = self._choose_direction()
        if not slope < 0:
            return None
        # The objective cannot fall below 0, so a step that predicts a larger decrease is too long.
        step = min(1.0, objective / -slope)
        for _ in range(_MAX_LINE_SEARCH_STEPS):
            if -slope * step < np.finfo(self.weights.dtype).eps * abs(objective) / 16:
                break  # any decrease would be below the rounding error
            value = self._evaluate(step)
            if value < objective + _SUFFICIENT_DECREASE * step * slope:
                return step, value
            # The minimum of the interpolating parabola, clipped to [0.1, 0.5] of the step.
            shrink = -slope * step / (2 * (value - objective - slope * step))
            step *= min(0.5, shrink) if shrink > 0.1 else 0.1
        return None

    def _choose_direction(self) -> float:
        """Store the direction -H @ pseudo_gradient, and return the slope along it."""
        coefficients, gamma = self._run_two_loop_recursion()
        self._allocate_slot()

        def write_direction(block: _Block) -> float:
            pseudo_gradient, row = self.pseudo_gradient[block.indices], 2 * self.slot
            scaled_coefficients = (-coefficients * block.scales)[: self.used_rows].astype(
                pseudo_gradient.dtype
            )
            direction = scaled_coefficients.dot(
                block.quantized[: self.used_rows].astype(pseudo_gradient.dtype)
            )
            direction -= gamma * pseudo_gradient
            if self.l1:  # a weight leaves zero only in a descent direction
                direction *= (self.weights[block.indices] != 0) | (direction * pseudo_gradient < 0)
            block.write(row, direction)
            return float(direction.dot(pseudo_gradient))

        return self._sum_over_blocks(write_direction)

    def _allocate_slot(self) -> None:
        free = sorted(set(range(_HISTORY_SIZE)) - set(self.valid_slots))
        self.slot = free[0] if free else self.valid_slots.pop(0)
        self.used_rows = max(self.used_rows, 2 * self.slot + 2)

    def _run_two_loop_recursion(self) -> tuple[Array, float]:
        """Return (coefficients, gamma) such that H @ g = gamma * g + coefficients @ history."""
        coefficients = np.zeros(2 * _HISTORY_SIZE)
        if not self.valid_slots:
            return coefficients, 1.0
        order = np.array(self.valid_slots)
        sy = np.triu(self.products[2 * order][:, order])
        yy = np.triu(self.products[2 * order + 1][:, order])
        yy += np.triu(yy, 1).T
        gamma = float(sy[-1, -1] / yy[-1, -1])
        # Each loop is a triangular system.
        alphas = np.linalg.solve(sy, self.projections[2 * order])
        residual = gamma * (self.projections[2 * order + 1] - yy @ alphas)
        coefficients[2 * order] = np.linalg.solve(sy.T, sy.diagonal() * alphas - residual)
        coefficients[2 * order + 1] = -gamma * alphas
        return coefficients, gamma

    def _evaluate(self, step: float) -> float:
        """Compute the trial point at `step` and its gradient, and return its objective."""

        def compute_trial_point(block: _Block) -> float:
            weights, trial, row = (
                self.weights[block.indices],
                self.trial[block.indices],
                2 * self.slot,
            )
            trial[:] = block.quantized[row]
            trial *= step * block.scales.item(row)
            trial *= self.scale[block.indices]
            trial += weights
            if self.l1:  # a weight stops at zero rather than cross it
                trial *= trial * weights >= 0
            np.multiply(trial, self.l2, out=self.trial_gradient[block.indices])
            penalty = self.l2 * float(trial.dot(trial)) / 2
            return penalty + self.l1 * float(abs(trial).sum()) if self.l1 else penalty

        return self._sum_over_blocks(compute_trial_point) + self.loss(
            self.trial, self.trial_gradient
        )

    def _accept_step(self, step: float) -> None:
        """Move to the trial point, and add the step to the history if its curvature is positive."""
        slot = self.slot

        def update_history(block: _Block) -> Array:
            indices = block.indices
            gradient, scale, trial = (
                self.gradient[indices],
                self.scale[indices],
                self.trial[indices],
            )
            new_gradient = self.trial_gradient[indices]
            new_gradient *= scale
            block.write(2 * slot + 1, new_gradient - gradient)
            gradient[:] = new_gradient
            if self.l1:
                block.write(2 * slot, (trial - self.weights[indices]) / scale)
                self.pseudo_gradient[indices] = _compute_min_norm_subgradient(
                    trial, gradient, self.l1 * scale
                )
            else:
                block.scales[2 * slot] *= step
            quantized, scales = block.quantized[: self.used_rows].astype(trial.dtype), block.scales
            change_products = quantized.dot(quantized[2 * slot + 1]) * scales[2 * slot + 1]
            return (
                np.array([change_products, quantized.dot(self.pseudo_gradient[indices])])
                * scales[: self.used_rows]
            )

        self.products[: self.used_rows, slot], self.projections[: self.used_rows] = (
            self._sum_over_blocks(update_history)
        )
        self.weights, self.trial = self.trial, self.weights
        if self.products[2 * slot, slot] > 0 and self.products[2 * slot + 1, slot] > 0:
            self.valid_slots.append(slot)

    def _sum_over_blocks(self, function: Callable[[_Block], Any]) -> Any:
        return sum(self.threads.map_chunked(function, self.blocks))


def _compute_min_norm_subgradient(weights: Array, gradient: Array, penalty: Array) -> Array:
    at_zero = np.minimum(np.maximum(-gradient, -penalty), penalty)
    at_zero *= weights == 0
    return gradient + np.sign(weights) * penalty + at_zero
