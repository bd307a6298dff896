"""Labels that join the values of several columns, such as `NOUN+Case=Nom`.

One component is stored verbatim and may contain `+`: XPOS if it is present, and otherwise the
last. In the other components `+` is written as `&plus;`, and an `&` that would be read as the
start of that escape sequence as `&amp;`. Every other value is stored unchanged.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays.unique import find_unique
from tagger.corpus.column import Column
from tagger.formats.schema.input_schema import LABEL_JOINER, InputSchema

_ESCAPED_JOINER = "&plus;"
_AMBIGUOUS_AMPERSAND = re.compile(r"&(?=(?:amp;)*plus;)")
_ESCAPED_AMPERSAND = re.compile(r"&amp;(?=(?:amp;)*plus;)")
_MISSING_VALUE = "_"


class LabelJoiner(NamedTuple):
    """Converts between a joined label and the values of its columns."""

    component_count: int
    verbatim_index: int  # the component that is not escaped

    @classmethod
    def for_columns(
        cls, columns: Sequence[int], names: Sequence[str], model_schema: InputSchema | None = None
    ) -> LabelJoiner:
        """Create the joiner for `columns` of a table whose columns have `names`, if any.

        A model that joins the same number of columns takes precedence, since its labels are fixed.
        """
        if model_schema and len(model_schema.labels) == len(columns):
            columns, names = model_schema.labels, model_schema.names
        xpos_indices = (i for i, column in enumerate(columns) if names and names[column] == "XPOS")
        return cls(len(columns), next(xpos_indices, len(columns) - 1))

    def join(self, values: Sequence[str], model_labels: Collection[str] = ()) -> str:
        """Join `values` into one label; unescaped if only that form is in `model_labels`."""
        label = LABEL_JOINER.join(
            value if index == self.verbatim_index else _escape(value)
            for index, value in enumerate(values)
        )
        unescaped_label = LABEL_JOINER.join(values)
        if label not in model_labels and unescaped_label in model_labels:
            return unescaped_label
        return label

    def join_columns(self, components: Sequence[Column], model_labels: Collection[str]) -> Column:
        """Join one column for each component into a column of labels, as `join` does."""
        ids = components[0].ids
        for component in components[1:]:
            pair_ids = ids.astype(np.int64) * len(component.values) + component.ids
            ids, representatives = find_unique(pair_ids)
        values = [component.take(representatives).to_list() for component in components]
        return Column(ids, [self.join(row, model_labels) for row in zip(*values, strict=True)])

    def split(self, label: str) -> list[str]:
        """Split `label` into `component_count` values, padding a shorter label with `_`."""
        components = label.split(LABEL_JOINER)
        components += [_MISSING_VALUE] * (self.component_count - len(components))
        start = self.verbatim_index
        stop = start + 1 + len(components) - self.component_count
        return [
            *map(_unescape, components[:start]),
            LABEL_JOINER.join(components[start:stop]),
            *map(_unescape, components[stop:]),
        ]

    def split_column(self, labels: Column) -> list[Column]:
        """Split a column of joined labels into one column for each component."""
        rows = [self.split(label) for label in labels.values]
        return [labels.rename_values(row[i] for row in rows) for i in range(self.component_count)]


def _escape(value: str) -> str:
    return _AMBIGUOUS_AMPERSAND.sub("&amp;", value).replace(LABEL_JOINER, _ESCAPED_JOINER)


def _unescape(value: str) -> str:
    return _ESCAPED_AMPERSAND.sub("&", value.replace(_ESCAPED_JOINER, LABEL_JOINER))
