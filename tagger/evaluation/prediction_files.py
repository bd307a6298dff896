"""Reading files of predictions, whose tokens must be those of the gold corpus."""

from collections.abc import Mapping

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.corpus.layers import LayerRole
from tagger.errors import TaggerError
from tagger.evaluation.inputs import LayerOutput, list_layers, remove_boundary_tokens
from tagger.formats.reading import read_corpus
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.formats.schema.validation import check_labels_comparable
from tagger.io.chunks import Paths
from tagger.labels.nested_columns import find_nested_columns

_MAX_QUOTED_LENGTH = 60  # characters of a word in an error message


def mark_nested_layers(
    schema: InputSchema, labels: Mapping[str, Column], lengths: Array
) -> InputSchema:
    """Return `schema` with the role of nested spans for the layers whose `labels` form one set."""
    names = [layer.name for layer in schema.layers if layer.role is not LayerRole.LEMMAS]
    names = [name for name in names if name in labels]
    if len(names) < 2:
        return schema
    nested_names = {
        names[i] for i in find_nested_columns([labels[name] for name in names], lengths)
    }
    layers = tuple(
        layer._replace(role=LayerRole.NESTED_SPANS) if layer.name in nested_names else layer
        for layer in schema.layers
    )
    return schema._replace(layers=layers)


def read_aligned_predictions(
    paths: Paths, gold: LabeledCorpus, schema: InputSchema, options: ReadOptions
) -> dict[str, LayerOutput]:
    """Read the predicted labels of each layer for the tokens of `gold`.

    If the files have the gold file's columns, the gold label column is read; otherwise the last.
    """
    options = ReadOptions(
        options.encoding, options.delimiter, label_names=options.label_names, predictions=True
    )
    layer_labels = {name: frozenset(labels.values) for name, labels in gold.layers.items()}
    schema = schema._replace(hints=schema.hints._replace(layer_labels=layer_labels))
    predictions, _ = read_corpus(paths, options, schema.limit_inputs(1)._replace(profile=()))
    predictions, _ = remove_boundary_tokens(predictions)
    if mismatch := _describe_first_mismatch(gold, predictions):
        raise TaggerError(
            f"{mismatch}; gold and predictions must have the same tokens and sentences"
        )
    labels = predictions.labels
    if gold.columns and not predictions.columns and labels.to_list() == gold.columns[0].to_list():
        raise TaggerError(f"{predictions.format_location(0)}: holds only the words; tag them first")
    for layer in list_layers(schema):
        is_predicted = not layer.name or layer.name in predictions.layers
        if layer.role is LayerRole.LABELS and is_predicted:
            _validate_comparable(
                gold.select_layer(layer.name), predictions.select_layer(layer.name)
            )
    layers = predictions.layers or {"": labels}
    return {name: LayerOutput(column) for name, column in layers.items()}


def _validate_comparable(gold: LabeledCorpus, predictions: LabeledCorpus) -> None:
    labels = predictions.labels
    try:
        check_labels_comparable(gold, labels)
    except TaggerError:
        first_label = labels.values[labels.ids[0]]
        raise TaggerError(
            f"{predictions.format_location(0)}: labels such as {first_label!r} are unlike the gold"
            f" ones ({gold.format_location(0)}); put the predicted labels in the last column,"
            " and name the column of gold labels with --label-column"
        ) from None


def _describe_first_mismatch(gold: LabeledCorpus, predictions: LabeledCorpus) -> str | None:
    """Describe the first difference in words, sentence boundaries or length, if there is one."""
    common_count = min(gold.token_count, predictions.token_count)
    gold_sentence_ids = compute_segment_ids(gold.lengths)[:common_count]
    sentence_differs = gold_sentence_ids != compute_segment_ids(predictions.lengths)[:common_count]
    if gold.columns and predictions.columns:
        words = Column.concatenate([gold.columns[0], predictions.columns[0]])
        expected_ids = words.ids[:common_count]
        actual_ids = words.ids[gold.token_count :][:common_count]
        index = int((sentence_differs | (expected_ids != actual_ids)).argmax())
        if expected_ids[index] != actual_ids[index]:
            actual = words.values[actual_ids[index]][:_MAX_QUOTED_LENGTH]
            expected = words.values[expected_ids[index]][:_MAX_QUOTED_LENGTH]
            return (
                f"{predictions.format_location(index)}: has {actual!r}"
                f" where {gold.format_location(index)} has {expected!r}"
            )
    if sentence_differs.any():
        index = int(sentence_differs.argmax())
        return (
            f"{predictions.format_location(index)}: a sentence starts here or at"
            f" {gold.format_location(index)}, but not at both"
        )
    if gold.token_count == predictions.token_count:
        return None
    shorter, longer = sorted([gold, predictions], key=lambda corpus: corpus.token_count)
    return (
        f"{longer.format_location(common_count)}: continues after the end of"
        f" {shorter.format_location(common_count - 1)}"
    )
