"""Choosing the template of a training job, validating it, and fitting it to the data."""

from collections.abc import Iterator

import numpy as np

from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.features.dense.word_vectors import WordVectors
from tagger.features.templates.expansion import compute_value_scales
from tagger.features.templates.template import Template
from tagger.formats.schema.input_schema import InputSchema, format_column
from tagger.io.files import PathLike
from tagger.labels.encoder import LabelEncoder
from tagger.labels.schemes import OUTSIDE
from tagger.limits import LARGE_LABEL_COUNT
from tagger.training.augmentation import get_gold_source
from tagger.training.extraction import TrainingDataSource
from tagger.training.splitting import SentenceIndex

_PRESET_PREFIX = "preset "  # of `Template.name`
_MIN_CHARACTER_FRACTION = 0.9  # of the tokens, in character-level data
_MIN_DISTINCT_CHARACTERS = 10  # fewer indicate toy data or codes, not a writing system
_MIN_NER_OUTSIDE_FRACTION = 0.4  # of the tokens; chunks and fields leave fewer outside


def choose_preset(corpus: LabeledCorpus, scheme: str | None) -> str:
    """Return the name of the preset that suits the tokens and labels of `corpus`."""
    if is_character_level(corpus):
        return "char"
    labels = corpus.labels
    if scheme is None:
        return "morph" if len(labels.values) > LARGE_LABEL_COUNT else "pos"
    is_outside = [label == OUTSIDE for label in labels.values]
    outside_fraction = _compute_token_fraction(labels, is_outside)
    return "ner" if outside_fraction >= _MIN_NER_OUTSIDE_FRACTION else "chunk"


def get_preset_name(template: Template) -> str | None:
    """Return the name of the preset that `template` is, or None for a user's template."""
    if not template.name.startswith(_PRESET_PREFIX):
        return None
    return template.name.removeprefix(_PRESET_PREFIX)


def is_character_level(corpus: LabeledCorpus) -> bool:
    """Return whether the tokens are characters, optionally with a position in the word (科0)."""
    words = corpus.columns[0]
    is_character = [
        len(word) == 1 or (len(word) < 4 and word[1:].isdecimal()) for word in words.values
    ]
    if sum(is_character) < _MIN_DISTINCT_CHARACTERS:
        return False
    return _compute_token_fraction(words, is_character) >= _MIN_CHARACTER_FRACTION


def validate_word_column(template: Template, schema: InputSchema) -> None:
    """Reject a user's template that reads the word only if its column numbers are the file's.

    CRF++ numbers the columns of the file, whereas templates here number the inputs, word first.
    """
    if get_preset_name(template) or schema.has_explicit_inputs or not schema.inputs:
        return
    word_column = schema.inputs[0]
    columns = {macro.view.column for line in template.lines for macro in line.all_macros}
    if 0 in columns or word_column not in columns:
        return
    ambiguous_line = next(
        line
        for line in template.lines
        if any(macro.view.column == word_column for macro in line.all_macros)
    )
    max_column = max(columns)
    if max_column < schema.width and columns.isdisjoint(schema.labels):
        # The word fills the unread positions, so that ID columns still delimit sentences.
        file_order = [index if index in columns else word_column for index in range(max_column + 1)]
        file_hint = f"give --columns {','.join(map(str, file_order))}"
    else:
        file_hint = "write it as column 0 in the template"
    if max_column < schema.input_count:
        file_column = format_column(schema.inputs[word_column], schema.names)
        input_hint = (
            f"to read input {word_column}, which is column {file_column} of the file, give"
            f" --columns {','.join(map(str, schema.inputs))}"
        )
    else:
        input_hint = f"as an input, column {max_column} does not exist"
    raise TaggerError(
        f"{ambiguous_line.location}: column {word_column} is ambiguous, and no line reads the word:"
        f" templates number the inputs from the word, which is 0, but the file has"
        f" {schema.describe()}. To read column {word_column} of the file, the word, as CRF++ does,"
        f" {file_hint}; {input_hint}"
    )


def attach_resources(
    template: Template,
    corpus: LabeledCorpus,
    clusters: PathLike | None,
    vectors: WordVectors | None,
    initial_template: Template | None,
) -> Template:
    """Add word classes and word vectors to `template`, and restrict it to the columns of `corpus`.

    A warm start keeps the vectors of `initial_template`.
    """
    if clusters is not None:
        template = template.with_clusters(clusters)
    initial_vectors = initial_template.vectors if initial_template else None
    if vectors and initial_vectors and vectors.checksum != initial_vectors.checksum:
        raise TaggerError("the --init model has other word vectors; leave out --vectors")
    template = template.with_vectors(initial_vectors or vectors or template.vectors)
    template = template.restrict_to_columns(len(corpus.columns))
    if vectors and not initial_vectors:
        _validate_vector_coverage(template, corpus)
    return template


def fit_template(
    template: Template,
    source: TrainingDataSource,
    label_encoder: LabelEncoder,
    initial_template: Template | None,
) -> Template:
    """Add the statistics that `template` reads: word frequencies, a dictionary, value scales."""
    if template.reads_frequencies:
        template = template.with_frequencies(source.word_counts, initial_template)
    if template.reads_dictionary:
        span_words = _iter_span_words(get_gold_source(source).sample, label_encoder)
        template = template.with_dictionary(span_words, initial_template)
    if not template.has_values:
        return template
    scales = compute_value_scales(template, source.sample)
    if initial_template:  # the initial weights are valid only with their own scales
        for line in initial_template.lines:
            if line.value_macros:
                scales[line.text] = initial_template.value_scales.get(line.text, (0, 1))
    return template.with_value_scales(scales)


def _validate_vector_coverage(template: Template, corpus: LabeledCorpus) -> None:
    """Reject word vectors that match no value of the columns that `template` looks up in them."""
    vectors = template.vectors
    words: list[str] = []
    for view in {line.vector_macro.view for line in template.lines if line.vector_macro}:
        if any(step.name not in ("lower", "prefix") for step in view.filters):
            return  # other filters derive keys that are not words
        prefix_lengths = [step.argument for step in view.filters if step.name == "prefix"]
        length = min(prefix_lengths, default=None)
        words += [word[:length] for word in corpus.columns[view.column].values]
    if vectors and not vectors.find_rows(words).any():
        raise TaggerError(
            f"none of the {vectors.word_count:,} word vectors matches a training word, such as"
            f" {words[0][:40]!r}; give --vectors a file for this language, or omit it"
        )


def _iter_span_words(corpus: LabeledCorpus, label_encoder: LabelEncoder) -> Iterator[list[str]]:
    """Yield the words of each gold span, skipping duplicate sentences."""
    if not label_encoder.scheme:
        return
    is_first_occurrence = SentenceIndex.from_corpus(corpus).mark_first_occurrences()
    corpus = corpus.take(np.flatnonzero(is_first_occurrence))
    spans = label_encoder.find_spans(corpus.labels, corpus.lengths)
    words = corpus.columns[0].to_list()
    for start, stop in zip(spans.starts.tolist(), spans.stops.tolist(), strict=True):
        yield words[start:stop]


def _compute_token_fraction(column: Column, value_mask: list[bool]) -> float:
    """Return the fraction of tokens whose value is marked in `value_mask`."""
    return float(np.dot(column.count_ids(), value_mask) / len(column.ids))
