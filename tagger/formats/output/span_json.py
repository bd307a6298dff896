"""The output of `--format jsonl`, for any input: tokens, labels, spans and probabilities."""

import json
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.formats.format import Batch
from tagger.formats.output.json_encoding import encode_json_lines, to_json
lazy from tagger.formats.tabular.jsonl import remove_predictions
lazy from tagger.labels.spans import Spans

_DECIMALS = 6


def render_jsonl(
    batch: Batch,
    labels: Column,
    spans: Spans | None,
    token_probabilities: Array | None = None,
    sentence_fields: Mapping[str, Array] | None = None,
    span_probabilities: Array | None = None,
    *,
    layer_labels: Mapping[str, Column] | None = None,
    layer_probabilities: Mapping[str, Array] | None = None,
    span_layers: Column | None = None,
) -> bytes:
    """Serialize one JSON object per sentence, in UTF-8. `spans` must be sorted by start.

    `layer_labels` and `layer_probabilities`, by layer name, replace `labels` and
    `token_probabilities`. `span_layers` is [spans]: the name of the layer of each.
    """
    sentence_offsets, offsets = batch.corpus.sentence_offsets, batch.offsets
    if len(sentence_offsets) == 1:
        return b""
    columns = {"tokens": batch.words, **(layer_labels or {"labels": labels})}
    fields = {
        name: _encode_lists(_encode_strings(column), sentence_offsets)
        for name, column in columns.items()
    }
    if spans is not None:
        objects = _encode_spans(batch, spans, span_probabilities, span_layers)
        fields["spans"] = _encode_lists(objects, spans.starts.searchsorted(sentence_offsets))
    if offsets is not None:
        fields["offsets"] = _encode_lists(
            list(map("[{}, {}]".format, *offsets.T.tolist())), sentence_offsets
        )
    if layer_probabilities:
        lists_by_layer = {
            name: _encode_probabilities(probabilities, sentence_offsets)
            for name, probabilities in layer_probabilities.items()
        }
        fields["probabilities"] = list(_encode_objects(lists_by_layer))
    elif token_probabilities is not None:
        fields["probabilities"] = _encode_probabilities(token_probabilities, sentence_offsets)
    fields |= {name: _encode_numbers(values) for name, values in (sentence_fields or {}).items()}
    if records := batch.get_sentence_records():
        fields["file"] = _encode_strings(Column.from_texts(record.file for record in records))
        fields["record"] = [to_json(record.id) for record in records]
    lines = list(_encode_objects(fields))
    if input_objects := batch.get_sentence_objects():  # their other fields, such as ids, are kept
        pairs = zip(map(remove_predictions, input_objects), lines, strict=True)
        lines = [to_json(record | json.loads(line)) for record, line in pairs]
    return encode_json_lines(lines)


def _encode_probabilities(probabilities: Array, sentence_offsets: Array) -> list[str]:
    return _encode_lists(_encode_numbers(probabilities, _DECIMALS), sentence_offsets)


def _encode_spans(
    batch: Batch, spans: Spans, probabilities: Array | None, layers: Column | None
) -> list[str]:
    sentence_offsets, offsets = batch.corpus.sentence_offsets, batch.offsets
    sentence_starts = sentence_offsets[sentence_offsets.searchsorted(spans.starts, "right") - 1]
    fields = {
        "type": _encode_strings(Column(spans.type_ids, spans.types)),
        "token_start": _encode_numbers(spans.starts - sentence_starts),
        "token_end": _encode_numbers(spans.stops - sentence_starts),
        "text": list(map(to_json, batch.get_span_texts(spans.starts, spans.stops))),
    }
    if offsets is not None:
        fields["start"] = _encode_numbers(offsets[spans.starts, 0])
        fields["end"] = _encode_numbers(offsets[spans.stops - 1, 1])
    if probabilities is not None:
        fields["probability"] = _encode_numbers(probabilities, _DECIMALS)
    if layers is not None:
        fields["layer"] = _encode_strings(layers)
    return list(_encode_objects(fields))


def _encode_strings(column: Column) -> list[str]:
    return Column(column.ids, list(map(to_json, column.values))).to_list()


def _encode_numbers(values: Array, decimals: int | None = None) -> list[str]:
    values = values if decimals is None else values.astype(np.float64).round(decimals)
    numbers = values.astype(object)
    numbers[~np.isfinite(values)] = None
    text = json.dumps(numbers.tolist())
    return text[1:-1].split(", ") if len(values) else []


def _encode_lists(items: list[str], sentence_offsets: Array) -> list[str]:
    return [
        f"[{', '.join(items[start:stop])}]" for start, stop in pairwise(sentence_offsets.tolist())
    ]


def _encode_objects(fields: dict[str, list[str]]) -> Iterable[str]:
    """Encode one object per row of `fields`, whose values are already encoded."""
    keys = (to_json(name).replace("%", "%%") for name in fields)
    pattern = "{" + ", ".join(f"{key}: %s" for key in keys) + "}"
    return map(pattern.__mod__, zip(*fields.values(), strict=True))
