"""The scores of several layers, and their combination over folds and systems."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.evaluation.fields import (
    compare_fields,
    mark_equal_values,
    serialize_field_accuracies,
    split_fields,
)
from tagger.evaluation.scores import Scores, evaluate_labels
from tagger.evaluation.span_matching import merge_spans
from tagger.formats.schema.input_schema import LABEL_JOINER
from tagger.labels.spans import Spans

NESTED_SPANS_NAME = "spans"  # of the scores of all layers of nested spans

type Evaluation = Scores | LayerScores


class LayerScores(Mapping[str, Scores]):
    """Maps the name of each layer to its scores on the same tokens."""

    primary_metric_name = "mean"

    def __init__(self, scores_by_name: Mapping[str, Scores]) -> None:
        self._scores_by_name = dict(scores_by_name)

    def __getitem__(self, name: str) -> Scores:
        return self._scores_by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores_by_name)

    def __len__(self) -> int:
        return len(self._scores_by_name)

    def __repr__(self) -> str:
        return f"LayerScores({self._scores_by_name})"

    @property
    def tokens(self) -> int:
        """Return the number of scored tokens."""
        return next(iter(self.values())).tokens

    @property
    def primary_metric(self) -> float:
        """Return the mean over the layers of span F1, or of accuracy for a layer without spans."""
        return fmean(scores.primary_metric for scores in self.values())

    @property
    def by_field(self) -> dict[str, float]:
        """Return the accuracy of each field of the layers without spans."""
        return {name: field["accuracy"] for name, field in self._serialize_fields().items()}

    def _serialize_fields(self) -> dict[str, dict[str, float]]:
        gold: dict[str, Column] = {}
        predicted: dict[str, Column] = {}
        for scores in self.values():
            if scores.field_names and not scores.scheme:
                gold |= split_fields(scores.gold, scores.field_names)
                predicted |= split_fields(scores.predicted, scores.field_names)
        return serialize_field_accuracies(compare_fields(gold, predicted))

    def to_json(self) -> dict[str, Any]:
        """Serialize all metrics, as `tagger eval --json` prints them."""
        return {
            "sentences": len(next(iter(self.values())).lengths),
            "tokens": self.tokens,
            "mean": self.primary_metric,
            "fields": self._serialize_fields(),
            "layers": {name: scores.to_json() for name, scores in self.items()},
        }


def combine_layers(scores_by_name: Mapping[str, Scores]) -> Evaluation:
    """Return the scores of the only layer, or else `LayerScores`."""
    if len(scores_by_name) == 1:
        return next(iter(scores_by_name.values()))
    return LayerScores(scores_by_name)


def get_layer_scores(evaluation: Evaluation) -> Mapping[str, Scores]:
    """Invert `combine_layers`. The only layer gets the name ""."""
    return evaluation if isinstance(evaluation, LayerScores) else {"": evaluation}


def get_layer_summaries(summary: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the parts of an evaluation's JSON `summary`, keyed as by `get_layer_scores`."""
    return summary.get("layers") or {"": summary}


def select_layer_scores(evaluation: Evaluation, name: str) -> Scores:
    """Return the scores of the layer `name`, or raise TaggerError with the valid names."""
    if not isinstance(evaluation, LayerScores):
        only_name = LABEL_JOINER.join(evaluation.field_names) or NESTED_SPANS_NAME
        evaluation = LayerScores({only_name: evaluation})
    if name not in evaluation:
        raise TaggerError(f"no layer {name!r} is scored; the layers are {', '.join(evaluation)}")
    return evaluation[name]


def match_baseline_layers(evaluation: Evaluation, baseline: Evaluation) -> dict[str, Scores]:
    """Map the name of each layer of `evaluation` to the `baseline` scores with the same gold."""
    if isinstance(evaluation, Scores) and isinstance(baseline, Scores):
        is_nested = [scores.nested_gold is not None for scores in (evaluation, baseline)]
        if is_nested[0] == is_nested[1] and evaluation.is_lemma == baseline.is_lemma:
            return {"": baseline}
    matches = {
        name: other
        for name, scores in get_layer_scores(evaluation).items()
        for other in get_layer_scores(baseline).values()
        if _has_same_gold(scores, other)
    }
    if not matches:
        raise TaggerError(
            "the two systems have no layer with the same gold labels; evaluate them separately"
        )
    return matches


def _has_same_gold(first: Scores, second: Scores) -> bool:
    return (
        first.scheme == second.scheme
        and np.array_equal(first.sentence_counts[:, 0], second.sentence_counts[:, 0])
        and bool(mark_equal_values(first.gold, second.gold).all())
    )


def merge_evaluations(folds: Sequence[Evaluation]) -> Evaluation:
    """Combine the evaluations of disjoint `folds`, which have the same layers."""
    fold_layers = list(map(get_layer_scores, folds))
    return combine_layers(
        {name: merge_scores([layers[name] for layers in fold_layers]) for name in fold_layers[0]}
    )


def merge_scores(folds: Sequence[Scores]) -> Scores:
    """Combine the scores of disjoint `folds` into the scores of the whole corpus."""
    corpus = Corpus.concatenate([fold.corpus for fold in folds])
    gold = Column.concatenate([fold.gold for fold in folds])
    predicted = Column.concatenate([fold.predicted for fold in folds])
    scores = evaluate_labels(
        gold, predicted, corpus.lengths, folds[0].scheme, dialect=folds[0].dialect
    )
    seen_masks = [fold.is_seen for fold in folds if fold.is_seen is not None]
    token_offsets = compute_offsets(np.array([fold.tokens for fold in folds]))[:-1]
    return replace(
        scores,
        corpus=corpus,
        field_names=folds[0].field_names,
        is_lemma=folds[0].is_lemma,
        is_seen=np.concatenate(seen_masks) if len(seen_masks) == len(folds) else None,
        nested_gold=_merge_fold_spans([fold.nested_gold for fold in folds], token_offsets),
        nested_predicted=_merge_fold_spans(
            [fold.nested_predicted for fold in folds], token_offsets
        ),
    )


def _merge_fold_spans(span_sets: list[Spans | None], token_offsets: Array) -> Spans | None:
    """Shift each fold's spans by its token offset, and merge them; None if no fold has any."""
    shifted = [
        spans._replace(starts=spans.starts + offset, stops=spans.stops + offset)
        for spans, offset in zip(span_sets, token_offsets, strict=True)
        if spans is not None
    ]
    return merge_spans(shifted) if shifted else None
