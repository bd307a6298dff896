"""Terminal output: aligned tables, key-value lines and JSON."""

import json
import sys
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

from tagger.errors import escape_control_characters

type Summary = dict[str, Any]  # what a command prints with --json

# DEL and the C1 control characters; the json module escapes the C0 ones.
_JSON_CONTROL_ESCAPES = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}


class TextTable(NamedTuple):
    """Holds a table of formatted strings."""

    header: list[str]
    rows: list[list[str]]
    name_column_count: int = 1  # the leading, left-aligned columns; the others are numeric

    def to_json(self) -> dict[str, Any]:
        """Serialize the table for the HTML report."""
        return {"header": self.header, "rows": self.rows, "names": self.name_column_count}


def format_table(table: TextTable) -> str:
    """Format `table` with its columns aligned."""
    rows = [list(map(escape_control_characters, row)) for row in (table.header, *table.rows)]
    widths = [max(map(_get_display_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        for index, text in enumerate(row):
            padding = " " * (widths[index] - _get_display_width(text))
            row[index] = text + padding if index < table.name_column_count else padding + text
    return "".join("  ".join(row) + "\n" for row in rows)


def _get_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    characters = [character for character in text if not unicodedata.combining(character)]
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in characters)
    return len(characters) + wide_count


def format_key_values(items: Iterable[tuple[str, str]], width: int = 13) -> str:
    """Format each `(key, value)` of `items` as a line, with the key padded to `width`."""
    return "".join(f"{key:<{width}}{escape_control_characters(value)}\n" for key, value in items)


def print_blocks(blocks: Iterable[str], errors: str = "backslashreplace") -> None:
    """Print `blocks` to standard output in UTF-8, with terminal control characters escaped.

    `errors` is the codec error handler for undecoded bytes, which are escaped by default.
    """
    text = escape_control_characters("\n".join(blocks), keep_newlines=True)
    sys.stdout.buffer.write(text.encode("utf-8", errors))
    sys.stdout.flush()


def print_json(value: Any, indent: int | None = None) -> None:
    """Print `value` as JSON, with all control characters escaped."""
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    print_blocks([text.translate(_JSON_CONTROL_ESCAPES), ""])
