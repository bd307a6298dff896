"""Text records: the untokenized input texts from an annotation export or a raw text file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tagger.arrays import Array

CharSpan = tuple[int, int, str]  # start, end, type. Offsets count code points.


@dataclass(eq=False, slots=True)
class TextRecord:
    """One input text, with its gold spans and its origin."""

    text: str
    file: str = ""  # empty for a text from a Python caller
    line: int = 0
    id: Any = None  # the record's ID field, or else its 1-based index in its file
    start: int | None = None  # in raw text: its character offset in the file
    # The gold spans, sorted, without leading or trailing whitespace. They may overlap.
    spans: Sequence[CharSpan] = ()
    token_offsets: Array | None = None  # [tokens, 2]: if the record supplies its tokens
    is_segmented: bool = False  # whether the spans are all its words, as in segmented text
    fields: dict[str, Any] | None = None  # the parsed record, to be written back
    is_reviewed: bool = False  # whether the record states that somebody confirmed its spans
    offset_unit: str = ""  # "code-point" or "utf-16", if the spans in the file determine it
    # If the offsets fit both units equally: the spans under each, the tool's unit first.
    spans_by_unit: dict[str, list[CharSpan]] | None = None
    brat_annotations: str | None = None  # the contents of the .ann file
    regions: list[dict[str, Any]] | None = None  # the `result` of a Label Studio annotation

    @property
    def is_blank(self) -> bool:
        """Whether the text has no token under any tokenizer."""
        return is_blank_text(self.text)

    @property
    def location(self) -> str:
        """The file, line and record ID, as the prefix of a message."""
        if not self.file:
            return f"text {self.id}"
        location = f"{self.file}, line {self.line}"
        return location if self.fields is None else f"{location}, record {ascii(self.id)[:40]}"


def is_blank_text(text: str) -> bool:
    """Return whether `text` contains only whitespace and byte-order marks."""
    return not text.replace("\ufeff", "").strip()
