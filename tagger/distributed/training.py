"""Training data that stays on the workers. The client has only a sample and the feature lists."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
lazy from distributed import get_worker

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.strings import StringArray
from tagger.arrays.unique import find_unique
from tagger.corpus.corpus import LabeledCorpus
from tagger.distributed.cluster import Cluster, resolve_shared_paths
from tagger.distributed.partitions import ExtractedPartition, Partition, read_partition
from tagger.features.featurizer import Featurizer
from tagger.features.groups import ByOrder, map_by_order
from tagger.formats.reading import finalize_schema
from tagger.formats.schema.input_schema import ReadOptions
from tagger.labels.encoder import LabelEncoder
from tagger.messages import log_formatted
from tagger.optimizers.examples import DataLoss, Examples, FeatureCounts, LossFactory, TrainingData
from tagger.parallel import retain_freed_memory
from tagger.training.extraction import FeatureList, gather_names
from tagger.training.privacy import StringRanges, UnitRanges, find_feature_ranges
from tagger.training.splitting import SentenceIndex


class RemoteDataSource:
    """A `TrainingDataSource` of which each worker reads one partition."""

    def __init__(self, cluster: Cluster, paths: Any, read_options: ReadOptions) -> None:
        self._cluster = cluster
        self._partitions = _read_partitions(cluster, resolve_shared_paths(paths), read_options)
        summaries = cluster.call_all(self._partitions, Partition.summarize)
        for message in summaries[0].messages:  # every worker parses all the files
            log_formatted(message)
        self.sample = LabeledCorpus.concatenate([summary.sample for summary in summaries])
        self.schema = finalize_schema(self.sample, summaries[0].schema, read_options)

        self._sentence_indices = [summary.sentence_indices for summary in summaries]
        order = np.concatenate(self._sentence_indices).argsort()
        arrays_by_field = zip(*(summary.sentence_index for summary in summaries), strict=True)
        merged_arrays = (np.concatenate(arrays)[order] for arrays in arrays_by_field)
        self.sentence_index = SentenceIndex(*merged_arrays)

        is_first_occurrence = self.sentence_index.mark_first_occurrences()
        counts = cluster.call_all(self._partitions, Partition.count_words, is_first_occurrence)
        self.word_counts = sum(counts, Counter[str]())

    def take(self, mask: Array) -> LabeledCorpus:
        """Fetch the sentences that `mask` selects."""
        corpora = self._cluster.call_all(self._partitions, Partition.take, mask)
        return LabeledCorpus.concatenate(corpora)

    def extract(
        self, featurizer: Featurizer, label_encoder: LabelEncoder, is_partially_labeled: bool
    ) -> tuple[ByOrder[FeatureList], RemoteExamples]:
        """Extract features on the workers, which then discard the text, and merge their lists."""
        cluster = self._cluster
        self._partitions = cluster.map_remote(
            self._partitions, Partition.extract, featurizer, label_encoder, is_partially_labeled
        )
        unary_features, unary_row_maps = self._merge_features("unary")
        pairwise_features, pairwise_row_maps = self._merge_features("pairwise")
        row_maps = map(ByOrder, unary_row_maps, pairwise_row_maps)
        examples = [
            cluster.map_remote([partition], ExtractedPartition.renumber_rows, row_map)[0]
            for partition, row_map in zip(self._partitions, row_maps, strict=True)
        ]
        lengths = self.sentence_index.lengths
        data = RemoteExamples(cluster, examples, self._sentence_indices, lengths)
        return ByOrder(unary_features, pairwise_features), data

    def find_string_ranges(self, units: Array, phrases: Sequence[str]) -> list[StringRanges]:
        """Return, for each partition, the `units` in which its strings occur."""
        return self._cluster.call_all(
            self._partitions, Partition.find_string_ranges, units, phrases
        )

    def find_feature_ranges(
        self, data: TrainingData, units: Array, row_counts: ByOrder[int]
    ) -> ByOrder[UnitRanges]:
        """Return the `units` in which each row of `data` occurs, over all partitions."""
        assert isinstance(data, RemoteExamples)
        results = [
            self._cluster.call_all([partition], find_feature_ranges, units[indices], row_counts)[0]
            for partition, indices in zip(data.partitions, data.sentence_indices, strict=True)
        ]
        return map_by_order(lambda *ranges: UnitRanges.merge(ranges), *results)

    def _merge_features(self, order: str) -> tuple[FeatureList, list[Array]]:
        """Merge the partitions' features of `order`, which is "unary" or "pairwise".

        Also returns, for each partition, the map from its provisional rows to the merged ones.
        """
        cluster = self._cluster
        partitions = self._partitions
        results = cluster.call_all(partitions, ExtractedPartition.list_features, order)
        fingerprint_arrays, line_arrays = zip(*results, strict=True)
        offsets = compute_offsets(np.array(list(map(len, fingerprint_arrays))))
        fingerprints = np.concatenate(fingerprint_arrays)
        ids, representatives = find_unique(fingerprints)

        def fetch_names(partition: Any, indices: Array) -> StringArray:
            return cluster.call_all([partition], ExtractedPartition.get_names, order, indices)[0]

        def get_names(feature_indices: Array) -> StringArray:
            name_getters = [partial(fetch_names, partition) for partition in partitions]
            return gather_names(name_getters, offsets, representatives[feature_indices])

        row_maps = [
            np.concatenate([[0], partition_ids + 1]).astype(np.int32)
            for partition_ids in np.split(ids, offsets[1:-1])
        ]
        lines = np.concatenate(line_arrays)[representatives]
        return FeatureList(fingerprints[representatives], lines, get_names), row_maps


class RemoteExamples(NamedTuple):
    """`TrainingData` on workers. Each method runs that of `Examples` on every partition."""

    cluster: Cluster
    partitions: Sequence[Any]  # futures of `RemoteValue`s of `Examples`
    sentence_indices: Sequence[Array]  # for each partition, its sentences in the whole corpus
    lengths: Array

    def count_features(self, row_counts: ByOrder[int]) -> ByOrder[FeatureCounts]:
        """Return the sums of the partitions' feature counts."""
        results = self.cluster.call_all(self.partitions, Examples.count_features, row_counts)
        return map_by_order(lambda *counts: FeatureCounts(*np.sum(counts, axis=0)), *results)

    def renumber_rows(self, new_rows: ByOrder[Array]) -> RemoteExamples:
        """Return the examples with each row r replaced by `new_rows[r]`."""
        partitions = self.cluster.map_remote(self.partitions, Examples.renumber_rows, new_rows)
        return self._replace(partitions=partitions)

    def find_observed_indices(self, first_rows: ByOrder[int]) -> ByOrder[Array]:
        """Return the flat indices of the weights that the gold paths use, with duplicates."""
        results = self.cluster.call_all(self.partitions, Examples.find_observed_indices, first_rows)
        return map_by_order(lambda *indices: np.concatenate(indices), *results)

    def create_loss(
        self, loss_factory: LossFactory, is_calibration: Array, threads: int | None
    ) -> AbstractContextManager[DataLoss]:
        """Create a loss on each partition, and return the function that sums them."""
        remote_losses = [
            self.cluster.map_remote(
                [partition], _create_partition_loss, loss_factory, is_calibration[indices], threads
            )[0]
            for partition, indices in zip(self.partitions, self.sentence_indices, strict=True)
        ]

        def compute_loss(weights: Array, gradient: Array, is_preliminary: bool = False) -> float:
            results = self.cluster.broadcast_and_call(
                remote_losses, _compute_loss_and_gradient, weights, is_preliminary
            )
            for _, partition_gradient in results:
                gradient += partition_gradient
            return sum(loss for loss, _ in results)

        return nullcontext(compute_loss)


def _read_partitions(
    cluster: Cluster, paths: Sequence[str], read_options: ReadOptions
) -> list[Any]:
    """Read one partition on each worker, and return the futures of the nonempty ones."""
    workers = cluster.wait_for_workers()
    partitions = [
        cluster.submit(
            read_partition, paths, read_options, index, len(workers), preferred_worker=worker
        )
        for index, worker in enumerate(workers)
    ]
    return list(compress(partitions, cluster.call_all(partitions, bool)))


def _create_partition_loss(
    examples: Examples, loss_factory: LossFactory, is_calibration: Array, threads: int | None
) -> DataLoss:
    """Create the loss of `examples` on a worker, by default with the worker's thread count."""
    retain_freed_memory()
    thread_count = threads or int(get_worker().state.nthreads)
    with loss_factory(examples, is_calibration, thread_count) as loss:
        return loss  # with its threads ended, so that Dask can move or spill it


def _compute_loss_and_gradient(
    loss_context: AbstractContextManager[DataLoss], weights: Array, is_preliminary: bool
) -> tuple[float, Array]:
    """Evaluate the loss of one partition on its worker."""
    # A deserialized array may be unaligned, and numpy would then copy it for every lookup.
    weights = np.require(weights, requirements=["ALIGNED"])
    gradient = np.zeros_like(weights)
    with threadpool_limits(1), loss_context as loss:  # the shards have threads of their own
        return loss(weights, gradient, is_preliminary), gradient
