"""Stage 3: the model's stored schema, labels and vocabulary.

A file may lack columns that the training files had, or have ID columns that they lacked. Its first
sentence may be one row, so the model's values are stronger evidence than column statistics.
"""

from collections.abc import Collection, Mapping

from tagger.formats.schema import thresholds
from tagger.formats.schema.headers import is_span_label
from tagger.formats.schema.id_columns import matches_id_columns
from tagger.formats.schema.input_schema import (
    LABEL_JOINER,
    TAB,
    IdColumns,
    InputSchema,
    format_column_count,
)
from tagger.formats.schema.resolution import Columns, Resolution
from tagger.formats.schema.statistics import PLACEHOLDERS, ColumnStatistics, compute_known_fraction
lazy from tagger.formats.tabular.joined_labels import LabelJoiner


def find_id_columns(state: Resolution, schema: InputSchema) -> IdColumns | None:
    """Return the training files' ID columns, if this file has them too."""
    sample, present = state.sample, state.content_columns
    if not schema.has_known_width and state.options.sentence_column is None:
        return IdColumns()
    has_stored_ids = schema.id_columns.columns or schema.has_id_input
    has_labels, label_columns = len(present) >= schema.width, schema.label_columns
    stored = [column for column in range(schema.width) if has_labels or column not in label_columns]
    if schema.has_fields or sample.names or not has_stored_ids or len(present) != len(stored):
        return None
    positions = dict(zip(stored, present, strict=True))
    id_columns = schema.id_columns.map_columns(positions.__getitem__)
    lacks_words = sample.width < schema.width and any(
        _contains_tags(state.table[positions[word]], schema) for word in schema.inputs[:1]
    )
    if lacks_words or id_columns.columns & state.reserved_columns:
        return None
    return id_columns if matches_id_columns(state.table, id_columns) else None


def are_model_inputs(state: Resolution, schema: InputSchema, id_columns: IdColumns) -> bool:
    """Return whether the detected `id_columns` are the model's inputs, and only resemble IDs."""
    sample, columns = state.sample, id_columns.columns
    if state.options.sentence_column is not None or sample.names or state.reserved_columns:
        return False
    other_columns = set(state.content_columns) - columns
    are_words = all(_contains_tags(state.table[column], schema) for column in other_columns)
    has_stored_width = 0 not in columns and sample.width in (schema.width, schema.width - 1)
    return are_words or (has_stored_width and not columns.isdisjoint(schema.inputs))


def find_inputs(state: Resolution, schema: InputSchema) -> Columns:
    """Find the model's inputs by position."""
    column_count, positions = len(state.free_columns), map_positions(state, schema)
    if not positions.keys() >= set(schema.inputs):
        hint = "" if state.sample.separator == TAB else ", or give --delimiter or --text"
        raise state.sample.make_error(
            f"has {format_column_count(column_count)}, but the model reads"
            f" {format_column_count(schema.input_count)} ({', '.join(map(str, schema.inputs))}) of"
            f" training files that had {schema.width}; give it the same columns, with or"
            f" without the label{hint}"
        )
    inputs = tuple(positions[column] for column in schema.inputs)
    if len(inputs) == 1 and column_count > 1 and schema.has_known_width:
        return (_find_word_by_vocabulary(state, schema, inputs[0]),)
    return inputs


def find_label(state: Resolution, schema: InputSchema) -> Columns | None:
    """Find the column that contains the model's labels, preferring the stored position."""
    stored = schema.labels[0]
    labels = set(schema.hints.labels or dict(schema.profile).get(stored, ()))
    if labels:
        labels.update(map(str, range(len(state.options.label_names or schema.label_names))))
    matches = _filter_by_known_values(state, state.free_columns, labels)
    position = map_positions(state, schema).get(stored)
    if position in (matches or state.free_columns):
        return (position,)
    if stored in matches:
        return (stored,)
    if len(matches) > 1 and state.min_label_columns:
        raise state.table.create_ambiguity_error(matches)
    return tuple(matches[:1]) or None


def find_label_components(state: Resolution, schema: InputSchema) -> Columns | None:
    """Find a column for each component of a joined label; None if the label is in one column."""
    if len(schema.labels) == 1:
        return None
    candidates, positions = state.free_columns, map_positions(state, schema)
    joiner = LabelJoiner.for_columns(schema.labels, schema.names)
    expected = tuple(positions.get(column, column) for column in schema.labels)
    component_values = zip(*map(joiner.split, schema.hints.labels), strict=True)
    columns: list[int] = []
    for expected_column, values in zip(expected, component_values, strict=False):
        remaining = [column for column in candidates if column not in columns]
        matches = _filter_by_known_values(state, remaining, set(values))
        columns += [expected_column] if expected_column in matches else matches[:1]
    if len(columns) == len(expected):
        return tuple(columns)
    candidate_values = (state.table[column].values for column in candidates)
    if any(all(LABEL_JOINER in value for value in values) for values in candidate_values):
        return None
    has_stored_positions = schema.labels[0] in positions or state.sample.width == schema.width
    if has_stored_positions and set(expected) <= set(candidates):
        return expected
    if state.min_label_columns and candidates:
        raise state.sample.make_error(
            f"the model's labels join {len(expected)} columns; name them with --label-column, as in"
            f" --label-column {LABEL_JOINER.join(map(str, schema.labels))}"
        )
    return None


def has_appended_predictions(state: Resolution, schema: InputSchema) -> bool:
    """Return whether a file of predictions has its labels last instead of in the gold columns."""
    has_named_fields = state.sample.has_fields and state.sample.names
    return not has_named_fields and schema.labels[0] not in map_positions(state, schema)


def _contains_tags(column: ColumnStatistics, schema: InputSchema) -> bool:
    """Return whether most rows contain a span label, a placeholder or one of the model's tags."""
    tags = schema.known_tags | PLACEHOLDERS
    tag_fraction = column.compute_fraction(lambda value: value in tags or is_span_label(value))
    return tag_fraction > thresholds.MAJORITY


def map_positions(state: Resolution, schema: InputSchema) -> dict[int, int]:
    """Map the columns of the training files to those of this file, assuming the same order."""
    present = state.content_columns
    stored = [column for column in range(schema.width) if column not in schema.id_columns.columns]
    inputs = sorted(set(schema.inputs) - schema.id_columns.columns)
    if schema.has_fields:
        stored = inputs
    elif len(present) < len(stored):
        stored = [column for column in stored if column not in schema.label_columns]
    positions = dict(zip(stored, present, strict=False))
    if not positions.keys() >= set(inputs) and len(present) == len(inputs):
        positions = dict(zip(inputs, present, strict=True))
    if len(present) != len(stored):  # the label's position is then uninformative
        for column in schema.label_columns if schema.layers else schema.labels[:1]:
            positions.pop(column, None)
    # An ID column may be an input too.
    id_pairs = zip(schema.id_columns[:3], state.id_columns[:3], strict=True)
    return positions | {old: new for old, new in id_pairs if old is not None and new is not None}


def _find_word_by_vocabulary(state: Resolution, schema: InputSchema, expected: int) -> int:
    """Return `expected`, unless it contains tags or IDs and another column contains the words."""
    table, fields = state.table, state.table[expected].fields
    is_conclusive = sum(map(str.isalnum, fields)) >= thresholds.MIN_PATTERN_ROWS or all(
        map(is_span_label, fields)
    )
    candidates = [
        column for column in state.free_columns if not _contains_tags(table[column], schema)
    ]
    if not (is_conclusive and candidates) or schema.inputs[0] in dict(schema.profile):
        return expected
    compute_coverage = schema.hints.vocabulary_coverage or (lambda words: 0)
    fractions = {
        column: compute_coverage(table[column].fields) for column in {*candidates, expected}
    }
    best = max(candidates, key=fractions.__getitem__)
    if expected not in candidates and (
        fractions[best] >= fractions[expected]
        or fractions[expected] < thresholds.MIN_KNOWN_WORD_FRACTION
    ):
        return best
    is_id_or_tag = len(set(fields)) == 1 or all(map(str.isupper, filter(str.isalpha, fields)))
    has_better_words = (
        len(table[best].values) >= thresholds.MIN_PATTERN_ROWS
        and fractions[best] >= fractions[expected] + thresholds.MIN_KNOWN_WORD_MARGIN
    )
    return best if is_id_or_tag and has_better_words else expected


def _filter_by_known_values(
    state: Resolution, columns: list[int], values: Collection[str]
) -> list[int]:
    """Return those of `columns` that consist mostly of `values`, and about as much as the best."""
    fractions = {
        column: compute_known_fraction(state.table[column].fields, values) for column in columns
    }
    return filter_best_fractions(fractions)


def filter_best_fractions(fractions: Mapping[int, float]) -> list[int]:
    """Return the columns whose fraction of known values is high, and about as high as the best."""
    relative_minimum = thresholds.MIN_RELATIVE_LABEL_FRACTION * max(fractions.values(), default=0)
    min_fraction = max(thresholds.MIN_KNOWN_LABEL_FRACTION, relative_minimum)
    return [column for column, fraction in fractions.items() if fraction >= min_fraction]
