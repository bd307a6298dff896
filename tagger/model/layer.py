"""One layer of labels: its features, weights and calibration, and decoding with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import split_evenly
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.features.featurizer import Featurizer
from tagger.features.fingerprints import HashedSubstrings
from tagger.features.index import FingerprintSet
from tagger.features.templates.filters import DOCUMENT_CONTEXT_TOKENS, with_context
from tagger.features.templates.template import Template
from tagger.labels.encoder import LabelEncoder
from tagger.lattice.lattice import Lattice
from tagger.lattice.packing import get_packing
from tagger.limits import MAX_NBEST, format_bytes, get_memory_limit
from tagger.model.confidence import Calibration
from tagger.model.decoding import (
    DecodeOptions,
    Prediction,
    apply_scheme_constraints,
    decode_lattice,
    restrict_to_allowed,
)
from tagger.model.history import TrainingHistory
from tagger.model.layer_protocol import LabelPrior
from tagger.model.scoring import LatticeBuilder
from tagger.parallel import ThreadPool
from tagger.weights.weights import Weights
lazy from tagger.lattice.nbest import count_max_paths

_LABELS_ONLY = DecodeOptions()
_MAX_SUB_BATCH_TOKENS = 200_000
_MAX_SUB_BATCH_ELEMENTS = 4_500_000  # tokens x array elements per token
_BYTES_PER_NBEST_TOKEN = 64  # decoding memory per token of each path
_BYTES_PER_BEAM_CANDIDATE = 24  # per element of the [sentences, paths, labels] array of a beam step
_MIN_CHECKED_BYTES = 1 << 26  # smaller allocations skip the query of the memory limit


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """Predicts one label per token."""

    kind: ClassVar[str] = "crf"

    featurizer: Featurizer
    label_encoder: LabelEncoder
    weights: Weights
    calibration: Calibration | None = Calibration()  # None if there are no probabilities
    vocabulary: FingerprintSet | None = None  # the words of the training data
    history: TrainingHistory = TrainingHistory()
    training: Mapping[str, Any] = field(default_factory=dict)  # the training record; display only
    label_prior: LabelPrior | None = None

    @cached_property
    def lattice_builder(self) -> LatticeBuilder:
        """The builder that caches the values derived from `featurizer` and `weights`."""
        return LatticeBuilder(self.featurizer, self.weights)

    @property
    def template(self) -> Template:
        """The feature template."""
        return self.featurizer.template

    @property
    def labels(self) -> list[str]:
        """A new list of the user labels."""
        return list(self.label_encoder.user_labels)

    @property
    def scheme(self) -> str | None:
        """The span scheme of the user labels, or None if they do not mark spans."""
        return self.label_encoder.scheme

    @property
    def has_probabilities(self) -> bool:
        """Whether the scores can be converted to probabilities."""
        return self.calibration is not None

    @property
    def temperature(self) -> float | None:
        """The divisor that calibrates the scores, or None if there are no probabilities."""
        return self.calibration.temperature if self.calibration else None

    def with_label_encoder(self, label_encoder: LabelEncoder) -> Layer:
        """Return a copy that uses `label_encoder` and shares this layer's `lattice_builder`."""
        layer = replace(self, label_encoder=label_encoder)
        object.__setattr__(layer, "lattice_builder", self.lattice_builder)
        return layer

    def mark_known_words(self, words: list[str]) -> Array | None:
        """Return a mask of the `words` that are in `vocabulary`, or None if there is none."""
        if not self.vocabulary:
            return None
        _, is_known = self.vocabulary.find(hash_words(words))
        return is_known

    def mark_seen_tokens(self, corpus: Corpus) -> Array | None:
        """Return a [tokens] mask of the words in `vocabulary`; None without it or without words."""
        if not corpus.columns:
            return None
        words = corpus.columns[0]
        is_known = self.mark_known_words(words.values)
        return None if is_known is None else is_known[words.ids]

    def decode(
        self,
        corpus: Corpus,
        options: DecodeOptions = _LABELS_ONLY,
        allowed: Column | None = None,
        previous_context: Corpus | None = None,
        threads: int | None = None,
    ) -> Prediction:
        """Tag `corpus`, which must have at least one sentence.

        `allowed` restricts the label of each token. `previous_context` has the sentences that
        precede `corpus` in its stream, for templates that read the document.
        """
        self.validate_options(options)
        self.check_memory(corpus, options.nbest)
        template, label_encoder = self.template, self.label_encoder
        require_columns(corpus, template.column_count)
        full_corpus = with_context(corpus, previous_context) if template.reads_documents else corpus
        context_count = len(full_corpus.lengths) - len(corpus.lengths)  # in sentences
        has_threshold = self.calibration and self.calibration.min_span_probability
        calibrates_spans = has_threshold or (options.marginals and options.spans)
        is_seen = self.mark_seen_tokens(corpus) if calibrates_spans else None
        is_restricted = allowed is not None

        def get_token_slice(sentences: slice) -> slice:
            offsets = corpus.sentence_offsets
            return slice(offsets[sentences.start], offsets[sentences.stop])

        def decode_sub_batch(sentences: slice) -> Prediction:
            shifted = slice(sentences.start + context_count, sentences.stop + context_count)
            lattice = self.build_lattice(full_corpus, shifted)
            if allowed is not None:
                constraints = allowed.take(get_token_slice(sentences))
                sub_batch = corpus.take(sentences)
                lattice = restrict_to_allowed(lattice, label_encoder, constraints, sub_batch)
            seen_mask = None if is_seen is None else is_seen[get_token_slice(sentences)]
            return decode_lattice(
                lattice, label_encoder, options, self.calibration, seen_mask, is_restricted
            )

        restricts_transitions = is_restricted and label_encoder.is_adjacent is not None
        has_token_transitions = template.has_pairwise_macros or restricts_transitions
        label_count = len(label_encoder.model_labels)
        sub_batches = plan_sub_batches(corpus.lengths, label_count, options, has_token_transitions)
        if len(sub_batches) == 1:
            return decode_sub_batch(sub_batches[0])
        with ThreadPool(threads) as pool:
            return Prediction.concatenate(list(pool.map(decode_sub_batch, sub_batches)))

    def validate_options(self, options: DecodeOptions) -> None:
        """Raise TaggerError if this layer cannot compute what `options` selects."""
        if options.marginals and not self.has_probabilities:
            raise TaggerError(
                f"a model trained by {self.training.get('algorithm')} has no probabilities; "
                "request its scores (--scores, --nbest), or train with -a crf"
            )
        if not 0 <= options.nbest <= MAX_NBEST:
            raise TaggerError(f"cannot list {options.nbest} paths; request 1 to {MAX_NBEST}")

    def check_memory(self, corpus: Corpus, nbest: int, output_bytes: float = 0) -> None:
        """Raise TaggerError if `nbest` paths per sentence of `corpus` exceed the memory limit.

        `output_bytes` is the caller's additional memory per token of each path.
        """
        if not nbest or not len(corpus.lengths):
            return
        label_count = len(self.label_encoder.model_labels)
        path_counts = count_max_paths(corpus.lengths, label_count, nbest)
        path_token_count = int(path_counts @ corpus.lengths)
        required_bytes = path_token_count * (_BYTES_PER_NBEST_TOKEN + output_bytes)
        required_bytes += int(path_counts.max()) * label_count * _BYTES_PER_BEAM_CANDIDATE
        if required_bytes <= _MIN_CHECKED_BYTES:
            return
        memory_limit = get_memory_limit()
        if required_bytes > memory_limit:
            longest_start = corpus.sentence_offsets[corpus.lengths.argmax()]
            raise TaggerError(
                f"{corpus.format_location(longest_start)}: {nbest:,} paths for "
                f"{corpus.token_count:,} tokens need about {format_bytes(required_bytes)} of "
                f"memory, but there is {format_bytes(memory_limit)}; request fewer paths, or "
                "give fewer or shorter sentences"
            )

    def build_lattice(self, corpus: Corpus, sentences: slice) -> Lattice:
        """Build the lattice of a slice of the sentences of `corpus`, with scheme constraints."""
        packing = get_packing(corpus.lengths[sentences])
        tokens = packing.tokens
        if len(packing.lengths) < len(corpus.lengths):
            # Extract features only from these sentences and the context that the template reads.
            offsets = corpus.sentence_offsets
            start_token = offsets[sentences.start]
            context_tokens = DOCUMENT_CONTEXT_TOKENS if self.template.reads_documents else 0
            first_sentence = max(0, corpus.find_sentence(start_token - context_tokens))
            tokens = tokens + (start_token - offsets[first_sentence])
            corpus = corpus.take(slice(first_sentence, sentences.stop))
        lattice = self.lattice_builder.build_lattice(corpus, packing, tokens)
        if self.label_prior:
            words = corpus.columns[0].take(tokens)
            lattice.scores += self.label_prior.compute_scores(words.values).take(words.ids, axis=0)
        return apply_scheme_constraints(lattice, self.label_encoder)


def require_columns(corpus: Corpus, column_count: int) -> None:
    """Raise TaggerError if `corpus` has fewer than `column_count` input columns."""
    if len(corpus.columns) < column_count:
        raise TaggerError(
            f"the model reads {column_count} columns, but the tokens have "
            f"{len(corpus.columns)}; give each token as a tuple of its columns"
        )


def plan_sub_batches(
    lengths: Array, label_count: int, options: DecodeOptions, has_token_transitions: bool
) -> Sequence[slice]:
    """Split sentences of the given `lengths` into slices that decode in bounded memory.

    `has_token_transitions` is true if the transition matrix can differ from token to token.
    """
    if len(lengths) == 1:
        return [slice(0, 1)]
    token_count = int(np.add.reduce(lengths))
    elements_per_token = 2 * label_count if options.marginals else label_count
    if has_token_transitions:
        elements_per_token += label_count**2 // 4
    beam_elements = label_count * len(lengths) // token_count
    elements_per_token += options.nbest * (4 + beam_elements)  # the paths and the beams
    max_tokens = min(_MAX_SUB_BATCH_TOKENS, _MAX_SUB_BATCH_ELEMENTS // elements_per_token + 1)
    sub_batch_count = -(-token_count // max_tokens)
    if sub_batch_count <= 1:
        return [slice(0, len(lengths))]
    return split_evenly(lengths, sub_batch_count)


def hash_words(words: list[str]) -> Array:
    """Return the 64-bit fingerprint of each word."""
    return HashedSubstrings.from_texts(words).fingerprints
