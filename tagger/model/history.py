"""What a layer records about its training, so that a later run can continue from it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.features.groups import ByOrder


class TrainingHistory(NamedTuple):
    """Holds the options and data statistics that a warm start needs."""

    options: Mapping[str, Any] = {}
    preset: str | None = None
    token_count: int | None = None  # the token count of all training data, over all warm starts
    feature_count_runs: ByOrder[Array] | None = (
        None  # feature frequencies, from `encode_count_runs`
    )


def encode_count_runs(counts: Array) -> Array:
    """Run-length encode the frequencies of the features in weight rows 1, 2, ...

    Returns [runs, 2]: the first row of each run, and its rounded log2 frequency. Rows are sorted by
    descending frequency, so there are few runs.
    """
    row_counts = np.concatenate([[0], counts])  # row 0 has no feature
    log_counts = np.log2(np.maximum(row_counts, 1))
    exponents = np.rint(log_counts)
    start_rows = np.flatnonzero(np.diff(exponents, prepend=-1))
    runs = np.stack([start_rows, exponents[start_rows]], axis=1)
    return runs.astype(np.int32)


def decode_count_runs(runs: Array, rows: Array) -> Array:
    """Return the approximate frequency of each of `rows`, given `encode_count_runs`' result."""
    run_indices = runs[:, 0].searchsorted(rows, "right") - 1
    return 2.0 ** runs[run_indices, 1]
