"""Mini-batch Adagrad with feature dropout, for a smooth loss + l2 * sum(w^2) / 2.

For each batch of sentences of similar length, with g its gradient and G the sum of g^2 so far:

    w -= rate * g / sqrt(G)

Only the weights of the batch's features are updated, and a feature's penalty is divided among the
batches that contain it. The rate decays to zero over the second half of the epochs. The batches
are built once, from the seed, and shuffled in each epoch.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import split_evenly
from tagger.arrays.unique import find_unique, to_smallest_dtype
from tagger.features.groups import ByOrder, map_by_order
from tagger.limits import LARGE_LABEL_COUNT
from tagger.optimizers.design_matrix import DesignMatrix, ShardGradient, put_rows
from tagger.optimizers.examples import Examples, SentenceLoss
from tagger.optimizers.problem import Problem, Step
from tagger.optimizers.pruned_loss import compute_pruned_loss
from tagger.optimizers.shards import Shard
from tagger.weights.weights import Weights

# These were chosen on the dev splits of NER and morphology corpora.
_BATCH_TOKENS = 800
_MIN_BATCH_COUNT = 60  # a small corpus gets smaller batches
_BATCHES_PER_BUCKET = 8  # sentences are sorted by length within each bucket
_INITIAL_ACCUMULATOR = 0.3  # the initial G, so that a tiny gradient does not cause a full step
# The calibration sentences are included only in the last epochs, this many times in each.
_CALIBRATION_REPEATS = 3


def run_adagrad(problem: Problem, sentence_loss: SentenceLoss, local: bool) -> Iterator[Step]:
    """Minimize the sum of `sentence_loss`, yielding a `Step` per epoch. `local` marks a MEMM."""
    options, layout = problem.options, problem.layout
    weights = problem.initial_weights.copy()
    rng = np.random.default_rng(options.seed)
    costs = problem.compute_costs(options.margin)
    main_batches = _build_batches(problem, ~problem.is_calibration, rng)
    calibration_batches = _build_batches(problem, problem.is_calibration, rng)
    state_arrays = weights, np.full_like(weights, _INITIAL_ACCUMULATOR), *(problem.prior or ())
    active_weights = zip(
        *(batch.active_weights for batch in main_batches + calibration_batches), strict=True
    )
    optimizers = map_by_order(_TableOptimizer, active_weights, *map(layout.split, state_arrays))

    def train_on_batch(batch: _Batch, rate: float) -> float:
        shard, designs = batch.shard, batch.shard.designs
        if options.dropout:
            sample_dropout = partial(_sample_dropout, rng, options.dropout)
            designs = ByOrder(designs.unary.apply_dropout(sample_dropout), designs.pairwise)
        scores = map_by_order(DesignMatrix.compute_scores, designs, layout.split(weights))
        if len(costs) > LARGE_LABEL_COUNT and shard.contexts is None:
            loss, score_gradients = compute_pruned_loss(shard, scores, sentence_loss, costs)
        else:
            loss, score_gradients = shard.compute_loss(scores, sentence_loss, costs)
        gradients = map_by_order(DesignMatrix.compute_gradient, designs, score_gradients)
        update = partial(_TableOptimizer.update, rate=rate, l2=options.l2)
        map_by_order(update, optimizers, batch.active_weights, gradients)
        return loss

    def get_weights() -> Weights:
        return layout.to_weights(weights, is_locally_normalized=local)

    epochs = min(options.epochs, options.max_iter)
    final_epochs = max(2, epochs // _CALIBRATION_REPEATS)
    preliminary_epochs = max(1, epochs - final_epochs) if calibration_batches else 0
    for epoch in range(1, epochs + 1):
        is_preliminary = epoch <= preliminary_epochs
        batches = main_batches
        if not is_preliminary:
            batches = main_batches + calibration_batches * _CALIBRATION_REPEATS
        remaining_fraction = 1 - (epoch - 1 + np.arange(len(batches)) / len(batches)) / epochs
        rates = (options.learning_rate * np.minimum(1, 2 * remaining_fraction)).tolist()
        shuffled = [batches[index] for index in rng.permutation(len(batches))]
        total_loss = sum(map(train_on_batch, shuffled, rates))
        stop_reason = "all epochs are done" if epoch in (epochs, preliminary_epochs) else None
        yield Step(epoch, get_weights, total_loss, None, stop_reason, is_preliminary)


class _ActiveWeights:
    """The indices of the weights of one table that a batch updates."""

    def __init__(self, design: DesignMatrix) -> None:
        self.sparsity = design.sparsity
        self.dense_rows = design.dense_rows
        self.block_rows = [term.rows for term in design.block_terms]
        weight_indices = np.concatenate(
            [design.pattern_entries.weight_indices, design.token_entries.weight_indices]
        )
        ids, representatives = find_unique(weight_indices)
        self.sparse_indices = weight_indices.take(representatives)
        # For each sparse entry, its index in `sparse_indices`.
        self.entry_ids = to_smallest_dtype(ids)


class _Batch:
    """A shard, with the weights that its gradient affects."""

    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.active_weights = map_by_order(_ActiveWeights, shard.designs)


class _State(NamedTuple):
    """Adagrad's per-weight arrays, all of one shape."""

    weights: Array
    accumulators: Array  # G
    prior_mean: Array | None = None
    prior_precision: Array | None = None

    def update(
        self, indices: Array, gradient: Array, l2: Array | float, rate: Array | float
    ) -> None:
        """Take one step for `weights[indices]`. Overwrites `gradient`."""
        weights = penalty_gradient = self.weights.take(indices, axis=0)
        if self.prior_mean is not None and self.prior_precision is not None:
            precision = self.prior_precision.take(indices, axis=0)
            penalty_gradient = (weights - self.prior_mean.take(indices, axis=0)) * precision
            rate = rate / precision
        gradient += penalty_gradient * l2
        accumulators = np.square(gradient)
        accumulators += self.accumulators.take(indices, axis=0)
        put_rows(self.accumulators, indices, accumulators)
        gradient /= np.sqrt(accumulators, out=accumulators)
        gradient *= rate
        weights -= gradient
        put_rows(self.weights, indices, weights)


class _TableOptimizer:
    """Applies Adagrad's updates to one weight table."""

    def __init__(self, batches: Sequence[_ActiveWeights], *state_arrays: Array) -> None:
        """`batches` covers all training data; `state_arrays` are the fields of `_State`."""
        sparsity = batches[0].sparsity
        self.flat_state = _State(*state_arrays)
        self.dense_state = _State(*map(sparsity.get_dense_rows, state_arrays))
        dense_rows = [batch.dense_rows for batch in batches]
        sparse_indices = [batch.sparse_indices for batch in batches]
        self.row_fractions = _compute_penalty_fractions(dense_rows, sparsity.dense_rows)[:, None]
        self.sparse_fractions = _compute_penalty_fractions(sparse_indices, sparsity.size)
        self.batch_count = len(batches)

    def update(
        self, active: _ActiveWeights, gradient: ShardGradient, rate: float, l2: float
    ) -> None:
        """Take one step for the weights of a batch. Overwrites `gradient`."""
        rows = active.dense_rows.astype(np.intp)
        row_l2 = l2 * self.row_fractions.take(rows, axis=0)
        self.dense_state.update(rows, gradient.dense, row_l2, rate)
        for block_rows, block_gradient in zip(active.block_rows, gradient.by_block, strict=True):
            self.dense_state.update(block_rows, block_gradient, l2 / self.batch_count, rate)
        entry_gradient = np.concatenate([gradient.by_pattern, gradient.by_token])
        sparse_gradient = np.bincount(active.entry_ids, entry_gradient).astype(gradient.dense.dtype)
        indices = active.sparse_indices.astype(np.intp)
        sparse_l2 = l2 * self.sparse_fractions.take(indices)
        self.flat_state.update(indices, sparse_gradient, sparse_l2, rate)


def _compute_penalty_fractions(indices_by_batch: list[Array], size: int) -> Array:
    """Return, for each index below `size`, 1 / the number of batches that contain it."""
    counts = np.zeros(size, np.float32)
    for indices in indices_by_batch:
        counts[indices] += 1
    np.maximum(counts, 1, out=counts)
    return np.reciprocal(counts, out=counts)


def _sample_dropout(rng: np.random.Generator, dropout: float, count: int) -> Array:
    """Return `count` multipliers with mean 1, each of which is 0 with probability `dropout`."""
    threshold = round(256 * dropout)
    keep_mask = np.frombuffer(rng.bytes(count), np.uint8) >= threshold
    return keep_mask * np.float32(256 / (256 - threshold))


def _build_batches(
    problem: Problem, sentence_mask: Array, rng: np.random.Generator
) -> list[_Batch]:
    """Divide the masked sentences into random batches of similar sentence lengths."""
    examples, lengths = problem.data, problem.data.lengths
    assert isinstance(examples, Examples)
    if not sentence_mask.any():
        return []
    main_token_count = int(lengths[~problem.is_calibration].sum())
    batch_tokens = min(_BATCH_TOKENS, max(1, main_token_count // _MIN_BATCH_COUNT))
    order = rng.permutation(sentence_mask.nonzero()[0])
    buckets = lengths[order].cumsum() // (batch_tokens * _BATCHES_PER_BUCKET)
    order = order[np.lexsort((lengths[order], buckets))]
    batch_count = -(-int(lengths[order].sum()) // batch_tokens)
    return [
        _Batch(Shard(examples, order[batch], problem.layout, factored=False))
        for batch in split_evenly(lengths[order], batch_count)
    ]
