"""Statistics of the columns of a table, each computed on first use and then cached."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.formats.schema import thresholds
from tagger.formats.schema.headers import HeaderRole, get_header_role
from tagger.formats.schema.input_schema import LABEL_JOINER, TableSample, format_column
from tagger.labels.dialect import LabelDialect, detect_scheme_and_dialect
from tagger.labels.schemes import OUTSIDE, split_span_label

PLACEHOLDERS = frozenset(["_", "-", "--", "*", "", "_+_"])
NODE_ID = re.compile(r"\d+[-.]\d+")  # of a row that is not a token: a range 1-2, an empty node 2.1
_TOKEN_INDEX = re.compile(r"(?:\w*\d[-_.:])?(\d{1,9})", re.ASCII)  # 7, or 3-7 with its sentence
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_CHUNK_TYPES = frozenset(["np", "vp", "pp"])
_EXAMPLE_COUNT = 4
_STEM_LENGTH = 2  # the number of initial characters that a lemma usually shares with its word


class ColumnStatistics:
    """The properties of one column, of a table sample or of a corpus, that indicate its role."""

    def __init__(self, column: Column, sentence_lengths: Array) -> None:
        self.column, self.sentence_lengths = column, sentence_lengths
        self.values, self.row_count = set(column.values), len(column.ids)

    @cached_property
    def fields(self) -> list[str]:
        """The value in each row."""
        return self.column.to_list()

    @cached_property
    def value_counts(self) -> dict[str, int]:
        """The number of rows with each value."""
        return self.column.count_values()

    def compute_fraction(self, predicate: Callable[[str], object]) -> float:
        """Compute the fraction of rows whose value satisfies `predicate`."""
        counts = (count for value, count in self.value_counts.items() if predicate(value))
        return sum(counts) / self.row_count

    def count_matches(self, other: Column) -> int:
        """Count the rows in which `other` has the same value."""
        ids, other_ids = np.split(Column.concatenate([self.column, other]).ids, 2)
        return int(np.count_nonzero(ids == other_ids))

    @cached_property
    def _scheme_and_dialect(self) -> tuple[str | None, LabelDialect]:
        return detect_scheme_and_dialect(self.column, self.sentence_lengths)

    @cached_property
    def span_types(self) -> Counter[str]:
        """The token count of each span type, keyed by the type's first word in lower case."""
        scheme, dialect = self._scheme_and_dialect
        counts: Counter[str] = Counter()
        for label, count in self.value_counts.items():
            if scheme and (span_type := split_span_label(dialect.normalize_label(label))[1]):
                counts[re.split(r"(?<=.)[\W_]", span_type.lower())[0]] += count
        return counts

    @property
    def has_span_prefixes(self) -> bool:
        """Whether the values are span labels with prefixes such as `B-`."""
        return bool(self.span_types) and self._scheme_and_dialect[0] != "io"

    @property
    def entity_token_count(self) -> int:
        """The number of tokens inside spans; 0 if the spans are chunks or cover most tokens."""
        count = self.span_types.total()
        limit = max(
            thresholds.MAX_ENTITY_TOKEN_FRACTION * self.row_count, thresholds.MIN_PATTERN_ROWS
        )
        return count if count <= limit and _CHUNK_TYPES.isdisjoint(self.span_types) else 0

    @property
    def is_all_outside(self) -> bool:
        """Whether every value is the outside label."""
        return self.values <= {OUTSIDE, "o"}

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every value is a decimal number."""
        return all(map(_NUMBER.fullmatch, self.values))

    @property
    def has_only_integers(self) -> bool:
        """Whether every value is an integer."""
        return all(value.lstrip("-").isdecimal() for value in self.values)

    @property
    def has_joined_labels(self) -> bool:
        """Whether every value has several components, as `NOUN+Case=Nom` does."""
        return all(LABEL_JOINER in value[1:] for value in self.values)

    @property
    def is_probability(self) -> bool:
        """Whether the values are numbers up to 1, and some are fractions."""
        numbers = list(map(float, self.values)) if self.is_numeric else []
        return (
            any(0 < number < 1 for number in numbers) and max(numbers) <= thresholds.MAX_PROBABILITY
        )

    @property
    def has_words(self) -> bool:
        """Whether there are many distinct values, most with a letter that is not upper case."""
        word_count = sum(
            any(char.isalpha() and not char.isupper() for char in value) for value in self.values
        )
        min_count = min(thresholds.MIN_VOCABULARY_SIZE, thresholds.MAJORITY * self.row_count)
        return (
            len(self.values) >= max(2, min_count)
            and word_count > thresholds.MAJORITY * len(self.values)
            and not self.has_span_prefixes
        )

    @property
    def is_uninformative(self) -> bool:
        """Whether the column is constant or mostly placeholders, as a column of comments is."""
        return not self.is_all_outside and (
            len(self.values) == 1
            or self.compute_fraction(PLACEHOLDERS.__contains__) > thresholds.MAJORITY
        )

    def duplicates_words(self, words: ColumnStatistics) -> bool:
        """Return whether most rows repeat the value of `words`, ignoring case, as lemmas do."""
        pairs = zip(self.fields, words.fields, strict=True)
        count = sum(field.lower() == word.lower() and word.isalpha() for field, word in pairs)
        return (
            self.row_count >= thresholds.MIN_PATTERN_ROWS
            and count > thresholds.MAJORITY * self.row_count
        )

    def find_stems(self, words: ColumnStatistics) -> list[str]:
        """Return the fields that start like their row of `words`, and are not upper-case tags."""
        return [
            field
            for field, word in zip(self.fields, words.fields, strict=True)
            if word[:1].isalpha()
            and field[:_STEM_LENGTH].lower() == word[:_STEM_LENGTH].lower()
            and (field == word or not field.isupper())
        ]

    def competes_with(self, label: ColumnStatistics) -> bool:
        """Return whether this column is as likely to be the label as the later column `label`.

        It is if they share a span type, or if it has as many entity tokens. Chunks or a sparser
        gazetteer before the entities are inputs.
        """
        if self.span_types.keys() & label.span_types.keys():
            return True
        has_chunks = not _CHUNK_TYPES.isdisjoint(label.span_types)
        if label.span_types and not label.entity_token_count and not has_chunks:
            return False  # `label` marks record fields, which cover most tokens
        min_count = max(1, label.entity_token_count)
        return self.has_span_prefixes and self.entity_token_count >= min_count

    @cached_property
    def run_starts(self) -> set[int]:
        """The rows at which the value changes."""
        return find_run_starts(self.fields)

    @cached_property
    def token_indices(self) -> list[int | None]:
        """The result of `parse_token_indices`."""
        return parse_token_indices(self.fields)

    @cached_property
    def is_token_index(self) -> bool:
        """Whether the values number the tokens, through the file or through each sentence."""
        rows = [(row, index) for row, index in enumerate(self.token_indices) if index is not None]
        indices = [index for _, index in rows]
        if not rows or (indices[0] > 1 and len(rows) < thresholds.MIN_PATTERN_ROWS):
            return False
        first_index, step_count = min(1, *indices), count_increments(indices)
        restarts = {row for row, index in rows[1:] if index == first_index}
        inner_restarts = restarts.difference(self.sentence_lengths.cumsum().tolist())
        return (
            1 + step_count + len(restarts) >= thresholds.MIN_INDEX_STEP_FRACTION * len(rows)
            and len(inner_restarts) <= step_count
        )


class TableStatistics(dict[int, ColumnStatistics]):
    """The statistics of a table sample by column index, and the roles that its header denotes."""

    def __init__(self, sample: TableSample) -> None:
        self.sample = sample
        self.roles = [get_header_role(name) for name in sample.names] or [None] * sample.width
        self.sentence_starts = [
            row for row, is_start in enumerate(sample.is_sentence_start) if is_start
        ]

    def __missing__(self, column: int) -> ColumnStatistics:
        lengths = np.diff([*self.sentence_starts, len(self.sample.rows)])
        self[column] = ColumnStatistics(Column.from_texts(self.sample.get_column(column)), lengths)
        return self[column]

    def filter_by_role(self, columns: Iterable[int], *roles: HeaderRole) -> list[int]:
        """Return those of `columns` whose names denote one of `roles`."""
        return [column for column in columns if self.roles[column] in roles]

    def create_ambiguity_error(self, columns: Iterable[int]) -> TaggerError:
        """Create the error that lists `columns` as the candidates for the label."""
        candidates = {column: self[column] for column in columns}
        return self.sample.make_error(describe_label_candidates(candidates, self.sample.names))


def parse_token_indices(fields: Sequence[str]) -> list[int | None]:
    """Parse each field as a token index, or None for a node ID; empty if any is neither."""
    allows_nodes = any(map(str.isdecimal, fields))
    indices: list[int | None] = []
    for field in fields:
        if allows_nodes and NODE_ID.fullmatch(field):
            indices.append(None)
        elif match := _TOKEN_INDEX.fullmatch(field):
            indices.append(int(match[1]))
        else:
            return []
    return indices


def find_run_starts(fields: Sequence[str]) -> set[int]:
    """Find the rows at which the value changes. An empty field repeats the value above it."""
    rows = [row for row, field in enumerate(fields) if field]
    return {0, *(row for previous, row in pairwise(rows) if fields[row] != fields[previous])}


def count_increments(numbers: Iterable[int]) -> int:
    """Count the numbers that exceed their predecessor by 1."""
    return sum(number == previous + 1 for previous, number in pairwise(numbers))


def has_digit(field: str) -> bool:
    """Return whether `field` contains a decimal digit."""
    return any(map(str.isdecimal, field))


def compute_known_fraction(fields: Sequence[str], known_values: Collection[str]) -> float:
    """Compute the fraction of `fields` that are in `known_values`."""
    return sum(field in known_values for field in fields) / len(fields)


def describe_label_candidates(
    candidates: Mapping[int, ColumnStatistics], names: Sequence[str] = ()
) -> str:
    """Describe the columns that could be the label, and the option that selects one."""
    descriptions = [
        f"column {format_column(column, names)} with {format_examples(statistics.column.values)}"
        for column, statistics in candidates.items()
    ]
    first = next(iter(candidates))
    example = names[first] if names and re.fullmatch(r"[\w:.-]+", names[first]) else first
    return (
        f"the label could be {', or '.join(descriptions)};"
        f" say which, as in --label-column {example}"
    )


def format_examples(values: Sequence[str]) -> str:
    """Format the first few of `values` for an error message."""
    examples = [
        value[:20] if value.isprintable() else repr(value[:20]) for value in values[:_EXAMPLE_COUNT]
    ]
    return " ".join(examples) + (" ..." if len(values) > _EXAMPLE_COUNT else "")
