"""Detecting the formats of tokens with labels, without importing their readers."""

import json
import re
from collections.abc import Callable
from operator import eq

from tagger.formats.detection.sampling import FileSample
from tagger.formats.input_file import InputFile
from tagger.formats.schema.input_schema import CONLLU_FIELDS, TAB, TableSample
from tagger.formats.schema.statistics import TableStatistics
from tagger.formats.schema.thresholds import MIN_PATTERN_ROWS
lazy from tagger.formats.detection.markup import continues_as_vertical, starts_as_vertical

type Splitter = Callable[[str], list[str]]  # splits a field into one item per token

COLUMNS_DECLARATION = re.compile(rb"#\s*global\.columns\s*=(.*)")  # of CoNLL-U Plus
TAG_DELIMITERS = "/_|"  # between a word and its tag
_MIN_TAGGED_FRACTION = 0.75
_HEAD_COLUMN = CONLLU_FIELDS.index("HEAD")
_LIST_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+"""
_LIST_LITERAL = re.compile(rf"\[\s*(?:(?:{_LIST_ITEM})(?:,\s*|\s+|(?=\])))*\]")
_MIN_REPETITION_TOKENS = 50  # in a sample of this size, labels repeat far more than words


def has_conllu_prefix(source: InputFile) -> bool:
    """Return whether `source` starts with a comment or a first token of CoNLL-U."""
    return bool(re.match(rb"# \w+( id)? =|# new|1(-2)?\t", source.prefix))


def is_conllu(sample: FileSample) -> bool:
    """Return whether `sample` has the ten fields of CoNLL-U, or declares its columns."""
    if not sample.is_complete or COLUMNS_DECLARATION.match(sample.source.first_row.text):
        return sample.is_complete
    table = sample.table
    if table.width != len(CONLLU_FIELDS) or table.names not in ((), CONLLU_FIELDS):
        return False
    head_count = sum(not head.strip("_0123456789") for head in table.get_column(_HEAD_COLUMN))
    return 2 * head_count > len(table.rows) and TableStatistics(table)[0].is_token_index


def has_vertical_prefix(source: InputFile) -> bool:
    """Return whether `source` is a vertical file that starts with markup."""
    return source.prefix.startswith(b"<") and starts_as_vertical(source)


def is_vertical(sample: FileSample) -> bool:
    """Return whether `sample` is a vertical file that starts with a token."""
    if not sample.is_complete or sample.source.options.delimiter:
        return False
    data = b"\n".join(row.text for row in sample.lines)
    may_be_vertical = b"<" in data or b"\tSENT\t" in data or len(sample.lines) == sample.size
    return may_be_vertical and continues_as_vertical(sample)


def is_json_lines(sample: FileSample) -> bool:
    """Return whether the first line is a JSON object, or a malformed one."""
    source = sample.source
    if not re.match(rb'\{\s*"[^"]*"\s*:', source.prefix):
        return False
    text = source.first_row.text.decode()
    if source.first_json_record is not None and text.endswith("}"):
        return True
    try:  # `{"a":1} B-PER` is a token and its label
        return json.JSONDecoder().raw_decode(text)[1] == len(text)
    except ValueError, RecursionError:
        return len(text.split()) != 2 or text[-1] in ",[{]}"


def is_word_tag(sample: FileSample) -> bool:
    """Return whether each line is a sentence of tokens such as `Anna/B-PER`."""
    data = b"\n".join(row.text for row in sample.lines)
    line_count = len(sample.lines)
    has_few_delimiters = max(map(data.count, TAG_DELIMITERS.encode())) < line_count
    if has_few_delimiters or data.count(b"\t") > 2 * line_count:
        return are_unlabeled_sentences(sample, "word-tag")
    rows = sample.split_lines
    if max(map(len, rows), default=0) < 2 or sample.source.options.delimiter:
        return False
    delimiter = detect_tag_delimiter(rows)
    if delimiter is None:
        return are_unlabeled_sentences(sample, "word-tag")
    tags = [item.rpartition(delimiter)[2] for row in rows for item in row]
    if 2 * sum(map(sample.source.is_tag, tags)) > len(tags):
        return True
    if _has_tabs(sample):
        return False
    # Rows of columns, such as `and/or N/A`, can look the same, but they have equal widths.
    return (
        len(set(map(len, rows))) > 1
        or len(rows[0]) >= MIN_PATTERN_ROWS
        or (sample.is_complete and len(rows) < MIN_PATTERN_ROWS and delimiter == "/")
    )


def detect_tag_delimiter(rows: list[list[str]]) -> str | None:
    """Return the delimiter that nearly every item of `rows` has between a word and a tag."""
    items = [item for row in rows for item in row]
    counts = {
        delimiter: sum(delimiter in item[1:-1] for item in items) for delimiter in TAG_DELIMITERS
    }
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] > _MIN_TAGGED_FRACTION * len(items) else None


def are_unlabeled_sentences(sample: FileSample, format_name: str) -> bool:
    """Return whether the lines are tokenized sentences, for a model trained on `format_name`."""
    source = sample.source
    if source.is_labeled or not source.schema or source.schema.format != format_name:
        return False
    if not sample.lines or _has_tabs(sample):
        return False
    rows = sample.split_lines
    widths = set(map(len, rows))
    if max(widths) < MIN_PATTERN_ROWS or (len(widths) == 1 and len(rows) >= MIN_PATTERN_ROWS):
        return False
    last_item = rows[0][-1]
    is_tag = source.is_tag(last_item) and any(map(str.isalnum, last_item))
    is_untokenized = re.search(r"\w\w[.!?]$", last_item)
    return not (is_tag or is_untokenized)


def is_sentence_rows(sample: FileSample) -> bool:
    """Return whether each row is a sentence, with its tokens and its labels in separate fields."""
    if are_unlabeled_sentences(sample, "sentence-rows"):
        return True
    table, schema = sample.table, sample.source.schema
    splitters = detect_splitters(table)
    if len(splitters) < 2:  # tokens without labels: a list, or input for a model of this format
        is_model_format = schema is not None and schema.format == "sentence-rows"
        rows = [split(row[column]) for column, split in splitters.items() for row in table.rows]
        are_rows_long = 2 * sum(len(row) >= MIN_PATTERN_ROWS for row in rows) > len(rows)
        is_table = table.width > 1 or table.header is not None
        has_lists = split_list_literal in splitters.values()
        return has_lists or (is_model_format and are_rows_long and is_table)
    first_column, *other_columns = (
        [item for field in table.get_column(column) for item in split(field)]
        for column, split in splitters.items()
    )
    is_large = len(table.rows) > 1 or len(first_column) >= MIN_PATTERN_ROWS * len(table.rows)
    return any(
        _are_tags(column, first_column, sample, is_large)
        or _are_tags(first_column, column, sample, is_large)
        for column in other_columns
    )


def _are_tags(tags: list[str], words: list[str], sample: FileSample, is_large: bool) -> bool:
    """Return whether `tags` look like labels of `words`: known, repetitive, or in upper case."""
    if all(map(sample.source.is_tag, tags)):
        return True
    if len(words) >= _MIN_REPETITION_TOKENS and 3 * len(set(tags)) <= len(set(words)):
        return True
    is_uppercase = all(tag == tag.upper() for tag in tags)
    return is_large and is_uppercase and tags != [word.upper() for word in words]


def detect_splitters(table: TableSample) -> dict[int, Splitter]:
    """Return the splitter of each column that has one item per token in most rows."""
    if table.separator != TAB or not table.width:
        return {}
    splitters = {
        column: splitter
        for column in range(table.width)
        if (splitter := _detect_splitter(table.get_column(column)))
    }
    if not splitters:
        return {}
    item_counts = {
        column: [len(split(field)) for field in table.get_column(column)]
        for column, split in splitters.items()
    }
    min_row_count = max(1, len(table.rows) / 2)
    # For each column, those with as many items in most rows. Untokenized text has few such rows.
    aligned_groups = {
        column: [
            candidate
            for candidate in splitters
            if sum(map(eq, item_counts[column], item_counts[candidate])) >= min_row_count
        ]
        for column in splitters
    }
    best = max(
        splitters, key=lambda column: (len(aligned_groups[column]), sum(item_counts[column]))
    )
    return {column: splitters[column] for column in aligned_groups[best]}


def _detect_splitter(fields: list[str]) -> Splitter | None:
    half = len(fields) / 2
    if sum(map("".join(fields).count, " ,")) < half:
        return None
    lists = [field for field in fields if split_list_literal(field)]
    if sum(field[1:-1].strip("0123456789") != "" for field in lists) > half:
        return split_list_literal
    if all(sum(delimiter in field for field in fields) < half for delimiter in " ,"):
        return None
    comma_count = sum(bool(re.fullmatch(r"[^ ,]+(?:, ?[^ ,]+)+", field)) for field in fields)
    return split_at_commas if comma_count >= half else split_at_spaces


def split_at_spaces(field: str) -> list[str]:
    """Split `field` at runs of spaces."""
    return list(filter(None, field.split(" ")))


def split_at_commas(field: str) -> list[str]:
    """Split `field` at commas, each of which may be followed by a space."""
    return field.replace(", ", ",").split(",") if field else []


def split_list_literal(field: str) -> list[str]:
    """Return the items of a list as Python, numpy or JSON write it; none for any other `field`."""
    items = re.findall(_LIST_ITEM, field) if _LIST_LITERAL.fullmatch(field) else []
    items = [item[1:-1] if item[0] in "'\"" else item for item in items]
    return [_unescape(item) if "\\" in item else item for item in items] if "\\" in field else items


def _unescape(item: str) -> str:
    text = item.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _has_tabs(sample: FileSample) -> bool:
    return any(b"\t" in row.text.strip() for row in sample.lines)
