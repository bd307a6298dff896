"""Detection of running text, and of tables of texts, in files that are read as one token a row."""

import re
from collections.abc import Collection, Sequence
lazy import csv

from tagger.arrays.strings import to_text
from tagger.errors import TaggerError
from tagger.formats.schema import thresholds
from tagger.formats.schema.headers import HeaderRole, get_header_role, is_span_label
from tagger.formats.schema.input_schema import TAB, InputSchema, Row, TableSample, format_column

_UNSPACED_PUNCTUATION = re.compile("[。！？，]")


class RunningTextError(TaggerError):
    """Reports that a file contains only running text, so that it can be read as raw text."""


def reject_training_sentences(table: TableSample, word: int) -> None:
    """Reject a training file whose column `word` contains sentences instead of tokens."""
    word_count = sum(len(field.split()) for field in table.get_column(word))
    if word_count >= thresholds.MIN_SENTENCE_WORDS * len(table.rows):
        raise table.make_error(
            f"column {word} contains entire sentences, and no column has a label for each of their"
            " words; if each field is one token, give --input-format columns"
        )


def reject_running_text(table: TableSample, schema: InputSchema, tags: Collection[str]) -> None:
    """Reject running text, of which only the first word of each line would be tagged."""
    if table.separator == TAB:  # a whole line would be one token
        rows = [row[0].split() for row in table.rows if table.width == 1]
        sentence_count = sum(
            len(row) >= thresholds.MIN_SENTENCE_WORDS and row[-1][-1] in ".!?" for row in rows
        )
    else:
        sentence_count = _count_sentence_rows(table, schema, tags)
    if sentence_count > thresholds.MAJORITY * len(table.rows):
        raise table.make_error(
            "looks like running text or a title, not like one token and its columns; give --text"
            " to tag running text, or --input-format columns if these are columns",
            RunningTextError,
        )


def _count_sentence_rows(table: TableSample, schema: InputSchema, tags: Collection[str]) -> int:
    """Count the rows that have words where the model expects tags or no column at all."""
    tag_columns = {*dict(schema.profile), *schema.labels, *range(schema.width, table.width)}
    columns = tag_columns.intersection(range(1, table.width))
    rows = [
        row
        for row in table.rows
        if any(row[column] != row[column].upper() for column in columns)
        and not any(_is_tag(row[column], tags) for column in columns)
    ]
    has_lowercase_tags = any(tag.islower() and not is_span_label(tag) for tag in tags)
    is_too_wide = table.width > schema.width or (
        table.width > schema.input_count and tags and not has_lowercase_tags
    )
    if len(table.rows) == 1 and rows and is_too_wide and not rows[0][0].isdecimal():
        return 1
    return sum(bool(re.search(r"[.!?][\"')]?$", row[-1])) for row in rows)


def reject_text_column(
    table: TableSample, schema: InputSchema, word: int, tags: Collection[str]
) -> None:
    """Reject a table in which column `word`, or the only column with content, contains texts."""
    if table.separator != TAB:
        return
    if _are_texts(table.get_column(word), schema):
        raise _make_text_column_error(
            table, word, is_only_content=table.width == 1 and not table.header
        )
    if schema.input_count > 1 or _has_tags(table.rows, tags):
        return
    for column in range(table.width):
        fields = table.get_column(column)
        # A sentence that accompanies its tokens is repeated in each of their rows.
        if len(set(fields)) > thresholds.MAJORITY * len(fields) and _are_texts(fields, schema):
            raise _make_text_column_error(table, column, is_only_content=False)


def reject_delimited_texts(
    table: TableSample, sample_rows: Sequence[Row], schema: InputSchema, tags: Collection[str]
) -> None:
    """Reject a CSV of texts whose delimiter was not detected, so that spaces split `table`."""
    if table.separator == TAB:
        return
    lines = [to_text(row.text).strip() for row in sample_rows]
    has_model_width = (
        len(lines) == len(table.rows) and schema.input_count <= table.width <= schema.width
    )
    if (has_model_width and schema.width > 2) or _has_tags([line.split() for line in lines], tags):
        return
    if (
        get_header_role(lines[0]) is HeaderRole.WORD
        and lines[0].isalpha()
        and lines[1:]
        and _are_texts(lines[1:], schema)
    ):
        raise _make_text_column_error(table, 0, is_only_content=False)
    for delimiter in ",;|":
        if not all(delimiter in line for line in lines):
            continue
        max_length = csv.field_size_limit()
        rows = [next(csv.reader([line[:max_length]], delimiter=delimiter)) for line in lines]
        width = min(map(len, rows))
        if width < 2 or any(row[1].startswith(" ") for row in rows):  # punctuation in running text
            continue
        for column in range(width):
            if _are_texts([row[column] for row in rows], schema):
                raise _make_text_column_error(
                    table._replace(names=()), column, is_only_content=False
                )


def _has_tags(rows: Sequence[Sequence[str]], tags: Collection[str]) -> bool:
    """Return whether most rows have a label or tag after their first field."""
    tagged_count = sum(any(_is_tag(field, tags) for field in row[1:]) for row in rows)
    return tagged_count > thresholds.MAJORITY * len(rows)


def _is_tag(field: str, tags: Collection[str]) -> bool:
    return is_span_label(field) or (field in tags and any(map(str.isalnum, field)))


def _are_texts(fields: Sequence[str], schema: InputSchema) -> bool:
    """Return whether `fields` are texts. A single name such as `Bank of England` is not."""
    min_words = (
        thresholds.MIN_SENTENCE_WORDS
        if schema.has_spaced_words or len(fields) == 1
        else thresholds.MIN_TEXT_WORDS
    )
    text_count = sum(
        len(field.split()) >= min_words
        or (" " in field and field[-1] in ".!?" and field.split()[-1].islower())
        or (
            len(field) >= thresholds.MIN_UNSPACED_TEXT_LENGTH
            and bool(_UNSPACED_PUNCTUATION.search(field))
        )
        for field in fields
    )
    return text_count >= max(thresholds.MAJORITY * len(fields), min(2, len(fields)))


def _make_text_column_error(
    table: TableSample, column: int, *, is_only_content: bool
) -> TaggerError:
    hint = "give --text"
    if not is_only_content:
        hint = "save that column alone, one text a line with no header, and give --text"
    return table.make_error(
        f"column {format_column(column, table.names)} contains running text, but each row"
        f" is read as one token; {hint}, or give --input-format columns if each field is one token",
        RunningTextError if is_only_content else TaggerError,
    )
