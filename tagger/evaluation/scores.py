"""The scores of one system: its labels and spans, counted against the gold ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids, concatenate_ranges
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.evaluation.fields import (
    compare_fields,
    count_feature,
    extract_features,
    serialize_field_accuracies,
    split_fields,
)
from tagger.evaluation.match_counts import MatchCounts, count_by_group, count_by_name
from tagger.evaluation.span_matching import (
    find_overlaps,
    mark_exact_matches,
    match_extents,
    merge_spans,
)
from tagger.evaluation.statistics import (
    compute_bootstrap_interval,
    compute_paired_p_value,
    measure_calibration,
)
from tagger.labels.dialect import STANDARD_DIALECT, LabelDialect
from tagger.labels.spans import Spans, find_ill_formed, find_spans


class ScoredSpans(NamedTuple):
    """Holds the gold spans, the predicted spans and their intersection, with shared type ids."""

    gold: Spans
    predicted: Spans
    correct: Spans


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Compares predicted labels and spans with gold ones.

    Ratios are fractions. If `scheme` is None there are no spans, and the span ratios are None.
    """

    gold: Column
    predicted: Column  # shares its `values` with `gold`
    lengths: Array  # [sentences]
    scheme: str | None
    strict: bool
    is_seen: Array | None  # [tokens]: whether the word was in the training data
    corpus: Corpus  # the words and their locations, if known
    dialect: LabelDialect = STANDARD_DIALECT
    token_probabilities: Array | None = None  # [tokens]: of the predicted labels
    span_probabilities: tuple[Spans, Array] | None = None  # the predicted spans, and [spans]
    # Spans that the labels cannot encode, because they overlap a span that the labels do encode.
    nested_gold: Spans | None = None
    nested_predicted: Spans | None = None
    field_names: tuple[str, ...] = ()  # of the columns that each label joins, if they are known
    is_lemma: bool = False  # whether the labels are lemmas, which are too many to list

    def __repr__(self) -> str:
        return f"Scores(tokens={self.tokens}, accuracy={self.accuracy}, f1={self.f1})"

    @property
    def tokens(self) -> int:
        """Return the number of scored tokens."""
        return len(self.gold.ids)

    @cached_property
    def correct(self) -> Array:
        """Return a [tokens] mask of the correctly predicted labels."""
        return self.gold.ids == self.predicted.ids

    @property
    def accuracy(self) -> float:
        """Return the fraction of tokens whose label is correct."""
        return int(np.count_nonzero(self.correct)) / max(self.tokens, 1)

    @property
    def precision(self) -> float | None:
        """Return the micro-averaged span precision."""
        return self.span_counts.precision if self.scheme else None

    @property
    def recall(self) -> float | None:
        """Return the micro-averaged span recall."""
        return self.span_counts.recall if self.scheme else None

    @property
    def f1(self) -> float | None:
        """Return the micro-averaged span F1."""
        return self.span_counts.f1 if self.scheme else None

    @property
    def primary_metric(self) -> float:
        """Return the primary metric: span F1 if there is a scheme, otherwise accuracy."""
        return self.span_counts.f1 if self.scheme else self.accuracy

    @property
    def primary_metric_name(self) -> str:
        """Return the JSON key of the primary metric."""
        return "f1" if self.scheme else "accuracy"

    def decode_label_spans(self, labels: Column) -> Spans:
        """Decode the disjoint spans that `labels`, either `gold` or `predicted`, encode."""
        assert self.scheme
        return find_spans(self.dialect.to_standard(labels), self.lengths, self.scheme, self.strict)

    @cached_property
    def spans(self) -> ScoredSpans:
        """Return all gold, predicted and correct spans, including the nested ones."""
        gold = self.decode_label_spans(self.gold)
        predicted = self.decode_label_spans(self.predicted)
        if self.nested_gold is not None:
            gold = merge_spans([gold, self.nested_gold])
            predicted = predicted._replace(types=gold.types)
        if self.nested_predicted is not None:
            predicted = merge_spans([predicted, self.nested_predicted])
            gold = gold._replace(types=predicted.types)
        return ScoredSpans(gold, predicted, gold.take(mark_exact_matches(gold, predicted)))

    @cached_property
    def unmatched_spans(self) -> tuple[Spans, Spans]:
        """Return the false negatives and the false positives among the spans."""
        gold, predicted, correct = self.spans
        return (
            gold.take(~mark_exact_matches(gold, correct)),
            predicted.take(~mark_exact_matches(predicted, correct)),
        )

    @property
    def span_counts(self) -> MatchCounts:
        """Return the span counts over all types."""
        return MatchCounts(*(len(spans.starts) for spans in self.spans))

    @cached_property
    def by_label(self) -> dict[str, MatchCounts]:
        """Return the token counts of each label."""
        label_ids = [self.gold.ids, self.predicted.ids, self.gold.ids[self.correct]]
        return count_by_name(label_ids, self.gold.values)

    @cached_property
    def by_type(self) -> dict[str, MatchCounts]:
        """Return the span counts of each span type."""
        return count_by_name([spans.type_ids for spans in self.spans], self.spans.gold.types)

    @property
    def by_field(self) -> dict[str, float]:
        """Return the accuracy of each field that the labels join."""
        return {name: field["accuracy"] for name, field in self._serialize_fields().items()}

    @cached_property
    def label_features(self) -> dict[str, Column]:
        """Return each morphological feature as a column with a value for each label id."""
        if self.scheme or self.is_lemma:
            return {}
        return extract_features(self.gold.values, self.field_names)

    @property
    def by_feature(self) -> dict[str, MatchCounts]:
        """Return the token counts of each morphological feature, such as `Case`."""
        return {name: counts for name, (counts, _) in self._count_features().items()}

    def _count_features(self) -> dict[str, tuple[MatchCounts, int]]:
        results = {
            name: count_feature(feature, self.gold.ids, self.predicted.ids)
            for name, feature in self.label_features.items()
        }
        return {name: result for name, result in results.items() if any(result[0])}

    @property
    def has_fields(self) -> bool:
        """Return whether the labels have fields whose accuracy can differ from their own."""
        return not self.scheme and (len(self.field_names) > 1 or "FEATS" in self.field_names)

    def _serialize_fields(self) -> dict[str, dict[str, float]]:
        if not self.has_fields:
            return {}
        gold = split_fields(self.gold, self.field_names)
        predicted = split_fields(self.predicted, self.field_names)
        return serialize_field_accuracies(compare_fields(gold, predicted))

    @cached_property
    def sentence_counts(self) -> Array:
        """Return [sentences, 3] counts of gold, predicted and correct spans, or else tokens."""
        sentence_ids = compute_segment_ids(self.lengths)
        if self.scheme:
            group_ids = [sentence_ids[spans.starts] for spans in self.spans]
        else:
            group_ids = [sentence_ids, sentence_ids, sentence_ids[self.correct]]
        return count_by_group(group_ids, len(self.lengths))

    @cached_property
    def confusions(self) -> list[tuple[str, str, int]]:
        """Return `(gold, predicted, token_count)` for unequal labels, most frequent first."""
        labels = self.gold.values
        is_error = ~self.correct
        keys = self.gold.ids[is_error].astype(np.intp) * len(labels) + self.predicted.ids[is_error]
        unique_keys, counts = np.unique(keys, return_counts=True)
        rows = [
            (labels[key // len(labels)], labels[key % len(labels)], count)
            for key, count in zip(unique_keys.tolist(), counts.tolist(), strict=True)
        ]
        return sorted(rows, key=lambda row: (-row[2], row))

    def classify_span_errors(self) -> dict[str, Spans]:
        """Group the unmatched spans by error kind. Correct spans are ignored.

        Each false negative belongs to exactly one of the first three kinds.
        """
        gold, predicted = self.unmatched_spans
        has_same_extent = match_extents(gold, predicted)
        has_overlap = find_overlaps(gold, predicted)
        return {
            "wrong_type": gold.take(has_same_extent),
            "wrong_boundary": gold.take(has_overlap & ~has_same_extent),
            "missed": gold.take(~has_overlap),
            "spurious": predicted.take(~find_overlaps(predicted, gold)),
        }

    def find_error_ranges(self) -> tuple[Array, Array]:
        """Return the starts and stops of the erroneous tokens, widened to whole spans."""
        is_boundary = np.ones(self.tokens + 1, bool)
        if self.scheme:
            for spans in (self.spans.gold, self.spans.predicted):
                inner_tokens = concatenate_ranges(spans.starts + 1, spans.stops - spans.starts - 1)
                is_boundary[inner_tokens] = False
        offsets = is_boundary.nonzero()[0]
        has_error = self._contains_error(offsets)
        return offsets[:-1][has_error], offsets[1:][has_error]

    def find_error_sentences(self) -> Array:
        """Return the indices of the sentences that have an incorrect label or span."""
        return self._contains_error(self.corpus.sentence_offsets).nonzero()[0]

    def _contains_error(self, offsets: Array) -> Array:
        """Return whether each range `offsets[i]:offsets[i + 1]` has an incorrect label or span."""
        is_error = ~self.correct
        if self.nested_gold is not None or self.nested_predicted is not None:
            for spans in self.unmatched_spans:
                is_error[spans.starts] = True
        return np.diff(compute_offsets(is_error)[offsets]) > 0

    def to_json(self) -> dict[str, Any]:
        """Serialize all metrics, as `tagger eval --json` prints them."""
        sentence_error_rate = len(self.find_error_sentences()) / max(len(self.lengths), 1)
        result: dict[str, Any] = {
            "sentences": len(self.lengths),
            "tokens": self.tokens,
            "accuracy": self.accuracy,
            "sentence_accuracy": 1 - sentence_error_rate,
            "scheme": self.scheme,
            "interval": compute_bootstrap_interval(self.sentence_counts),
        }
        if self.scheme:
            result |= self._serialize_span_metrics(self.scheme)
        if self.is_seen is not None:
            result["seen"], result["unseen"] = self._serialize_vocabulary_metrics(self.is_seen)
        if self.has_fields:
            result["fields"] = self._serialize_fields()
        if feature_counts := self._count_features():
            result["features"] = {
                name: counts.to_json() | {"errors": error_count}
                for name, (counts, error_count) in feature_counts.items()
            }
        if not self.is_lemma:
            result["labels"] = {label: counts.to_json() for label, counts in self.by_label.items()}
            result["confusions"] = [
                {"gold": gold, "predicted": predicted, "count": count}
                for gold, predicted, count in self.confusions
            ]
        if self.token_probabilities is not None or self.span_probabilities:
            result["calibration"] = self._serialize_calibration()
        return result

    def compare_with(self, baseline: Scores) -> dict[str, Any]:
        """Compare with `baseline` on the same gold data. A positive difference favors `self`."""
        return {
            "measure": self.primary_metric_name,
            "score": self.primary_metric,
            "other_score": baseline.primary_metric,
            "difference": self.primary_metric - baseline.primary_metric,
            "interval": compute_bootstrap_interval(self.sentence_counts, baseline.sentence_counts),
            "p_value": compute_paired_p_value(self.sentence_counts, baseline.sentence_counts),
        }

    def _serialize_span_metrics(self, scheme: str) -> dict[str, Any]:
        def count_ill_formed(labels: Column) -> int:
            return len(find_ill_formed(self.dialect.to_standard(labels), self.lengths, scheme))

        span_errors = self.classify_span_errors()
        return {
            "precision": self.precision,
            "recall": self.recall,
            "f1": self.f1,
            "strict": self.strict,
            "spans": self.span_counts.serialize_counts(),
            "span_errors": {kind: len(spans.starts) for kind, spans in span_errors.items()},
            "ill_formed": {
                "gold": count_ill_formed(self.gold),
                "predicted": count_ill_formed(self.predicted),
            },
            "types": {name: counts.to_json() for name, counts in self.by_type.items()},
        }

    def _serialize_vocabulary_metrics(self, is_seen: Array) -> list[dict[str, Any]]:
        """Serialize metrics for seen, then unseen words. One unseen word makes a span unseen."""
        groups: list[dict[str, Any]] = []
        for mask in (is_seen, ~is_seen):
            token_count = int(mask.sum())
            accuracy = int(self.correct[mask].sum()) / token_count if token_count else None
            groups.append({"tokens": token_count, "accuracy": accuracy})
        if self.scheme:
            unseen_totals = compute_offsets(~is_seen)
            is_unseen = [
                unseen_totals[spans.stops] > unseen_totals[spans.starts] for spans in self.spans
            ]
            for group, counts in zip(groups, count_by_group(is_unseen, 2).tolist(), strict=True):
                group["spans"] = MatchCounts(*counts).to_json()
        return groups

    def _serialize_calibration(self) -> dict[str, Any]:
        by_unit = {}
        if self.token_probabilities is not None:
            by_unit["tokens"] = measure_calibration(self.token_probabilities, self.correct)
        if self.scheme and self.span_probabilities:
            spans, probabilities = self.span_probabilities
            is_correct = mark_exact_matches(spans, self.spans.correct)
            by_unit["spans"] = measure_calibration(probabilities, is_correct)
        return {unit: calibration for unit, calibration in by_unit.items() if calibration["bins"]}


def evaluate_labels(
    gold: Column,
    predicted: Column,
    lengths: Array,
    scheme: str | None,
    strict: bool = False,
    is_seen: Array | None = None,
    dialect: LabelDialect = STANDARD_DIALECT,
) -> Scores:
    """Score `predicted` labels against `gold`. With `strict`, ill-formed spans are ignored."""
    token_count = len(gold.ids)
    if len(predicted.ids) != token_count:
        raise TaggerError(f"{token_count} gold labels, but {len(predicted.ids)} predicted ones")
    combined = Column.concatenate([gold, predicted])
    gold = Column(combined.ids[:token_count], combined.values)
    predicted = Column(combined.ids[token_count:], combined.values)
    return Scores(gold, predicted, lengths, scheme, strict, is_seen, Corpus((), lengths), dialect)
