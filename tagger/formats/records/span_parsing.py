"""Parsing and validating the text and the spans of a record, for all formats of records."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tagger.corpus.text_record import TextRecord
from tagger.formats.records.alignment import SAMPLE_SIZE, SampledSpan, add_probable_cause
from tagger.formats.records.offsets import InvalidRecordError, OffsetUnit, RawSpan, resolve_offsets
from tagger.messages import log_formatted
from tagger.tokenization.span_alignment import trim_spans

_MAX_LOCATIONS = 3  # shown for each warning
_BLANK_WARNING = "warning: left out %s span(s) that hold no text"


class WarningCollector:
    """Aggregates the warnings of a file: each message once, with a count and some locations."""

    def __init__(self) -> None:
        self.counts, self.locations = Counter[str](), defaultdict[str, list[str]](list)
        self.sampled_spans: list[SampledSpan] = []  # the first ones, for `validate_alignment`

    def add(self, message: str, location: str) -> None:
        """Count one occurrence of `message`, in which %s stands for the count."""
        self.counts[message] += 1
        if self.counts[message] <= _MAX_LOCATIONS:
            self.locations[message].append(location)

    def format_messages(self) -> Iterator[str]:
        """Yield each message with its count and its first locations."""
        for message, count in self.counts.items():
            ellipsis = ["..."] if count > _MAX_LOCATIONS else []
            locations = "; ".join(self.locations[message] + ellipsis)
            yield f"{message % f'{count:,}'} ({locations})"

    def log_messages(self) -> None:
        """Log all the aggregated messages."""
        for message in self.format_messages():
            log_formatted(message)


def set_spans(
    record: TextRecord,
    raw_spans: Sequence[RawSpan],
    units: Sequence[OffsetUnit],
    warnings: WarningCollector,
) -> None:
    """Validate `raw_spans`, convert their offsets to code points, and store them in `record`.

    `units` are those that the offsets may count, the most likely first.
    """
    if not raw_spans:
        return
    try:
        spans_by_unit = resolve_offsets(record.text, raw_spans, units)
    except InvalidRecordError as error:
        raise add_probable_cause(error, record, raw_spans, warnings.sampled_spans) from None
    unit, spans = next(iter(spans_by_unit.items()))
    if len(spans_by_unit) == 1:
        record.offset_unit = unit
    else:
        record.spans_by_unit = {
            name: trim_spans(record.text, candidate) for name, candidate in spans_by_unit.items()
        }
    if len(warnings.sampled_spans) < SAMPLE_SIZE:
        warnings.sampled_spans += [SampledSpan(record, *span[:2]) for span in spans[:SAMPLE_SIZE]]
    record.spans = trim_spans(record.text, spans)
    if len(record.spans) < len(spans):
        for start, end, _ in spans:
            if not record.text[start:end].strip():
                warnings.add(_BLANK_WARNING, record.location)


def validate_text(text: Any, field: str) -> str:
    """Return `text`, the value of `field`; raise InvalidRecordError unless it is valid text."""
    if not isinstance(text, str):
        raise InvalidRecordError(
            f"has no text in {field!r}; give it one, or name the field with --columns"
        )
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError as error:
        raise InvalidRecordError(
            f"its text has a surrogate (half of a character) at offset {error.start}; remove it"
        ) from None
    return text


def parse_spans(items: Any, field: str, label_names: Sequence[str] = ()) -> list[RawSpan]:
    """Parse a list of [start, end, label], or of span objects with the keys of any tool."""
    if not isinstance(items, list | tuple):
        raise InvalidRecordError(f"{field!r} is {items!a:.30}, but must be a list of spans")
    spans = []
    for item in items:
        if isinstance(item, Mapping):
            start, end = (item.get(key, item.get(f"{key}_offset")) for key in ("start", "end"))
            labels = item.get("labels", [item.get("label", item.get("type"))])
            labels = labels if isinstance(labels, list) and labels else [None]
            spans += [RawSpan(start, end, label, item.get("text")) for label in labels]
        elif isinstance(item, list | tuple) and len(item) >= 3:
            spans.append(RawSpan(*item[:3]))
        else:
            raise InvalidRecordError(
                f"{field!r} holds {item!a:.40}; give each span as [start, end, label]"
            )
    names = dict(enumerate(label_names))
    return [
        RawSpan(
            _convert_offset(start),
            _convert_offset(end),
            names.get(label, str(label)) if type(label) is int else label,
            quote,
        )
        for start, end, label, quote in spans
    ]


def _convert_offset(offset: Any) -> Any:
    """Convert an integral float or a numpy integer, as data frames produce, to an int."""
    if isinstance(offset, np.integer) or (isinstance(offset, float) and offset.is_integer()):
        return int(offset)
    return offset
