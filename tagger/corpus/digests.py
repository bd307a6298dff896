"""One-way digests, which replace the rare strings among the keys of a model's string tables.

Saved models depend on every function here. docs/model-file.md specifies them.
"""

import re
import zlib
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable
from functools import cached_property
lazy import hashlib

from tagger.arrays.strings import to_bytes, to_text

_HALF_BYTES = 3  # the size of each half of a digest: the checksum and the hash
_DIGEST_PREFIX = "~#"
_DIGEST_PATTERN = re.compile(r"~#[A-Za-z0-9+/]{8}")


def compute_digest(text: str) -> str:
    """Return `~#` and, in base64, the top 24 bits of the CRC-32 and a 24-bit BLAKE2s hash."""
    data = to_bytes(text)
    checksum = (zlib.crc32(data) >> 8).to_bytes(_HALF_BYTES)
    digest = checksum + hashlib.blake2s(data, digest_size=_HALF_BYTES).digest()
    return _DIGEST_PREFIX + b2a_base64(digest, newline=False).decode()


class DigestTable[T](dict[str, T]):
    """A mapping from digests to values, which is searched by the original strings."""

    @cached_property
    def _checksums(self) -> set[int]:
        return {int.from_bytes(a2b_base64(digest[2:6])) for digest in self if is_digest(digest)}

    def find(self, texts: Iterable[str]) -> dict[str, T]:
        """Return the values of those `texts` whose digests are keys."""
        if not self:
            return {}
        checksums, crc32 = self._checksums, zlib.crc32  # the checksum rejects most texts cheaply
        digests = {
            text: compute_digest(text)
            for text in texts
            if crc32(text.encode("utf-8", "surrogateescape")) >> 8 in checksums
        }
        return {text: self[digest] for text, digest in digests.items() if digest in self}


def is_digest(text: str) -> bool:
    """Return whether `text` has the form of a result of `compute_digest`."""
    return text[:2] == _DIGEST_PREFIX and _DIGEST_PATTERN.fullmatch(text) is not None


def encrypt_text(text: str, key: str) -> str:
    """Return `text` in base64, in a form that can be read only by a caller who has `key`."""
    return b2a_base64(_apply_keystream(to_bytes(text), key), newline=False).decode()


def decrypt_text(ciphertext: str, key: str) -> str:
    """Invert `encrypt_text`."""
    return to_text(_apply_keystream(a2b_base64(ciphertext), key))


def _apply_keystream(data: bytes, key: str) -> bytes:
    keystream = hashlib.shake_128(to_bytes(key)).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(keystream)).to_bytes(len(data))
