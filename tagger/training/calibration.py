"""Prediction on held-out examples, and fitting of the probability calibration to them."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.evaluation.span_matching import mark_exact_matches
from tagger.evaluation.statistics import compute_calibration_error
from tagger.labels.encoder import LabelEncoder
from tagger.lattice.lattice import Lattice
from tagger.lattice.viterbi import run_viterbi
from tagger.model.confidence import (
    Calibration,
    ConfidenceEstimator,
    compute_calibration_features,
    compute_sigmoid,
)
from tagger.model.decoding import (
    DecodeOptions,
    Prediction,
    apply_scheme_constraints,
    decode_lattice,
)
from tagger.model.layer import plan_sub_batches
from tagger.optimizers.examples import UNKNOWN_LABEL, Examples
from tagger.weights.weights import Weights

_TEMPERATURE_PER_MARGIN = 0.2  # typical of larger corpora
# The Gaussian prior of the span weights: their mean and precision (1 / variance) over the dev
# splits of seven corpora and of subsets of them. The prior dominates with a few dozen held-out
# spans, and the data dominates with several hundred.
_PRIOR_SPAN_WEIGHTS = (0.35, 0.9, -0.75, -0.8)
_PRIOR_SPAN_PRECISIONS = (10, 100, 30, 30)
_PRIOR_TYPE_PRECISION = 8
_SPAN_FEATURE_COUNT = len(_PRIOR_SPAN_WEIGHTS)
_DEV_SAMPLE_WEIGHT = 2  # dev data resembles future input more than a training split does
_TRAINING_SPLIT_BIAS = 0.1  # in log-odds; a split of the training data is easier than future input
_MIN_LOG_ODDS_WEIGHT = 0.05  # keeps the calibrated probability increasing in the uncalibrated one
_NEWTON_STEPS = 25
_TEMPERATURE_RANGE = (0.7, 15.0)
_SEARCH_STEPS = 8
_GOLDEN_SECTION = 0.382
# Calibration errors of these sizes contribute equally to the objective of the temperature search.
_TOKEN_ERROR_SCALE = 0.015
_SPAN_ERROR_SCALE = 0.05


class HeldOutSet:
    """Holds examples that are packed once, to be decoded with many different weights."""

    def __init__(self, examples: Examples, label_encoder: LabelEncoder) -> None:
        self.lengths = examples.lengths
        self.label_encoder = label_encoder
        self.sub_batches = []
        sentences = np.arange(len(self.lengths))
        has_token_transitions = any(group.rows.shape[1] > 1 for group in examples.features.pairwise)
        for sentence_slice in plan_sub_batches(
            self.lengths, examples.label_count, DecodeOptions(), has_token_transitions
        ):
            packing, tokens = examples.pack(sentences[sentence_slice])
            self.sub_batches.append((packing, examples.take_tokens(packing.lengths, tokens)))

    def predict(self, weights: Weights) -> Column:
        """Return the user label that `weights` predict for each token."""
        predictions = [
            decode_lattice(lattice, self.label_encoder, DecodeOptions())
            for lattice, _ in self.iter_lattices(weights)
        ]
        return Prediction.concatenate(predictions).labels

    def iter_lattices(self, weights: Weights) -> Iterator[tuple[Lattice, Array]]:
        """Yield the constrained lattice of each sub-batch, and the gold label of each row."""
        for packing, examples in self.sub_batches:
            lattice = weights.build_lattice(packing, examples.features)
            yield apply_scheme_constraints(lattice, self.label_encoder), examples.gold


def get_default_calibration(margin: float) -> Calibration:
    """Return the calibration to use without held-out data. It is the identity if `margin` is 0."""
    temperature = 1 + _TEMPERATURE_PER_MARGIN * margin
    return Calibration(temperature, _PRIOR_SPAN_WEIGHTS if margin else None)


def fit_calibration(
    held_out: HeldOutSet, is_seen: Array, weights: Weights, margin: float, is_dev: bool
) -> Calibration:
    """Fit the temperature and the span weights to the predictions of `weights` on `held_out`.

    `is_seen` is a [tokens] mask of the words that occur in the training data of `weights`. `is_dev`
    is true for a dev set, and false for a split of the training data.
    """
    label_encoder = held_out.label_encoder
    batches = [
        _DecodedBatch(lattice, gold, label_encoder)
        for lattice, gold in held_out.iter_lattices(weights)
    ]
    temperature = _fit_temperature(batches) if margin else 1.0
    if not label_encoder.constraints:
        return Calibration(temperature, is_fitted=True)
    types = label_encoder.constraints.types
    features = _build_span_features(batches, is_seen, temperature, types)
    is_correct = np.concatenate([batch.is_span_correct for batch in batches])
    coefficients = _fit_span_regression(features, is_correct, _DEV_SAMPLE_WEIGHT if is_dev else 1)
    if not is_dev:
        coefficients[0] = round(coefficients[0] - _TRAINING_SPLIT_BIAS, 3)
    span_weights = tuple(coefficients[:_SPAN_FEATURE_COUNT])
    type_offsets = dict(zip(map(str, types), coefficients[_SPAN_FEATURE_COUNT:], strict=True))
    return Calibration(temperature, span_weights, type_offsets, is_fitted=True)


class _DecodedBatch:
    """Holds the predicted labels and spans of a lattice, and which of them are correct."""

    def __init__(self, lattice: Lattice, gold: Array, label_encoder: LabelEncoder) -> None:
        self.lattice = lattice
        self.label_encoder = label_encoder
        self.token_count = len(lattice.scores)
        rows, lengths = lattice.packing.rows, lattice.packing.lengths
        gold_path = gold[rows]
        gold_labels = label_encoder.decode(gold_path, lengths)
        predicted_labels = label_encoder.decode(run_viterbi(lattice)[rows], lengths)
        is_labeled = gold_path != UNKNOWN_LABEL
        self._labeled_rows = rows[is_labeled]
        self._predicted_ids = predicted_labels.ids[is_labeled]
        self.is_token_correct = self._predicted_ids == gold_labels.ids[is_labeled]
        self.is_span_correct = np.zeros(0, bool)
        self.spans = None
        if label_encoder.scheme and is_labeled.all():
            self.spans = label_encoder.find_spans(predicted_labels, lengths)
            gold_spans = label_encoder.find_spans(gold_labels, lengths)
            self.is_span_correct = mark_exact_matches(self.spans, gold_spans)

    def compute_probabilities(self, temperature: float) -> tuple[Array, Array]:
        """Return the probabilities of the predicted labels and spans at `temperature`."""
        has_spans = self.spans is not None
        estimator = ConfidenceEstimator(self.lattice, self.label_encoder, temperature, has_spans)
        span_probabilities = np.zeros(0)
        if self.spans is not None:
            tokens = np.arange(self.token_count)
            span_probabilities = estimator.compute_span_probabilities(self.spans, tokens)
        marginals = estimator.compute_label_probabilities()
        return marginals[self._labeled_rows, self._predicted_ids], span_probabilities


def _build_span_features(
    batches: list[_DecodedBatch], is_seen: Array, temperature: float, types: Sequence[str]
) -> Array:
    """Return a row for each predicted span: its calibration features, then its one-hot type."""
    split_indices = np.cumsum([batch.token_count for batch in batches])[:-1]
    one_hot_types = np.eye(len(types))
    blocks = [np.zeros((0, _SPAN_FEATURE_COUNT + len(types)))]
    for batch, seen_mask in zip(batches, np.split(is_seen, split_indices), strict=True):
        spans = batch.spans
        if spans is None:
            continue
        _, probabilities = batch.compute_probabilities(temperature)
        features = compute_calibration_features(probabilities, spans, seen_mask)
        type_indices = np.array([types.index(name) for name in spans.types], np.intp)
        type_features = one_hot_types[type_indices[spans.type_ids]]
        blocks.append(np.hstack([features, type_features]))
    return np.concatenate(blocks)


def _fit_span_regression(features: Array, is_correct: Array, sample_weight: float) -> list[float]:
    """Fit a logistic regression under the Gaussian prior, by damped Newton steps."""
    type_count = features.shape[1] - _SPAN_FEATURE_COUNT
    prior_mean = np.array([*_PRIOR_SPAN_WEIGHTS, *[0.0] * type_count])
    prior_precisions = np.array([*_PRIOR_SPAN_PRECISIONS, *[_PRIOR_TYPE_PRECISION] * type_count])
    precisions = prior_precisions / sample_weight
    weights = prior_mean.copy()
    for _ in range(_NEWTON_STEPS):
        probabilities = compute_sigmoid(features @ weights)
        variances = probabilities * (1 - probabilities)
        gradient = (probabilities - is_correct) @ features + precisions * (weights - prior_mean)
        hessian = (features.T * variances) @ features + np.diag(precisions)
        step = np.linalg.solve(hessian, gradient)
        weights -= step / max(1, 4 * abs(step).max())  # no weight moves by more than 0.25
    weights[1] = max(weights[1], _MIN_LOG_ODDS_WEIGHT)
    return weights.round(3).tolist()


def _fit_temperature(batches: list[_DecodedBatch]) -> float:
    """Return the temperature that minimizes the squared calibration errors of tokens and spans."""
    is_token_correct = np.concatenate([batch.is_token_correct for batch in batches])
    is_span_correct = np.concatenate([batch.is_span_correct for batch in batches])

    def compute_loss(log_temperature: float) -> float:
        temperature = math.exp(log_temperature)
        results = [batch.compute_probabilities(temperature) for batch in batches]
        token_probabilities, span_probabilities = map(np.concatenate, zip(*results, strict=True))
        token_error = _compute_error(token_probabilities, is_token_correct) / _TOKEN_ERROR_SCALE
        span_error = _compute_error(span_probabilities, is_span_correct) / _SPAN_ERROR_SCALE
        return token_error**2 + span_error**2

    low, high = np.log(_TEMPERATURE_RANGE)
    return round(math.exp(_find_minimum(compute_loss, low, high)), 2)


def _compute_error(probabilities: Array, is_correct: Array) -> float:
    """Return the calibration error, or 0 if there are no predictions."""
    return compute_calibration_error(probabilities, is_correct) if len(is_correct) else 0.0


def _find_minimum(function: Callable[[float], float], low: float, high: float) -> float:
    """Return the approximate minimizer of `function` in [low, high], by golden-section search."""
    best_point = low + _GOLDEN_SECTION * (high - low)
    best_value = function(best_point)
    for _ in range(_SEARCH_STEPS):
        other_point = low + high - best_point
        other_value = function(other_point)
        if other_value < best_value:
            best_point, other_point = other_point, best_point
            best_value = other_value
        if other_point > best_point:
            high = other_point
        else:
            low = other_point
    return best_point
