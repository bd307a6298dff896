"""Ragged arrays: segments of different lengths, stored contiguously."""

from itertools import pairwise

import numpy as np

from tagger.arrays import Array


def compute_offsets(lengths: Array) -> Array:
    """Return [segments + 1] offsets, where segment i is `offsets[i]:offsets[i + 1]`."""
    offsets = np.zeros(len(lengths) + 1, np.intp)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.intp)
    return offsets


def concatenate_ranges(starts: Array | int, lengths: Array) -> Array:
    """Concatenate `arange(start, start + length)` over all segments."""
    ends = np.add.accumulate(lengths, dtype=np.intp)
    indices = (lengths - ends + starts).repeat(lengths)
    indices += np.arange(len(indices))
    return indices


def compute_segment_ids(lengths: Array) -> Array:
    """Return the segment index of each element."""
    return np.arange(len(lengths)).repeat(lengths)


def split_evenly(lengths: Array, max_slice_count: int) -> list[slice]:
    """Split the segments into at most `max_slice_count` nonempty slices of similar total length."""
    offsets = compute_offsets(lengths)
    split_indices = np.searchsorted(
        offsets, offsets[-1] * np.arange(1, max_slice_count) / max_slice_count
    )
    bounds = sorted({0, *split_indices.tolist(), len(lengths)})
    return [slice(start, stop) for start, stop in pairwise(bounds)]
