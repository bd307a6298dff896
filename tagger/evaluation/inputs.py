"""Alignment of gold and predicted labels to the same tokens and the same span scheme."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.errors import TaggerError
from tagger.evaluation.character_spans import evaluate_spans
from tagger.evaluation.fields import get_field_names, mark_missing_values
from tagger.evaluation.layers import NESTED_SPANS_NAME, Evaluation, combine_layers
from tagger.evaluation.scores import Scores, evaluate_labels
from tagger.formats.schema.input_schema import InputSchema
from tagger.labels.dialect import LabelDialect
from tagger.labels.encoder import LabelEncoder
from tagger.labels.nesting import unite_spans
from tagger.labels.scheme_selection import (
    choose_scheme,
    convert_predictions,
    detect_prediction_dialect,
)
from tagger.labels.schemes import find_invalid_labels, resolve_scheme_name
from tagger.labels.spans import Spans, find_spans
from tagger.messages import log_info, log_warning
from tagger.tokenization.span_alignment import RECORD_SCHEME

BOUNDARY = "-X-"


class LayerOutput(NamedTuple):
    """Holds the predicted labels of one layer, and what else its model tells about them."""

    labels: Column
    label_encoder: LabelEncoder | None = None
    token_probabilities: Array | None = None  # [tokens]
    span_probabilities: tuple[Spans, Array] | None = None  # the predicted spans, and [spans]


def list_layers(schema: InputSchema) -> Sequence[LayerSchema]:
    """Return the layers of `schema`. A single label column is a layer with the name ""."""
    if schema.layers:
        return schema.layers
    is_lemma = get_field_names(schema, schema.labels) == ("LEMMA",)
    return [LayerSchema("", schema.labels, LayerRole.LEMMAS if is_lemma else LayerRole.LABELS)]


class Evaluator(NamedTuple):
    """Scores predicted labels, from a model or from a file, with fixed options."""

    scheme: str | None = None  # a scheme name or "none"; None detects it from the gold labels
    strict: bool = False
    converts_scheme: bool = True  # whether predictions are converted to the gold scheme
    outside: str | None = None  # the label of tokens outside spans; None detects it

    def score(
        self, corpus: LabeledCorpus, predicted: Column, label_encoder: LabelEncoder | None = None
    ) -> Scores:
        """Score `predicted` against the labels of `corpus`.

        `label_encoder` is that of the model that made the predictions, if it is known.
        """
        gold = corpus.labels
        lengths = corpus.lengths
        requested_scheme = None
        if self.scheme:
            requested_scheme = resolve_scheme_name(self.scheme) or "none"
        scheme, dialect = choose_scheme(
            gold, predicted, lengths, requested_scheme, self.outside, label_encoder
        )
        if scheme and self.converts_scheme:
            predicted = self._convert_labels(corpus, predicted, label_encoder, scheme, dialect)
        scores = evaluate_labels(gold, predicted, lengths, scheme, self.strict, dialect=dialect)
        scores = replace(scores, corpus=corpus)
        self._warn_of_invalid_labels(scores)
        return scores

    def score_layers(
        self,
        corpus: LabeledCorpus,
        schema: InputSchema,
        outputs: Mapping[str, LayerOutput],
        is_seen: Array | None = None,
    ) -> Evaluation:
        """Score `outputs`, by layer name, against the layers of `corpus` that `schema` describes.

        `is_seen` is a [tokens] mask of the words of the training data.
        """
        layers = list_layers(schema)
        scores_by_name = {}
        for layer in _select_scorable_layers(layers, corpus, outputs):
            if layer.role is not LayerRole.NESTED_SPANS:
                scores = self._score_layer(corpus, layer, outputs[layer.name])
                field_names = get_field_names(schema, layer.columns)
                scores_by_name[layer.name] = replace(scores, field_names=field_names)
            elif NESTED_SPANS_NAME not in scores_by_name:
                flat_names = {other.name for other in layers if other.role is not layer.role}
                gold_layers = corpus.layers or {"": corpus.labels}
                scores_by_name[NESTED_SPANS_NAME] = self._score_nested_layers(
                    corpus,
                    [labels for name, labels in gold_layers.items() if name not in flat_names],
                    [output for name, output in outputs.items() if name not in flat_names],
                )
        return combine_layers(
            {name: replace(scores, is_seen=is_seen) for name, scores in scores_by_name.items()}
        )

    def _score_layer(
        self, corpus: LabeledCorpus, layer: LayerSchema, output: LayerOutput
    ) -> Scores:
        if corpus.layers:
            corpus = corpus.select_layer(layer.name)
        if layer.role is LayerRole.LEMMAS:
            scores = _score_lemmas(corpus, output.labels)
        else:
            scores = self.score(corpus, output.labels, output.label_encoder)
        return replace(
            scores,
            token_probabilities=output.token_probabilities,
            span_probabilities=output.span_probabilities,
        )

    def _score_nested_layers(
        self, corpus: LabeledCorpus, gold: Sequence[Column], outputs: Sequence[LayerOutput]
    ) -> Scores:
        """Score the union of the spans of `outputs` against that of the `gold` columns."""
        encoder = outputs[0].label_encoder
        gold_spans = self._find_all_spans(gold, corpus.lengths, encoder)
        evaluator = self._replace(scheme=encoder.scheme, outside=None) if encoder else self
        predicted = [output.labels for output in outputs]
        predicted_spans = evaluator._find_all_spans(predicted, corpus.lengths, encoder)
        return replace(
            evaluate_spans(gold_spans, predicted_spans, corpus),
            strict=self.strict,
            span_probabilities=_merge_span_probabilities(outputs),
        )

    def _find_all_spans(
        self, columns: Sequence[Column], lengths: Array, encoder: LabelEncoder | None
    ) -> Spans:
        """Return the spans of all label `columns`, which have one scheme, column by column."""
        labels = Column.concatenate(columns)
        all_lengths = np.tile(lengths, len(columns))
        requested_scheme = resolve_scheme_name(self.scheme) if self.scheme else None
        if self.scheme and not requested_scheme:
            raise TaggerError("nested layers are scored as spans; leave out --scheme none")
        scheme, dialect = choose_scheme(
            labels, labels, all_lengths, requested_scheme, self.outside, encoder
        )
        standard = dialect.to_standard(labels)
        spans = find_spans(standard, all_lengths, scheme or RECORD_SCHEME, self.strict)
        shifts = spans.starts - spans.starts % len(columns[0].ids)
        return spans._replace(starts=spans.starts - shifts, stops=spans.stops - shifts)

    def _convert_labels(
        self,
        corpus: LabeledCorpus,
        predicted: Column,
        label_encoder: LabelEncoder | None,
        scheme: str,
        dialect: LabelDialect,
    ) -> Column:
        """Convert `predicted` to the gold `scheme` and `dialect`."""
        source_scheme: str | None
        if label_encoder and label_encoder.scheme:
            source_scheme, source_dialect = label_encoder.scheme, label_encoder.dialect
        else:
            gold = corpus.labels
            source_scheme, source_dialect = detect_prediction_dialect(
                predicted, gold, corpus.lengths, dialect
            )
        standard = source_dialect.to_standard(predicted)
        converted = convert_predictions(
            standard, corpus.lengths, source_scheme, scheme, self.strict
        )
        if converted is standard and source_dialect == dialect:
            return predicted
        if converted is not standard:
            log_info(f"converted the predicted labels to {scheme}, the scheme of the gold labels")
        return dialect.from_standard(converted)

    def _warn_of_invalid_labels(self, scores: Scores) -> None:
        if not scores.scheme:
            return
        invalid_labels = [
            label
            for label in scores.by_label
            if find_invalid_labels([scores.dialect.normalize_label(label)], scores.scheme)
        ]
        if not invalid_labels:
            return
        label_id = scores.gold.values.index(invalid_labels[0])
        has_label = (scores.gold.ids == label_id) | (scores.predicted.ids == label_id)
        location = scores.corpus.format_location(int(has_label.argmax()))
        suffix = f" and {len(invalid_labels) - 1} more" if len(invalid_labels) > 1 else ""
        log_warning(
            f"{location}: {scores.scheme} has no label {invalid_labels[0]!r}{suffix};"
            " such tokens count as outside spans"
        )


def _select_scorable_layers(
    layers: Sequence[LayerSchema], gold: LabeledCorpus, outputs: Mapping[str, LayerOutput]
) -> Sequence[LayerSchema]:
    """Return the `layers` that have both gold and predicted labels; there must be one."""
    if len(layers) == 1 or all(layer.role is LayerRole.NESTED_SPANS for layer in layers):
        return layers
    scorable = [layer for layer in layers if layer.name in gold.layers and layer.name in outputs]
    if not scorable:
        names = ",".join(layer.name for layer in layers)
        raise TaggerError(
            f"the gold labels belong to none of the layers {names}; read them from a file with"
            " those label columns, or name the layer that they belong to"
        )
    return scorable


def _score_lemmas(corpus: LabeledCorpus, predicted: Column) -> Scores:
    """Score lemmas. As in UD's scorer, any prediction is correct where the gold lemma is `_`."""
    scores = evaluate_labels(corpus.labels, predicted, corpus.lengths, None)
    ids = np.where(mark_missing_values(scores.gold), scores.gold.ids, scores.predicted.ids)
    return replace(scores, predicted=Column(ids, scores.gold.values), corpus=corpus, is_lemma=True)


def _merge_span_probabilities(outputs: Sequence[LayerOutput]) -> tuple[Spans, Array] | None:
    """Return the unique spans of `outputs`, each with its highest probability, if there is one."""
    results = [output.span_probabilities for output in outputs if output.span_probabilities]
    if not results:
        return None
    probabilities = np.concatenate([probabilities for _, probabilities in results])
    spans, indices = unite_spans([spans for spans, _ in results], probabilities)
    return spans, probabilities[indices]


def remove_boundary_tokens(corpus: LabeledCorpus) -> tuple[LabeledCorpus, Array | slice]:
    """Replace each `-X-` token by a sentence boundary, as conlleval does.

    Returns the new corpus, and an index of the retained tokens.
    """
    words = corpus.columns[0] if corpus.columns else corpus.labels
    if BOUNDARY not in words.values:
        return corpus, slice(None)
    is_boundary = words.ids == words.values.index(BOUNDARY)
    if is_boundary.all():
        raise TaggerError(
            f"{corpus.format_location(0)}: there are only {BOUNDARY} lines, and no tokens"
        )
    # Make each boundary token a one-token sentence, and then drop those sentences.
    split_indices = (is_boundary | np.roll(is_boundary, 1)).nonzero()[0]
    starts = np.union1d(corpus.sentence_offsets[:-1], split_indices)
    source_sentences = compute_segment_ids(corpus.lengths)[starts]
    split_corpus = replace(
        corpus,
        lengths=np.diff(starts, append=len(is_boundary)),
        documents=None if corpus.documents is None else corpus.documents[source_sentences],
        files=None if corpus.files is None else corpus.files.take(source_sentences),
    )
    return split_corpus.take(~is_boundary[starts]), ~is_boundary
