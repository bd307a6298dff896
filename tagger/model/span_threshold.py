"""Removal of unlikely spans from the best path.

The best path may contain a span that is probably wrong. Such a span lowers the expected F1 if its
probability is below half of that F1.
"""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import concatenate_ranges
from tagger.labels.schemes import OUTSIDE
from tagger.model.confidence import Calibration, ConfidenceEstimator


def remove_unlikely_spans(
    path: Array, estimator: ConfidenceEstimator, calibration: Calibration, is_seen: Array | None
) -> Array:
    """Return `path`, with `O` for each span below `calibration.min_span_probability`.

    `path` is [lattice rows]. `is_seen` is a [tokens] mask of the words of the training data.
    """
    packing, label_encoder = estimator.lattice.packing, estimator.label_encoder
    if not label_encoder.scheme or OUTSIDE not in label_encoder.model_labels:
        return path
    labels = label_encoder.decode(path.take(packing.rows), packing.lengths)
    spans = label_encoder.find_spans(labels, packing.lengths)
    if not len(spans.starts):
        return path
    uncalibrated = estimator.compute_span_probabilities(spans, np.arange(len(path)))
    probabilities = calibration.calibrate_spans(uncalibrated, spans, is_seen)
    unlikely = spans.take(probabilities < calibration.min_span_probability)
    tokens = concatenate_ranges(unlikely.starts, unlikely.stops - unlikely.starts)
    path = path.copy()
    path[packing.rows[tokens]] = label_encoder.model_labels.index(OUTSIDE)
    return path
