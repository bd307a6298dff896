"""Conversion of span offsets from a tool's unit to code points.

Browsers count UTF-16 units, of which an emoji has two, and some tools count CRLF as one character.
Where the units disagree, the spans' quoted text and the word boundaries determine the unit.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.text_record import CharSpan
from tagger.tokenization.tokenized_text import to_code_points

FIRST_UNSPACED = "\u0e00"  # Thai. From here on, adjacent letters may belong to two words


class OffsetUnit(StrEnum):
    """The unit that span offsets count. Model files store the values."""

    CODE_POINT = "code-point"
    UTF16 = "utf-16"


# The units that occur in each tool's files, its default first.
UNITS_BY_TOOL = frozendict(
    {
        "doccano": (OffsetUnit.UTF16, OffsetUnit.CODE_POINT),
        "prodigy": (OffsetUnit.CODE_POINT,),
        "label-studio": (OffsetUnit.CODE_POINT, OffsetUnit.UTF16),
        "brat": (OffsetUnit.CODE_POINT, OffsetUnit.UTF16),
    }
)


class RawSpan(NamedTuple):
    """An unvalidated span, as read from a file."""

    start: Any
    end: Any
    label: Any
    quoted_text: Any = None  # the text that the file gives for the span


class InvalidRecordError(Exception):
    """Reports a record that cannot be read. The handler adds its location."""

    def __init__(self, message: str, span_index: int = 0) -> None:
        super().__init__(message)
        self.span_index = span_index  # of the invalid span


def has_astral_characters(text: str) -> bool:
    """Return whether `text` has a character that takes two UTF-16 units."""
    return not text.isascii() and len(text.encode("utf-16-le")) > 2 * len(text)


def compute_unit_offsets(text: str, is_utf16: bool = True, merges_crlf: bool = False) -> Array:
    """Return the [characters + 1] offsets of the characters of `text`.

    They count UTF-16 units if `is_utf16`, and CRLF as one character if `merges_crlf`.
    """
    code_points = to_code_points(text)
    widths = 1 + (code_points > 0xFFFF) * is_utf16
    if merges_crlf:
        widths[1:] -= (code_points[:-1] == ord("\r")) & (code_points[1:] == ord("\n"))
    return compute_offsets(widths)


def resolve_offsets(
    text: str, spans: Sequence[RawSpan], units: Sequence[OffsetUnit]
) -> dict[str, list[CharSpan]]:
    """Return the spans in code points, under each of the `units` that fits best, in their order.

    The only key is "" if the unit makes no difference.
    """
    for index, (start, end, label, _) in enumerate(spans):
        if type(start) is not int or type(end) is not int or not 0 <= start <= end:
            raise InvalidRecordError(
                f"a span runs from {start!a:.20} to {end!a:.20}; give integer offsets with"
                " 0 <= start <= end",
                index,
            )
        if not isinstance(label, str) or not label.strip() or not _is_printable(label.strip()):
            raise InvalidRecordError(
                f"the span at {start} has the label {label!a:.40}; give it a name", index
            )
    raw_offsets = [span[:2] for span in spans]
    if len(units) == 1 or not (has_astral_characters(text) or "\r\n" in text):
        return {"": _validate_offsets(text, raw_offsets, spans)}
    candidates = {unit: _convert_offsets(text, raw_offsets, spans, unit) for unit in units}
    if candidates[units[0]] == candidates[units[1]]:
        return {"": _validate_offsets(text, candidates[units[0]], spans)}
    violations = {
        unit: _count_violations(text, offsets, spans) for unit, offsets in candidates.items()
    }
    return {
        unit: _validate_offsets(text, offsets, spans)
        for unit, offsets in candidates.items()
        if violations[unit] == min(violations.values())
    }


def _convert_offsets(
    text: str, offsets: list[Any], spans: Sequence[RawSpan], unit: OffsetUnit
) -> list[Any]:
    """Convert from `unit` to code points. CRLF counts as one character if that fits better."""
    is_utf16 = unit == OffsetUnit.UTF16
    converted = _map_offsets(offsets, compute_unit_offsets(text)) if is_utf16 else offsets
    if "\r\n" not in text:
        return converted
    with_merged_crlf = _map_offsets(offsets, compute_unit_offsets(text, is_utf16, True))
    return min(converted, with_merged_crlf, key=lambda pairs: _count_violations(text, pairs, spans))


def _validate_offsets(text: str, offsets: list[Any], spans: Sequence[RawSpan]) -> list[CharSpan]:
    """Return `spans` at `offsets`, or raise if one is outside `text` or misquotes it."""
    result = []
    for index, ((start, end), span) in enumerate(zip(offsets, spans, strict=True)):
        if end > len(text):
            raise InvalidRecordError(
                f"the span from {span.start} to {span.end} is outside the text, which has"
                f" {len(text):,} characters; correct it",
                index,
            )
        if span.quoted_text is not None and _is_misquoted(text[start:end], span.quoted_text):
            raise InvalidRecordError(
                f"the span from {span.start} to {span.end} should be {span.quoted_text[:40]!r},"
                f" but the text there is {text[start:end][:40]!r}; correct it",
                index,
            )
        result.append((start, end, span.label.strip()))
    return result


def _is_printable(label: str) -> bool:
    return label.isprintable() or not any(
        char < " " or "\ud800" <= char <= "\udfff" for char in label
    )


def _map_offsets(spans: list[Any], offsets: Array) -> list[Any]:
    """Map `spans` to indices into `offsets`. An unmappable span is put past the end."""
    index_by_offset = dict(zip(offsets.tolist(), range(len(offsets)), strict=True))
    out_of_range = (len(offsets), len(offsets))
    return [
        (index_by_offset[start], index_by_offset[end])
        if start in index_by_offset and end in index_by_offset
        else out_of_range
        for start, end in spans
    ]


def _is_misquoted(span_text: str, quoted: Any) -> bool:
    """Return whether the texts differ, ignoring case, whitespace and escaped line feeds."""
    if not isinstance(quoted, str) or span_text == quoted:
        return False
    actual, expected = (
        "".join(value.replace("\\n", "").lower().split()) for value in (span_text, quoted)
    )
    return actual != expected


def _count_violations(text: str, offsets: list[Any], spans: Sequence[RawSpan]) -> tuple[int, int]:
    """Count the invalid spans, and the boundaries inside a word or next to whitespace."""
    invalid_count = misaligned_count = 0
    for (start, end), span in zip(offsets, spans, strict=True):
        span_text = text[start:end]
        invalid_count += end > len(text) or _is_misquoted(span_text, span.quoted_text)
        misaligned_count += span_text[:1].isspace() + span_text[-1:].isspace()
        pairs = [text[index - 1 : index + 1] for index in (start, end) if 0 < index < len(text)]
        misaligned_count += sum(pair.isalnum() and max(pair) < FIRST_UNSPACED for pair in pairs)
    return invalid_count, misaligned_count
