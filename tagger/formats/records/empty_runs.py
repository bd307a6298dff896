"""Detecting runs of records without spans that are too long to be chance.

Several tools export an unlabelled text exactly like a labelled text without entities. Unlabelled
records come in long runs, but so do the empty sentences of a document without entities. A run is
therefore reported only if it is improbable, given the rate of empty records in the remaining data;
and unless it is several times longer than every run in that data, it must be extremely so.
"""

from collections.abc import Sequence
from math import lgamma, log

import numpy as np

from tagger.arrays import Array
from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.messages import log_info

POLICIES = ("keep", "skip")
_MIN_RUN_LENGTH = 10
_MIN_LENGTH_RATIO = 3  # of an outlier to the next shorter run
# Thresholds on the expected number of runs of a given length in complete data.
_MAX_EXPECTED_OUTLIERS = 1e-4
_MAX_EXPECTED_RUNS = 1e-15
_MAX_CLUSTER_SIZE = 3.0  # natural empty records count as clusters of up to this many


def find_improbable_runs(is_empty: Array, is_reviewed: Array) -> list[range]:
    """Return the index ranges of the improbable runs, in order. Both masks are [records].

    An empty record that `is_reviewed` counts towards the rate, but belongs to no run.
    """
    boundaries = np.flatnonzero(np.diff(is_empty & ~is_reviewed, prepend=False, append=False))
    starts, stops = boundaries[::2], boundaries[1::2]
    order = np.argsort(starts - stops, kind="stable")
    lengths = [*(stops - starts)[order].tolist(), 0]  # descending
    empty_count = int(is_empty.sum())
    nonempty_count = len(is_empty) - empty_count
    reported_count = 0
    for rank, length in enumerate(lengths):
        if length < _MIN_RUN_LENGTH or not nonempty_count:
            break
        empty_count -= length
        is_outlier = length >= _MIN_LENGTH_RATIO * lengths[rank + 1]
        threshold = _MAX_EXPECTED_OUTLIERS if is_outlier else _MAX_EXPECTED_RUNS
        if _compute_log_expected_runs(length, empty_count, nonempty_count) < log(threshold):
            reported_count = rank + 1
    return [range(starts[index], stops[index]) for index in np.sort(order[:reported_count])]


def _compute_log_expected_runs(length: int, empty_count: int, nonempty_count: int) -> float:
    """Return the log of the expected number of runs of `length`, given the remaining records.

    With a uniform prior the rate of empty records is Beta(a, b), and n more empty records have
    the probability B(a + n, b) / B(a, b). A run can start after any non-empty record.
    """
    a, b = empty_count + 1, nonempty_count + 1
    # The more empty records the remaining data has, the more they are assumed to cluster.
    n = length / min(_MAX_CLUSTER_SIZE, 1 + empty_count / _MIN_RUN_LENGTH)
    log_probability = lgamma(a + n) - lgamma(a) + lgamma(a + b) - lgamma(a + b + n)
    return log_probability + log(b)


def find_empty_runs(records: Sequence[TextRecord]) -> list[list[TextRecord]]:
    """Return the records of each improbable run. Blank texts are ignored."""
    nonblank = [record for record in records if record.spans or not record.is_blank]
    is_empty = np.array([not record.spans for record in nonblank], bool)
    is_reviewed = np.array([record.is_reviewed for record in nonblank], bool)
    return [nonblank[run.start : run.stop] for run in find_improbable_runs(is_empty, is_reviewed)]


def describe_run(run: Sequence[TextRecord]) -> str:
    """Return a message with the location and the length of `run`."""
    return (
        f"{run[0].location}: {len(run):,} consecutive records have no spans, up to"
        f" {run[-1].location}; that is too many to be chance, so they may be unlabelled"
    )


def select_skipped_records(records: Sequence[TextRecord], policy: str | None) -> set[TextRecord]:
    """Return the records that `policy` excludes. Without a policy, a run is an error."""
    if policy not in (None, *POLICIES):
        raise TaggerError(f"empty_records is {policy!r}; give 'keep' or 'skip'")
    runs = [] if policy == "keep" else find_empty_runs(records)
    if runs and policy is None:
        other_runs = f" (the first of {len(runs)} such runs)" if len(runs) > 1 else ""
        if runs[0][0].file:
            python_hint = 'in Python, tagger.read(..., empty_records="keep")'
        else:
            python_hint = (
                'in Python, remove them, or give each as {"text": ..., "answer": "accept"},'
                ' or pass reading=tagger.ReadOptions(empty_records="keep") to train'
            )
        raise TaggerError(
            f"{describe_run(runs[0])}{other_runs}. Give --empty-records keep|skip: keep if they"
            f" have no entities, skip if nobody labelled them ({python_hint})"
        )
    for run in runs:
        log_info(
            f"left out {len(run):,} consecutive record(s) without spans"
            f" ({run[0].location} to {run[-1].location})"
        )
    return {record for run in runs for record in run}
