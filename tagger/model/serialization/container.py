"""The container of a model file: a JSON header and named arrays, under a checksum."""

import json
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple
lazy from compression import zstd

import numpy as np

from tagger.arrays import Array
from tagger.errors import TaggerError
from tagger.io.files import PathLike

type Header = dict[str, Any]

MAGIC = b"\x89TAGGER\n"
VERSION = 5
_PREAMBLE = struct.Struct("<8sIIQQ")  # magic, version, checksum, file size, header size
_ALIGNMENT = 16
_INCOMPRESSIBLE_SUFFIXES = ("fingerprints", "rows", "vocabulary", "table")
_COMPRESSION_LEVEL = 9
_FIRST_ZSTD_VERSION = 4  # earlier formats use zlib
_ELEMENT_TYPES = ("|i1", "<i2", "|u1", "<u2", "<u4", "<u8", "<i4", "<f4")
# All arrays together decompress to at most _BASE_BUDGET_BYTES + _MAX_RATIO * the file's size.
_MAX_RATIO = 32
_BASE_BUDGET_BYTES = 1 << 24
_SMALL_ARRAY_BYTES = 1 << 16  # up to this size, the writer allows an array any ratio


@dataclass
class _Budget:
    remaining_bytes: int


@dataclass(frozen=True)
class ArrayReader:
    """Reads the arrays whose names start with `prefix`, each only when it is requested."""

    data: memoryview
    entries: Mapping[str, list[Any]]  # name -> [type, offset, element count, compressed size?]
    budget: _Budget
    uses_zstd: bool
    prefix: str = ""

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.entries

    def select(self, prefix: str) -> ArrayReader:
        """Return a reader of the arrays named `prefix/...`."""
        return replace(self, prefix=f"{self.prefix}{prefix}/")

    def get_count(self, name: str) -> int:
        """Return the declared number of elements of an array, without reading it."""
        return int(self.entries[self.prefix + name][2])

    def read(self, name: str, max_count: int | None = None) -> Array:
        """Return a read-only array. Raise ValueError if it has more than `max_count` elements."""
        element_type, offset, count, *compressed_size = self.entries[self.prefix + name]
        require(element_type in _ELEMENT_TYPES and count >= 0)
        require(max_count is None or count <= max_count)
        if not any(compressed_size):
            return np.frombuffer(self.data, element_type, count, offset)
        size = count * np.dtype(element_type).itemsize
        self.budget.remaining_bytes -= size
        require(self.budget.remaining_bytes >= 0)
        compressed = self.data[offset:][: compressed_size[0]]
        decompressor = zstd.ZstdDecompressor() if self.uses_zstd else zlib.decompressobj()
        content = decompressor.decompress(compressed, size + 1)
        return np.frombuffer(content, element_type, count)


class Container(NamedTuple):
    """The contents of a model file. The header is in the format of `version`."""

    version: int
    header: Header
    arrays: ArrayReader


def encode_container(
    header: Header, arrays: Mapping[str, Array], compress: bool = False
) -> list[bytes | memoryview]:
    """Return the consecutive blocks of a file."""
    blocks: list[bytes | memoryview] = []
    entries, size = {}, 0
    for name, array in arrays.items():
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel()
        entries[name] = [array.dtype.str, size, len(array)]
        data = array.view(np.uint8).data
        if compress and not name.endswith(_INCOMPRESSIBLE_SUFFIXES):
            compressed = zstd.compress(data, _COMPRESSION_LEVEL)
            if len(data) <= max(_SMALL_ARRAY_BYTES, _MAX_RATIO * len(compressed)):
                data = memoryview(compressed)
                entries[name].append(len(data))
        blocks += [data, bytes(-len(data) % _ALIGNMENT)]
        size += len(data) + len(blocks[-1])
    text = json.dumps({**header, "arrays": entries}, sort_keys=True, separators=(",", ":")).encode()
    text += b" " * (-len(text) % _ALIGNMENT)
    checksum = zlib.crc32(text)
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    file_size = _PREAMBLE.size + len(text) + size
    return [_PREAMBLE.pack(MAGIC, VERSION, checksum, file_size, len(text)), text, *blocks]


def read_container(stream: BinaryIO, path: PathLike) -> Container:
    """Read a file and verify its size and checksum. `path` names it in errors."""
    preamble = stream.read(_PREAMBLE.size)
    if not preamble or not MAGIC.startswith(preamble[: len(MAGIC)]):
        raise TaggerError(f"{path}: is not a model; give a file that `tagger train -m` wrote")
    body = stream.read()
    fields = _PREAMBLE.unpack(preamble.ljust(_PREAMBLE.size, b"\0"))
    _, version, checksum, expected_size, header_size = fields
    size = len(preamble) + len(body)
    if version > VERSION:
        raise TaggerError(
            f"{path}: is a model of a newer format ({version}; this release reads up to "
            f"{VERSION}); upgrade tagger"
        )
    if size < max(expected_size, _PREAMBLE.size):
        raise TaggerError(f"{path}: the model is cut short, at {size:,} bytes; copy it again")
    if not version or size != expected_size or zlib.crc32(body) != checksum:
        raise make_corruption_error(path, "its checksum is wrong")
    header = json.loads(body[:header_size])
    budget = _Budget(_BASE_BUDGET_BYTES + _MAX_RATIO * size)
    data = memoryview(body)[header_size:]
    arrays = ArrayReader(data, header.pop("arrays"), budget, version >= _FIRST_ZSTD_VERSION)
    return Container(version, header, arrays)


def add_prefix(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return `arrays` under the names `prefix/...`."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def require(condition: object) -> None:
    """Raise ValueError, which the loader reports as a damaged model, unless `condition` holds."""
    if not condition:
        raise ValueError("inconsistent model")


def make_corruption_error(path: PathLike, reason: str) -> TaggerError:
    """Return the error for a model file that cannot be loaded for `reason`."""
    return TaggerError(f"{path}: the model is damaged ({reason}); copy it again, or retrain")
