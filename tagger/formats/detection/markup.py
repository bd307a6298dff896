"""The markup lines of vertical files, and detection of such files."""

import re
from enum import Enum
from typing import NamedTuple

from tagger.formats.detection.sampling import SAMPLE_ROWS, FileSample
from tagger.formats.input_file import InputFile, enumerate_lines
from tagger.formats.schema.input_schema import Row

# A tag, comment or declaration that fills its line. A tab would separate a token's attributes.
_MARKUP_LINE = re.compile(
    rb"""<(?:
        (?P<slash>/?)(?P<name>[A-Za-z_\x80-\xff][\w.:\x80-\xff-]*+)
        (?P<attributes>(?:\ (?>="[^"\t]*+"(?=[\ />])|[^<>\t])*?)?)(?P<empty>/?)
        |!--[^\t]*--|[?!][A-Za-z][^<>\t]*
    )>""",
    re.VERBOSE,
)
_INLINE_TAG = re.compile(rb"</\w[\w:.-]*>|<\w[\w:.-]*(?: +[\w:.-]+=|/>)")
_TREETAGGER_ROW = re.compile(rb"[^\t]+\t[^\t]+\t<unknown>|([.!?])\tSENT\t\1")
_SENTENCE_ELEMENTS = frozenset([b"s", b"sent", b"sentence"])
_DOCUMENT_ELEMENTS = frozenset([b"doc", b"document", b"text"])
_BLOCK_ELEMENTS = frozenset(
    b"article body chapter corpus div file head item p paragraph section seg title u".split()  # noqa: SIM905
)
_MAX_SAMPLE_LINES = 10 * SAMPLE_ROWS
_MAX_WORD_SPACES = 2  # a token such as `in spite of` has spaces too


class Markup(Enum):
    """What a line of markup means for the tokens around it."""

    SENTENCE_START = 1
    SENTENCE_END = 2
    DOCUMENT_START = 3
    BLOCK = 4  # any other boundary of a structure that contains sentences
    GLUE = 5  # `<g/>`: no space separates the tokens around it
    OTHER = 6


class VerticalSample(NamedTuple):
    """The first lines of a vertical file."""

    rows: list[Row]  # the tokens
    markup_lines: list[bytes]
    has_blank_boundaries: bool  # whether a blank line ends the first sentence


def classify_markup(line: bytes) -> Markup | None:
    """Return the meaning of `line`, or None if it is not markup."""
    match = _MARKUP_LINE.fullmatch(line.strip())
    if not match:
        return None
    name = (match["name"] or b"").lower()
    if name == b"g" and not match["slash"]:
        return Markup.GLUE
    is_start = not (match["slash"] or match["empty"])
    if name in _SENTENCE_ELEMENTS:
        return Markup.SENTENCE_START if is_start else Markup.SENTENCE_END
    if name in _DOCUMENT_ELEMENTS:
        return Markup.DOCUMENT_START if is_start else Markup.BLOCK
    if name in _BLOCK_ELEMENTS:
        return Markup.BLOCK
    is_bracketed_text = name and b"=" not in line and match["attributes"].strip()  # <see above>
    return None if is_bracketed_text else Markup.OTHER


def sample_vertical(source: InputFile) -> VerticalSample:
    """Sample `SAMPLE_ROWS` tokens; when tagging, at most the first marked sentence."""
    rows: list[Row] = []
    markup_lines = []
    has_blank_boundaries = None
    is_sentence_start = True
    follows_token = False
    for line, text in enumerate_lines(source.peek_line_chunks()):
        markup = classify_markup(text)
        if markup:
            markup_lines.append(text.strip())
        elif text:
            rows.append(Row(line, text, is_sentence_start))
            is_sentence_start = False
        is_sentence_start |= not text or markup not in (None, Markup.GLUE, Markup.OTHER)
        if rows and (markup is Markup.SENTENCE_END or (follows_token and not text)):
            if has_blank_boundaries is None:
                has_blank_boundaries = not text
            if not source.is_labeled:
                break
        follows_token = bool(text) and not markup
        if len(rows) == SAMPLE_ROWS or (rows and len(markup_lines) > _MAX_SAMPLE_LINES):
            break
    return VerticalSample(rows, markup_lines, bool(has_blank_boundaries))


def starts_as_vertical(source: InputFile) -> bool:
    """Return whether `source` starts with markup, and has a token on each of its other lines."""
    if not classify_markup(source.first_row.text):
        return False
    rows, markup_lines, _ = sample_vertical(source)
    kinds = set(map(classify_markup, markup_lines))
    if not rows:
        return Markup.OTHER not in kinds
    words = [row.text.strip().partition(b"\t")[0] for row in rows]
    xml_count = sum(bool(_INLINE_TAG.search(word)) for word in words)
    untabbed = [row.text.strip() for row in rows if b"\t" not in row.text.strip()]
    if 2 * len(untabbed) < len(rows):
        return 2 * xml_count < len(rows)
    spaced_count = sum(b" " in text for text in untabbed)
    has_text = 2 * spaced_count > len(rows) or (
        len(rows) < SAMPLE_ROWS and any(text.count(b" ") > _MAX_WORD_SPACES for text in untabbed)
    )
    # In a list of words, the first may be a placeholder such as `<unk>`.
    has_structure = kinds != {Markup.OTHER} or any(map(_INLINE_TAG.match, markup_lines))
    return has_structure and not (xml_count or has_text)


def continues_as_vertical(sample: FileSample) -> bool:
    """Return whether a file that starts with a token has markup, or is TreeTagger's output."""
    texts = [row.text for row in sample.lines]
    markup = [kind for text in texts if (kind := classify_markup(text))]
    tabbed_count = sum(b"\t" in text.strip() for text in texts)
    if markup and 2 * tabbed_count > len(texts) - len(markup):
        return True
    if not tabbed_count and any(b" " in text.strip() for text in texts if text[:1] != b"<"):
        return False
    if Markup.GLUE in markup:
        return True
    if any(row.is_sentence_start for row in sample.lines[1:]) or sample.table.header:
        return False
    schema = sample.source.schema
    is_model_format = schema is not None and schema.format == "vertical"
    has_long_run = is_model_format and len(texts) == SAMPLE_ROWS and sample.table.width == 1
    return has_long_run or any(map(_TREETAGGER_ROW.fullmatch, texts))
