"""Labeling schemes: how labels encode spans, and which label may follow which.

A span label is a marker and a type, such as `B-PER`. In every scheme a token continues the
previous token's span if their types are equal, its own marker does not start a span and the
previous marker does not end one. Schemes differ in where those markers are required or allowed.
"""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.unique import find_unique
from tagger.corpus.column import Column
from tagger.errors import TaggerError

OUTSIDE = "O"


class MarkerUsage(Enum):
    """When a scheme marks the first, or the last, token of a span."""

    NEVER = auto()
    IF_ADJACENT = auto()  # only between two adjacent spans of one type
    ALWAYS = auto()


class Scheme(NamedTuple):
    """The markers of a labeling scheme, and when each is used."""

    markers: str  # indexed by (marks a start) + 2 * (marks an end)
    start_usage: MarkerUsage
    end_usage: MarkerUsage

    @property
    def marks_both_ends(self) -> bool:
        """Whether the first and the last token of every span are marked."""
        return self.start_usage is self.end_usage is MarkerUsage.ALWAYS

    def get_marker(self, is_start: bool, is_end: bool, is_adjacent: bool = False) -> str:
        """Return the marker of a token in a span.

        `is_adjacent` says that the token is next to another span of its type, on the side that
        this scheme marks.
        """

        def is_marked(usage: MarkerUsage, is_boundary: bool) -> bool:
            if usage is MarkerUsage.IF_ADJACENT:
                return is_adjacent
            return usage is MarkerUsage.ALWAYS and bool(is_boundary)

        marks_start = is_marked(self.start_usage, is_start)
        marks_end = is_marked(self.end_usage, is_end)
        return self.markers[marks_start + 2 * marks_end]


# If two schemes fit some labels equally well, detection selects the first.
SCHEMES = {
    "iob2": Scheme("IB", MarkerUsage.ALWAYS, MarkerUsage.NEVER),
    "iob1": Scheme("IB", MarkerUsage.IF_ADJACENT, MarkerUsage.NEVER),
    "bioes": Scheme("IBES", MarkerUsage.ALWAYS, MarkerUsage.ALWAYS),
    "ioe2": Scheme("IIE", MarkerUsage.NEVER, MarkerUsage.ALWAYS),
    "ioe1": Scheme("IIE", MarkerUsage.NEVER, MarkerUsage.IF_ADJACENT),
    "bilou": Scheme("IBLU", MarkerUsage.ALWAYS, MarkerUsage.ALWAYS),
    "bmes": Scheme("MBES", MarkerUsage.ALWAYS, MarkerUsage.ALWAYS),
    "io": Scheme("I", MarkerUsage.NEVER, MarkerUsage.NEVER),  # merges adjacent spans of one type
}
_ALIASES = {"bio": "iob2", "iob": "iob2", "ioe": "ioe2", "iobes": "bioes", "biluo": "bilou"}
MARKERS = frozenset("".join(scheme.markers for scheme in SCHEMES.values()))
_SEPARATORS = "-_"
_MAX_UNTYPED_VIOLATION_FRACTION = 0.2  # of the marked tokens; untyped markers are weak evidence


class SpanType(str):
    """A span type that records the format of its labels: `B-PER`, `B_PER` or `PER-B`."""

    separator = "-"
    marker_first = True


def split_span_label(label: str) -> tuple[str, str]:
    """Split `label` into `(marker, span type)`. Both are empty if it has no marker."""
    if label in MARKERS:
        return label, ""
    if len(label) <= 2:
        return "", ""
    if label[0] in MARKERS and label[1] in _SEPARATORS:
        span_type = SpanType(label[2:])
        span_type.separator = label[1]
        return label[0], span_type
    if label[-1] in MARKERS and label[-2] in _SEPARATORS:
        span_type = SpanType(label[:-2])
        span_type.separator = label[-2]
        span_type.marker_first = False
        return label[-1], span_type
    return "", ""


def join_span_label(marker: str, span_type: str) -> str:
    """Build a label from `marker` and `span_type`. This inverts `split_span_label`."""
    if not span_type:
        return marker
    if not isinstance(span_type, SpanType):
        span_type = SpanType(span_type)
    if span_type.marker_first:
        return marker + span_type.separator + span_type
    return span_type + span_type.separator + marker


def resolve_scheme_name(text: str) -> str | None:
    """Return the key of `SCHEMES` that the option value `text` names, or None for "none"."""
    name = _ALIASES.get(text.lower(), text.lower())
    if name != "none" and name not in SCHEMES:
        raise TaggerError(f"unknown scheme {text!r}; use {', '.join(sorted(SCHEMES))} or none")
    return None if name == "none" else name


def list_scheme_labels(types: Iterable[str], scheme: str) -> list[str]:
    """List every label that `scheme` has for the span types `types`, excluding `O`."""
    markers = sorted(set(SCHEMES[scheme].markers))
    return [join_span_label(marker, span_type) for span_type in types for marker in markers]


def find_invalid_labels(values: Iterable[str], scheme: str) -> list[str]:
    """Return the labels in `values` that are neither `O` nor have a marker of `scheme`."""
    markers = set(SCHEMES[scheme].markers)
    return [
        label for label in values if label != OUTSIDE and split_span_label(label)[0] not in markers
    ]


def validate_labels(values: Iterable[str], scheme: str) -> None:
    """Raise `TaggerError` if a label in `values` is invalid in `scheme`."""
    if invalid_labels := find_invalid_labels(values, scheme):
        raise TaggerError(
            f"the label {invalid_labels[0]!r} does not fit the span scheme {scheme}, whose labels"
            f" are {', '.join(list_scheme_labels(['TYPE'], scheme))} and {OUTSIDE}; correct it, or"
            " give --scheme (--scheme none if the labels are not spans)"
        )


class SchemeTable:
    """Lookup tables of each label's function in a scheme. Methods take arrays of label ids.

    An additional label id, `boundary_id`, represents the positions before and after a sentence.
    """

    def __init__(self, labels: Sequence[str], scheme: str) -> None:
        self.scheme = SCHEMES[scheme]
        self.boundary_id = len(labels)
        marker_indices = []  # into `Scheme.markers`; -1 for a label outside spans
        label_types: list[str | None] = []
        for label in [*labels, OUTSIDE]:
            marker, span_type = split_span_label(label)
            marker_index = self.scheme.markers.find(marker) if marker else -1
            marker_indices.append(marker_index)
            label_types.append(span_type if marker_index >= 0 else None)
        self.types = sorted({name for name in label_types if name is not None})
        id_by_type: dict[str | None, int] = {name: i for i, name in enumerate(self.types)}
        self.type_ids = np.array([id_by_type.get(name, -1) for name in label_types], np.int32)
        self.is_inside = self.type_ids >= 0
        self.is_start = np.array([index in (1, 3) for index in marker_indices])
        self.is_end = np.array([index in (2, 3) for index in marker_indices])
        # The span type that each label leaves open, and the one that it can continue. The
        # sentinels for "none" differ, so that they never compare equal.
        self._open_type_ids = np.where(self.is_inside & ~self.is_end, self.type_ids, -1)
        self._continued_type_ids = np.where(self.is_inside & ~self.is_start, self.type_ids, -2)

    def is_continuation(self, previous: Array, current: Array) -> Array:
        """Return whether each `current` label continues the span of its `previous` label."""
        return self._open_type_ids.take(previous) == self._continued_type_ids.take(current)

    def is_invalid_start(self, previous: Array, current: Array) -> Array:
        """Return whether `current` lacks a required start marker, or has a forbidden one."""
        if self.scheme.start_usage is MarkerUsage.ALWAYS:
            must_continue = self.is_inside & ~self.is_start
            return must_continue[current] & ~self.is_continuation(previous, current)
        return self.is_start[current] & ~self._has_same_type(previous, current)

    def is_invalid_end(self, previous: Array, current: Array) -> Array:
        """Return whether `previous` lacks a required end marker, or has a forbidden one."""
        if self.scheme.end_usage is MarkerUsage.ALWAYS:
            must_be_continued = self.is_inside & ~self.is_end
            return must_be_continued[previous] & ~self.is_continuation(previous, current)
        return self.is_end[previous] & ~self._has_same_type(previous, current)

    def is_forbidden(self, previous: Array, current: Array) -> Array:
        """Return whether the scheme forbids each transition from `previous` to `current`."""
        return self.is_invalid_start(previous, current) | self.is_invalid_end(previous, current)

    def _has_same_type(self, previous: Array, current: Array) -> Array:
        return (self.type_ids[previous] == self.type_ids[current]) & self.is_inside[current]


class TransitionConstraints(NamedTuple):
    """The label sequences that a scheme allows, as masks over L labels."""

    allowed_first: Array  # [L]: may start a sentence
    allowed_pairs: Array  # [L previous, L current]: may follow
    allowed_last: Array  # [L]: may end a sentence
    is_continuation: Array  # [L previous, L current]: may follow, and continues the span
    type_ids: Array  # [L]: indices into `types`; -1 outside spans
    types: list[str]


def build_constraints(labels: Sequence[str], scheme: str) -> TransitionConstraints:
    """Build the transition constraints that `scheme` puts on `labels`."""
    table = SchemeTable(labels, scheme)
    label_ids = np.arange(len(labels) + 1)  # the last is the sentence boundary
    is_allowed = ~table.is_forbidden(label_ids[:, None], label_ids)
    is_continuation = table.is_continuation(label_ids[:, None], label_ids) & is_allowed
    return TransitionConstraints(
        allowed_first=is_allowed[-1, :-1],
        allowed_pairs=is_allowed[:-1, :-1],
        allowed_last=is_allowed[:-1, -1],
        is_continuation=is_continuation[:-1, :-1],
        type_ids=table.type_ids[:-1],
        types=table.types,
    )


def get_neighbor_labels(labels: Column, lengths: Array) -> tuple[Array, Array]:
    """Return each token's previous and next label id; `SchemeTable.boundary_id` if it has none."""
    sentence_offsets = compute_offsets(lengths)
    boundary_id = len(labels.values)
    previous_ids = np.empty(len(labels.ids), np.intp)
    previous_ids[1:] = labels.ids[:-1]
    previous_ids[sentence_offsets[:-1]] = boundary_id
    next_ids = np.empty(len(labels.ids), np.intp)
    next_ids[:-1] = labels.ids[1:]
    next_ids[sentence_offsets[1:] - 1] = boundary_id
    return previous_ids, next_ids


def detect_scheme(labels: Column, lengths: Array) -> str | None:
    """Return the scheme that `labels` violate least often, or None if they encode no spans."""
    counts = {label: count for label, count in labels.count_values().items() if count}
    marked_counts = {label: count for label, count in counts.items() if split_span_label(label)[0]}
    if not marked_counts:
        return None
    previous_ids, current_ids, transition_counts = _count_transitions(labels, lengths)
    violation_counts = {}
    for name in SCHEMES:
        is_forbidden = SchemeTable(labels.values, name).is_forbidden(previous_ids, current_ids)
        invalid_count = sum(counts[label] for label in find_invalid_labels(counts, name))
        violation_counts[name] = transition_counts[is_forbidden].sum() + invalid_count
    best_scheme = min(violation_counts, key=violation_counts.__getitem__)

    # Typed labels such as B-PER are conclusive if they are the majority of labels or of tokens.
    typed_counts = [count for label, count in marked_counts.items() if len(label) > 1]
    unmarked_counts = [counts[label] for label in counts.keys() - marked_counts.keys() - {OUTSIDE}]
    if typed_counts and (
        len(typed_counts) > len(unmarked_counts) or sum(typed_counts) >= sum(unmarked_counts)
    ):
        return best_scheme
    valid_labels = counts.keys() - find_invalid_labels(counts, best_scheme)
    is_plausible = len(valid_labels) > 1 and ("B" in valid_labels or {"I", OUTSIDE} <= valid_labels)
    max_violations = _MAX_UNTYPED_VIOLATION_FRACTION * sum(marked_counts.values())
    return best_scheme if is_plausible and violation_counts[best_scheme] <= max_violations else None


def _count_transitions(labels: Column, lengths: Array) -> tuple[Array, Array, Array]:
    """Return the previous id, current id and count of each unique pair, boundaries included."""
    boundary_id = len(labels.values)
    id_count = boundary_id + 1
    previous_ids, _ = get_neighbor_labels(labels, lengths)
    last_ids = labels.ids[compute_offsets(lengths)[1:] - 1].astype(np.intp)
    keys = np.concatenate([previous_ids * id_count + labels.ids, last_ids * id_count + boundary_id])
    key_ids, representative_indices = find_unique(keys)
    unique_keys = keys[representative_indices]
    return unique_keys // id_count, unique_keys % id_count, np.bincount(key_ids)
