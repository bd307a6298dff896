"""Checks of the label columns, which a table sample resolved, against the whole corpus."""

from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.schema import thresholds
from tagger.formats.schema.headers import is_span_label
from tagger.formats.schema.input_schema import (
    ColumnMapping,
    InputSchema,
    ReadOptions,
    format_column,
)
from tagger.formats.schema.statistics import ColumnStatistics, describe_label_candidates
from tagger.labels.schemes import OUTSIDE, split_span_label
from tagger.limits import MAX_LABELS

EVAL_MODEL_HINT = "score the gold file itself, with `tagger eval -m MODEL FILE`"


def check_training_label(corpus: LabeledCorpus, schema: InputSchema, options: ReadOptions) -> None:
    """Reject an empty label column, or an inferred one with which an input column competes."""
    label_columns = [(layer.columns, corpus.layers[layer.name]) for layer in schema.column_layers]
    for columns, labels in label_columns or [(schema.labels, corpus.labels)]:
        if set(labels.values) <= {"_", "_+_"}:
            raise TaggerError(
                f"{corpus.format_location(0)}: column"
                f" {format_column(columns[0], schema.names)}, read as the"
                " label, holds only '_'; name the right one with --label-column"
            )
    label = ColumnStatistics(corpus.labels, corpus.lengths)
    if options.label_column is not None or options.columns is not None or schema.names:
        return
    is_constant = len(label.values) == 1 and not label.is_all_outside
    competitors = {}
    for index, column in zip(schema.inputs[1:], corpus.columns[1:], strict=True):
        if 1 < len(column.values) <= MAX_LABELS:
            other = ColumnStatistics(column, corpus.lengths)
            is_related = label.is_all_outside or (other.values & label.values) - {OUTSIDE}
            if is_constant or (is_related and other.competes_with(label)):
                competitors[index] = other
    if competitors:
        message = describe_label_candidates(competitors | {schema.labels[0]: label})
        raise TaggerError(f"{corpus.format_location(0)}: {message}")


def check_gold_column(corpus: LabeledCorpus, predicted: Column, mapping: ColumnMapping) -> None:
    """Reject a tagger's output in which an input column is more likely to be the gold labels."""
    gold = ColumnStatistics(corpus.labels, corpus.lengths)
    predictions = ColumnStatistics(predicted, corpus.lengths)
    for index, column in zip(mapping.inputs[1:], corpus.columns[1:], strict=True):
        other = ColumnStatistics(column, corpus.lengths)
        types = gold.span_types.keys() | predictions.span_types.keys()
        is_same_task = other.span_types.keys() & types if types else other.entity_token_count
        has_more_spans = (
            other.span_types.total() > thresholds.MIN_SPAN_COUNT_RATIO * gold.span_types.total()
        )
        has_more_matches = other.count_matches(predicted) > gold.count_matches(predicted)
        if (is_same_task and has_more_spans) or has_more_matches:
            message = describe_label_candidates({index: other, mapping.labels[0]: gold})
            raise TaggerError(f"{corpus.format_location(0)}: {message}; or {EVAL_MODEL_HINT}")


def check_labels_comparable(corpus: LabeledCorpus, predicted: Column) -> None:
    """Reject gold and `predicted` labels that cannot belong to one task."""
    gold = ColumnStatistics(corpus.labels, corpus.lengths)
    if _are_unrelated(gold, ColumnStatistics(predicted, corpus.lengths), bool(corpus.columns)):
        raise TaggerError(
            f"{corpus.format_location(0)}: the last two columns"
            f" ({_format_first_values(gold.column)} and"
            f" {_format_first_values(predicted)}) are not gold and predicted labels;"
            f" {EVAL_MODEL_HINT}"
        )


def _are_unrelated(gold: ColumnStatistics, predicted: ColumnStatistics, has_words: bool) -> bool:
    predicts_spans = all(map(is_span_label, predicted.values))
    if predicts_spans and gold.compute_fraction(is_span_label) >= thresholds.MAJORITY:
        gold_types, predicted_types = (
            {split_span_label(label)[1] for label in side.values} - {""}
            for side in (gold, predicted)
        )
        return (
            min(len(gold_types), len(predicted_types)) > 1
            and gold.row_count >= thresholds.MIN_DISJOINT_TYPE_TOKENS
            and gold_types.isdisjoint(predicted_types)
        )
    # Punctuation is often its own tag, so it is no evidence.
    shared = {value for value in gold.values & predicted.values if value.strip(".,:;'`\"()")}
    if gold.compute_fraction(shared.__contains__) >= thresholds.MIN_SHARED_GOLD_FRACTION:
        return False
    max_value_count = max(
        thresholds.MAX_GOLD_VALUES, thresholds.MAX_GOLD_TO_PREDICTED_RATIO * len(predicted.values)
    )
    if predicts_spans or len(gold.values) > max_value_count:
        return True
    is_conclusive = not has_words or gold.row_count >= thresholds.MIN_COMPARABLE_TOKENS
    return (
        is_conclusive
        and predicted.compute_fraction(shared.__contains__)
        < thresholds.MIN_SHARED_PREDICTED_FRACTION
    )


def _format_first_values(column: Column) -> str:
    values = dict.fromkeys(column.values[index][:20] for index in column.ids[:50].tolist())
    return " ".join(list(values)[:3]) + " ..."
