"""Fitting a lemmatizer."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.labels.edit_scripts import EditScript, fold_case
from tagger.labels.lemmas import is_missing_lemma
from tagger.model.lemmas.candidates import ScriptIndex
from tagger.model.lemmas.hashing import hash_texts
from tagger.model.lemmas.key_features import KeyChoice
from tagger.model.lemmas.lemmatizer import Lemmatizer
from tagger.model.lemmas.spelling import to_lemma_key
from tagger.model.lemmas.spelling_features import BoundaryChoice, CaseChoice
from tagger.training.lemmas.examples import iter_example_batches, list_examples
from tagger.training.lemmas.ranker_fitting import Choice, fit_ranker
from tagger.training.lemmas.tables import (
    Entry,
    PublicAffixes,
    build_reading_table,
    merge_reading_tables,
)

_MAX_SCRIPTS = 5000
_MIN_MARKED_LEMMAS = 10
_MIN_MARKER_RATIO = 4  # of the lemmas in which a marker is inserted, to those that copy it
_KEY_L2 = 0.5
_BOUNDARY_L2 = 0.3
_CASE_L2 = 1.0


def count_entries(forms: Column, tags: Column, lemmas: Column) -> dict[Entry, int]:
    """Count the distinct tokens that have a lemma."""
    counts = Counter(zip(forms.to_list(), tags.to_list(), lemmas.to_list(), strict=True))
    return {
        Entry(form, tags, lemma): count
        for (form, tags, lemma), count in counts.items()
        if not is_missing_lemma(form, lemma)
    }


def fit_lemmatizer(
    counts: Mapping[Entry, int],
    public_affixes: PublicAffixes,
    lexicon: Collection[Entry] = (),
    initial: Lemmatizer | None = None,
) -> Lemmatizer:
    """Fit a lemmatizer to the entries in `counts`.

    The result has the words and scripts of `initial` too, and weights that are near its weights.
    """
    marker = initial.marker if initial else _detect_marker(counts)
    tables = [build_reading_table(counts, marker, public_affixes)]
    scripts = _select_scripts(counts, marker, public_affixes)
    if initial:
        tables = [merge_reading_tables(tables[0], initial.tables[0]), *initial.tables[1:]]
        scripts = list(dict.fromkeys([*initial.scripts, *scripts]))
    if lexicon:
        tables[1:] = [build_reading_table(dict.fromkeys(lexicon, 1), marker)]
    script_index = ScriptIndex(scripts)

    key_examples: list[tuple[Choice, Array]] = []
    boundary_examples: list[tuple[Choice, Array]] = []
    case_examples: list[tuple[Choice, Array]] = []
    for queries, gold_lemmas in iter_example_batches(list_examples(counts, tables), tables):
        keys = [to_lemma_key(lemma, marker) for lemma in gold_lemmas]
        key_choice = KeyChoice(queries, script_index, tables, marker)
        candidates = key_choice.candidates
        is_gold = candidates.hashes == hash_texts(keys).take(candidates.query_ids)
        key_examples.append((key_choice, is_gold))
        if marker:
            boundary_choice = BoundaryChoice(queries, keys, tables)
            boundary_examples.append((boundary_choice, _mark_gold_boundaries(gold_lemmas, marker)))
        case_choice = CaseChoice(queries, list(map(fold_case, gold_lemmas)), tables, marker)
        gold_hashes = hash_texts(gold_lemmas).repeat(case_choice.counts)
        case_examples.append((case_choice, hash_texts(case_choice.spellings) == gold_hashes))
    return Lemmatizer(
        tables=tuple(tables),
        scripts=scripts,
        marker=marker,
        key_ranker=fit_ranker(key_examples, _KEY_L2, initial.key_ranker if initial else None),
        boundary_ranker=fit_ranker(
            boundary_examples, _BOUNDARY_L2, initial.boundary_ranker if initial else None
        ),
        case_ranker=fit_ranker(case_examples, _CASE_L2, initial.case_ranker if initial else None),
        novelty=_estimate_novelty(counts),
    )


def _detect_marker(entries: Collection[Entry]) -> str:
    """Return the symbol that lemmas have inside and their forms lack, such as `#`, or ""."""
    inserted = Counter[str]()
    copied = Counter[str]()
    for lemma, form in {entry.lemma: entry.form for entry in entries}.items():
        if not lemma.isalnum():
            for symbol in sorted(set(lemma[1:-1])):
                if symbol.isascii() and not symbol.isalnum():
                    (copied if symbol in form else inserted)[symbol] += 1
    for symbol, count in inserted.most_common():
        if count >= max(_MIN_MARKED_LEMMAS, _MIN_MARKER_RATIO * copied[symbol]):
            return symbol
    return ""


def _select_scripts(
    entries: Collection[Entry], marker: str, public_affixes: PublicAffixes
) -> list[EditScript]:
    """Return the identity, and then the public scripts in descending order of their form counts."""
    pairs = dict.fromkeys(
        (fold_case(entry.form), to_lemma_key(entry.lemma, marker)) for entry in entries
    )
    counts = Counter(EditScript.from_pair(form, key) for form, key in pairs if form != key)
    # A script that removes nothing applies to every word, so one form is too little evidence.
    scripts = [
        script
        for script, count in counts.most_common()
        if count > 1 or script.old_suffix or script.old_prefix
    ]
    return [EditScript(), *public_affixes.select_scripts(scripts)[:_MAX_SCRIPTS]]


def _mark_gold_boundaries(lemmas: Sequence[str], marker: str) -> Array:
    """Return the mask of the gold candidates of the `BoundaryChoice` for the keys of `lemmas`."""
    has_marker = []
    for lemma in lemmas:
        for offset in range(1, len(lemma)):
            if lemma[offset] != marker or offset == len(lemma) - 1:
                has_marker.append(offset > 1 and lemma[offset - 1] == marker)
    is_marked = np.array(has_marker, bool)
    return np.stack([~is_marked, is_marked], axis=1).ravel()


def _estimate_novelty(counts: Mapping[Entry, int]) -> float:
    """Return the odds that the second occurrence of a (form, tags) pair has another lemma."""
    frequencies = defaultdict(list)
    for entry, count in counts.items():
        frequencies[entry.form, entry.tags].append(count)
    patterns = Counter(map(tuple, frequencies.values()))
    return (patterns[1, 1] + 0.1) / (patterns[2,] + 10)
