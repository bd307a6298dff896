"""Stage 4: column statistics and positions. This stage resolves every role that is left."""

import re

from tagger.formats.schema import thresholds
from tagger.formats.schema.headers import HeaderRole
from tagger.formats.schema.input_schema import LABEL_JOINER, InputSchema
from tagger.formats.schema.resolution import Columns, Resolution
lazy from tagger.formats.schema.validation import EVAL_MODEL_HINT
lazy from tagger.formats.tabular.joined_labels import LabelJoiner

_FORMATTED_PROBABILITY = r"[01]\.\d{3,}"  # as taggers print one


def select_word(state: Resolution) -> int:
    """Select the first free column, unless it has tags or numbers and a later one has words."""
    first_column, *later_columns = state.free_columns
    first = state.table[first_column]
    has_outside_labels = first.is_all_outside and first.row_count >= thresholds.MIN_PATTERN_ROWS
    has_numbers = first.is_numeric and first.row_count > thresholds.MIN_PATTERN_ROWS
    has_characters = all(len(value) == 1 for value in first.values)
    min_word_count = max(
        thresholds.MIN_VOCABULARY_SIZE, thresholds.MIN_WORD_TO_TAG_RATIO * len(first.values)
    )
    for column in later_columns:
        is_last = column == later_columns[-1]
        has_more_values = len(state.table[column].values) >= min_word_count
        if state.table[column].has_words and (
            first.has_span_prefixes
            or has_outside_labels
            or (has_numbers and not is_last)
            or (has_more_values and (is_last or not has_characters))
        ):
            return column
    return first_column


def list_label_candidates(state: Resolution, word: int) -> list[int]:
    """List the free columns except probabilities, lemmas and comments, unless no other is left."""
    table, columns = state.table, state.free_columns
    if not columns:
        raise state.sample.make_error(
            "no column is left for the label; change --columns or --label-column"
        )
    if table.filter_by_role(columns, HeaderRole.SENTENCE, HeaderRole.DOCUMENT) == columns:
        raise state.sample.make_error(
            "the header names no column of labels; add one, or give --label-column"
        )
    return [
        column
        for column in columns
        if table.roles[column]
        not in (HeaderRole.PROBABILITY, HeaderRole.COMMENT, HeaderRole.PREDICTED)
        and not table[column].is_probability
        and not table[column].duplicates_words(table[word])
    ] or columns


def select_training_label(state: Resolution, candidates: list[int], word: int) -> int:
    """Select the last of `candidates`, or raise TaggerError if another one is as likely."""
    table = state.table
    if any(table[column].has_span_prefixes for column in candidates):
        max_value_count = thresholds.MAX_LABEL_TO_WORD_RATIO * len(table[word].values)
        candidates = [
            column
            for column in candidates
            if table[column].has_span_prefixes
            or not (
                table[column].is_uninformative
                or len(table[column].values) >= max_value_count > thresholds.MIN_VOCABULARY_SIZE
            )
        ]
    *other_columns, last_column = candidates
    last = table[last_column]
    # Without span prefixes, the last position is weaker evidence than a name.
    competitors = [
        column
        for column in other_columns
        if table[column].competes_with(last)
        or (
            not last.has_span_prefixes
            and (table.roles[column] is HeaderRole.LABEL or state.sample.has_fields)
        )
    ]
    if last.is_numeric and not all(float(value).is_integer() for value in last.values):
        competitors = competitors or other_columns[-1:]  # scores, or labels such as 1.2
    if competitors:
        raise table.create_ambiguity_error([*competitors, last_column])
    return last_column


def select_appended_predictions(state: Resolution) -> Columns:
    """Select the last free column that does not contain probabilities, if there is one."""
    columns = [column for column in state.free_columns if not state.table[column].is_probability]
    return tuple(columns[-1:])


def select_unknown_labels(state: Resolution, schema: InputSchema) -> Columns:
    """Select the label column of a file in which no column contains the model's labels."""
    columns = state.free_columns
    if named := state.table.filter_by_role(columns, HeaderRole.LABEL):
        return (named[-1],)
    may_have_labels = (
        len(columns) + schema.input_count >= schema.width
        or schema.has_fields
        or schema.labels[0] not in dict(schema.profile)
    )
    return tuple(columns[-1:]) if state.min_label_columns and may_have_labels else ()


def list_scoring_candidates(state: Resolution) -> list[int]:
    """List the free columns of a tagger's output, without its trailing probabilities."""
    columns = state.free_columns
    while len(columns) > 1 and _ends_with_probabilities(state, columns):
        columns.pop()
    last_values = [value for column in columns[-1:] for value in state.table[column].values]
    if all(re.search(f"/{_FORMATTED_PROBABILITY}$", value) for value in last_values):
        raise state.sample.make_error("the labels include probabilities; tag again without them")
    return columns


def find_gold_components(
    state: Resolution, candidates: list[int], predicted_column: int
) -> Columns | None:
    """Find the candidate that agrees best with each component of joined predicted labels.

    Returns None if the predicted labels are not joined, or if one candidate could be their gold
    labels, because it is joined too or shares a value with them.
    """
    table, predicted = state.table, state.table[predicted_column]
    if not predicted.has_joined_labels or any(
        table[column].has_joined_labels or predicted.values & table[column].values
        for column in candidates
    ):
        return None
    count = 1 + min(value.count(LABEL_JOINER) for value in predicted.values)
    # `max` prefers the earliest column, so the first one, usually the word, is tried last.
    candidates = candidates[1:] + candidates[:1]
    columns: list[int] = []
    for component in LabelJoiner(count, count - 1).split_column(predicted.column):
        match_counts = {
            column: table[column].count_matches(component)
            for column in candidates
            if column not in columns
        }
        if not any(match_counts.values()):
            raise state.sample.make_error(
                f"the predicted labels join {count} columns; name the gold ones with"
                f" --label-column, or {EVAL_MODEL_HINT}"
            )
        columns.append(max(match_counts, key=match_counts.__getitem__))
    return tuple(columns)


def _ends_with_probabilities(state: Resolution, columns: list[int]) -> bool:
    last, previous = state.table[columns[-1]], state.table[columns[-2]]
    are_scores = last.is_numeric and not previous.is_numeric and len(columns) > 2
    return (
        state.table.roles[columns[-1]] is HeaderRole.PROBABILITY
        or last.is_probability
        or all(re.fullmatch(_FORMATTED_PROBABILITY, value) for value in last.values)
        or (are_scores and any("." in value for value in last.values))
    )
