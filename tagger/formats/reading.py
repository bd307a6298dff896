"""Reading files of any format: completely for training, or in batches for tagging."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.corpus.layers import LayerRole
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import FileSample
from tagger.formats.format import Batch, BatchItem, Format, Reader
from tagger.formats.input_file import InputFile, StreamPosition
from tagger.formats.registry import (
    FORMATS,
    create_detected_reader,
    detect_path_format,
    get_format_by_name,
)
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.io.chunks import (
    BLOCK_BYTES,
    Paths,
    get_display_name,
    read_raw_blocks,
    read_utf8_blocks,
    to_path_list,
)
from tagger.limits import MAX_LABELS
lazy from tagger.formats.records.reader import build_corpus_from_records
lazy from tagger.formats.records.validation import finalize_record_batches
lazy from tagger.formats.tabular.columns import read_leading_markers

_DEFAULT_OPTIONS = ReadOptions()


def read_corpus(
    paths: Paths, options: ReadOptions = _DEFAULT_OPTIONS, schema: InputSchema | None = None
) -> tuple[LabeledCorpus, InputSchema]:
    """Read labeled files into one corpus; with a model's `schema`, as gold data for that model."""
    batches = read_labeled_batches(paths, options, schema, BLOCK_BYTES)
    first_batch, file_schema = next(batches)
    batches = chain([(first_batch, file_schema)], batches)
    corpus: LabeledCorpus
    if schema is None and file_schema.has_records:  # the tokenizer is fitted to all records
        records = (record for batch, _ in batches for record in batch.records)
        corpus = build_corpus_from_records(records, options.tokenizer)
        _check_label_count(set(corpus.labels.values), first_batch, "")
    else:
        corpus = LabeledCorpus.concatenate([corpus for corpus, _ in _iter_corpora(batches)])
    return corpus, schema or finalize_schema(corpus, file_schema, options)


def finalize_schema(
    corpus: LabeledCorpus, schema: InputSchema, options: ReadOptions
) -> InputSchema:
    """Validate a `schema` from `stream_corpus` against `corpus`, and complete it for a model."""
    reader_class = get_format_by_name(options.format or schema.format).get_reader_class()
    return reader_class.finalize_schema(corpus, schema, options)


def stream_corpus(
    paths: Paths,
    options: ReadOptions = _DEFAULT_OPTIONS,
    schema: InputSchema | None = None,
    batch_bytes: int = BLOCK_BYTES,
) -> Iterator[tuple[LabeledCorpus, InputSchema]]:
    """Yield labeled files as non-empty corpora, without the checks that need all the data."""
    return _iter_corpora(_iter_labeled_batches(paths, options, schema, batch_bytes))


def read_labeled_batches(
    paths: Paths, options: ReadOptions, schema: InputSchema | None, batch_bytes: int
) -> Iterator[tuple[Batch, InputSchema]]:
    """Yield the batches of labeled files. Texts with spans are first validated together."""
    batches = _iter_labeled_batches(paths, options, schema, batch_bytes)
    for batch, file_schema in batches:
        if batch.reader.needs_all_records:
            remaining = [batch, *(later_batch for later_batch, _ in batches)]
            yield from finalize_record_batches(remaining, file_schema, schema is None, options)
        else:
            yield batch, file_schema


def read_batches(
    paths: Paths,
    options: ReadOptions,
    schema: InputSchema,
    batch_bytes: int = BLOCK_BYTES,
    extra_column: int | None = None,
) -> Iterator[Batch]:
    """Yield the batches of files to tag. A complete sentence never waits for more input."""
    columns = FORMATS["columns"]
    for source in _open_files(paths, options, schema, batch_bytes, is_labeled=False):
        may_be_columns = _get_requested_format(options) in (None, columns)
        if may_be_columns and source.prefix.startswith(b"-DOCSTART-"):
            yield from read_leading_markers(columns, source, schema)
        yield from _create_reader(source).read_for_model(schema, extra_column)


def read_predictions(
    paths: Paths, options: ReadOptions = _DEFAULT_OPTIONS
) -> tuple[LabeledCorpus, Column]:
    """Read tagged files: return the gold labels with any words, and the first predicted layer."""
    corpus, predictions, _ = read_tagged_files(paths, options)
    return corpus, next(iter(predictions.values()))


def read_tagged_files(
    paths: Paths, options: ReadOptions
) -> tuple[LabeledCorpus, dict[str, Column], InputSchema]:
    """Read tagged files: return the gold corpus, its predictions by layer name, and its schema."""
    corpora: list[LabeledCorpus] = []
    predictions: list[Column] = []
    for source in _open_files(paths, options, None, BLOCK_BYTES, is_labeled=True):
        reader = _create_reader(source)
        corpus, predicted = reader.read_predictions()
        if corpora and len(corpus.columns) != len(corpora[0].columns):
            raise reader.make_error("only some of the files have words; give all the same columns")
        if corpora and list(corpus.layers) != list(corpora[0].layers):
            raise reader.make_error("has other layers than the first file; score them separately")
        corpora.append(corpus)
        predictions.append(predicted)
    corpus, schema = LabeledCorpus.concatenate(corpora), reader.describe_tagged_columns()
    if not corpus.layers:
        return corpus, {"": Column.concatenate(predictions)}, schema
    layer_count = len(corpus.layers) // 2  # the gold layers precede their predictions
    names, columns = list(corpus.layers)[:layer_count], list(corpus.layers.values())
    return (
        corpus.with_layers(dict(zip(names, columns[:layer_count], strict=True))),
        dict(zip(names, columns[layer_count:], strict=True)),
        schema._replace(layers=schema.layers[:layer_count]),
    )


def rebuild_batches(items: Iterable[BatchItem]) -> Iterator[tuple[Batch, Any]]:
    """Yield batches of only `items`, in order, each with its stored prediction or else None."""
    position = StreamPosition()
    for reader, file_items in groupby(items, key=lambda item: item.reader):
        position.start_file()
        yield from reader.rebuild_batches(list(file_items), position)


def _iter_labeled_batches(
    paths: Paths, options: ReadOptions, model_schema: InputSchema | None, batch_bytes: int
) -> Iterator[tuple[Batch, InputSchema]]:
    schema = model_schema
    first_format = None
    for source in _open_files(paths, options, model_schema, batch_bytes, is_labeled=True):
        source.schema = schema  # without a model, that of the first file
        reader = _create_reader(source)
        schema = schema or reader.infer_schema()
        if model_schema is None:
            batches = reader.read_for_training(schema, first_format)
        else:
            batches = reader.read_for_model(model_schema)
        first_format = first_format or reader.format
        for batch in batches:
            yield batch, schema


def _iter_corpora(
    batches: Iterable[tuple[Batch, InputSchema]],
) -> Iterator[tuple[LabeledCorpus, InputSchema]]:
    labels_by_layer: dict[str, set[str]] = {}
    for batch, schema in batches:
        if not (batch.has_tokens and len(batch.corpus.lengths)):
            continue
        corpus = batch.labeled_corpus
        layers = corpus.layers or {"": corpus.labels}
        if labels_by_layer and labels_by_layer.keys() != layers.keys():
            raise batch.reader.make_error(
                "has other label layers than the first file; give the files one by one"
            )
        lemma_layers = {layer.name for layer in schema.layers if layer.role is LayerRole.LEMMAS}
        for name, column in layers.items():
            labels = labels_by_layer.setdefault(name, set())
            if name not in lemma_layers:
                labels.update(column.values)
                _check_label_count(labels, batch, name)
        yield corpus, schema


def _check_label_count(labels: set[str], batch: Batch, layer_name: str) -> None:
    if len(labels) > MAX_LABELS:
        subject = f"layer {layer_name}" if layer_name else "label column"
        raise TaggerError(
            f"{batch.reader.source.name}: the {subject} has more than {MAX_LABELS:,} distinct"
            " values, which is the limit; if it does not hold the labels, name the one"
            " that does with --label-column"
        )


def _open_files(
    paths: Paths,
    options: ReadOptions,
    schema: InputSchema | None,
    batch_bytes: int,
    is_labeled: bool,
) -> Iterator[InputFile]:
    """Yield each file, of which nothing is read yet. Their documents are numbered together."""
    delimiter = options.delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise TaggerError(f"--delimiter {delimiter!r}: give one character, such as , or ; or tab")
    requested = _get_requested_format(options)
    position = StreamPosition()
    for path in to_path_list(paths):
        position.start_file()
        if detect_path_format(path, requested):
            blocks: Iterator[bytes] = iter(())
        elif requested and requested.reads_raw_bytes:
            blocks = read_raw_blocks(path, batch_bytes)
        else:
            blocks = read_utf8_blocks(path, options.encoding, batch_bytes)
        name = get_display_name(path)
        yield InputFile(name, blocks, batch_bytes, options, schema, is_labeled, position)


def _create_reader(source: InputFile) -> Reader:
    """Detect the format of `source`, and create its reader."""
    requested = _get_requested_format(source.options)
    if path_format := detect_path_format(source.name, requested):
        return path_format.create_reader(FileSample(source))
    return create_detected_reader(source, requested)


def _get_requested_format(options: ReadOptions) -> Format | None:
    return get_format_by_name(options.format) if options.format else None
