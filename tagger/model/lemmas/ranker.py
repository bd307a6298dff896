"""A log-linear model that chooses one of a query's candidates.

    P(candidate | query) = exp(score(candidate)) / sum over the query's candidates of exp(score)

A score is the sum of the weights of the candidate's features, which are fingerprints.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.features.index import FingerprintSet


class FeatureBlock(NamedTuple):
    """Features of one kind: column i of `fingerprints` belongs to candidate `candidates[i]`."""

    name: str  # for explanations
    fingerprints: Array  # [features, entries]
    candidates: Array  # [entries]
    is_exhaustive: bool = False  # whether a feature that no gold candidate has is trained too


class Ranker(NamedTuple):
    """The weights of the features. An unknown feature has the weight 0."""

    features: FingerprintSet
    weights: Array  # float32, one for each of `features.keys`

    def score_block(self, block: FeatureBlock, candidate_count: int) -> Array:
        """Return the [candidates] sums of the weights of the features in `block`."""
        indices, is_known = self.features.find(block.fingerprints)
        entry_scores = (self.weights.take(indices) * is_known).sum(axis=0, dtype=np.float64)
        return np.bincount(block.candidates, entry_scores, candidate_count)

    def compute_probabilities(self, blocks: Iterable[FeatureBlock], counts: Array) -> Array:
        """Return the probability of each candidate. Query q has the next `counts[q]` candidates."""
        scores = np.zeros(counts.sum())
        for block in blocks:
            scores += self.score_block(block, len(scores))
        return np.exp(compute_log_softmax(scores, counts))


def compute_log_softmax(scores: Array, counts: Array) -> Array:
    """Normalize `scores` within each nonempty segment, of the lengths `counts`."""
    starts = compute_offsets(counts)[:-1]
    shifted = scores - np.maximum.reduceat(scores, starts).repeat(counts)
    return shifted - np.log(np.add.reduceat(np.exp(shifted), starts)).repeat(counts)


def find_segment_maxima(values: Array, counts: Array) -> Array:
    """Return the index in `values` of the first maximum of each nonempty segment."""
    starts = compute_offsets(counts)[:-1]
    is_maximum = values == np.maximum.reduceat(values, starts).repeat(counts)
    maxima = is_maximum.nonzero()[0]
    return maxima[maxima.searchsorted(starts)]
