"""Decoding one batch, and serializing it in the output format."""

from typing import Any

from tagger.arrays.ragged import concatenate_ranges
from tagger.arrays.strings import StringArray, format_probabilities
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.formats.format import Batch, Format, Output, OutputFields, Reader
from tagger.formats.registry import FORMATS
from tagger.model.decoding import DecodeOptions
from tagger.model.model import Model
from tagger.tagging.layer_output import Predictions, combine_layers, decode_with_spans
from tagger.tokenization.tokenizer import SequenceUnit
lazy from tagger.formats.output.span_json import render_jsonl
lazy from tagger.formats.records.tagged_records import TaggedRecords
lazy from tagger.formats.tabular.vertical_writer import format_as_vertical

# The measured memory that writing takes for each token, besides two copies of its line.
_BYTES_PER_ROW = 50
_BYTES_PER_PROBABILITY = 100
_BYTES_PER_JSON_TOKEN = 200


def select_record_format(
    reader: Reader | None, output_format: str | None, options: DecodeOptions
) -> Format | None:
    """Return the format that writes a file's predictions as records; None if they are tokens."""
    if options.spans or output_format in ("conll", "vertical"):
        return None
    if reader and output_format == reader.format.name == "conllu":
        return None
    name = output_format or (reader.default_output_format if reader else None)
    return FORMATS[name] if name else None


def check_output_memory(
    model: Model, batch: Batch, nbest: int, probabilities_per_token: int, is_jsonl: bool = False
) -> None:
    """Raise TaggerError if the `nbest` lists of `batch` would need too much memory to write."""
    line_bytes = batch.size / max(1, batch.corpus.token_count)
    extras = _BYTES_PER_PROBABILITY * probabilities_per_token + _BYTES_PER_JSON_TOKEN * is_jsonl
    for layer in model.crf_layers:
        layer.check_memory(batch.corpus, nbest, 2 * line_bytes + _BYTES_PER_ROW + extras)


def tag_batch(
    model: Model,
    options: DecodeOptions,
    output_format: str | None,
    record_format: Format | None,
    batch: Batch,
    previous_context: Corpus | None,
    predictions: Predictions | None = None,
) -> Any:
    """Decode `batch`, unless it comes with its `predictions`, and serialize the result."""
    if select_record_format(batch.reader, output_format, options) is not record_format:
        raise TaggerError(
            f"{batch.reader.source.name}: is {batch.reader.format.title}, unlike the first file;"
            " give --format, or tag each by itself"
        )
    if record_format:
        is_requested = output_format is not None
        return _tag_records(
            model, options, record_format, batch, previous_context, predictions, is_requested
        )
    if not len(batch.corpus.lengths):
        return b"" if options.spans else _render_empty_batch(model, options, batch, output_format)
    check_output_memory(model, batch, options.nbest, options.marginals, options.spans)
    resolved_options = options
    if options.nbest and not options.scores:  # paths come with probabilities, or else with scores
        resolved_options = options._replace(
            marginals=model.has_probabilities, scores=not model.has_probabilities
        )
    is_record_sequence = batch.has_records and model.tokenizer.sequence == SequenceUnit.RECORD
    if options.spans and is_record_sequence and not model.is_layered:  # fields are spans too
        predictions = decode_with_spans(model, batch.corpus, resolved_options, previous_context, 1)
    elif predictions is None:
        allowed = {"": batch.extra_column} if batch.extra_column else None
        predictions = model.decode(batch.corpus, resolved_options, allowed, previous_context, 1)
    layers = combine_layers(predictions)
    prediction = layers.prediction
    fields = {}
    if prediction.path_counts is not None:
        batch = batch.repeat_sentences(prediction.path_counts)
        fields["rank"] = concatenate_ranges(0, prediction.path_counts)
    if prediction.probabilities is not None:
        fields["probability"] = prediction.probabilities
    if resolved_options.scores and prediction.scores is not None:
        fields["score"] = prediction.scores
    token_probabilities = prediction.token_probabilities if options.marginals else None
    if options.spans:
        span_probabilities = prediction.span_probabilities if options.marginals else None
        return render_jsonl(
            batch,
            prediction.labels,
            prediction.spans,
            token_probabilities,
            fields,
            span_probabilities,
            layer_labels=layers.labels,
            layer_probabilities=layers.probabilities,
            span_layers=layers.span_layers,
        )
    probabilities = list(layers.probabilities.values())
    if token_probabilities is not None and not model.is_layered:
        probabilities = [token_probabilities]
    output = OutputFields(
        prediction.labels,
        list(map(format_probabilities, probabilities)),
        fields=fields,
        layers=layers.labels,
        extra_layer_names=list(layers.probabilities),
    )
    return _render_tokens(batch, output, output_format)


def _render_empty_batch(
    model: Model, options: DecodeOptions, batch: Batch, output_format: str | None
) -> Any:
    """Serialize a `batch` without tokens, which may have comments, markup or a header."""
    labels = Column.from_texts([])
    output = OutputFields(labels)
    if model.is_layered:
        names = model.layer_names if options.marginals else ()
        output = output._replace(
            layers=dict.fromkeys(model.layer_names, labels),
            extra_columns=[StringArray.from_texts([])] * len(names),
            extra_layer_names=names,
        )
    return _render_tokens(batch, output, output_format)


def _render_tokens(batch: Batch, output: OutputFields, output_format: str | None) -> Any:
    if output_format == "vertical" != batch.reader.format.name:
        return format_as_vertical(batch, output)
    return batch.render(*output._replace(as_columns=output_format == "conll"))


def _tag_records(
    model: Model,
    options: DecodeOptions,
    record_format: Format,
    batch: Batch,
    previous_context: Corpus | None,
    predictions: Predictions | None,
    is_format_requested: bool,
) -> Output:
    if options.nbest or options.scores or batch.has_extra_column:
        raise TaggerError(
            f"{record_format.title} is written without n-best lists, scores or allowed labels;"
            " give --format jsonl"
        )
    if not batch.item_count:
        return b""
    records, tokenization = batch.to_text_records()
    if predictions is None:
        span_options = DecodeOptions(marginals=options.marginals, spans=True)
        predictions = decode_with_spans(model, batch.corpus, span_options, previous_context, 1)
    prediction, layer_labels, layer_probabilities, _ = combine_layers(predictions)
    tagged = TaggedRecords(
        records,
        tokenization,
        prediction.labels,
        model.schema,
        prediction.spans,
        prediction.span_probabilities,
        prediction.token_probabilities,
        batch.first_record_index,
        batch.reader.describe_source(),
        is_format_requested=is_format_requested,
        layer_labels=layer_labels,
        layer_probabilities=layer_probabilities,
    )
    return record_format.create_writer().serialize_records(tagged)
