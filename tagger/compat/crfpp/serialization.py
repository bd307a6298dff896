"""CRF++'s model files.

The binary format has a header, labels, templates, the trie and float32 weights. The text format has
a header, labels, templates, features and weights, separated by empty lines.
"""

import re
import struct
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.strings import StringArray, to_bytes, to_text
from tagger.compat.crfpp.trie import build_cells, sort_by_bytes
from tagger.errors import TaggerError
from tagger.io.files import PathLike, open_atomic
from tagger.model.serialization.container import make_corruption_error

MAX_WEIGHTS = (1 << 31) - 1  # ids are 32-bit integers
VERSION = 100
# version, unused, cost factor, weights, xsize, bytes of the trie, bytes of the labels
_HEADER = struct.Struct("<IidIIII")
_UINT32 = struct.Struct("<I")
_WEIGHTS_PER_CHUNK = 1 << 16


class ModelData(NamedTuple):
    """Holds the contents of a CRF++ model, independent of the file format."""

    labels: list[str]
    templates: list[str]  # U lines, then B lines
    column_count: int  # CRF++'s xsize
    names: StringArray  # the features, in byte order
    ids: Array  # [features]: the start index of each feature's block in `weights`
    weights: Array


def are_pairwise(names: StringArray) -> Array:
    """Return a mask of the features that come from B lines."""
    return names.buffer.take(names.starts) == ord("B")


def get_block_sizes(names: StringArray, label_count: int) -> Array:
    """Return the number of weights of each feature: L for a U feature, L * L for a B feature."""
    return np.where(are_pairwise(names), label_count**2, label_count)


def validate_weight_count(count: int) -> None:
    """Raise `TaggerError` if `count` weights exceed the limit of the format."""
    if count > MAX_WEIGHTS:
        raise TaggerError(
            f"a CRF++ model holds at most {MAX_WEIGHTS:,} weights, but this one needs {count:,}; "
            "use fewer features or labels"
        )


class BinaryModel(NamedTuple):
    """Holds a binary model whose arrays are views of the file's bytes."""

    labels: list[str]
    templates: list[str]
    column_count: int  # CRF++'s xsize
    trie_cells: Array  # [cells, 2]
    rows: Array  # [1 + weights / L, L]: a row of zeros, then the weights


def is_text_model(prefix: bytes) -> bool:
    """Return whether a file that starts with `prefix` is a text model."""
    return prefix.removeprefix(BOM_UTF8).startswith(b"version:")


def is_binary_model(prefix: bytes) -> bool:
    """Return whether a file that starts with `prefix` is a binary model."""
    return len(prefix) >= 4 and VERSION <= _UINT32.unpack_from(prefix)[0] < 2 * VERSION


def encode_binary(contents: ModelData) -> bytes:
    """Serialize `contents` in the binary format."""
    labels = _join_nul_terminated(contents.labels)
    templates = _join_nul_terminated(contents.templates)
    templates += bytes(-(len(labels) + len(templates)) % 4)  # aligns the trie
    cells = build_cells(contents.names, contents.ids)
    weights = contents.weights.astype("<f4")
    sizes = len(weights), contents.column_count, cells.nbytes, len(labels)
    header = _HEADER.pack(VERSION, 0, 1.0, *sizes)
    template_size = _UINT32.pack(len(templates))
    return b"".join([header, labels, template_size, templates, cells.data, weights.data])


def _join_nul_terminated(texts: list[str]) -> bytes:
    return b"".join(to_bytes(text) + b"\0" for text in texts)


def decode_binary(data: bytes | memoryview, filename: str) -> BinaryModel:
    """Parse and validate a binary model. `filename` is used in error messages."""
    truncation_error = TaggerError(
        f"{filename}: the model is truncated, at {len(data):,} bytes; copy it again"
    )
    try:
        *_, weight_count, column_count, trie_size, label_size = _HEADER.unpack_from(data)
        template_start = _HEADER.size + label_size + _UINT32.size
        trie_start = template_start + _UINT32.unpack_from(data, template_start - _UINT32.size)[0]
    except struct.error:
        raise truncation_error from None
    weight_start = trie_start + trie_size
    if len(data) < weight_start + 4 * weight_count:
        raise truncation_error
    labels = _split_nul_terminated(data[_HEADER.size : _HEADER.size + label_size])
    label_count = len(labels)
    has_complete_rows = label_count > 0 and weight_count % label_count == 0
    has_complete_cells = trie_size % 8 == 0 and trie_size > 8
    if (
        not has_complete_rows
        or not has_complete_cells
        or len(data) != weight_start + 4 * weight_count
    ):
        raise make_corruption_error(filename, "the sizes of its sections are inconsistent")
    cells = np.frombuffer(data, "<i4", trie_size // 4, trie_start).reshape(-1, 2)
    floats = np.frombuffer(data, "<f4", offset=trie_start)
    # The trie ends in unused cells, which serve as the row of zeros and avoid a copy.
    if label_count <= cells.size and not cells.ravel()[-label_count:].any():
        rows = floats[cells.size - label_count :]
    else:
        rows = np.pad(floats[cells.size :], (label_count, 0))
    templates = _split_nul_terminated(data[template_start:trie_start])
    return BinaryModel(labels, templates, column_count, cells, rows.reshape(-1, label_count))


def _split_nul_terminated(block: bytes | memoryview) -> list[str]:
    return [to_text(text) for text in bytes(block).split(b"\0") if text]


def encode_text(contents: ModelData) -> Iterator[bytes]:
    """Serialize `contents` in the text format, in chunks."""
    labels, templates, column_count, names, ids, weights = contents
    header = [f"version: {VERSION}", "cost-factor: 1", f"maxid: {len(weights)}"]
    features = map("{} {}".format, ids.tolist(), names.to_list())
    for section in ([*header, f"xsize: {column_count}"], labels, templates, features):
        yield to_bytes("\n".join([*section, "\n"]))
    for start in range(0, len(weights), _WEIGHTS_PER_CHUNK):
        chunk = tuple(weights[start : start + _WEIGHTS_PER_CHUNK].tolist())
        chunk_format = b"%.16f\n" * len(chunk)
        yield chunk_format % chunk


def decode_text(data: bytes, filename: str) -> ModelData:
    """Parse and validate a text model. `filename` is used in error messages."""
    data = data.removeprefix(BOM_UTF8)
    if re.match(rb"[^\n]*\r\n", data):  # saved on Windows; otherwise a CR belongs to its line
        data = data.replace(b"\r\n", b"\n")
    sections, start = [], 0
    for _ in range(4):
        stop = data.find(b"\n\n", max(start - 1, 0)) + 1
        if not stop:
            raise _make_truncation_error(filename, "it ends before its weights")
        sections.append(to_text(data[start:stop]).split("\n")[:-1])
        start = stop + 1
    header, labels, templates, features = sections
    weight_count = _parse_header_field(header, "maxid", filename)
    column_count = _parse_header_field(header, "xsize", filename)
    weights = _parse_weights(data[start:], filename)
    if len(weights) < weight_count:
        raise _make_truncation_error(
            filename, f"it has {len(weights):,} of its {weight_count:,} weights"
        )
    if len(weights) > weight_count or not labels or weight_count % len(labels):
        raise make_corruption_error(
            filename, "maxid does not match the numbers of labels and weights"
        )
    if any("\0" in text for text in labels + templates):
        raise make_corruption_error(filename, "it contains a NUL byte")
    first_feature_line = len(header) + len(labels) + len(templates) + 4
    names, ids = _parse_features(features, first_feature_line, filename)
    block_ends = ids + get_block_sizes(names, len(labels))
    if (ids % len(labels)).any() or (block_ends > weight_count).any():
        raise make_corruption_error(
            filename, "a feature's id is not the start of a block of weights"
        )
    order = sort_by_bytes(names)
    return ModelData(labels, templates, column_count, names.take(order), ids[order], weights)


def _parse_header_field(header: list[str], key: str, filename: str) -> int:
    match = re.search(rf"(?m)^{key}:[ \t]*([0-9]{{1,10}})[ \t]*$", "\n".join(header))
    if not match or int(match[1]) > MAX_WEIGHTS:
        raise make_corruption_error(filename, f"its header has no valid {key}")
    return int(match[1])


def _parse_features(lines: list[str], first_line: int, filename: str) -> tuple[StringArray, Array]:
    ids: dict[str, int] = {}
    for line_number, line in enumerate(lines, first_line):
        digits, _, text = line.partition(" ")
        if not (digits.isdecimal() and len(digits) <= 10 and text) or text in ids:
            raise make_corruption_error(
                f"{filename}, line {line_number}", "expected an id and a new feature"
            )
        ids[text] = int(digits)
    return StringArray.from_texts(list(ids)), np.array(list(ids.values()), np.intp)


def _parse_weights(block: bytes, filename: str) -> Array:
    if not block or block.isspace():
        return np.zeros(0)
    convert = _parse_c_float if b"x" in block or b"X" in block else None
    try:
        weights = np.loadtxt(BytesIO(block), comments=None, converters=convert, ndmin=1).ravel()
    except ValueError:
        raise make_corruption_error(filename, "a weight is not a number") from None
    if not (abs(weights) <= np.finfo(np.float32).max).all():
        raise make_corruption_error(filename, "a weight is not finite")
    return weights


def _parse_c_float(text: str) -> float:
    return float.fromhex(text) if "x" in text.lower() else float(text)


def _make_truncation_error(filename: str, reason: str) -> TaggerError:
    return TaggerError(f"{filename}: the model is truncated ({reason}); copy it again")


def build_model_data(
    labels: list[str],
    templates: list[str],
    column_count: int,
    names: StringArray,
    blocks: Sequence[Array],
    order: Array | None = None,
) -> ModelData:
    """Build `ModelData` by concatenating the weight blocks of the features.

    `names` lists the unary and then the pair features, and `blocks` holds the [features, width]
    weights of each kind. `order` is the order of concatenation; the default is by name, bytewise.
    """
    name_order = sort_by_bytes(names)
    label_count = len(labels)
    order = name_order if order is None else order
    offsets = compute_offsets(get_block_sizes(names, label_count)[order])
    ids = np.empty(len(order), np.intp)
    ids[order] = offsets[:-1]
    rows = np.empty((offsets[-1] // label_count, label_count), blocks[0].dtype)
    unary_rows, pair_rows = np.split(ids // label_count, [len(blocks[0])])
    rows[unary_rows] = blocks[0]
    pair_block_rows = pair_rows[:, None] + np.arange(label_count)
    rows[pair_block_rows] = blocks[1].reshape(-1, label_count, label_count)
    return ModelData(
        labels, templates, column_count, names.take(name_order), ids[name_order], rows.ravel()
    )


def save_crfpp(contents: ModelData, path: PathLike, as_text: bool = False) -> None:
    """Write `contents` to `path` atomically, in the binary or the text format."""
    with open_atomic(path) as stream:
        stream.writelines(encode_text(contents) if as_text else [encode_binary(contents)])
