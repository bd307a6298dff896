"""A loss summed over shards of the sentences, on a thread pool.

The shards depend only on the data and are added in order, so the sum is identical for any number
of threads.
"""

import math

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import split_evenly
from tagger.features.groups import (
    ByOrder,
    SparseGroup,
    find_unique_contexts,
    gather_token_rows,
    map_by_order,
    merge_groups,
)
from tagger.optimizers.design_matrix import DesignMatrix, ShardGradient
from tagger.optimizers.examples import Examples, SentenceLoss
from tagger.parallel import ThreadPool
from tagger.weights.weights import ParameterLayout, to_component_gradients, to_lattice

# Sizes are in lattice elements: tokens x labels.
_TARGET_ELEMENTS = 800_000  # a shard's arrays stay in the CPU cache
_TARGET_TOKENS = 16_000  # enough to amortize gathering a shard's rows of weights
_MIN_ELEMENTS = 300_000
_MAX_ELEMENTS = 16_000_000
_STEP_OVERHEAD_ELEMENTS = 500  # the interpreter's time for one position
_MIN_STEP_ELEMENTS = 4000  # sentences x labels: below this, interpreter overhead dominates a step


def plan_shards(examples: Examples, sentences: Array) -> list[Array]:
    """Partition sentence indices into shards of similar lengths, which need few lattice steps."""
    if not len(sentences):
        return []
    lengths, label_count = examples.lengths[sentences], examples.label_count
    token_count = int(lengths.sum())
    element_count = token_count * label_count
    # For speed: small enough for the cache, and at least two if there is work for two threads...
    target_count = min(element_count / _TARGET_ELEMENTS, token_count / _TARGET_TOKENS)
    target_count = max(target_count, min(2, element_count / _MIN_ELEMENTS))
    # ...but not so many that each has too few sentences to advance together.
    target_count = min(target_count, len(lengths) * label_count / _MIN_STEP_ELEMENTS)
    # The memory limit overrides speed. Each context has its own transition matrix.
    context_count = sum(
        min(token_count, group.rows.shape[1] - 1) for group in examples.features.pairwise
    )
    min_count = (element_count + context_count * label_count**2) / _MAX_ELEMENTS
    shard_count = math.ceil(max(target_count, min_count))
    order = (-lengths).argsort(kind="stable")
    workloads = lengths[order] * label_count
    # The shard with the longest sentence has the most steps.
    workloads[0] += min(lengths.max() * _STEP_OVERHEAD_ELEMENTS, element_count // shard_count // 2)
    if shard_count > 1:
        shard_count += shard_count % 2  # an even count balances two threads
    sorted_sentences = sentences[order]
    return [sorted_sentences[shard] for shard in split_evenly(workloads, shard_count)]


class Shard:
    """A packed subset of the training sentences, with its gold labels and design matrices."""

    def __init__(
        self, examples: Examples, sentences: Array, layout: ParameterLayout, factored: bool = True
    ) -> None:
        """`factored` sums the unary features by pattern, which is faster only for many tokens."""
        self.packing, tokens = examples.pack(sentences)
        self.gold = examples.gold.take(tokens)
        self.component_matrix = layout.component_matrix
        features = examples.features
        if factored:
            unary = merge_groups([group.take(tokens) for group in features.unary])
        else:
            unary = [
                SparseGroup(np.arange(len(tokens)), *gather_token_rows(features.unary, tokens))
            ]
        dense = [group.take(tokens) for group in features.dense]
        self.contexts, pairwise = find_unique_contexts(
            [group.take(tokens) for group in features.pairwise]
        )
        context_count = 1 if self.contexts is None else len(pairwise[0].ids)
        self.designs = ByOrder(
            DesignMatrix(unary, len(tokens), layout.unary, dense),
            DesignMatrix(pairwise, context_count, layout.pairwise),
        )

    def compute_loss(
        self, scores: ByOrder[Array], sentence_loss: SentenceLoss, costs: Array
    ) -> tuple[float, ByOrder[Array]]:
        """Return the loss and its gradient for the design matrices' `scores`. `costs` is [L]."""
        lattice = to_lattice(self.packing, scores, self.contexts, self.component_matrix)
        row_costs = costs.take(self.gold)
        loss, score_gradient, transition_gradient = sentence_loss(lattice, self.gold, row_costs)
        return loss, to_component_gradients(
            score_gradient, transition_gradient, self.component_matrix
        )


class ShardedLoss(ThreadPool):
    """A `DataLoss` that evaluates its shards in parallel. Use it as a context manager."""

    def __init__(
        self,
        layout: ParameterLayout,
        sentence_loss: SentenceLoss,
        costs: Array,
        examples: Examples,
        is_calibration: Array,
        threads: int | None,
    ) -> None:
        super().__init__(threads)
        self.layout = layout
        self.sentence_loss = sentence_loss
        self.costs = costs
        main_plan = plan_shards(examples, (~is_calibration).nonzero()[0])
        plan = main_plan + plan_shards(examples, is_calibration.nonzero()[0])
        self.shards = list(self.map(lambda sentences: Shard(examples, sentences, layout), plan))
        self.preliminary_shards = self.shards[: len(main_plan)]

    def __call__(self, weights: Array, gradient: Array, exclude_calibration: bool = False) -> float:
        """Return the loss and add its gradient, optionally without the calibration sentences."""
        shards = self.preliminary_shards if exclude_calibration else self.shards
        tables = self.layout.split(weights)

        def evaluate_shard(shard: Shard) -> tuple[float, ByOrder[ShardGradient]]:
            scores = map_by_order(DesignMatrix.compute_scores, shard.designs, tables)
            loss, score_gradients = shard.compute_loss(scores, self.sentence_loss, self.costs)
            return loss, map_by_order(DesignMatrix.compute_gradient, shard.designs, score_gradients)

        total_loss = 0.0
        for shard, result in zip(shards, self.map(evaluate_shard, shards), strict=True):
            loss, shard_gradients = result
            total_loss += loss
            map_by_order(
                DesignMatrix.accumulate_gradient,
                shard.designs,
                shard_gradients,
                self.layout.split(gradient),
            )
        return total_loss
