"""Probabilities of labels, spans and sentences in the user's scheme, and their calibration."""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.labels.encoder import LabelEncoder
from tagger.labels.spans import Spans
from tagger.lattice.lattice import Lattice
lazy from tagger.lattice.forward_backward import run_forward_backward

_ROUNDING_TOLERANCE = 1e-12
_MAX_LABELS_PER_TYPE = 4  # B, I, E and S
_ONES_PER_TYPE = np.ones(_MAX_LABELS_PER_TYPE)  # a product with it sums over a type's labels
_MIN_PROBABILITY = math.exp(-36)  # about the float64 epsilon; keeps the log-odds finite


class ConfidenceEstimator:
    """Runs forward-backward on a lattice at a temperature, and derives probabilities from it."""

    def __init__(
        self, lattice: Lattice, label_encoder: LabelEncoder, temperature: float, for_spans: bool
    ) -> None:
        """Compute the posterior. `compute_span_probabilities` requires `for_spans`."""
        lattice = lattice.astype(np.float64)
        self.lattice = lattice if temperature == 1 else lattice.scale(1 / temperature)
        self.label_encoder = label_encoder
        self.temperature = temperature
        needs_conditionals = for_spans or label_encoder.is_adjacent is not None
        self.posterior = run_forward_backward(self.lattice, keep_log_messages=needs_conditionals)

    def compute_path_probabilities(self, scores: Array, sentences: Array) -> Array:
        """Return the probability of each path, given its unscaled score and its sentence index."""
        log_partition = self.posterior.log_partition[sentences]
        log_probabilities = scores / self.temperature - log_partition
        log_probabilities = np.minimum(log_probabilities, 0)
        return np.exp(log_probabilities)

    def compute_label_probabilities(self) -> Array:
        """Return the [lattice rows, user labels] marginal probabilities."""
        label_encoder = self.label_encoder
        if label_encoder.scheme == label_encoder.model_scheme:
            return self.posterior.marginals
        probabilities = self.posterior.marginals.dot(_build_user_label_matrix(label_encoder))
        if label_encoder.is_adjacent is not None:
            self._move_mass_to_marked_labels(probabilities, label_encoder.is_adjacent)
        return probabilities.clip(0, 1, out=probabilities)

    def _move_mass_to_marked_labels(self, probabilities: Array, is_adjacent: Array) -> None:
        """Correct `probabilities` in place for schemes that mark only adjacent spans, like IOB1."""
        label_encoder, packing = self.label_encoder, self.lattice.packing
        previous_rows = packing.previous_rows
        next_rows = np.arange(len(probabilities))[packing.non_first_rows]
        marked_rows = next_rows if label_encoder.marks_second_token else previous_rows
        for label in np.flatnonzero(is_adjacent.any(axis=1)).tolist():
            next_labels = np.flatnonzero(is_adjacent[label])
            conditionals = self.posterior.compute_conditionals(
                self.lattice, previous_rows, next_rows, label, next_labels[:, None]
            )
            label_mass = self.posterior.marginals[previous_rows, label]
            adjacent_mass = label_mass * conditionals.sum(axis=0)
            probabilities[marked_rows, label_encoder.marked_ids[label]] += adjacent_mass
            probabilities[marked_rows, label_encoder.unmarked_ids[label]] -= adjacent_mass

    def compute_span_probabilities(self, spans: Spans, tokens: Array) -> Array:
        """Return the probability of each of `spans`, with exactly its type and boundaries.

        `tokens` maps the token indices of `spans` to those of the lattice.

        The posterior is a Markov chain. `mass` propagates it through a span, over the labels of the
        span's type: the first token does not continue a span, every other token does, and the token
        after the span does not.
        """
        packing, marginals = self.lattice.packing, self.posterior.marginals
        labels_by_type, can_continue = _build_type_tables(self.label_encoder, tuple(spans.types))
        # A span has one step into each of its tokens, and one into the token after it.
        span_lengths = spans.stops - spans.starts
        step_counts = span_lengths + 1
        step_tokens = concatenate_ranges(tokens.take(spans.starts), step_counts)
        rows = packing.rows.take(step_tokens, mode="wrap")  # the end wraps to a sentence start
        previous_rows = packing.rows.take(step_tokens - 1)
        step_types = spans.type_ids.repeat(step_counts)

        # [steps, 4, 4]: P(label j of the type, continuing a span | label i on the previous token)
        is_possible = can_continue.take(step_types, axis=0)
        is_possible[rows < len(packing.lengths)] = False  # the first tokens of sentences
        steps, i, j = is_possible.nonzero()
        types = step_types.take(steps)
        continuations = np.zeros(is_possible.shape)
        continuations[is_possible] = self.posterior.compute_conditionals(
            self.lattice,
            previous_rows.take(steps),
            rows.take(steps),
            labels_by_type[types, i],
            labels_by_type[types, j],
        )

        # [spans, 1, 4]: P(the span starts with each label of its type)
        first_steps = compute_offsets(step_counts)[:-1]
        labels = labels_by_type.take(spans.type_ids, axis=0)[:, None]
        first_rows = rows.take(first_steps)[:, None, None]
        preceding_rows = previous_rows.take(first_steps)[:, None, None]
        mass = marginals[first_rows, labels] * (labels >= 0)
        mass -= marginals[preceding_rows, labels] @ continuations.take(first_steps, axis=0)

        position = 1
        active_spans = (span_lengths > position).nonzero()[0]
        while len(active_spans):
            step_matrices = continuations.take(first_steps[active_spans] + position, axis=0)
            mass[active_spans] = mass.take(active_spans, axis=0) @ step_matrices
            position += 1
            active_spans = active_spans[span_lengths[active_spans] > position]
        last_matrices = continuations.take(first_steps + span_lengths, axis=0)
        end_probabilities = 1 - last_matrices @ _ONES_PER_TYPE
        return np.vecdot(mass[:, 0], end_probabilities).clip(0, 1)


def find_forced_spans(
    lattice: Lattice, label_encoder: LabelEncoder, spans: Spans, tokens: Array
) -> Array:
    """Return a mask of the `spans` that every allowed path contains, regardless of the weights."""
    scores = _zero_finite_scores(lattice.scores)
    transitions = _zero_finite_scores(lattice.transitions)
    uniform_lattice = Lattice(lattice.packing, scores, transitions, lattice.contexts)
    estimator = ConfidenceEstimator(uniform_lattice, label_encoder, temperature=1, for_spans=True)
    return estimator.compute_span_probabilities(spans, tokens) > 1 - _ROUNDING_TOLERANCE


def _zero_finite_scores(scores: Array) -> Array:
    return np.where(np.isfinite(scores), 0.0, -np.inf)


@lru_cache(maxsize=16)
def _build_user_label_matrix(label_encoder: LabelEncoder) -> Array:
    """Return the [model labels, user labels] indicator matrix of `unmarked_ids`."""
    identity = np.eye(len(label_encoder.user_labels))
    return identity[label_encoder.unmarked_ids]


@lru_cache(maxsize=16)
def _build_type_tables(label_encoder: LabelEncoder, types: tuple[str, ...]) -> tuple[Array, Array]:
    """Return the model labels of each span type, and which pairs of them continue a span.

    The labels are [types, 4], padded with -1. The mask of pairs is [types, 4, 4].
    """
    constraints = label_encoder.constraints
    assert constraints is not None
    labels_by_type = np.full((len(types), _MAX_LABELS_PER_TYPE), -1)
    for row, type_name in zip(labels_by_type, types, strict=True):
        type_id = constraints.types.index(type_name)
        labels = np.flatnonzero(constraints.type_ids == type_id)
        row[: len(labels)] = labels
    is_continuation = np.pad(constraints.is_continuation, (0, 1))  # false for label -1
    previous_labels, next_labels = labels_by_type[:, :, None], labels_by_type[:, None, :]
    return labels_by_type, is_continuation[previous_labels, next_labels]


class Calibration(NamedTuple):
    """Holds the parameters that map a lattice's probabilities to calibrated ones.

    The log-odds of a span are `span_weights` times its `compute_calibration_features`, plus the
    offset of its type.
    """

    temperature: float = 1.0  # divides the scores
    span_weights: tuple[float, ...] | None = None  # None keeps the lattice's span probabilities
    type_offsets: Mapping[str, float] = {}
    is_fitted: bool = False  # true if fitted on held-out data, false for default values
    min_span_probability: float = 0.0  # decoding removes the spans with a lower probability

    def calibrate_spans(self, probabilities: Array, spans: Spans, is_seen: Array | None) -> Array:
        """Return the calibrated probabilities of `spans`, given the lattice's `probabilities`.

        `is_seen` is a [tokens] mask of the words that occur in the training data.
        """
        if self.span_weights is None or is_seen is None:
            return probabilities
        offsets = np.fromiter(map(self.type_offsets.get, spans.types, repeat(0.0)), float)
        features = compute_calibration_features(probabilities, spans, is_seen)
        log_odds = features.dot(self.span_weights) + offsets[spans.type_ids]
        return compute_sigmoid(log_odds)


def compute_calibration_features(probabilities: Array, spans: Spans, is_seen: Array) -> Array:
    """Return [spans, 4] features: 1, the log-odds, the fraction of unseen words and log(length).

    At extreme log-odds z, the error rate is that of the gold labels, so z is compressed to
    2 asinh(z / 2).
    """
    numerators = np.maximum(probabilities, _MIN_PROBABILITY)
    denominators = np.maximum(1 - probabilities, _MIN_PROBABILITY)
    log_odds = np.log(numerators / denominators)
    unseen_prefix_sums = compute_offsets(~is_seen)
    unseen_counts = unseen_prefix_sums[spans.stops] - unseen_prefix_sums[spans.starts]
    span_lengths = spans.stops - spans.starts
    features = np.empty((4, len(span_lengths)))
    features[0] = 1
    features[1] = 2 * np.arcsinh(log_odds / 2)
    features[2] = unseen_counts / span_lengths
    features[3] = np.log(span_lengths)
    return features.T


def compute_sigmoid(log_odds: Array) -> Array:
    """Convert log-odds to probabilities, without overflow."""
    return (1 + np.tanh(log_odds / 2)) / 2
