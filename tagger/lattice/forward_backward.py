"""Sums over all paths: the partition function, marginals and expected transition counts.

With E = exp(transitions) and psi = exp(scores), each position costs one matrix product:

    alpha[t] = (alpha[t-1] @ E) * psi[t] / z[t]     z[t] makes the row sum to 1
    message[t] = beta[t] * psi[t] / z[t]            beta[t-1] = message[t] @ E.T

    P(y_t = j) = alpha[t, j] * beta[t, j]           log Z = sum_t log z[t]
    P(y_{t-1} = i, y_t = j) = alpha[t-1, i] * E[i, j] * message[t, j]
    P(y_t = j | y_{t-1} = i) = E[i, j] * message[t, j] / beta[t-1, i]

Sentences that underflow or overflow are recomputed in float64 and, if that fails, in log space.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csc_array

from tagger.arrays import Array
from tagger.lattice.lattice import Lattice
from tagger.lattice.transitions import MAX_SAFE_EXPONENT, get_min_safe_scale

_log_sum_exp = np.logaddexp.reduce
_LOG_ZERO = -1e30  # finite, so that a label with no allowed successor gives 0 and not 0 / 0
_MIN_FLOAT64 = np.finfo(float).tiny


class Posterior(NamedTuple):
    """The result of `run_forward_backward`."""

    log_partition: Array  # [sentences], float64
    marginals: Array  # [rows, L]
    pair_counts: Array | None  # expected transition counts, in the shape of `transitions`
    # [2, rows, L]: log(message) and log(beta), for `compute_conditionals`.
    log_messages: Array | None

    def compute_conditionals(
        self,
        lattice: Lattice,
        previous_rows: Array,
        rows: Array,
        previous_labels: Array | int,
        labels: Array,
    ) -> Array:
        """Return P(`labels` at `rows` | `previous_labels` at `previous_rows`); all broadcast."""
        assert self.log_messages is not None
        log_message, log_beta = self.log_messages
        scores = lattice.transitions[lattice.get_context(rows), previous_labels, labels]
        return np.exp(scores + log_message[rows, labels] - log_beta[previous_rows, previous_labels])


def run_forward_backward(
    lattice: Lattice, count_pairs: bool = False, keep_log_messages: bool = False
) -> Posterior:
    """Compute the posterior of a lattice in which every sentence has an allowed path.

    `count_pairs` requests `Posterior.pair_counts`, and `keep_log_messages` requests
    `Posterior.log_messages`.
    """
    with np.errstate(all="ignore"):
        posterior, is_unstable = _compute_scaled_posterior(lattice, count_pairs, keep_log_messages)
    if is_unstable is not None:
        unstable, rows = lattice.select(is_unstable)
        if unstable.scores.dtype == np.float64:
            recomputed = _compute_log_space_posterior(unstable)
        else:
            recomputed = run_forward_backward(
                unstable.astype(np.float64), count_pairs, keep_log_messages
            )
        posterior.log_partition[is_unstable] = recomputed.log_partition
        posterior.marginals[rows] = recomputed.marginals
        if posterior.pair_counts is not None:
            posterior.pair_counts[...] += recomputed.pair_counts
        if posterior.log_messages is not None:
            posterior.log_messages[:, rows] = recomputed.log_messages
    return posterior


def _compute_scaled_posterior(
    lattice: Lattice, count_pairs: bool, keep_logs: bool
) -> tuple[Posterior, Array | None]:
    """Return the posterior, and a mask of the numerically unstable sentences if there are any."""
    packing = lattice.packing
    min_scale = get_min_safe_scale(lattice.scores.dtype)
    log_scale = lattice.matrices.log_scale
    factors = lattice.matrices.get_factors(lattice.scores.dtype)
    psi, shifts = compute_shifted_exp(lattice.scores)
    alpha, scales = _run_forward(lattice, factors.scores, psi)
    beta = _run_backward(lattice, factors.incoming, psi)
    messages = psi

    log_scales = np.log(scales, dtype=np.float64) + shifts
    log_partition = packing.sum_by_sentence(log_scales) + log_scale * (packing.lengths - 1)
    is_unstable = log_messages = pair_counts = None
    if not (scales.min() > min_scale and messages.max() < 1 / min_scale):  # also catches NaN
        is_stable_row = (scales > min_scale) & (messages.max(axis=1) < 1 / min_scale)
        is_unstable = np.zeros(len(packing.lengths), bool)
        is_unstable[packing.sentences[~is_stable_row]] = True
        discarded_rows = is_unstable[packing.sentences]
        alpha[discarded_rows] = messages[discarded_rows] = 0
    if count_pairs:
        pair_counts = factors.scores * _sum_outer_products(lattice, alpha, messages)
    if keep_logs:
        log_messages = np.array([messages, beta])
        np.log(log_messages, out=log_messages)
        log_messages[1] += log_scale  # `factors` is E / exp(log_scale)
    beta *= alpha
    return Posterior(log_partition, beta, pair_counts, log_messages), is_unstable


def compute_shifted_exp(scores: Array, min_row_max: float = 0) -> tuple[Array, Array | float]:
    """Return exp(scores - shifts) for [rows, L] scores, and the [rows] shifts or 0.

    Row maxima are slow to compute, so rows are shifted only if exp could overflow. A caller that
    does not detect underflow passes `min_row_max`, a lower bound on every row's maximum.
    """
    if max(scores.max(), -min_row_max) < MAX_SAFE_EXPONENT:
        return np.exp(scores), 0.0
    shifts = np.take_along_axis(scores, scores.argmax(axis=1, keepdims=True), axis=1)
    return np.exp(scores - shifts), shifts[:, 0]


def _run_forward(lattice: Lattice, factors: Array, psi: Array) -> tuple[Array, Array]:
    """Return alpha and z, and divide `psi` by z in place."""
    packing = lattice.packing
    alpha = np.empty_like(psi)
    scales = np.empty(len(psi), psi.dtype)
    alpha[packing.first_rows] = 1
    for previous_rows, rows in [(None, packing.first_rows), *packing.indexed_steps]:
        current, emissions = alpha[rows], psi[rows]
        if previous_rows is not None:
            _propagate_vectors(alpha[previous_rows], factors[lattice.get_context(rows)], current)
        step_scales: Array = scales[rows, ...]
        np.vecdot(current, emissions, out=step_scales)
        emissions /= step_scales[..., None]
        current *= emissions
    return alpha, scales


def _run_backward(lattice: Lattice, transposed_factors: Array, psi: Array) -> Array:
    """Return beta, and turn `psi`, already divided by z, into the messages in place."""
    packing = lattice.packing
    beta = np.empty_like(psi)
    beta[packing.last_rows] = 1
    for previous_rows, rows in reversed(packing.indexed_steps):
        messages = psi[rows]
        messages *= beta[rows]
        _propagate_vectors(
            messages, transposed_factors[lattice.get_context(rows)], beta[previous_rows]
        )
    psi[packing.first_rows] *= beta[packing.first_rows]
    return beta


def _propagate_vectors(vectors: Array, matrices: Array, out: Array) -> None:
    """Multiply [L] or [n, L] row vectors by one [L, L] matrix, or row by row by [n, L, L]."""
    if vectors.ndim == 1:
        vectors.dot(matrices, out)  # half the call overhead of matmul
    elif matrices.ndim == 2:
        np.matmul(vectors, matrices, out=out)
    else:
        row_vectors, row_outputs = vectors[:, None, :], out[:, None, :]
        np.matmul(row_vectors, matrices, out=row_outputs)


def _sum_outer_products(lattice: Lattice, alpha: Array, messages: Array) -> Array:
    """Return [contexts, L, L] sums of outer(alpha[t-1], message[t]) over each context's rows."""
    packing = lattice.packing
    if lattice.contexts is None:
        sums = np.zeros_like(lattice.transitions)
        for previous_rows, rows in packing.merged_steps:
            # Unlike @, dot releases the GIL for any L.
            sums[0] += alpha[previous_rows].T.dot(messages[rows])
        return sums
    previous_alpha = alpha.take(packing.previous_rows, axis=0)
    context_count, label_count, _ = lattice.transitions.shape
    first_matrix_rows = lattice.contexts[packing.non_first_rows, None] * label_count
    matrix_rows = first_matrix_rows + np.arange(label_count)
    indptr = np.arange(len(previous_alpha) + 1) * label_count
    alpha_by_context = csc_array(
        (previous_alpha.ravel(), matrix_rows.ravel(), indptr),
        shape=(context_count * label_count, len(previous_alpha)),
    )
    return (alpha_by_context @ messages[packing.non_first_rows]).reshape(lattice.transitions.shape)


def _compute_log_space_posterior(lattice: Lattice) -> Posterior:
    """Run forward-backward on logarithms: stable for any scores, but L times slower."""
    packing = lattice.packing
    alpha = lattice.scores.copy()
    for previous_rows, rows in packing.steps:
        transitions = lattice.transitions[lattice.get_context(rows)]
        prefix_scores: Array = alpha[previous_rows, :, None] + transitions
        alpha[rows] += _log_sum_exp(prefix_scores, axis=1)
    log_partition = np.empty(len(packing.lengths))
    log_partition[packing.sorted_indices] = _log_sum_exp(alpha[packing.last_rows], axis=1)
    alpha -= log_partition[packing.sentences, None]

    beta = np.zeros_like(alpha)
    pair_counts = np.zeros_like(lattice.transitions)
    for previous_rows, rows in reversed(packing.steps):
        context = lattice.get_context(rows)
        messages = lattice.scores[rows] + beta[rows]
        suffix_scores = lattice.transitions[context] + messages[:, None, :]
        beta[previous_rows] = _log_sum_exp(suffix_scores, axis=2)
        pair_marginals = np.exp(alpha[previous_rows, :, None] + suffix_scores)
        np.add.at(pair_counts, np.broadcast_to(context, len(pair_marginals)), pair_marginals)
    marginals = np.exp(alpha + beta)
    marginals /= marginals.sum(axis=1, keepdims=True)
    log_messages = np.array([lattice.scores + beta, beta.clip(_LOG_ZERO)])
    return Posterior(log_partition, marginals, pair_counts, log_messages)


def normalize_locally(lattice: Lattice) -> None:
    """Make each path's score a MEMM's log-probability, sum_t log P(y_t | y_{t-1}), in place.

    The normalizer of position t depends only on y_{t-1}, so it is subtracted from that label.
    """
    packing, scores = lattice.packing, lattice.scores
    scores -= scores.max(axis=1, keepdims=True)
    psi = np.exp(scores, dtype=np.float64)
    maxima = lattice.transitions.max(axis=2)  # [contexts, L]
    shifted_transitions: Array = lattice.transitions - maxima[:, :, None]
    factors: Array = np.exp(shifted_transitions, dtype=np.float64)
    factors = factors.transpose(0, 2, 1)
    first_sums: Array = psi[packing.first_rows].sum(axis=1, keepdims=True)
    scores[packing.first_rows] -= np.log(first_sums)
    for previous_rows, rows in packing.steps:
        context = lattice.get_context(rows)
        sums = np.empty_like(psi[rows])
        _propagate_vectors(psi[rows], factors[context], sums)
        log_sums = np.log(sums + _MIN_FLOAT64) + maxima[context]
        if sums.min() < _MIN_FLOAT64**0.5:
            transitions: Array = lattice.transitions[context]
            pair_scores: Array = scores[rows, None, :] + transitions
            log_sums = _log_sum_exp(pair_scores, axis=2)
        scores[previous_rows] -= log_sums
