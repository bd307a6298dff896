"""The calibration stage: choosing the data to calibrate on, and applying it to the fit."""

from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import LabeledCorpus
from tagger.model.confidence import Calibration
from tagger.model.layer import hash_words
from tagger.training.assembly import build_vocabulary
from tagger.training.augmentation import get_gold_source
from tagger.training.calibration import HeldOutSet, fit_calibration, get_default_calibration
from tagger.training.calibration_check import is_calibrated_on
from tagger.training.fitting import FitResult
from tagger.training.planning import TrainingPlan
from tagger.training.splitting import SentenceIndex

_MIN_DEV_SENTENCES = 20  # to calibrate on


class CalibrationPlan(NamedTuple):
    """Where the calibration of the model comes from."""

    default: Calibration | None  # applies if none is fitted; None without probabilities
    corpus: LabeledCorpus | None = None  # the sentences to fit a calibration on
    is_withheld: Array | None = None  # as in `CalibrationSplit`; None if `corpus` is dev data


def plan_calibration(plan: TrainingPlan, dev: LabeledCorpus | None) -> CalibrationPlan:
    """Choose the first available of: dev data, the initial model, and the calibration split."""
    job = plan.job
    if not job.learner.has_probabilities:
        return CalibrationPlan(None)
    default = get_default_calibration(job.options.margin)
    if not job.calibrates:
        return CalibrationPlan(default)
    unseen_dev = select_unseen_sentences(dev, plan.source.sentence_index) if dev else None
    if unseen_dev:
        return CalibrationPlan(default, unseen_dev)
    inherited = _get_reusable_calibration(plan)
    if inherited:
        return CalibrationPlan(inherited)
    split = plan.calibration_split
    if split:
        return CalibrationPlan(default, split.corpus, split.is_withheld)
    return CalibrationPlan(default)


def calibrate(
    plan: TrainingPlan,
    calibration_plan: CalibrationPlan,
    held_out_set: HeldOutSet | None,
    fit: FitResult,
) -> Calibration | None:
    """Fit the calibration on `held_out_set`, which has the features of `calibration_plan.corpus`.

    Returns the plan's default if there is no such data, or the fit ended too early to use it.
    """
    if calibration_plan.corpus is None or held_out_set is None:
        return calibration_plan.default
    words = calibration_plan.corpus.columns[0]
    is_dev = calibration_plan.is_withheld is None
    # `is_known` is [distinct words]: whether the word occurs in the data that `weights` fit.
    if is_dev:
        vocabulary = build_vocabulary(plan)
        if fit.is_interrupted or not vocabulary:
            return calibration_plan.default
        weights = fit.weights
        _, is_known = vocabulary.find(hash_words(words.values))
    else:
        if fit.preliminary_weights is None:
            return calibration_plan.default
        weights = fit.preliminary_weights
        total_counts = plan.source.word_counts
        withheld_counts = words.count_values()
        is_known = np.array([total_counts[word] > count for word, count in withheld_counts.items()])
    margin = plan.job.options.margin
    return fit_calibration(held_out_set, is_known[words.ids], weights, margin, is_dev=is_dev)


def select_unseen_sentences(
    dev: LabeledCorpus, training_index: SentenceIndex
) -> LabeledCorpus | None:
    """Return the distinct dev sentences that the training data lacks, or None if too few."""
    dev_index = SentenceIndex.from_corpus(dev)
    is_unseen = ~np.isin(dev_index.hashes, training_index.hashes)
    indices = np.flatnonzero(is_unseen & dev_index.mark_first_occurrences())
    return dev.take(indices) if len(indices) >= _MIN_DEV_SENTENCES else None


def _get_reusable_calibration(plan: TrainingPlan) -> Calibration | None:
    """Return the calibration of the initial model, if it was measured and fits the new data.

    It is then better than a new one, since the initial weights may have seen the calibration split.
    """
    job = plan.job
    if not job.initial_model:
        return None
    layer = job.initial_model.layer
    has_same_loss = all(
        layer.history.options.get(name) == job.settings.get(name)
        for name in ("algorithm", "margin")
    )
    if not (has_same_loss and layer.calibration and layer.calibration.is_fitted):
        return None
    is_reusable = is_calibrated_on(
        job.initial_model,
        get_gold_source(plan.source).sample,
        job.label_encoder,
        job.is_partially_labeled,
        checks_recall=plan.calibration_split is not None,
    )
    return layer.calibration if is_reusable else None
