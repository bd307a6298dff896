"""`Tagger.least_sure` for files, a Dataset, and iterables of sentences or texts."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tagger.api.annotation import Annotation, annotate, validate_texts
from tagger.api.predictions import build_model_input, has_derived_layers, select_output_labels
from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, RecordCorpus
from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.chunks import BLOCK_BYTES
from tagger.model.decoding import DecodeOptions
from tagger.model.model import Model
from tagger.model.text_tagging import require_text_support
from tagger.tagging.streaming import iter_input_batches
from tagger.tagging.uncertainty_sampler import UncertaintySampler
from tagger.tokenization.span_alignment import tokenize_records

_BATCH_SIZE = 200_000  # in tokens or characters


class Pick(NamedTuple):
    """An item that `Tagger.least_sure` has selected."""

    number: int  # its index in the input
    uncertainty: float
    item: Any  # the sentence, text or record
    # The result of `tag` for a sentence, or of `annotate` for a text.
    answer: list[str] | dict[str, list[str]] | Annotation


class ItemBatch(NamedTuple):
    """Items that are decoded together."""

    corpus: Corpus
    sentence_counts: Array  # [items]
    items: Sequence[Any] | None = None  # None if they are the sentences of `corpus`
    texts: Sequence[str] | None = None
    previous_context: Corpus | None = None

    def with_records(self, records: Sequence[TextRecord]) -> ItemBatch:
        """Return a copy whose items are the fields of `records`, or else their texts."""
        items = [record.fields or record.text for record in records]
        return self._replace(items=items, texts=[record.text for record in records])


def select_uncertain_items(
    model: Model, data: Any, count: int, skip: Any, read_options: ReadOptions
) -> list[Pick]:
    """Return the `count` most uncertain items of `data`, except those that are also in `skip`."""
    sampler: UncertaintySampler[tuple[Any, Any]] = UncertaintySampler(model, count)
    for batch in iter_item_batches(model, () if skip is None else skip, read_options):
        sampler.exclude(batch.corpus)
    options = DecodeOptions(marginals=True, spans=has_derived_layers(model))
    for batch in iter_item_batches(model, data, read_options):
        probabilities = np.ones(batch.corpus.token_count)  # of being correct in every layer
        labels: dict[str, Column] = {}
        if len(batch.corpus.lengths):
            predictions = model.decode(batch.corpus, options, None, batch.previous_context)
            for prediction in predictions.values():
                assert prediction.token_probabilities is not None
                probabilities *= prediction.token_probabilities
            labels = select_output_labels(model, predictions)
        extract = partial(_extract_item, batch, compute_offsets(batch.sentence_counts), labels)
        sampler.add_candidates(batch.corpus, probabilities, batch.sentence_counts, extract)
    picks = [
        Pick(index, uncertainty, *payload) for index, uncertainty, payload in sampler.get_selected()
    ]
    # The `answer` of a text is still the text itself; only the selected texts are annotated.
    texts = [str(pick.answer) for pick in picks if isinstance(pick.answer, str)]
    annotations = iter(annotate(model, texts, True) if texts else ())
    return [
        pick._replace(answer=next(annotations)) if isinstance(pick.answer, str) else pick
        for pick in picks
    ]


def _extract_item(
    batch: ItemBatch, first_sentences: Array, labels: Mapping[str, Column], index: int
) -> tuple[Any, Any]:
    """Return the item at `index`, with its text if it has one, and otherwise with its labels."""
    if batch.texts is not None and batch.items is not None:
        return batch.items[index], batch.texts[index]
    sentence = int(first_sentences[index])
    start, stop = batch.corpus.sentence_offsets[sentence : sentence + 2].tolist()

    def get_values(column: Column) -> list[str]:
        return [column.values[value_id] for value_id in column.ids[start:stop].tolist()]

    values_by_layer = {name: get_values(column) for name, column in labels.items()}
    answer = values_by_layer if len(labels) > 1 else next(iter(values_by_layer.values()))
    if batch.items is not None:
        return batch.items[index], answer
    columns = list(map(get_values, batch.corpus.columns))
    tokens = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    return tokens, answer


def iter_item_batches(model: Model, data: Any, read_options: ReadOptions) -> Iterator[ItemBatch]:
    """Yield paths, a Dataset, or an iterable of sentences, texts or records as input of `model`."""
    if isinstance(data, str | os.PathLike) or _is_path_list(data):
        read_options = read_options._replace(keep_long_lines=True)
        for batch, context in iter_input_batches(model, data, read_options, BLOCK_BYTES):
            items = ItemBatch(batch.corpus, batch.count_item_sentences(), previous_context=context)
            yield items.with_records(batch.records) if batch.has_records else items
    elif not hasattr(data, "corpus"):
        yield from map(partial(_build_item_batch, model), _group_by_size(data))
    elif not isinstance(data.corpus, RecordCorpus):
        yield ItemBatch(data.corpus, np.ones(len(data), np.intp))
    else:
        records = list(dict.fromkeys(data.corpus.records))
        yield _build_text_batch(model, records).with_records(records)


def _is_path_list(data: Any) -> bool:
    """Return whether `data` is a list of paths. A list of only strings always holds texts."""
    if not isinstance(data, list | tuple):
        return False
    has_path_object = any(isinstance(item, os.PathLike) for item in data)
    return has_path_object and all(isinstance(item, str | os.PathLike) for item in data)


def _group_by_size(items: Iterable[Any]) -> Iterator[list[Any]]:
    """Yield consecutive `items` in lists of about `_BATCH_SIZE` tokens or characters."""
    group, size = [], 0
    for item in items:
        group.append(item)
        content = _get_content(item)
        size += 1 + (len(content) if hasattr(content, "__len__") else 0)
        if size >= _BATCH_SIZE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _get_content(item: Any) -> Any:
    """Return the text of a record, or else `item` itself."""
    if not isinstance(item, Mapping):
        return item
    if not isinstance(item.get("text"), str):
        raise TaggerError(f'the record {item!a:.60} has no "text"; give it one')
    return item["text"]


def _build_item_batch(model: Model, items: list[Any]) -> ItemBatch:
    contents = list(map(_get_content, items))
    if isinstance(contents[0], str):
        validate_texts(contents)
        batch = _build_text_batch(model, list(map(TextRecord, contents)))
        return batch._replace(items=items, texts=contents)
    has_tokens = [not hasattr(sentence, "__len__") or len(sentence) > 0 for sentence in contents]
    sentence_counts = np.array(has_tokens, np.intp)
    if not any(has_tokens):
        return ItemBatch(Corpus((), sentence_counts[:0]), sentence_counts, items)
    return ItemBatch(build_model_input(model, contents), sentence_counts, items)


def _build_text_batch(model: Model, records: Sequence[TextRecord]) -> ItemBatch:
    require_text_support(model)
    tokenization = tokenize_records(records, model.tokenizer)
    sentence_counts = np.bincount(tokenization.text_ids, minlength=len(records))
    return ItemBatch(tokenization.to_corpus(model.tokenizer.documents), sentence_counts)
