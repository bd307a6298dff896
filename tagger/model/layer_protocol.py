"""The interfaces between a model and its layers."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.model.decoding import DecodeOptions, Prediction


class ModelLayer(Protocol):
    """Predicts one string per token."""

    kind: ClassVar[str]  # identifies the class in a model file

    @property
    def labels(self) -> list[str]:
        """The labels that the layer can predict; empty if they are an open set."""

    @property
    def scheme(self) -> str | None:
        """The span scheme of the labels, or None if they do not mark spans."""

    @property
    def has_probabilities(self) -> bool:
        """Whether `decode` can compute probabilities."""

    @property
    def training(self) -> Mapping[str, Any]:
        """The training record, for display only."""

    def validate_options(self, options: DecodeOptions) -> None:
        """Raise TaggerError if the layer cannot compute what `options` selects."""

    def mark_seen_tokens(self, corpus: Corpus) -> Array | None:
        """Return a [tokens] mask of the words of the training data, or None if unknown."""

    def decode(
        self,
        corpus: Corpus,
        options: DecodeOptions = ...,
        allowed: Column | None = None,
        previous_context: Corpus | None = None,
        threads: int | None = None,
    ) -> Prediction:
        """Tag `corpus`, as `Layer.decode` does."""


class LabelPrior(Protocol):
    """Scores that a word adds to each label, whatever its context."""

    def compute_scores(self, words: list[str]) -> Array:
        """Return finite float32 [words, model labels] scores."""


class LayerLink(NamedTuple):
    """The name of a layer, and the columns that it reads."""

    name: str
    input_count: int = 1  # it reads this many input columns of the corpus,
    sources: tuple[str, ...] = ()  # and then the predictions of these earlier layers

    @property
    def column_count(self) -> int:
        """The number of columns that `build_input` gives the layer."""
        return self.input_count + len(self.sources)

    def build_input[C: Corpus](self, corpus: C, labels: Mapping[str, Column]) -> C:
        """Return `corpus` with the layer's columns. `labels` has those of each source."""
        source_columns = [labels[source] for source in self.sources]
        return corpus.with_columns([*corpus.columns[: self.input_count], *source_columns])
