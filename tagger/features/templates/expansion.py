"""A template compiled to array operations that expand it over a whole corpus.

The affixes and shape of a word depend on one macro, and a POS trigram determines its unigrams and
bigrams. Lines that the same few *key macros* determine form a group, which is expanded, looked up
and summed once per pattern (a distinct tuple of the key macros' values) rather than once per token.
"""

from collections.abc import Sequence

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import Corpus
from tagger.features.dense.source import create_dense_sources
from tagger.features.featurizer import (
    ExpandedDenseGroup,
    ExpandedFeatures,
    ExpandedGroup,
    Featurizer,
)
from tagger.features.fingerprints import FeatureStrings
from tagger.features.groups import ByOrder
from tagger.features.index import FeatureLookup
from tagger.features.templates.padded_views import MAX_FEATURE_VALUE, PaddedViews
from tagger.features.templates.resources import compute_value_scale
from tagger.features.templates.syntax import Macro, TemplateLine
from tagger.features.templates.template import Template
from tagger.features.templates.view_plan import ViewPlan

MIN_TOKENS_TO_GROUP = 400  # for fewer, it is faster to expand all lines at once at each token

type _KeyMacros = tuple[Macro, ...]


class TemplateFeaturizer(Featurizer):
    """Extracts the features that a template describes."""

    name = "template"

    def __init__(self, template: Template, indexes: ByOrder[FeatureLookup] | None = None) -> None:
        super().__init__(template, indexes)
        self._plan = ViewPlan(template)
        self._dense_sources = create_dense_sources(self._plan)
        grouped_unary, ungrouped_unary = self._compile_lines(is_pairwise=False)
        grouped_pairwise, ungrouped_pairwise = self._compile_lines(is_pairwise=True)
        self._grouped = grouped_unary, grouped_pairwise
        self._ungrouped = ungrouped_unary, ungrouped_pairwise

    def extract(
        self, corpus: Corpus, tokens: Array | slice, include_pairwise: bool = True
    ) -> ExpandedFeatures:
        """Expand the template at `tokens`; the `B` lines only if `include_pairwise` is true."""
        views = PaddedViews(self._plan, corpus)
        positions = views.token_positions[tokens]
        use_groups = len(positions) >= MIN_TOKENS_TO_GROUP
        unary_lines, pairwise_lines = self._grouped if use_groups else self._ungrouped
        unary = [lines.expand(views, positions) for lines in unary_lines]
        pairwise = []
        if include_pairwise:
            pairwise = [lines.expand(views, positions) for lines in pairwise_lines]
        dense = []
        for source in self._dense_sources:
            block = source.compute_block(views, tokens)
            dense.append(ExpandedDenseGroup(block, source.feature_names, source.line_indices))
        return ExpandedFeatures(unary, pairwise, dense)

    def _compile_lines(self, is_pairwise: bool) -> tuple[list[_LineGroup], list[_LineGroup]]:
        """Compile the sparse lines of one order twice: grouped by key macros, and all together."""
        lines = self.template.lines
        line_indices = [
            index
            for index, line in enumerate(lines)
            if line.is_pairwise == is_pairwise and not line.dense_macro
        ]
        groups = _group_lines([lines[index] for index in line_indices])
        grouped = [
            _LineGroup(self._plan, key_macros, [line_indices[member] for member in members])
            for key_macros, members in groups.items()
        ]
        has_macros = any(groups)
        ungrouped = [_LineGroup(self._plan, None, line_indices)] if has_macros else grouped
        return grouped, ungrouped


def compute_value_scales(template: Template, corpus: Corpus) -> dict[str, tuple[float, float]]:
    """Compute the center and scale of the values of each line with `%v`, keyed by its text."""
    lines = [line for line in template.lines if line.value_macros]
    views = PaddedViews(ViewPlan(Template(template.name, lines, template.resources)), corpus)
    values_by_line = {
        line.text: views.compute_values(line, views.token_positions) for line in lines
    }
    return {
        text: compute_value_scale(values[~np.isnan(values)])
        for text, values in values_by_line.items()
    }


class _LineGroup:
    """Template lines that are expanded together: per pattern, or per token without `key_macros`."""

    def __init__(
        self, plan: ViewPlan, key_macros: _KeyMacros | None, line_indices: list[int]
    ) -> None:
        self.key_macros = key_macros
        self.line_indices = line_indices
        self.lines: list[TemplateLine] = [plan.template.lines[index] for index in line_indices]
        self.value_scales = plan.template.value_scales
        macros = list(dict.fromkeys(macro for line in self.lines for macro in line.macros))
        self.view_indices = np.array([plan.view_indices[macro.view] for macro in macros], np.intp)[
            :, None
        ]
        self.offsets = np.array([macro.offset for macro in macros], np.intp)[:, None]
        # [slots, lines]: constants and macros alternate, padded with the empty string. A constant
        # is stored as its substring id, and a macro as its negative index in `macros`.
        max_macro_count = max(len(line.macros) for line in self.lines)
        slots = np.zeros((2 * max_macro_count + 1, len(line_indices)), np.intp)
        for line_slots, line in zip(slots.T, self.lines, strict=True):
            constant_ids = [plan.constant_ids[text] for text in line.constants]
            macro_indices = [macros.index(macro) - len(macros) for macro in line.macros]
            line_slots[::2][: len(constant_ids)] = constant_ids
            line_slots[1::2][: len(macro_indices)] = macro_indices
        self.slots = slots[:-1] if max_macro_count and not slots[-1].any() else slots
        self.constant_ids = np.arange(len(plan.constant_ids) if key_macros is None else 1)[:, None]
        self.has_values = any(line.value_macros for line in self.lines)

    def expand(self, views: PaddedViews, positions: Array) -> ExpandedGroup:
        """Expand the lines for the tokens at `positions` of `views`."""
        ids, pattern_positions = self._find_patterns(views, positions)
        substring_ids = self._gather_substring_ids(views, pattern_positions)
        values = None
        if self.has_values:
            values = np.empty((len(self.lines), len(pattern_positions)), np.float32)
            for line_values, line in zip(values, self.lines, strict=True):
                center, scale = self.value_scales.get(line.text, (0, 1))
                raw_values = views.compute_values(line, pattern_positions)
                scaled = np.nan_to_num((raw_values - center) / scale)
                line_values[:] = scaled.clip(-MAX_FEATURE_VALUE, MAX_FEATURE_VALUE)
        return ExpandedGroup(
            ids, FeatureStrings(views.substrings, substring_ids), values, self.line_indices
        )

    def _gather_substring_ids(self, views: PaddedViews, positions: Array) -> Sequence[Array]:
        """Return, for each slot, substring ids that broadcast to [lines, positions]."""
        if len(self.slots) == 1:
            return [self.slots.T.repeat(len(positions), axis=1)]
        constant_count = len(self.constant_ids)
        table = np.empty((constant_count + len(self.view_indices), len(positions)), np.intp)
        table[:constant_count] = self.constant_ids
        table[constant_count:] = views.gather_substring_ids(
            self.view_indices, self.offsets, positions
        )
        if self.key_macros is None:  # for a few tokens, broadcasting costs more than it saves
            return list(table.take(self.slots, axis=0))
        return [
            table.take(slot, axis=0) if index % 2 else slot[:, None]
            for index, slot in enumerate(self.slots)
        ]

    def _find_patterns(self, views: PaddedViews, positions: Array) -> tuple[Array, Array]:
        """Return each token's pattern index, and a representative position for each pattern."""
        if self.key_macros is None:
            return np.arange(len(positions)), positions
        if not self.key_macros:
            return np.zeros(len(positions), np.intp), positions[:1]
        min_offset = self.key_macros[0].offset
        shifted_macros = tuple((offset - min_offset, view) for offset, view in self.key_macros)
        ids, representatives = views.find_unique_tuples(shifted_macros)
        return ids.take(positions + min_offset), representatives - min_offset


def _group_lines(lines: Sequence[TemplateLine]) -> dict[_KeyMacros, list[int]]:
    """Map the key macros of each group, sorted by offset, to the indices of its lines."""
    groups: dict[_KeyMacros, list[int]] = {}
    macros_by_line = [_find_key_macros(line) for line in lines]
    for index in sorted(range(len(lines)), key=lambda index: -len(macros_by_line[index])):
        macros = macros_by_line[index]
        # Words have many distinct values: a larger key would have nearly one pattern per token.
        is_word = len(macros) == 1 and macros[0].view == (0, ())
        supersets = [] if is_word else [key for key in groups if set(macros) <= set(key)]
        groups.setdefault(min(supersets, key=_count_word_macros, default=macros), []).append(index)
    return groups


def _find_key_macros(line: TemplateLine) -> _KeyMacros:
    """Return the macros whose values determine the line's feature, sorted by offset."""
    sources = {Macro(macro.offset, macro.view.source) for macro in line.all_macros}
    macros = sources if len(sources) == 1 else dict.fromkeys(line.all_macros)
    return tuple(sorted(macros, key=lambda macro: macro.offset))


def _count_word_macros(macros: _KeyMacros) -> int:
    """Count the macros that read column 0, as a proxy for the number of patterns."""
    return sum(macro.view.column == 0 for macro in macros)
