"""Access to the raw contents of a model file."""

import io
import json

from tagger.features.index import compute_feature_fingerprints
from tagger.model.serialization.container import read_container


def read_model_parts(data):
    """Return the header and all arrays, decompressed."""
    _, header, reader = read_container(io.BytesIO(data), "model")
    return header, {name: reader.read(name) for name in reader.entries}


def extract_readable_text(data):
    """Return the header and all decompressed arrays as one lower-case string."""
    header, arrays = read_model_parts(data)
    texts = [array.tobytes().decode("utf-8", "replace") for array in arrays.values()]
    return "\n".join([json.dumps(header, ensure_ascii=False), *texts]).lower()


def get_weights_by_fingerprint(trained):
    """Return (feature fingerprint, column) -> weight. This includes the hidden features."""
    layer = trained.model.layer
    weights = {}
    for index, table in zip(layer.featurizer.indexes, layer.weights.tables, strict=True):
        rows, columns, values = table.list_entries()
        fingerprints = compute_feature_fingerprints(index)[rows - 1]
        keys = zip(fingerprints.tolist(), columns.tolist(), strict=True)
        weights.update(zip(keys, values.tolist(), strict=True))
    return weights
