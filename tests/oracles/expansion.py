"""A reference template expansion, token by token. A sentence is a list of tuples of fields.

A *view* is [sentence][token]: the values of one column after a sequence of filters.
"""

import itertools
import math
import re
import statistics
import unicodedata

MACRO_PATTERN = re.compile(r'%([xv])\[(-?\d+),(\d+)((?:\|\w+(?::"[^"]*"|:[^|\]]*)?)*)\]')
FILTER_PATTERN = re.compile(r'\|(\w+)(?::"([^"]*)"|:([^|\]]*))?')
DOCUMENT_CONTEXT_TOKENS = 2000
NO_DOCUMENT = -1


def expand_template(lines, sentences, documents=None, resources=None):
    """Return [sentence][token][line]: (feature, value). `documents` has an id per sentence."""
    documents = [NO_DOCUMENT] * len(sentences) if documents is None else documents
    views = {}
    for _, _, column, filters in MACRO_PATTERN.findall("".join(lines)):
        if (column, filters) in views:
            continue
        view = [[token[int(column)] for token in sentence] for sentence in sentences]
        for name, quoted, unquoted in FILTER_PATTERN.findall(filters):
            view = apply_filter(view, name, quoted or unquoted, documents, resources or {})
        views[column, filters] = view
    return [
        [
            [expand_line(line, views, sentence_index, position) for line in lines]
            for position in range(len(sentence))
        ]
        for sentence_index, sentence in enumerate(sentences)
    ]


def expand_line(line, views, sentence_index, position):
    """Return the (feature, value) of one template line at one token."""
    factors = [1.0]

    def expand_macro(match):
        macro_type, offset, column, filters = match.groups()
        values = views[column, filters][sentence_index]
        index = position + int(offset)
        if macro_type == "v":
            factors.append(float(values[index]) if 0 <= index < len(values) else 0)
            return ""
        if index < 0:
            return f"_B{index}"
        return values[index] if index < len(values) else f"_B+{index - len(values) + 1}"

    feature = MACRO_PATTERN.sub(expand_macro, line)
    return feature, math.prod(factors)


def apply_filter(view, name, argument, documents, resources):
    """Return `view` after the filter `name`."""
    if name in ("casing", "earlier"):
        return [
            [
                apply_document_filter(view, documents, sentence_index, position, name, argument)
                for position in range(len(values))
            ]
            for sentence_index, values in enumerate(view)
        ]
    resource_name = name if name in ("frequency", "dictionary") else argument
    argument = resources.get(resource_name, argument)
    if name in ("position", "remaining", "list", "dictionary"):
        return [
            [apply_sentence_filter(values, index, name, argument) for index in range(len(values))]
            for values in view
        ]
    return [[apply_value_filter(value, name, argument) for value in values] for values in view]


def apply_value_filter(text, name, argument):
    """Apply a filter that depends only on the token's value."""
    return {
        "lower": text.lower,
        "upper": text.upper,
        "prefix": lambda: text[: int(argument)],
        "suffix": lambda: text[::-1][: int(argument)][::-1],
        "shape": lambda: "".join(map(classify_character, text)),
        "collapse": lambda: "".join(key for key, _ in itertools.groupby(text)),
        "digits": lambda: re.sub(r"\d", "0", text),
        "length": lambda: format_capped(len(text), argument),
        "test": lambda: str(bool(re.search(argument, text))).lower(),
        "match": lambda: (re.search(argument, text) or [""])[0],
        "frequency": lambda: str(sum(argument.count(text) >= minimum for minimum in (2, 4, 16))),
        "lookup": lambda: argument.get(text, argument.get(text.lower(), "")),
    }[name]()


def classify_character(character):
    """Return the character's symbol in the `shape` filter."""
    if unicodedata.category(character).startswith("M"):
        return ""
    if not character.isalpha():
        return "d" if character.isnumeric() else character
    if character.istitle():
        return "X"
    return "x" if character.islower() else "o"


def format_capped(value, cap):
    """Format the minimum of `value` and `cap`, which is empty if there is no cap."""
    return str(min(value, int(cap)) if cap else value)


def apply_sentence_filter(values, position, name, argument):
    """Apply a filter that depends on the `values` of the token's sentence."""
    if name == "position":
        return format_capped(position, argument)
    if name == "remaining":
        return format_capped(len(values) - 1 - position, argument)
    covering_matches = [
        (-len(phrase), start)
        for phrase in argument
        for start in range(max(0, position - len(phrase) + 1), position + 1)
        if values[start : start + len(phrase)] == phrase
    ]
    if not covering_matches:
        return "O"
    negative_length, start = min(covering_matches)
    is_first = position == start
    is_last = position == start - negative_length - 1
    return "IBES"[is_first + 2 * is_last]


def apply_document_filter(view, documents, sentence_index, position, name, argument):
    """Apply a filter that depends on the previous occurrences of the token's word."""
    word = view[sentence_index][position].lower()
    previous_tokens = iter_previous_tokens(view, documents, sentence_index, position)
    window = itertools.islice(previous_tokens, DOCUMENT_CONTEXT_TOKENS)
    occurrences = [(values, index) for values, index in window if values[index].lower() == word]
    capitalized = [(values, index) for values, index in occurrences if values[index][:1].isupper()]
    if name == "casing":
        was_lowercase = any(values[index][:1].islower() for values, index in occurrences)
        if any(index > 0 for _, index in capitalized):
            return "both" if was_lowercase else "capital"
        return "lower" if was_lowercase else "none"
    if not capitalized:
        return ""
    values, index = capitalized[0]
    neighbor_index = index + int(argument)
    return values[neighbor_index] if 0 <= neighbor_index < len(values) else "_B"


def iter_previous_tokens(view, documents, sentence_index, position):
    """Yield (sentence values, position) for the document's previous tokens, nearest first."""
    document = documents[sentence_index]
    while True:
        for index in reversed(range(position)):
            yield view[sentence_index], index
        sentence_index -= 1
        if sentence_index < 0 or document == NO_DOCUMENT or documents[sentence_index] != document:
            return
        position = len(view[sentence_index])


def expand_standardized(lines, sentences):
    """Expand like training does: %v values are centered and scaled, and have an intercept line."""
    lines = add_intercept_lines(lines)
    expanded = expand_template(lines, sentences)
    for line_index, line in enumerate(lines):
        offsets = [int(offset) for offset, *_ in find_macros(line, "v")]
        if not offsets:
            continue
        tokens_with_value = [
            token
            for sentence in expanded
            for position, token in enumerate(sentence)
            if all(0 <= position + offset < len(sentence) for offset in offsets)
        ]
        values = [token[line_index][1] for token in tokens_with_value]
        center = statistics.median_low(values or [0])
        squares = [(value - center) ** 2 for value in values if value != center]
        scale = statistics.mean(squares or [1]) ** 0.5
        for token in tokens_with_value:
            feature, value = token[line_index]
            token[line_index] = feature, (value - center) / scale
    return expanded


def add_intercept_lines(lines):
    """Add a line without %v for each %v line, unless one with the same %x macros exists."""
    all_lines = list(lines)
    for line in lines:
        intercept_keys = [
            (other[0], find_macros(other, "x"))
            for other in all_lines
            if not find_macros(other, "v")
        ]
        if (line[0], find_macros(line, "x")) not in intercept_keys:
            all_lines.append(re.sub(r"%v\[.*?\]", "", line) + "(intercept)")
    return all_lines


def find_macros(line, macro_type):
    """Return (offset, column, filters) for each macro of `macro_type`, which is "x" or "v"."""
    return [macro[1:] for macro in MACRO_PATTERN.findall(line) if macro[0] == macro_type]
