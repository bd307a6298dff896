"""A lemmatizer as a layer of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import find_unique_tuples
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.model.decoding import DecodeOptions, Prediction
from tagger.model.lemmas.lemmatizer import Lemmatizer
from tagger.model.lemmas.tags import TAG_SEPARATOR

_LABELS_ONLY = DecodeOptions()
_WILDCARDS = ("_", "?", "*", "")


@dataclass(frozen=True, eq=False, repr=False)
class LemmaLayer:
    """Predicts the lemma of the word in column 0. Any further columns hold its tags."""

    kind: ClassVar[str] = "lemmatizer"
    scheme: ClassVar[None] = None
    has_probabilities: ClassVar[bool] = True

    lemmatizer: Lemmatizer
    training: Mapping[str, Any] = field(default_factory=dict)  # the training record; display only

    @property
    def labels(self) -> list[str]:
        """An empty list, since lemmas are an open set."""
        return []

    def validate_options(self, options: DecodeOptions) -> None:
        """Raise TaggerError if `options` selects n-best paths."""
        if options.nbest:
            raise TaggerError("a layer of lemmas has no list of best paths; leave out --nbest")

    def mark_seen_tokens(self, corpus: Corpus) -> Array:
        """Return a [tokens] mask of the words that had a lemma in the training data."""
        words = corpus.columns[0]
        return self.lemmatizer.tables[0].mark_words(words.values).take(words.ids)

    def decode(
        self,
        corpus: Corpus,
        options: DecodeOptions = _LABELS_ONLY,
        allowed: Column | None = None,
        previous_context: Corpus | None = None,
        threads: int | None = None,
    ) -> Prediction:
        """Lemmatize `corpus`. A value in `allowed` that is not a wildcard is its token's lemma."""
        self.validate_options(options)
        words, tags = corpus.columns[0], join_tag_columns(corpus.columns)
        query_ids, tokens = find_unique_tuples([_to_bounded_ids(words), _to_bounded_ids(tags)])
        lemmas, probabilities = self.lemmatizer.lemmatize(
            Column(words.ids[tokens], words.values).to_list(),
            Column(tags.ids[tokens], tags.values).to_list(),
        )
        if allowed is not None:
            is_free = np.array([value in _WILDCARDS for value in allowed.values])[allowed.ids]
            query_ids = np.where(is_free, query_ids, allowed.ids + len(lemmas))
            lemmas += allowed.values
            probabilities = np.concatenate([probabilities, np.ones(len(allowed.values))])
        labels = Column(query_ids, []).rename_values(lemmas)
        if not (options.scores or options.marginals):
            return Prediction(labels, corpus.lengths)
        token_probabilities = probabilities.take(query_ids)
        scores = np.add.reduceat(np.log(token_probabilities), corpus.sentence_offsets[:-1])
        if not options.marginals:
            return Prediction(labels, corpus.lengths, scores=scores)
        return Prediction(
            labels,
            corpus.lengths,
            scores=scores,
            probabilities=np.exp(scores),
            token_probabilities=token_probabilities,
        )


def join_tag_columns(columns: Sequence[Column]) -> Column:
    """Return each token's values in all `columns` but the first, joined by `TAG_SEPARATOR`."""
    words, *tag_columns = columns
    if not tag_columns:
        return Column(np.zeros(len(words.ids), np.int32), [""])
    if len(tag_columns) == 1:
        return tag_columns[0]
    ids, tokens = find_unique_tuples(list(map(_to_bounded_ids, tag_columns)))
    values = [Column(column.ids[tokens], column.values).to_list() for column in tag_columns]
    return Column(ids, list(map(TAG_SEPARATOR.join, zip(*values, strict=True))))


def _to_bounded_ids(column: Column) -> tuple[Array, int]:
    return column.ids.astype(np.int64), len(column.values)
