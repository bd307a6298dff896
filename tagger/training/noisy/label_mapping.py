"""Conversion of noisy labels to one scheme, and to the spelling of the gold labels."""

from collections.abc import Collection, Sequence

from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.labels.dialect import detect_scheme_and_dialect
from tagger.labels.encoder import LabelEncoder
from tagger.labels.scheme_selection import merge_unknown_labels
from tagger.labels.schemes import OUTSIDE, find_invalid_labels, join_span_label, split_span_label
from tagger.labels.spans import convert_labels
from tagger.messages import log_info, log_warning

NOISY_SCHEME = "bioes"  # of all mapped span labels
_MAX_LISTED_NAMES = 5


def map_labels(
    corpus: LabeledCorpus, gold_encoder: LabelEncoder, unknown_label: str | None, name: str
) -> Column:
    """Return the labels of the noisy data `name`, spelled like those of `gold_encoder`.

    Spans are converted to `NOISY_SCHEME`, and `unknown_label` counts as outside any span. A type
    or label that the gold data lacks is kept.
    """
    labels = corpus.labels.take(slice(None))
    if len(labels.values) == 1:
        raise TaggerError(
            f"{name}: every token has the label {labels.values[0]!r}; give --noisy a file with"
            " machine labels, or use `tagger distill` for unlabelled text"
        )
    if not gold_encoder.constraints:
        return labels.rename_values(_match_names(labels.values, gold_encoder.user_labels, name))

    labels = merge_unknown_labels(labels, unknown_label)
    labels = labels.rename_values(
        OUTSIDE if label == unknown_label else label for label in labels.values
    )
    labels, scheme = _standardize_span_labels(corpus.with_labels(labels), gold_encoder, name)
    parsed_labels = list(map(split_span_label, labels.values))
    span_types = sorted({str(span_type) for marker, span_type in parsed_labels if marker})
    if not span_types:
        raise TaggerError(f"{name}: has no span; give --noisy a file with machine labels")
    matches = _match_names(span_types, gold_encoder.constraints.types, name)
    match_by_type = dict(zip(span_types, matches, strict=True))
    labels = labels.rename_values(
        join_span_label(marker, match_by_type[span_type]) if marker else OUTSIDE
        for marker, span_type in parsed_labels
    )
    return convert_labels(labels, corpus.lengths, scheme, NOISY_SCHEME)


def format_names(names: Sequence[str]) -> str:
    """Join the first few `names`, and count the others."""
    text = ", ".join(names[:_MAX_LISTED_NAMES])
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def _standardize_span_labels(
    corpus: LabeledCorpus, gold_encoder: LabelEncoder, name: str
) -> tuple[Column, str]:
    """Return the labels in the standard dialect, and their scheme. Warns of invalid labels."""
    labels = corpus.labels.rename_values(map(_capitalize_marker, corpus.labels.values))
    scheme, dialect = detect_scheme_and_dialect(labels, corpus.lengths)
    if scheme is None and set(corpus.labels.values) <= set(gold_encoder.user_labels):
        labels = corpus.labels
        scheme, dialect = gold_encoder.scheme, gold_encoder.dialect  # too few labels for detection
    if scheme is None:
        raise TaggerError(
            f"{name}: its labels ({format_names(labels.values)}) do not mark spans, as the gold"
            " labels do; give --noisy a file with span labels in its last column"
        )
    labels = dialect.to_standard(labels)
    invalid_labels = find_invalid_labels(labels.values, scheme)
    if invalid_labels:
        first_token = int((labels.ids == labels.values.index(invalid_labels[0])).argmax())
        log_warning(
            f"{corpus.format_location(first_token)}: noisy labels that are invalid in {scheme}"
            f" count as {OUTSIDE}: {format_names(invalid_labels)}"
        )
    return labels, scheme


def _capitalize_marker(label: str) -> str:
    """Convert `b-per` to `B-per` and `o` to `O`, for files that mix both cases."""
    capitalized = label[:1].upper() + label[1:]
    marker, _ = split_span_label(capitalized)
    return capitalized if marker == capitalized[:1] or capitalized == OUTSIDE else label


def _match_names(names: Sequence[str], gold_names: Collection[str], data_name: str) -> list[str]:
    """Replace each of `names` by the gold name that differs only in case, and log the result."""
    gold_name_by_key = {name.casefold(): name for name in gold_names}
    exact_names = {name: name for name in gold_names}  # a gold span type carries its notation
    matches = [exact_names.get(name, gold_name_by_key.get(name.casefold(), name)) for name in names]
    renamings = [f"{old} as {new}" for old, new in zip(names, matches, strict=True) if old != new]
    if renamings:
        log_info(f"{data_name}: reading {format_names(renamings)}")
    extra_names = sorted(name or "(untyped spans)" for name in matches if name not in exact_names)
    if extra_names:
        log_info(
            f"{data_name}: the gold data has no {format_names(extra_names)}; the correction"
            " decides what these labels become"
        )
    return matches
