"""A corpus in a padded layout, in which `%x[offset, view]` is one array lookup for all tokens.

Sentences are concatenated along one axis of *positions*, each with `plan.max_offset` positions of
padding on both sides.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from tagger.arrays import Array
from tagger.arrays.caching import cache_by_length
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.arrays.strings import StringArray, compute_affix_bounds
from tagger.arrays.unique import find_unique, find_unique_tuples
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.features.fingerprints import HashedSubstrings
from tagger.features.templates.filters import CONTEXT_FILTERS, VALUE_FILTERS, FilterContext
from tagger.features.templates.syntax import ColumnView, TemplateLine
from tagger.features.templates.view_plan import ViewPlan

MAX_FEATURE_VALUE = 1e9  # products and sums of such values do not overflow float32

type _Macros = tuple[tuple[int, ColumnView], ...]  # (offset, view), by increasing offset from 0


class PaddedViews:
    """The substring that each view of a plan has at each position of a corpus.

    `substrings` has the constants and then, for each view, the padding strings and its values.
    """

    def __init__(self, plan: ViewPlan, corpus: Corpus) -> None:
        self.plan = plan
        self.corpus = corpus
        ids, values = _apply_filters(plan, corpus)
        self.materialized = [values[step] for step in plan.materialized_steps]
        padding_count = len(plan.padding)
        view_sizes = [padding_count + len(values[step]) for step in plan.source_step_by_view]
        self._view_offsets = list(accumulate(view_sizes, initial=len(plan.constant_ids)))
        self._view_offset_array = np.array(self._view_offsets)
        self.substrings = HashedSubstrings.from_slices(self._build_strings())

        self.token_positions, padding_ids = _compute_padded_layout(corpus.lengths, plan.max_offset)
        # [sources, positions]: the padding strings have the lowest ids, and the values follow.
        self._source_ids = padding_ids[None].repeat(len(plan.source_indices), axis=0)
        for source_index, step in enumerate(plan.source_steps):
            self._source_ids[source_index][self.token_positions] = ids[step]
        self._source_ids += padding_count
        self._unique_tuples: dict[_Macros, tuple[Array, Array]] = {}
        self._unique_values: dict[int, tuple[Array, int]] = {}
        if plan.value_view_indices:
            self._numeric_values = self._parse_numeric_views(plan.value_view_indices)

    def get_value_slice(self, view_index: int) -> slice:
        """Return the range of `substrings` that has the view's values, without its padding."""
        start = self._view_offsets[view_index] + len(self.plan.padding)
        return slice(start, self._view_offsets[view_index + 1])

    def gather_substring_ids(
        self, view_indices: Array | int, offsets: Array | int, positions: Array
    ) -> Array:
        """Return the [macros, positions] substring ids of [macros, 1] `view_indices` and `offsets`.

        For a scalar view index and offset, the result is [positions].
        """
        row_starts = self.plan.source_by_view[view_indices] * self._source_ids.shape[1] + offsets
        substring_ids = self._source_ids.take(row_starts + positions)
        substring_ids += self._view_offset_array[view_indices]
        return substring_ids

    def find_unique_tuples(self, macros: _Macros) -> tuple[Array, Array]:
        """Find the distinct tuples of the values of `macros`.

        Returns the tuple id at each position, and a representative position for each id.
        """
        if macros not in self._unique_tuples:
            ids, representatives = self._compute_unique_tuples(macros)
            self._unique_tuples[macros] = ids.astype(np.int32), representatives
        return self._unique_tuples[macros]

    def compute_values(self, line: TemplateLine, positions: Array) -> Array:
        """Multiply the line's %v macros at `positions`. A macro outside the sentence gives NaN."""
        product = np.ones(len(positions))
        for offset, view in line.value_macros:
            view_index = self.plan.view_indices[view]
            substring_ids = self.gather_substring_ids(view_index, offset, positions)
            product *= self._numeric_values[substring_ids]
        return product

    def _build_strings(self) -> StringArray:
        """Encode the constants and materialized views, and slice the affix views from them."""
        plan = self.plan
        texts = list(plan.constant_ids)
        for values in self.materialized:
            texts += plan.padding
            texts += values
        strings = StringArray.from_texts(texts)
        if not plan.affix_groups:
            return strings
        padding_count = len(plan.padding)
        stops = strings.starts + strings.lengths
        start_arrays, stop_arrays = [strings.starts], [stops]
        for base_index, suffix_lengths, prefix_lengths in plan.affix_groups:
            base = slice(*self._view_offsets[base_index : base_index + 2])
            base_starts, base_stops = strings.starts[base], stops[base]
            affix_starts, affix_stops = compute_affix_bounds(
                texts[base], base_starts, base_stops, suffix_lengths, prefix_lengths
            )
            # Filters do not apply to padding.
            affix_starts[:, :padding_count] = base_starts[:padding_count]
            affix_stops[:, :padding_count] = base_stops[:padding_count]
            start_arrays.append(affix_starts.ravel())
            stop_arrays.append(affix_stops.ravel())
        all_starts = np.concatenate(start_arrays)
        return StringArray(strings.buffer, all_starts, np.concatenate(stop_arrays) - all_starts)

    def _compute_unique_tuples(self, macros: _Macros) -> tuple[Array, Array]:
        max_offset, last_view = macros[-1]
        if len(macros) == 1:  # the view is a source, whose values already have ids
            ids = self._source_ids[self.plan.source_indices[last_view]]
            representatives = np.zeros(ids.max() + 1, np.intp)
            representatives[ids] = np.arange(len(ids))
            return ids, representatives
        position_count = self._source_ids.shape[1] - max_offset
        columns = []
        for offset, view in macros:
            ids, id_count = self._find_unique_values(self.plan.view_indices[view])
            columns.append((ids[offset : offset + position_count], id_count))
        return find_unique_tuples(columns)

    def _find_unique_values(self, view_index: int) -> tuple[Array, int]:
        """Return [positions] ids that are equal where the view's strings are, and the id count."""
        if view_index not in self._unique_values:
            start, stop = self._view_offsets[view_index : view_index + 2]
            keys = self.substrings.fingerprints[start:stop].copy()
            keys[: len(self.plan.padding)] += np.uint64(1)  # differs from a token such as "_B-1"
            unique_ids, representatives = find_unique(keys)
            source_index = self.plan.source_by_view[view_index]
            ids = unique_ids.take(self._source_ids[source_index])
            self._unique_values[view_index] = ids, len(representatives)
        return self._unique_values[view_index]

    def _parse_numeric_views(self, view_indices: Sequence[int]) -> Array:
        """Return [substrings]: the values of those views as floats, and NaN elsewhere."""
        numeric_values = np.full(len(self.substrings.shifts), np.nan)
        for view_index in view_indices:
            texts = self.materialized[view_index]
            parsed_values = np.array([_parse_float(text) for text in texts])
            is_valid = abs(parsed_values) <= MAX_FEATURE_VALUE
            value_slice = self.get_value_slice(view_index)
            ids = self.gather_substring_ids(view_index, 0, self.token_positions) - value_slice.start
            if not is_valid[ids].all():
                token = int(is_valid[ids].argmin())
                text = texts[ids[token]]
                raise TaggerError(
                    f"{self.corpus.format_location(token)}: the template reads {text[:40]!r} "
                    f"as a number; write it as -0.25 or 3e2, within ±{MAX_FEATURE_VALUE:.0e}"
                )
            numeric_values[value_slice] = np.where(is_valid, parsed_values, 0)
        return numeric_values


@cache_by_length
def _compute_padded_layout(lengths: Array, max_offset: int) -> tuple[Array, Array]:
    """Return each token's position, and [positions] padding ids from -2 * `max_offset` to -1."""
    offsets = compute_offsets(lengths + 2 * max_offset)
    left_positions = offsets[:-1, None] + np.arange(max_offset)
    right_positions = offsets[1:, None] + np.arange(-max_offset, 0)
    padding_ids = np.zeros(offsets[-1], np.intp)
    padding_ids[left_positions] = np.arange(-2 * max_offset, -max_offset)
    padding_ids[right_positions] = np.arange(-max_offset, 0)
    return concatenate_ranges(offsets[:-1] + max_offset, lengths), padding_ids


def _apply_filters(plan: ViewPlan, corpus: Corpus) -> tuple[list[Array], list[list[str]]]:
    """Return the ids and the values after each of `plan.steps`. The values may have duplicates."""
    context = FilterContext(corpus)
    column_by_step: dict[int, Column] = {}
    ids: list[Array] = []
    values: list[list[str]] = []
    for input_index, name, argument in plan.steps:
        if name is None:
            column = corpus.columns[input_index]
        elif name in VALUE_FILTERS:
            ids.append(ids[input_index])
            values.append(VALUE_FILTERS[name].apply(values[input_index], argument))
            continue
        else:
            if input_index not in column_by_step:  # `context` caches by the identity of a Column
                column_by_step[input_index] = Column(ids[input_index], values[input_index])
            column = CONTEXT_FILTERS[name].apply(column_by_step[input_index], context, argument)
        ids.append(column.ids)
        values.append(column.values)
    return ids, values


def _parse_float(text: str) -> float:
    """Parse a number, or return NaN if `text` is not one."""
    try:
        return float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan
