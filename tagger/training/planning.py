"""The stages before fitting: extracting the features, and planning their weights."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import LabeledCorpus
from tagger.features.groups import ByOrder, map_by_order
from tagger.optimizers.examples import Examples, TrainingData
from tagger.training.augmentation import get_gold_source
from tagger.training.calibration import HeldOutSet
from tagger.training.extraction import FeatureList, TrainingDataSource
from tagger.training.job import TrainingJob
from tagger.training.memory import MemoryEstimate
from tagger.training.redactor import Redactor
from tagger.training.warm_start import WarmStart, prepare_warm_start
from tagger.training.weight_plan import TablePlan, plan_weights
from tagger.weights.weights import ParameterLayout


class CalibrationSplit(NamedTuple):
    """Gold training sentences that a preliminary fit can leave out, to calibrate on them."""

    corpus: LabeledCorpus
    is_withheld: Array  # [training sentences]: true for those of `corpus`, and their duplicates


class Extraction(NamedTuple):
    """The features of the training data, and all else that is derived from its text."""

    features: ByOrder[FeatureList]
    data: TrainingData  # in provisional rows
    calibration_split: CalibrationSplit | None
    redactor: Redactor | None  # if the template hides rare strings


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    """The training data and the layout of the weights: everything that a learner needs."""

    job: TrainingJob
    source: TrainingDataSource
    data: TrainingData  # in the final rows of `plans`
    plans: ByOrder[TablePlan]
    layout: ParameterLayout
    memory_estimate: MemoryEstimate
    warm_start: WarmStart | None
    calibration_split: CalibrationSplit | None
    redactor: Redactor | None

    @property
    def token_count(self) -> int:
        """The number of training tokens."""
        return int(self.data.lengths.sum())

    @property
    def feature_count(self) -> int:
        """The number of features that have weights."""
        return sum(len(table_plan.retained) for table_plan in self.plans)


def plan_training(job: TrainingJob, source: TrainingDataSource) -> TrainingPlan:
    """Extract the features of `source`, and decide which weights the model has."""
    extraction = _extract_features(job, source)
    token_count = int(extraction.data.lengths.sum())
    warm_start = prepare_warm_start(job, extraction.features, token_count)
    initial_entries = warm_start.initial.list_entry_indices() if warm_start else ByOrder(None, None)
    plans, data = plan_weights(job, extraction.features, extraction.data, initial_entries)
    component_matrix = job.label_encoder.component_matrix
    return TrainingPlan(
        job=job,
        source=source,
        data=data,
        plans=plans,
        layout=ParameterLayout(plans.unary.pattern, plans.pairwise.pattern, component_matrix),
        memory_estimate=MemoryEstimate(job, plans, data),
        warm_start=warm_start,
        calibration_split=extraction.calibration_split,
        redactor=extraction.redactor,
    )


def featurize_held_out(
    plan: TrainingPlan, *corpora: LabeledCorpus | None
) -> list[HeldOutSet | None]:
    """Look up the features of each corpus in the planned rows. None gives None.

    One call takes all corpora, so that the large index is built once and freed before fitting.
    """
    if not any(corpora):
        return [None] * len(corpora)
    job = plan.job
    label_encoder = job.label_encoder
    featurizer = job.featurizer.with_indexes(map_by_order(TablePlan.build_index, plan.plans))

    def build_held_out_set(corpus: LabeledCorpus) -> HeldOutSet:
        gold = label_encoder.encode(corpus, skip_conversion=job.is_partially_labeled)
        label_count = len(label_encoder.model_labels)
        examples = Examples(corpus.lengths, gold, label_count, featurizer(corpus))
        return HeldOutSet(examples, label_encoder)

    return [build_held_out_set(corpus) if corpus else None for corpus in corpora]


def _extract_features(job: TrainingJob, source: TrainingDataSource) -> Extraction:
    """Run every step that reads the text. `extract` is last: a cluster then discards the text."""
    calibration_split = select_calibration_split(job, source)
    redactor = Redactor(job, source) if job.featurizer.template.hides_rare_strings else None
    features, data = source.extract(job.featurizer, job.label_encoder, job.is_partially_labeled)
    return Extraction(features, data, calibration_split, redactor)


def select_calibration_split(
    job: TrainingJob, source: TrainingDataSource
) -> CalibrationSplit | None:
    """Return the split if a margin distorts the probabilities and a preliminary fit is possible."""
    needs_calibration = job.calibrates and job.learner.has_probabilities and job.options.margin
    is_single_pass = 1 in (job.settings.get("max_iter"), job.settings.get("epochs"))
    if not needs_calibration or is_single_pass:
        return None
    gold = get_gold_source(source)
    mask = gold.sentence_index.select_calibration_split(len(job.label_encoder.model_labels))
    if mask is None:
        return None
    is_withheld = np.isin(source.sentence_index.hashes, gold.sentence_index.hashes[mask])
    return CalibrationSplit(gold.take(mask), is_withheld)
