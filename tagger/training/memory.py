"""Estimation of the peak memory of training, and its check against the memory limit."""

import numpy as np

from tagger.errors import TaggerError
from tagger.features.groups import ByOrder
from tagger.limits import format_bytes, get_memory_limit
from tagger.optimizers.examples import Examples, TrainingData
from tagger.parallel import count_cores
from tagger.training.job import TrainingJob
from tagger.training.weight_plan import TablePlan

# Fitted to the peaks of both optimizers, on 70 thousand to 2 million tokens and up to 443 labels.
_INTERPRETER_BYTES = 100 << 20
_BYTES_PER_WEIGHT = 4
_BYTES_PER_FEATURE = 110  # its fingerprint, counts, rows and name
_BYTES_PER_TOKEN = 60
_BYTES_PER_OCCURRENCE = 7
_BYTES_PER_LATTICE_ELEMENT = 40  # of the [tokens, labels] arrays of one thread
_SHARD_TOKENS = 20_000
# Adagrad has fewer work vectors and smaller batches, but its batches are not factored by pattern.
_ADAGRAD_WORK_VECTOR_COUNT = 6
_ADAGRAD_BYTES_PER_OCCURRENCE = 12
_ADAGRAD_BATCH_TOKENS = 1000
_MAX_REPORTED_LINES = 3


class MemoryEstimate:
    """The estimated peak memory of a training job in this process."""

    def __init__(self, job: TrainingJob, plans: ByOrder[TablePlan], data: TrainingData) -> None:
        self.job = job
        self.plans = plans
        self.lines = job.featurizer.template.lines
        self._uses_adagrad = job.options.optimiser == "adagrad"
        self.peak_bytes = _INTERPRETER_BYTES + self._estimate_table_bytes()
        if isinstance(data, Examples):  # otherwise the data is on workers
            self.peak_bytes += self._estimate_data_bytes(data) + self._estimate_lattice_bytes(data)

    def check_memory(self, factor: int = 1) -> None:
        """Raise TaggerError if `factor` times the estimate exceeds the memory limit."""
        required_bytes = factor * self.peak_bytes
        available_bytes = get_memory_limit()
        if required_bytes <= available_bytes:
            return
        message = (
            f"training needs about {format_bytes(required_bytes)} of memory and there is "
            f"{format_bytes(available_bytes)}. {self.job.memory_hint}, split very long sentences, "
            "or drop costly features"
        )
        _, weight_counts = self._count_by_line()
        largest_first = sorted(range(len(self.lines)), key=lambda index: -weight_counts[index])
        if largest_first:
            message += ":"
        for index in largest_first[:_MAX_REPORTED_LINES]:
            line = self.lines[index]
            message += f"\n  {line.location}: {line.text} has {weight_counts[index]:,} weights"
        raise TaggerError(message)

    def format_report(self) -> list[str]:
        """Format the feature and weight counts of each template line, and the estimate."""
        feature_counts, weight_counts = self._count_by_line()
        texts = [line.text for line in self.lines]
        rows = list(zip(feature_counts, weight_counts, texts, strict=True))
        rows.append((sum(feature_counts), sum(weight_counts), "in all"))
        return [
            f"{'features':>12} {'weights':>14}  template line",
            *(f"{features:12,} {weights:14,}  {text}" for features, weights, text in rows),
            f"Features seen at least {self.plans.unary.dense_count:,} time(s) have a weight for "
            "every label.",
            f"Training needs about {format_bytes(self.peak_bytes)} of memory; "
            f"there is {format_bytes(get_memory_limit())}.",
        ]

    def _estimate_table_bytes(self) -> int:
        """Estimate the size of the features, the weights and the optimizer's work vectors."""
        vector_count = self.job.learner.work_vector_count
        if self._uses_adagrad:
            vector_count = _ADAGRAD_WORK_VECTOR_COUNT
        weight_count = sum(plan.pattern.size for plan in self.plans)
        feature_count = sum(len(plan.rows) for plan in self.plans)
        return _BYTES_PER_WEIGHT * vector_count * weight_count + _BYTES_PER_FEATURE * feature_count

    def _estimate_data_bytes(self, examples: Examples) -> int:
        """Estimate the size of the tokens and their sparse feature occurrences."""
        occurrence_count = sum(
            len(group.rows) * int(group.mark_active_tokens().sum())
            for groups in examples.features
            for group in groups
        )
        item_bytes = _ADAGRAD_BYTES_PER_OCCURRENCE if self._uses_adagrad else _BYTES_PER_OCCURRENCE
        return _BYTES_PER_TOKEN * len(examples.gold) + item_bytes * occurrence_count

    def _estimate_lattice_bytes(self, examples: Examples) -> int:
        """Estimate the size of the lattices that all threads process concurrently."""
        label_count = len(self.job.label_encoder.model_labels)
        max_length = int(examples.lengths.max())
        pattern_count = sum(group.rows.shape[1] for group in examples.features.pairwise)
        context_count = min(max_length, pattern_count)
        thread_count = min(self.job.options.threads or count_cores(), len(examples.lengths))
        max_tokens = _ADAGRAD_BATCH_TOKENS if self._uses_adagrad else _SHARD_TOKENS
        shard_tokens = max(max_length, min(len(examples.gold) // thread_count, max_tokens))
        element_count = shard_tokens * label_count + context_count * label_count**2 // 2
        return _BYTES_PER_LATTICE_ELEMENT * thread_count * element_count

    def _count_by_line(self) -> tuple[list[int], list[int]]:
        """Count the features and the weights of each line. A shared feature counts for one line."""
        if not self.lines:
            return [], []
        feature_counts = np.zeros(len(self.lines), np.int64)
        weight_counts = np.zeros(len(self.lines), np.int64)
        for plan in self.plans:
            dense_row_sizes = np.full(plan.dense_rows - 1, plan.width)
            row_sizes = np.concatenate([dense_row_sizes, np.diff(plan.pattern.indptr)])
            line_indices = plan.features.lines[plan.retained]
            np.add.at(feature_counts, line_indices, 1)
            np.add.at(weight_counts, line_indices, row_sizes)
        return feature_counts.tolist(), weight_counts.tolist()
