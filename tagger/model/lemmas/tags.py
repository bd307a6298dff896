"""The tags of a token, as a lemmatizer reads them."""

import re
from functools import lru_cache
from typing import NamedTuple

from tagger.labels.components import split_components

TAG_SEPARATOR = "\t"  # between the tags of a token that has several tag columns
_FIRST_COMPONENT = re.compile(r"[^\t+|]*")
_EMPTY_VALUES = frozenset({"", "_"})


class ParsedTags(NamedTuple):
    """The tags `NOUN+Case=Nom` have the category `NOUN` and the parts `NOUN` and `Case=Nom`."""

    category: str
    parts: frozenset[str]


@lru_cache(1 << 14)
def parse_tags(tags: str) -> ParsedTags:
    """Split `tags`, the values of a token's tag columns joined by `TAG_SEPARATOR`."""
    parts = set[str]().union(*map(split_components, tags.split(TAG_SEPARATOR)))
    is_positional = "--" in tags.partition(TAG_SEPARATOR)[0]
    category = tags[0] if is_positional else _FIRST_COMPONENT.findall(tags)[0]
    return ParsedTags(category, frozenset(parts - _EMPTY_VALUES))
