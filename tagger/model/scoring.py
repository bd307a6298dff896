"""Lattice construction for tagging, where the weights are fixed."""

from collections.abc import Sequence

from tagger.arrays import Array
from tagger.corpus.corpus import Corpus
from tagger.features.featurizer import ExpandedDenseGroup, Featurizer, lookup_groups
from tagger.lattice.lattice import Lattice
from tagger.lattice.packing import Packing
from tagger.lattice.transitions import Transitions
from tagger.weights.selection import TableSelector
from tagger.weights.weights import Weights


class LatticeBuilder:
    """Builds the same lattices as `Weights.build_lattice`, caching batch-independent values.

    Concurrent threads may compute the same cached value; the results are equal, so there is no
    lock.
    """

    def __init__(self, featurizer: Featurizer, weights: Weights) -> None:
        self.featurizer = featurizer
        self.weights = weights
        # Without template lines, a token may have any number of features.
        max_features_per_token = len(featurizer.template.lines) or None
        self._table_selector = TableSelector(weights.unary, max_features_per_token)
        self._transitions: Transitions | None = None  # stays None if a B line has a macro
        self._dense_weights: list[Array] | None = None

    def build_lattice(self, corpus: Corpus, packing: Packing, tokens: Array) -> Lattice:
        """Build the lattice whose row r is token `tokens[r]` of `corpus`."""
        transitions, contexts = self._transitions, None
        indexes = self.featurizer.indexes
        expanded = self.featurizer.extract(corpus, tokens, include_pairwise=transitions is None)

        groups = lookup_groups(expanded.unary, indexes.unary)
        if any(group.values is not None for group in groups):
            unary_scores = self.weights.unary.compute_scores(groups, len(tokens))
        else:
            table = self._table_selector.select_table(len(tokens))
            unary_scores = table.compute_scores(groups, len(tokens))
        if expanded.dense:
            self._add_dense_scores(expanded.dense, unary_scores)

        if transitions is None:
            pairwise_groups = lookup_groups(expanded.pairwise, indexes.pairwise)
            transitions, contexts = self.weights.compute_transitions(pairwise_groups)
            if not self.featurizer.template.has_pairwise_macros:
                transitions.scores.flags.writeable = False
                self._transitions = transitions
        return self.weights.assemble_lattice(packing, unary_scores, transitions, contexts)

    def _add_dense_scores(self, groups: Sequence[ExpandedDenseGroup], scores: Array) -> None:
        if self._dense_weights is None:
            index = self.featurizer.indexes.unary
            self._dense_weights = [
                self.weights.prepare_dense_weights(group.lookup(index)) for group in groups
            ]
        for group, weights in zip(groups, self._dense_weights, strict=True):
            group.block.add_scores(weights, scores)
