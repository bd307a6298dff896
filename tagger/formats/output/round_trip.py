"""Verifying serialized data by reading it back and comparing it with the original."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple
lazy from tempfile import TemporaryDirectory

from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.format import Batch, Format, Output
from tagger.formats.reading import read_labeled_batches
from tagger.formats.records.tagged_records import TaggedRecords
from tagger.formats.registry import FORMATS
from tagger.formats.schema.input_schema import CONLLU_FIELDS, ReadOptions
from tagger.formats.schema.profile import are_upos
from tagger.io.chunks import BLOCK_BYTES
from tagger.messages import suppress_messages
from tagger.tokenization.tokenized_text import slice_text

type _Row = tuple[str, ...] | None  # a token's inputs and label; None ends a sentence


class Mismatch(NamedTuple):
    """The first part of the data that is not read back as it was written."""

    location: str
    subject: str  # the value, as an error message shows it


def find_token_mismatch(
    data: bytes, corpus: LabeledCorpus, file_format: Format, names: Sequence[str], encoding: str
) -> Mismatch | None:
    """Compare the tokens, labels and sentence boundaries in `data` with those of `corpus`."""
    options = _select_columns(data, corpus, file_format, names)._replace(encoding=encoding)
    expected_rows = _iter_rows(corpus)
    token_index = 0
    try:
        with _read_back(data, file_format, options) as batches:
            actual_rows = (row for batch in batches for row in _iter_rows(batch.labeled_corpus))
            for expected, actual in zip_longest(expected_rows, actual_rows, fillvalue=()):
                if expected != actual:
                    return _describe_token(corpus, token_index)
                token_index += expected is not None
    except TaggerError as error:
        return Mismatch(corpus.format_location(token_index), _describe_read_error(error))
    return None


def find_text_mismatch(data: Output, tagged: TaggedRecords, file_format: Format) -> Mismatch | None:
    """Compare the texts and spans in `data` with those of `tagged`.

    The order is ignored, since a brat directory is read in the order of its file names.
    """
    if file_format.name == "conllu":  # segmented words have no labels, and any word fits FORM
        return None
    if file_format.name == "segmented":
        return _find_word_mismatch(data, tagged)
    options = ReadOptions(empty_records="keep")
    if tagged.source.format_name == file_format.name:  # its records keep their field names
        source_options = tagged.source.options
        options = options._replace(
            columns=source_options.columns, label_column=source_options.label_column
        )
    try:
        with _read_back(data, file_format, options) as batches:
            actual = Counter(
                (record.text, frozenset(record.spans))
                for batch in batches
                for record in batch.records
            )
    except TaggerError as error:
        return Mismatch(_locate_text(tagged, 0), _describe_read_error(error))
    for index, spans in enumerate(tagged.group_spans_by_record()):
        record = tagged.records[index]
        key = record.text, frozenset(span[:3] for span in spans)
        actual[key] -= 1
        if actual[key] < 0 and not record.is_blank:
            span_types = sorted({span[2] for span in spans})
            subject = f"the text {record.text[:40]!r} with the span types {span_types!r:.80}"
            return Mismatch(_locate_text(tagged, index), subject)
    return None


def _find_word_mismatch(data: Output, tagged: TaggedRecords) -> Mismatch | None:
    tokenization = tagged.get_word_tokenization()
    offsets = tokenization.get_token_offsets()
    with _read_back(data, FORMATS["segmented"], ReadOptions(format="segmented")) as batches:
        actual_words = (
            record.text[start:end]
            for batch in batches
            for record in batch.records
            for start, end, _ in record.spans
        )
        for index, word in enumerate(slice_text(tokenization.text, offsets)):
            if word != next(actual_words, None):
                text_index = tokenization.text_offsets.searchsorted(offsets[index, 0], "right") - 1
                return Mismatch(_locate_text(tagged, int(text_index)), repr(word[:40]))
    return None


@contextmanager
def _read_back(
    data: Output, file_format: Format, options: ReadOptions
) -> Iterator[Iterator[Batch]]:
    with TemporaryDirectory() as directory:
        path = Path(directory, "output")
        if isinstance(data, bytes):
            path.write_bytes(data)
        else:
            with file_format.create_writer().open_sink(path) as write:
                write(data)
        with suppress_messages():
            pairs = read_labeled_batches(path, options, None, BLOCK_BYTES)
            yield (batch for batch, _ in pairs if batch.has_tokens)


def _select_columns(
    data: bytes, corpus: LabeledCorpus, file_format: Format, names: Sequence[str]
) -> ReadOptions:
    """Return the options that a user needs to read `data`: no file records its columns' roles.

    One input and a label must be read with the default options, except for CoNLL-U's fields.
    """
    input_count = len(corpus.columns)
    fields: list[int | str] = list(range(input_count + 1))
    if file_format.name == "conllu" and data.startswith(b"# global.columns"):
        fields = list(range(1, input_count + 2))
    elif file_format.name == "conllu":
        fields = [CONLLU_FIELDS[1]]
        for name, column in zip(names[1:], (*corpus.columns[1:], corpus.labels), strict=True):
            fields.append("UPOS" if are_upos(column) else name.upper())
    elif input_count == 1:
        return ReadOptions()
    elif file_format.name == "jsonl":
        fields = ["tokens", *names[1:-1], names[-1] if corpus.layers else "labels"]
    return ReadOptions(columns=tuple(fields[:-1]), label_column=fields[-1])


def _iter_rows(corpus: LabeledCorpus) -> Iterator[_Row]:
    columns = [column.to_list() for column in (*corpus.columns, corpus.labels)]
    for rows in corpus.split_by_sentence(list(zip(*columns, strict=True))):
        yield from rows
        yield None


def _describe_token(corpus: LabeledCorpus, token_index: int) -> Mismatch:
    token_index = min(token_index, corpus.token_count - 1)
    word, label = (
        column.values[column.ids[token_index]] for column in (corpus.columns[0], corpus.labels)
    )
    return Mismatch(
        corpus.format_location(token_index), f"{word[:40]!r} with the label {label[:40]!r}"
    )


def _describe_read_error(error: TaggerError) -> str:
    """Quote the reader's diagnosis without its temporary path and its advice."""
    diagnosis = re.sub(r"^.*?[/\\]output\b[,:]? ?", "", str(error)).partition("; ")[0]
    return f"the data from here on (the reader reports {diagnosis!r})"


def _locate_text(tagged: TaggedRecords, index: int) -> str:
    record = tagged.records[index]
    return record.location if record.file else f"text {index + 1}"
