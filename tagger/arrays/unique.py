"""Assignment of ids to the unique values of an integer array in linear time."""

from collections.abc import Sequence

import numpy as np

from tagger.arrays import Array

# 2^64 / the golden ratio: multiplying by it carries every bit of a key into the top bits.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MIN_KEYS_TO_HASH = 256
_MAX_TABLE_RATIO = 200  # table size per id, above which `compact_ids` sorts instead of scanning
_MAX_SLOTS_PER_KEY = 4  # up to this, a direct-address table is faster than hashing


def find_unique(keys: Array) -> tuple[Array, Array]:
    """Return `(ids, representatives)` with `keys[representatives][ids] == keys`, one id per value.

    All keys are inserted into a hash table at once; those that collide with a different key are
    rehashed recursively. The order of the ids is arbitrary but deterministic.
    """
    keys = keys.view(np.uint64) if keys.itemsize == 8 else keys.astype(np.uint64)
    representative_by_key = _find_representatives(keys)
    representatives = (representative_by_key == np.arange(len(keys))).nonzero()[0]
    ids_by_index = np.empty(len(keys), np.intp)
    ids_by_index[representatives] = np.arange(len(representatives))
    return ids_by_index.take(representative_by_key), representatives


def find_unique_tuples(columns: Sequence[tuple[Array, int]]) -> tuple[Array, Array]:
    """Apply `find_unique` to tuples, given as `(values, exclusive upper bound)` for each column."""
    keys, bound = columns[0]
    max_slots = _MAX_SLOTS_PER_KEY * len(keys)
    for values, count in columns[1:]:
        # Renumbering the partial keys keeps them within 64 bits, and often within a table.
        would_overflow = bound * count >> 63
        outgrows_table = keys is not columns[0][0] and bound <= max_slots < bound * count
        if would_overflow or outgrows_table:
            keys, representatives = _find_unique_bounded(keys, bound)
            bound = len(representatives)
        keys = keys * count
        keys += values
        bound *= count
    return _find_unique_bounded(keys, bound)


def _find_unique_bounded(keys: Array, bound: int) -> tuple[Array, Array]:
    if bound > _MAX_SLOTS_PER_KEY * len(keys):
        return find_unique(keys)
    table = np.full(bound, -1)
    table[keys] = np.arange(len(keys))
    used = (table >= 0).nonzero()[0]
    representatives = table.take(used)
    table[used] = np.arange(len(used))
    return table.take(keys), representatives


def _find_representatives(keys: Array) -> Array:
    """Return, for each key, an index that holds it: the same index for all equal keys."""
    if len(keys) < _MIN_KEYS_TO_HASH:
        order = keys.argsort(kind="stable")
        return order[keys[order].searchsorted(keys)]
    keys = keys * HASH_MULTIPLIER  # one-to-one, so equality is preserved
    positions = _find_slot_occupants(keys)
    collisions = (keys.take(positions) != keys).nonzero()[0]
    positions[collisions] = collisions.take(_find_representatives(keys.take(collisions)))
    return positions


def _find_slot_occupants(keys: Array) -> Array:
    """Return, for each key, the index of the last key with the same top bits."""
    bits = len(keys).bit_length()
    slots = (keys >> np.uint64(64 - bits)).view(np.intp)
    table = np.empty(1 << bits, np.min_scalar_type(len(keys)))  # small, to stay in the cache
    table[slots] = np.arange(len(keys), dtype=table.dtype)
    slots[:] = table.take(slots)
    return slots


def compact_ids(ids: Array, size: int) -> tuple[Array, Array]:
    """Renumber `ids` below `size` consecutively, in order. Return the new ids and the used ones."""
    if size > _MAX_TABLE_RATIO * max(ids.size, _MIN_KEYS_TO_HASH):
        used, new_ids = np.unique(ids, return_inverse=True)
        return new_ids.astype(ids.dtype).reshape(ids.shape), used.astype(np.intp)
    is_present = np.zeros(size, bool)
    is_present[ids] = True
    used = is_present.nonzero()[0]
    if len(used) == size:
        return ids, used
    ids_by_index = np.empty(size, ids.dtype)
    ids_by_index[used] = np.arange(len(used))
    return ids_by_index.take(ids), used


def to_smallest_dtype(ids: Array) -> Array:
    """Convert `ids` to the smallest unsigned dtype. Arithmetic on the result may overflow."""
    return ids.astype(np.min_scalar_type(ids.max(initial=0)))
