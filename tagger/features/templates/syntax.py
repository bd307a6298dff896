"""The parser for a template line, such as `U01:%x[-1,0|lower|suffix:3]/%x[0,1]`."""

import re
import sys
import warnings
from typing import Any, NamedTuple

from tagger.errors import TaggerError
from tagger.features.templates.filters import (
    CONTEXT_FILTERS,
    DOCUMENT_FILTERS,
    VALUE_FILTERS,
    FilterSpec,
)
from tagger.limits import MAX_TEMPLATE_OFFSET

_FILTER_PATTERN = r'\| *(\w*) *(?:: *(?:"((?:\\.|[^"\\])*)" *|([^|\]"]*)))?'
_MACRO_PATTERN = rf"%([xveh])\[ *([-+]?[0-9]{{1,9}}) *, *([0-9]{{1,9}}) *((?:{_FILTER_PATTERN})*)\]"
_FILTERS: dict[str, FilterSpec[Any]] = {**VALUE_FILTERS, **CONTEXT_FILTERS}


class Filter(NamedTuple):
    """A filter in a macro, such as `suffix:3`."""

    name: str
    argument: Any  # a number, a compiled pattern, a resource's name or None

    @property
    def kind(self) -> str | None:
        """The kind of argument that the filter takes; see `FilterSpec.argument_kind`."""
        return _FILTERS[self.name].argument_kind


class ColumnView(NamedTuple):
    """An input column with a sequence of filters applied."""

    column: int
    filters: tuple[Filter, ...] = ()

    @property
    def source(self) -> ColumnView:
        """The view without its trailing value filters. Its value determines this view's value."""
        view = self
        while view.filters and view.filters[-1].name in VALUE_FILTERS:
            view = view.parent
        return view

    @property
    def parent(self) -> ColumnView:
        """The view without its last filter."""
        return ColumnView(self.column, self.filters[:-1])


class Macro(NamedTuple):
    """A reference to the value of `view` at `offset` tokens from the current token."""

    offset: int
    view: ColumnView


class TemplateLine(NamedTuple):
    """A parsed line, which expands to `constants[0] + macros[0] + constants[1] + ...`.

    The value of the feature is the product of `value_macros`.
    """

    text: str
    location: str
    constants: tuple[str, ...]
    macros: tuple[Macro, ...]
    value_macros: tuple[Macro, ...] = ()
    vector_macro: Macro | None = None  # of a line with %e, which has no other macro
    encoder_macro: Macro | None = None  # likewise for %h

    @property
    def is_pairwise(self) -> bool:
        """Whether this is a `B` line, whose weights are for label pairs."""
        return self.text.startswith("B")

    @property
    def dense_macro(self) -> Macro | None:
        """The %e or %h macro, with which the line has a feature for each dimension of a vector."""
        return self.vector_macro or self.encoder_macro

    @property
    def numeric_macros(self) -> tuple[Macro, ...]:
        """The macros that determine feature values rather than the feature string."""
        return (self.dense_macro,) if self.dense_macro else self.value_macros

    @property
    def all_macros(self) -> tuple[Macro, ...]:
        """The macros of every type."""
        return self.macros + self.numeric_macros

    @property
    def max_column(self) -> int:
        """The highest column that the line reads, or 0."""
        return max((macro.view.column for macro in self.all_macros), default=0)


def parse_line(text: str, location: str) -> TemplateLine:
    """Parse a `U` or `B` line. `location` is the prefix of error messages."""
    if not text.startswith(("U", "B")):
        raise TaggerError(
            f"{location}: a template line starts with U (weights for a label), B (for a pair of "
            f"labels) or # (a comment), not {text[:1]!r}"
        )
    constants = [""]
    macros_by_type: dict[str, list[Macro]] = {letter: [] for letter in "xveh"}
    parsed_end = 0
    while (macro_start := text.find("%", parsed_end)) >= 0:
        match = re.compile(_MACRO_PATTERN).match(text, macro_start)
        if not match:
            raise TaggerError(
                f"{location}: cannot read the macro at {text[macro_start : macro_start + 30]!r}; "
                "write %x[row,column] or %x[row,column|filter]"
            )
        constants[-1] += text[parsed_end:macro_start]
        macros_by_type[match[1]].append(_parse_macro(match, location))
        if match[1] == "x":
            constants.append("")
        parsed_end = match.end()
    constants[-1] += text[parsed_end:]
    macro_count = sum(map(len, macros_by_type.values()))
    for letter, name in (("e", "Uvector"), ("h", "Uencoder")):
        if macros_by_type[letter] and (text[0] == "B" or macro_count > 1):
            raise TaggerError(
                f"{location}: %{letter} must be the only macro of a U line, as in"
                f" {name}:%{letter}[0,0]"
            )
    if any(macro.view != ColumnView(0) for macro in macros_by_type["h"]):
        raise TaggerError(
            f"{location}: an encoder reads the words as they are; write %h[row,0], without a filter"
        )
    return TemplateLine(
        text,
        location,
        tuple(constants),
        macros=tuple(macros_by_type["x"]),
        value_macros=tuple(macros_by_type["v"]),
        vector_macro=next(iter(macros_by_type["e"]), None),
        encoder_macro=next(iter(macros_by_type["h"]), None),
    )


def make_intercept_line(line: TemplateLine) -> TemplateLine:
    """Return `line` without its %v macros, and with the suffix `(intercept)`."""
    text = re.sub(_MACRO_PATTERN, lambda match: match[0] if match[1] == "x" else "", line.text)
    return parse_line(text + "(intercept)", line.location)


def _parse_macro(match: re.Match[str], location: str) -> Macro:
    offset = int(match[2])
    if abs(offset) > MAX_TEMPLATE_OFFSET:
        raise TaggerError(
            f"{location}: the row offset {offset} is past the limit of ±{MAX_TEMPLATE_OFFSET}"
        )
    filters = tuple(
        _parse_filter(name, quoted or unquoted.strip(), location)
        for name, quoted, unquoted in (re.findall(_FILTER_PATTERN, match[4]) if match[4] else ())
    )
    if sum(view_filter.name in DOCUMENT_FILTERS for view_filter in filters) > 1:
        raise TaggerError(
            f"{location}: a macro may use only one of {' and '.join(DOCUMENT_FILTERS)}"
        )
    return Macro(offset, ColumnView(int(match[3]), filters))


def _parse_filter(name: str, text: str, location: str) -> Filter:
    if name not in _FILTERS:
        raise TaggerError(f"{location}: no filter is called {name!r}; use {', '.join(_FILTERS)}")
    kind = _FILTERS[name].argument_kind
    if kind in (None, "frequencies", "dictionary"):
        if text:
            raise TaggerError(f"{location}: the filter {name} takes no argument; remove :{text}")
        return Filter(name, None)
    if kind == "cap" and not text:
        return Filter(name, sys.maxsize)
    if kind in ("count", "cap", "offset"):
        if not re.fullmatch("[-+]?[0-9]{1,9}" if kind == "offset" else "[1-9][0-9]{0,8}", text):
            expected = "an integer" if kind == "offset" else "a positive integer"
            raise TaggerError(f"{location}: the filter {name} needs {expected}, as in {name}:2")
        return Filter(name, int(text))
    if not text:
        placeholder = '"PATTERN"' if kind == "pattern" else "FILE"
        raise TaggerError(
            f"{location}: the filter {name} needs an argument; write {name}:{placeholder}"
        )
    if kind != "pattern":
        return Filter(name, text)
    return Filter(name, _compile_pattern(text, location))


def _compile_pattern(text: str, location: str) -> re.Pattern[str]:
    """Compile the regular expression of a filter, rejecting invalid and ambiguous syntax."""
    if posix_class := re.search(r"\[:[a-z]+:\]", text):  # `re` would parse it as a character set
        raise TaggerError(
            f"{location}: patterns have no {posix_class[0]}; write \\d, \\w or a range as A-Z"
        )
    try:
        with warnings.catch_warnings():
            # Its meaning may change in a later Python.
            warnings.simplefilter("error", FutureWarning)
            return re.compile(text)
    except FutureWarning:
        raise TaggerError(
            f"{location}: the pattern {text!r} is ambiguous; inside [...], put a backslash before"
            " each character of [, --, &&, ~~ and ||"
        ) from None
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise TaggerError(f"{location}: the pattern {text!r} is not valid: {error}") from None
