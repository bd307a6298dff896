"""CRF++'s template dialect: bytes in any encoding, plain macros only, and a few quirks."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path

from tagger.arrays.strings import to_text
from tagger.errors import TaggerError
from tagger.features.templates.syntax import TemplateLine, parse_line
from tagger.features.templates.template import Template
from tagger.io.files import PathLike
from tagger.messages import log_warning

MAX_OFFSET = 8
# An empty number is 0, and the bracket may be missing at the end of the line.
_MACRO_PATTERN = re.compile(r"%(x\[(-?)([0-9]{0,9}),([0-9]{0,9})(?:\]|\Z))?")


def read_template(path: PathLike) -> Template:
    """Read a template file, and order its U lines before its B lines, as in a model.

    Trailing whitespace is part of a line's features. Logs a warning for each line that it skips.
    """
    lines = []
    raw_lines = Path(path).read_bytes().removeprefix(BOM_UTF8).splitlines()
    for line_number, raw_line in enumerate(raw_lines, 1):
        text = to_text(raw_line.lstrip())
        location = f"{path}, line {line_number}"
        if text.startswith(("U", "B")) or "\0" in text:  # UTF-16 must fail, not be skipped
            lines.append(_parse_crfpp_line(text, location))
        elif text and not text.startswith("#"):
            log_warning(
                f"{location}: skipped {text[:30]!r}, as CRF++ does; start it with U, B or #"
            )
    if not lines:
        raise TaggerError(f"{path}: has no U or B line; a minimal template is U0:%x[0,0]")
    return Template(str(path), sorted(lines, key=lambda line: line.is_pairwise))


def parse_stored_template(texts: Sequence[str], filename: str) -> Template:
    """Parse the template lines stored in a model. Every byte is significant, even a final CR."""
    lines = [
        _parse_crfpp_line(text, f"{filename}, template line {line_number}")
        for line_number, text in enumerate(texts, 1)
    ]
    return Template(filename, lines)


def format_template_line(line: TemplateLine, columns: Sequence[int]) -> str:
    """Format a line that has no filters in CRF++'s syntax, mapping column i to `columns[i]`."""
    macros = [f"%x[{offset},{columns[view.column]}]" for offset, view in line.macros]
    return "".join(text + macro for text, macro in zip(line.constants, [*macros, ""], strict=True))


def _parse_crfpp_line(text: str, location: str) -> TemplateLine:
    def normalize_macro(match: re.Match[str]) -> str:
        if not match[1]:
            raise TaggerError(
                f"{location}: cannot read the macro at {text[match.start() :][:30]!r}; "
                "CRF++ has only %x[row,column], without spaces or + (filters need `tagger train`)"
            )
        offset = int(match[2] + (match[3] or "0"))
        if abs(offset) > MAX_OFFSET:
            raise TaggerError(f"{location}: row {offset} exceeds CRF++'s limit of ±{MAX_OFFSET}")
        return f"%x[{offset},{int(match[4] or 0)}]"

    if "\0" in text:
        raise TaggerError(f"{location}: contains a NUL byte; save the file as UTF-8, not UTF-16")
    return parse_line(_MACRO_PATTERN.sub(normalize_macro, text), location)
