"""Feature extraction that several layers share.

The template lines that all layers have in common are expanded and hashed once for each batch, and
each layer expands only its other lines. The features are those of the whole template.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import NamedTuple, override

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import Corpus
from tagger.features.featurizer import (
    ExpandedDenseGroup,
    ExpandedFeatures,
    ExpandedGroup,
    Featurizer,
)
from tagger.features.fingerprints import FeatureStrings
from tagger.features.groups import ByOrder
from tagger.features.index import FeatureLookup
from tagger.features.templates.expansion import MIN_TOKENS_TO_GROUP, TemplateFeaturizer
from tagger.features.templates.resources import DICTIONARY, FREQUENCIES
from tagger.features.templates.syntax import TemplateLine
from tagger.features.templates.template import Template

_RESOURCE_BY_FILTER_KIND = {"dictionary": DICTIONARY, "frequencies": FREQUENCIES}

# The latest expansion of each `_CommonLines`; None outside `cache_common_features`.
_expansions: ContextVar[dict[_CommonLines, _Expansion] | None] = ContextVar(
    "expansions", default=None
)


@contextmanager
def cache_common_features() -> Iterator[None]:
    """Let the sharing featurizers in the enclosed code reuse each other's features."""
    with _expansions.set({}):
        yield


def build_sharing_featurizers(
    featurizers: Sequence[Featurizer], input_count: int
) -> list[Featurizer]:
    """Return equivalent featurizers that share the lines on the first `input_count` columns.

    A featurizer that reads none of those columns is left out, since it has nothing to share.
    """
    indices_by_featurizer = {
        featurizer: index_by_key
        for featurizer in featurizers
        if (index_by_key := _index_lines(featurizer.template, input_count))
    }
    if len(indices_by_featurizer) < 2:
        return list(featurizers)
    first, first_indices = next(iter(indices_by_featurizer.items()))
    all_indices = indices_by_featurizer.values()
    keys = [key for key in first_indices if all(key in indices for indices in all_indices)]
    if not keys:
        return list(featurizers)
    common_lines = _CommonLines(first.template, [first_indices[key] for key in keys])
    sharing: dict[Featurizer, Featurizer] = {
        featurizer: _SharingFeaturizer(featurizer, common_lines, [indices[key] for key in keys])
        for featurizer, indices in indices_by_featurizer.items()
    }
    return [sharing.get(featurizer, featurizer) for featurizer in featurizers]


def _index_lines(template: Template, input_count: int) -> dict[Hashable, int]:
    """Map a key that determines a line's features to its index, for each line that is shareable."""
    return {
        (line.text, *_list_resources(template, line)): index
        for index, line in enumerate(template.lines)
        if line.macros and line.max_column < input_count
        if not (line.is_pairwise or line.numeric_macros)
    }


def _list_resources(template: Template, line: TemplateLine) -> Iterator[str | None]:
    """Yield, for each filter of `line`, the text of the resource that it reads, if any."""
    for macro in line.macros:
        for view_filter in macro.view.filters:
            name = _RESOURCE_BY_FILTER_KIND.get(view_filter.kind or "", view_filter.argument)
            yield template.resources.get(name)


class _HashedStrings(FeatureStrings):
    """Feature strings that compute their fingerprints once."""

    @cached_property
    def _fingerprints(self) -> Array:
        return FeatureStrings.compute_fingerprints(self)

    @override
    def compute_fingerprints(self) -> Array:
        return self._fingerprints


class _Expansion(NamedTuple):
    """The features of the common lines at `tokens` of `corpus`."""

    corpus: Corpus
    tokens: Array | slice
    groups: list[ExpandedGroup]

    def matches(self, corpus: Corpus, tokens: Array | slice) -> bool:
        """Return whether `corpus` and `tokens` have the same content as this expansion's."""
        return (
            np.array_equal(self.corpus.lengths, corpus.lengths)
            and np.array_equal(self.corpus.get_document_ids(), corpus.get_document_ids())
            and np.array_equal(np.asarray(self.tokens), np.asarray(tokens))
            and all(
                cached.values == column.values and np.array_equal(cached.ids, column.ids)
                for cached, column in zip(self.corpus.columns, corpus.columns, strict=True)
            )
        )


class _CommonLines:
    """The lines `line_indices` of a template, which other templates have too."""

    def __init__(self, template: Template, line_indices: Sequence[int]) -> None:
        self._template = template
        self._line_indices = line_indices

    @cached_property
    def _featurizer(self) -> TemplateFeaturizer:
        return TemplateFeaturizer(self._template.select_lines(self._line_indices))

    def expand(
        self, corpus: Corpus, tokens: Array | slice, cache: dict[_CommonLines, _Expansion]
    ) -> list[ExpandedGroup]:
        """Return the features at `tokens`, from `cache` if it has them."""
        corpus = corpus.with_columns(corpus.columns[: self._featurizer.template.column_count])
        expansion = cache.get(self)
        if expansion is None or not expansion.matches(corpus, tokens):
            groups = self._featurizer.extract(corpus, tokens).unary
            is_whole_corpus = isinstance(tokens, slice)  # memory then matters more than hashing
            prepare = ExpandedGroup.to_smallest_dtype if is_whole_corpus else _with_cached_hashes
            expansion = cache[self] = _Expansion(corpus, tokens, list(map(prepare, groups)))
        return expansion.groups


def _with_cached_hashes(group: ExpandedGroup) -> ExpandedGroup:
    return group._replace(features=_HashedStrings(*group.features))


class _SharingFeaturizer(Featurizer):
    """Extracts the features of `featurizer`, and takes its lines `common_indices` from a cache."""

    name = TemplateFeaturizer.name

    def __init__(
        self, featurizer: Featurizer, common_lines: _CommonLines, common_indices: Sequence[int]
    ) -> None:
        super().__init__(featurizer.template, featurizer._indexes)
        self._featurizer = featurizer
        self._common_lines = common_lines
        self._common_indices = common_indices
        self._other_indices = sorted(set(range(len(self.template.lines))) - set(common_indices))

    @cached_property
    def _other_featurizer(self) -> TemplateFeaturizer:
        return TemplateFeaturizer(self.template.select_lines(self._other_indices))

    @override
    def with_indexes(self, indexes: ByOrder[FeatureLookup]) -> Featurizer:
        return self._featurizer.with_indexes(indexes)

    @override
    def extract(
        self, corpus: Corpus, tokens: Array | slice, include_pairwise: bool = True
    ) -> ExpandedFeatures:
        cache = _expansions.get()
        if cache is None or corpus.token_count < MIN_TOKENS_TO_GROUP:
            return self._featurizer.extract(corpus, tokens, include_pairwise)
        common = self._common_lines.expand(corpus, tokens, cache)
        other = self._other_featurizer.extract(corpus, tokens, include_pairwise)
        return ExpandedFeatures(
            _renumber_lines(common, self._common_indices)
            + _renumber_lines(other.unary, self._other_indices),
            _renumber_lines(other.pairwise, self._other_indices),
            _renumber_lines(other.dense, self._other_indices),
        )


def _renumber_lines[G: (ExpandedGroup, ExpandedDenseGroup)](
    groups: Sequence[G], new_indices: Sequence[int]
) -> list[G]:
    return [group._replace(lines=[new_indices[line] for line in group.lines]) for group in groups]
