"""Matching the columns of a lexicon to the layers of the training data."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.formats.lexicon_file import LexiconTable
from tagger.formats.schema.input_schema import InputSchema
from tagger.formats.tabular.joined_labels import LabelJoiner
from tagger.labels.components import split_components
from tagger.labels.edit_scripts import fold_case
from tagger.labels.lemmas import is_missing_lemma
from tagger.model.lemmas.layer import join_tag_columns
from tagger.training.lemmas.tables import Entry

_MISSING_VALUE = "_"
_MIN_KNOWN_FRACTION = 0.5  # of the values of a column that is matched by its values
_MIN_NAMED_KNOWN_FRACTION = 0.05  # likewise, for a column that is matched by its name
# How many more training words than the forms another column may have: a factor, plus a constant.
_MAX_WORD_RATIO = 1.5
_MAX_EXTRA_WORDS = 10
_LEMMA_SAMPLE_SIZE = 2000
_MIN_RELATED_FRACTION = 0.5  # of the values of a lemma column, which resemble their forms
_SHARED_LENGTH = 3  # a lemma resembles a form that has its first characters


class LayerLexicon(NamedTuple):
    """The readings of a lexicon for one layer of tags."""

    forms: Column  # [readings]
    joiner: LabelJoiner  # splits the layer's labels into fields
    fields: dict[int, Column]  # [readings] for the index of each field that the lexicon has
    column_names: list[str]  # in the lexicon, of `fields`

    @property
    def is_complete(self) -> bool:
        """Whether the lexicon has every field of the labels."""
        return len(self.fields) == self.joiner.component_count

    def project_label(self, label: str) -> tuple[str, ...]:
        """Return the values of `label` in the fields that the lexicon has."""
        values = self.joiner.split(label)
        return tuple(values[index] for index in self.fields)


def validate_form_column(table: LexiconTable, words: Sequence[str]) -> None:
    """Reject `table` if another column has far more of the training `words` than its forms have."""
    known_words = set(words)
    form_count = len(known_words.intersection(table.forms.values))
    for name, column in table.columns.items():
        count = len(known_words.intersection(column.values))
        has_more_values = len(column.values) > len(table.forms.values)
        if has_more_values and count > _MAX_WORD_RATIO * form_count + _MAX_EXTRA_WORDS:
            raise TaggerError(
                f"{table.name}: {name} has {count:,} of the training words, but the column of forms"
                f" has {form_count:,}; put the form first, or add a header like LEMMA, FORM, UPOS"
            )


def match_tag_layer(
    table: LexiconTable, schema: InputSchema, labels: Sequence[str]
) -> LayerLexicon | None:
    """Find a column of `table` for each field of a layer, or return None if no field has one."""
    joiner = LabelJoiner.for_columns(schema.labels or (0,), schema.names if schema.labels else ())
    fields, column_names = {}, []
    for index, values in enumerate(zip(*map(joiner.split, labels), strict=True)):
        name = schema.names[schema.labels[index]] if schema.names and schema.labels else None
        if column_name := _find_tag_column(table, name, set(values)):
            fields[index] = _normalize_feature_order(table.columns[column_name], values)
            column_names.append(column_name)
    return LayerLexicon(table.forms, joiner, fields, column_names) if fields else None


def find_lemma_column(
    table: LexiconTable, layer_name: str, tag_columns: Sequence[str]
) -> str | None:
    """Return the name of the column of `table` that has lemmas. It is none of `tag_columns`."""
    names = [name for name in table.columns if name not in tag_columns]
    for name in names:
        if name.lower() in ("lemma", layer_name.lower()):
            return name
    sample = slice(None, None, 1 + len(table.forms.ids) // _LEMMA_SAMPLE_SIZE)
    forms = list(map(fold_case, table.forms.take(sample).to_list()))

    def compute_related_fraction(name: str) -> float:
        pairs = zip(forms, table.columns[name].take(sample).to_list(), strict=True)
        is_related = [
            fold_case(lemma)[:_SHARED_LENGTH] in form
            for form, lemma in pairs
            if not is_missing_lemma(form, lemma)
        ]
        return sum(is_related) / max(1, len(is_related))

    fractions = {name: compute_related_fraction(name) for name in names}
    return _select_best(fractions, _MIN_RELATED_FRACTION)


def list_lemma_entries(
    table: LexiconTable, lemma_column: str, tag_columns: Sequence[str]
) -> list[Entry]:
    """Return the readings of `table` that have a lemma, with their values in `tag_columns`."""
    tags = join_tag_columns([table.forms, *(table.columns[name] for name in tag_columns)])
    lemmas = table.columns[lemma_column]
    entries = map(Entry, table.forms.to_list(), tags.to_list(), lemmas.to_list())
    return [entry for entry in entries if not is_missing_lemma(entry.form, entry.lemma)]


def _find_tag_column(table: LexiconTable, field_name: str | None, values: set[str]) -> str | None:
    """Return the column that is named `field_name`, or else that has most of its values."""
    fractions = {
        name: _compute_known_fraction(column, values) for name, column in table.columns.items()
    }
    for name, fraction in fractions.items():
        if field_name and name.lower() == field_name.lower():
            examples = [value for value in table.columns[name].values if value != _MISSING_VALUE]
            if not examples or values == {_MISSING_VALUE}:
                return None
            if fraction < _MIN_NAMED_KNOWN_FRACTION:
                raise TaggerError(
                    f"{table.name}: the column {name} has values such as {examples[0]!r}, but the"
                    f" training data has values such as {min(values - {_MISSING_VALUE})!r};"
                    " convert the column to that tag set, or remove it"
                )
            return name
    return _select_best(fractions, _MIN_KNOWN_FRACTION)


def _compute_known_fraction(column: Column, values: set[str]) -> float:
    """Return the fraction of the readings whose value is in `values`, or is made of their parts."""
    known_parts = set[str]().union(*map(split_components, values))
    scores = [
        1 if value in values else 0.9 * (split_components(value) <= known_parts)
        for value in column.values
    ]
    counts = column.count_ids() * np.array([value != _MISSING_VALUE for value in column.values])
    return float(counts @ scores) / max(1, counts.sum())


def _normalize_feature_order(column: Column, values: Sequence[str]) -> Column:
    """Write a value such as `Number=Sing|Case=Nom` as it is in `values`, if they have it."""
    value_by_features = {frozenset(value.split("|")): value for value in values if "=" in value}
    return column.rename_values(
        value_by_features.get(frozenset(value.split("|")), value) for value in column.values
    )


def _select_best(fractions: Mapping[str, float], minimum: float) -> str | None:
    best_name = max(fractions, key=fractions.__getitem__, default=None)
    return best_name if best_name and fractions[best_name] >= minimum else None
