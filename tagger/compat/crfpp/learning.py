"""The stages of `crf_learn`, which fits CRF++'s model: all labels for every feature, no scheme.

Extraction and planning are the training pipeline's. Fitting has CRF++'s stopping rule and log.
"""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple, cast

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import concatenate_ranges
from tagger.arrays.strings import StringArray
from tagger.compat.crfpp.mira import run_mira_epochs
from tagger.compat.crfpp.serialization import ModelData, build_model_data, validate_weight_count
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.features.groups import ByOrder, SparseGroup, gather_token_rows, map_by_order
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import Template
from tagger.labels.encoder import LabelEncoder
from tagger.labels.scheme_selection import make_label_encoder
from tagger.learners import crf
from tagger.optimizers.examples import Examples
from tagger.optimizers.problem import Problem, Step
from tagger.training.calibration import HeldOutSet
from tagger.training.extraction import LocalDataSource
from tagger.training.fitting import build_problem
from tagger.training.job import TrainingJob
from tagger.training.planning import TrainingPlan, plan_training
from tagger.training.weight_plan import TablePlan
from tagger.weights.table import WeightTable
from tagger.weights.weights import Weights

_FLOAT32_MIN_WEIGHTS = 500_000  # smaller problems use float64
_FLOAT32_MIN_ETA = 1e-6  # float32 cannot resolve smaller relative changes of the objective


class CrfLearnOptions(NamedTuple):
    """The options of `crf_learn`, by their long names."""

    algorithm: str
    cost: float
    eta: float
    freq: int
    maxiter: int
    shrinking_size: int
    thread: int


def plan_crfpp_training(
    corpus: LabeledCorpus, template: Template, options: CrfLearnOptions
) -> TrainingPlan:
    """Validate the input, extract its features, and check that the model fits in memory."""
    _validate_input(corpus, template)
    penalty_name = "l1" if options.algorithm == "CRF-L1" else "l2"
    settings = {
        penalty_name: 1 / float(np.float32(options.cost)),
        "max_iter": options.maxiter,
        "min_count": max(1, options.freq),
        "dense_count": 1,
        "threads": options.thread,
    }
    job = TrainingJob(
        TemplateFeaturizer(template),
        make_label_encoder(corpus.labels.values),
        crf.LEARNER,
        settings,
        memory_hint="Use `tagger train`, raise -f",
    )
    plan = plan_training(job, LocalDataSource(corpus))
    validate_weight_count(plan.layout.weight_count)
    plan.memory_estimate.check_memory(1 if _uses_float32(plan, options) else 2)
    return plan


def fit_crfpp_weights(
    plan: TrainingPlan, options: CrfLearnOptions, log: Callable[[str], None]
) -> Weights:
    """Fit the weights, and pass CRF++'s line for each iteration to `log`."""
    problem = build_problem(plan)
    dtype = np.float32 if _uses_float32(plan, options) else np.float64
    problem = problem._replace(initial_weights=problem.initial_weights.astype(dtype))
    if options.algorithm != "MIRA":
        return _run_lbfgs(problem, plan.job.label_encoder, options, log)
    log_lines = run_mira_epochs(problem, options.cost, options.shrinking_size)
    for iteration, line in zip(range(options.maxiter), log_lines, strict=False):
        log(f"iter={iteration} {line}")
    return problem.layout.to_weights(problem.initial_weights)


def assemble_crfpp_model(
    plan: TrainingPlan, weights: Weights, options: CrfLearnOptions
) -> ModelData:
    """Return the contents of the model file, with features numbered as CRF++ numbers them."""
    template = plan.job.featurizer.template
    names = StringArray.concatenate(
        [table_plan.features.get_names(table_plan.retained) for table_plan in plan.plans]
    )
    order = None
    if options.freq < 2 and isinstance(plan.data, Examples):
        order = _find_first_occurrences(plan.data, plan.plans).argsort()
    has_macros = any(line.macros for line in template.lines)
    column_count = template.column_count if has_macros else len(plan.source.sample.columns)
    matrices = [matrix[1:] for matrix in _get_weight_matrices(weights)]
    template_lines = [line.text for line in template.lines]
    labels = plan.job.label_encoder.model_labels
    return build_model_data(labels, template_lines, column_count, names, matrices, order)


def _validate_input(corpus: LabeledCorpus, template: Template) -> None:
    """Reject a template that reads the label column, and data that contains a NUL."""
    label_column = len(corpus.columns)
    for line in template.lines:
        max_column = max((macro.view.column for macro in line.macros), default=0)
        if max_column >= label_column:
            raise TaggerError(
                f"{line.location}: reads column {max_column}, but in the training data column"
                f" {label_column} is the label; read only the columns before it"
            )
    for column in (*corpus.columns, corpus.labels):
        if "\0" in "".join(column.values):
            has_nul = np.array(["\0" in value for value in column.values])
            token_index = int(has_nul[column.ids].argmax())
            raise TaggerError(
                f"{corpus.format_location(token_index)}: holds a NUL; save it as UTF-8, not UTF-16"
            )


def _uses_float32(plan: TrainingPlan, options: CrfLearnOptions) -> bool:
    """Return whether float32 suffices. In MIRA, one near-tie would change every later step."""
    is_large = plan.layout.size >= _FLOAT32_MIN_WEIGHTS
    return is_large and options.algorithm != "MIRA" and options.eta >= _FLOAT32_MIN_ETA


def _run_lbfgs(
    problem: Problem,
    label_encoder: LabelEncoder,
    options: CrfLearnOptions,
    log: Callable[[str], None],
) -> Weights:
    """Fit a CRF. As in CRF++, iteration 0 only evaluates the initial weights."""
    examples = problem.data
    assert isinstance(examples, Examples)
    training_set = HeldOutSet(examples, label_encoder)

    def log_iteration(iteration: int, weights: Weights, objective: float, change: float) -> None:
        is_error = training_set.predict(weights).ids != examples.gold
        sentence_error_rate = np.logical_or.reduceat(is_error, examples.starts).mean()
        active_count = problem.layout.weight_count
        if problem.options.l1:
            active_count = sum(map(np.count_nonzero, _get_weight_matrices(weights)))
        log(
            f"iter={iteration} terr={is_error.mean():.5f} serr={sentence_error_rate:.5f} "
            f"act={active_count} obj={objective:.5f} diff={change:.5f}"
        )

    zero_weights = problem.layout.to_weights(problem.initial_weights)
    objective = len(examples.gold) * math.log(examples.label_count)  # all paths are equally likely
    if options.maxiter >= 1:
        log_iteration(0, zero_weights, objective, 1)
    if options.maxiter <= 1:
        return zero_weights

    last_iteration = 0
    changes: list[float] = []
    with closing(cast(Generator[Step], crf.fit(problem))) as steps:
        for step in steps:
            if step.iteration == last_iteration or step.objective is None:
                continue
            changes.append(abs(objective - step.objective) / objective if objective else 0.0)
            last_iteration = step.iteration
            objective = step.objective
            log_iteration(len(changes), step.get_weights(), objective, changes[-1])
            if len(changes) + 1 >= options.maxiter or _has_converged(changes, options.eta):
                break
    return step.get_weights()


def _has_converged(changes: list[float], eta: float) -> bool:
    """Return whether the last three relative `changes` are below `eta`, as CRF++ requires.

    Three short steps can occur by chance, well above CRF++'s final objective, so the last ten must
    also average less than half of `eta`.
    """
    return len(changes) >= 3 and max(changes[-3:]) < eta and sum(changes[-10:]) < 5 * eta


def _get_weight_matrices(weights: Weights) -> list[Array]:
    """Return the unary and the pairwise weights as [rows, columns] matrices."""
    tables = (table for table in weights.tables if isinstance(table, WeightTable))
    return [table.pattern.get_dense_rows(table.weights) for table in tables]


def _find_first_occurrences(examples: Examples, plans: ByOrder[TablePlan]) -> Array:
    """Return a sort key for the first occurrence of each unary, and then each pairwise, feature.

    CRF++ expands all U lines of a sentence before its B lines.
    """
    lengths = examples.lengths
    starts = 2 * examples.starts  # a sentence has a position per token for U, and one for B
    tokens_by_order = ByOrder(np.arange(len(examples.gold)), examples.get_non_first_tokens())
    positions_by_order = ByOrder(
        concatenate_ranges(starts, lengths), concatenate_ranges(starts + lengths, lengths - 1)
    )
    line_count = sum(len(group.rows) for groups in examples.features for group in groups)

    def find_min_keys(
        groups: list[SparseGroup], tokens: Array, positions: Array, plan: TablePlan
    ) -> Array:
        min_keys = np.full(len(plan.retained) + 1, np.iinfo(np.intp).max)
        rows_by_line, _ = gather_token_rows(groups, tokens)
        for line_index, rows in enumerate(rows_by_line):
            np.minimum.at(min_keys, rows, positions * line_count + line_index)
        return min_keys[1:]

    keys = map_by_order(
        find_min_keys, examples.features, tokens_by_order, positions_by_order, plans
    )
    return np.concatenate(list(keys))
