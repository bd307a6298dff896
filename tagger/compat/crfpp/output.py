"""The output format of `crf_test`."""

from functools import partial
from itertools import accumulate
from typing import BinaryIO

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import concatenate_ranges
from tagger.arrays.strings import StringArray, format_probabilities, to_bytes
from tagger.formats.format import Batch
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.chunks import Paths
from tagger.io.files import write_all
from tagger.model.decoding import DecodeOptions
from tagger.model.model import Model
from tagger.tagging.batch_tagging import check_output_memory
from tagger.tagging.streaming import (
    compute_batch_bytes,
    iter_input_batches,
    write_in_order,
)

_PROBABILITY_BYTES = 8  # the length of "0.123456"


def write_tagged(model: Model, paths: Paths, stream: BinaryIO, verbosity: int, nbest: int) -> None:
    """Tag the files at `paths`, and write the output of `crf_test -v VERBOSITY -n NBEST`."""
    options = DecodeOptions(nbest, marginals=bool(verbosity or nbest), all_labels=verbosity > 1)
    model.layer.validate_options(options)
    label_factor = 1 + len(model.layer.labels) // 8 if options.all_labels else 1
    batch_bytes = compute_batch_bytes(max(1, nbest) * label_factor)
    jobs = iter_input_batches(model, paths, ReadOptions(format="crf++"), batch_bytes)
    write_in_order(
        jobs,
        lambda batch, _: _tag_batch(model, batch, options, verbosity),
        partial(write_all, stream),
        batch_bytes,
    )


def _tag_batch(model: Model, batch: Batch, options: DecodeOptions, verbosity: int) -> bytes:
    if not len(batch.corpus.lengths):
        return b""
    probabilities_per_token = len(model.layer.labels) if verbosity > 1 else verbosity
    check_output_memory(model, batch, options.nbest, probabilities_per_token)
    prediction = model.layer.decode(batch.corpus, options, threads=1)
    if prediction.probabilities is None or prediction.token_probabilities is None:
        return batch.render(prediction.labels)
    comments = format_probabilities(prediction.probabilities).to_list()
    if prediction.path_counts is not None:
        batch = batch.repeat_sentences(prediction.path_counts)
        ranks = concatenate_ranges(0, prediction.path_counts).tolist()
        comments = list(map("{} {}".format, ranks, comments))
    headers = StringArray.from_texts([f"# {comment}" for comment in comments])
    if not verbosity:
        return batch.render(prediction.labels, (), headers)
    if prediction.distributions is None:
        marginals = format_probabilities(prediction.token_probabilities)
    else:
        probabilities = np.column_stack([prediction.token_probabilities, prediction.distributions])
        marginals = _format_probability_rows(
            probabilities, ["", *(f"\t{label}/" for label in model.layer.labels)]
        )
    return batch.render(prediction.labels, [marginals], headers, separator="/")


def _format_probability_rows(probabilities: Array, prefixes: list[str]) -> StringArray:
    """Format each row of `probabilities` ([tokens, prefixes]), with a prefix before each value."""
    field_templates = [to_bytes(prefix) + bytes(_PROBABILITY_BYTES) for prefix in prefixes]
    row_template = np.frombuffer(b"".join(field_templates), np.uint8)
    rows = np.tile(row_template, (len(probabilities), 1))
    digits = format_probabilities(probabilities).buffer.reshape(
        len(rows), len(prefixes), _PROBABILITY_BYTES
    )
    for column, stop in enumerate(accumulate(map(len, field_templates))):
        rows[:, stop - _PROBABILITY_BYTES : stop] = digits[:, column]
    return StringArray.from_contiguous(rows.ravel(), np.full(len(rows), rows.shape[1]))
