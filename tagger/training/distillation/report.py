"""The comparison of the gold-only model, the teacher and the student on held-out gold data."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tagger.evaluation.diagnostics import format_count
from tagger.evaluation.scores import Scores
from tagger.evaluation.statistics import compute_bootstrap_interval
from tagger.training.distillation.held_out import HeldOutSplit

_MIN_RELIABLE_SENTENCES = 500  # with fewer, the 95% interval of a span F1 is several points wide


class ModelReport(NamedTuple):
    """The accuracy and the speed of one model."""

    scores: Scores | None  # None for a teacher that may have been trained on the held-out data
    words_per_second: float

    def to_json(self) -> dict[str, Any]:
        """Serialize the primary metric, its 95% interval and the speed."""
        scores = self.scores
        return {
            "score": scores.primary_metric if scores else None,
            "interval": compute_bootstrap_interval(scores.sentence_counts) if scores else None,
            "words_per_second": self.words_per_second,
        }


class DistillationReport(NamedTuple):
    """What `tagger distill` reports. All scores are on the same held-out gold sentences."""

    gold_only: ModelReport  # what `train` gives with the same options
    teacher: ModelReport
    student: ModelReport
    held_out: str  # "dev", or "gold" for a part of the gold data
    notes: tuple[str, ...]  # the limits of the comparison
    labelled_sentences: int  # by the teacher
    labelled_words: int

    def to_json(self) -> dict[str, Any]:
        """Serialize the report, as `tagger distill --json` prints it."""
        student, baseline = self.student.scores, self.gold_only.scores
        assert student and baseline
        comparison = student.compare_with(baseline)
        return {
            "measure": student.primary_metric_name,
            "held_out": {
                "source": self.held_out,
                "sentences": len(student.lengths),
                "tokens": student.tokens,
                "spans": student.span_counts.gold if student.scheme else None,
            },
            "labelled": {"sentences": self.labelled_sentences, "words": self.labelled_words},
            "gold_only": self.gold_only.to_json(),
            "teacher": self.teacher.to_json(),
            "student": self.student.to_json(),
            "gain": {key: comparison[key] for key in ("difference", "interval", "p_value")},
            "notes": list(self.notes),
        }


def iter_notes(split: HeldOutSplit, unseen_split: HeldOutSplit | None) -> Iterator[str]:
    """Yield the limits of scores on `split`. `unseen_split` is the part that the teacher lacks."""
    sentence_count = len((unseen_split or split).held_out.lengths)
    if split.is_dev:
        yield "The dev data also chose when to stop training, so scores are slightly optimistic."
    else:
        yield (
            "The scores are of models trained without the held-out sentences. The saved student"
            " is trained on all the gold data."
        )
    if unseen_split is None:
        yield (
            "The teacher may have been trained on the held-out sentences, so it is not scored, and"
            " the student's score may be optimistic. Give --dev data that the teacher has not seen."
        )
    elif sentence_count < len(split.held_out.lengths):
        yield (
            "Only sentences with a word that is new to the teacher are scored, since it cannot"
            " have been trained on them. They are harder than average."
        )
    if sentence_count < _MIN_RELIABLE_SENTENCES:
        yield (
            f"The sample is small ({format_count(sentence_count, 'sentence')}): a difference"
            " within the intervals may be chance."
        )
