"""Recognizing an earlier output of `tagger tag` by comparing its content with the new output."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tagger.errors import TaggerError
from tagger.formats.format import Batch
from tagger.formats.output.destination import RerunPolicy
from tagger.formats.reading import read_batches
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.messages import suppress_messages

_REVIEW_FIELDS = ("answer", "annotations", "completions")  # added by annotation tools


class _Summary(NamedTuple):
    """The properties of a tagged file that depend on neither the model nor the output options."""

    format_name: str
    column_count: int  # without probabilities
    text_hashes: set[int]  # a set, since an n-best list repeats each sentence
    review_hashes: set[int]  # of the values of `_REVIEW_FIELDS`


def create_tagging_policy(schema: InputSchema, options: ReadOptions) -> RerunPolicy:
    """Return the policy by which unmodified predictions may be replaced, whatever their input."""
    options = ReadOptions(options.encoding, keep_long_lines=True)
    # Read only the words: an output has more columns than the model's training files.
    word_schema = InputSchema.create_default(1)._replace(hints=schema.hints)
    compare_outputs = partial(_compare_outputs, word_schema, options)
    return RerunPolicy(
        "tag", partial(compare_outputs, _get_format_name), partial(compare_outputs, _summarize)
    )


def _compare_outputs(
    schema: InputSchema,
    options: ReadOptions,
    key: Callable[[Iterator[Batch]], object],
    existing: Path,
    staged: Path,
) -> bool:
    """Return whether both files are readable, and `key` is equal for their non-empty batches."""
    try:
        with suppress_messages():
            existing_key, staged_key = (
                key(batch for batch in read_batches(path, options, schema) if batch.has_tokens)
                for path in (existing, staged)
            )
    except TaggerError:
        return False
    return existing_key == staged_key


def _get_format_name(batches: Iterator[Batch]) -> str | None:
    return next((batch.reader.format.name for batch in batches), None)


def _summarize(batches: Iterator[Batch]) -> _Summary:
    format_name, column_count = "", 0
    text_hashes, review_hashes = set[int](), set[int]()
    for batch in batches:
        format_name, column_count = batch.reader.format.name, batch.count_data_columns()
        for record in batch.records:
            fields = record.fields or {}
            text_hashes.add(hash(record.text))
            review_hashes.add(hash(repr([fields.get(field) for field in _REVIEW_FIELDS])))
        if not batch.has_records:
            sentences = batch.corpus.split_by_sentence(batch.words.to_list())
            text_hashes.update(hash(tuple(words)) for words in sentences)
    return _Summary(format_name, column_count, text_hashes, review_hashes)
