"""Sampling the start of a text file, to detect its delimiter, its header and its columns.

The sample is a fixed range of the file, so the result does not depend on buffering: the first
sentence when tagging, which must not wait for more input, and otherwise `SAMPLE_ROWS` rows.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from tagger.arrays.strings import to_text
from tagger.errors import TaggerError
from tagger.formats.input_file import InputFile, enumerate_lines
from tagger.formats.schema.headers import is_header, is_span_label, is_unambiguous_header
from tagger.formats.schema.input_schema import (
    ALL_LAYERS,
    BLANKS,
    LAYER_SEPARATOR,
    SPACE,
    TAB,
    Row,
    TableSample,
)
from tagger.formats.schema.text_detection import RunningTextError
from tagger.formats.schema.thresholds import MIN_CONCLUSIVE_ROWS, MIN_PATTERN_ROWS
from tagger.formats.tabular.chunking import convert_to_tsv, unquote_fields
from tagger.io.chunks import Chunk
from tagger.limits import MAX_COLUMNS

SAMPLE_ROWS = 500
# The separator in Label Studio's CoNLL export, and its replacement: labels may contain spaces.
LABEL_STUDIO_SEPARATORS = (b" -X- _ ", b"\t-X-\t_\t")
DOCUMENT_MARKERS = (b"-DOCSTART-", b"# newdoc", b"#begin document")
DOCUMENT_MARKER_LINE = re.compile(rb"[ \t]*(?:%b)(?!\S)" % b"|".join(DOCUMENT_MARKERS))
# Comments that cannot be token rows, whatever their width. The last alternative is crf_test's.
METADATA_COMMENT = re.compile(
    rb"# (?:newpar(?!\S)|[\w.:-]+ =(?!\S)|(?:id|sent_id|doc_id|text):?[ \t]+\S)|#end document"
    rb"|# (?:\d+ )?[01]\.\d{6}$"
)
HEADER_PREFIXES = (b"word", b"toke")  # an unexpected header is detected only if it starts so
_ALL_FIELDS_QUOTED = rb'"[^\t\n]*"(?:\t"[^\t\n]+")+$'
_MAX_TITLE_ROWS = 5  # above a header


class _SampledRows(NamedTuple):
    rows: list[Row]
    comment_candidates: list[Row]  # the lines that start with `#`
    header: Row | None = None


class FileSample:
    """At most `size` rows of a file, without comments and document markers. It reads lazily."""

    def __init__(self, source: InputFile, size: int = SAMPLE_ROWS) -> None:
        self.source = source
        self.size = size
        self.is_complete = size == SAMPLE_ROWS  # otherwise it has only the first row

    @property
    def lines(self) -> list[Row]:
        """The rows as they are in the file, including any header."""
        return self._raw_rows.rows

    @property
    def rows(self) -> list[Row]:
        """The rows without headers, with `delimiter` replaced by tabs."""
        return self._table_rows.rows

    @property
    def comment_candidates(self) -> list[Row]:
        """The lines that start with `#` and may be comments or tokens."""
        return self._table_rows.comment_candidates

    @cached_property
    def split_lines(self) -> list[list[str]]:
        """Each of `lines`, split at whitespace."""
        return [split_row(row.text, BLANKS) for row in self.lines]

    @cached_property
    def delimiter(self) -> str | None:
        """The delimiter of a CSV file, whose fields may be quoted; None for any other file."""
        return self.source.options.delimiter or _detect_delimiter(self.lines, self.source)

    @cached_property
    def is_label_studio(self) -> bool:
        """Whether the file is Label Studio's CoNLL export."""
        return all(LABEL_STUDIO_SEPARATORS[0] in row.text for row in self.rows)

    @cached_property
    def table(self) -> TableSample:
        """The sample, parsed as one token per row."""
        rows, _, header = self._table_rows
        if not rows:
            return TableSample(self.source.name, header=header)
        if self.is_label_studio:
            rows = [row._replace(text=row.text.replace(*LABEL_STUDIO_SEPARATORS)) for row in rows]
        if self.delimiter:
            separator = SPACE if self.delimiter == SPACE else TAB
        elif header and b"\t" in header.text and not any(b" " in row.text for row in rows):
            separator = TAB
        else:
            separator = _detect_separator([row.text for row in rows], self.source)
        names = split_row(header.text, separator) if header else []
        min_width = len(names) if separator == TAB else 0
        table = build_table_sample(self.source.name, rows, separator, min_width)
        if len(names) == table.width - 1:  # R does not name the column of row numbers
            names = ["", *names] if all(map(str.isdecimal, table.get_column(0))) else [*names, ""]
        return table._replace(
            header=header, names=tuple(names) if len(names) == table.width else ()
        )

    @cached_property
    def _raw_rows(self) -> _SampledRows:
        return self._collect_rows(self.source.peek_line_chunks(), self.size)

    @cached_property
    def _table_rows(self) -> _SampledRows:
        source = self.source
        sampled = self._collect_tsv_rows(self.size) if self.delimiter else self._raw_rows
        if not sampled.rows or not _starts_with_header(sampled.rows, source):
            if source.options.header is None:
                _reject_title_above_header(sampled.rows, source)
            return sampled._replace(rows=_remove_later_headers(sampled.rows))
        if len(sampled.rows) == 1 == self.size:
            sampled = self._collect_tsv_rows(2)
        header, *rows = sampled.rows
        rows[:1] = [row._replace(is_sentence_start=True) for row in rows[:1]]
        rows = [row for row in rows if row.text.lower() != header.text.lower()]
        return sampled._replace(rows=rows, header=header)

    def _collect_tsv_rows(self, size: int) -> _SampledRows:
        chunks = convert_to_tsv(self.source.peek_line_chunks(), self.delimiter)
        return self._collect_rows(chunks, size)

    def _collect_rows(self, chunks: Iterable[Chunk], size: int) -> _SampledRows:
        """Collect up to `size` rows. Lines that start with `#` are rows only if no others are."""
        rows: list[Row] = []
        candidates: list[Row] = []
        is_sentence_start = True
        for line, text in enumerate_lines(chunks):
            row = Row(line, text, is_sentence_start)
            stripped = text.lstrip(b" \t")
            if not stripped or DOCUMENT_MARKER_LINE.match(stripped):
                is_sentence_start = True
                has_only_header = len(rows) == 1 and is_header(_split_any_row(rows[0].text))
                has_tokens = rows or any(b" " not in row.text for row in candidates)
                if has_tokens and not (self.source.is_labeled or has_only_header):
                    break
            elif not stripped.startswith(b"#"):
                rows.append(row)
                is_sentence_start = False
                if len(rows) == size:
                    break
            elif not METADATA_COMMENT.match(stripped) and len(candidates) < SAMPLE_ROWS:
                candidates.append(row)
        hashtag_rows = [row for row in candidates if not row.text.lstrip().startswith(b"# ")]
        labeled_rows = [row for row in candidates if not row.text.split()[-1].islower()]  # `# # O`
        return _SampledRows(rows or hashtag_rows or labeled_rows, candidates)


def split_row(text: bytes, separator: str) -> list[str]:
    """Split a row at each tab if `separator` is TAB, and otherwise at runs of spaces and tabs."""
    line = to_text(text).rstrip("\r")
    if separator == TAB:
        fields = line.split("\t")
        return [field.strip(" \r") for field in fields] if " " in line or "\r" in line else fields
    fields = line.replace("\t", " ").split(" ")
    if "\r" in line:
        fields = [field.strip("\r") for field in fields]
    return list(filter(None, fields))


def _split_any_row(text: bytes) -> list[str]:
    """Split a row whose separator is unknown: at tabs if it has any, and otherwise at spaces."""
    return split_row(text, TAB if b"\t" in text else SPACE)


def _get_last_field(row: Row) -> str:
    return _split_any_row(row.text)[-1]


def build_table_sample(
    name: str, rows: list[Row], separator: str, min_width: int = 0
) -> TableSample:
    """Build a sample of the `rows` that have the most common width; the first width wins a tie.

    A row with fewer than `min_width` fields is padded with empty ones.
    """
    split_rows = [split_row(row.text, separator) for row in rows]
    if min_width:
        split_rows = [fields + [""] * (min_width - len(fields)) for fields in split_rows]
    width = Counter(map(len, split_rows)).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise RunningTextError(
            f"{name}, line {rows[0].line}: has more than {MAX_COLUMNS:,} columns, which is the"
            " limit; give one token a line, or use `tag --text` for running text"
        )
    rows = [row for row, fields in zip(rows, split_rows, strict=True) if len(fields) == width]
    regular_rows = tuple(fields for fields in split_rows if len(fields) == width)
    is_sentence_start = (True, *(row.is_sentence_start for row in rows[1:]))
    return TableSample(name, separator, width, rows[0].line, regular_rows, is_sentence_start)


def _starts_with_header(rows: list[Row], source: InputFile) -> bool:
    options, schema = source.options, source.schema
    if options.header is not None:
        return options.header
    fields = _split_any_row(rows[0].text)
    requested = {options.label_column, options.sentence_column, *(options.columns or ())}
    if LAYER_SEPARATOR in str(options.label_column):
        requested.update(re.split("[,+]", str(options.label_column)))
    requested = {str(name).lower() for name in requested if name and not str(name).isdecimal()}
    has_stored_names = len(fields) > 1 and schema and set(fields) <= set(schema.names)
    if has_stored_names or (requested - {"none", ALL_LAYERS}) & {field.lower() for field in fields}:
        return True
    # The last field is a label if a later row has it, or if the model knows it.
    later_rows = (row for row in rows[1:] if row.text.lower() != rows[0].text.lower())
    return (
        (is_header(fields) or _is_above_numbers(fields, rows[1:]))
        and fields[-1] not in source.known_tags
        and fields[-1] not in map(_get_last_field, later_rows)
    )


def _is_above_numbers(fields: list[str], later_rows: list[Row]) -> bool:
    """Return whether `fields` are words above a column of numbers: a header in any language."""
    if len(later_rows) < MIN_CONCLUSIVE_ROWS:
        return False
    has_numbers = all(row.text[:1].isdigit() for row in later_rows)
    has_words = all(field[:1].isalpha() and not is_span_label(field) for field in fields)
    return has_numbers and has_words and len(fields) == len(_split_any_row(later_rows[0].text)) > 2


def _remove_later_headers(rows: list[Row]) -> list[Row]:
    """Remove the headers of files that were concatenated to a first file without one."""
    headers = [
        row
        for row in rows[1:]
        if row.is_sentence_start
        and row.text[:4].lower() in HEADER_PREFIXES
        and is_unambiguous_header(_split_any_row(row.text))
    ]
    if not headers:
        return rows
    labels = {_get_last_field(row) for row in rows if row not in headers}
    return [row for row in rows if row not in headers or _get_last_field(row) in labels]


def _reject_title_above_header(rows: list[Row], source: InputFile) -> None:
    for index, row in enumerate(rows[1 : _MAX_TITLE_ROWS + 1], 1):
        if (
            is_unambiguous_header(_split_any_row(row.text))
            and _starts_with_header(rows[index:], source)
            and _get_last_field(rows[0]) not in map(_get_last_field, rows[index:])
        ):
            raise TaggerError(
                f"{source.name}, line {rows[0].line}: precedes the header in line"
                f" {row.line}; remove it if it is a title, or give --no-header"
            )


def _detect_delimiter(rows: list[Row], source: InputFile) -> str | None:
    """Return the comma, semicolon or bar that splits `rows` into columns, if whitespace doesn't."""
    texts = [row.text for row in rows]
    if 2 * sum(b"\t" in text for text in texts) >= len(texts):
        return TAB if texts and re.match(_ALL_FIELDS_QUOTED, texts[0]) else None
    stored = (source.schema.separator or "").strip() if source.schema else ""
    row_counts = {
        delimiter: _count_delimited_rows(delimiter, texts, delimiter == stored, source)
        for delimiter in ",;|" + stored
    }
    max_count = max(row_counts.values())
    best = [delimiter for delimiter, count in row_counts.items() if count and count == max_count]
    if len(best) > 1 and stored not in best:
        raise source.make_error(
            f"the columns could be separated by {best[0]!r} or by {best[1]!r}; give --delimiter"
        )
    return stored if stored in best else next(iter(best), None)


def _count_delimited_rows(
    delimiter: str, texts: list[bytes], is_stored: bool, source: InputFile
) -> int:
    """Count the rows that `delimiter` splits into equally many fields; 0 if it is no delimiter."""
    encoded = delimiter.encode()
    if 2 * sum(encoded in text for text in texts) <= len(texts):
        return 0
    rows = [split_row(unquote_fields(text, encoded).rstrip(b"\t"), TAB) for text in texts]
    rows = [row for row in rows if any(row)]  # a row of only delimiters is blank
    if not rows:
        return 0
    width, row_count = Counter(map(len, rows)).most_common(1)[0]
    if width == 1 or all(field.isdecimal() for row in rows for field in row):  # such as 1,000
        return 0
    if any(map(is_header, rows[:2])):
        return row_count
    # Rows such as `dog N,sg` are separated by whitespace, unlike `dog, N` or `Line 1,dog,N`.
    word_rows = [text.split() for text in texts]
    if len(set(map(len, word_rows))) == 1 and len(word_rows[0]) > 1:
        first_words = [words[0] for words in word_rows]
        has_common_prefix = len(first_words) >= MIN_PATTERN_ROWS and len(set(first_words)) == 1
        if not (has_common_prefix or all(encoded in word[1:] for word in first_words)):
            return 0
    if source.is_labeled or is_stored or all(row[-1] in source.known_tags for row in rows):
        return row_count
    has_spaces = any(len(words) > 1 for words in word_rows)  # running text has commas too
    return row_count if row_count == len(rows) > 1 and not has_spaces else 0


def _detect_separator(texts: list[bytes], source: InputFile) -> str:
    """Return the separator of the rows `texts`: TAB, SPACE or BLANKS.

    Rows with tabs give TAB, unless only splitting at all whitespace gives a consistent width. The
    model's schema decides an ambiguous sample.
    """
    schema = source.schema
    stored = schema.separator if schema else None
    tab_row_count = sum(b"\t" in text.lstrip() for text in texts)
    if 2 * tab_row_count < len(texts):
        if tab_row_count or schema is None or stored in (None, SPACE, BLANKS):
            return SPACE
        rows = [split_row(text, BLANKS) for text in texts]
        last_fields = [row[-1] for row in rows if len(row) > 1]
        has_tags = 2 * sum(map(source.is_tag, last_fields)) > len(texts)
        are_lines_words = schema.has_spaced_words and schema.input_count == 1 and not has_tags
        return TAB if are_lines_words or 2 * len(last_fields) <= len(texts) else SPACE
    tab_widths = [text.count(b"\t") + 1 for text in texts]
    whitespace_widths = [len(text.split()) for text in texts]
    if len(set(whitespace_widths)) > 1 or tab_widths == whitespace_widths:
        return TAB
    if len(set(tab_widths)) > 1 or stored == BLANKS:
        return BLANKS
    is_inconclusive = len(texts) < MIN_PATTERN_ROWS and whitespace_widths[0] > tab_widths[0]
    if stored == TAB or is_inconclusive or (schema and schema.has_spaced_words):
        return TAB
    return BLANKS
