"""Conversion of flat Python lists to nested ones."""

from itertools import accumulate, pairwise

from tagger.arrays import Array


def split_by_lengths[T](items: list[T], lengths: Array) -> list[list[T]]:
    """Split `items` into consecutive lists, where list i has `lengths[i]` items."""
    offsets = accumulate(lengths.tolist(), initial=0)
    return [items[start:stop] for start, stop in pairwise(offsets)]
