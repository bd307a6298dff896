"""`tagger tag --least-sure`: selecting the most uncertain items from a stream of batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.formats.format import Batch, BatchItem
from tagger.formats.reading import read_batches, rebuild_batches
from tagger.formats.schema.input_schema import ReadOptions
from tagger.messages import log_info, suppress_messages
from tagger.model.decoding import DecodeOptions, Prediction
from tagger.model.model import Model
from tagger.tagging.layer_output import Predictions, combine_layers, decode_with_spans
from tagger.tagging.uncertainty_sampler import UncertaintySampler

Jobs = Iterable[tuple[Batch, Corpus | None]]  # each batch with the sentences before it


def make_uncertainty_selector(
    model: Model,
    count: int,
    decode_options: DecodeOptions,
    read_options: ReadOptions,
    skipped_paths: Sequence[str] = (),
    threads: int | None = None,
) -> Callable[[Jobs, bool], Iterator[tuple[Batch, None, Predictions | None]]]:
    """Create a `selector` for `tag_files` that keeps the `count` most uncertain items."""
    sampler: UncertaintySampler[BatchItem] = UncertaintySampler(model, count)
    # An explicit input format, which raw text needs, does not apply to `skipped_paths`.
    skip_options = (
        ReadOptions(tokenizer=read_options.tokenizer) if read_options.format else read_options
    )
    for path in skipped_paths:  # read as input, so that rejected and ignored records count too
        with suppress_messages():
            for batch in read_batches(
                path, skip_options._replace(keep_long_lines=True), model.get_schema_with_hints()
            ):
                sampler.exclude(batch.corpus)

    def select_jobs(
        jobs: Jobs, as_records: bool
    ) -> Iterator[tuple[Batch, None, Predictions | None]]:
        options = decode_options._replace(marginals=True, spans=decode_options.spans or as_records)
        for batch, previous_context in jobs:
            if not len(batch.corpus.lengths):
                continue
            if as_records and not batch.has_records:
                predictions = decode_with_spans(
                    model, batch.corpus, options, previous_context, threads
                )
            else:
                allowed = {"": batch.extra_column} if batch.extra_column else None
                predictions = model.decode(
                    batch.corpus, options, allowed, previous_context, threads
                )
            probabilities = combine_layers(predictions).prediction.token_probabilities
            assert probabilities is not None
            predictions = {
                name: _drop_unrequested_probabilities(prediction, decode_options)
                for name, prediction in predictions.items()
            }
            extract = partial(_extract_item, batch, predictions)
            sentence_counts = batch.count_item_sentences()
            sampler.add_candidates(batch.corpus, probabilities, sentence_counts, extract)
        selected = [item for _, _, item in sampler.get_selected()]
        if len(selected) < count:
            left_out = "near-duplicates" + (" and what is to be skipped" if skipped_paths else "")
            log_info(f"the input has only {len(selected):,} to choose, leaving aside {left_out}")
        return ((batch, None, prediction) for batch, prediction in rebuild_batches(selected))

    return select_jobs


def _drop_unrequested_probabilities(
    prediction: Prediction, decode_options: DecodeOptions
) -> Prediction:
    if decode_options.marginals:
        return prediction
    return prediction._replace(
        probabilities=None, token_probabilities=None, span_probabilities=None
    )


def _extract_item(batch: Batch, predictions: Predictions, index: int) -> BatchItem:
    """Extract an item. A sentence keeps its prediction, which may depend on its document."""
    item = batch.extract_item(index)
    if batch.has_records:
        return item
    sentence_predictions = {
        name: _take_sentence(batch, prediction, index) for name, prediction in predictions.items()
    }
    return item._replace(prediction=sentence_predictions)


def _take_sentence(batch: Batch, prediction: Prediction, index: int) -> Prediction:
    start, stop = batch.corpus.sentence_offsets[index : index + 2]
    tokens = np.arange(start, stop)
    sentence = np.array([index])
    spans, span_indices = prediction.spans, None
    if spans is not None:
        span_indices = np.arange(*spans.starts.searchsorted([start, stop]))
        spans = spans.take(span_indices)
        spans = spans._replace(starts=spans.starts - start, stops=spans.stops - start)
    indices_by_field = {
        "scores": sentence,
        "probabilities": sentence,
        "token_probabilities": tokens,
        "span_probabilities": span_indices,
    }
    arrays = {
        name: values[indices]
        for name, indices in indices_by_field.items()
        if (values := getattr(prediction, name)) is not None
    }
    labels = Column(prediction.labels.ids[tokens], prediction.labels.values)
    lengths = prediction.lengths[sentence]
    return Prediction(labels, lengths, spans=spans, **arrays)
