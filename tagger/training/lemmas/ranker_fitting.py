"""Fitting a `Ranker` by penalized maximum likelihood."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
lazy from scipy.sparse import csr_array, vstack

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids
from tagger.features.index import FingerprintSet
from tagger.model.lemmas.ranker import FeatureBlock, Ranker, compute_log_softmax
from tagger.optimizers.lbfgs import Lbfgs
from tagger.parallel import ThreadPool

_MAX_ITERATIONS = 60
_TOLERANCE = 3e-3  # the relative decrease of the objective at which the fit ends
_CURVATURE_PER_OCCURRENCE = 0.02  # a typical p * (1 - p) of a candidate, for the preconditioner
_MIN_WEIGHT = 0.02  # smaller weights are pruned


class Choice(Protocol):
    """The candidates of a batch of queries."""

    counts: Array  # [queries]: the number of candidates

    def iter_features(self) -> Iterator[FeatureBlock]:
        """Yield the features of the candidates."""


class _Batch(NamedTuple):
    """Training queries with their features."""

    matrix: csr_array  # [candidates, features]
    counts: Array  # [queries]: the number of candidates
    is_gold: Array  # [candidates]


def fit_ranker(
    examples: Sequence[tuple[Choice, Array]], l2: float, initial: Ranker | None = None
) -> Ranker:
    """Fit a ranker to batches, each with a [candidates] mask of the gold candidates.

    A query has one gold candidate, or none, in which case it is ignored. The features of gold
    candidates get weights. Features are generated twice, which takes less memory than storing them.
    The penalty `l2` applies to the distance from the weights of `initial`, or from zero.
    """
    gold_features = [initial.features.keys[:-1] if initial else np.empty(0, np.uint64)]
    for choice, is_gold in examples:
        for block in choice.iter_features():
            is_selected = is_gold[block.candidates] | block.is_exhaustive
            gold_features.append(block.fingerprints[:, is_selected].ravel())
    features, _ = FingerprintSet.build(np.unique(np.concatenate(gold_features)))
    weights = np.zeros(len(features.keys), np.float32)
    if initial:
        weights[features.keys.searchsorted(initial.features.keys)] = initial.weights
    batches = [_build_batch(choice, is_gold, features) for choice, is_gold in examples]
    if any(len(batch.counts) for batch in batches):
        weights += _minimize_loss(_merge_batches(batches), weights, l2)
    is_retained = abs(weights) >= _MIN_WEIGHT
    is_retained[-1] = True  # the sentinel
    # Weights are saved as 16-bit floats, and a model must predict the same after it is loaded.
    rounded = weights[is_retained].astype(np.float16).astype(np.float32)
    return Ranker(FingerprintSet(features.keys[is_retained]), rounded)


def _build_batch(choice: Choice, is_gold: Array, features: FingerprintSet) -> _Batch:
    """Look up the features of the queries that have a gold candidate and another one."""
    rows, columns = [], []
    for block in choice.iter_features():
        indices, is_known = features.find(block.fingerprints)
        rows.append(np.broadcast_to(block.candidates.astype(np.int32), indices.shape)[is_known])
        columns.append(indices[is_known].astype(np.int32))
    all_rows = np.concatenate(rows)
    values = np.ones(len(all_rows), np.float32)
    shape = len(is_gold), len(features.keys)
    matrix = csr_array((values, (all_rows, np.concatenate(columns))), shape=shape)
    query_ids = compute_segment_ids(choice.counts)
    is_usable = (np.bincount(query_ids, is_gold) > 0) & (choice.counts > 1)
    candidates = is_usable[query_ids].nonzero()[0]
    return _Batch(matrix[candidates], choice.counts[is_usable], is_gold[candidates])


def _merge_batches(batches: list[_Batch]) -> _Batch:
    """Concatenate `batches`, and empty the list to free their memory."""
    matrices, counts, masks = zip(*batches, strict=True)
    batches.clear()
    return _Batch(vstack(matrices, format="csr"), np.concatenate(counts), np.concatenate(masks))


def _minimize_loss(batch: _Batch, initial_weights: Array, l2: float) -> Array:
    """Return the change of the weights that minimizes the penalized negative log-likelihood."""
    matrix, counts, is_gold = batch
    initial_scores = matrix @ initial_weights
    transposed = matrix.T

    def compute_loss(weights: Array, gradient: Array) -> float:
        log_probabilities = compute_log_softmax(initial_scores + matrix @ weights, counts)
        gradient += transposed @ (np.exp(log_probabilities) - is_gold)
        return -float(log_probabilities[is_gold].sum(dtype=np.float64))

    occurrences = transposed @ np.ones(len(is_gold), np.float32)
    scale = (l2 + _CURVATURE_PER_OCCURRENCE * occurrences) ** -0.5
    with ThreadPool(1) as threads:
        optimizer = Lbfgs(
            np.zeros(len(scale), np.float32), scale.astype(np.float32), l2, 0, threads
        )
        objective = optimizer.start(compute_loss)
        for _ in range(_MAX_ITERATIONS):
            if (
                not optimizer.take_step()
                or objective - optimizer.objective < _TOLERANCE * objective
            ):
                break
            objective = optimizer.objective
    return optimizer.weights
