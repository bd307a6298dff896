"""All the weights of a model, and the lattice that they give a batch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.features.groups import (
    BatchFeatures,
    ByOrder,
    DenseGroup,
    SparseGroup,
    find_unique_contexts,
)
from tagger.lattice.lattice import Lattice
from tagger.lattice.packing import Packing
from tagger.lattice.transitions import Transitions
from tagger.weights.table import SparsityPattern, WeightLookup, WeightTable
lazy from tagger.lattice.forward_backward import normalize_locally


class Weights(NamedTuple):
    """The parameters of a linear-chain model with L labels and C columns of weights."""

    unary: WeightLookup  # C wide
    pairwise: WeightLookup  # C * C wide
    boundary_scores: Array | None = None  # [2, L]: for the first and the last label of a sentence
    is_locally_normalized: bool = False  # whether scores are normalized at each token, as in a MEMM
    component_matrix: Array | None = None  # [C, L]: each label's components; None if C is L

    @property
    def tables(self) -> ByOrder[WeightLookup]:
        """The unary and the pairwise table."""
        return ByOrder(self.unary, self.pairwise)

    def build_lattice(self, packing: Packing, features: BatchFeatures) -> Lattice:
        """Build the lattice for `features`, whose tokens are the rows of `packing`."""
        unary_scores = self.unary.compute_scores(features.unary, len(packing.tokens))
        # Dense scores are not quantized, so they are added after the exact sparse sums.
        for dense in features.dense:
            dense.block.add_scores(self.prepare_dense_weights(dense), unary_scores)
        transitions, contexts = self.compute_transitions(features.pairwise)
        return self.assemble_lattice(packing, unary_scores, transitions, contexts)

    def prepare_dense_weights(self, dense: DenseGroup) -> Array:
        """Return the weights for `add_scores`, in float64 so that sums are batch-independent."""
        weights = self.unary.sum_rows(dense.rows.reshape(1, -1))
        return dense.block.prepare_weights(weights, np.dtype(np.float64))

    def compute_transitions(
        self, groups: Sequence[SparseGroup]
    ) -> tuple[Transitions, Array | None]:
        """Compute a lattice's transitions and contexts from its pairwise feature groups."""
        contexts, context_groups = find_unique_contexts(groups)
        context_count = 1 if contexts is None else len(context_groups[0].ids)
        pairwise_scores = self.pairwise.compute_scores(context_groups, context_count)
        return Transitions(_to_transition_scores(pairwise_scores, self.component_matrix)), contexts

    def assemble_lattice(
        self,
        packing: Packing,
        unary_scores: Array,
        transitions: Transitions,
        contexts: Array | None,
    ) -> Lattice:
        """Assemble a lattice from [rows, C] `unary_scores`, which it may modify in place."""
        label_scores = _to_label_scores(unary_scores, self.component_matrix)
        lattice = Lattice(packing, label_scores, transitions, contexts)
        if self.is_locally_normalized:
            normalize_locally(lattice)
        if self.boundary_scores is not None:
            lattice.add_boundary_scores(*self.boundary_scores)
        return lattice


def to_lattice(
    packing: Packing, scores: ByOrder[Array], contexts: Array | None, component_matrix: Array | None
) -> Lattice:
    """Build a lattice from [rows, C] unary and [contexts, C * C] pairwise scores."""
    label_scores = _to_label_scores(scores.unary, component_matrix)
    transitions = _to_transition_scores(scores.pairwise, component_matrix)
    return Lattice(packing, label_scores, transitions, contexts)


def _to_label_scores(scores: Array, component_matrix: Array | None) -> Array:
    return scores if component_matrix is None else scores.dot(component_matrix)


def _to_transition_scores(scores: Array, component_matrix: Array | None) -> Array:
    column_count = math.isqrt(scores.shape[1])
    transitions = scores.reshape(-1, column_count, column_count)
    if component_matrix is None:
        return transitions
    return component_matrix.T @ transitions @ component_matrix


def to_component_gradients(
    score_gradient: Array, transition_gradient: Array, component_matrix: Array | None
) -> ByOrder[Array]:
    """Backpropagate through `to_lattice`: return the gradients of its `scores` argument."""
    if component_matrix is not None:
        label_count = component_matrix.shape[1]
        transition_gradient = transition_gradient.reshape(-1, label_count, label_count)
        transition_gradient = component_matrix @ transition_gradient @ component_matrix.T
        score_gradient = score_gradient.dot(component_matrix.T)
    return ByOrder(score_gradient, transition_gradient.reshape(-1, score_gradient.shape[1] ** 2))


class ParameterLayout(ByOrder[SparsityPattern]):
    """Divides the flat parameter vector, on which learners work, into the two weight tables."""

    def __init__(
        self,
        unary: SparsityPattern,
        pairwise: SparsityPattern,
        component_matrix: Array | None = None,
    ) -> None:
        super().__init__(unary, pairwise)
        self.component_matrix = component_matrix
        self.size = unary.size + pairwise.size
        self.weight_count = self.size - unary.width - pairwise.width  # without each table's row 0

    def split(self, vector: Array) -> ByOrder[Array]:
        """Return views of the unary and the pairwise part of a [size] vector."""
        return ByOrder(vector[: self.unary.size], vector[self.unary.size :])

    def to_weights(
        self,
        vector: Array,
        boundary_scores: Array | None = None,
        is_locally_normalized: bool = False,
    ) -> Weights:
        """Wrap a [size] vector as `Weights`, without copying it."""
        unary, pairwise = map(WeightTable, self, self.split(vector))
        return Weights(
            unary, pairwise, boundary_scores, is_locally_normalized, self.component_matrix
        )
