"""Early stopping: scoring each iteration on dev data, and keeping the best weights."""

from typing import NamedTuple

from tagger.corpus.corpus import LabeledCorpus
from tagger.evaluation.scores import evaluate_labels
from tagger.training.calibration import HeldOutSet
from tagger.weights.weights import Weights


class DevEvaluator(NamedTuple):
    """Scores weights on the dev data."""

    corpus: LabeledCorpus
    held_out_set: HeldOutSet  # the features of `corpus`

    def evaluate(self, weights: Weights) -> float:
        """Return the F1 of `weights` if the labels encode spans, and otherwise their accuracy."""
        label_encoder = self.held_out_set.label_encoder
        scores = evaluate_labels(
            self.corpus.labels,
            self.held_out_set.predict(weights),
            self.corpus.lengths,
            label_encoder.scheme,
            dialect=label_encoder.dialect,
        )
        return scores.primary_metric


class EarlyStopping(NamedTuple):
    """The state of early stopping after the latest iteration."""

    patience: int  # the number of iterations without improvement after which training stops
    best_score: float = -1.0
    last_improved_iteration: int = 0

    def with_score(self, iteration: int, score: float) -> EarlyStopping:
        """Return the state after `iteration` had the dev score `score`.

        A score of 0 resets the count too, since F1 can stay at 0 for many early iterations.
        """
        if score > self.best_score or score == 0:
            return EarlyStopping(self.patience, max(score, self.best_score), iteration)
        return self

    def get_stop_reason(self, iteration: int) -> str | None:
        """Return why training stops after `iteration`, or None if it continues."""
        if iteration - self.last_improved_iteration < self.patience:
            return None
        return f"the dev score did not rise in {self.patience} iterations"
