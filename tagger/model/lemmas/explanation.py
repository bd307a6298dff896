"""Why a lemmatizer chose a lemma, and a summary of what it has learned."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.labels.edit_scripts import fold_case
from tagger.model.lemmas.candidates import NO_SCRIPT
from tagger.model.lemmas.key_features import KeyChoice
from tagger.model.lemmas.lemmatizer import (
    Lemmatizer,
    calibrate_probabilities,
    select_exact_readings,
)


class LemmaCandidate(NamedTuple):
    """A lemma that was considered for a word."""

    lemma: str
    probability: float
    source: str  # a count in the training data, an edit script, or a listed reading
    contributions: dict[str, float]  # the score of each kind of feature; empty for a seen word


def explain_lemma(
    lemmatizer: Lemmatizer, form: str, tags: str, count: int = 5
) -> list[LemmaCandidate]:
    """Return up to `count` lemmas of `form` with `tags`. The first is the prediction."""
    (readings,) = lemmatizer.tables[0].find_readings([fold_case(form)])
    if matches := select_exact_readings(readings, form, tags):
        total = sum(reading.frequency for reading in matches)
        return [
            LemmaCandidate(
                reading.lemma,
                reading.frequency / (total + lemmatizer.novelty),
                f"{reading.frequency} of {total} in the training data",
                {},
            )
            for reading in matches[:count]
        ]

    queries = lemmatizer.build_queries([form], [tags])
    choice = KeyChoice(queries, lemmatizer.script_index, lemmatizer.tables, lemmatizer.marker)
    blocks = list(choice.iter_features())
    probabilities = lemmatizer.key_ranker.compute_probabilities(blocks, choice.counts)
    scores: dict[str, Array] = defaultdict(lambda: np.zeros(len(probabilities)))
    for block in blocks:
        scores[block.name] += lemmatizer.key_ranker.score_block(block, len(probabilities))
    best = (-probabilities).argsort(kind="stable")[:count]
    lemmas, spelling_probabilities = lemmatizer.restore_spelling(
        lemmatizer.build_queries([form] * len(best), [tags] * len(best)),
        choice.candidates.get_texts(best),
    )
    probabilities[best] = calibrate_probabilities(probabilities[best] * spelling_probabilities)
    candidates = []
    for index, lemma in zip(best.tolist(), lemmas, strict=True):
        script_id = choice.candidates.script_ids[index]
        source = "a listed reading of the form"
        if script_id != NO_SCRIPT:
            source = f"script {lemmatizer.scripts[script_id].describe()}"
        contributions = {name: values.item(index) for name, values in scores.items()}
        candidates.append(LemmaCandidate(lemma, probabilities.item(index), source, contributions))
    return candidates


def summarize_lemmatizer(lemmatizer: Lemmatizer, script_count: int = 10) -> dict[str, Any]:
    """Return the sizes of `lemmatizer` and its most frequent scripts, as JSON values."""
    dictionary, *lexicons = lemmatizer.tables
    rankers = lemmatizer.key_ranker, lemmatizer.boundary_ranker, lemmatizer.case_ranker
    return {
        "forms": dictionary.form_index.form_count,
        "readings": len(dictionary.lemma_ids),
        "lexicon_forms": sum(lexicon.form_index.form_count for lexicon in lexicons),
        "scripts": len(lemmatizer.scripts),
        "weights": sum(len(ranker.weights) - 1 for ranker in rankers),
        "marker": lemmatizer.marker or None,
        "frequent_scripts": [script.describe() for script in lemmatizer.scripts[:script_count]],
    }
