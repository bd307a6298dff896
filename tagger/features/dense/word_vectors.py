"""Word vectors as a model stores them: standardized, reduced, quantized and indexed by word."""

import unicodedata
import zlib
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array, WordVectorBlock
from tagger.features.fingerprints import HashedSubstrings
from tagger.features.index import FingerprintSet

MAX_DIMENSIONS = 300
STEPS_PER_STD = 12  # in int8, for an average dimension; saved models depend on it
_MAX_RELATIVE_STD = 3  # of an axis, relative to an average axis
_CHUNK_ELEMENTS = 1 << 18
_SAMPLE_WORDS = 50_000  # the mean and the principal axes are fitted to this many leading words
# The 4-bit levels lose about 1% of the variance of a normal variable with deviation STEPS_PER_STD.
# Saved models depend on them.
_LEVELS = np.array([0, 3, 7, 11, 15, 20, 27, 37, -50, -37, -27, -20, -15, -11, -7, -3], np.int8)


class WordVectors(NamedTuple):
    """A quantized table of word vectors, indexed by the fingerprints of the words."""

    fingerprints: FingerprintSet
    key_rows: Array  # the row of each of `fingerprints.keys`; words with equal vectors share one
    table: Array  # [rows, dimensions] int8; row 0 is zero, and that of every unknown word
    checksum: int  # of the table as it was read, which identifies the source of reduced vectors
    is_4_bit: bool = False  # whether the table holds only `_LEVELS`, and is saved in 4 bits

    @classmethod
    def from_blocks(cls, blocks: Iterable[WordVectorBlock]) -> WordVectors:
        """Standardize and quantize blocks of (words, vectors); a repeated word keeps its first.

        Only the sample that the standardization is fitted to is held in memory as floats.
        """
        blocks = iter(blocks)
        sample_blocks = []
        word_count = 0
        while word_count < _SAMPLE_WORDS and (block := next(blocks, None)):
            sample_blocks.append(block)
            word_count += len(block[0])
        sample_vectors = [vectors for _, vectors in sample_blocks]
        mean, axes = _fit_standardization(np.concatenate(sample_vectors)[:_SAMPLE_WORDS])

        row_by_vector = {bytes(axes.shape[1]): 0}
        rows, keys = [], []
        for words, vectors in chain(sample_blocks, blocks):
            reduced = (_normalize_rows(vectors) - mean) @ axes * vectors.any(axis=1, keepdims=True)
            reduced = _quantize_to_int8(reduced * STEPS_PER_STD)
            rows += [
                row_by_vector.setdefault(vector.tobytes(), len(row_by_vector)) for vector in reduced
            ]
            nfc_words = [unicodedata.normalize("NFC", word) for word in words]  # as in a corpus
            keys.append(HashedSubstrings.from_texts(nfc_words).fingerprints)

        unique_keys, first_indices = np.unique(np.concatenate(keys), return_index=True)
        fingerprints, order = FingerprintSet.build(unique_keys)
        sorted_rows = np.array(rows).take(first_indices[order])
        key_rows = np.concatenate([sorted_rows, [0]]).astype(np.int32)
        table = np.frombuffer(b"".join(row_by_vector), np.int8).reshape(len(row_by_vector), -1)
        return cls(fingerprints, key_rows, table, zlib.crc32(table.data))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> WordVectors:
        """Deserialize the result of `to_arrays`. Raises KeyError or ValueError if it is invalid."""
        keys, rows = arrays["fingerprints"], arrays["rows"]
        width, checksum = arrays["facts"].tolist()
        is_4_bit = "coarse-table" in arrays
        if is_4_bit:
            values = _unpack_4_bits(arrays["coarse-table"])
            # The last byte may be half padding.
            values = values[: len(values) - len(values) % width]
        else:
            values = arrays["table"].view(np.int8)
        table = values.reshape(-1, width)
        is_valid = rows.dtype == np.int32 and len(rows) == len(keys)
        if not (is_valid and 0 <= rows.min() <= rows.max() < len(table)):
            raise ValueError("the row indices do not match the vector table")
        return cls(FingerprintSet.from_stored_keys(keys), rows, table, checksum, is_4_bit)

    def to_arrays(self) -> dict[str, Array]:
        """Serialize the vectors as named arrays."""
        values = self.table.ravel()
        return {
            "fingerprints": self.fingerprints.keys,
            "rows": self.key_rows,
            **({"coarse-table": _pack_4_bits(values)} if self.is_4_bit else {"table": values}),
            "facts": np.array([self.table.shape[1], self.checksum], np.uint32),
        }

    def compute_deviations(self) -> Array:
        """Return the positive [dimensions] standard deviations, relative to an average one."""
        deviations = self.table[:_SAMPLE_WORDS].std(axis=0, dtype=np.float32)
        return np.maximum(deviations, 0.5) / STEPS_PER_STD

    def project(self, axes: Array) -> WordVectors:
        """Multiply the vectors by a [dimensions, new dimensions] matrix."""
        chunks = np.array_split(self.table, 1 + self.table.size // _CHUNK_ELEMENTS)
        axes = axes.astype(np.float32)
        table = np.concatenate([_quantize_to_int8(chunk @ axes) for chunk in chunks])
        return self._replace(table=table, is_4_bit=False)

    def quantize_to_4_bits(self) -> WordVectors:
        """Round each value to the nearest 4-bit level. Dimensions should be standardized."""
        values = _unpack_4_bits(_pack_4_bits(self.table.ravel()))[: self.table.size]
        return self._replace(table=values.reshape(self.table.shape), is_4_bit=True)

    @property
    def word_count(self) -> int:
        """The number of words that have a vector."""
        return len(self.key_rows) - 1

    def find_rows(self, words: list[str], fingerprints: Array | None = None) -> Array:
        """Return each word's row, falling back to its lowercase and then its title-case form.

        An uppercase word is more likely a name, so its title-case form is tried first.
        Passing the words' `fingerprints` avoids recomputing them.
        """
        if fingerprints is None:
            fingerprints = HashedSubstrings.from_texts(words).fingerprints
        rows = self._lookup_rows(fingerprints)
        missing = (rows == 0).nonzero()[0]
        if len(missing):
            variants: list[str] = []
            for word in map(words.__getitem__, missing.tolist()):
                case_variants = word.lower(), word.title()
                variants += case_variants[::-1] if word.isupper() else case_variants
            variant_rows = self._lookup_rows(HashedSubstrings.from_texts(variants).fingerprints)
            rows[missing] = np.where(variant_rows[::2], variant_rows[::2], variant_rows[1::2])
        return rows

    def _lookup_rows(self, fingerprints: Array) -> Array:
        indices, is_known = self.fingerprints.find(fingerprints)
        return self.key_rows.take(indices) * is_known


def _quantize_to_int8(values: Array) -> Array:
    return np.rint(values).clip(-127, 127).astype(np.int8)


def _pack_4_bits(values: Array) -> Array:
    """Pack two int8 values per byte as indices of their nearest levels, low bits first."""
    all_values = np.arange(256, dtype=np.uint8).view(np.int8).astype(int)
    nearest = abs(all_values[:, None] - _LEVELS).argmin(axis=1).astype(np.uint8)
    pairs = np.concatenate([values, np.zeros(len(values) % 2, np.int8)]).view("<u2")
    return _lookup_in_chunks((nearest[:, None] << 4 | nearest).ravel(), pairs)


def _unpack_4_bits(packed: Array) -> Array:
    pairs = np.stack([np.tile(_LEVELS, 16), _LEVELS.repeat(16)], axis=1).view(np.int16).ravel()
    return _lookup_in_chunks(pairs, packed.view(np.uint8)).view(np.int8)


def _lookup_in_chunks(table: Array, codes: Array) -> Array:
    """Compute `table[codes]` in chunks, since numpy first widens each code to 8 bytes."""
    result = np.empty(len(codes), table.dtype)
    for start in range(0, len(codes), _CHUNK_ELEMENTS):
        chunk = slice(start, start + _CHUNK_ELEMENTS)
        table.take(codes[chunk], out=result[chunk], mode="wrap")
    return result


def _normalize_rows(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def _fit_standardization(sample: Array) -> tuple[Array, Array]:
    """Return the unit vectors' mean, and [dimensions, retained] axes with variance about 1."""
    points = _normalize_rows(sample)
    mean = points.mean(axis=0)
    points -= mean
    variances, axes = np.linalg.eigh((points.T @ points).astype(float) / len(points))
    variances, axes = variances[::-1][:MAX_DIMENSIONS], axes[:, ::-1][:, :MAX_DIMENSIONS]
    average = max(variances.mean(), 1e-12)
    # Low-variance axes are mostly noise and are not amplified. The largest are scaled to fit int8.
    deviations = np.sqrt(np.maximum(average, variances / _MAX_RELATIVE_STD**2))
    return mean, (axes / deviations).astype(np.float32)
