"""Selection of a model's labels and schemes from training data, and of the scheme to score in.

Throughout, `requested_scheme` and `outside` are the user's options, `unknown_label` marks
unlabeled tokens, and `initial_encoder` belongs to the initial model of a warm start.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import to_bytes
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.labels.dialect import STANDARD_DIALECT, LabelDialect, detect_scheme_and_dialect
from tagger.labels.encoder import LabelEncoder
from tagger.labels.fields import FIELD_SCHEME, detect_field_dialect, has_field_runs
from tagger.labels.schemes import (
    OUTSIDE,
    SCHEMES,
    build_constraints,
    detect_scheme,
    find_invalid_labels,
    join_span_label,
    list_scheme_labels,
    split_span_label,
    validate_labels,
)
from tagger.labels.spans import convert_labels, encode_spans, find_ill_formed, find_spans
from tagger.limits import MAX_LABELS

_MAX_ENTITY_FRACTION = 0.6  # of the tokens; if more are labeled, they are not only entities
_FREQUENT_WORD_COUNT = 10
_SIGNIFICANCE_LEVEL = 0.01  # for the probability that a frequent word is unlabeled by chance
_BIOES = "bioes"  # marks both ends of every span, so its labels map to those of any scheme


def merge_unknown_labels(labels: Column, unknown_label: str | None) -> Column:
    """Replace the labels of spans whose type is `unknown_label`, such as `B-?`, by that label."""
    if not unknown_label:
        return labels
    return labels.rename_values(
        unknown_label if split_span_label(label)[1] == unknown_label else label
        for label in labels.values
    )


def normalize_labels(
    corpus: LabeledCorpus,
    requested_scheme: str | None,
    outside: str | None,
    unknown_label: str | None,
    initial_encoder: LabelEncoder | None = None,
) -> tuple[LabeledCorpus, str | None, LabelDialect]:
    """Convert the labels to the standard dialect. Returns the corpus, its scheme and dialect."""
    labels = corpus.labels
    known_labels, known_lengths = labels, corpus.lengths
    if unknown_label is not None:
        is_labeled = labels.ids != labels.values.index(unknown_label)
        known_labels = labels.take(is_labeled)
        known_lengths = np.add.reduceat(is_labeled, corpus.sentence_offsets[:-1], dtype=np.intp)
    explicit_scheme = None if requested_scheme == _BIOES else requested_scheme
    if explicit_scheme == "none" or not len(known_labels.ids):
        return corpus, None, STANDARD_DIALECT

    initial_scheme = initial_encoder.scheme if initial_encoder else None
    detected_scheme: str | None
    if (
        initial_encoder
        and initial_scheme
        and not (explicit_scheme or outside)
        and set(known_labels.values) <= set(initial_encoder.user_labels)
    ):
        detected_scheme, dialect = initial_scheme, initial_encoder.dialect
    else:
        detected_scheme, dialect = detect_spans_or_fields(
            known_labels,
            known_lengths[known_lengths > 0],
            explicit_scheme,
            outside,
            initial_encoder,
            has_gaps=unknown_label is not None,
        )
    if not (detected_scheme or initial_scheme):
        return corpus, None, STANDARD_DIALECT

    if dialect != STANDARD_DIALECT:
        standard_values = (
            label if label == unknown_label else dialect.normalize_label(label)
            for label in labels.values
        )
        corpus = replace(corpus, labels=labels.rename_values(standard_values))
    if detected_scheme == "io":
        explicit_scheme = "io"
    scheme = _resolve_corpus_scheme(corpus, explicit_scheme, unknown_label, initial_scheme)
    return corpus, scheme, dialect if scheme else STANDARD_DIALECT


def detect_spans_or_fields(
    labels: Column,
    lengths: Array,
    scheme: str | None,
    outside: str | None,
    encoder: LabelEncoder | None = None,
    has_gaps: bool = False,
) -> tuple[str | None, LabelDialect]:
    """Detect the scheme and the dialect of `labels`, which may be fields.

    If there is a model, its `encoder` determines whether labels without markers are fields.
    `has_gaps` means that unlabeled tokens were removed, so that runs of labels are no evidence.
    """
    scheme, dialect = detect_scheme_and_dialect(labels, lengths, scheme, outside)
    if scheme:
        return scheme, dialect
    if encoder and encoder.dialect.separator is None:
        return FIELD_SCHEME, encoder.dialect
    if encoder and not encoder.scheme:
        return None, dialect
    if not has_gaps and has_field_runs(labels, lengths):
        return FIELD_SCHEME, detect_field_dialect(labels, lengths)
    return None, dialect


def _resolve_corpus_scheme(
    corpus: LabeledCorpus,
    explicit_scheme: str | None = None,
    unknown_label: str | None = None,
    initial_scheme: str | None = None,
) -> str | None:
    """Return `explicit_scheme`, or else the scheme of `corpus`, and validate the labels in it."""
    labels = corpus.labels
    scheme = explicit_scheme
    if unknown_label in labels.values:  # fully labeled sentences are the best evidence
        is_unknown = labels.ids == labels.values.index(unknown_label)
        is_partial = np.logical_or.reduceat(is_unknown, corpus.sentence_offsets[:-1])
        subset_scheme = None
        if not is_partial.all():
            subset_scheme = _resolve_corpus_scheme(corpus.take(np.flatnonzero(~is_partial)))
        labels = _replace_with_outside(labels, unknown_label)
        if not scheme and subset_scheme and not find_invalid_labels(labels.values, subset_scheme):
            return subset_scheme
    if not scheme and initial_scheme and _is_well_formed(labels, corpus.lengths, initial_scheme):
        scheme = initial_scheme
    scheme = scheme or detect_scheme(labels, corpus.lengths)
    if scheme and (invalid_labels := find_invalid_labels(labels.values, scheme)):
        token_index = int((labels.ids == labels.values.index(invalid_labels[0])).argmax())
        try:
            validate_labels(invalid_labels, scheme)
        except TaggerError as error:
            raise TaggerError(f"{corpus.format_location(token_index)}: {error}") from None
    return scheme


def _replace_with_outside(labels: Column, replaced_label: str | None) -> Column:
    return labels.rename_values(
        OUTSIDE if label == replaced_label else label for label in labels.values
    )


def _is_well_formed(labels: Column, lengths: Array, scheme: str) -> bool:
    if find_invalid_labels(labels.values, scheme):
        return False
    return not len(find_ill_formed(labels, lengths, scheme))


def _reject_positive_only_labels(
    corpus: LabeledCorpus, scheme: str | None, unknown_label: str
) -> None:
    """Raise `TaggerError` if only entities are labeled: the model would never predict `O`."""
    labels, words = corpus.labels, corpus.columns[0]
    is_labeled = labels.ids != labels.values.index(unknown_label)
    if not is_labeled.any():
        return
    has_label = np.logical_or.reduceat(is_labeled, corpus.sentence_offsets[:-1])
    in_labeled_sentence = has_label.repeat(corpus.lengths)
    labeled_fraction = is_labeled[in_labeled_sentence].mean()
    if labeled_fraction > _MAX_ENTITY_FRACTION:
        return

    # Labels that are missing at random truncate some spans, and leave some occurrences of each
    # frequent word labeled.
    has_only_complete_spans = False
    if scheme and OUTSIDE not in labels.values:
        filled_labels = _replace_with_outside(labels, unknown_label)
        has_only_complete_spans = not len(find_ill_formed(filled_labels, corpus.lengths, scheme))
    word_counts = np.bincount(words.ids[in_labeled_sentence], minlength=len(words.values))
    word_counts *= [any(map(str.isalpha, word)) for word in words.values]
    frequent_ids = (-word_counts).argsort(kind="stable")[:_FREQUENT_WORD_COUNT]
    is_significant = (1 - labeled_fraction) ** word_counts[frequent_ids] < _SIGNIFICANCE_LEVEL
    unlabeled_ids = frequent_ids[~np.isin(frequent_ids, words.ids[is_labeled]) & is_significant]
    if has_only_complete_spans:
        reason = f"no token is labelled {OUTSIDE}"
    elif 2 * len(unlabeled_ids) > len(frequent_ids):
        reason = f"common words such as {words.values[unlabeled_ids[0]]!r} never have a label"
    else:
        return
    location = corpus.format_location(int(is_labeled.argmin()))
    raise TaggerError(
        f"{location}: {reason}, so the model would predict an entity type for every"
        f" {unknown_label!r}. If all the entities are marked, write {OUTSIDE} for"
        f" {unknown_label!r}; if not, label some sentences in full, with {OUTSIDE}"
    )


def choose_label_encoder(
    corpus: LabeledCorpus,
    scheme: str | None,
    requested_scheme: str | None,
    unknown_label: str | None,
    initial_encoder: LabelEncoder | None,
    dialect: LabelDialect = STANDARD_DIALECT,
) -> LabelEncoder:
    """Choose the model's scheme and labels for the results of `normalize_labels`.

    A `requested_scheme` of BIOES selects BIOES in the model, whatever the `scheme` of `corpus`.
    """
    labels = corpus.labels
    model_scheme = scheme
    if unknown_label is not None:  # partly labeled spans cannot be converted
        _reject_positive_only_labels(corpus, scheme, unknown_label)
        if initial_encoder and initial_encoder.model_scheme != initial_encoder.scheme:
            raise TaggerError(
                "the --init model uses BIOES internally, and partly labelled data cannot be"
                f" converted to it; train that model with --scheme {initial_encoder.scheme}, or"
                " omit --init"
            )
    elif scheme:
        if requested_scheme == _BIOES and not SCHEMES[scheme].marks_both_ends:
            model_scheme = _BIOES
        labels = convert_labels(labels, corpus.lengths, scheme, model_scheme or scheme)

    used_labels = {label for label in labels.values if label != unknown_label}
    if initial_encoder:
        if initial_encoder.model_scheme != model_scheme:
            raise TaggerError(
                f"the --init model has {_describe_scheme(initial_encoder.model_scheme)}, but this"
                f" training would have {_describe_scheme(model_scheme)}; convert the data to the"
                " model's labels, or train without --init"
            )
        used_labels.update(initial_encoder.model_labels)
    return make_label_encoder(used_labels, scheme, model_scheme, dialect)


def _describe_scheme(scheme: str | None) -> str:
    return f"{scheme} labels" if scheme else "labels that are not spans"


def make_label_encoder(
    used_labels: Iterable[str],
    scheme: str | None = None,
    model_scheme: str | None = None,
    dialect: LabelDialect = STANDARD_DIALECT,
) -> LabelEncoder:
    """Create an encoder for `used_labels`, adding the labels that `model_scheme` requires."""
    labels = set(used_labels)
    if not labels:
        raise TaggerError("no token has a known label; label some")
    if model_scheme:
        constraints = build_constraints(sorted(labels), model_scheme)
        can_fill_sentence = (
            constraints.allowed_first
            & constraints.allowed_last
            & constraints.allowed_pairs.diagonal()
        )
        if model_scheme != scheme:  # the model must be able to encode any span of the user's
            labels.update(list_scheme_labels(constraints.types, model_scheme))
        elif not can_fill_sentence.any():
            # Some sentence lengths would have no legal path: add the label of a one-token span.
            marker = SCHEMES[model_scheme].get_marker(is_start=True, is_end=True)
            labels.update(join_span_label(marker, span_type) for span_type in constraints.types)
    if len(labels) > MAX_LABELS:
        hint = f"train with --scheme {scheme}" if model_scheme != scheme else "merge the rare ones"
        raise TaggerError(f"{len(labels):,} labels are past the limit of {MAX_LABELS:,}; {hint}")
    return LabelEncoder(sorted(labels, key=to_bytes), model_scheme, scheme, dialect)


def choose_scheme(
    gold: Column,
    predicted: Column,
    lengths: Array,
    requested_scheme: str | None = None,
    outside: str | None = None,
    encoder: LabelEncoder | None = None,
) -> tuple[str | None, LabelDialect]:
    """Choose the scheme to score in, and the dialect of the `gold` labels.

    Detection uses `gold`, or `predicted` if `gold` has one value and so may just lack spans. A
    small sample may not reveal its dialect, so labels that the model's `encoder` has get its own.
    """
    if requested_scheme == "none":
        return None, STANDARD_DIALECT
    if (
        encoder
        and encoder.dialect != STANDARD_DIALECT
        and not outside
        and set(gold.values) <= set(encoder.user_labels)
    ):
        detected_scheme = None
        if encoder.scheme != "io":
            detected_scheme = detect_scheme(encoder.dialect.to_standard(gold), lengths)
        return requested_scheme or detected_scheme or encoder.scheme, encoder.dialect
    scheme, dialect = detect_spans_or_fields(gold, lengths, requested_scheme, outside, encoder)
    if scheme is None and len(gold.values) == 1:
        return detect_scheme_and_dialect(predicted, lengths, requested_scheme, outside)
    return scheme, dialect


def detect_prediction_dialect(
    predicted: Column, gold: Column, lengths: Array, gold_dialect: LabelDialect
) -> tuple[str | None, LabelDialect]:
    """Detect the dialect of `predicted`: `gold_dialect`, unless it shares no span label with gold.

    Also returns the scheme "io" for unprefixed types, and otherwise None: markers reveal theirs.
    """
    shared_labels = set(predicted.values) & set(gold.values) - {gold_dialect.outside}
    if shared_labels:
        return None, gold_dialect
    scheme, dialect = detect_scheme_and_dialect(predicted, lengths)
    if scheme != "io":
        return None, dialect if scheme else gold_dialect
    # The labels may have the gold dialect's markers, and be too few for detection.
    if gold_dialect.separator is not None and any(map(gold_dialect.get_marker, predicted.values)):
        return None, gold_dialect
    return scheme, dialect


def convert_predictions(
    predicted: Column, lengths: Array, source: str | None, target: str | None, strict: bool
) -> Column:
    """Convert `predicted` from the scheme `source` to the gold scheme, `target`.

    If `source` is None, converts only if `predicted` has markers that `target` lacks.
    """
    if target and not source and (invalid_labels := find_invalid_labels(predicted.values, target)):
        candidate = detect_scheme(predicted, lengths)
        if candidate and find_invalid_labels(invalid_labels, candidate) != invalid_labels:
            source = candidate
    if not source or not target or source == target:
        return predicted
    return encode_spans(find_spans(predicted, lengths, source, strict), lengths, target)
