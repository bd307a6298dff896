"""The scores of all label sequences of a batch.

    score(y) = sum_t scores[t, y_t] + sum_{t > 0} transitions[contexts[t], y_{t-1}, y_t]

A score of minus infinity forbids a label or a transition. Inference runs in the dtype of `scores`.
"""

import numpy as np

from tagger.arrays import Array
from tagger.lattice.packing import Packing
from tagger.lattice.transitions import Transitions


class Lattice:
    """Label scores for each row of a packing, and transition scores between consecutive rows."""

    __slots__ = ("contexts", "matrices", "packing", "scores", "transitions")

    def __init__(
        self,
        packing: Packing,
        scores: Array,
        transitions: Transitions | Array,
        contexts: Array | None = None,
    ) -> None:
        """Pass `transitions` as a `Transitions` to share its derived matrices between lattices."""
        if not isinstance(transitions, Transitions):
            transitions = Transitions(transitions)
        self.packing = packing
        self.scores = scores  # [rows, L]
        self.matrices = transitions
        self.transitions = transitions.scores  # [distinct contexts, L, L]
        self.contexts = contexts  # [rows]: the matrix that leads into each; None if there is one

    def with_scores(self, scores: Array) -> Lattice:
        """Return a lattice with the same transitions and other [rows, L] label scores."""
        return Lattice(self.packing, scores, self.matrices, self.contexts)

    def add_boundary_scores(self, start: Array, end: Array) -> None:
        """Add the [L] scores `start` and `end` to each sentence's first and last row, in place."""
        is_single_sentence = len(self.packing.lengths) == 1  # an integer index is much faster
        self.scores[0 if is_single_sentence else self.packing.first_rows] += start
        self.scores[-1 if is_single_sentence else self.packing.last_rows] += end

    def apply_costs(self, path: Array, costs: Array) -> None:
        """Subtract the [rows] `costs` from the scores of the labels of a [rows] path, in place."""
        self.scores.ravel()[self.compute_score_indices(path)] -= costs.astype(self.scores.dtype)

    def scale(self, factor: float) -> Lattice:
        """Return a lattice with all scores multiplied by `factor`."""
        transitions = self.matrices.multiply(factor)
        return Lattice(self.packing, self.scores * factor, transitions, self.contexts)

    def restrict(self, allowed: Array) -> Lattice:
        """Return a lattice that forbids the labels where the [rows, L] mask `allowed` is false."""
        return self.with_scores(np.where(allowed, self.scores, -np.inf))

    def astype(self, dtype: type) -> Lattice:
        """Return a lattice with scores of `dtype`; arrays that already have it are shared."""
        scores: Array = self.scores.astype(dtype, copy=False)
        return Lattice(self.packing, scores, self.matrices.astype(dtype), self.contexts)

    def select(self, sentence_mask: Array) -> tuple[Lattice, Array]:
        """Return the lattice of the masked sentences, and the indices of its rows in this one."""
        packing, rows = self.packing.select(sentence_mask)
        contexts = None if self.contexts is None else self.contexts[rows]
        return Lattice(packing, self.scores[rows], self.matrices, contexts), rows

    def get_context(self, rows: Array | slice | int) -> Array | int:
        """Return the index into the first axis of `transitions` for `rows`."""
        return 0 if self.contexts is None else self.contexts[rows]

    def compute_score_indices(self, path: Array) -> Array:
        """Return the flat index in `scores` of each label of a [rows] path."""
        return np.arange(0, self.scores.size, self.scores.shape[1]) + path

    def compute_transition_indices(self, path: Array) -> Array:
        """Return the flat index in `transitions` of each transition of a [rows] path."""
        rows = self.packing.non_first_rows
        label_count = self.scores.shape[1]
        matrix_rows = self.get_context(rows) * label_count + path.take(self.packing.previous_rows)
        return matrix_rows * label_count + path[rows]

    def score_path(self, path: Array) -> Array:
        """Return the [sentences] float64 scores of a [rows] path."""
        terms = self.scores.take(self.compute_score_indices(path)).astype(np.float64)
        terms[self.packing.non_first_rows] += self.transitions.take(
            self.compute_transition_indices(path)
        )
        return self.packing.sum_by_sentence(terms)


def normalize_by_max(scores: Array) -> Array:
    """Subtract the maximum along the last axis. A row that is all minus infinity is unchanged."""
    flat_indices = scores.argmax(axis=-1, keepdims=True)  # faster than max along a short axis
    flat_indices += np.arange(0, scores.size, scores.shape[-1]).reshape(flat_indices.shape)
    maxima = scores.take(flat_indices)
    maxima[~(maxima > -np.inf)] = 0
    return scores - maxima
