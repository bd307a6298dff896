"""Distribution of a corpus's nested spans over label layers, whose number the data determines.

The layers are named `inner_1`, `inner_2`, ... or `outer_1`, `outer_2`, ... A label column that the
model does not need becomes a layer `unused_N`. The names thus record how to distribute other data.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import LabeledCorpus, RecordCorpus
from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.formats.schema.input_schema import InputSchema
from tagger.labels.dialect import STANDARD_DIALECT, LabelDialect
from tagger.labels.nested_columns import detect_joint_notation, find_nested_columns
from tagger.labels.nesting import (
    NestingOrder,
    assign_layers,
    mark_crossing_spans,
    mark_shared_extents,
    unite_spans,
)
from tagger.labels.spans import Spans, encode_spans, find_spans
from tagger.messages import log_info, log_warning
from tagger.tokenization.span_alignment import (
    RECORD_SCHEME,
    collect_gold_spans,
    extract_records,
    find_overlapped_spans,
    mark_outermost,
)

_UNUSED_PREFIX = "unused"
# By default a layer needs this many spans, and this fraction of all spans.
_MIN_LAYER_SPANS = 20
_MIN_LAYER_FRACTION = 0.02
# Where this fraction of the spans is inside others, long spans are best built from short ones.
_MIN_INNERMOST_FIRST_FRACTION = 0.2
_MAX_EXAMPLES = 3
_MAX_EXAMPLE_CHARACTERS = 30


class NestedSpans(NamedTuple):
    """All gold spans of a corpus, and the layers that they were read from."""

    spans: Spans
    scheme: str = RECORD_SCHEME
    dialect: LabelDialect = STANDARD_DIALECT
    layers: tuple[LayerSchema, ...] = ()  # empty for text records


def read_nested_spans(corpus: LabeledCorpus, schema: InputSchema) -> NestedSpans | None:
    """Return the spans of the records or nested label columns, or None if none overlap."""
    if isinstance(corpus, RecordCorpus):
        has_overlaps = any(find_overlapped_spans(record.spans) for record in set(corpus.records))
        return _read_record_spans(corpus) if has_overlaps else None
    layers = [layer for layer in schema.column_layers if layer.role is not LayerRole.LEMMAS]
    indices = find_nested_columns([corpus.layers[layer.name] for layer in layers], corpus.lengths)
    return _read_column_spans(corpus, [layers[index] for index in indices]) if indices else None


def derive_span_layers(
    corpus: LabeledCorpus, schema: InputSchema, max_layer_count: int | None = None
) -> tuple[LabeledCorpus, InputSchema]:
    """Distribute nested spans over layers, and report the spans that no layer holds.

    By default the number of layers is chosen from the data. Without nested spans, or if one layer
    holds the spans of text records, `corpus` and `schema` are returned unchanged.
    """
    nested = read_nested_spans(corpus, schema)
    if nested is None:
        return corpus, schema
    order, layer_count = choose_layers(nested.spans, max_layer_count)
    if nested.layers:
        layer_count = min(layer_count, len(nested.layers))
    names = _list_layer_names(order, layer_count)
    return _replace_layers(corpus, schema, nested, names if nested.layers or names[1:] else [])


def inherit_span_layers(
    corpus: LabeledCorpus, schema: InputSchema, initial_schema: InputSchema
) -> tuple[LabeledCorpus, InputSchema]:
    """Distribute the spans as for the model with `initial_schema`, which a warm start continues."""
    initial_layers = _filter_nested_layers(initial_schema)
    names = [layer.name for layer in initial_layers]
    nested = read_nested_spans(corpus, schema)
    if not names:
        if nested is None or nested.layers:  # label columns remain independent layers
            return corpus, schema
        return _replace_layers(corpus, schema, nested, [])
    if nested is None:
        initial_columns = {layer.columns for layer in initial_layers}
        layers = [layer for layer in schema.layers if layer.columns in initial_columns]
        nested = _read_spans(corpus, layers)
    return _replace_layers(corpus, schema, nested, names)


def apply_span_layers(corpus: LabeledCorpus, schema: InputSchema) -> LabeledCorpus:
    """Distribute the spans of `corpus`, such as dev data, over the nested layers of `schema`."""
    layers = _filter_nested_layers(schema)
    if not layers:
        return corpus
    other_names = {layer.name for layer in schema.layers if layer not in layers}
    span_names = [name for name in corpus.layers if name not in other_names]
    nested = _read_spans(corpus, list(map(LayerSchema, span_names)))
    names = [layer.name for layer in layers]
    return _encode_layers(corpus, nested, names, _assign_named_layers(nested.spans, names))


def derive_span_columns(
    corpus: LabeledCorpus, schema: InputSchema, has_label_columns: bool
) -> tuple[LabeledCorpus, InputSchema]:
    """Distribute the spans of text records over the label columns of a token table.

    If the table `has_label_columns` and the spans merit several layers, none is left out.
    """
    nested = read_nested_spans(corpus, schema)
    if nested is None:
        return corpus, schema
    if not has_label_columns or choose_layers(nested.spans)[1] == 1:
        return _replace_layers(corpus, schema, nested, [])
    layer_names = _list_layer_names(*choose_layers(nested.spans, len(nested.spans.starts)))
    corpus, schema = _replace_layers(corpus, schema, nested, layer_names)
    layers = tuple(layer._replace(columns=(index,)) for index, layer in enumerate(schema.layers, 1))
    names = (schema.names[0], *layer_names)
    return corpus, schema._replace(width=len(names), names=names, layers=layers)


def describe_unlearnt_spans(corpus: LabeledCorpus, schema: InputSchema) -> list[str]:
    """Return a line for each span that overlaps others, and that default training leaves out."""
    nested = read_nested_spans(corpus, schema)
    if nested is None:
        return []
    names = _list_layer_names(*choose_layers(nested.spans))
    omitted = nested.spans.take(_assign_named_layers(nested.spans, names) < 0)
    return [
        f"{description} overlaps others, and does not fit in {_format_layer_count(len(names))}"
        for description in _describe_spans(corpus, omitted)
    ]


def warn_of_noisy_overlaps(corpus: LabeledCorpus) -> None:
    """Warn of the overlapping spans in noisy text records, of which only the outermost are used."""
    if not isinstance(corpus, RecordCorpus):
        return
    if not any(find_overlapped_spans(record.spans) for record in set(corpus.records)):
        return
    spans = _read_record_spans(corpus).spans
    omitted = spans.take(~mark_outermost(np.stack([spans.starts, spans.stops], axis=1)))
    if len(omitted.starts):
        examples = _describe_spans(corpus, omitted.take(slice(_MAX_EXAMPLES)))
        log_warning(
            f"{len(omitted.starts):,} noisy span(s) overlap others and are left out, because"
            f" --noisy trains one layer ({'; '.join(examples)})"
        )


def choose_layers(spans: Spans, max_layer_count: int | None = None) -> tuple[NestingOrder, int]:
    """Choose the order and the number of layers. A single layer holds the outermost spans."""
    order = NestingOrder.OUTERMOST_FIRST
    layer_indices = assign_layers(spans, order)
    if np.count_nonzero(layer_indices) >= _MIN_INNERMOST_FIRST_FRACTION * len(layer_indices):
        order = NestingOrder.INNERMOST_FIRST
        layer_indices = assign_layers(spans, order)
    span_counts = np.bincount(layer_indices)
    if max_layer_count is None:
        is_large = span_counts >= max(_MIN_LAYER_SPANS, _MIN_LAYER_FRACTION * len(layer_indices))
        max_layer_count = 1 + int(is_large[1:].cumprod().sum())
    layer_count = min(max_layer_count, len(span_counts))
    return (order, layer_count) if layer_count > 1 else (NestingOrder.OUTERMOST_FIRST, 1)


def is_unused_layer(layer: LayerSchema) -> bool:
    """Return whether `layer` stands for a label column, but gets no span in training."""
    return layer.role is LayerRole.NESTED_SPANS and layer.name.startswith(_UNUSED_PREFIX)


def _list_layer_names(order: NestingOrder, layer_count: int) -> list[str]:
    return [f"{order}_{number}" for number in range(1, layer_count + 1)]


def _filter_nested_layers(schema: InputSchema) -> list[LayerSchema]:
    return [layer for layer in schema.layers if layer.role is LayerRole.NESTED_SPANS]


def _read_spans(corpus: LabeledCorpus, layers: Sequence[LayerSchema]) -> NestedSpans:
    if isinstance(corpus, RecordCorpus):
        return _read_record_spans(corpus)
    return _read_column_spans(corpus, layers)


def _read_record_spans(corpus: RecordCorpus) -> NestedSpans:
    records, tokenization = extract_records(corpus)
    char_spans = collect_gold_spans(records, tokenization.text_offsets)
    return NestedSpans(char_spans.to_token_spans(tokenization))


def _read_column_spans(corpus: LabeledCorpus, layers: Sequence[LayerSchema]) -> NestedSpans:
    """Unite the spans of `layers` or, if there are none, read those of `corpus.labels`."""
    columns = [corpus.layers[layer.name] for layer in layers] or [corpus.labels]
    scheme, dialect = detect_joint_notation(columns, corpus.lengths)
    span_sets = [
        find_spans(dialect.to_standard(column), corpus.lengths, scheme) for column in columns
    ]
    return NestedSpans(unite_spans(span_sets)[0], scheme, dialect, tuple(layers))


def _assign_named_layers(spans: Spans, names: Sequence[str]) -> Array:
    """Return [spans]: the index of each span's layer in `names`, or -1 if it has none."""
    order = NestingOrder(names[0].partition("_")[0])
    layer_indices = assign_layers(spans, order)
    used_count = sum(not name.startswith(_UNUSED_PREFIX) for name in names)
    return np.where(layer_indices < used_count, layer_indices, -1)


def _encode_layers(
    corpus: LabeledCorpus, nested: NestedSpans, names: Sequence[str], layer_indices: Array
) -> LabeledCorpus:
    """Return `corpus` with the layers `names` in addition to, or instead of, its own."""
    labels_by_name = dict(corpus.layers)
    for index, name in enumerate(names):
        spans = nested.spans.take(layer_indices == index)
        labels = encode_spans(spans, corpus.lengths, nested.scheme)
        labels_by_name[name] = nested.dialect.from_standard(labels)
    return corpus.with_layers(labels_by_name)


def _replace_layers(
    corpus: LabeledCorpus, schema: InputSchema, nested: NestedSpans, names: Sequence[str]
) -> tuple[LabeledCorpus, InputSchema]:
    """Replace the layers of `nested` by the layers `names`. Without any, only report the loss."""
    if not names:
        offsets = np.stack([nested.spans.starts, nested.spans.stops], axis=1)
        _log_omitted_spans(corpus, nested.spans, ~mark_outermost(offsets), 1)
        return corpus, schema
    numbers = range(len(names) + 1, len(nested.layers) + 1)
    names = [*names, *(f"{_UNUSED_PREFIX}_{number}" for number in numbers)]
    columns = [layer.columns for layer in nested.layers] + [()] * len(names)
    new_layers = [
        LayerSchema(name, layer_columns, LayerRole.NESTED_SPANS)
        for name, layer_columns in zip(names, columns, strict=False)
    ]
    replacements = dict(zip(nested.layers, new_layers, strict=False))
    layers = [replacements.get(layer, layer) for layer in schema.layers]
    layers += new_layers[len(replacements) :]

    layer_indices = _assign_named_layers(nested.spans, names)
    corpus = _encode_layers(corpus, nested, names, layer_indices)
    corpus = corpus.with_layers({layer.name: corpus.layers[layer.name] for layer in layers})
    span_counts = np.bincount(layer_indices[layer_indices >= 0])
    counts_text = ", ".join(
        f"{count:,} in {name}" for name, count in zip(names, span_counts, strict=False)
    )
    log_info(f"nested spans: {counts_text}")
    used_count = sum(not is_unused_layer(layer) for layer in new_layers)
    _log_omitted_spans(corpus, nested.spans, layer_indices < 0, used_count)
    return corpus, schema._replace(layers=tuple(layers))


def _log_omitted_spans(
    corpus: LabeledCorpus, spans: Spans, is_omitted: Array, layer_count: int
) -> None:
    """Warn of the `spans` that `is_omitted` marks, with a count for each cause and examples."""
    if not is_omitted.any():
        return
    has_shared_extent = mark_shared_extents(spans)
    is_crossing = mark_crossing_spans(spans) & ~has_shared_extent
    mask_by_cause = {
        "nested too deeply": ~(has_shared_extent | is_crossing),
        "crossing another": is_crossing,
        "with the extent of another": has_shared_extent,
    }
    count_by_cause = {cause: int(mask[is_omitted].sum()) for cause, mask in mask_by_cause.items()}
    causes = ", ".join(f"{count:,} {cause}" for cause, count in count_by_cause.items() if count)
    omitted = spans.take(is_omitted)
    examples = _describe_spans(corpus, omitted.take(slice(_MAX_EXAMPLES)))
    ellipsis = ["..."] if len(omitted.starts) > _MAX_EXAMPLES else []
    log_warning(
        f"{len(omitted.starts):,} span(s) overlap others and do not fit in"
        f" {_format_layer_count(layer_count)}: {causes}; they are left out, but eval counts them;"
        " `train --span-layers N` sets the number of layers, except with --noisy or --unknown-label"
        f" ({'; '.join(examples + ellipsis)})"
    )


def _describe_spans(corpus: LabeledCorpus, spans: Spans) -> list[str]:
    """Return the location, the type and the first words of each of `spans`."""
    words = corpus.columns[0]
    descriptions = []
    for start, stop, type_id in zip(spans.starts, spans.stops, spans.type_ids, strict=True):
        text = " ".join(words.values[word_id] for word_id in words.ids[start:stop])
        quote = text[:_MAX_EXAMPLE_CHARACTERS]
        descriptions.append(f"{corpus.format_location(start)}: {spans.types[type_id]} {quote!r}")
    return descriptions


def _format_layer_count(layer_count: int) -> str:
    return "one layer" if layer_count == 1 else f"{layer_count} layers"
