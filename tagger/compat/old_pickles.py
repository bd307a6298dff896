"""Migration of `tagger.CRF` pickles of release 0.1, which refer to its internal classes."""

import pickle
from pathlib import Path
from typing import Any

from tagger.compat.estimator import CRF
from tagger.errors import TaggerError
from tagger.features.dicts import DictFeaturizer
from tagger.features.groups import map_by_order
from tagger.features.index import FeatureIndex, FingerprintSet
from tagger.formats.schema.input_schema import InputSchema
from tagger.io.files import PathLike
from tagger.labels.encoder import LabelEncoder
from tagger.model.confidence import Calibration
from tagger.model.layer import Layer
from tagger.model.model import Model
from tagger.weights.table import SparsityPattern, WeightTable
from tagger.weights.weights import Weights


def load_pickle(path: PathLike) -> Any:
    """Unpickle the file at `path`, and migrate any `CRF` of release 0.1 in it.

    Like `pickle.load`, this can execute arbitrary code, so the file must be trusted.
    """
    with Path(path).open("rb") as stream:
        return _MigratingUnpickler(stream).load()


class _MigratingUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Return the placeholder for a class of release 0.1, and any other class unchanged."""
        if not module.startswith("tagger."):
            return super().find_class(module, name)
        if name not in _PLACEHOLDER_CLASSES:
            raise TaggerError(
                f"this pickle holds a {name}; save that model with release 0.1's `save`"
            )
        return _PLACEHOLDER_CLASSES[name]


class _LegacyObject:
    """Receives the attributes of an object of release 0.1."""


class _LegacyTuple(tuple):
    """Receives the fields of a named tuple of release 0.1."""

    def __new__(cls, *fields: Any) -> _LegacyTuple:
        return super().__new__(cls, fields)


class _LegacyCRF:
    """Receives the state of a `CRF` of release 0.1, and becomes a current `CRF`."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__class__ = CRF  # type: ignore[assignment]
        # The keys are the documented constructor parameters and fitted attributes of `CRF`.
        for name, value in state.items():
            vars(self)[name] = _migrate_model(*value) if name == "model_" else value


# The attribute names that these functions read are those of release 0.1, and must not be renamed.


def _migrate_model(
    indexes: Any, label_coding: Any, weights: Any, temperature: float | None, training_record: Any
) -> Model:
    """Build a model from the fields of an `AttributeModel`."""
    unary, pairwise, *_ = weights
    layer = Layer(
        DictFeaturizer().with_indexes(map_by_order(_migrate_index, indexes)),
        LabelEncoder(label_coding.inner),
        Weights(_migrate_table(*unary), _migrate_table(*pairwise)),
        Calibration(temperature) if temperature else None,
        training=training_record,
    )
    return Model((layer,), InputSchema.create_default(1))


def _migrate_index(index: Any) -> FeatureIndex:
    fingerprints = FingerprintSet(index.known.keys)
    return FeatureIndex(fingerprints, index.key_rows, index.text, index.lengths)


def _migrate_table(table_shape: Any, values: Any) -> WeightTable:
    pattern = SparsityPattern(
        table_shape.width, table_shape.dense_rows, table_shape.edges, table_shape.columns
    )
    return WeightTable(pattern, values)


_PLACEHOLDER_CLASSES = {
    "CRF": _LegacyCRF,
    **dict.fromkeys(["AttributeModel", "Weights", "WeightTable"], _LegacyTuple),
    **dict.fromkeys(["FeatureIndex", "FingerprintSet", "LabelCoding", "TableShape"], _LegacyObject),
}
