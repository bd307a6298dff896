"""Label dialects: how span labels are formatted, and the detection of dialect and scheme.

The rest of the package uses the standard dialect: `O`, and the labels that `split_span_label`
parses, such as `B-PER`. A `LabelDialect` converts input to it and output from it, so that labels
such as `b.per` and `-` round-trip.
"""

from collections import Counter
from typing import NamedTuple

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.labels.schemes import MARKERS, OUTSIDE, detect_scheme, join_span_label, split_span_label
from tagger.labels.spans import find_ill_formed

_OUTSIDE_NAMES = {"o", "0", "-", "--", "_", "*", "other", "others", "out", "outside", "none"}
_SAMPLED_LABEL_COUNT = 20  # the marker format is detected from this many most frequent labels
_MIN_OUTSIDE_FRACTION = 0.2  # of the tokens. As a word class, such as pronouns, `O` is rarer
_MAX_VIOLATION_FRACTION = 0.2  # of the marked tokens; above it, the markers are a coincidence

type _ParsedLabels = dict[str, tuple[str, str]]  # label -> (marker, span type)


class LabelDialect(NamedTuple):
    """The format of a user's span labels. The default is the standard dialect."""

    outside: str = OUTSIDE
    separator: str | None = "-"  # between marker and type; None for unprefixed types (scheme io)
    marker_first: bool = True
    lower_case: bool = False  # whether the markers are in lower case

    def normalize_label(self, label: str) -> str:
        """Convert `label` to the standard dialect. A label that does not parse is unchanged."""
        if label in (self.outside, OUTSIDE):
            return OUTSIDE
        if self.separator is None:
            return f"I-{label}"
        marker, span_type = self._split_label(label)
        return join_span_label(marker, span_type) if marker else label

    def format_label(self, label: str) -> str:
        """Convert `label` from the standard dialect to this one."""
        if label == OUTSIDE:
            return self.outside
        marker, span_type = split_span_label(label)
        if not marker or self._has_standard_markers:
            return label
        if self.separator is None:
            return str(span_type)
        if self.lower_case:
            marker = marker.lower()
        if not span_type:
            return marker
        return self.separator.join(
            (marker, span_type) if self.marker_first else (span_type, marker)
        )

    def get_marker(self, label: str) -> str:
        """Return the marker of `label` in upper case, or "" if it has none in this dialect."""
        return self._split_label(label)[0]

    def to_standard(self, labels: Column) -> Column:
        """Convert `labels` from this dialect to the standard one."""
        if self == STANDARD_DIALECT:
            return labels
        return labels.rename_values(map(self.normalize_label, labels.values))

    def from_standard(self, labels: Column) -> Column:
        """Convert `labels` from the standard dialect to this one."""
        if self == STANDARD_DIALECT:
            return labels
        return labels.rename_values(map(self.format_label, labels.values))

    @property
    def _has_standard_markers(self) -> bool:
        return self.separator == "-" and self.marker_first and not self.lower_case

    def _split_label(self, label: str) -> tuple[str, str]:
        """Return `(marker, span type)` in this dialect; both are empty if there is no marker."""
        if self._has_standard_markers:
            return split_span_label(label)
        step = 1 if self.marker_first else -1  # a trailing marker is parsed in the reversed label
        text = label[::step]
        separator = self.separator or ""
        marker = text[:1]
        span_type = text[1 + len(separator) :]
        has_type = text[1:].startswith(separator) and span_type[:1].isalnum()
        is_marker = marker.islower() == self.lower_case and marker.upper() in MARKERS
        if is_marker and (has_type or len(text) == 1):
            return marker.upper(), span_type[::step]
        return "", ""


STANDARD_DIALECT = LabelDialect()
_CANDIDATE_DIALECTS = [
    LabelDialect(OUTSIDE, separator, marker_first, lower_case)
    for separator in ("-", "_", ".", ":", "/", "|", " ", "")
    for marker_first in (True, False)
    for lower_case in (False, True)
]


def detect_scheme_and_dialect(
    labels: Column, lengths: Array, scheme: str | None = None, outside: str | None = None
) -> tuple[str | None, LabelDialect]:
    """Detect the scheme of `labels`, which is None if they encode no spans, and their dialect.

    `scheme` and `outside` are the user's options, and override the detection.
    """
    counts = {label: count for label, count in labels.count_values().items() if count}
    top_counts = dict(Counter(counts).most_common(_SAMPLED_LABEL_COUNT))
    dialect = max(_CANDIDATE_DIALECTS, key=lambda dialect: _count_marked(dialect, top_counts))
    marked = _parse_marked_labels(dialect, [label for label in counts if label != outside])
    markers = {marker for marker, _ in marked.values()}
    if scheme == "io" and markers != {"I"}:
        outside = outside or _find_outside_label(counts, counts, allow_any_name=False)
        return scheme, LabelDialect(outside or OUTSIDE, separator=None)

    unmarked_counts = {label: count for label, count in counts.items() if label not in marked}
    has_types = any(span_type for _, span_type in marked.values())
    outside_label = outside or _find_outside_label(unmarked_counts, counts, has_types)
    dialect = dialect._replace(outside=outside_label or OUTSIDE)
    if scheme:
        return scheme, dialect

    standard_labels = dialect.to_standard(labels)
    scheme = detect_scheme(standard_labels, lengths) if marked else None
    max_violations = _MAX_VIOLATION_FRACTION * sum(counts[label] for label in marked)
    if scheme and _count_unmarked_siblings(marked, counts, dialect) <= max_violations:
        # Only `B-PER` and `B_PER` are unambiguous. Other dialects must also satisfy the scheme.
        if any(label[1:2] in ("-", "_") and split_span_label(label)[0] for label in marked):
            return scheme, dialect
        violation_count = len(find_ill_formed(standard_labels, lengths, scheme))
        if markers & {"B", "I"} and violation_count <= max_violations:
            return scheme, dialect

    outside = outside or _find_unprefixed_outside_label(counts)
    if outside:
        return "io", LabelDialect(outside, separator=None)
    return None, STANDARD_DIALECT


def _parse_marked_labels(dialect: LabelDialect, labels: list[str]) -> _ParsedLabels:
    """Parse those of `labels` that have a marker in `dialect`."""
    parsed_labels = {label: dialect._split_label(label) for label in labels}
    return {label: parsed for label, parsed in parsed_labels.items() if parsed[0]}


def _count_marked(dialect: LabelDialect, counts: dict[str, int]) -> int:
    """Count the tokens whose label has a marker in `dialect`."""
    marked = _parse_marked_labels(dialect, list(counts))
    if not dialect.separator:  # LOC and MISC start with markers too, so require BPER with IPER
        span_types = [span_type for _, span_type in marked.values() if span_type]
        has_repeated_type = len(set(span_types)) < len(span_types)
        if not has_repeated_type or len(marked) < len(counts) - 1:
            return 0
    return sum(counts[label] for label in marked)


def _find_outside_label(
    unmarked_counts: dict[str, int], counts: dict[str, int], allow_any_name: bool
) -> str | None:
    """Return the most frequent unmarked label that is in `_OUTSIDE_NAMES`.

    With `allow_any_name`, a frequent label also qualifies if it is the only unmarked one.
    """
    candidates = [label for label in unmarked_counts if label.lower() in _OUTSIDE_NAMES]
    if allow_any_name and not candidates and len(unmarked_counts) == 1:
        min_count = max(1, _MIN_OUTSIDE_FRACTION * sum(counts.values()))  # a rarer one is a typo
        candidates = [label for label, count in unmarked_counts.items() if count > min_count]
    return max(candidates, key=lambda label: (counts[label], label == OUTSIDE, label), default=None)


def _find_unprefixed_outside_label(counts: dict[str, int]) -> str | None:
    """Return the outside label of unprefixed types, as in `PER PER O`, or None for word classes.

    Only a frequent outside label distinguishes the two.
    """
    outside = _find_outside_label(counts, counts, allow_any_name=False)
    if outside is None:
        return None
    if not any(char.isalpha() for label in counts if label != outside for char in label):
        return None
    fraction = counts[outside] / sum(counts.values())
    is_frequent = fraction >= 0.5 or (outside == OUTSIDE and fraction > _MIN_OUTSIDE_FRACTION)
    return outside if is_frequent else None


def _count_unmarked_siblings(
    marked: _ParsedLabels, counts: dict[str, int], dialect: LabelDialect
) -> int:
    """Count the tokens whose unmarked label differs from a marked one only in the marker.

    The `B` of `SPEAKER_B` is not a marker if `SPEAKER_A` is about as frequent.
    """
    suffixes, prefixes = set(), set()  # of the marked labels, without the marker
    for label, (marker, span_type) in marked.items():
        if not (span_type and dialect.separator):
            continue
        if label[0].upper() == marker and label.endswith(span_type):
            suffixes.add(label[1:])
        else:
            prefixes.add(label[:-1])
    return sum(
        count
        for label, count in counts.items()
        if label not in marked and (label[1:] in suffixes or label[:-1] in prefixes)
    )
