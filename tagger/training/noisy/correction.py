"""Correction of noisy labels by a CRF that learns from gold data how far to trust them.

The *corrector* has the features of the user's template and the evidence columns, and is trained on
the gold sentences. It relabels the noisy sentences, which then join the gold ones in an ordinary
training run.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.limits import LARGE_LABEL_COUNT
from tagger.messages import log_info, log_warning, suppress_messages
from tagger.training.augmentation import AugmentedDataSource
from tagger.training.calibration_plan import select_unseen_sentences
from tagger.training.extraction import LocalDataSource
from tagger.training.fitting import ProgressCallback
from tagger.training.job import TrainingJob, plan_job
from tagger.training.noisy.assessment import assess_noisy_labels
from tagger.training.noisy.auxiliary import fit_auxiliary_layer, plan_auxiliary_job
from tagger.training.noisy.decoding import decode_with_bonus, encode_noisy_labels
from tagger.training.noisy.evidence import NoisyEvidence, add_evidence_lines
from tagger.training.noisy.label_mapping import format_names
from tagger.training.noisy.overlap import find_distinct_sentences
from tagger.training.noisy.preparation import NoisyInput, prepare_noisy_corpus
from tagger.training.planning import select_calibration_split

# The corrector needs gold examples of each label to learn that the noisy source is right about it.
# For a trusted source, this log-odds bonus for every noisy label expresses that for all labels.
_TRUST_BONUS = 2
# A gold sample probably lacks a label by chance if its expected count there is at most this.
_MAX_EXPECTED_COUNT = 3


class NoisyData:
    """Holds noisy sentences with their evidence columns, to be corrected with any gold subset."""

    def __init__(
        self,
        corpus: LabeledCorpus,
        job: TrainingJob,
        dev: LabeledCorpus | None,
        on_progress: ProgressCallback,
    ) -> None:
        """Fit the evidence to `corpus`, a result of `prepare_noisy_corpus` for `job` and `dev`."""
        self._dev = dev
        self._on_progress = on_progress
        self._evidence = NoisyEvidence(corpus, job, on_progress)
        # Every copy of a sentence is evidence, but only one is corrected and trained on.
        self._corpus = corpus.take(find_distinct_sentences(corpus))

    def augment(
        self, job: TrainingJob, gold: LocalDataSource
    ) -> tuple[TrainingJob, LocalDataSource]:
        """Return `job`, planned again, and `gold` plus the noisy sentences as it corrects them.

        Returns both unchanged if the noisy labels do not help to predict those of `gold`.
        """
        labels = self._correct(job, gold)
        if labels is None:
            return job, gold
        source = AugmentedDataSource(gold, self._corpus.with_labels(labels))
        with suppress_messages():
            new_job = plan_job(source, job.featurizer.template, job.settings, job.initial_model)
        job = job._replace(featurizer=new_job.featurizer, label_encoder=new_job.label_encoder)
        return job, source

    @cached_property
    def _extended_corpus(self) -> LabeledCorpus:
        """The noisy sentences with their evidence columns."""
        return self._evidence.add_columns(self._corpus, has_noisy_labels=True)

    def _correct(self, job: TrainingJob, gold: LocalDataSource) -> Column | None:
        """Return the corrected labels of the noisy sentences, or None if they are of no use."""
        on_progress = self._on_progress
        extended_gold = self._evidence.add_columns(gold.sample, has_noisy_labels=False)
        if _is_initial_model_trained_on(job, gold.sample):  # it would leave no error to learn from
            job = job._replace(initial_model=None)
        template = job.featurizer.template
        gold_only_job = plan_auxiliary_job(extended_gold, template, job)
        template = add_evidence_lines(template, len(gold.sample.columns))
        corrector_job = plan_auxiliary_job(extended_gold, template, job)

        assessment = assess_noisy_labels(gold_only_job, corrector_job, extended_gold, on_progress)
        if assessment:
            log_info(assessment.describe())
            if not assessment.is_useful:
                log_warning("the noisy labels do not help; training on the gold data alone")
                return None
        bonus = _TRUST_BONUS if assessment and assessment.is_trusted else 0

        training_part = extended_gold.take(np.flatnonzero(~self._mark_withheld(job, gold)))
        corrector = fit_auxiliary_layer(corrector_job, training_part, "correction", on_progress)
        labels = decode_with_bonus(corrector, self._extended_corpus, bonus)
        noisy_ids = encode_noisy_labels(self._extended_corpus, corrector.label_encoder)
        is_changed = noisy_ids != corrector.label_encoder.encode(self._corpus.with_labels(labels))
        log_info(f"corrected the noisy labels of {is_changed.sum():,} of {len(noisy_ids):,} tokens")
        has_open_label_set = not corrector.scheme and len(corrector.labels) > LARGE_LABEL_COUNT
        if bonus and has_open_label_set:
            return _restore_rare_labels(labels, self._corpus.labels, gold.sample)
        return labels

    def _mark_withheld(self, job: TrainingJob, gold: LocalDataSource) -> Array:
        """Return a [sentences] mask of the gold sentences that will calibrate the model.

        A corrector that had seen them would pass their labels on, and make the model overconfident.
        """
        has_calibration_dev = self._dev and select_unseen_sentences(self._dev, gold.sentence_index)
        split = None if has_calibration_dev else select_calibration_split(job, gold)
        return split.is_withheld if split else np.zeros(len(gold.sample.lengths), bool)


def build_noisy_data(
    inputs: Sequence[NoisyInput],
    job: TrainingJob,
    gold: LabeledCorpus,
    dev: LabeledCorpus | None,
    on_progress: ProgressCallback,
) -> NoisyData | None:
    """Prepare `inputs` for `job`. Returns None if they add no sentence to `gold` and `dev`."""
    corpus = prepare_noisy_corpus(inputs, job, gold, dev, on_progress)
    return NoisyData(corpus, job, dev, on_progress) if corpus else None


def _is_initial_model_trained_on(job: TrainingJob, gold: LabeledCorpus) -> bool:
    """Return whether `job` has an initial model whose vocabulary has every word of `gold`."""
    is_seen = job.initial_model.layer.mark_seen_tokens(gold) if job.initial_model else None
    return is_seen is not None and bool(is_seen.all())


def _restore_rare_labels(corrected: Column, noisy: Column, gold: LabeledCorpus) -> Column:
    """Keep those `noisy` labels that are so rare that `gold` probably lacks them by chance."""
    gold_labels = set(gold.labels.values)
    expected_counts = noisy.count_ids() * gold.token_count / len(noisy.ids)
    is_rare = np.array([label not in gold_labels for label in noisy.values])
    is_rare &= expected_counts <= _MAX_EXPECTED_COUNT
    if not is_rare.any():
        return corrected
    rare_labels = [noisy.values[index] for index in np.flatnonzero(is_rare)]
    log_info(f"keeping rare labels that only the noisy data has: {format_names(rare_labels)}")
    merged = Column.concatenate([corrected, noisy])
    corrected_ids, noisy_ids = np.split(merged.ids, 2)
    ids = np.where(is_rare[noisy.ids], noisy_ids, corrected_ids)
    return Column(ids, merged.values).take(slice(None))
