"""Cross-validation on the gold data, which decides whether to use and to trust the noisy labels."""

from typing import NamedTuple

import numpy as np

from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.evaluation.scores import evaluate_labels
from tagger.training.fitting import ProgressCallback
from tagger.training.job import TrainingJob
from tagger.training.noisy.auxiliary import fit_auxiliary_layer
from tagger.training.noisy.decoding import decode_with_bonus
from tagger.training.splitting import SentenceIndex

_STAGE = "assessment"
_FOLD_COUNT = 4
_ENOUGH_SCORED_TOKENS = 10_000  # further folds are skipped
_OVERRIDING_BONUS = 1000  # makes a layer copy every noisy label that is one of its own
# Score differences, as fractions of the corrector's score or of its error, whichever is smaller.
_MAX_TRUSTED_DEFICIT = 0.1
_MIN_USEFUL_GAIN = 0.03


class Assessment(NamedTuple):
    """Scores on held-out gold sentences, from 0 to 1."""

    metric: str  # "F1" or "accuracy"
    gold_only: float  # of a model without the evidence columns
    noisy_only: float  # of the model of the noisy data
    corrector: float

    @property
    def is_trusted(self) -> bool:
        """Whether the noisy labels are nearly as good without correction."""
        best_score = max(self.corrector, self.gold_only)
        return best_score - self.noisy_only <= _MAX_TRUSTED_DEFICIT * self._scale

    @property
    def is_useful(self) -> bool:
        """Whether the noisy labels add anything to the gold data."""
        return self.is_trusted or self.corrector - self.gold_only > _MIN_USEFUL_GAIN * self._scale

    @property
    def _scale(self) -> float:
        return min(self.corrector, 1 - self.corrector)

    def describe(self) -> str:
        """Return the scores as one line."""
        return (
            f"{self.metric} on held-out gold sentences: {100 * self.gold_only:.1f} from the gold"
            f" labels, {100 * self.noisy_only:.1f} from the noisy labels,"
            f" {100 * self.corrector:.1f} from both"
        )


def assess_noisy_labels(
    gold_only_job: TrainingJob,
    corrector_job: TrainingJob,
    gold: LabeledCorpus,
    on_progress: ProgressCallback,
) -> Assessment | None:
    """Cross-validate both jobs on `gold`, which has evidence columns. None if it is too small."""
    index = SentenceIndex.from_corpus(gold).drop_documents()
    if index.count_documents() < _FOLD_COUNT:
        return None
    fold_ids = index.assign_folds(_FOLD_COUNT)
    held_out_parts = []
    fold_predictions = []
    for fold in range(_FOLD_COUNT):
        training_part = gold.take(np.flatnonzero(fold_ids != fold))
        held_out = gold.take(np.flatnonzero(fold_ids == fold))
        gold_only = fit_auxiliary_layer(gold_only_job, training_part, _STAGE, on_progress)
        corrector = fit_auxiliary_layer(corrector_job, training_part, _STAGE, on_progress)
        decoders = [(gold_only, 0), (corrector, _OVERRIDING_BONUS), (corrector, 0)]
        fold_predictions.append(
            [decode_with_bonus(layer, held_out, bonus) for layer, bonus in decoders]
        )
        held_out_parts.append(held_out)
        if sum(part.token_count for part in held_out_parts) >= _ENOUGH_SCORED_TOKENS:
            break
    scored = LabeledCorpus.concatenate(held_out_parts)
    predictions = map(Column.concatenate, zip(*fold_predictions, strict=True))
    has_spans = corrector_job.label_encoder.scheme and not corrector_job.is_partially_labeled
    compute_score = _compute_f1 if has_spans else _compute_accuracy
    scores = [compute_score(corrector_job, scored, predicted) for predicted in predictions]
    return Assessment("F1" if has_spans else "accuracy", *scores)


def _compute_f1(job: TrainingJob, gold: LabeledCorpus, predicted: Column) -> float:
    scheme, dialect = job.label_encoder.scheme, job.label_encoder.dialect
    scores = evaluate_labels(gold.labels, predicted, gold.lengths, scheme, dialect=dialect)
    return scores.primary_metric


def _compute_accuracy(job: TrainingJob, gold: LabeledCorpus, predicted: Column) -> float:
    """Return the accuracy on the tokens whose gold label is known."""
    gold_ids = job.label_encoder.encode(gold, skip_conversion=True)
    predicted_ids = job.label_encoder.encode(gold.with_labels(predicted), skip_conversion=True)
    known_count = int(np.count_nonzero(gold_ids >= 0))
    return int(np.count_nonzero(gold_ids == predicted_ids)) / max(1, known_count)
