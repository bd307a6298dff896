"""Detection of the line breaks that hard wrapping inserted into a paragraph.

A line counts as wrapped if, with the next word appended, it would be near or over the wrap width.
"""

import re
from itertools import pairwise

PARAGRAPH_BREAK = re.compile(r"\n\s*\n|\r\s*\r|\u2029")
_MAX_WRAP_WIDTH = 160  # characters
_MIN_WRAP_WIDTH = 30  # characters; applies only to `is_hard_wrapped`
_MIN_FILL_RATIO = 0.8  # programs such as fmt break some lines early, to balance the others
_MIN_WRAPPED_FRACTION = 0.9  # of the line breaks inside the paragraphs of a hard-wrapped file
_MULTILINE_PARAGRAPH = re.compile(r"(?m)^[^\S\n]*\S.*(?:\n[^\S\n]*\S.*)+")
_UNTERMINATED_END = re.compile(r"[\w,]\s*$")
_TERMINATED_END = re.compile(r"[.!?]['\"”’)]*\s*$")


def join_wrapped_lines(text: str) -> str:
    """Replace the line breaks that only wrap `text` by spaces. Offsets are preserved."""
    return _MULTILINE_PARAGRAPH.sub(_unwrap_paragraph, text) if "\n" in text else text


def is_hard_wrapped(text: str) -> bool:
    """Return whether `text` is clearly prose in wrapped paragraphs, rather than a list of lines.

    Nearly all its lines must be wrapped. A third of them must end inside a sentence, and a third
    of its paragraphs must have sentence-final punctuation.
    """
    paragraphs = [paragraph.split("\n") for paragraph in _MULTILINE_PARAGRAPH.findall(text)]
    width = max(map(_estimate_wrap_width, paragraphs), default=0)
    if not _MIN_WRAP_WIDTH <= width <= _MAX_WRAP_WIDTH:
        return False
    line_pairs = [pair for lines in paragraphs for pair in pairwise(lines)]
    wrapped_count = sum(_is_wrapped(line, next_line, width) for line, next_line in line_pairs)
    mid_sentence_count = sum(_is_mid_sentence(line, next_line) for line, next_line in line_pairs)
    punctuated_count = sum(
        bool(_TERMINATED_END.search(lines[-1]) or ". " in lines[0]) for lines in paragraphs
    )
    return (
        wrapped_count >= _MIN_WRAPPED_FRACTION * len(line_pairs)
        and 3 * mid_sentence_count >= len(line_pairs)
        and 3 * punctuated_count >= len(paragraphs)
    )


def _unwrap_paragraph(match: re.Match[str]) -> str:
    lines = match[0].split("\n")
    width = _estimate_wrap_width(lines)
    terminated_lines = [
        line.replace("\r", " ") + " " if _is_wrapped(line, next_line, width) else line + "\n"
        for line, next_line in pairwise(lines)
    ]
    return "".join(terminated_lines) + lines[-1]


def _estimate_wrap_width(lines: list[str]) -> int:
    """Return the longest line's length, ignoring single words such as URLs, which cannot wrap."""
    return max((len(line) for line in lines if len(line.split(None, 1)) > 1), default=0)


def _is_wrapped(line: str, next_line: str, width: int) -> bool:
    if not 0 < width <= _MAX_WRAP_WIDTH:
        return False
    next_word = next_line.split(None, 1)[0]
    return len(line) + 1 + len(next_word) > _MIN_FILL_RATIO * width


def _is_mid_sentence(line: str, next_line: str) -> bool:
    next_char = next_line.lstrip()[0]
    return bool(_UNTERMINATED_END.search(line)) and next_char.isalpha() and not next_char.isupper()
