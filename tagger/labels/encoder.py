"""The mapping between a model's labels and the user's, with the constraints of their scheme.

A model may use BIOES whatever the scheme of the user's files. A model label then determines the
user label, except in IOB1 and IOE1, which mark a token only between adjacent spans of one type.
In array shapes, L is the number of model labels.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.labels.dialect import STANDARD_DIALECT, LabelDialect
from tagger.labels.schemes import (
    SCHEMES,
    MarkerUsage,
    SchemeTable,
    TransitionConstraints,
    build_constraints,
    join_span_label,
)
from tagger.labels.spans import Spans, convert_labels, find_spans


class LabelEncoder:
    """Converts user labels to model label ids and back.

    `model_labels` are in `model_scheme` and the standard dialect. User labels are in `scheme` and
    `dialect`. Both schemes are None if the labels encode no spans.
    """

    def __init__(
        self,
        model_labels: Sequence[str],
        model_scheme: str | None = None,
        scheme: str | None = None,
        dialect: LabelDialect = STANDARD_DIALECT,
    ) -> None:
        self.model_labels = list(model_labels)
        self.model_scheme = model_scheme
        self.scheme = scheme
        self.dialect = dialect
        # A label's score is the sum of its components' scores. `component_matrix` is the
        # [components, L] indicator matrix, or None if each label is its own only component.
        self.components: list[str] = self.model_labels
        self.component_matrix: Array | None = None

        self.constraints = build_constraints(model_labels, model_scheme) if model_scheme else None
        if self.constraints and scheme == "io":  # io would merge adjacent spans of one type
            allowed_pairs = self.constraints.allowed_pairs & ~_mark_adjacent_pairs(self.constraints)
            self.constraints = self.constraints._replace(allowed_pairs=allowed_pairs)
        # Added to the scores of a sentence's first label, its last label and each label pair.
        self.penalties = _build_penalties(self.constraints) if self.constraints else None

        unmarked_labels = marked_labels = self.model_labels
        self.is_adjacent: Array | None = None  # [L, L]: the pairs in which one token is marked
        self.marks_second_token = True  # whether the marked token is the second of the pair
        if self.constraints and scheme and model_scheme and scheme != model_scheme:
            unmarked_labels, marked_labels = _map_to_scheme(self.model_labels, model_scheme, scheme)
            if unmarked_labels != marked_labels:
                self.is_adjacent = _mark_adjacent_pairs(self.constraints)
                self.marks_second_token = SCHEMES[scheme].start_usage is MarkerUsage.IF_ADJACENT
        user_labels = Column.from_texts(map(dialect.format_label, unmarked_labels + marked_labels))
        self.user_labels = user_labels.values
        # [L] each: the user label id of each model label.
        self.unmarked_ids, self.marked_ids = np.split(user_labels.ids, 2)

    def supports_all_lengths(self) -> bool:
        """Return whether the constraints leave a path through a sentence of any length."""
        if not self.constraints:
            return True
        first, pairs, last = self.constraints[:3]
        # A path of three labels or more can repeat a label that may follow itself.
        is_repeatable = pairs[first].any(axis=0) & pairs.diagonal() & pairs[:, last].any(axis=1)
        has_short_paths = (first & last).any() and pairs[first][:, last].any()
        return bool(has_short_paths and is_repeatable.any())

    def with_components(self, names: list[str], component_matrix: Array) -> LabelEncoder:
        """Return a copy with the components `names` and their [components, L] indicator matrix."""
        encoder = copy(self)
        encoder.components = names
        encoder.component_matrix = component_matrix.astype(np.float32)
        return encoder

    def encode(self, corpus: LabeledCorpus, skip_conversion: bool = False) -> Array:
        """Return each token's model label id, or -1 for a label that the model lacks.

        Unless `skip_conversion`, converts to `model_scheme`, which repairs ill-formed spans.
        """
        labels = self.dialect.to_standard(corpus.labels)
        if self.scheme and self.model_scheme and not skip_conversion:
            labels = convert_labels(labels, corpus.lengths, self.scheme, self.model_scheme)
        id_by_label = {label: label_id for label_id, label in enumerate(self.model_labels)}
        return np.array([id_by_label.get(label, -1) for label in labels.values]).take(labels.ids)

    def decode(self, path: Array, lengths: Array) -> Column:
        """Convert `path`, the model label ids in corpus order, to user labels."""
        ids = self.unmarked_ids.take(path)
        if self.is_adjacent is not None:
            is_adjacent = self.is_adjacent[path[:-1], path[1:]]
            is_adjacent[compute_offsets(lengths)[1:-1] - 1] = False  # pairs across sentences
            marked_tokens = is_adjacent.nonzero()[0] + self.marks_second_token
            ids[marked_tokens] = self.marked_ids[path[marked_tokens]]
        return Column(ids, self.user_labels)

    def find_spans(self, labels: Column, lengths: Array) -> Spans:
        """Return the spans that the user labels `labels` encode."""
        assert self.scheme
        return find_spans(self.dialect.to_standard(labels), lengths, self.scheme)


def _mark_adjacent_pairs(constraints: TransitionConstraints) -> Array:
    """Return the [L, L] mask of allowed label pairs that separate two spans of one type."""
    type_ids = constraints.type_ids
    has_same_type = (type_ids[:, None] == type_ids) & (type_ids >= 0)
    return has_same_type & constraints.allowed_pairs & ~constraints.is_continuation


def _build_penalties(constraints: TransitionConstraints) -> list[Array]:
    """Return additive masks, 0 or -inf, for first labels, last labels and label pairs."""
    masks = constraints.allowed_first, constraints.allowed_last, constraints.allowed_pairs
    return [np.where(is_allowed, 0, -np.inf).astype(np.float32) for is_allowed in masks]


def _map_to_scheme(
    model_labels: list[str], model_scheme: str, scheme_name: str
) -> tuple[list[str], list[str]]:
    """Return each model label in the user's scheme: by default, and next to a span of its type."""
    table = SchemeTable(model_labels, model_scheme)
    scheme = SCHEMES[scheme_name]
    unmarked_labels, marked_labels = list(model_labels), list(model_labels)
    for label_id in table.is_inside.nonzero()[0]:
        span_type = table.types[table.type_ids[label_id]]
        is_start, is_end = bool(table.is_start[label_id]), bool(table.is_end[label_id])
        default_marker = scheme.get_marker(is_start, is_end)
        adjacent_marker = scheme.get_marker(is_start, is_end, is_adjacent=True)
        unmarked_labels[label_id] = join_span_label(default_marker, span_type)
        marked_labels[label_id] = join_span_label(adjacent_marker, span_type)
    return unmarked_labels, marked_labels
