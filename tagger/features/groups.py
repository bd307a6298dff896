"""The features of each token as rows of weights: sparse groups and dense groups."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import HASH_MULTIPLIER, compact_ids, find_unique
lazy from tagger.features.dense.block import DenseBlock

_MIN_PATTERNS_TO_MERGE = 500  # the sums of fewer stay in the CPU cache anyway


class ByOrder[T]:
    """Holds one value for the unary features and one for the pairwise (label bigram) features."""

    def __init__(self, unary: T, pairwise: T) -> None:
        self.unary: Final = unary
        self.pairwise: Final = pairwise

    def __iter__(self) -> Iterator[T]:
        return iter((self.unary, self.pairwise))


def map_by_order[T](function: Callable[..., T], *arguments: Iterable[Any]) -> ByOrder[T]:
    """Call `function` on the unary values of `arguments`, and then on their pairwise values."""
    return ByOrder(*map(function, *arguments))


class SparseGroup(NamedTuple):
    """A factor of the sparse feature matrix: token t has the weight rows `rows[:, ids[t]]`.

    A column of `rows` is a *pattern*: the features of, for example, one word or one pair of tags.
    """

    ids: Array  # [tokens]: pattern indices
    rows: Array  # [lines, patterns]; row 0 stands for no feature
    values: Array | None  # [lines, patterns]; None if all are 1
    lines: Sequence[int] = ()  # the template line indices, if there is a template

    def mark_active_tokens(self) -> Array:
        """Return a [tokens] mask of the tokens that have a feature in this group."""
        return self.rows.any(axis=0).take(self.ids)

    def merge_empty_columns(self) -> SparseGroup:
        """Merge the all-zero columns of `rows` into column 0 if they are the majority."""
        pattern_count = self.rows.shape[1]
        if self.values is not None or pattern_count < _MIN_PATTERNS_TO_MERGE:
            return self
        nonzero_columns = np.flatnonzero(self.rows.any(axis=0))
        if 2 * len(nonzero_columns) >= pattern_count:
            return self
        new_ids = np.zeros(pattern_count, np.intp)
        new_ids[nonzero_columns] = np.arange(1, len(nonzero_columns) + 1)
        rows = np.zeros((len(self.rows), len(nonzero_columns) + 1), self.rows.dtype)
        rows[:, 1:] = self.rows.take(nonzero_columns, axis=1)
        return SparseGroup(new_ids.take(self.ids), rows, None, self.lines)

    def take(self, tokens: Array) -> SparseGroup:
        """Return the group of `tokens`, without the patterns that they do not use."""
        ids, used = compact_ids(self.ids.take(tokens), self.rows.shape[1])
        values = None if self.values is None else self.values.take(used, axis=1)
        return SparseGroup(ids, self.rows.take(used, axis=1), values, self.lines)


class DenseGroup(NamedTuple):
    """A block of dense feature values, with the row of unary weights for each feature."""

    block: DenseBlock
    rows: Array  # [lines, dimensions], in the block's feature order; lines may share rows
    lines: Sequence[int] = ()  # the template line indices

    def take(self, tokens: Array) -> DenseGroup:
        """Return the group of `tokens`."""
        return self._replace(block=self.block.take(tokens))

    def compact(self) -> DenseGroup:
        """Return an equal group whose block stores only what its tokens need."""
        return self._replace(block=self.block.compact())

    def gather_values(self, tokens: Array) -> Array:
        """Return the [lines * dimensions, tokens] feature values of a few tokens."""
        return self.block.gather_values(tokens)


class BatchFeatures(ByOrder[Sequence[SparseGroup]]):
    """All features of a batch of tokens. Iteration yields the unary and pairwise sparse groups."""

    def __init__(
        self,
        unary: Sequence[SparseGroup],
        pairwise: Sequence[SparseGroup],
        dense: Sequence[DenseGroup] = (),
    ) -> None:
        super().__init__(unary, pairwise)
        self.dense: Final = dense

    def take(self, tokens: Array) -> BatchFeatures:
        """Return the features of `tokens`."""
        unary = [group.take(tokens) for group in self.unary]
        pairwise = [group.take(tokens) for group in self.pairwise]
        return BatchFeatures(unary, pairwise, [group.take(tokens) for group in self.dense])

    def renumber_rows(self, new_rows: ByOrder[Array]) -> BatchFeatures:
        """Return the features with each weight row r replaced by `new_rows[r]` of its order."""
        unary = [group._replace(rows=new_rows.unary.take(group.rows)) for group in self.unary]
        pairwise = [
            group._replace(rows=new_rows.pairwise.take(group.rows)) for group in self.pairwise
        ]
        dense = [group._replace(rows=new_rows.unary.take(group.rows)) for group in self.dense]
        return BatchFeatures(unary, pairwise, dense)


def gather_token_rows(groups: Sequence[SparseGroup], tokens: Array) -> tuple[Array, Array | None]:
    """Gather the [all lines, tokens] weight rows and values, in template line order."""
    pattern_ids = [group.ids.take(tokens) for group in groups]
    line_order = np.argsort([line for group in groups for line in group.lines])

    def gather_columns(tables: list[Array], dtype: type) -> Array:
        blocks = [table.take(ids, axis=1) for table, ids in zip(tables, pattern_ids, strict=True)]
        empty = np.zeros((0, len(tokens)), np.int32)
        stacked: Array = np.concatenate([empty, *blocks], dtype=dtype)
        return stacked[line_order] if len(line_order) else stacked

    rows = gather_columns([group.rows for group in groups], np.int32)
    if all(group.values is None for group in groups):
        return rows, None
    values = [
        np.ones(group.rows.shape) if group.values is None else group.values for group in groups
    ]
    return rows, gather_columns(values, np.float32)


def merge_groups(groups: Sequence[SparseGroup]) -> list[SparseGroup]:
    """Merge groups while summing over their joint patterns is less work than over the tokens."""
    result: list[SparseGroup] = []
    for group in sorted(groups, key=lambda group: group.rows.size):
        if result and result[-1].rows.size + group.rows.size < len(group.ids) / 4:
            previous = result[-1]
            joint_keys = previous.ids.astype(np.intp) * group.rows.shape[1] + group.ids
            ids, representatives = find_unique(joint_keys)
            if len(representatives) * (len(previous.rows) + len(group.rows)) < len(ids):
                unordered = [previous._replace(lines=()), group._replace(lines=())]
                result[-1] = SparseGroup(ids, *gather_token_rows(unordered, representatives))
                continue
        result.append(group)
    return result


def find_unique_contexts(groups: Sequence[SparseGroup]) -> tuple[Array | None, list[SparseGroup]]:
    """Find the contexts, which are the distinct combinations of features that tokens have.

    Returns each token's context index, or None if there is only one context, and the groups
    reduced to one representative token per context.
    """
    if all(group.rows.shape[1] == 1 for group in groups):
        return None, [group._replace(ids=group.ids[:1]) for group in groups]
    token_hashes = np.zeros(len(groups[0].ids), np.uint64)
    for group in groups:
        pattern_hashes = np.zeros(group.rows.shape[1], np.uint64)
        value_bits: Iterable[Array] = () if group.values is None else group.values.view(np.uint32)
        for row in [*group.rows, *value_bits]:
            pattern_hashes = _combine_hashes(pattern_hashes, row.astype(np.uint64))
        token_hashes = _combine_hashes(token_hashes, pattern_hashes.take(group.ids))
    contexts, representatives = find_unique(token_hashes)
    context_groups = [group.take(representatives) for group in groups]
    return contexts if len(representatives) > 1 else None, context_groups


def _combine_hashes(hashes: Array, values: Array) -> Array:
    return ((hashes ^ (hashes >> np.uint64(32))) + values) * HASH_MULTIPLIER
