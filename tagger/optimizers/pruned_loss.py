"""Training with many labels: the loss over a few candidates per token, rather than over all.

A lattice costs L * L per token. Nearly all of a token's probability lies on its gold label and on
the few that score best between its gold neighbours, so a lattice of those gives nearly the same
gradient. Only training prunes like this; decoding is exact.
"""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import compact_ids
from tagger.features.groups import ByOrder
from tagger.lattice.lattice import Lattice
from tagger.optimizers.examples import UNKNOWN_LABEL, SentenceLoss
from tagger.optimizers.shards import Shard
from tagger.weights.weights import to_component_gradients, to_lattice

_CANDIDATE_COUNT = 8


def compute_pruned_loss(
    shard: Shard, scores: ByOrder[Array], sentence_loss: SentenceLoss, costs: Array
) -> tuple[float, ByOrder[Array]]:
    """Approximate `Shard.compute_loss` on a pruned lattice. The shard must have one context."""
    packing, gold = shard.packing, shard.gold
    candidates = _select_candidates(shard, scores)  # [rows, K]; a known gold label is the first
    # The full lattice of only those labels that are candidates somewhere.
    local_ids, used_labels = compact_ids(candidates, len(costs))
    components = (
        np.eye(len(costs), dtype=np.float32)
        if shard.component_matrix is None
        else shard.component_matrix
    )
    components = components.take(used_labels, axis=1)
    full = to_lattice(packing, scores, None, components)
    score_indices = np.arange(0, full.scores.size, len(used_labels))[:, None] + local_ids
    previous_ids = np.zeros_like(local_ids)
    previous_ids[packing.non_first_rows] = local_ids.take(packing.previous_rows, axis=0)
    # [rows, K, K]
    transition_indices = previous_ids[:, :, None] * len(used_labels) + local_ids[:, None, :]
    pruned = Lattice(
        packing,
        full.scores.take(score_indices),
        full.transitions.take(transition_indices),
        np.arange(len(gold)),
    )
    loss, score_gradient, transition_gradient = sentence_loss(
        pruned, np.where(gold == UNKNOWN_LABEL, UNKNOWN_LABEL, 0), costs.take(gold)
    )
    label_gradient = np.zeros_like(full.scores)
    label_gradient.ravel()[score_indices] = score_gradient
    pair_gradient = np.bincount(
        transition_indices.ravel(), transition_gradient.ravel(), full.transitions.size
    )
    return loss, to_component_gradients(
        label_gradient, pair_gradient.astype(label_gradient.dtype), components
    )


def _select_candidates(shard: Shard, scores: ByOrder[Array]) -> Array:
    """Return [rows, K] labels: the gold one, then the best given the neighbors' gold labels."""
    packing, gold, components = shard.packing, shard.gold, shard.component_matrix
    local_scores = scores.unary.copy()
    transitions = scores.pairwise.reshape(-1, local_scores.shape[1])
    ids, labels = compact_ids(
        np.maximum(gold, 0), len(transitions) if components is None else components.shape[1]
    )
    if components is None:
        outgoing, incoming = transitions[labels], transitions.T[labels]
    else:
        outgoing, incoming = (
            components.T[labels] @ matrix for matrix in (transitions, transitions.T)
        )
    is_labeled = (gold != UNKNOWN_LABEL)[:, None]
    non_first_rows, previous = packing.non_first_rows, packing.previous_rows
    local_scores[non_first_rows] += outgoing.take(ids.take(previous), axis=0) * is_labeled[previous]
    local_scores[previous] += (
        incoming.take(ids[non_first_rows], axis=0) * is_labeled[non_first_rows]
    )
    local_scores = local_scores if components is None else local_scores.dot(components)
    rows = np.arange(len(gold))
    local_scores[rows[is_labeled[:, 0]], gold[is_labeled[:, 0]]] = np.inf
    candidates = np.empty((len(gold), _CANDIDATE_COUNT), np.intp)
    for rank in range(_CANDIDATE_COUNT):
        candidates[:, rank] = best = local_scores.argmax(axis=1)
        local_scores[rows, best] = -np.inf
    return candidates
