"""A CRF++ model as a `Model` that looks features and weights up in a copy of the file's bytes."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.compat.crfpp.serialization import (
    BinaryModel,
    are_pairwise,
    decode_binary,
    decode_text,
    encode_binary,
    is_binary_model,
    is_text_model,
)
from tagger.compat.crfpp.templates import parse_stored_template
from tagger.compat.crfpp.trie import NOT_FOUND, Trie
from tagger.errors import TaggerError
from tagger.features.fingerprints import FeatureStrings
from tagger.features.groups import ByOrder, SparseGroup, gather_token_rows
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.formats.schema.input_schema import InputSchema
from tagger.io.files import PathLike
from tagger.labels.encoder import LabelEncoder
from tagger.limits import MAX_LABELS
from tagger.model.layer import Layer
from tagger.model.model import Model
from tagger.model.serialization.container import make_corruption_error
from tagger.model.storage import read_prefix
from tagger.weights.table import WeightEntries
from tagger.weights.weights import Weights

_CHUNK_ELEMENTS = 1 << 18  # keeps the partial sums in the CPU cache
_MAX_COLUMNS = 1024  # CRF++'s limit


def is_crfpp_model(path: PathLike) -> bool:
    """Return whether `path` is a CRF++ model, in either format."""
    prefix = read_prefix(path)
    return is_binary_model(prefix) or is_text_model(prefix)


def load_crfpp(path: PathLike, as_bytes: bool = False) -> Model:
    """Load a binary or text CRF++ model.

    With `as_bytes`, tokens are matched as undecoded bytes. Otherwise the model must be in UTF-8.
    """
    filename = str(path)
    image = decode_binary(_read_as_binary(path), filename)
    if len(image.labels) > MAX_LABELS:
        raise TaggerError(f"{filename}: has more labels than the limit of {MAX_LABELS:,}")
    if len(set(image.labels)) < len(image.labels):
        raise make_corruption_error(filename, "a label is listed twice")
    template = parse_stored_template(image.templates, filename)
    shared = _SharedState(image, filename, as_bytes)
    if not all(text.isascii() for text in image.labels + image.templates):
        shared.require_utf8()
    if template.column_count > _MAX_COLUMNS:
        raise make_corruption_error(filename, "a template reads a column that CRF++ cannot have")
    unary, pairs = TrieTable(shared, is_pair=False), TrieTable(shared, is_pair=True)
    # Column indices are those of the file, even if column 0 is a token index. Gold labels are last.
    schema = InputSchema.create_default(template.column_count)._replace(format="crf++")
    layer = Layer(
        TemplateFeaturizer(template, ByOrder(unary, pairs)),
        LabelEncoder(image.labels),
        Weights(unary, pairs),
        training={"algorithm": "CRF++"},
    )
    return Model((layer,), schema)


def _read_as_binary(path: PathLike) -> bytes | memoryview:
    """Read a model file into memory, converting a text model to the binary format.

    A memory map is unsafe: CRF++ rewrites a model in place, which would change the weights or
    raise SIGBUS.
    """
    with Path(path).open("rb") as stream:
        initial_mtime = os.fstat(stream.fileno()).st_mtime_ns
        prefix = stream.read(16)
        if is_text_model(prefix):
            return encode_binary(decode_text(prefix + stream.read(), str(path)))
        if not is_binary_model(prefix):
            raise TaggerError(
                f"{path}: is not a CRF++ model; give a file that crf_learn wrote "
                "(`tagger tag` and `tagger convert` take those of `tagger train`)"
            )
        if not stream.seekable():
            return prefix + stream.read()
        stream.seek(0)
        data = np.fromfile(stream, np.uint8)  # numpy's large pages fill faster than `bytes`
        if os.fstat(stream.fileno()).st_mtime_ns != initial_mtime:
            raise TaggerError(f"{path}: changed while it was being read; try again")
        return data.data


class _SharedState:
    """Holds the data that the unary and the pair features share."""

    def __init__(self, image: BinaryModel, filename: str, as_bytes: bool) -> None:
        self.image = image
        self.filename = filename
        self.as_bytes = as_bytes
        self.trie = Trie(image.trie_cells)

    @cached_property
    def features(self) -> tuple[StringArray, Array]:
        """Extract the name and id of every feature from the trie."""
        try:
            names, ids = self.trie.list_items()
            if not names.lengths.all():
                raise ValueError("an empty feature")
        except ValueError, IndexError:
            raise make_corruption_error(self.filename, "its feature trie is invalid") from None
        return names, ids

    def require_utf8(self) -> None:
        """Raise `TaggerError` if tokens are decoded and the model is not in UTF-8.

        Decoded tokens would silently fail to match every feature in another encoding.
        """
        if not (self.as_bytes or self._is_utf8):
            raise TaggerError(
                f"{self.filename}: this CRF++ model is not in UTF-8; use crf_test, "
                "or recode it once, as in `tagger convert --encoding euc-jp MODEL NEW`"
            )

    @cached_property
    def _is_utf8(self) -> bool:
        try:
            "".join(self.image.labels + self.image.templates).encode()
            return self.trie.is_utf8()
        except UnicodeError:
            return False
        except IndexError:
            raise make_corruption_error(self.filename, "its feature trie is invalid") from None


class TrieTable:
    """Implements both `FeatureLookup` and `WeightLookup` for the unary or the pair features.

    A feature's row is the start of its block in `BinaryModel.rows`. A pairwise block has L rows.
    """

    def __init__(self, shared: _SharedState, is_pair: bool) -> None:
        self.shared = shared
        self.is_pair = is_pair
        self.matrix = shared.image.rows
        self.label_count = self.matrix.shape[1]
        self.rows_per_block = self.label_count if is_pair else 1

    def lookup_rows(self, features: FeatureStrings) -> Array:
        """Look up the row of each feature; an unknown feature has row 0."""
        if not self.shared.as_bytes and features.substrings.strings.buffer.max(initial=0) > 127:
            self.shared.require_utf8()
        return self._convert_ids_to_rows(self.shared.trie.find(features))

    def list_features(self) -> tuple[StringArray, Array]:
        """Return the name and the row of every feature of this kind."""
        self.shared.require_utf8()
        names, ids = self.shared.features
        mask = are_pairwise(names) == self.is_pair
        return names.take(mask), self._convert_ids_to_rows(ids[mask])

    def compute_scores(self, groups: Sequence[SparseGroup], token_count: int) -> Array:
        """Sum the weights of each token's features, giving [tokens, width]."""
        return self.sum_rows(gather_token_rows(groups, np.arange(token_count))[0])

    def sum_rows(self, rows: Array, values: Array | None = None) -> Array:
        """Sum the blocks of `rows` ([features, tokens]) over the features.

        Adds in float32 and in template order, as CRF++ does, so that the last digits match.
        """
        assert values is None
        sums = np.zeros((rows.shape[1], self.rows_per_block * self.label_count))
        chunk_size = max(1, _CHUNK_ELEMENTS // (sums.shape[1] * max(1, len(rows))))
        for start in range(0, len(sums), chunk_size):
            terms = self.gather_blocks(rows[:, start : start + chunk_size])
            total = np.zeros(terms.shape[1:], np.float32)
            with np.errstate(all="ignore"):
                for term in terms:  # numpy's `sum` does not guarantee the order
                    total += term
            sums[start : start + chunk_size] = self._require_finite(total)
        return sums

    def list_entries(self) -> WeightEntries:
        """Return the nonzero weights in coordinate form."""
        rows = np.unique(self.list_features()[1])
        blocks = self._require_finite(self.gather_blocks(rows))
        row_indices, columns = blocks.nonzero()
        return WeightEntries(rows[row_indices], columns, blocks[row_indices, columns])

    def gather_blocks(self, rows: Array) -> Array:
        """Gather the weights of `rows`, giving [*rows.shape, width]."""
        if not self.is_pair:
            return self.matrix.take(rows, axis=0)
        block_rows = (rows[..., None] + np.arange(self.rows_per_block)) * (rows[..., None] > 0)
        return self.matrix.take(block_rows, axis=0).reshape(*rows.shape, self.rows_per_block**2)

    def _require_finite(self, weights: Array) -> Array:
        if not np.isfinite(weights).all():
            raise make_corruption_error(self.shared.filename, "a weight is not finite")
        return weights

    def _convert_ids_to_rows(self, ids: Array) -> Array:
        rows = ids // self.label_count + 1  # 0 for NOT_FOUND
        is_valid = ((rows - 1) * self.label_count == ids) | (ids == NOT_FOUND)
        max_row = max(0, len(self.matrix) - self.rows_per_block)
        if not is_valid.all() or rows.max(initial=0) > max_row:
            raise make_corruption_error(
                self.shared.filename, "a feature's id is not the start of a block of weights"
            )
        return rows
