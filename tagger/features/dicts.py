"""A featurizer for features that the caller computed, in the input formats of python-crfsuite.

An *entry* is one key and value of one token. An *item* is a distinct (key, value) pair; item 0
means no feature. A *slot* holds each token's item for one frequent key. Tokens that have the same
items in several slots, such as a word and its affixes, share one pattern of a group.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, repeat
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids, concatenate_ranges
from tagger.arrays.unique import compact_ids, find_unique
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.features.featurizer import ExpandedFeatures, ExpandedGroup, Featurizer
from tagger.features.fingerprints import FeatureStrings, HashedSubstrings
from tagger.features.groups import ByOrder
from tagger.features.index import FeatureLookup
from tagger.features.templates.template import Template
lazy from tagger.features.dict_flattening import (
    CONTAINER_TYPES,
    STRING_TYPES,
    FlatEntries,
    LocationFormatter,
    decode_string,
    flatten_containers,
    require_types,
)

# The only pairwise feature.
TRANSITION_FEATURE = FeatureStrings(HashedSubstrings.from_texts(["B"]), [np.zeros((1, 1), np.intp)])
_EMPTY_TEMPLATE = Template("a caller's features", ())
_MIN_SLOT_FRACTION = 1 / 8  # of the tokens; a less frequent key gets no slot
_MIN_TOKENS_FOR_SLOTS = 400
_MAX_FEATURE_VALUE = 1e15  # its square must not overflow float32


class DictFeaturizer(Featurizer):
    """Extracts features from a corpus whose only column has the caller's dict or list per token.

    `Corpus.lines` holds each token's sentence number, counting empty sentences too.
    """

    name = "dicts"
    reads_words = False

    def __init__(
        self, template: Template = _EMPTY_TEMPLATE, indexes: ByOrder[FeatureLookup] | None = None
    ) -> None:
        super().__init__(template, indexes)

    def build_corpus(self, sentences: Iterable[Sequence[Any]]) -> Corpus:
        """Validate the types of the sentences and tokens, and wrap the tokens in a corpus."""
        sentences = list(sentences)
        lengths = compute_sequence_lengths(sentences, "X")
        tokens = list(chain.from_iterable(sentences))
        message = "a token must be a dict or a list of features"
        require_types(tokens, CONTAINER_TYPES, message, Corpus((), lengths).format_location)
        column = Column(np.arange(len(tokens)), tokens)
        return Corpus((column,), lengths[lengths > 0], lines=compute_segment_ids(lengths) + 1)

    def extract(
        self, corpus: Corpus, tokens: Array | slice, include_pairwise: bool = True
    ) -> ExpandedFeatures:
        """Return the caller's features of `tokens` as unary groups, and the transition feature."""

        def format_location(token: int) -> str:
            assert corpus.lines is not None
            position = token - corpus.lines.searchsorted(corpus.lines[token]) + 1
            return f"sentence {corpus.lines[token]}, token {position}"

        groups = _build_groups(corpus.columns[0].to_list(), format_location)
        unary = [group._replace(ids=group.ids[tokens]) for group in groups]
        transition_ids = np.zeros(corpus.token_count, np.int32)[tokens]
        return ExpandedFeatures(unary, [ExpandedGroup(transition_ids, TRANSITION_FEATURE, None)])


def compute_sequence_lengths(sequences: list[Any], name: str) -> Array:
    """Return the length of each sentence in the argument called `name`, validating their types."""
    for sequence_type in set(map(type, sequences)):
        is_sized = hasattr(sequence_type, "__len__")
        if issubclass(sequence_type, str | bytes | Mapping) or not is_sized:
            raise TaggerError(
                f"{name} holds a {sequence_type.__name__}, but must hold a list for each sentence, "
                "with one item per token"
            )
    return np.fromiter(map(len, sequences), np.intp, len(sequences))


class _Items(NamedTuple):
    """The feature string and the value of each item."""

    features: FeatureStrings  # [items]
    values: Array  # [items]: 0 for no feature
    hashes: Array  # [items]: random, so that a sum of them identifies a multiset of items

    def build_group(self, pattern_ids: Array, item_table: Array) -> ExpandedGroup:
        """Build the group in which token t has the items `item_table[:, pattern_ids[t]]`."""
        substring_ids = [ids.take(item_table) for ids in self.features.substring_ids]
        features = self.features._replace(substring_ids=substring_ids)
        values = self.values.take(item_table)
        is_present = values != 0
        is_binary = (values == is_present).all()
        return ExpandedGroup(
            pattern_ids.astype(np.int32), features, None if is_binary else values, (), is_present
        )


def _build_groups(tokens: list[Any], format_location: LocationFormatter) -> list[ExpandedGroup]:
    """Factor the features of `tokens` into groups: first the slots, then the remaining entries."""
    entries = flatten_containers(tokens, format_location)
    items, item_ids = _find_items(entries, format_location)
    token_ids = entries.container_ids
    slot_table, remainder = _fill_slots(entries.keys, token_ids, item_ids, len(tokens))
    remainder_values = items.values.take(item_ids.take(remainder))
    remainder = remainder[remainder_values != 0]
    remainder_groups = _group_by_item_count(
        token_ids.take(remainder), item_ids.take(remainder), len(tokens), items
    )
    return [*_group_slots(slot_table, items), *remainder_groups]


def _find_items(entries: FlatEntries, format_location: LocationFormatter) -> tuple[_Items, Array]:
    """Return the distinct items, and the item id of each entry."""
    _, keys, value_ids, values = entries
    is_string = np.fromiter(map(isinstance, values, repeat(STRING_TYPES)), bool, len(values))
    numeric_values = _convert_values(entries, is_string, format_location)
    # A string value is part of the feature's name, as in `key:string`; a number is not.
    suffixes = [":" + decode_string(string) for string in compress(values, is_string.tolist())]
    try:
        substrings = HashedSubstrings.from_texts(["", *suffixes, *keys.values])
    except UnicodeEncodeError:
        raise TaggerError("a feature holds half of a surrogate pair; give valid Unicode") from None

    item_ids, item_key_ids, item_value_ids = _find_unique_pairs(
        keys.ids, len(keys.values), value_ids, len(values)
    )
    key_substring_ids = item_key_ids + 1 + len(suffixes)
    suffix_substring_ids = (is_string.cumsum() * is_string).take(item_value_ids)
    # Insert item 0, which has the empty name and the value 0.
    item_ids += 1
    substring_ids = [
        np.concatenate([[0], ids]) for ids in (key_substring_ids, suffix_substring_ids)
    ]
    item_values = np.concatenate([[0], numeric_values.take(item_value_ids)]).astype(np.float32)
    hashes = np.random.default_rng(0).integers(0, 1 << 64, len(item_values), np.uint64)
    hashes *= item_values != 0
    return _Items(FeatureStrings(substrings, substring_ids), item_values, hashes), item_ids


def _convert_values(
    entries: FlatEntries, is_string: Array, format_location: LocationFormatter
) -> Array:
    """Convert `entries.values` to floats, validating their range. A string has the value 1."""
    numeric_values = np.ones(len(entries.values), object)  # an int may be too large for a float
    numeric_values[~is_string] = list(compress(entries.values, (~is_string).tolist()))
    with np.errstate(invalid="ignore"):
        is_valid = abs(numeric_values) <= _MAX_FEATURE_VALUE
    if not is_valid.all():
        value_id = is_valid.argmin()
        entry = (entries.value_ids == value_id).argmax()
        key = entries.keys.values[entries.keys.ids[entry]]
        raise TaggerError(
            f"{format_location(entries.container_ids[entry])}: the feature {key!r} has the value "
            f"{entries.values[value_id]!s:.30}; give a number within ±{_MAX_FEATURE_VALUE:g}, "
            "or leave it out"
        )
    return numeric_values.astype(float)


def _find_unique_pairs(
    key_ids: Array, key_count: int, value_ids: Array, value_count: int
) -> tuple[Array, Array, Array]:
    """Return the id of each (key, value) pair, and the key and value ids of each distinct pair."""
    code_count = key_count * value_count
    if code_count <= min(len(key_ids), 1 << 30):  # a direct table is faster than hashing
        pair_ids, codes = compact_ids(key_ids * value_count + value_ids, code_count)
        pair_key_ids, pair_value_ids = np.divmod(codes, max(1, value_count))
        return pair_ids, pair_key_ids, pair_value_ids
    pair_ids, representatives = find_unique(key_ids.astype(np.int64) * value_count + value_ids)
    return pair_ids, key_ids.take(representatives), value_ids.take(representatives)


def _fill_slots(
    keys: Column, token_ids: Array, item_ids: Array, token_count: int
) -> tuple[Array, Array]:
    """Return the [slots, tokens] items of the frequent keys, and the remaining entries' indices."""
    if token_count < _MIN_TOKENS_FOR_SLOTS:
        return np.zeros((0, token_count), np.int32), np.arange(len(item_ids))
    # Keys such as "w=a" and "w=b" share a slot.
    prefix_ids = Column.from_texts(key.partition("=")[0] for key in keys.values).ids
    is_frequent = np.bincount(prefix_ids, keys.count_ids()) >= _MIN_SLOT_FRACTION * token_count
    row_starts = is_frequent.cumsum() * is_frequent * token_count  # row 0 is for infrequent keys
    flat_indices = row_starts.take(prefix_ids).take(keys.ids)
    flat_indices += token_ids
    entry_indices = np.arange(len(flat_indices), dtype=np.int32)
    entry_table = np.full((is_frequent.sum() + 1, token_count), -1, np.int32)
    entry_table.ravel()[flat_indices] = entry_indices  # of colliding entries, one is stored
    entry_table[0] = -1
    remainder = np.flatnonzero(entry_table.take(flat_indices) != entry_indices)
    padded_item_ids = np.concatenate([item_ids, [0]], dtype=np.int32)  # entry -1 has item 0
    return padded_item_ids[entry_table[1:]], remainder


def _group_slots(slot_table: Array, items: _Items) -> Iterator[ExpandedGroup]:
    """Group adjacent slots greedily while that reduces the number of additions in scoring.

    A group costs one addition per token, and one per element of its [slots, patterns] table.
    """
    slot_count, token_count = slot_table.shape
    start = 0
    while start < slot_count:
        hashes = items.hashes.take(slot_table[start])
        ids, representatives = find_unique(hashes)
        stop = start + 1
        for slot in slot_table[stop:]:
            hashes = hashes + items.hashes.take(slot)
            joint_ids, joint_representatives = find_unique(hashes)
            joint_cost = len(joint_representatives) * (stop - start + 1)
            separate_cost = len(representatives) * (stop - start) + token_count
            if joint_cost > separate_cost:
                break
            ids, representatives = joint_ids, joint_representatives
            stop += 1
        yield items.build_group(ids, slot_table[start:stop].take(representatives, axis=1))
        start = stop


def _group_by_item_count(
    token_ids: Array, item_ids: Array, token_count: int, items: _Items
) -> Iterator[ExpandedGroup]:
    """Yield one group each for the tokens with up to 4, 16, 64... items, which bounds padding."""
    order = token_ids.argsort(kind="stable")
    token_ids, item_ids = token_ids.take(order), item_ids.take(order)
    item_counts = np.bincount(token_ids, minlength=token_count)
    entry_rows = concatenate_ranges(0, item_counts)
    _, bit_lengths = np.frexp(item_counts - 1)
    buckets = np.maximum(1, (bit_lengths + 1) // 2) * (item_counts > 0)
    for bucket in np.unique(buckets[item_counts > 0]).tolist():
        token_mask = buckets == bucket
        entry_mask = token_mask.take(token_ids)
        token_columns = token_mask.cumsum() * token_mask  # other tokens get the empty column 0
        entry_columns = token_columns.take(token_ids[entry_mask])
        item_table = np.zeros((item_counts[token_mask].max(), token_mask.sum() + 1), np.int32)
        item_table[entry_rows[entry_mask], entry_columns] = item_ids[entry_mask]
        ids, representatives = find_unique(items.hashes.take(item_table).sum(axis=0))
        yield items.build_group(ids.take(token_columns), item_table.take(representatives, axis=1))
