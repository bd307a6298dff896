"""The interface between a featurizer and a producer of dense feature values."""

from collections.abc import Sequence
from typing import Protocol

from tagger.arrays import Array
from tagger.features.fingerprints import FeatureStrings
from tagger.features.templates.padded_views import PaddedViews
from tagger.features.templates.view_plan import ViewPlan
lazy from tagger.features.dense.block import DenseBlock
lazy from tagger.features.dense.encoder_source import EncoderSource
lazy from tagger.features.dense.vector_source import WordVectorSource


class DenseSource(Protocol):
    """Computes the same dense features for every token."""

    @property
    def line_indices(self) -> Sequence[int]:
        """The template lines that the source implements."""

    @property
    def feature_names(self) -> FeatureStrings:
        """[lines, dimensions]: the names that index the weights, in the block's feature order."""

    def compute_block(self, views: PaddedViews, tokens: Array | slice) -> DenseBlock:
        """Return the values at `tokens`, which are token indices into `views.corpus`."""


def create_dense_sources(plan: ViewPlan) -> list[DenseSource]:
    """Create a source for each type of dense line that the plan's template has."""
    sources: list[DenseSource] = []
    if plan.template.reads_vectors:
        sources.append(WordVectorSource(plan))
    if plan.template.reads_encoder:
        sources.append(EncoderSource(plan.template))
    return sources
