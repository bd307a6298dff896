"""Transition scores, together with the matrices that inference derives from them."""

from collections.abc import Callable, Hashable
from functools import cache, cached_property

import numpy as np

from tagger.arrays import Array
lazy from tagger.lattice.max_plus import MaxPlusProduct

MAX_SAFE_EXPONENT = 60  # exp of this, times the number of labels, fits in float32
_MAX_CACHED_VARIANTS = 4


class Transitions:
    """[contexts, L, L] transition scores that own their derived matrices.

    Each derived matrix is computed on first use. A model whose transitions do not depend on the
    tokens shares one instance between all calls, so `scores` must not change once it is in use.
    Concurrent threads may compute the same matrix; the results are equal, so there is no lock.
    """

    def __init__(self, scores: Array) -> None:
        self.scores = scores  # [contexts, previous label, next label]
        self._variants: dict[Hashable, Transitions] = {}

    @cached_property
    def incoming(self) -> Array:
        """[contexts, next label, previous label]: the contiguous transpose of `scores`."""
        return self.scores.transpose(0, 2, 1).copy()

    @cached_property
    def max_plus(self) -> MaxPlusProduct:
        """The Viterbi step for the first context's matrix."""
        return MaxPlusProduct(self.scores[0])

    @cached_property
    def log_scale(self) -> float:
        """The constant that `get_factors` subtracts from `scores` to prevent overflow."""
        return max(float(self.scores.max()), -MAX_SAFE_EXPONENT)

    def get_factors(self, dtype: np.dtype) -> Transitions:
        """Return exp(scores - log_scale), raised to a floor that suits sums in `dtype`.

        With the floor no path is lost to underflow. Forward-backward detects a sentence that
        depends on the floor by its very large backward values.
        """

        def compute_factors() -> Array:
            min_scale = get_min_safe_scale(dtype)
            return np.maximum(np.exp(self.scores - self.log_scale), min_scale * min_scale)

        return self.derive(("factors", dtype), compute_factors)

    def multiply(self, factor: float) -> Transitions:
        """Return the transitions with every score multiplied by `factor`."""
        return self.derive(("multiply", factor), lambda: self.scores * factor)

    def astype(self, dtype: type) -> Transitions:
        """Return the transitions with scores of `dtype`."""
        if self.scores.dtype == dtype:
            return self
        return self.derive(("astype", dtype), lambda: self.scores.astype(dtype))

    def derive(self, key: Hashable, compute_scores: Callable[[], Array]) -> Transitions:
        """Return `Transitions(compute_scores())`, cached under `key` in a bounded cache."""
        variant = self._variants.get(key)
        if variant is None:
            if len(self._variants) >= _MAX_CACHED_VARIANTS:
                self._variants.clear()
            variant = self._variants[key] = Transitions(compute_scores())
        return variant


@cache
def get_min_safe_scale(dtype: np.dtype) -> np.floating:
    """Return the smallest normalizer whose square is still far above underflow in `dtype`."""
    return np.finfo(dtype).tiny ** 0.4
