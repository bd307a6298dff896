"""The code that runs on a worker: reading and featurizing its partition of the corpus."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids
from tagger.arrays.strings import StringArray
from tagger.arrays.unique import find_unique
from tagger.corpus.corpus import NO_DOCUMENT, LabeledCorpus
from tagger.distributed.cluster import RemoteValue
from tagger.features.featurizer import Featurizer
from tagger.features.groups import ByOrder
from tagger.features.templates.filters import with_context
from tagger.formats.reading import stream_corpus
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.labels.encoder import LabelEncoder
from tagger.labels.schemes import get_neighbor_labels
from tagger.messages import capture_messages
from tagger.optimizers.examples import Examples
from tagger.training.extraction import FeatureList, LocalDataSource
from tagger.training.privacy import NO_UNIT, StringRanges, find_string_ranges
from tagger.training.splitting import SentenceIndex, count_words

_BATCH_BYTES = 1 << 18
_SAMPLE_TOKENS = 100_000
_CONTEXT_SENTENCE = -1  # in `sentence_indices`: one that only document features read


class PartitionSummary(NamedTuple):
    """What the client needs from a partition to plan a job."""

    sample: LabeledCorpus
    sentence_indices: Array  # in the whole corpus, without context sentences
    sentence_index: SentenceIndex  # of those sentences
    schema: InputSchema
    messages: list[str]  # logged while reading


class Partition(NamedTuple):
    """One worker's batches of the corpus. Masks and `units` are indexed by the whole corpus."""

    corpus: LabeledCorpus  # each batch, preceded by the context that its document features read
    sentence_indices: Array  # [sentences]: the index in the whole corpus, or _CONTEXT_SENTENCE
    schema: InputSchema
    messages: list[str]

    @property
    def is_owned(self) -> Array:
        """[sentences]: false for the context sentences."""
        return self.sentence_indices != _CONTEXT_SENTENCE

    def summarize(self) -> PartitionSummary:
        """Summarize it. The sample has the first sentences, and one for each label bigram."""
        corpus = self.corpus
        is_owned = self.is_owned
        is_sampled = is_owned & (corpus.sentence_offsets[:-1] < _SAMPLE_TOKENS)
        sentence_ids = compute_segment_ids(corpus.lengths)
        label_keys = corpus.labels.ids.astype(np.intp) * (len(corpus.labels.values) + 1)
        for neighbor_ids in get_neighbor_labels(corpus.labels, corpus.lengths):
            _, representative_tokens = find_unique(label_keys + neighbor_ids)
            is_sampled[sentence_ids[representative_tokens]] = True
        owned_arrays = (array[is_owned] for array in SentenceIndex.from_corpus(corpus))
        return PartitionSummary(
            corpus.take(np.flatnonzero(is_sampled)),
            self.sentence_indices[is_owned],
            SentenceIndex(*owned_arrays),
            self.schema,
            self.messages,
        )

    def take(self, mask: Array) -> LabeledCorpus:
        """Return the sentences of the partition that `mask` selects."""
        return self.corpus.take(np.flatnonzero(self._to_local_mask(mask)))

    def count_words(self, mask: Array) -> Counter[str]:
        """Count the words in the sentences of the partition that `mask` selects."""
        return Counter(count_words(self.corpus, self._to_local_mask(mask)))

    def find_string_ranges(self, units: Array, phrases: Sequence[str]) -> StringRanges:
        """Return the `units` in which the strings of the partition occur."""
        local_units = np.where(self.is_owned, units[self.sentence_indices], NO_UNIT)
        return find_string_ranges(self.corpus, local_units, phrases)

    def extract(
        self, featurizer: Featurizer, label_encoder: LabelEncoder, is_partially_labeled: bool
    ) -> ExtractedPartition:
        """Extract the features, and drop the context sentences."""
        source = LocalDataSource(self.corpus)
        features, examples = source.extract(featurizer, label_encoder, is_partially_labeled)
        return ExtractedPartition(features, examples.take(np.flatnonzero(self.is_owned)))

    def _to_local_mask(self, mask: Array) -> Array:
        return mask[self.sentence_indices] & self.is_owned


class ExtractedPartition(NamedTuple):
    """The features and examples of a partition. An `order` is "unary" or "pairwise"."""

    features: ByOrder[FeatureList]
    examples: Examples

    def list_features(self, order: str) -> tuple[Array, Array]:
        """Return the fingerprint and the template line of each feature."""
        features = getattr(self.features, order)
        return features.fingerprints, features.lines

    def get_names(self, order: str, feature_indices: Array) -> StringArray:
        """Return the names of the features `feature_indices`."""
        return getattr(self.features, order).get_names(feature_indices)

    def renumber_rows(self, new_rows: ByOrder[Array]) -> Examples:
        """Return the examples with each row r replaced by `new_rows[r]`."""
        return self.examples.renumber_rows(new_rows)


def read_partition(
    paths: Sequence[str], read_options: ReadOptions, partition_index: int, partition_count: int
) -> RemoteValue:
    """Read every `partition_count`-th batch of `paths`. The value is None if there is none."""
    corpora = []
    sentence_indices = []
    extended_batch = None  # the latest batch, preceded by its context
    start_index = 0
    with capture_messages() as messages:
        batches = stream_corpus(paths, read_options, None, _BATCH_BYTES)
        for batch_index, (batch, schema) in enumerate(batches):  # noqa: B007 (the last is used)
            extended_batch = with_context(batch, extended_batch)
            sentence_count = len(batch.lengths)
            if batch_index % partition_count == partition_index:
                # Ids differ between batches, so that no batch becomes the context of the next.
                documents = extended_batch.get_document_ids().astype(np.int64)
                documents[documents != NO_DOCUMENT] += batch_index << 32
                corpora.append(replace(extended_batch, documents=documents))
                context_count = len(extended_batch.lengths) - sentence_count
                sentence_indices.append(np.full(context_count, _CONTEXT_SENTENCE))
                sentence_indices.append(start_index + np.arange(sentence_count))
            start_index += sentence_count
    if not corpora:
        return RemoteValue(None, 0)
    corpus = LabeledCorpus.concatenate(corpora)
    partition = Partition(corpus, np.concatenate(sentence_indices), schema, messages)
    return RemoteValue(partition, corpus.token_count)
