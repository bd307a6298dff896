"""Warm start: training from the weights of an initial model, and carrying over its features.

The initial model's training data is not available, so a Gaussian prior replaces it. Its mean is the
initial weights, and its precision grows with the number of occurrences of a feature in that data.
New features have only the ordinary penalty.
"""

from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import LabeledCorpus
from tagger.features.groups import ByOrder, map_by_order
from tagger.features.index import FeatureIndex, FeatureLookup, compute_feature_fingerprints
from tagger.model.history import decode_count_runs
from tagger.model.model import Model
from tagger.optimizers.problem import WeightPrior
from tagger.training.extraction import FeatureList
from tagger.training.job import TrainingJob
from tagger.training.weight_plan import EntryIndices, TablePlan
from tagger.weights.table import WeightEntries, WeightLookup

_PRECISION_PER_OCCURRENCE = 0.1  # chosen on the dev splits of NER corpora
_HALF_PRECISION_TOKENS = 10  # this many tokens of a new label halve the prior on its weights
_MIN_COVERAGE = 0.99  # of the features and token count, for new data to count as a superset
_DEFAULT_TOKEN_COUNT = 100_000  # for a model whose history has none


class InitialTable:
    """One weight table of an initial model, in the new label columns and provisional rows."""

    def __init__(
        self,
        index: FeatureLookup,
        table: WeightLookup,
        count_runs: Array | None,
        column_map: Array,
        features: FeatureList,
    ) -> None:
        """Map `table` to the extracted `features`.

        `count_runs` is as in `TrainingHistory`. `column_map` has the new index of each column.
        """
        # These four are [initial features]. The provisional row is 0 if the new data lacks it.
        self.names, initial_rows = index.list_features()
        self.fingerprints = compute_feature_fingerprints(index)
        extracted_index = FeatureIndex.build(features.fingerprints)
        self.provisional_rows = extracted_index.find_rows(self.fingerprints)
        self.counts = np.zeros(len(initial_rows))
        if count_runs is not None:
            self.counts = decode_count_runs(count_runs, initial_rows)

        # These four are [nonzero weights].
        rows, columns, self.entry_values = table.list_entries()
        order = initial_rows.argsort()
        sorted_indices = initial_rows[order].searchsorted(rows)
        self.entry_features = order[sorted_indices]  # indices into `names`
        self.entry_rows = self.provisional_rows[self.entry_features]
        self.entry_columns = column_map[columns]

    def build_weights(self, plan: TablePlan) -> Array:
        """Return the initial weights as a vector with the sparsity pattern of `plan`."""
        vector = np.zeros(plan.pattern.size, np.float32)
        weight_indices = plan.pattern.locate(plan.rows[self.entry_rows], self.entry_columns)
        vector[weight_indices] = self.entry_values
        vector[: plan.width] = 0  # row 0 stands for unknown features
        return vector

    def get_unplanned_entries(self, plan: TablePlan) -> tuple[WeightEntries, Array]:
        """Return the weights of the features that have no row in `plan`, and those features.

        The weights are in new rows, which follow those of `plan`.
        """
        unplanned = np.flatnonzero(plan.rows[self.entry_rows] == 0)
        order = np.lexsort((self.entry_columns[unplanned], self.entry_features[unplanned]))
        unplanned = unplanned[order]
        features, row_offsets = np.unique(self.entry_features[unplanned], return_inverse=True)
        rows = plan.pattern.row_count + row_offsets
        entries = WeightEntries(rows, self.entry_columns[unplanned], self.entry_values[unplanned])
        return entries, features


class InitialModel:
    """A trained model, mapped to the labels and features of the new data."""

    def __init__(
        self, model: Model, job: TrainingJob, features: ByOrder[FeatureList], token_count: int
    ) -> None:
        """Map `model` to `job`. `features` and `token_count` are those of the new data."""
        layer = model.layer
        components = job.label_encoder.components
        self.model = model
        self._history = layer.history
        self._new_token_count = token_count
        self._column_map = np.array(list(map(components.index, layer.label_encoder.components)))
        pair_column_map = self._column_map[:, None] * len(components) + self._column_map
        self.tables = map_by_order(
            InitialTable,
            layer.featurizer.indexes,
            layer.weights.tables,
            layer.history.feature_count_runs or ByOrder(None, None),
            ByOrder(self._column_map, pair_column_map.ravel()),
            features,
        )

    def is_covered(self) -> bool:
        """Return whether the new data appears to include all of the model's training data."""
        rows = np.concatenate([table.provisional_rows for table in self.tables])
        has_features = int(np.count_nonzero(rows)) >= _MIN_COVERAGE * len(rows)
        has_tokens = self._new_token_count >= _MIN_COVERAGE * (self._history.token_count or 0)
        return has_features and has_tokens

    def list_entry_indices(self) -> ByOrder[EntryIndices | None]:
        """Return the provisional rows and the columns of each table's nonzero weights."""
        return map_by_order(
            lambda table: EntryIndices(table.entry_rows, table.entry_columns), self.tables
        )

    def build_weights(self, plans: ByOrder[TablePlan]) -> Array:
        """Return the model's weights as one parameter vector in the layout of `plans`."""
        return np.concatenate(list(map_by_order(InitialTable.build_weights, self.tables, plans)))

    def estimate_counts(self, table: InitialTable, plan: TablePlan) -> Array:
        """Return [final rows]: the number of occurrences of each feature in the model's data."""
        counts = np.zeros(plan.pattern.row_count)
        rows = plan.rows[table.provisional_rows]
        if self._history.feature_count_runs:
            counts[rows] = table.counts
        else:  # assume the same relative frequency as in the new data
            size_ratio = (self._history.token_count or _DEFAULT_TOKEN_COUNT) / self._new_token_count
            counts[rows] = plan.counts.occurrences[rows] * size_ratio
        counts[0] = 0
        return counts

    def build_prior(
        self, plans: ByOrder[TablePlan], job: TrainingJob, corpus: LabeledCorpus
    ) -> WeightPrior:
        """Return the prior that keeps the weights near the model's. `corpus` is the new data."""
        scales = self._compute_column_scales(job, corpus)
        scales_by_order = ByOrder(scales, np.minimum.outer(scales, scales).ravel())
        counts = map_by_order(self._compute_scaled_counts, self.tables, plans, scales_by_order)
        precision = 1 + _PRECISION_PER_OCCURRENCE * np.concatenate(list(counts), dtype=np.float32)
        return WeightPrior(self.build_weights(plans), precision)

    def _compute_column_scales(self, job: TrainingJob, corpus: LabeledCorpus) -> Array:
        """Return [columns]: the factor on the prior's precision; 1 for the model's own labels.

        For a new label it falls with the label's token count in `corpus`: a few examples must not
        attach the label to common features such as capitalization, but many examples may.
        """
        label_encoder = job.label_encoder
        gold = label_encoder.encode(corpus, skip_conversion=job.is_partially_labeled)
        token_counts = np.bincount(gold[gold >= 0], minlength=len(label_encoder.model_labels))
        if label_encoder.constraints:  # the labels of one span type share their count
            type_ids = label_encoder.constraints.type_ids + 1
            token_counts = np.bincount(type_ids, token_counts)[type_ids]
        if label_encoder.component_matrix is not None:
            token_counts = label_encoder.component_matrix @ token_counts
        scales = 1 / (1 + (token_counts / _HALF_PRECISION_TOKENS) ** 2)
        scales[self._column_map] = 1
        return scales

    def _compute_scaled_counts(
        self, table: InitialTable, plan: TablePlan, column_scales: Array
    ) -> Array:
        """Return [weights]: the count of each weight's feature, times the scale of its column."""
        dense_scales = np.tile(column_scales, plan.dense_rows)
        scales = np.concatenate([dense_scales, column_scales[plan.pattern.columns]])
        return plan.pattern.broadcast_rows(self.estimate_counts(table, plan)) * scales


class WarmStart(NamedTuple):
    """The two roles of earlier models in a warm start."""

    initial: InitialModel  # gives the initial weights and the features to carry over
    origin: InitialModel | None  # gives the prior; None if the new data includes its data


def prepare_warm_start(
    job: TrainingJob, features: ByOrder[FeatureList], token_count: int
) -> WarmStart | None:
    """Map `job.initial_model`, if any, to the `features` of the new data.

    An interrupted warm start is resumed with the prior that it had.
    """
    model = job.initial_model
    if not model:
        return None
    initial = InitialModel(model, job, features, token_count)
    if model.origin:
        return WarmStart(initial, InitialModel(model.origin, job, features, token_count))
    return WarmStart(initial, None if initial.is_covered() else initial)
