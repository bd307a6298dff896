"""Encoding JSON lines."""

import json
from collections.abc import Sequence

# These are valid in JSON strings, but many programs treat them as line breaks.
_LINE_BREAK_ESCAPES = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}
to_json = json.JSONEncoder(ensure_ascii=False).encode


def encode_json_lines(lines: Sequence[str]) -> bytes:
    """Encode `lines`, each a JSON value, in UTF-8 with a line feed after each."""
    text = "\n".join([*lines, ""])
    for character, escape in _LINE_BREAK_ESCAPES.items():
        text = text.replace(character, escape)
    return text.encode("utf-8", "backslashreplace")
