"""Incremental reading of JSON records: one per line, in an array, or indented."""

import json
import re
from codecs import iterdecode
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import accumulate
from typing import Any

from tagger.errors import TaggerError
from tagger.limits import MAX_RECORD_CHARACTERS

type JsonObject = dict[str, Any]
_NON_WHITESPACE = re.compile(r"[^\s\ufeff]")
_BRACE = re.compile(r"[{}]")
_DEPTH_CHANGES = {"{": 1, "}": -1}
# An error this close to the end of the buffer may be a truncated number, keyword or escape.
_MAX_LITERAL_LENGTH = 12
# An incomplete record up to this length is decoded after every block, to report errors at once.
_MAX_EAGER_LENGTH = 1 << 12
_ERROR_CONTEXT_LENGTH = 20
_raw_decode = json.JSONDecoder().raw_decode


class _State(Enum):
    TOP_LEVEL = auto()
    ARRAY_START = auto()
    AFTER_ITEM = auto()
    AFTER_COMMA = auto()


_TRANSITIONS = {
    (_State.TOP_LEVEL, "["): _State.ARRAY_START,
    (_State.ARRAY_START, "]"): _State.TOP_LEVEL,
    (_State.AFTER_ITEM, "]"): _State.TOP_LEVEL,
    (_State.AFTER_ITEM, ","): _State.AFTER_COMMA,
}


class InvalidJsonError(TaggerError):
    """Reports input that is not valid JSON."""


def iter_json_records(name: str, blocks: Iterable[bytes]) -> Iterator[tuple[int, JsonObject] | int]:
    """Yield `(line_number, record)` for each record in `blocks`, as soon as it is complete.

    Before each read that may block, also yield the number of characters consumed since the last.
    """
    text_blocks = iterdecode(blocks, "utf-8")
    buffer = ""
    line = 1
    skipped_newlines = 0  # in the whitespace discarded since the last token
    state = _State.TOP_LEVEL
    while True:
        buffer, is_eof = _extend_buffer(buffer, text_blocks)
        offset = 0
        while match := _NON_WHITESPACE.search(buffer, offset):
            line += skipped_newlines + buffer.count("\n", offset, match.start())
            skipped_newlines = 0
            offset = match.start()
            character = match[0]
            if character != "{" or state is _State.AFTER_ITEM:
                state = _get_next_state(state, character, name, line)
                offset += 1
                continue
            is_top_level = state is _State.TOP_LEVEL
            decoded = _decode_record(buffer, offset, is_top_level, is_eof, name, line)
            record_end = len(buffer) if decoded is None else decoded[1]
            if record_end - offset > MAX_RECORD_CHARACTERS:
                raise TaggerError(
                    f"{name}, line {line}: starts a record of more than {MAX_RECORD_CHARACTERS:,}"
                    " characters; split it into shorter records"
                )
            if decoded is None:
                break
            yield line, decoded[0]
            line += buffer.count("\n", offset, record_end)
            offset = record_end
            state = _State.TOP_LEVEL if is_top_level else _State.AFTER_ITEM
        if is_eof and state is not _State.TOP_LEVEL:
            raise TaggerError(f"{name}, line {line}: the JSON array has no ]; it is truncated")
        if match is None:  # only whitespace remains
            skipped_newlines += buffer.count("\n", offset)
            offset = len(buffer)
        yield offset
        if is_eof:
            return
        buffer = buffer[offset:]


def _get_next_state(state: _State, character: str, name: str, line: int) -> _State:
    if (state, character) not in _TRANSITIONS:
        expected = "a comma or ]" if state is _State.AFTER_ITEM else "a record, in { },"
        raise InvalidJsonError(f"{name}, line {line}: is not valid JSON; {expected} should be here")
    return _TRANSITIONS[state, character]


def _extend_buffer(prefix: str, text_blocks: Iterator[str]) -> tuple[str, bool]:
    """Append blocks to `prefix`, an incomplete record or "", until decoding should be retried.

    That is when the record closes, its first line ends, or it exceeds the size limit. It is also
    when its length has doubled, which finds syntax errors and keeps the total time linear.
    Returns the buffer, and whether the input has ended.
    """
    chunks = [prefix]
    length = len(prefix)
    retry_length = min(2 * length, MAX_RECORD_CHARACTERS)
    is_first_line = "\n" not in prefix
    scanner = None
    for block in text_blocks:
        chunks.append(block)
        length += len(block)
        ends_first_line = is_first_line and "\n" in block
        if len(prefix) <= _MAX_EAGER_LENGTH or length > retry_length or ends_first_line:
            return "".join(chunks), False
        if scanner is None:
            scanner = _BraceScanner()
            scanner.scan_block(prefix)
        scanner.scan_block(block)
        if scanner.is_closed:
            return "".join(chunks), False
    return "".join(chunks), True


class _BraceScanner:
    """Detects the end of a JSON object that arrives in blocks, without decoding it."""

    def __init__(self) -> None:
        self.is_closed = False
        self._depth = 0
        self._is_in_string = False
        self._pending_escape = ""  # a backslash that ended the previous block

    def scan_block(self, block: str) -> None:
        """Scan the next `block`, and set `is_closed` if the object ends in it."""
        text = (self._pending_escape + block).replace("\\\\", "").replace('\\"', "")
        self._pending_escape = "\\" if text.endswith("\\") else ""
        segments = text.split('"')  # alternately outside and inside strings
        unquoted = "".join(segments[int(self._is_in_string) :: 2])
        if len(segments) % 2 == 0:
            self._is_in_string = not self._is_in_string
        changes = map(_DEPTH_CHANGES.__getitem__, _BRACE.findall(unquoted))
        depths = list(accumulate(changes, initial=self._depth))
        self._depth = depths[-1]
        self.is_closed |= 0 in depths[1:]


def _decode_record(
    buffer: str, start: int, is_top_level: bool, is_eof: bool, name: str, line: int
) -> tuple[JsonObject, int] | None:
    """Return the record at `buffer[start]` and its end offset, or None if it is incomplete."""
    try:
        return _raw_decode(buffer, start)
    except json.JSONDecodeError as error:
        line_end = buffer.find("\n", start)
        is_json_line = is_top_level and line_end >= 0 and bool(buffer[start + 1 : line_end].strip())
        is_near_end = error.pos > len(buffer) - _MAX_LITERAL_LENGTH
        may_be_incomplete = is_near_end or error.msg.startswith("Unterminated")
        if may_be_incomplete and not (is_eof or is_json_line):
            return None
        error_offset = min(error.pos, line_end) if is_json_line else error.pos
        line += buffer.count("\n", start, error_offset)
        line_start = buffer.rfind("\n", 0, error_offset) + 1
        context_start = max(start, line_start, error_offset - _ERROR_CONTEXT_LENGTH)
        reason = f"{error.msg.removesuffix(' at')} at {buffer[context_start : error_offset + 1]!a}"
    except ValueError, RecursionError:
        reason = "too deep or too long"
    raise InvalidJsonError(
        f"{name}, line {line}: is not valid JSON ({reason}); correct it, or export again"
    )
