"""Validation of a caller's feature containers, and their conversion to flat arrays.

The input can have millions of entries, so every loop over entries runs inside `map` or `chain`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, compress, count, repeat
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids, concatenate_ranges
from tagger.arrays.strings import to_text
from tagger.arrays.unique import find_unique
from tagger.corpus.column import Column
from tagger.errors import TaggerError

CONTAINER_TYPES = (Mapping, list, tuple, set, frozenset)
STRING_TYPES = (str, bytes)
_SCALAR_TYPES = (*STRING_TYPES, int, float, np.bool_, np.integer, np.floating)

type LocationFormatter = Callable[[int], str]  # maps an index to the prefix of an error message


class FlatEntries(NamedTuple):
    """The (key, scalar value) entries of a list of containers."""

    container_ids: Array  # [entries]
    keys: Column  # [entries]; a nested key is `outer:inner`
    value_ids: Array  # [entries]: indices into `values`
    values: list[Any]


def require_types(
    objects: list[Any], types: tuple[type, ...], message: str, format_location: LocationFormatter
) -> None:
    """Raise TaggerError with `message` for the first of `objects` that has none of the `types`."""
    if not _are_instances(objects, types):
        index = next(index for index, item in enumerate(objects) if not isinstance(item, types))
        raise TaggerError(f"{format_location(index)}: {message}, not {objects[index]!r:.60}")


def decode_string(string: str | bytes) -> str:
    """Return `string`, decoded if it is bytes."""
    return to_text(string) if isinstance(string, bytes) else string


def flatten_containers(containers: list[Any], format_location: LocationFormatter) -> FlatEntries:
    """Flatten possibly nested containers. An element of a list or set is a key with the value 1."""
    container_types = set(map(type, containers))
    if any(issubclass(container_type, set | frozenset) for container_type in container_types):
        containers = [  # the iteration order of a set is not reproducible
            sorted(container, key=str) if isinstance(container, set | frozenset) else container
            for container in containers
        ]
    sizes = np.fromiter(map(len, containers), np.intp, len(containers))
    container_ids = compute_segment_ids(sizes)
    get_values = dict.values if container_types == {dict} else _get_values

    def format_entry_location(entry: int) -> str:
        return format_location(container_ids[entry])

    def iter_values() -> Iterable[Any]:
        return chain.from_iterable(map(get_values, containers))

    keys = _intern_keys(containers, sizes, format_entry_location)
    # True, 1 and 1.0 get the same id, which is correct: they are the same feature value.
    if interned_values := _intern(iter_values(), len(container_ids), _SCALAR_TYPES):
        return FlatEntries(container_ids, keys, *interned_values)
    return _flatten_nested(container_ids, keys, list(iter_values()), format_entry_location)


def _flatten_nested(
    container_ids: Array, keys: Column, values: list[Any], format_location: LocationFormatter
) -> FlatEntries:
    """Flatten entries of which some have containers as values. All arguments are per entry."""
    message = "a feature's value must be a str, a bool, a number, a list, a set or a dict"
    require_types(values, _SCALAR_TYPES + CONTAINER_TYPES, message, format_location)
    is_scalar = np.fromiter(map(isinstance, values, repeat(_SCALAR_TYPES)), bool, len(values))
    nested_entries = np.flatnonzero(~is_scalar)
    nested_containers = list(compress(values, (~is_scalar).tolist()))
    children = flatten_containers(
        nested_containers, lambda index: format_location(int(nested_entries[index]))
    )
    parent_entries = nested_entries.take(children.container_ids)
    child_keys = _join_keys(Column(keys.ids[parent_entries], keys.values), children.keys)

    interned = _intern(compress(values, is_scalar.tolist()), int(is_scalar.sum()), _SCALAR_TYPES)
    assert interned is not None
    scalar_ids, scalars = interned
    return FlatEntries(
        np.concatenate([container_ids[is_scalar], container_ids[parent_entries]]),
        Column.concatenate([Column(keys.ids[is_scalar], keys.values), child_keys]),
        np.concatenate([scalar_ids, children.value_ids + len(scalars)]),
        scalars + children.values,
    )


def _join_keys(parent_keys: Column, child_keys: Column) -> Column:
    """Return the column of `parent:child`, building each distinct string once."""
    pair_codes = parent_keys.ids * np.int64(len(child_keys.values)) + child_keys.ids
    ids, representatives = find_unique(pair_codes)
    prefixes = Column(parent_keys.ids[representatives], parent_keys.values).to_list()
    suffixes = Column(child_keys.ids[representatives], child_keys.values).to_list()
    return Column(ids, list(map(":".join, zip(prefixes, suffixes, strict=True))))


def _intern_keys(containers: list[Any], sizes: Array, format_location: LocationFormatter) -> Column:
    """Return the key of each entry. Most dicts share a key tuple, so each tuple is read once."""
    if interned_tuples := _intern(map(tuple, containers), len(sizes), (tuple,)):
        tuple_ids, key_tuples = interned_tuples
        offsets = compute_offsets(np.fromiter(map(len, key_tuples), np.intp, len(key_tuples)))
        if interned_keys := _intern(chain.from_iterable(key_tuples), offsets[-1], STRING_TYPES):
            key_ids, keys = interned_keys
            key_indices = concatenate_ranges(offsets.take(tuple_ids), sizes)
            return Column(key_ids.take(key_indices), list(map(decode_string, keys)))
    all_keys = list(chain.from_iterable(containers))
    require_types(all_keys, STRING_TYPES, "a feature's name must be a str", format_location)
    raise AssertionError("interning cannot fail if all keys are strings")


def _intern(
    objects: Iterable[Any], size: int, types: tuple[type, ...]
) -> tuple[Array, list[Any]] | None:
    """Return the ids of `size` objects and the distinct objects; None if one has another type."""
    id_by_object: dict[Any, int] = defaultdict(count().__next__)
    try:
        ids = np.fromiter(map(id_by_object.__getitem__, objects), np.int32, size)
    except TypeError:  # not hashable
        return None
    return (ids, list(id_by_object)) if _are_instances(id_by_object, types) else None


def _are_instances(objects: Iterable[Any], types: tuple[type, ...]) -> bool:
    return all(issubclass(object_type, types) for object_type in set(map(type, objects)))


def _get_values(container: Any) -> Iterable[Any]:
    return container.values() if isinstance(container, Mapping) else repeat(1, len(container))
