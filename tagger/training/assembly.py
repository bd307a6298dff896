"""The last stage: quantizing and pruning the fitted weights, and assembling the model."""

from typing import Any

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.features.groups import ByOrder, map_by_order
from tagger.features.index import FingerprintSet
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.model.confidence import Calibration
from tagger.model.history import TrainingHistory
from tagger.model.layer import Layer, hash_words
from tagger.model.model import Model
from tagger.model.pruning import UnprunedTable, finalize_tables, prune_tables
from tagger.training.augmentation import AugmentedDataSource
from tagger.training.extraction import gather_names
from tagger.training.fitting import FitResult
from tagger.training.planning import TrainingPlan
from tagger.training.warm_start import InitialTable
from tagger.training.weight_plan import TablePlan
from tagger.weights.table import WeightTable, compact_table, quantize_in_place
from tagger.weights.weights import Weights


def assemble_model(plan: TrainingPlan, fit: FitResult, calibration: Calibration | None) -> Model:
    """Build the model from the fitted weights.

    An interrupted fit is not pruned, and keeps the origin of its prior, so that it can be resumed.
    """
    job = plan.job
    unpruned_tables = _build_unpruned_tables(plan, fit.weights)
    if not _has_real_values(plan):  # a large feature value needs a precise, small weight
        quantize_in_place([unpruned.table.weights for unpruned in unpruned_tables])
    featurizer = job.featurizer
    if job.options.prune and not (fit.is_interrupted or job.defers_pruning):
        template = prune_tables(featurizer.template, unpruned_tables, job.options.prune)
        featurizer = TemplateFeaturizer(template)
    indexes, tables, count_runs = finalize_tables(unpruned_tables)

    layer = Layer(
        featurizer.with_indexes(indexes),
        job.label_encoder,
        fit.weights._replace(unary=tables.unary, pairwise=tables.pairwise),
        calibration,
        build_vocabulary(plan),
        _build_history(plan, count_runs),
        _build_training_record(plan, fit),
    )
    schema = plan.source.schema.limit_inputs(job.featurizer.template.column_count)
    origin = None
    if fit.is_interrupted and plan.warm_start and plan.warm_start.origin:
        origin = plan.warm_start.origin.model
    model = Model((layer,), schema, job.tokenizer, bool(job.options.prune), origin=origin)
    return plan.redactor.redact_metadata(model) if plan.redactor else model


def build_vocabulary(plan: TrainingPlan) -> FingerprintSet | None:
    """Return the words of the training data and the initial model; None without a template."""
    job = plan.job
    if not job.featurizer.reads_words:
        return None
    fingerprints = hash_words(list(plan.source.word_counts))
    initial_vocabulary = job.initial_model.layer.vocabulary if job.initial_model else None
    if initial_vocabulary:
        fingerprints = np.union1d(fingerprints, initial_vocabulary.keys[:-1])
    return FingerprintSet.build(fingerprints)[0]


def _has_real_values(plan: TrainingPlan) -> bool:
    """Return whether a sparse feature may have a value other than 1."""
    if plan.job.featurizer.template.has_values:
        return True
    for table_plan in plan.plans:
        counts = table_plan.counts
        is_real_valued = counts.squared_sums != counts.occurrences
        if is_real_valued[counts.dense_occurrences == 0].any():
            return True
    return False


def _build_unpruned_tables(plan: TrainingPlan, weights: Weights) -> ByOrder[UnprunedTable]:
    """Pair the fitted weights with the fingerprints, names and counts of their features."""
    counts = map_by_order(lambda table_plan: table_plan.counts.occurrences, plan.plans)
    initial_tables: ByOrder[Any] = ByOrder(None, None)
    if plan.warm_start:
        initial_tables = plan.warm_start.initial.tables
        origin = plan.warm_start.origin
        if origin:
            origin_counts = map_by_order(origin.estimate_counts, origin.tables, plan.plans)
            counts = map_by_order(np.add, counts, origin_counts)
    public_rows: ByOrder[Any] = ByOrder(None, None)
    keeps_initial_names = True
    if plan.redactor:
        public_rows = plan.redactor.find_public_rows(plan.data, plan.plans)
        keeps_initial_names = bool(plan.job.initial_model and plan.job.initial_model.redacted)
    return map_by_order(
        _build_unpruned_table,
        weights.tables,
        plan.plans,
        counts,
        initial_tables,
        public_rows,
        ByOrder(keeps_initial_names, keeps_initial_names),
    )


def _build_unpruned_table(
    table: WeightTable,
    table_plan: TablePlan,
    counts: Array,
    initial_table: InitialTable | None,
    public_rows: Array | None,
    keeps_initial_names: bool,
) -> UnprunedTable:
    """Build one table, with those features of the initial model that the new data lacks.

    `counts` and `public_rows` are [rows]. A name is hidden unless `public_rows` is None or marks
    its row, or `keeps_initial_names` is set and the initial model has the name.
    """
    # Feature ids number the extracted features, and then those of the initial model.
    feature_ids = table_plan.retained  # of each row from 1
    fingerprints = table_plan.features.fingerprints
    extracted_count = len(fingerprints)
    name_getters = [table_plan.features.get_names]
    is_public = np.full(extracted_count, public_rows is None)
    if public_rows is not None:
        is_public[table_plan.retained] = public_rows[1:]
    if initial_table:
        is_initial_public = (initial_table.names.lengths > 0) & keeps_initial_names
        public_provisional_rows = initial_table.provisional_rows[is_initial_public]
        is_public[public_provisional_rows[public_provisional_rows > 0] - 1] = True
        is_public = np.concatenate([is_public, is_initial_public])

        carried_entries, carried_ids = initial_table.get_unplanned_entries(table_plan)
        table, retained_rows = compact_table(table, carried_entries)
        feature_ids = np.concatenate([feature_ids, extracted_count + carried_ids])
        feature_ids = feature_ids[retained_rows - 1]
        counts = np.concatenate([counts, initial_table.counts[carried_ids]])
        counts = counts[np.concatenate([[0], retained_rows])]
        fingerprints = np.concatenate([fingerprints, initial_table.fingerprints])
        name_getters.append(initial_table.names.take)
    getter_offsets = np.array([0, extracted_count, len(fingerprints)])

    def build_names(indices: Array) -> StringArray:
        requested_ids = feature_ids[indices]
        is_visible = is_public[requested_ids]
        visible_names = gather_names(name_getters, getter_offsets, requested_ids[is_visible])
        starts, lengths = np.zeros((2, len(indices)), np.intp)
        starts[is_visible] = visible_names.starts
        lengths[is_visible] = visible_names.lengths
        return StringArray(visible_names.buffer, starts, lengths)

    table = WeightTable(table.pattern, table.weights.copy())  # quantized and pruned in place
    return UnprunedTable(table, fingerprints[feature_ids], build_names, counts)


def _get_saved_options(plan: TrainingPlan) -> dict[str, Any]:
    """Return the options without `threads`, which must not affect the bytes of the model."""
    return {name: value for name, value in plan.job.settings.items() if name != "threads"}


def _build_history(plan: TrainingPlan, count_runs: ByOrder[Array]) -> TrainingHistory:
    """Return the history. Counts that the origin of a warm start lacks stay unknown."""
    options = _get_saved_options(plan)
    origin = plan.warm_start.origin if plan.warm_start else None
    if not origin:
        return TrainingHistory(options, plan.job.preset, plan.token_count, count_runs)
    previous = origin.model.layer.history
    token_count = previous.token_count + plan.token_count if previous.token_count else None
    counts = count_runs if previous.feature_count_runs else None
    return TrainingHistory(options, plan.job.preset, token_count, counts)


def _build_training_record(plan: TrainingPlan, fit: FitResult) -> dict[str, Any]:
    """Return the summary that `Tagger.training` and `tagger inspect` show."""
    job = plan.job
    record: dict[str, Any] = {"objective": fit.objective}
    if fit.dev_score is not None:
        record |= {"dev": fit.dev_score, "kept": fit.selected_iteration}
    if isinstance(plan.source, AugmentedDataSource):
        record["gold_tokens"] = plan.source.gold.sample.token_count
    return record | {
        "iterations": fit.iteration_count,
        "stopped": "it was interrupted" if fit.is_interrupted else fit.stop_reason,
        "algorithm": job.options.algorithm,
        "options": _get_saved_options(plan),
        "preset": job.preset,
        "by_character": job.tokenizer.name == "characters",
        "sentences": len(plan.data.lengths),
        "tokens": plan.token_count,
        "features": plan.feature_count,
        "weights": plan.layout.weight_count,
    }
