"""Many byte strings as slices of one buffer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.arrays.unique import HASH_MULTIPLIER, find_unique

_NEWLINE = 10
_LOW_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_BLOCK_BYTES = 16  # bytes that are copied as one item
_BLOCKS_PER_CHUNK = 1 << 14  # keeps them in the CPU cache
# The code points from which a character takes another number of bytes. Surrogates escape one byte.
_UTF8_WIDTH_BOUNDS = np.array([0x80, 0x800, 0xD800, 0xE000, 0x10000], np.uint32)
_UTF8_WIDTHS = np.array([1, 2, 3, 1, 3, 4])
_THREE_DIGITS = np.arange(1000)[:, None] // [100, 10, 1] % 10 + ord("0")
# "0.ddd" in the first five bytes of a word, and "ddd" in the last three.
_LEADING_DIGITS = np.zeros((1001, 8), np.uint8)
_LEADING_DIGITS[:, :5] = list(b"1.000")
_LEADING_DIGITS[:1000, 0], _LEADING_DIGITS[:1000, 2:5] = ord("0"), _THREE_DIGITS
_TRAILING_DIGITS = np.zeros((1000, 8), np.uint8)
_TRAILING_DIGITS[:, 5:] = _THREE_DIGITS


def to_bytes(text: str) -> bytes:
    """Encode `text` as UTF-8, restoring any invalid bytes that `to_text` escaped."""
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    """Decode UTF-8 `data`, escaping invalid bytes as surrogates."""
    return data.decode("utf-8", "surrogateescape")


class StringArray(NamedTuple):
    """String i is `buffer[starts[i]:starts[i] + lengths[i]]`. Strings may overlap or repeat."""

    buffer: Array  # uint8
    starts: Array  # [strings]
    lengths: Array  # [strings]

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> StringArray:
        """Encode `texts` into one buffer, separated by newlines."""
        buffer = np.frombuffer(to_bytes("\n".join(["", *texts, ""])), np.uint8)
        newlines = (buffer == _NEWLINE).nonzero()[0]
        if len(newlines) != len(texts) + 1:  # some text contains a newline
            newlines = compute_offsets(np.array([len(to_bytes(text)) + 1 for text in texts]))
        starts = newlines[:-1] + 1
        return cls(buffer, starts, newlines[1:] - starts)

    @classmethod
    def from_contiguous(cls, buffer: Array, lengths: Array) -> StringArray:
        """Wrap a `buffer` that holds strings of the given `lengths` without separators."""
        return cls(buffer, compute_offsets(lengths)[:-1], lengths)

    @classmethod
    def concatenate(cls, arrays: Sequence[StringArray]) -> StringArray:
        """Join `arrays`, in order, into one array with one buffer."""
        offsets = compute_offsets(np.array([len(array.buffer) for array in arrays]))
        return cls(
            np.concatenate([array.buffer for array in arrays]),
            np.concatenate([array.starts + offsets[i] for i, array in enumerate(arrays)]),
            np.concatenate([array.lengths for array in arrays]),
        )

    def take(self, indices: Array | slice) -> StringArray:
        """Return the strings at `indices`, sharing the buffer."""
        return StringArray(self.buffer, self.starts[indices], self.lengths[indices])

    def join_bytes(self) -> Array:
        """Concatenate the bytes of all the strings into one uint8 array.

        Each string's first block is copied whole, in order, so that the next string overwrites
        the excess. The last block of a longer string is made to end where the string does.
        """
        output_offsets = compute_offsets(self.lengths)
        result = np.empty(output_offsets[-1] + _BLOCK_BYTES, np.uint8)
        source = _view_overlapping_blocks(
            np.concatenate([self.buffer, np.zeros(_BLOCK_BYTES + 1, np.uint8)])
        )
        target, byte_offsets = _view_overlapping_blocks(result), output_offsets[:-1]
        for start in range(0, len(byte_offsets), _BLOCKS_PER_CHUNK):
            chunk = slice(start, start + _BLOCKS_PER_CHUNK)
            target[byte_offsets[chunk]] = source[self.starts[chunk]]
        long_indices = (self.lengths > _BLOCK_BYTES).nonzero()[0]
        remainders = self.lengths[long_indices].astype(np.intp) - _BLOCK_BYTES
        counts = -(-remainders // _BLOCK_BYTES)
        # From the last block backward.
        offsets = remainders.repeat(counts) - _BLOCK_BYTES * concatenate_ranges(0, counts)
        long_indices = long_indices.repeat(counts)
        target[byte_offsets[long_indices] + offsets] = source[self.starts[long_indices] + offsets]
        return result[:-_BLOCK_BYTES]

    def to_list(self) -> list[str]:
        """Decode all the strings."""
        if len(self.buffer):
            lines = self._replace(lengths=self.lengths + 1).join_bytes()
            lines[compute_offsets(self.lengths + 1)[1:] - 1] = _NEWLINE
            texts = to_text(lines.tobytes()).split("\n")[:-1]
            if len(texts) == len(self.starts):  # else some string contains a newline
                return texts
        spans = zip(self.starts.tolist(), self.lengths.tolist(), strict=True)
        return [to_text(self.buffer[start : start + size].tobytes()) for start, size in spans]

    def intern(self) -> tuple[Array, list[str]]:
        """Return `(ids, texts)`, where string i is `texts[ids[i]]` and the texts are unique."""
        ids, representatives = find_unique(self._compute_hashes())
        return ids, self.take(representatives).to_list()

    def _compute_hashes(self) -> Array:
        """Return a 64-bit hash of each string, reading eight bytes at a time."""
        padded = np.concatenate([self.buffer, np.zeros(8, np.uint8)])
        words: Array = np.ndarray(len(self.buffer) + 1, "<u8", padded.data, strides=(1,))
        hashes = words[self.starts] & _LOW_BYTE_MASKS.take(self.lengths, mode="clip")
        hashes *= HASH_MULTIPLIER
        hashes += self.lengths.astype(np.uint64)
        hashed_bytes = 8
        long_indices = (self.lengths > hashed_bytes).nonzero()[0]
        while len(long_indices):
            remaining_bytes = self.lengths[long_indices] - hashed_bytes
            word = words[self.starts[long_indices] + hashed_bytes] & _LOW_BYTE_MASKS.take(
                remaining_bytes, mode="clip"
            )
            mixed = hashes[long_indices]
            mixed = (mixed ^ (mixed >> np.uint64(32))) * HASH_MULTIPLIER
            hashes[long_indices] = (mixed ^ (mixed >> np.uint64(29))) + word * HASH_MULTIPLIER
            long_indices = long_indices[remaining_bytes > 8]
            hashed_bytes += 8
        return hashes


def _view_overlapping_blocks(buffer: Array) -> Array:
    """Return a view whose item i is the block that starts at byte i."""
    return np.ndarray(len(buffer) - _BLOCK_BYTES + 1, f"V{_BLOCK_BYTES}", buffer.data, strides=(1,))


def compute_affix_bounds(
    texts: Sequence[str], starts: Array, stops: Array, suffix_lengths: Array, prefix_lengths: Array
) -> tuple[Array, Array]:
    """Return the [affixes, texts] byte bounds of affixes in a `StringArray.from_texts` buffer.

    Affix k is `text[-suffix_lengths[k]:][:prefix_lengths[k]]`. Both lengths are [affixes, 1].
    """
    joined, byte_offsets = "\n".join(texts), None
    if not joined.isascii():  # count in characters
        codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
        byte_offsets = compute_offsets(
            _UTF8_WIDTHS.take(_UTF8_WIDTH_BOUNDS.searchsorted(codes, "right"))
        )
        byte_offsets += starts[0]  # character -> byte
        starts, stops = byte_offsets.searchsorted(starts), byte_offsets.searchsorted(stops)
    starts = np.maximum(starts, stops - suffix_lengths)
    stops = np.minimum(stops, starts + prefix_lengths)
    return (
        (starts, stops)
        if byte_offsets is None
        else (byte_offsets.take(starts), byte_offsets.take(stops))
    )


def format_probabilities(probabilities: Array) -> StringArray:
    """Format numbers from 0 to 1 as C's %f does, in eight bytes each."""
    prefix_lengths, suffix_lengths = np.divmod(
        np.rint(probabilities.ravel() * 1e6).astype(np.int32), 1000
    )
    words = _LEADING_DIGITS.view(np.uint64).take(prefix_lengths) | _TRAILING_DIGITS.view(
        np.uint64
    ).take(suffix_lengths)
    return StringArray(
        words.view(np.uint8), np.arange(0, 8 * len(words), 8), np.full(len(words), 8)
    )
