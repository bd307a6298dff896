"""Building the tables of a lemmatizer, and selecting the strings to store as text."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import find_unique, to_smallest_dtype
from tagger.corpus.column import Column
from tagger.corpus.digests import encrypt_text
from tagger.features.index import FingerprintSet
from tagger.labels.edit_scripts import EditScript, fold_case
from tagger.model.lemmas.candidates import MAX_AFFIX_LENGTH
from tagger.model.lemmas.hashing import (
    combine_hashes,
    hash_prefixes,
    hash_suffixes,
    hash_texts,
    to_code_points,
)
from tagger.model.lemmas.readings import LEMMA_KEY, LEMMA_SPELLING, FormIndex, ReadingTable
from tagger.model.lemmas.spelling import classify_casing, to_lemma_key
from tagger.model.lemmas.tags import parse_tags
from tagger.training.privacy import UnitRanges

_MAX_FORM_COUNT = 255


class Entry(NamedTuple):
    """A word of the training data or of a lexicon."""

    form: str
    tags: str
    lemma: str


class PublicAffixes:
    """The prefixes and suffixes that words have in two or more units of the training data."""

    def __init__(self, columns: Sequence[Column], units: Array) -> None:
        """`columns` have the words, and `units` the privacy unit of each token."""
        words = Column.concatenate(columns)
        units = np.tile(units, len(columns))
        word_ranges = UnitRanges.from_occurrences(words.ids, units, len(words.values))
        strings = to_code_points(list(map(fold_case, words.values)))
        lengths = np.arange(1, MAX_AFFIX_LENGTH + 1)
        affixes = np.concatenate([hash_prefixes(strings, lengths), hash_suffixes(strings, lengths)])
        affix_ids, representatives = find_unique(affixes.ravel())
        ranges = UnitRanges.create_empty(len(representatives))
        for ids in affix_ids.reshape(affixes.shape):
            ranges.extend(ids, word_ranges)
        self._fingerprints, _ = FingerprintSet.build(
            affixes.ravel()[representatives[ranges.is_public]]
        )

    def select_scripts(self, scripts: Iterable[EditScript]) -> list[EditScript]:
        """Return the `scripts` whose four strings are empty or public."""
        scripts = list(scripts)
        strings = [fold_case(string) for script in scripts for string in script]
        _, is_public = self._fingerprints.find(hash_texts(strings))
        is_public |= np.array([not string for string in strings], bool)
        is_selected = is_public.reshape(-1, len(EditScript._fields)).all(axis=1)
        return [scripts[index] for index in is_selected.nonzero()[0].tolist()]


def build_reading_table(
    counts: Mapping[Entry, int], marker: str, public_affixes: PublicAffixes | None = None
) -> ReadingTable:
    """Build a table of the entries in `counts`.

    With `public_affixes`, a lemma whose script has any other string is encrypted with its form.
    """
    merged = Counter[tuple[str, str, str, int]]()
    for entry, count in counts.items():
        merged[fold_case(entry.form), entry.tags, entry.lemma, classify_casing(entry.form)] += count
    rows = merged.most_common()
    form_index, order = FormIndex.build(hash_texts([key[0] for key, _ in rows]))
    keys = [rows[index][0] for index in order.tolist()]
    frequencies = np.array([count for _, count in rows], np.intp)[order]
    forms, tags, lemmas, casings = ([key[field] for key in keys] for field in range(4))

    pairs = list(zip(forms, lemmas, strict=True))
    script_by_pair = {pair: EditScript.from_pair(*pair) for pair in dict.fromkeys(pairs)}
    scripts = list(dict.fromkeys(script_by_pair.values()))
    if public_affixes:
        scripts = public_affixes.select_scripts(scripts)
    id_by_script = {script: script_id for script_id, script in enumerate(scripts)}
    id_by_pair = {}
    encrypted_lemmas: list[str] = []
    for (form, lemma), script in script_by_pair.items():
        if script in id_by_script:
            id_by_pair[form, lemma] = id_by_script[script]
        else:
            id_by_pair[form, lemma] = len(scripts) + len(encrypted_lemmas)
            encrypted_lemmas.append(encrypt_text(lemma, form))

    tag_column = Column.from_texts(tags)
    lemma_keys, form_counts = _count_lemma_forms(forms, tag_column, lemmas, marker)
    return ReadingTable(
        form_index,
        lemma_ids=to_smallest_dtype(np.array([id_by_pair[pair] for pair in pairs], np.intp)),
        tag_ids=to_smallest_dtype(tag_column.ids),
        casings=np.array(casings, np.uint8),
        frequencies=to_smallest_dtype(frequencies),
        tags=tag_column.values,
        scripts=scripts,
        encrypted_lemmas=encrypted_lemmas,
        lemma_keys=lemma_keys,
        form_counts=form_counts,
    )


def merge_reading_tables(new: ReadingTable, old: ReadingTable) -> ReadingTable:
    """Return `new` with the readings of `old` for each form, tags and casing that `new` lacks."""
    tables = new, old
    forms = np.concatenate(
        [t.form_index.forms.keys.repeat(np.diff(t.form_index.offsets)) for t in tables]
    )
    tags = Column.concatenate([Column(table.tag_ids, table.tags) for table in tables])
    casings = np.concatenate([new.casings, old.casings])
    keys = combine_hashes(forms, tags.ids, casings)
    is_retained = ~np.isin(keys, keys[: len(new.casings)])
    is_retained[: len(new.casings)] = True
    form_index, order = FormIndex.build(forms[is_retained])
    retained = is_retained.nonzero()[0][order]

    scripts = list(dict.fromkeys([*new.scripts, *old.scripts]))
    ciphertexts = list(dict.fromkeys([*new.encrypted_lemmas, *old.encrypted_lemmas]))
    id_by_lemma = {lemma: index for index, lemma in enumerate([*scripts, *ciphertexts])}
    lemma_ids = []
    for table in tables:
        new_ids = [id_by_lemma[lemma] for lemma in [*table.scripts, *table.encrypted_lemmas]]
        lemma_ids.append(np.array(new_ids, np.intp).take(table.lemma_ids))

    # The forms of a lemma may be the same in both tables, so their counts are not added.
    lemma_keys = np.union1d(new.lemma_keys.keys, old.lemma_keys.keys)
    form_counts = np.zeros(len(lemma_keys), np.uint8)
    for table in tables:
        indices = lemma_keys.searchsorted(table.lemma_keys.keys)
        form_counts[indices] = np.maximum(form_counts[indices], table.form_counts)
    return ReadingTable(
        form_index,
        lemma_ids=to_smallest_dtype(np.concatenate(lemma_ids)[retained]),
        tag_ids=to_smallest_dtype(tags.ids[retained]),
        casings=casings[retained],
        frequencies=np.concatenate([new.frequencies, old.frequencies])[retained],
        tags=tags.values,
        scripts=scripts,
        encrypted_lemmas=ciphertexts,
        lemma_keys=FingerprintSet(lemma_keys),
        form_counts=form_counts,
    )


def _count_lemma_forms(
    forms: list[str], tags: Column, lemmas: list[str], marker: str
) -> tuple[FingerprintSet, Array]:
    """Return `ReadingTable.lemma_keys` and `ReadingTable.form_counts` for these readings."""
    keys = hash_texts([to_lemma_key(lemma, marker) for lemma in lemmas])
    categories = hash_texts([parse_tags(value).category for value in tags.values]).take(tags.ids)
    fingerprints = np.stack(
        [
            combine_hashes(keys, LEMMA_KEY),
            combine_hashes(keys, categories),
            combine_hashes(hash_texts(lemmas), LEMMA_SPELLING),
        ]
    )
    _, distinct = find_unique(combine_hashes(fingerprints, hash_texts(forms)).ravel())
    unique_fingerprints, counts = np.unique(fingerprints.ravel()[distinct], return_counts=True)
    form_counts = np.pad(np.minimum(counts, _MAX_FORM_COUNT), (0, 1)).astype(np.uint8)
    return FingerprintSet.build(unique_fingerprints)[0], form_counts
