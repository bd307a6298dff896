"""Detecting spans that do not belong to their text: shifted offsets, or a URL as the text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.formats.records.offsets import FIRST_UNSPACED, InvalidRecordError, RawSpan

SAMPLE_SIZE = 200  # spans of a file
_MIN_SPAN_COUNT = 4
_MIN_INVALID_FRACTION = 0.5  # of the spans, as they are given
_MIN_ALIGNED_FRACTION = 0.9  # of the spans, after the correction
_MIN_DISTINCT_CHARACTERS = 3  # fewer may be an affix that the spans exclude on purpose
_MAX_SHIFT = 10
_MAX_URL_LENGTH = 2048
# (start shift, end shift). The last two are inclusive ends, counted from 0 and from 1.
_SHIFTS = (
    *((sign * size, sign * size) for size in range(1, _MAX_SHIFT + 1) for sign in (1, -1)),
    (0, -1),
    (1, 0),
)
_STORAGE_PATH = re.compile(
    r"(?:(?:s3|gs|azure-blob)://|(?:https?://[^/\s]+)?/(?:data/(?:upload|local-files)/"
    r"|storage-data/|tasks/\d+/(?:presign|resolve)))[^\n]+"
    r"|(?:(?:https?|file)://|/)\S+\.txt(?:\?\S*)?"
)
_URL = re.compile(r"[a-z][a-z0-9+-]*://\S+|\S*[/\\]\S+\.\w{2,4}")


class SampledSpan(NamedTuple):
    """A span in code points, before whitespace is trimmed from it."""

    record: TextRecord
    start: int
    end: int


def is_inside_word(text: str, offset: int) -> bool:
    """Return whether `offset` is between two letters of a spaced script, or two digits."""
    if not 0 < offset < len(text):
        return False
    pair = text[offset - 1 : offset + 1]
    return (pair.isalpha() or pair.isdigit()) and max(pair) < FIRST_UNSPACED


def is_storage_path(text: str) -> bool:
    """Return whether `text` is the location of an uploaded file or of a text file."""
    return len(text) <= _MAX_URL_LENGTH and bool(_STORAGE_PATH.fullmatch(text))


def is_url(text: str) -> bool:
    """Return whether all of `text` is a URL or a file path."""
    return is_storage_path(text) or (len(text) <= _MAX_URL_LENGTH and bool(_URL.fullmatch(text)))


def describe_url(text: str) -> str:
    """Return the error message for a record whose text field holds the location `text`."""
    return (
        f"the text field holds a URL or path, {text[:80]!r}, instead of the text; replace it with"
        " the contents of that file, or name the field that has them with --columns"
    )


def _is_invalid(text: str, start: int, end: int) -> bool:
    return start < 0 or end > len(text) or is_inside_word(text, start) or is_inside_word(text, end)


def _is_aligned(text: str, start: int, end: int) -> bool:
    if start >= end or _is_invalid(text, start, end):
        return False
    return not (text[start].isspace() or text[end - 1].isspace())


def _can_be_affix(spans: Sequence[SampledSpan], start_shift: int) -> bool:
    """Return whether the character that a one-sided correction adds may be a prefix or suffix."""
    if start_shift:
        # Prefixes are written in scripts without case, or before a capital, as in "eGoli".
        pairs = [record.text[start - 1 : start + 1] for record, start, _ in spans]
        characters = {pair[:1] for pair in pairs if pair.istitle() or pair.islower()}
    else:
        characters = {record.text[end : end + 1] for record, _, end in spans}
    return len(characters) < max(_MIN_DISTINCT_CHARACTERS, min(len(spans) // 10, 8))


def describe_shift(spans: Sequence[SampledSpan]) -> str | None:
    """Return a message that names the shift which all `spans` share, or None without one."""
    invalid = [span for span in spans if _is_invalid(span.record.text, span.start, span.end)]
    if not invalid or len(invalid) < _MIN_INVALID_FRACTION * len(spans):
        return None

    def count_aligned(shift: tuple[int, int]) -> int:
        return sum(
            _is_aligned(record.text, start - shift[0], end - shift[1])
            for record, start, end in spans
        )

    start_shift, end_shift = max(_SHIFTS, key=count_aligned)
    if count_aligned((start_shift, end_shift)) < _MIN_ALIGNED_FRACTION * len(spans):
        return None
    if start_shift == end_shift:
        shift, subject = start_shift, "start and end offset"
    elif _can_be_affix(invalid, start_shift):
        return None
    else:
        shift, subject = start_shift + end_shift, "start offset" if start_shift else "end offset"
    record, start, end = next(
        span
        for span in invalid
        if _is_aligned(span.record.text, span.start - start_shift, span.end - end_shift)
    )
    actual = record.text[max(start, 0) : end]
    corrected = record.text[start - start_shift : end - end_shift]
    correction = f"subtract {shift} from" if shift > 0 else f"add {-shift} to"
    return (
        f"{record.location}: the offsets are shifted by {shift:+}: the span from {start} to"
        f" {end} is {actual[:40]!r} instead of {corrected[:40]!r}; {correction} every"
        f" {subject} (offsets count from 0, and the end is exclusive)"
    )


def add_probable_cause(
    error: InvalidRecordError,
    record: TextRecord,
    raw_spans: Sequence[RawSpan],
    sampled_spans: list[SampledSpan],
) -> InvalidRecordError:
    """Return `error`, extended if the text is a URL or all offsets so far are shifted."""
    if not all(type(span.start) is type(span.end) is int for span in raw_spans):
        return error
    span = raw_spans[error.span_index]
    if is_url(record.text) and (span.end > len(record.text) or span.quoted_text):
        return InvalidRecordError(describe_url(record.text), error.span_index)
    spans = [SampledSpan(record, span.start, span.end) for span in raw_spans[:SAMPLE_SIZE]]
    shift = describe_shift(sampled_spans + spans)
    return (
        InvalidRecordError(f"{error}. The probable cause: {shift}", error.span_index)
        if shift
        else error
    )


def validate_alignment(spans: Sequence[SampledSpan]) -> None:
    """Raise a `TaggerError` if a file's sampled `spans` are shifted, or belong to other texts."""
    in_urls = [span for span in spans if is_url(span.record.text)]
    invalid = [span for span in in_urls if _is_invalid(span.record.text, span.start, span.end)]
    if invalid and len(invalid) >= _MIN_INVALID_FRACTION * len(spans):
        record = invalid[0].record
        raise TaggerError(f"{record.location}: {describe_url(record.text)}")
    if len(spans) >= _MIN_SPAN_COUNT and (message := describe_shift(spans)):
        raise TaggerError(message)
