"""K-fold cross-validation over a grid of options, with label errors and a learning curve."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.evaluation.label_errors import Suspect
from tagger.evaluation.layers import Evaluation, merge_evaluations
from tagger.labels.scheme_selection import merge_unknown_labels
from tagger.messages import capture_messages, log_formatted
from tagger.optimizers.options import OPTION_SPECS
from tagger.training.extraction import LocalDataSource
from tagger.training.fitting import ProgressCallback
from tagger.training.folds import ExtractionCache, Folds, SubsetDataSource
from tagger.training.job import TrainingJob
from tagger.training.layer_plan import LayeredJob, get_primary_job
from tagger.training.out_of_fold import OutOfFoldPredictions
lazy from tagger.training.noisy.preparation import NoisyInput

_MAX_GRID_SIZE = 1000
_CURVE_FRACTIONS = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16)  # those below 1 cost about one more trial
_MIN_CURVE_SENTENCES = 5

type _Job = TrainingJob | LayeredJob


class Trial(NamedTuple):
    """The result of one point of the grid."""

    settings: dict[str, Any]
    scores: Evaluation  # pooled over all folds
    folds: list[Evaluation]


class CurvePoint(NamedTuple):
    """The result of training on a fraction of the data."""

    share: float  # the fraction of each fold's training tokens
    sentences: int  # the mean size of a fold's training data
    tokens: int
    scores: Evaluation  # pooled over all folds
    folds: list[Evaluation]


class CrossValidationResult(NamedTuple):
    """All trials. `suspects` and `curve` are for the best one, and None unless requested."""

    trials: list[Trial]
    suspects: list[Suspect] | None = None
    curve: list[CurvePoint] | None = None

    @property
    def best(self) -> Trial:
        """The first trial with the highest F1 or accuracy, or the highest mean over the layers."""
        return max(self.trials, key=lambda trial: trial.scores.primary_metric)


def run_cross_validation(
    source: LocalDataSource,
    build_job: Callable[[Mapping[str, Any]], _Job],
    options: Mapping[str, Any],
    fold_count: int,
    grid: Mapping[str, Sequence[Any]],
    on_progress: ProgressCallback,
    tokenizer_name: str | None = None,
    *,
    errors: bool = False,
    curve: bool = False,
    noisy: Sequence[NoisyInput] = (),
) -> CrossValidationResult:
    """Run one trial for each point of `grid`. `build_job` plans a job on `source` from options."""
    points = _expand_grid(grid, options)
    with capture_messages() as messages:  # every point is validated before the first is trained
        jobs = [build_job({**options, **point}) for point in points]
    primary_jobs = list(map(get_primary_job, jobs))
    if errors:
        _require_probabilities(primary_jobs)
    for message in dict.fromkeys(messages):
        log_formatted(message)

    folds = Folds(source, primary_jobs, fold_count, on_progress, tokenizer_name, noisy)
    with primary_jobs[0].featurizer.template.cache_encoder_states():
        return _run_trials(folds, points, jobs, errors, curve)


def _run_trials(
    folds: Folds,
    points: Sequence[Mapping[str, Any]],
    jobs: Sequence[_Job],
    errors: bool,
    curve: bool,
) -> CrossValidationResult:
    """Run the job of each point, and add the requested analyses of the best one."""
    cache: ExtractionCache = {}
    result = CrossValidationResult([])
    for point, job in zip(points, jobs, strict=True):
        predictions = OutOfFoldPredictions(folds.source.sample) if errors else None
        settings = {name: get_primary_job(job).settings.get(name, point[name]) for name in point}
        trial = _run_trial(folds, job, settings, cache, predictions)
        result.trials.append(trial)
        if result.best is trial:
            best_job = job
            best_predictions = predictions
    cache.clear()
    return result._replace(
        suspects=best_predictions.find_suspects(folds.label_encoder) if best_predictions else None,
        curve=_compute_learning_curve(folds, best_job, result.best) if curve else None,
    )


def format_settings(settings: Mapping[str, Any]) -> str:
    """Format one point of the grid, as in "l2=0.3 max-iter=10"."""
    assignments = []
    for name, value in settings.items():
        value_text = f"{value:g}" if isinstance(value, float) else value
        assignments.append(f"{name.replace('_', '-')}={value_text}")
    return " ".join(assignments) or "as given"


def _expand_grid(
    grid: Mapping[str, Sequence[Any]], options: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Validate `grid`, and return every combination of its values."""
    tunable_names = [name for name, spec in OPTION_SPECS.items() if spec.is_tunable]
    for name, values in grid.items():
        if name not in tunable_names:
            valid_names = ", ".join(tunable_names).replace("_", "-")
            raise TaggerError(f"the grid cannot vary {name!r}; use {valid_names}")
        if options.get(name) is not None:
            raise TaggerError(f"{name} is given both as an option and in the grid; drop one")
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise TaggerError(f"the grid needs a list of values for {name}, not {values!r}")
    grid_size = math.prod(map(len, grid.values()))
    if grid_size > _MAX_GRID_SIZE:
        raise TaggerError(f"the grid has {grid_size:,} settings; try at most {_MAX_GRID_SIZE:,}")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _require_probabilities(jobs: Sequence[TrainingJob]) -> None:
    for job in jobs:
        if not job.learner.has_probabilities:
            raise TaggerError(
                f"suspect labels are ranked by probabilities, which {job.options.algorithm} does"
                " not give; use -a crf"
            )


def _run_trial(
    folds: Folds,
    job: _Job,
    settings: dict[str, Any],
    cache: ExtractionCache,
    predictions: OutOfFoldPredictions | None,
) -> Trial:
    """Train and score `job` on every fold, and add the test predictions to `predictions`."""
    title = format_settings(settings) if settings else ""
    fold_scores = []
    for fold, training_mask in enumerate(folds.training_masks):
        model = folds.train(job, SubsetDataSource(folds.source, training_mask, cache))
        fold_scores.append(folds.score(model, fold, title))
        if predictions:
            predictions.add_fold(model.layer, np.flatnonzero(folds.test_masks[fold]))
    return Trial(settings, merge_evaluations(fold_scores), fold_scores)


def _compute_learning_curve(folds: Folds, job: _Job, full_trial: Trial) -> list[CurvePoint]:
    """Score `job` on nested random subsets of each fold's training documents, smallest first."""
    source = folds.source
    lengths = source.sample.lengths
    shuffled = source.sentence_index.shuffle_documents()
    orders = [shuffled[mask[shuffled]] for mask in folds.training_masks]
    unknown_label = get_primary_job(job).options.unknown_label
    points = []
    for fraction in _CURVE_FRACTIONS:
        subsets = [_take_token_fraction(order, lengths, fraction) for order in orders]
        fold_scores = full_trial.folds
        if fraction < 1:
            corpora = [source.sample.take(subset) for subset in subsets]
            if not all(_is_trainable(corpus, unknown_label) for corpus in corpora):
                break
            fold_scores = []
            for fold, corpus in enumerate(corpora):
                model = folds.train(job, LocalDataSource(corpus, source.schema))
                fold_scores.append(folds.score(model, fold, f"{fraction:.0%} of the data"))
        sentence_count = round(sum(map(len, subsets)) / len(subsets))
        token_count = round(sum(int(lengths[subset].sum()) for subset in subsets) / len(subsets))
        scores = merge_evaluations(fold_scores)
        points.append(CurvePoint(fraction, sentence_count, token_count, scores, fold_scores))
    return points[::-1]


def _take_token_fraction(order: Array, lengths: Array, fraction: float) -> Array:
    """Return the shortest prefix of the sentences `order` with `fraction` of the tokens, sorted."""
    offsets = compute_offsets(lengths[order])
    is_included = offsets[:-1] < fraction * offsets[-1]
    return np.sort(order[is_included])


def _is_trainable(corpus: LabeledCorpus, unknown_label: str | None) -> bool:
    """Return whether `corpus` has enough sentences, and at least two known labels."""
    known_labels = set(merge_unknown_labels(corpus.labels, unknown_label).values) - {unknown_label}
    return len(corpus.lengths) >= _MIN_CURVE_SENTENCES and len(known_labels) > 1
