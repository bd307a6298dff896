"""Reading the running text from which word classes are computed."""

import re
from collections.abc import Iterator

import numpy as np

from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.formats.format import Batch
from tagger.formats.reading import read_batches
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.io.chunks import Paths, to_path_list

_BATCH_BYTES = 1 << 18
_MIN_LINES = 10  # the minimum sample size for detecting a table
_MAJORITY_FRACTION = 0.75  # low enough to allow for the comment lines of CoNLL-U
_DECIMAL_PATTERN = re.compile(r"\d\.\d\d")


def read_sentences(paths: Paths, options: ReadOptions) -> Iterator[Corpus]:
    """Read running text in batches.

    Raises `TaggerError` for a table, whose classes would look plausible but be meaningless.
    """
    options = options._replace(format="text")
    for path in to_path_list(paths):
        is_validated = False
        for batch in read_batches(
            path, options, InputSchema.create_default(1), batch_bytes=_BATCH_BYTES
        ):
            if not is_validated:
                is_validated = _validate_running_text(batch)
            yield batch.corpus


def _validate_running_text(batch: Batch) -> bool:
    """Raise `TaggerError` if `batch` is a table. Returns whether it had enough lines to decide."""
    corpus, offsets = batch.corpus, batch.offsets
    assert corpus.lines is not None and offsets is not None
    lines, line_starts, token_counts = np.unique(
        corpus.lines, return_index=True, return_counts=True
    )
    if len(lines) < _MIN_LINES:
        return False
    is_field_start = np.concatenate([[True], offsets[1:, 0] > offsets[:-1, 1]])
    field_counts = np.add.reduceat(is_field_start, line_starts, dtype=np.intp)
    column_count = int(np.bincount(field_counts).argmax())
    words = corpus.columns[0]
    is_decimal = np.array([bool(_DECIMAL_PATTERN.match(word)) for word in words.values])
    decimal_count = is_decimal.take(words.ids).sum()
    has_sentence_blocks = 0.5 < np.mean(np.diff(lines) == 1) < 1  # some lines are blank
    if np.mean(token_counts == 1) > _MAJORITY_FRACTION:
        reason = "has one word a line, so words have no neighbours; put each sentence on one line"
    elif np.mean(field_counts == column_count) <= _MAJORITY_FRACTION or column_count == 1:
        return True
    elif column_count > 2 and decimal_count > _MAJORITY_FRACTION * (field_counts - 1).sum():
        reason = "holds word vectors, not running text; give --vectors"
    elif has_sentence_blocks:
        reason = f"has {column_count} columns, not running text; give --labelled to use its words"
    else:
        return True
    raise TaggerError(f"{corpus.format_location(0)}: {reason}")
