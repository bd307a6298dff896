"""Lexicon files: a table with one reading a line, or TreeTagger's layout with one form a line."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection
from itertools import batched
from typing import NamedTuple

from tagger.arrays.strings import to_text
from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.io.chunks import get_display_name, read_utf8_blocks
from tagger.io.files import PathLike

_BLOCK_BYTES = 1 << 20
_FORM_NAMES = frozenset({"form", "word", "wordform", "token"})
_COLUMN_NAMES = frozenset({"lemma", "upos", "xpos", "feats", "pos", "tag", "tags", "morph", "msd"})
_MISSING_VALUE = "_"
_TREETAGGER_MISSING_LEMMA = "-"
_MIN_SINGLE_READING_FRACTION = 0.2  # of the lines of a TreeTagger lexicon


class LexiconTable(NamedTuple):
    """The readings of a lexicon file. Every column has one value for each reading."""

    name: str  # of the file, for messages
    forms: Column
    columns: dict[str, Column]  # by the name in the header, or else "column 1" and so on


def read_lexicon(path: PathLike, column_names: Collection[str] = ()) -> LexiconTable:
    """Read a UTF-8 lexicon, which may be compressed. A header may also use `column_names`."""
    name = get_display_name(os.fspath(path))
    data = b"".join(read_utf8_blocks(os.fspath(path), "utf-8", _BLOCK_BYTES))
    text = unicodedata.normalize("NFC", to_text(data)).removeprefix("\ufeff")
    separator = "\t" if "\t" in text else None
    known_names = _COLUMN_NAMES | {column_name.lower() for column_name in column_names}
    header = None
    rows: dict[int, list[str]] = {}  # by line number
    for line_number, line in enumerate(text.replace("\r\n", "\n").split("\n"), 1):
        if not (rows or header) and (header := _parse_header(line, separator, known_names)):
            continue
        is_comment = line.startswith("#") and "\t" not in line
        if line.strip() and not is_comment:
            rows[line_number] = [field.strip(" ") for field in line.split(separator)]
    if not rows:
        raise TaggerError(f"{name}: has no entries; give a form and its lemma or tags on each line")

    if not header and (readings := _expand_treetagger_rows(list(rows.values()))):
        header = ["form", "tag", "lemma"]
    else:
        _validate_widths(name, rows, header)
        readings = list(rows.values())
    columns = [
        Column.from_texts(value or _MISSING_VALUE for value in values)
        for values in zip(*readings, strict=True)
    ]
    names = header or ["form", *(f"column {index}" for index in range(1, len(columns)))]
    if len(set(names)) < len(names):
        raise TaggerError(f"{name}: two columns of the header have the same name; rename one")
    form_name = next(column_name for column_name in names if column_name.lower() in _FORM_NAMES)
    columns_by_name = dict(zip(names, columns, strict=True))
    return LexiconTable(name, columns_by_name.pop(form_name), columns_by_name)


def _parse_header(
    line: str, separator: str | None, known_names: set[str] | frozenset[str]
) -> list[str] | None:
    """Return the names in `line` if it names the form column and another one."""
    names = [name.strip() for name in line.removeprefix("#").split(separator)]
    lowered_names = {name.lower() for name in names}
    has_other_name = bool((lowered_names - _FORM_NAMES) & known_names)
    return names if lowered_names & _FORM_NAMES and has_other_name else None


def _expand_treetagger_rows(rows: list[list[str]]) -> list[list[str]]:
    """Return [form, tag, lemma] rows if each of `rows` is a form and its pairs of tag and lemma.

    A space or a tab separates a tag from its lemma. Returns [] for any other layout.
    """
    widths = Counter(map(len, rows))
    has_spaces = 1 not in widths and all(" " in field for row in rows for field in row[1:])
    has_tabs = (
        len(widths) > 1
        and all(width % 2 and width > 1 for width in widths)
        and widths[3] >= _MIN_SINGLE_READING_FRACTION * len(rows)
    )
    if not (has_spaces or has_tabs):
        return []
    readings = []
    for form, *fields in rows:
        if has_spaces:
            fields = [value for field in fields for value in field.split(maxsplit=1)]
        for tag, lemma in batched(fields, 2, strict=True):
            is_missing = lemma == _TREETAGGER_MISSING_LEMMA != form
            readings.append([form, tag, _MISSING_VALUE if is_missing else lemma])
    return readings


def _validate_widths(name: str, rows: dict[int, list[str]], header: list[str] | None) -> None:
    """Reject a row without a lemma or a tag, or with another number of fields than most have."""
    width = len(header) if header else Counter(map(len, rows.values())).most_common(1)[0][0]
    for line_number, row in rows.items():
        if len(row) == 1:
            raise TaggerError(
                f"{name}, line {line_number}: has only a form; add a tab and its lemma or tags"
            )
        if len(row) != width:
            raise TaggerError(
                f"{name}, line {line_number}: has {len(row)} columns, but {width} are expected;"
                " give one reading on each line, with tabs between the columns and _ for no value"
            )
