"""The interface from tokens to rows of weights.

A featurizer first expands each token's features as strings, and then looks them up in its indexes.
A subclass defines the expansion: by a template, or from a caller's dicts. A `FeatureLookup` defines
the lookup: by fingerprint, or in the trie of a CRF++ model.
"""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Final, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import Corpus
from tagger.features.fingerprints import FeatureStrings
from tagger.features.groups import BatchFeatures, ByOrder, DenseGroup, SparseGroup, map_by_order
from tagger.features.index import FeatureLookup
from tagger.features.templates.template import Template
lazy from tagger.corpus.from_lists import build_corpus
lazy from tagger.features.dense.block import DenseBlock


class ExpandedGroup(NamedTuple):
    """A group of sparse features as strings, before lookup. Some patterns may belong to no token.

    At token t, line `lines[k]` gives `features[k, ids[t]]`, with the value `values[k, ids[t]]`.
    """

    ids: Array  # [tokens]
    features: FeatureStrings  # [lines, patterns]
    values: Array | None  # [lines, patterns]; None if all are 1
    lines: Sequence[int] = ()
    is_present: Array | None = None  # [lines, patterns]: whether there is a feature; None if always

    def to_smallest_dtype(self) -> ExpandedGroup:
        """Return an equal group with smaller integer types."""
        ids = self.ids.astype(np.int32, copy=False)
        return self._replace(ids=ids, features=self.features.to_smallest_dtype())

    def with_rows(self, rows: Array) -> SparseGroup:
        """Return the group with `features` replaced by their weight `rows`, of the same shape."""
        rows = rows if self.is_present is None else rows * self.is_present
        return SparseGroup(self.ids, rows, self.values, self.lines)


class ExpandedDenseGroup(NamedTuple):
    """A block of dense feature values with the names of its features, before lookup."""

    block: DenseBlock
    features: FeatureStrings  # [lines, dimensions]
    lines: Sequence[int]

    def with_rows(self, rows: Array) -> DenseGroup:
        """Return the group with `features` replaced by their weight `rows`, of the same shape."""
        return DenseGroup(self.block, rows, self.lines)

    def lookup(self, index: FeatureLookup) -> DenseGroup:
        """Return the group with `features` replaced by their weight rows in `index`."""
        return self.with_rows(index.lookup_rows(self.features))


class ExpandedFeatures(ByOrder[list[ExpandedGroup]]):
    """All features of a batch of tokens, before lookup. Iteration yields the sparse groups."""

    def __init__(
        self,
        unary: list[ExpandedGroup],
        pairwise: list[ExpandedGroup],
        dense: Sequence[ExpandedDenseGroup] = (),
    ) -> None:
        super().__init__(unary, pairwise)
        self.dense: Final = dense

    def lookup(self, indexes: ByOrder[FeatureLookup]) -> BatchFeatures:
        """Replace all feature strings by their weight rows in `indexes`."""
        unary, pairwise = map_by_order(lookup_groups, self, indexes)
        dense = [group.lookup(indexes.unary) for group in self.dense]
        return BatchFeatures(unary, pairwise, dense)


class Featurizer:
    """Converts the tokens of a corpus to features. Subclasses implement `extract`."""

    name: ClassVar[str]  # identifies the subclass in a model file
    reads_words: ClassVar[bool] = True  # whether the corpus's first column holds words

    def __init__(self, template: Template, indexes: ByOrder[FeatureLookup] | None = None) -> None:
        """`indexes` is None during training. `template` is empty if the subclass uses none."""
        self.template = template
        self._indexes = indexes

    @property
    def indexes(self) -> ByOrder[FeatureLookup]:
        """The maps from feature strings to weight rows."""
        assert self._indexes is not None
        return self._indexes

    def with_indexes(self, indexes: ByOrder[FeatureLookup]) -> Featurizer:
        """Return a featurizer with the same template that looks features up in `indexes`."""
        return type(self)(self.template, indexes)

    def build_corpus(self, sentences: Iterable[Sequence[Any]]) -> Corpus:
        """Convert a caller's sentences to the corpus that `extract` takes, skipping empty ones."""
        return build_corpus(sentences, skip_empty=True)

    def extract(
        self, corpus: Corpus, tokens: Array | slice, include_pairwise: bool = True
    ) -> ExpandedFeatures:
        """Expand the features of `tokens`, in that order.

        If `include_pairwise` is false, the pairwise features may be omitted.
        """
        raise NotImplementedError

    def __call__(self, corpus: Corpus, tokens: Array | slice = slice(None)) -> BatchFeatures:
        """Expand the features of `tokens` and look up their weight rows."""
        return self.extract(corpus, tokens).lookup(self.indexes)


def lookup_groups(groups: Sequence[ExpandedGroup], index: FeatureLookup) -> list[SparseGroup]:
    """Replace the feature strings of `groups` by their weight rows in `index`."""
    return [group.with_rows(index.lookup_rows(group.features)) for group in groups]
