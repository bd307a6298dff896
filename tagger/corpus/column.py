"""One string per token, stored as integer ids into a list of unique values."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from unicodedata import is_normalized, normalize

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.unique import compact_ids


@dataclass(frozen=True, eq=False)
class Column:
    """A dictionary-encoded column: token t has the value `values[ids[t]]`.

    The values are unique, and some may be unused.
    """

    ids: Array  # [tokens]
    values: list[str]

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> Column:
        """Encode one string per token. Ids follow the order of first occurrence."""
        id_by_value: dict[str, int] = defaultdict(count().__next__)
        ids = np.fromiter(map(id_by_value.__getitem__, texts), np.int32)
        return cls(ids, list(id_by_value))

    @classmethod
    def concatenate(cls, columns: Sequence[Column]) -> Column:
        """Join the tokens of `columns`, merging their values."""
        merged = cls.from_texts(chain.from_iterable(column.values for column in columns))
        value_offsets = compute_offsets(np.array([len(column.values) for column in columns]))
        new_ids = [
            merged.ids[offset:].take(column.ids)
            for offset, column in zip(value_offsets[:-1], columns, strict=True)
        ]
        return cls(np.concatenate(new_ids), merged.values)

    def to_list(self) -> list[str]:
        """Return the value of each token."""
        return list(map(self.values.__getitem__, self.ids.tolist()))

    def count_ids(self) -> Array:
        """Return [values]: the number of tokens with each id."""
        return np.bincount(self.ids, minlength=len(self.values))

    def count_values(self) -> dict[str, int]:
        """Return the number of tokens with each value."""
        return dict(zip(self.values, self.count_ids().tolist(), strict=True))

    def take(self, tokens: Array | slice) -> Column:
        """Return the selected tokens, with only the values that they use."""
        ids, used_ids = compact_ids(self.ids[tokens], len(self.values))
        return Column(ids, list(map(self.values.__getitem__, used_ids.tolist())))

    def rename_values(self, new_values: Iterable[str]) -> Column:
        """Replace value i by `new_values[i]`. Values that become equal are merged."""
        merged = Column.from_texts(new_values)
        return Column(merged.ids.take(self.ids), merged.values)

    def normalize_nfc(self) -> Column:
        """Convert the values to Unicode NFC, so that the encoding of accents does not matter."""
        if is_normalized("NFC", "\n".join(self.values)):
            return self
        return self.rename_values(normalize("NFC", value) for value in self.values)
