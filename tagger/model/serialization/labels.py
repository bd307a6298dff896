"""Serialization of the label encoder and of the calibration."""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import to_bytes
from tagger.labels.dialect import LabelDialect
from tagger.labels.encoder import LabelEncoder
from tagger.model.confidence import Calibration
from tagger.model.serialization.container import ArrayReader, Header, require
from tagger.model.serialization.features import MAX_WEIGHT


def serialize_label_encoder(label_encoder: LabelEncoder) -> tuple[Header, dict[str, Array]]:
    """Return the header fields and the arrays of `label_encoder`."""
    header = {
        "labels": label_encoder.model_labels,
        "columns": None if label_encoder.component_matrix is None else label_encoder.components,
        "inner_scheme": label_encoder.model_scheme,
        "scheme": label_encoder.scheme,
        "spelling": {
            "outside": label_encoder.dialect.outside,
            "separator": label_encoder.dialect.separator,
            "marker_first": label_encoder.dialect.marker_first,
            "lower_case": label_encoder.dialect.lower_case,
        },
    }
    arrays = {}
    if label_encoder.component_matrix is not None:
        arrays["sharing"] = np.packbits(label_encoder.component_matrix > 0)
    return header, arrays


def deserialize_label_encoder(header: Header, arrays: ArrayReader) -> LabelEncoder:
    """Read a label encoder, and check that it can label a sentence of any length."""
    fields = header["spelling"]
    dialect = LabelDialect(
        outside=fields["outside"],
        separator=fields["separator"],
        marker_first=fields["marker_first"],
        lower_case=fields["lower_case"],
    )
    label_encoder = LabelEncoder(
        header["labels"], header["inner_scheme"], header["scheme"], dialect
    )
    label_count = len(label_encoder.model_labels)
    if columns := header["columns"]:
        bit_count = len(columns) * label_count
        packed = arrays.read("sharing", -(-bit_count // 8))
        require(8 * len(packed) >= bit_count)
        component_matrix = np.unpackbits(packed, count=bit_count).reshape(-1, label_count)
        label_encoder = label_encoder.with_components(list(map(str, columns)), component_matrix)
    require(len(set(map(to_bytes, label_encoder.model_labels))) == label_count > 0)
    require(label_encoder.supports_all_lengths())
    if label_encoder.scheme == label_encoder.model_scheme:
        require(len(set(map(to_bytes, label_encoder.user_labels))) == label_count)
    else:
        require(label_encoder.scheme and label_encoder.model_scheme == "bioes")
    return label_encoder


def serialize_calibration(calibration: Calibration | None) -> Header | None:
    """Return the header's `calibration` field."""
    if calibration is None:
        return None
    threshold = calibration.min_span_probability
    return {
        "temperature": calibration.temperature,
        "span_weights": calibration.span_weights,
        "type_offsets": dict(calibration.type_offsets),
        "measured": calibration.is_fitted,
        **({"min_span_probability": threshold} if threshold else {}),
    }


def deserialize_calibration(fields: Header | None) -> Calibration | None:
    """Read the header's `calibration` field."""
    if not fields:
        return None
    span_weights, type_offsets = fields["span_weights"], fields["type_offsets"]
    require(1e-9 < fields["temperature"] < 1e12)
    require(span_weights is None or len(span_weights) == 4)
    coefficients = [*(span_weights or ()), *type_offsets.values()]
    require(all(abs(coefficient) < MAX_WEIGHT for coefficient in coefficients))
    min_span_probability = fields.get("min_span_probability", 0.0)
    require(0 <= min_span_probability < 1)
    return Calibration(
        temperature=fields["temperature"],
        span_weights=None if span_weights is None else tuple(span_weights),
        type_offsets=type_offsets,
        is_fitted=bool(fields["measured"]),
        min_span_probability=min_span_probability,
    )
