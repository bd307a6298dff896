"""The corpus-independent part of template expansion: which views to compute, and in what order."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.features.templates.syntax import ColumnView
from tagger.features.templates.template import Template

_UNLIMITED_LENGTH = 1 << 40  # in characters; longer than any string


class FilterStep(NamedTuple):
    """One step in the computation of the views: read a column, or filter an earlier result."""

    input_index: int  # an earlier step, or a column of the corpus if `filter_name` is None
    filter_name: str | None
    argument: Any


class AffixGroup(NamedTuple):
    """Views that are `value[-suffix_length:][:prefix_length]` of one materialized view."""

    base_view_index: int
    suffix_lengths: Array  # [affix views, 1]
    prefix_lengths: Array  # [affix views, 1]


class _Affix(NamedTuple):
    """A view, decomposed as `base[-suffix_length:][:prefix_length]`."""

    base: ColumnView
    suffix_length: int
    prefix_length: int

    @classmethod
    def from_view(cls, view: ColumnView) -> _Affix:
        """Split a trailing `suffix`, `prefix` or `suffix|prefix` off `view`."""
        lengths = {"prefix": _UNLIMITED_LENGTH, "suffix": _UNLIMITED_LENGTH}
        for name in lengths:
            if view.filters and view.filters[-1].name == name:
                lengths[name] = view.filters[-1].argument
                view = view.parent
        return cls(view, lengths["suffix"], lengths["prefix"])


class ViewPlan:
    """The views, sources and constants of a template, with their indices. Built once per template.

    A view that ends in `suffix`, `prefix` or both is not *materialized* as Python strings if only
    %x reads it: its values are slices of the bytes of the view without those filters. In
    `view_indices`, these *affix views* follow the materialized ones.
    """

    def __init__(self, template: Template) -> None:
        self.template = template
        lines = template.lines
        macros = [macro for line in lines for macro in line.all_macros]
        self.max_offset = max((abs(macro.offset) for macro in macros), default=0)
        offsets = range(-self.max_offset, self.max_offset + 1)
        self.padding = [f"_B{offset:+}" for offset in offsets if offset]
        constants = [text for line in lines for text in line.constants]
        self.constant_ids = _assign_indices(["", *constants])

        referenced_views = _assign_indices(macro.view for macro in macros)
        numeric_views = {macro.view for line in lines for macro in line.numeric_macros}
        affixes_by_base = _group_affix_views(referenced_views, numeric_views)
        affix_views = [view for views in affixes_by_base.values() for view in views]
        other_views = [view for view in referenced_views if view not in affix_views]
        materialized_views = _assign_indices([*other_views, *affixes_by_base])
        self.view_indices = _assign_indices([*materialized_views, *affix_views])
        self.affix_groups = [
            _build_affix_group(materialized_views[base], views)
            for base, views in affixes_by_base.items()
        ]
        value_views = {macro.view for line in lines for macro in line.value_macros}
        self.value_view_indices = sorted(self.view_indices[view] for view in value_views)

        sources = [view.source for view in self.view_indices]
        self.source_indices = _assign_indices(sources)
        self.source_by_view = np.array([self.source_indices[view] for view in sources], np.intp)

        # Every view that must be computed, each after its parent.
        step_indices = _assign_indices(
            ColumnView(view.column, view.filters[:filter_count])
            for view in materialized_views
            for filter_count in range(len(view.filters) + 1)
        )
        self.steps = [self._build_step(view, step_indices[view.parent]) for view in step_indices]
        self.materialized_steps = [step_indices[view] for view in materialized_views]
        self.source_steps = [step_indices[source] for source in self.source_indices]
        # A view has as many values as its source.
        self.source_step_by_view = [step_indices[source] for source in sources]

    def _build_step(self, view: ColumnView, parent_step: int) -> FilterStep:
        if not view.filters:
            return FilterStep(view.column, None, None)
        last_filter = view.filters[-1]
        return FilterStep(parent_step, last_filter.name, self.template.arguments[last_filter])


def _group_affix_views(
    views: Iterable[ColumnView], numeric_views: set[ColumnView]
) -> dict[ColumnView, list[ColumnView]]:
    """Map each base view to those of its affixes among `views` that need no materialization."""
    bases = {view: _Affix.from_view(view).base for view in views}
    base_by_affix = {view: base for view, base in bases.items() if base != view}
    materialized_views = numeric_views.union(base_by_affix.values())
    affixes_by_base: dict[ColumnView, list[ColumnView]] = {}
    for view, base in base_by_affix.items():
        if view not in materialized_views:
            affixes_by_base.setdefault(base, []).append(view)
    return affixes_by_base


def _build_affix_group(base_view_index: int, views: list[ColumnView]) -> AffixGroup:
    affixes = list(map(_Affix.from_view, views))
    suffix_lengths = np.array([[affix.suffix_length] for affix in affixes])
    prefix_lengths = np.array([[affix.prefix_length] for affix in affixes])
    return AffixGroup(base_view_index, suffix_lengths, prefix_lengths)


def _assign_indices[T: Hashable](items: Iterable[T]) -> dict[T, int]:
    """Map each distinct item to its index in order of first occurrence."""
    return {item: index for index, item in enumerate(dict.fromkeys(items))}
