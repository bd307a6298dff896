"""The tables and word lists that templates name, parsed from their text."""

import json
import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse

import numpy as np

from tagger.arrays import Array
from tagger.corpus.digests import DigestTable, compute_digest, is_digest
from tagger.errors import TaggerError
lazy from tagger.features.phrases import PhraseHash, PhraseMatcher, hash_phrases

# The resources that training generates: a word list, and two in JSON.
DICTIONARY = "(dictionary)"
FREQUENCIES = "(word frequencies)"
VALUE_SCALES = "(value scales)"  # template line -> [center, scale]
_ENTRY_LENGTHS = range(2, 13)  # in tokens; a single word is already a feature
_CLASS_THRESHOLDS = (2, 4, 16)  # class 0 has both the words seen once and the unseen words


class FrequencyTable:
    """The frequency class of each word, or of its digest if it is hidden. Class 0 is omitted."""

    def __init__(self, text: str = "{}") -> None:
        self._classes: dict[str, str] = json.loads(text)
        "".join(self._classes.values())  # raises TypeError if a corrupt model has a non-string
        self._hidden = DigestTable(
            {key: self._classes[key] for key in filter(is_digest, self._classes)}
        )

    @property
    def readable_words(self) -> list[str]:
        """Return the words that are not hidden."""
        return [key for key in self._classes if not is_digest(key)]

    def get_classes(self, words: list[str]) -> list[str]:
        """Return the class of each word."""
        get_class = self._classes.get
        hidden = self._hidden.find(filterfalse(self._classes.__contains__, words))
        return [get_class(word) or hidden.get(word, "0") for word in words]

    def format_merged(self, counts: Mapping[str, int]) -> str:
        """Return the table as JSON, with each word's class raised to that of its count."""
        classes = dict(self._classes)
        for word, count in counts.items():
            if count >= _CLASS_THRESHOLDS[0]:
                hidden_class = classes.pop(compute_digest(word), "") if self._hidden else ""
                new_class = str(bisect(_CLASS_THRESHOLDS, count))
                classes[word] = max(new_class, hidden_class, classes.get(word, ""))
        return _format_classes(classes)

    def format_redacted(self, public_words: Collection[str]) -> str:
        """Return the table as JSON, with a digest in place of each word that is not public."""
        return _format_classes(
            {
                key if key in public_words or is_digest(key) else compute_digest(key): word_class
                for key, word_class in self._classes.items()
            }
        )


def _format_classes(classes: Mapping[str, str]) -> str:
    return json.dumps(classes, sort_keys=True, separators=(",", ":"))


def build_dictionary(phrases: Iterable[Sequence[str]], initial_dictionary: str) -> str:
    """Return `initial_dictionary` extended by the `phrases` that occur at least twice.

    Phrases that occur once are omitted, so that training also sees spans outside the dictionary.
    """
    counts = Counter(tuple(words) for words in phrases if len(words) in _ENTRY_LENGTHS)
    repeated = (words for words, count in counts.items() if count > 1)
    lines = set(initial_dictionary.splitlines())
    for words in repeated:
        line = " ".join(words)
        if len(line.split()) == len(words):  # false if a word is empty or contains whitespace
            lines.add(line)
    return "\n".join(sorted(lines))


def get_readable_phrases(dictionary: str) -> list[str]:
    """Return the lines of a dictionary that are not hidden. Only those hold a space."""
    return [line for line in dictionary.split("\n") if " " in line]


def redact_dictionary(dictionary: str, public_phrases: Collection[str]) -> str:
    """Return `dictionary` with a hash in place of each phrase that is not public."""
    rare = [line for line in get_readable_phrases(dictionary) if line not in public_phrases]
    hashes = hash_phrases([line.split(" ") for line in rare])
    lines = set(dictionary.split("\n")).difference(rare)
    return "\n".join(sorted(lines.union(phrase_hash.format_line() for phrase_hash in hashes)))


def compute_value_scale(values: Array) -> tuple[float, float]:
    """Return the median, and the root mean square distance of the other values from it.

    Both are equivariant to shifting and scaling, and a column of mostly 0 and some 1 is unchanged.
    """
    center = float(np.quantile(values, 0.5, method="lower")) if len(values) else 0.0
    distances = values[values != center] - center
    scale = math.sqrt(distances.dot(distances) / max(1, len(distances)))
    return center, scale or 1.0


def parse_value_scales(text: str) -> dict[str, tuple[float, float]]:
    """Parse the VALUE_SCALES resource. Raises ValueError if a center or scale is invalid."""
    scales = {
        line: (float(center), float(scale)) for line, (center, scale) in json.loads(text).items()
    }
    if not all(math.isfinite(center) and 0 < scale < math.inf for center, scale in scales.values()):
        raise ValueError("a value scale is not finite and positive")
    return scales


def parse_table(text: str, name: str) -> dict[str, str]:
    """Return the last class of each word. `features.lookups` handles its other classes."""
    return dict(parse_table_entries(text, name))


def parse_table_entries(text: str, name: str) -> Iterator[tuple[str, str]]:
    """Yield (word, class) from lines of `word class`, or Brown clustering's `bits word count`."""
    for line_number, line in enumerate(text.split("\n"), 1):
        line = line.strip(" \t")
        if not line:
            continue
        fields = line.split("\t") if "\t" in line else re.split(" +", line)
        if len(fields) == 3 and not fields[0].strip("01") and fields[2].isdigit():
            fields = [fields[1], fields[0]]
        if len(fields) != 2:
            raise TaggerError(
                f"{name}, line {line_number}: expected a word and its class, found {len(fields)} "
                "column(s); put one tab between the two"
            )
        yield fields[0].strip(" "), fields[1].strip(" ")


class PhraseTrie:
    """A trie of phrases, parsed from one per line. Node 0 is the root, and also means no child."""

    def __init__(self, text: str, has_hashes: bool = False) -> None:
        """With `has_hashes`, lines that hold a `PhraseHash` are hidden entries."""
        lines = text.split("\n")
        hashes = list(filter(None, map(PhraseHash.parse_line, lines))) if has_hashes else []
        self.hidden = PhraseMatcher(hashes) if hashes else None
        self.word_ids: dict[str, int] = {}
        child_by_key: dict[int, int] = {}  # (node << 32) + word -> child
        entry_nodes = []
        for line in get_readable_phrases(text) if hashes else lines:
            node = 0
            for word in re.findall("[^ \t]+", line):
                key = (node << 32) + self.word_ids.setdefault(word, len(self.word_ids))
                node = child_by_key.setdefault(key, len(child_by_key) + 1)
            entry_nodes.append(node)
        self.is_entry = np.zeros(len(child_by_key) + 1, bool)
        self.is_entry[entry_nodes] = True
        self.is_entry[0] = False
        child_by_key[np.iinfo(np.int64).max] = 0  # a sentinel that keeps searches in bounds
        self._keys, self._children = np.array(sorted(child_by_key.items())).T.copy()

    def find_children(self, nodes: Array, word_ids: Array) -> Array:
        """Return the child of `nodes[i]` for `word_ids[i]`, or 0. An unknown word has id -1."""
        keys = (nodes << 32) + word_ids
        indices = self._keys.searchsorted(keys)
        return np.where(self._keys[indices] == keys, self._children[indices], 0)
