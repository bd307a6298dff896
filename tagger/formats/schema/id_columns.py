"""Detection of ID columns: the token index, the sentence ID and the document ID.

An index increments. An ID occurs in runs and does not return to an earlier value. Such columns
usually precede the word; elsewhere a label or an input could match by chance, so more rows are
required.
"""

import re
from collections.abc import Collection

from tagger.formats.schema import thresholds
from tagger.formats.schema.headers import HeaderRole, is_span_label
from tagger.formats.schema.input_schema import IdColumns
from tagger.formats.schema.statistics import TableStatistics, count_increments, has_digit

_ID_ROLES = (HeaderRole.SENTENCE, HeaderRole.DOCUMENT)


def detect_id_columns(
    table: TableStatistics, min_remaining: int, reserved: Collection[int]
) -> IdColumns:
    """Detect the ID columns, leaving `min_remaining` other columns, among them `reserved`."""
    sample, boundaries = table.sample, set(table.sentence_starts)
    indices: list[int] = []
    run_ids: list[int] = []
    others: list[int] = []
    is_leading = True
    for column, role in enumerate(table.roles):
        has_index_name = sample.names and sample.names[column] in ("", "#")
        is_named = role in (*_ID_ROLES, HeaderRole.NUMBER) or bool(has_index_name)
        is_expected = is_leading or is_named
        remaining_count = sample.width - len(indices + run_ids + others)
        if sample.has_fields and not any(table[column].values):  # one value for a whole sentence
            others.append(column)
        elif remaining_count <= min_remaining or column in reserved or (role and not is_named):
            is_leading = False
        elif role in _ID_ROLES:
            run_ids.append(column)
        elif _is_index(table, column, is_expected):
            indices.append(column)
        elif _is_run_id(table, column, is_expected):
            run_ids.append(column)
        elif is_named or (is_leading and _is_offset(table[column].fields, boundaries)):
            others.append(column)
        else:
            is_leading = False

    # An index that restarts, and so has fewer values, is preferred to one that counts all rows.
    token = min(indices, key=lambda column: len(table[column].values), default=None)
    if token is not None:
        numbers = table[token].token_indices
        first_number = min(number for number in numbers if number is not None)
        boundaries |= {row for row, number in enumerate(numbers) if number == first_number}
    sentence, document = _select_sentence_and_document(table, run_ids, boundaries)
    unused = {*indices, *run_ids, *others} - {token, sentence, document}
    return IdColumns(token, sentence, document, tuple(sorted(unused)))


def matches_id_columns(table: TableStatistics, id_columns: IdColumns) -> bool:
    """Return whether each of `id_columns` contains numbers or, except the index, has long runs."""
    max_value_count = max(1, thresholds.MAX_STORED_ID_VALUE_FRACTION * len(table.sample.rows))
    for column in id_columns.columns:
        values = table[column].values - {""}
        has_runs = column != id_columns.token and len(values) <= max_value_count
        if not (has_runs or all(map(has_digit, values))):
            return False
    return True


def _is_index(table: TableStatistics, column: int, is_expected: bool) -> bool:
    is_conclusive = (
        table[column].row_count >= thresholds.MIN_CONCLUSIVE_ROWS
        and len(table[column].values) >= thresholds.MIN_TRAILING_INDEX_VALUES
    )
    return (is_expected or is_conclusive) and table[column].is_token_index


def _is_run_id(table: TableStatistics, column: int, is_expected: bool) -> bool:
    """Return whether `column` is a sentence or document ID. `is_expected`: by position or name."""
    fields, starts = table[column].fields, table[column].run_starts
    boundaries = set(table.sentence_starts)
    values = [fields[row] for row in sorted(starts)]
    if not fields[0] or any(map(is_span_label, values)):
        return False
    if len(values) == 1:
        return is_expected and _is_constant_id(table, column)
    if len(values) / len(fields) > thresholds.MAX_ID_RUN_FRACTION and starts != boundaries:
        return False
    is_numbered = all(map(has_digit, values))
    numbers = [int(re.findall(r"\d{1,9}", value)[0]) for value in values if is_numbered]
    # IDs restart in concatenated files and new documents. Integer labels rarely count past 2.
    is_restarting_counter = (
        count_increments(numbers) / len(values) >= thresholds.MIN_ID_STEP_FRACTION
        and len(set(values)) > thresholds.MIN_PATTERN_ROWS
    )
    if len(set(values)) < len(values) and not is_restarting_counter:
        return False
    has_pattern = len(values) >= thresholds.MIN_PATTERN_ROWS
    if is_expected:
        return is_numbered or has_pattern
    has_spans = any(is_span_label(field) for row in table.sample.rows for field in row)
    is_conclusive = has_spans or (has_pattern and len(fields) >= thresholds.MIN_CONCLUSIVE_ROWS)
    return (
        is_numbered
        and is_conclusive
        and (starts <= boundaries or _covers_boundaries(starts, boundaries))
    )


def _is_constant_id(table: TableStatistics, column: int) -> bool:
    """Return whether a constant column is an ID, which requires that words follow it."""
    value, *later_fields = table.sample.rows[0][column:]
    if table[column].row_count == 1:  # as in `s1 News`, but not `B52 b52` or `B52 NN`
        return value[-1].isdecimal() and any(
            field != field.upper() and not has_digit(field) for field in later_fields
        )
    min_value_count = 2 if has_digit(value) else thresholds.MIN_PATTERN_ROWS
    later_columns = range(column + 1, table.sample.width)[: thresholds.MAX_LEADING_ID_COLUMNS]
    return any(len(table[later].values) >= min_value_count for later in later_columns)


def _is_offset(fields: list[str], boundaries: set[int]) -> bool:
    """Return whether `fields` are numbers that increase within each sentence."""
    if not all(
        field.isdecimal() and len(field) <= thresholds.MAX_OFFSET_DIGITS for field in fields
    ):
        return False
    increases = [
        int(fields[row]) > int(fields[row - 1])
        for row in range(1, len(fields))
        if row not in boundaries
    ]
    return sum(increases) >= max(
        thresholds.MIN_PATTERN_ROWS, thresholds.MIN_INCREASING_OFFSET_FRACTION * len(increases)
    )


def _covers_boundaries(starts: set[int], boundaries: set[int]) -> bool:
    """Return whether a run starts at every sentence boundary, apart from rare stray blank rows."""
    stray_blank_count = len(boundaries - starts)
    return thresholds.MIN_ID_CHANGES_PER_STRAY_BLANK * stray_blank_count <= len(starts - boundaries)


def _select_sentence_and_document(
    table: TableStatistics, run_ids: list[int], boundaries: set[int]
) -> tuple[int | None, int | None]:
    """Select the ID that changes at every sentence boundary, and one that changes only at some."""
    finest_first = sorted(run_ids, key=lambda column: (-len(table[column].run_starts), -column))
    documents = table.filter_by_role(finest_first, HeaderRole.DOCUMENT)
    sentences = table.filter_by_role(finest_first, HeaderRole.SENTENCE) or [
        column
        for column in finest_first
        if column not in documents and _covers_boundaries(table[column].run_starts, boundaries)
    ]
    sentence = next(iter(sentences), None)
    if sentence is not None:
        boundaries = boundaries | table[sentence].run_starts
    documents = documents or [
        column
        for column in reversed(finest_first)
        if column != sentence and {0} < table[column].run_starts < boundaries
    ]
    return sentence, next(iter(documents), None)
