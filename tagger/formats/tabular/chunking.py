"""Preparing chunks of rows for parsing: regrouping them by sentence, and unquoting CSV."""

import re
from collections.abc import Callable, Iterable, Iterator

from tagger.errors import TaggerError
from tagger.io.chunks import Chunk, count_lines
from tagger.limits import MAX_SENTENCE_TOKENS

_MAX_REPARSE_BYTES = 1 << 14  # a buffered chunk below this size is cheap to parse again
_THROUGH_LAST_BLANK_LINE = re.compile(rb"(?s)(?:.*\n)?[ \t\r]*\n")


def make_long_sentence_error(chunk: Chunk, line: int) -> TaggerError:
    """Create the error for a sentence that starts at `line` and exceeds MAX_SENTENCE_TOKENS."""
    return chunk.make_error(
        line,
        f"starts a sentence of more than {MAX_SENTENCE_TOKENS:,} tokens;"
        " put a blank line after each sentence",
    )


def find_last_blank_line_end(chunk: Chunk) -> int:
    """Return the offset after the last blank line of `chunk`, or 0 if it has none."""
    match = _THROUGH_LAST_BLANK_LINE.match(chunk.data)
    return match.end() if match else 0


def iter_sentence_chunks(
    chunks: Iterable[Chunk], find_boundary: Callable[[Chunk], int] = find_last_blank_line_end
) -> Iterator[Chunk]:
    """Regroup `chunks` into complete sentences. `find_boundary` returns the last boundary."""
    pending: list[Chunk] = []  # the lines of an incomplete sentence
    for chunk in chunks:
        if chunk.follows_bom and pending:
            yield _concatenate_chunks(pending)
            pending = []
        # A change of sentence id is detectable only together with the previous row.
        if (
            find_boundary is not find_last_blank_line_end
            and pending
            and len(pending[-1].data) < _MAX_REPARSE_BYTES
        ):
            chunk = _concatenate_chunks([pending.pop(), chunk])
        end = find_boundary(chunk)
        if end:
            complete, remainder = chunk.data[:end], chunk.data[end:]
            yield _concatenate_chunks([*pending, chunk._replace(data=complete)])
            pending = (
                [Chunk(chunk.name, chunk.line + count_lines(complete), remainder)]
                if remainder
                else []
            )
            continue
        pending.append(chunk)
        if chunk.line - pending[0].line > 2 * MAX_SENTENCE_TOKENS:  # not all lines are tokens
            raise make_long_sentence_error(pending[0], 0)
    if pending:
        yield _concatenate_chunks(pending)


def _concatenate_chunks(chunks: list[Chunk]) -> Chunk:
    return chunks[0]._replace(data=b"".join(chunk.data for chunk in chunks))


def convert_to_tsv(
    chunks: Iterable[Chunk], delimiter: str | None, has_comments: bool = True
) -> Iterator[Chunk]:
    """Rewrite CSV rows as tab-separated lines, except `# ` lines if `has_comments`."""
    for chunk in chunks:
        if delimiter is None or delimiter == " ":
            yield chunk
            continue
        if delimiter != "\t" and b"\t" in chunk.data:
            raise chunk.make_error(
                chunk.data.count(b"\n", 0, chunk.data.index(b"\t")),
                f"holds a tab, but the columns are separated by {delimiter!r}; remove it,"
                " or give --delimiter tab",
            )
        yield chunk._replace(
            data=unquote_fields(chunk.data, delimiter.encode("utf-8", "replace"), has_comments)
        )


def unquote_fields(data: bytes, delimiter: bytes, has_comments: bool = True) -> bytes:
    """Replace delimiters by tabs, and unquote the fields whose closing quote is on the same line.

    The csv module would parse the token `"` as an opening quote, and consume the following lines.
    """
    if b'"' not in data and b"# " not in data:
        return data.replace(delimiter, b"\t")
    escaped_delimiter = re.escape(delimiter)
    never_matches = rb"((?!))"
    comment = rb"^(# (?! |%b).*)" % escaped_delimiter if has_comments else never_matches
    quoted = rb'(?:^|(?<=%b)) *"((?:[^"\t\n]|"")*)" *(?=%b|\r*$)' % (
        escaped_delimiter,
        escaped_delimiter,
    )
    segments = re.split(b"(?m)%b|%b" % (comment, quoted), data)
    segments[0::3] = [unquoted_text.replace(delimiter, b"\t") for unquoted_text in segments[0::3]]
    segments[2::3] = [(field or b"").replace(b'""', b'"') for field in segments[2::3]]
    return b"".join(filter(None, segments))
