"""The interface between dense feature values and the weights, optimizers and scoring."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from tagger.arrays import Array

# Given n, returns n dropout multipliers: 0 for a dropped value, and 1 / P(keep) for the others.
type DropoutSampler = Callable[[int], Array]


class DenseBlock(Protocol):
    """An immutable [tokens, features] matrix X of feature values, in any internal representation.

    With [features, width] weights W, the block adds X @ W to the tokens' scores.
    """

    @property
    def token_count(self) -> int:
        """The number of rows of X."""

    def take(self, tokens: Array) -> DenseBlock:
        """Return the block of X[tokens], which may share storage with this one."""

    def compact(self) -> DenseBlock:
        """Return an equal block that stores only what its own tokens need."""

    def gather_values(self, tokens: Array) -> Array:
        """Return X[tokens].T as a [features, tokens] float32 array, for a few tokens."""

    def sum_squares(self) -> Array:
        """Return [features] sums, or estimates of the sums, of the squared values over tokens."""

    def prepare_weights(self, weights: Array, dtype: np.dtype) -> Array:
        """Convert W for `add_scores`, which then computes in `dtype`.

        The result is valid for every block of the same source.
        """

    def add_scores(self, prepared_weights: Array, scores: Array) -> None:
        """Add X @ W to the [tokens, width] `scores` in place."""

    def compute_gradient(self, score_gradient: Array) -> Array:
        """Return the [features, width] gradient X.T @ `score_gradient`."""

    def apply_dropout(self, sample_dropout: DropoutSampler) -> DenseBlock:
        """Return a block whose stored values are multiplied by factors from `sample_dropout`."""
