"""The frequent values that a model stores for its tag columns, and checking a file against them."""

from collections.abc import Set

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus
from tagger.corpus.layers import LayerRole
from tagger.errors import TaggerError
from tagger.formats.schema import thresholds
from tagger.formats.schema.input_schema import SPACE, InputSchema
from tagger.formats.schema.statistics import (
    ColumnStatistics,
    compute_known_fraction,
    format_examples,
    has_digit,
)

_UPOS_TAGS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"


def add_profile(schema: InputSchema, corpus: LabeledCorpus) -> InputSchema:
    """Add the most frequent values of each column that has few, such as POS tags, to `schema`.

    Words have no profile, since new text may share none with the training data.
    """
    label_columns = [
        (layer.columns[0], corpus.layers[layer.name])
        for layer in schema.column_layers
        if layer.role is not LayerRole.LEMMAS
    ]
    if not schema.column_layers:
        label_columns = [(schema.labels[0], corpus.labels)]
    columns = [*zip(schema.inputs, corpus.columns, strict=True), *label_columns]
    max_value_count = max((len(column.values) for column in corpus.columns), default=0)
    profile = tuple(
        (index, values)
        for index, column in columns
        if thresholds.MIN_WORD_TO_PROFILE_RATIO * len(column.values) <= max_value_count
        and (values := _select_frequent_values(column))
    )
    has_spaces = any(" " in "".join(words.values) for words in corpus.columns[:1])
    return schema._replace(
        profile=profile,
        is_upos=are_upos(corpus.labels),
        has_spaced_words=has_spaces and schema.separator != SPACE,
        layers=tuple(
            layer._replace(is_upos=are_upos(corpus.layers[layer.name])) for layer in schema.layers
        ),
    )


def are_upos(tags: Column) -> bool:
    """Return whether all of `tags` are universal POS tags."""
    return set(tags.values) <= set(_UPOS_TAGS.split())


def _select_frequent_values(column: Column) -> tuple[str, ...]:
    """Select the most frequent values; none unless they cover most tokens and new ones are rare."""
    counts = column.count_values()
    by_frequency = sorted(counts, key=lambda value: (-counts[value], value))
    values = by_frequency[: thresholds.MAX_PROFILE_VALUES]
    covered_count = sum(counts[value] for value in values)
    is_covered = covered_count >= thresholds.MIN_PROFILE_COVERAGE * len(column.ids)
    is_closed = thresholds.MIN_TOKENS_PER_PROFILE_VALUE * len(counts) <= len(column.ids)
    return tuple(sorted(values)) if is_covered and is_closed else ()


def check_profile(sample: Corpus, schema: InputSchema, file_columns: tuple[int, ...]) -> None:
    """Reject a file whose `file_columns`, read as `sample`, do not match the model's inputs."""
    profile = {index: set(values) for index, values in schema.profile}
    for stored, file_column, column in zip(
        schema.inputs, file_columns, sample.columns, strict=False
    ):
        fields = Column(column.ids[: thresholds.PROFILE_SAMPLE_TOKENS], column.values).to_list()
        # Punctuation is often its own tag, so it is no evidence.
        fields = [field for field in fields if any(map(str.isalnum, field))]
        expected, actual = profile.get(stored, set()), set(fields)
        if (
            len(fields) < thresholds.MIN_PROFILE_SAMPLE_TOKENS
            or compute_known_fraction(fields, expected) > thresholds.MAX_MISMATCH_FRACTION
        ):
            continue
        has_moved = len(actual) > 1 and any(
            compute_known_fraction(fields, values) >= thresholds.MIN_MOVED_COLUMN_FRACTION
            for values in profile.values()
        )
        if has_moved or (len(expected) > 1 and len(actual) >= thresholds.MIN_PROFILE_SAMPLE_TOKENS):
            description = f"values such as {_format_values(expected)}" if expected else "words"
            raise TaggerError(
                f"{sample.format_location(0)}: column {file_column} holds"
                f" {_format_values(actual)} where the model expects {description}; give the"
                " columns of its training files, in order"
            )


def reject_ids_as_words(sample: Corpus, file_column: int) -> None:
    """Reject words that are an ID column, which a short first sentence did not reveal."""
    if len(sample.lengths) < 2 or sample.token_count < thresholds.MIN_PROFILE_SAMPLE_TOKENS:
        return
    words = ColumnStatistics(sample.columns[0], sample.lengths)
    is_sentence_id = (
        has_digit(words.fields[0])
        and sample.lengths.mean() >= thresholds.MIN_ID_SENTENCE_LENGTH
        and all(len(set(sentence)) == 1 for sentence in sample.split_by_sentence(words.fields))
    )
    if is_sentence_id or words.is_token_index:
        raise TaggerError(
            f"{sample.format_location(0)}: column {file_column}, read as the words, contains"
            " only token indices or sentence ids; name the column of words with --columns"
        )


def _format_values(values: Set[str]) -> str:
    alphabetic_first = sorted(values, key=lambda value: (not value.isalpha(), value))
    return format_examples(alphabetic_first[:4]) + " ..."
