"""Caching of arrays that depend only on the length of a sentence.

Calls that tag one sentence would otherwise spend much of their time rebuilding these arrays.
"""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

import numpy as np

from tagger.arrays import Array

_MAX_CACHED_LENGTH = 128
_MAX_VARIANTS_PER_LENGTH = 4  # distinct values of the other arguments


def cache_by_length[T](function: Callable[..., T]) -> Callable[..., T]:
    """Cache `function(lengths, *args)` when `lengths` holds a single, short length.

    Callers share the cached results and must not modify them.
    """

    @lru_cache(_MAX_VARIANTS_PER_LENGTH * _MAX_CACHED_LENGTH)
    def call_cached(length: int, *args: Any) -> T:
        return function(np.array([length]), *args)

    @wraps(function, updated=())
    def wrapper(lengths: Array, *args: Any) -> T:
        if len(lengths) == 1 and (length := lengths.item()) <= _MAX_CACHED_LENGTH:
            return call_cached(length, *args)
        return function(lengths, *args)

    return wrapper
