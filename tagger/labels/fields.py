"""Field labels: span types without markers, such as `author author title`.

A field is a run of one label, so these labels are spans in the scheme `io`.
"""

import re
from collections.abc import Iterable

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.labels.dialect import LabelDialect, detect_scheme_and_dialect
from tagger.labels.schemes import OUTSIDE

FIELD_SCHEME = "io"
_MAX_FIELD_TYPES = 100  # the model has four labels for each
_MIN_CONTIGUITY = 0.5
_MIN_EXCESS_REPEATS = 10  # the denominator of the contiguity; a smaller one is weak evidence
_MAX_FIELD_FRACTION = 0.5  # of the tokens, for one label
_MAX_WORD_CLASS_FRACTION = 0.5  # of the tokens
# A UD or Penn Treebank tag, alone or joined to other tags, or a feature such as `Case=Nom`.
_WORD_CLASS_PATTERN = (
    r"(ADJ|ADP|ADV|AUX|[CS]?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SYM|VERB"
    r"|CC|CD|DT|IN|JJ|MD|NNP?S?|PRP|RB|VB[DGNPZ]?)(\+|$)|.+=."
)


def has_field_runs(labels: Column, lengths: Array) -> bool:
    """Return whether `labels`, which have no span markers, are fields rather than word classes.

    The tokens of a field are adjacent, whereas those of a word class are spread over the sentence.
    """
    counts = {label: count for label, count in labels.count_values().items() if count}
    if len(counts) > _MAX_FIELD_TYPES:
        return False
    # A dominant label may mark the tokens outside spans, whose runs must not be scored as fields.
    field_counts = [count for label, count in counts.items() if label != OUTSIDE]
    if max(field_counts, default=0) > _MAX_FIELD_FRACTION * len(labels.ids):
        return False
    word_class_count = sum(
        count for label, count in counts.items() if re.match(_WORD_CLASS_PATTERN, label)
    )
    if word_class_count > _MAX_WORD_CLASS_FRACTION * len(labels.ids):
        return False
    return compute_contiguity(labels, lengths) >= _MIN_CONTIGUITY


def compute_contiguity(labels: Column, lengths: Array) -> float:
    """Return 1 if each label forms one run in each sentence, and about 0 for a random order.

    This is (observed - expected) / (maximum - expected) for the number of adjacent equal labels.
    A label with k of a sentence's n tokens has at most k - 1, and k (k - 1) / n in a random order.
    The result is 0 if too few labels repeat within a sentence.
    """
    label_count = len(labels.values)
    sentence_ids = np.arange(len(lengths)).repeat(lengths)
    keys = sentence_ids * label_count + labels.ids
    unique_keys, counts = np.unique(keys, return_counts=True)
    observed = np.count_nonzero(keys[1:] == keys[:-1])
    maximum = len(keys) - len(unique_keys)
    expected = (counts * (counts - 1) / lengths[unique_keys // label_count]).sum()
    if maximum - expected < _MIN_EXCESS_REPEATS:
        return 0.0
    return float((observed - expected) / (maximum - expected))


def detect_field_dialect(labels: Column, lengths: Array) -> LabelDialect:
    """Return the dialect of field labels, with the label that marks tokens outside all fields."""
    outside = OUTSIDE if OUTSIDE in labels.values else None
    _, dialect = detect_scheme_and_dialect(labels, lengths, FIELD_SCHEME, outside)
    return dialect._replace(separator=None)


def group_fields(fields: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Group `(type, text)` pairs by type. Types and texts keep their order in `fields`."""
    texts_by_type: dict[str, list[str]] = {}
    for field_type, text in fields:
        texts_by_type.setdefault(field_type, []).append(text)
    return texts_by_type
