"""Support for words that have several classes in a `lookup:` table.

The filter yields one class: the word's last. Each further class goes into an extra table, which a
copy of the template line reads. The copy expands to the same text for the same class, so a class
has the same weights whichever table gives it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from tagger.features.templates.resources import parse_table_entries
from tagger.features.templates.syntax import TemplateLine, parse_line

_LOOKUP_PATTERN = re.compile(r'\| *lookup *: *(?:"((?:\\.|[^"\\])*)" *|([^|\]"]*))')
_NO_CLASS = "(none)"


def expand_lookups(
    lines: Sequence[TemplateLine], resources: Mapping[str, str]
) -> tuple[list[TemplateLine], dict[str, str]]:
    """Return `lines` and `resources`, extended for the words that have several classes."""
    all_lines, all_resources = list(lines), dict(resources)
    extra_tables: dict[str, list[str]] = {}
    for line in lines:
        if line.numeric_macros:  # these read one vector or one number per token
            continue
        for match in _LOOKUP_PATTERN.finditer(line.text):
            name = match[1] or match[2].strip()
            if name not in resources:  # the match is literal text, or inside a pattern
                continue
            if name not in extra_tables:
                extra_tables[name] = list(_build_extra_tables(resources[name], name))
            for rank, table in enumerate(extra_tables[name], 2):
                extra_name = f"{name} (class {rank})"
                all_resources[extra_name] = table
                head, tail = line.text[: match.start()], line.text[match.end() :]
                all_lines.append(parse_line(f'{head}|lookup:"{extra_name}"{tail}', line.location))
    return all_lines, all_resources


def _build_extra_tables(text: str, name: str) -> Iterator[str]:
    """Yield the table of every word's second class from the end, then of its third, and so on."""
    classes_by_word: dict[str, list[str]] = {}
    for word, word_class in reversed(list(parse_table_entries(text, name))):
        classes = classes_by_word.setdefault(word, [])
        if word_class not in classes:
            classes.append(word_class)
    for rank in range(1, max(map(len, classes_by_word.values()), default=0)):
        table = {
            word: classes[rank] for word, classes in classes_by_word.items() if len(classes) > rank
        }
        # A word with its own entry must not fall back to the entry of its lower-case form.
        shadowing = [word for word in classes_by_word if word.lower() in table]
        table = dict.fromkeys(shadowing, _NO_CLASS) | table
        yield "".join(f"{word}\t{word_class}\n" for word, word_class in table.items())
