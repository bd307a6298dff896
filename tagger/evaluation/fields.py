"""Scoring of the fields that a label joins, and of its morphological features.

`UFeats`, `AllTags` and `LEMMA` follow the scorer of Universal Dependencies.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.evaluation.match_counts import MatchCounts
from tagger.formats.schema.input_schema import InputSchema
from tagger.formats.tabular.joined_labels import LabelJoiner

MISSING_VALUE = "_"
_FEATURE = re.compile(r"(?:^|[+|])([^\W\d][\w\[\]]*)=([^+|]+)")
_UNIVERSAL_FEATURES = frozenset(
    "PronType NumType Poss Reflex Foreign Abbr Gender Animacy Number Case Definite Degree"  # noqa: SIM905
    " VerbForm Mood Tense Aspect Voice Evident Polarity Person Polite".split()
)


def get_field_names(schema: InputSchema, columns: Iterable[int]) -> tuple[str, ...]:
    """Return the name of each of the label `columns` of `schema`, or else its number."""
    names = schema.names or [""] * schema.width
    return tuple(names[column] or f"column_{column}" for column in columns)


def split_fields(labels: Column, names: Sequence[str]) -> dict[str, Column]:
    """Split `labels`, which join the fields `names`, into a column for each field."""
    joiner = LabelJoiner.for_columns(range(len(names)), names)
    return dict(zip(names, joiner.split_column(labels), strict=True))


def normalize_fields(fields: Mapping[str, Column]) -> dict[str, Column]:
    """Return `fields` with sorted `FEATS`, and with `UFeats`: its universal features only."""
    normalized = dict(fields)
    if features := fields.get("FEATS"):
        sorted_items = [sorted(value.split("|")) for value in features.values]
        normalized["FEATS"] = features.rename_values(map("|".join, sorted_items))
        normalized["UFeats"] = features.rename_values(map(_join_universal_features, sorted_items))
    return normalized


def _join_universal_features(items: list[str]) -> str:
    universal = [item for item in items if item.partition("=")[0] in _UNIVERSAL_FEATURES]
    return "|".join(universal) or MISSING_VALUE


def compare_fields(gold: Mapping[str, Column], predicted: Mapping[str, Column]) -> dict[str, Array]:
    """Return a [tokens] mask of the correct values for each field that both sides have."""
    predicted = normalize_fields(predicted)
    masks = {}
    for name, column in normalize_fields(gold).items():
        if name in predicted:
            masks[name] = mark_equal_values(column, predicted[name])
    if "LEMMA" in masks:
        masks["LEMMA"] |= mark_missing_values(gold["LEMMA"])
    if masks.keys() >= {"UPOS", "XPOS", "UFeats"}:
        masks["AllTags"] = masks["UPOS"] & masks["XPOS"] & masks["UFeats"]
    return masks


def mark_equal_values(first: Column, second: Column) -> Array:
    """Return a [tokens] mask of the tokens with the same value in both columns."""
    first_ids, second_ids = Column.concatenate([first, second]).ids.reshape(2, len(first.ids))
    return first_ids == second_ids


def mark_missing_values(column: Column) -> Array:
    """Return a [tokens] mask of the tokens whose value is `_`."""
    return np.array([value == MISSING_VALUE for value in column.values], bool)[column.ids]


def extract_features(labels: list[str], names: Sequence[str]) -> dict[str, Column]:
    """Return each `Name=Value` feature as a [labels] column, with `_` where a label lacks it.

    If the labels join the fields `names` and one of them is `FEATS`, only that field is read.
    """
    if "FEATS" in names:
        labels = split_fields(Column.from_texts(labels), names)["FEATS"].to_list()
    rows = [dict(_FEATURE.findall(label)) for label in labels]
    return {
        name: Column.from_texts(row.get(name, MISSING_VALUE) for row in rows)
        for name in sorted(set().union(*rows))
    }


def count_feature(
    feature: Column, gold_ids: Array, predicted_ids: Array
) -> tuple[MatchCounts, int]:
    """Count the tokens that have a [labels] `feature`, and the tokens where its values differ."""
    has_feature = ~mark_missing_values(feature)
    is_gold = has_feature[gold_ids]
    is_equal = feature.ids[gold_ids] == feature.ids[predicted_ids]
    masks = (is_gold, has_feature[predicted_ids], is_gold & is_equal)
    return MatchCounts(*(int(mask.sum()) for mask in masks)), int((~is_equal).sum())


def serialize_field_accuracies(masks: Mapping[str, Array]) -> dict[str, dict[str, float]]:
    """Serialize the accuracy and the error count of each mask of `compare_fields`."""
    return {
        name: {"accuracy": int(mask.sum()) / max(len(mask), 1), "errors": int((~mask).sum())}
        for name, mask in masks.items()
    }
