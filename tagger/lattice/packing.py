"""Sentences stored position by position, so that one array operation advances them all.

Sentences are ranked by decreasing length. The rows are every first token, then every second token,
and so on. The sentences that reach position t are thus the first rows of position t - 1.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from tagger.arrays import Array
from tagger.arrays.caching import cache_by_length
from tagger.arrays.ragged import compute_offsets, concatenate_ranges


class Packing:
    """Maps between tokens, which are in reading order, and rows, which are in position order."""

    def __init__(self, lengths: Array) -> None:
        self.lengths = lengths  # [sentences], in reading order
        self.sorted_indices = (-lengths).argsort(kind="stable")  # [sentences]: rank -> sentence
        # [positions]: the number of sentences that reach each position
        self.batch_sizes = np.bincount(lengths)[:0:-1].cumsum()[::-1]
        self.offsets = compute_offsets(self.batch_sizes)  # [positions + 1]: position -> first row
        self.ranks = concatenate_ranges(0, self.batch_sizes)  # [rows]
        self.positions = np.arange(len(self.batch_sizes)).repeat(self.batch_sizes)  # [rows]
        starts = compute_offsets(lengths).take(self.sorted_indices)
        self.tokens = starts.take(self.ranks) + self.positions  # [rows]: row -> token
        self.first_rows = slice(0, len(lengths))
        self.non_first_rows = slice(len(lengths), None)

    @cached_property
    def steps(self) -> list[tuple[slice, slice]]:
        """`(previous_rows, rows)`, of equal length, for each position after the first."""
        offsets = self.offsets.tolist()
        return [
            (slice(previous, previous + stop - start), slice(start, stop))
            for previous, start, stop in zip(offsets, offsets[1:], offsets[2:], strict=False)
        ]

    @cached_property
    def indexed_steps(self) -> Sequence[tuple[slice | int, slice | int]]:
        """`steps`, but as integers for a single sentence, since they index faster than slices."""
        return list(pairwise(range(len(self.tokens)))) if len(self.lengths) == 1 else self.steps

    @cached_property
    def merged_steps(self) -> list[tuple[slice, slice]]:
        """`steps`, with consecutive steps merged as long as no sentence ends."""
        previous_positions = np.diff(self.batch_sizes[:-1], prepend=0).nonzero()[0]
        starts = self.offsets[previous_positions + 1].tolist()
        stops = [*starts[1:], int(self.offsets[-1])]
        batch_sizes = self.batch_sizes[previous_positions].tolist()
        return [
            (slice(start - batch_size, stop - batch_size), slice(start, stop))
            for start, stop, batch_size in zip(starts, stops, batch_sizes, strict=False)
        ]

    @cached_property
    def previous_rows(self) -> Array:
        """The row of the previous token, for each row of `non_first_rows`."""
        return concatenate_ranges(self.offsets[:-2], self.batch_sizes[1:])

    @cached_property
    def last_rows(self) -> Array:
        """[sentences]: the row of each sentence's last token, in rank order."""
        return self.offsets.take(self.lengths.take(self.sorted_indices) - 1) + np.arange(
            len(self.sorted_indices)
        )

    @cached_property
    def rows(self) -> Array:
        """[tokens]: the row of each token."""
        rows = np.empty_like(self.tokens)
        rows[self.tokens] = np.arange(len(rows))
        return rows

    @cached_property
    def sentences(self) -> Array:
        """[rows]: the sentence index of each row."""
        return self.sorted_indices.take(self.ranks)

    def sum_by_sentence(self, values: Array) -> Array:
        """Sum [rows] values into [sentences] totals, in float64."""
        return np.bincount(self.sentences, values, len(self.lengths))

    def select(self, sentence_mask: Array) -> tuple[Packing, Array]:
        """Return the packing of the masked sentences, and the indices of its rows in this one."""
        return Packing(self.lengths[sentence_mask]), sentence_mask[self.sentences].nonzero()[0]


get_packing = cache_by_length(Packing)  # builds a `Packing`, cached for a single short sentence
