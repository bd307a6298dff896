"""Decoding of a lattice to labels and, optionally, scores, probabilities and spans."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids, concatenate_ranges
from tagger.arrays.unique import find_unique
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.labels.encoder import LabelEncoder
from tagger.labels.spans import Spans
from tagger.lattice.lattice import Lattice
from tagger.lattice.viterbi import run_viterbi
from tagger.model.confidence import Calibration, ConfidenceEstimator, find_forced_spans
lazy from tagger.lattice.nbest import find_nbest_paths
lazy from tagger.model.span_threshold import remove_unlikely_spans

_WILDCARDS = ("_", "?", "*", "")


class DecodeOptions(NamedTuple):
    """Selects what decoding computes besides the labels."""

    nbest: int = 0  # 0 for just the best path
    scores: bool = False
    marginals: bool = False  # the probabilities of sentences and of their labels
    spans: bool = False  # with `marginals`, their probabilities too
    all_labels: bool = False  # with `marginals`, the distribution over all labels too


class Prediction(NamedTuple):
    """Holds the labels of decoded sentences, and the values that `DecodeOptions` selected.

    With n-best decoding, input sentence s appears `path_counts[s]` consecutive times.
    """

    labels: Column
    lengths: Array  # [sentences]
    path_counts: Array | None = None
    scores: Array | None = None  # [sentences]
    probabilities: Array | None = None  # [sentences]
    token_probabilities: Array | None = None  # [tokens]
    distributions: Array | None = None  # [tokens, labels.values]
    spans: Spans | None = None
    span_probabilities: Array | None = None

    def to_distribution_dicts(self) -> list[dict[str, float]]:
        """Return each token's distribution as a dict from label to probability."""
        assert self.distributions is not None
        labels = self.labels.values
        return [dict(zip(labels, row, strict=True)) for row in self.distributions.tolist()]

    @classmethod
    def concatenate(cls, batches: Sequence[Prediction]) -> Prediction:
        """Join the results of consecutive batches that were decoded with the same options."""
        first = batches[0]
        if len(batches) == 1:
            return first
        columns = [batch.labels for batch in batches]
        if all(column.values is first.labels.values for column in columns):
            labels = Column(np.concatenate([column.ids for column in columns]), first.labels.values)
        else:  # an open set, such as lemmas
            labels = Column.concatenate(columns)
        fields: dict[str, Any] = {
            name: np.concatenate([getattr(batch, name) for batch in batches])
            for name, value in zip(cls._fields, first, strict=True)
            if isinstance(value, np.ndarray)
        }
        if first.spans is not None:
            offsets = compute_offsets(np.array([len(batch.labels.ids) for batch in batches]))
            shifted_spans = [
                (batch.spans.starts + offset, batch.spans.stops + offset, batch.spans.type_ids)
                for batch, offset in zip(batches, offsets, strict=False)
                if batch.spans is not None
            ]
            starts, stops, type_ids = map(np.concatenate, zip(*shifted_spans, strict=True))
            fields["spans"] = Spans(starts, stops, type_ids, first.spans.types)
        return cls(labels, **fields)


def apply_scheme_constraints(lattice: Lattice, label_encoder: LabelEncoder) -> Lattice:
    """Forbid the label sequences that the span scheme disallows. Modifies `lattice.scores`."""
    if not label_encoder.penalties:
        return lattice
    start_penalties, end_penalties, transition_penalties = label_encoder.penalties
    lattice.add_boundary_scores(start_penalties, end_penalties)
    transitions = lattice.matrices.derive(
        label_encoder, lambda: lattice.transitions + transition_penalties
    )
    return Lattice(lattice.packing, lattice.scores, transitions, lattice.contexts)


def decode_lattice(
    lattice: Lattice,
    label_encoder: LabelEncoder,
    options: DecodeOptions,
    calibration: Calibration | None = None,
    is_seen: Array | None = None,
    is_restricted: bool = False,
) -> Prediction:
    """Find the best or the N best label sequences, and compute what `options` selects.

    `is_seen` is a [tokens] mask of the words that occur in the training data. `is_restricted`
    tells whether `restrict_to_allowed` was applied to the lattice.
    """
    packing = lattice.packing
    path_counts = estimator = None
    if options.nbest:
        paths, path_counts = find_nbest_paths(lattice, options.nbest)
        sentences = compute_segment_ids(path_counts)
        ranks = concatenate_ranges(0, path_counts)
        lengths = packing.lengths[sentences]
        sentence_offsets = compute_offsets(packing.lengths)
        tokens = concatenate_ranges(sentence_offsets[sentences], lengths)
        model_labels = paths[ranks.repeat(lengths), packing.rows[tokens]]
    else:
        best_path, lengths = run_viterbi(lattice), packing.lengths
        if calibration and calibration.min_span_probability and not is_restricted:
            estimator = ConfidenceEstimator(lattice, label_encoder, calibration.temperature, True)
            best_path = remove_unlikely_spans(best_path, estimator, calibration, is_seen)
        model_labels = best_path.take(packing.rows)

    labels = label_encoder.decode(model_labels, lengths)
    spans = None
    if options.spans and label_encoder.scheme:
        spans = label_encoder.find_spans(labels, lengths)
    if not (options.scores or options.marginals):
        return Prediction(labels, lengths, path_counts, spans=spans)
    if path_counts is None:
        sentences, tokens = np.arange(len(lengths)), np.arange(len(model_labels))
        scores = lattice.score_path(best_path)
    else:
        used_paths = paths[: path_counts.max()]
        scores_by_rank = [lattice.score_path(path.astype(np.intp)) for path in used_paths]
        scores = np.array(scores_by_rank)[ranks, sentences]
    if not (options.marginals and calibration):
        return Prediction(labels, lengths, path_counts, scores, spans=spans)

    has_spans = spans is not None
    estimator = estimator or ConfidenceEstimator(
        lattice, label_encoder, calibration.temperature, has_spans
    )
    marginals = estimator.compute_label_probabilities()
    rows = packing.rows.take(tokens)
    span_probabilities = None
    if spans is not None:
        is_seen = None if is_seen is None else is_seen[tokens]
        uncalibrated = estimator.compute_span_probabilities(spans, tokens)
        span_probabilities = calibration.calibrate_spans(uncalibrated, spans, is_seen)
        if is_restricted:  # a span that the constraints force has probability 1
            span_probabilities[find_forced_spans(lattice, label_encoder, spans, tokens)] = 1
    return Prediction(
        labels,
        lengths,
        path_counts,
        scores,
        probabilities=estimator.compute_path_probabilities(scores, sentences),
        token_probabilities=np.minimum(marginals[rows, labels.ids], 1),
        distributions=marginals.take(rows, axis=0) if options.all_labels else None,
        spans=spans,
        span_probabilities=span_probabilities,
    )


def restrict_to_allowed(
    lattice: Lattice, label_encoder: LabelEncoder, allowed: Column, corpus: Corpus
) -> Lattice:
    """Forbid the paths whose user labels violate the per-token constraints in `allowed`.

    Raises TaggerError if a sentence has no path left.
    """
    packing = lattice.packing
    label_masks = _parse_constraints(allowed, label_encoder.user_labels, corpus)
    constraint_ids = allowed.ids.take(packing.tokens)
    mask = label_masks[:, label_encoder.unmarked_ids].take(constraint_ids, axis=0)
    if label_encoder.is_adjacent is not None:
        # A user label depends on a pair of model labels, so the transitions carry the constraint.
        non_first_rows = np.arange(len(constraint_ids))[packing.non_first_rows]
        constrained_rows = (
            non_first_rows if label_encoder.marks_second_token else packing.previous_rows
        )
        mask[constrained_rows] = True
        pair_constraint_ids = np.zeros(len(constraint_ids), np.intp)
        pair_constraint_ids[non_first_rows] = constraint_ids[constrained_rows]
        context_keys = lattice.get_context(slice(None)) * len(label_masks) + pair_constraint_ids
        contexts, representatives = find_unique(context_keys)
        axis = 0 if label_encoder.marks_second_token else 1
        user_label_by_pair = np.where(
            label_encoder.is_adjacent,
            np.expand_dims(label_encoder.marked_ids, axis),
            np.expand_dims(label_encoder.unmarked_ids, axis),
        )
        context_masks = label_masks[pair_constraint_ids[representatives]]
        is_allowed = context_masks[:, user_label_by_pair]
        unconstrained = lattice.transitions[lattice.get_context(representatives)]
        transitions = np.where(is_allowed, unconstrained, -np.inf)
        lattice = Lattice(packing, lattice.scores, transitions, contexts)
    lattice = lattice.restrict(mask)
    is_infeasible = lattice.score_path(run_viterbi(lattice)) == -np.inf
    if is_infeasible.any():
        location = corpus.format_location(corpus.sentence_offsets[is_infeasible.argmax()])
        raise TaggerError(
            f"{location}: no {label_encoder.scheme} sequence fits the labels given for the "
            "sentence that starts here; correct them, or replace some with _ to allow any label"
        )
    return lattice


def _parse_constraints(allowed: Column, labels: list[str], corpus: Corpus) -> Array:
    """Return an [allowed.values, labels] mask from values such as `A`, `A|B` and `_`."""
    id_by_label = {label: label_id for label_id, label in enumerate(labels)}
    label_masks = np.zeros((len(allowed.values), len(labels)), bool)
    for constraint_id, constraint in enumerate(allowed.values):
        separator = "||" if "||" in constraint else "|"
        names = [constraint] if constraint in id_by_label else constraint.split(separator)
        unknown_names = [name for name in names if name not in id_by_label]
        if not unknown_names:
            label_masks[constraint_id, [id_by_label[name] for name in names]] = True
        elif constraint in _WILDCARDS:
            label_masks[constraint_id] = True
        else:
            first_token = int(np.argmax(allowed.ids == constraint_id))
            location = corpus.format_location(first_token)
            raise TaggerError(
                f"{location}: the model has no label {unknown_names[0]!r}; give one of its labels, "
                "several as A|B, or _ for any"
            )
    return label_masks
