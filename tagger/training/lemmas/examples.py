"""The training examples of a lemmatizer's rankers.

The rankers apply only to (form, tags) pairs that the dictionary lacks. So each distinct training
word is one example, whatever its frequency, and its own dictionary entry is withheld from it.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, compress
from typing import NamedTuple

from tagger.labels.edit_scripts import fold_case
from tagger.model.lemmas.hashing import hash_texts
from tagger.model.lemmas.lemmatizer import QUERIES_PER_BATCH, select_exact_readings
from tagger.model.lemmas.queries import Queries
from tagger.model.lemmas.readings import Reading, ReadingTable
from tagger.model.lemmas.spelling import classify_casing
from tagger.training.lemmas.tables import Entry

_MAX_ENTRIES = 40_000
_CONFUSION_SUFFIX_LENGTH = 2


class Example(NamedTuple):
    """A training word, and what the rankers are told about it."""

    entry: Entry
    tags: str  # the entry's, or those of a simulated tagging error
    hides_lexicon: bool = False


def list_examples(counts: Mapping[Entry, int], tables: Sequence[ReadingTable]) -> list[Example]:
    """Return the examples for the entries in `counts`.

    A word that occurs once is like the unseen words that a tagger often gets wrong, so it gives a
    further example with the tags of a random word that has its ending. A word of the lexicon gives
    one without the lexicon's readings, which teaches the rankers to handle the words that it lacks.
    """
    generator = random.Random(0)
    entries = list(counts)
    if len(entries) > _MAX_ENTRIES:
        entries = generator.sample(entries, _MAX_ENTRIES)
    examples = [Example(entry, entry.tags) for entry in entries]

    groups = defaultdict(list)
    for entry in entries:
        groups[entry.form[-_CONFUSION_SUFFIX_LENGTH:], classify_casing(entry.form)].append(entry)
    for group in groups.values():
        for entry in group:
            tags = generator.choice(group).tags
            if counts[entry] == 1 and tags != entry.tags:
                examples.append(Example(entry, tags))

    if len(tables) > 1:
        is_listed = tables[1].mark_forms(hash_texts([fold_case(entry.form) for entry in entries]))
        examples += [Example(entry, entry.tags, True) for entry in compress(entries, is_listed)]
    return examples


def iter_example_batches(
    examples: Sequence[Example], tables: Sequence[ReadingTable]
) -> Iterator[tuple[Queries, list[str]]]:
    """Yield the queries of `examples` and their gold lemmas."""
    for batch in batched(examples, QUERIES_PER_BATCH, strict=False):
        forms = [example.entry.form for example in batch]
        readings = [table.find_readings(list(map(fold_case, forms))) for table in tables]
        withheld: list[list[list[Reading]]] = [[[] for _ in batch] for _ in tables]
        for index, example in enumerate(batch):
            exact = select_exact_readings(
                readings[0][index], example.entry.form, example.entry.tags
            )
            withheld[0][index] = exact
            readings[0][index] = [reading for reading in readings[0][index] if reading not in exact]
            if example.hides_lexicon:
                withheld[1][index] = readings[1][index]
                readings[1][index] = []
        tags = [example.tags for example in batch]
        yield Queries(forms, tags, readings, withheld), [example.entry.lemma for example in batch]
