"""The exception for invalid input, and escaping of user text for terminal output."""

import re

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # all but the line feed


class TaggerError(ValueError):
    """Reports invalid input. The message gives the file and line, if any, and a remedy."""


def escape_control_characters(text: str, keep_newlines: bool = False) -> str:
    """Escape control characters as hex codes, including newlines unless `keep_newlines`."""
    text = _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    return text if keep_newlines else text.replace("\n", "\\x0a")
