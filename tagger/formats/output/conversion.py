"""Converting labeled data between formats, and its labels between span schemes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.format import Format, Output
from tagger.formats.output.round_trip import Mismatch, find_text_mismatch, find_token_mismatch
from tagger.formats.reading import finalize_schema, read_labeled_batches
from tagger.formats.records.reader import build_corpus_from_records
from tagger.formats.records.tagged_records import RecordSource, TaggedRecords, to_text_records
from tagger.formats.registry import FORMATS, get_format_by_name
from tagger.formats.schema.input_schema import InputSchema, ReadOptions, format_column
from tagger.formats.span_layers import derive_span_columns, read_nested_spans
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.joined_labels import LabelJoiner
from tagger.io.chunks import BLOCK_BYTES, encode_output
from tagger.labels.dialect import LabelDialect, detect_scheme_and_dialect
from tagger.labels.schemes import validate_labels
from tagger.labels.spans import encode_spans, find_spans
from tagger.messages import log_info
from tagger.tokenization.span_alignment import RECORD_SCHEME

_MULTI_COLUMN_FORMATS = ("columns", "jsonl", "vertical")


def convert_data(
    path: str,
    options: ReadOptions,
    to_format: str | None,
    to_scheme: str | None,
    scheme: str | None = None,
    outside: str | None = None,
) -> Iterator[Output]:
    """Yield the converted file in blocks. Without `to_format`, only its labels change.

    `scheme` and `outside` describe the file's labels; by default they are detected.
    """
    batches, schemas = zip(*read_labeled_batches(path, options, None, BLOCK_BYTES), strict=True)
    corpus: LabeledCorpus
    if schemas[0].has_records:
        records = (record for batch in batches for record in batch.records)
        corpus = build_corpus_from_records(records, options.tokenizer)
    else:
        corpus = LabeledCorpus.concatenate([batch.labeled_corpus for batch in batches])
    schema = finalize_schema(corpus, schemas[0], options)
    output_format = get_format_by_name(to_format or schema.format)
    if output_format.create_writer().uses_records(schema):
        if to_scheme:
            raise TaggerError(f"{output_format.title} is written with spans; leave out --scheme")
        source = batches[0].reader.describe_source()
        yield export_records(
            corpus, schema, output_format, source, to_format is not None, scheme, outside
        )
        return
    is_in_place = to_format is None or output_format.name == schema.format == "vertical"
    if is_in_place and not to_scheme and schema.format == "vertical":
        for batch in cast(Sequence[TokenBatch[Any]], batches):
            yield encode_output(batch.chunk.data, options.encoding, batch.position.is_first)
        return
    if schema.column_layers and (to_scheme or is_in_place):
        raise _make_layers_error(schema, "converting labels")
    log_info(f"read the columns as {schema.describe()}")
    labels = _convert_scheme(corpus, to_scheme, scheme, outside) if to_scheme else corpus.labels
    if is_in_place:
        stop = 0
        for batch in batches:
            start, stop = stop, stop + batch.corpus.token_count
            yield batch.render(labels.take(slice(start, stop)), in_place=True)
        return
    corpus = replace(corpus, labels=labels)
    if schema.has_records:
        corpus, schema = _spread_nested_spans(corpus, schema, output_format, to_scheme)
    data = export_tokens(corpus, schema, output_format, options.encoding)
    unused_columns = [
        format_column(index, schema.names)
        for index, role in enumerate(schema.list_roles())
        if role == "unused"
    ]
    if unused_columns:
        log_info(f"left out column {', '.join(unused_columns)}; --columns selects those to keep")
    yield data


def export_tokens(
    corpus: LabeledCorpus, schema: InputSchema, output_format: Format, encoding: str = "utf-8"
) -> bytes:
    """Serialize `corpus`, or raise TaggerError if the result would be read back differently."""
    names = _get_column_names(schema)
    if schema.column_layers:
        corpus = _flatten_layers(corpus, schema)

    def serialize(file_format: Format) -> tuple[bytes, Mismatch | None]:
        writer = file_format.create_writer()
        file_encoding = "utf-8" if writer.is_always_utf8 else encoding
        data = encode_output(writer.serialize_tokens(corpus, names), file_encoding, True)
        return data, find_token_mismatch(data, corpus, file_format, names, file_encoding)

    return _serialize_verified(serialize, output_format, "jsonl")


def export_records(
    corpus: LabeledCorpus,
    schema: InputSchema,
    output_format: Format,
    source: RecordSource,
    is_format_requested: bool,
    scheme: str | None = None,
    outside: str | None = None,
) -> Output:
    """Serialize texts with all their spans, or raise TaggerError if they would not be read back."""
    labels, spans = corpus.labels, None
    records, tokenization = to_text_records(corpus)
    if schema.column_layers:
        nested = read_nested_spans(corpus, schema)
        if not nested or nested.layers != schema.layers or output_format.name == "segmented":
            raise _make_layers_error(schema, f"writing {output_format.title}")
        spans = nested.spans
    elif schema.is_segmentation or not (schema.has_records or output_format.name == "segmented"):
        scheme, dialect = detect_scheme_and_dialect(labels, corpus.lengths, scheme, outside)
        dialect = dialect if scheme else LabelDialect(outside or dialect.outside, None)
        spans = find_spans(dialect.to_standard(labels), corpus.lengths, scheme or "io")
    tagged = TaggedRecords(records, tokenization, labels, schema, spans, source=source)
    tagged = tagged._replace(is_gold=True, is_format_requested=is_format_requested)

    def serialize(file_format: Format) -> tuple[Output, Mismatch | None]:
        data = file_format.create_writer().serialize_records(tagged)
        return data, find_text_mismatch(data, tagged, file_format)

    alternative_name = "prodigy" if output_format.name == "doccano" else "doccano"
    return _serialize_verified(serialize, output_format, alternative_name)


def _spread_nested_spans(
    corpus: LabeledCorpus, schema: InputSchema, output_format: Format, to_scheme: str | None
) -> tuple[LabeledCorpus, InputSchema]:
    """Give the nested spans of text records further label columns, if the format can have them."""
    has_label_columns = output_format.name in _MULTI_COLUMN_FORMATS
    corpus, schema = derive_span_columns(corpus, schema, has_label_columns)
    if schema.layers and to_scheme:
        layers = {
            name: _convert_scheme(corpus.select_layer(name), to_scheme, RECORD_SCHEME, None)
            for name in corpus.layers
        }
        corpus = corpus.with_layers(layers)
    return corpus, schema


def _serialize_verified[T](
    serialize: Callable[[Format], tuple[T, Mismatch | None]],
    output_format: Format,
    alternative_name: str,
) -> T:
    """Return the data from `serialize(output_format)`, or raise TaggerError for its mismatch.

    The error recommends the format `alternative_name` only if that one has no mismatch.
    """
    data, mismatch = serialize(output_format)
    if mismatch is None:
        return data
    hint = f"write the format {alternative_name} instead"
    if alternative_mismatch := serialize(FORMATS[alternative_name])[1]:
        mismatch, hint = alternative_mismatch, "change or remove it"
    raise TaggerError(
        f"{mismatch.location}: {mismatch.subject} cannot be written as {output_format.title},"
        f" because it would not be read back unchanged; {hint}"
    )


def _convert_scheme(
    corpus: LabeledCorpus, target: str, scheme: str | None, outside: str | None
) -> Column:
    """Return the labels of `corpus` in the scheme `target`."""
    scheme, dialect = detect_scheme_and_dialect(corpus.labels, corpus.lengths, scheme, outside)
    if scheme is None:
        raise TaggerError(
            f"{corpus.format_location(0)}: the labels mark no spans; if they are bare types, give"
            " --from-scheme io, and --outside-label if their outside label is not O"
        )
    labels = dialect.to_standard(corpus.labels)
    validate_labels(labels.values, scheme)
    spans = find_spans(labels, corpus.lengths, scheme)
    labels = encode_spans(spans, corpus.lengths, target)
    merged_count = len(spans.starts) - len(find_spans(labels, corpus.lengths, target).starts)
    if merged_count:
        log_info(f"{target} cannot separate adjacent spans of a type: {merged_count:,} joined")
    if (target == "io") != (scheme == "io"):  # io is written as bare types, and only io
        dialect = (
            LabelDialect(dialect.outside, None) if target == "io" else LabelDialect(dialect.outside)
        )
    return dialect.from_standard(labels)


def _make_layers_error(schema: InputSchema, operation: str) -> TaggerError:
    names = ", ".join(layer.name for layer in schema.layers)
    return TaggerError(
        f"{operation} needs one column of tags or spans, but the data has the layers {names};"
        " name one with --label-column, or write columns, conllu, jsonl or vertical"
    )


def _flatten_layers(corpus: LabeledCorpus, schema: InputSchema) -> LabeledCorpus:
    """Append a column for each component of each layer; the last one becomes the labels."""
    columns = list(corpus.columns)
    for layer in schema.column_layers:
        joiner = LabelJoiner.for_columns(layer.columns, schema.names)
        columns += joiner.split_column(corpus.layers[layer.name])
    return replace(corpus, columns=tuple(columns[:-1]), labels=columns[-1])


def _get_column_names(schema: InputSchema) -> list[str]:
    """Return distinct names for the input columns and then the label columns."""
    names: list[str] = []
    roles = schema.list_roles()
    for index in (*schema.inputs, *(schema.label_columns if schema.column_layers else ())):
        default_name = "lemma" if roles[index] == "lemma" else ""
        name = schema.names[index] if schema.names else default_name
        names.append(f"column_{index}" if name in ("", "tokens", "labels", *names) else name)
    if schema.column_layers:
        return names
    is_field = schema.names and len(schema.labels) == 1
    return [*names, schema.names[schema.labels[0]] if is_field else "label"]
