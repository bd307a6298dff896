"""`Dataset`: labeled sentences, from files or from lists."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any, overload

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.corpus import NO_DOCUMENT, LabeledCorpus, RecordCorpus
from tagger.corpus.from_lists import Token, build_corpus_with_labels
from tagger.errors import TaggerError
from tagger.formats.reading import read_corpus
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.io.chunks import Paths
from tagger.io.files import PathLike
from tagger.messages import capture_messages, log_formatted
lazy from tagger.formats.output.writing import write_corpus
lazy from tagger.formats.records.in_memory import build_corpus_from_texts, is_text_with_spans
lazy from tagger.training.splitting import SentenceIndex

type Labels = Iterable[Sequence[str] | Sequence[int]]
type Pair = tuple[list[Token], list[str]]


class Dataset:
    """A sequence of labeled sentences, with their documents and their locations in files."""

    corpus: LabeledCorpus
    schema: InputSchema
    _reader_messages: tuple[str, ...] = ()  # reported when the data is used for training

    def __init__(
        self,
        data: Iterable[Any],
        labels: Iterable[Any] | None = None,
        *,
        documents: Iterable[Hashable] | None = None,
    ) -> None:
        """Create a dataset from sentences and labels, from texts and spans, or from pairs.

        `documents` has an id for each sentence. Adjacent sentences with equal ids form a document.
        """
        if documents is not None and labels is not None:
            data = list(data)
        with capture_messages() as messages:
            dataset = to_dataset(data, labels)
        self.corpus, self.schema = dataset.corpus, dataset.schema
        self._reader_messages = tuple(messages)
        if documents is None:
            return
        if isinstance(self.corpus, RecordCorpus):
            raise TaggerError("each text is a document already; leave out `documents`")
        ids = list(documents)
        if isinstance(data, list) and labels is not None and len(ids) == len(data):
            ids = [name for name, sentence in zip(ids, data, strict=True) if len(sentence)]
        if len(ids) != len(self):
            raise TaggerError(f"{len(self)} sentences, but document ids for {len(ids)}")
        changes = [previous != current for previous, current in pairwise(ids)]
        self.corpus = replace(self.corpus, documents=np.cumsum([0, *changes]))

    @classmethod
    def from_corpus(
        cls, corpus: LabeledCorpus, schema: InputSchema, reader_messages: Iterable[str] = ()
    ) -> Dataset:
        """Wrap a corpus, with the notes and warnings that reading it produced."""
        dataset = cls.__new__(cls)
        dataset.corpus, dataset.schema = corpus, schema
        dataset._reader_messages = tuple(reader_messages)
        return dataset

    @classmethod
    def join(cls, parts: Iterable[Dataset]) -> Dataset:
        """Concatenate `parts`. As with files, no document continues into the next part."""
        datasets = list(parts)
        if not datasets or not all(isinstance(part, Dataset) for part in datasets):
            raise TaggerError("give one or more Datasets to join")
        first, *remaining = [part for part in datasets if len(part)] or datasets[:1]
        corpora = [first.corpus, *map(first._prepare_for_join, remaining)]
        is_document_start = np.concatenate([corpus.mark_document_starts() for corpus in corpora])
        messages = dict.fromkeys(message for part in datasets for message in part._reader_messages)
        return cls.from_corpus(
            _renumber_documents(LabeledCorpus.concatenate(corpora), is_document_start),
            first.schema,
            messages,
        )

    def __add__(self, other: Dataset) -> Dataset:
        return Dataset.join([self, other]) if isinstance(other, Dataset) else NotImplemented

    def __len__(self) -> int:
        return len(self.corpus.lengths)

    def __iter__(self) -> Iterator[Pair]:
        return zip(self.sentences, self.labels, strict=True)

    @overload
    def __getitem__(self, key: int) -> Pair: ...
    @overload
    def __getitem__(self, key: slice | Sequence[int] | Array) -> Dataset: ...
    def __getitem__(self, key: Any) -> Pair | Dataset:
        """Return tokens and labels for an index; a Dataset for a slice, indices or a mask."""
        if isinstance(key, Integral):
            index = range(len(self))[int(key)]
            return next(iter(self[index : index + 1]))
        if not isinstance(key, slice):
            key = np.asarray(key) if len(key) else slice(0)
        corpus = self.corpus.take(key)
        corpus = _renumber_documents(corpus, corpus.mark_document_starts())
        return Dataset.from_corpus(corpus, self.schema, self._reader_messages)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} sentences, {self.corpus.token_count:,} tokens>"

    @property
    def sentences(self) -> list[list[Token]]:
        """The tokens of each sentence: words or, with several input columns, tuples."""
        columns = [column.to_list() for column in self.corpus.columns]
        tokens: list[Any] = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        return self.corpus.split_by_sentence(tokens)

    @property
    def labels(self) -> list[list[str]]:
        """The labels of each sentence; with several layers, those of the first."""
        return self.corpus.split_by_sentence(self.corpus.labels.to_list())

    @property
    def documents(self) -> list[Dataset]:
        """A Dataset for each document or text, and for each sentence outside any document."""
        is_start = self.corpus.mark_document_starts()[: len(self)]
        offsets = [*is_start.nonzero()[0].tolist(), len(self)]
        return [self[start:stop] for start, stop in pairwise(offsets)]

    def split(self, test: float = 0.2, seed: int = 0) -> tuple[Dataset, Dataset]:
        """Split into training data and random documents with the fraction `test` of the tokens.

        Both parts keep their order. Duplicates of a document go into the same part.
        """
        if not 0 < test < 1:
            raise TaggerError(f"cannot set aside a share of {test!r}; give one between 0 and 1")
        groups = np.zeros(0, np.intp)
        if len(self):
            groups = SentenceIndex.from_corpus(self.corpus).group_documents()
        sizes = np.bincount(groups, self.corpus.lengths).astype(np.intp)
        if len(sizes) < 2:
            raise TaggerError("there are not two different documents to part; slice it instead")
        order = np.random.default_rng(seed).permutation(len(sizes))
        cumulative_sizes = compute_offsets(sizes[order])[1:-1]
        group_count = 1 + abs(cumulative_sizes - test * sizes.sum()).argmin()
        is_test = np.isin(groups, order[:group_count])
        return self[~is_test], self[is_test]

    def write(self, path: PathLike, format: str | None = None) -> None:
        """Write the data in UTF-8; by default in the format of the suffix, or else the input's."""
        write_corpus(self.corpus, self.schema, path, format)

    def _prepare_for_join(self, other: Dataset) -> LabeledCorpus:
        """Return the corpus of `other`, validated and adapted for concatenation with this one."""
        schema, other_schema = self.schema, other.schema
        if (schema.has_records, schema.is_segmentation) != (
            other_schema.has_records,
            other_schema.is_segmentation,
        ):
            raise TaggerError(
                "tokens with labels, texts with spans and segmented text cannot be joined; write"
                " one in the other's format, and read it again"
            )
        if len(self.corpus.columns) != len(other.corpus.columns):
            raise TaggerError(
                f"tokens of {len(self.corpus.columns)} and of {len(other.corpus.columns)} column(s)"
                " cannot be joined; read both with the same `columns`"
            )
        if set(self.corpus.layers) != set(other.corpus.layers):
            raise TaggerError(
                "data with different layers cannot be joined; read both with the same"
                " `label_column`"
            )
        if self.corpus.layers:  # `labels` must be the same layer in both
            layers = {name: other.corpus.layers[name] for name in self.corpus.layers}
            other = Dataset.from_corpus(other.corpus.with_layers(layers), other_schema)
        if not isinstance(other.corpus, RecordCorpus):
            return other.corpus
        if (schema.format, schema.names[0]) == (other_schema.format, other_schema.names[0]):
            return other.corpus
        # The fields of another tool would be invalid in this dataset's format.
        records = other.corpus.records
        without_fields = {record: replace(record, fields=None) for record in records}
        return replace(
            other.corpus, records=np.array([without_fields[record] for record in records])
        )


def _renumber_documents(corpus: LabeledCorpus, is_document_start: Array) -> LabeledCorpus:
    """Give each document a unique id. `is_document_start` is a [sentences] mask."""
    if corpus.documents is None or not len(corpus.lengths):
        return corpus
    is_marked = corpus.documents != NO_DOCUMENT
    return replace(
        corpus, documents=np.where(is_marked, is_document_start.cumsum() - 1, NO_DOCUMENT)
    )


type LabeledData = Dataset | Paths | Iterable[Sequence[Token]]


def read(
    paths: Paths,
    *,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    columns: Sequence[int | str] | None = None,
    label_column: int | str | None = None,
    format: str | None = None,
    sentence_column: int | str | None = None,
    header: bool | None = None,
    label_names: Sequence[str] = (),
    empty_records: str | None = None,
) -> Dataset:
    """Read labelled files of any format, as the commands do.

    `empty_records` is "keep" or "skip", for records without spans. The reader's warnings are
    stored in the Dataset, and reported by `train` and `cross_validate`.
    """
    selected_columns = None if columns is None else tuple(columns)
    options = ReadOptions(
        encoding,
        delimiter,
        selected_columns,
        label_column,
        format,
        sentence_column,
        header,
        tuple(label_names),
        empty_records=empty_records,
    )
    with capture_messages() as messages:
        corpus, schema = read_corpus(paths, options)
    return Dataset.from_corpus(corpus, schema, messages)


def to_dataset(
    data: Any,
    labels: Labels | None = None,
    read_options: ReadOptions | None = None,
    schema: InputSchema | None = None,
) -> Dataset:
    """Convert a Dataset, paths, records, or sentences or texts with their labels, to a Dataset."""
    if isinstance(data, Dataset):
        if not len(data):
            raise TaggerError("the Dataset is empty; give some labelled sentences")
        for message in data._reader_messages:
            log_formatted(message)
        return data
    items: list[Any] = [data] if isinstance(data, str | os.PathLike) else list(data)
    if labels is None and items and all(isinstance(item, str | os.PathLike) for item in items):
        return Dataset.from_corpus(*read_corpus(items, read_options or ReadOptions(), schema))
    if labels is None and items and all(map(is_text_with_spans, items)):
        return Dataset.from_corpus(*build_corpus_from_texts(items, read_options))
    if labels is None and items and all(map(_is_labeled_sentence, items)):
        items, labels = [pair[0] for pair in items], [pair[1] for pair in items]
    elif labels is None and isinstance(data, tuple) and len(data) == 2:
        items, labels = list(data[0]), data[1]
    if labels is None:
        raise TaggerError("give a file, a Dataset, or sentences together with their labels")
    if items and all(isinstance(item, str) for item in items):
        spans: list[Any] = list(labels)
        if len(spans) != len(items):
            raise TaggerError(f"{len(items)} texts, but spans for {len(spans)}")
        pairs = list(zip(items, spans, strict=True))
        if all(map(is_text_with_spans, pairs)):
            return Dataset.from_corpus(*build_corpus_from_texts(pairs, read_options))
        labels = spans
    names = tuple(read_options.label_names) if read_options else ()
    if schema and not names:
        names = schema.label_names
    # Empty sentences hold nothing to learn or score.
    corpus = build_corpus_with_labels(
        items, [_resolve_label_names(row, names) for row in labels], skip_empty=True
    )
    if not len(corpus.lengths):
        raise TaggerError("there are no tokens; give some labelled sentences")
    return Dataset.from_corpus(
        corpus, InputSchema.create_default(len(corpus.columns))._replace(label_names=names)
    )


def _is_labeled_sentence(item: Any) -> bool:
    """Return whether `item` is a pair of lists, like the items of a Dataset."""
    return (
        isinstance(item, tuple)
        and len(item) == 2
        and all(isinstance(value, list) for value in item)
    )


def _resolve_label_names(labels: Any, names: Sequence[str]) -> Any:
    """Convert a sentence's integer `labels` to their `names` or, without names, to strings."""
    if not (
        isinstance(labels, list | tuple | np.ndarray)
        and len(labels)
        and isinstance(labels[0], Integral)
    ):
        return labels
    if not all(
        isinstance(value, Integral) and (not names or value in range(len(names)))
        for value in labels
    ):
        raise TaggerError(f"the labels {list(labels)!r:.60} are not all numbers that have a name")
    return [names[index] if names else str(index) for index in labels]
