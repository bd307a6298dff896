"""Conversion of noisy corpora to the tokens, columns and labels of the gold data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus, RecordCorpus
from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.evaluation.diagnostics import format_count
from tagger.labels.spans import convert_labels, find_spans
from tagger.limits import LARGE_LABEL_COUNT
from tagger.messages import log_info, log_warning
from tagger.tokenization.span_alignment import (
    RECORD_SCHEME,
    build_labeled_corpus,
    trim_spans,
)
from tagger.tokenization.tokenizer import SequenceUnit, Tokenizer
from tagger.training.augmentation import join_corpora
from tagger.training.fitting import ProgressCallback
from tagger.training.job import TrainingJob
from tagger.training.job_template import is_character_level
from tagger.training.noisy.auxiliary import fit_column_predictor
from tagger.training.noisy.label_mapping import NOISY_SCHEME, map_labels
from tagger.training.noisy.overlap import mark_overlapping
from tagger.training.tokenizer_fitting import tokenize_corpus

_MIN_KNOWN_VALUE_FRACTION = 0.5  # of the tokens of a column that corresponds to a gold column


class NoisyInput(NamedTuple):
    """One file or in-memory data set with noisy labels, as it was read."""

    name: str  # for messages
    corpus: LabeledCorpus


def prepare_noisy_corpus(
    inputs: Sequence[NoisyInput],
    job: TrainingJob,
    gold: LabeledCorpus,
    dev: LabeledCorpus | None,
    on_progress: ProgressCallback,
) -> LabeledCorpus | None:
    """Join `inputs` into one corpus with the columns of `gold`, and labels as in `map_labels`.

    Sentences that overlap `gold` or `dev` are dropped. Returns None if no sentence is left.
    """
    corpora = []
    for name, corpus in inputs:
        corpus = _convert_tokens_and_labels(corpus, job, gold, name)
        is_repeated = mark_overlapping(corpus, gold)
        if dev:
            is_repeated |= mark_overlapping(corpus, dev)
        sentence_count = format_count(len(corpus.lengths), "noisy sentence")
        log_info(f"{name}: read {sentence_count}, {format_count(corpus.token_count, 'token')}")
        trusted_name = "the gold or dev data" if dev else "the gold data"
        if is_repeated.all():
            log_warning(f"{name}: is ignored, since all its sentences are in {trusted_name}")
            continue
        if is_repeated.any():
            repeated_count = format_count(int(is_repeated.sum()), "sentence")
            log_info(f"{name}: ignoring {repeated_count} with text of {trusted_name}")
            corpus = corpus.take(np.flatnonzero(~is_repeated))
        columns = _align_columns(corpus, job, gold, name, on_progress)
        corpora.append(replace(corpus, columns=columns))
    return join_corpora(corpora) if corpora else None


def _convert_tokens_and_labels(
    corpus: LabeledCorpus, job: TrainingJob, gold: LabeledCorpus, name: str
) -> LabeledCorpus:
    """Map the labels of `corpus`, and tokenize it like `gold` where that is possible."""
    has_spans = bool(job.label_encoder.scheme)
    is_text = isinstance(corpus, RecordCorpus)
    has_other_unit = is_character_level(corpus) != is_character_level(gold)
    if not has_spans and (is_text or has_other_unit):
        raise TaggerError(
            f"{name}: its labels do not belong to tokens like those of the gold data, whose labels"
            " are not spans; give --noisy a file with one label for each such token"
        )
    corpus = tokenize_corpus(corpus, job.tokenizer, None)
    labels = map_labels(corpus, job.label_encoder, job.options.unknown_label, name)
    corpus = corpus.with_labels(labels)
    # `job.tokenizer` reproduces the gold tokens only if it produced them, or they are characters.
    is_gold_text = isinstance(gold, RecordCorpus) and gold.surface_forms is None
    if not is_text and (is_gold_text or has_other_unit):
        log_info(f"{name}: tokenizing it like the gold data")
        return _retokenize(corpus, job.tokenizer)
    return corpus


def _retokenize(corpus: LabeledCorpus, tokenizer: Tokenizer) -> LabeledCorpus:
    """Join each sentence into a text, and tokenize it. The labels are in `NOISY_SCHEME`."""
    separator = "" if is_character_level(corpus) else " "
    words = corpus.columns[0].to_list()
    records = [TextRecord(separator.join(sentence)) for sentence in corpus.split_by_sentence(words)]
    widths = np.array(list(map(len, words))) + len(separator)
    offsets = widths.cumsum() - widths
    starts = offsets - offsets[corpus.sentence_offsets[:-1]].repeat(corpus.lengths)
    ends = starts + widths - len(separator)
    spans = find_spans(corpus.labels, corpus.lengths, NOISY_SCHEME)
    for start, stop, type_id in zip(spans.starts, spans.stops, spans.type_ids, strict=True):
        record = records[corpus.find_sentence(start)]
        span = int(starts[start]), int(ends[stop - 1]), spans.types[type_id]
        record.spans = [*record.spans, *trim_spans(record.text, [span])]

    result = build_labeled_corpus(records, tokenizer._replace(sequence=SequenceUnit.RECORD))
    labels = convert_labels(result.labels, result.lengths, RECORD_SCHEME, NOISY_SCHEME)
    # `result.documents` has the index of each sentence's record.
    documents = corpus.get_document_ids()[result.documents]
    return replace(result.with_labels(labels), documents=documents)


def _align_columns(
    corpus: LabeledCorpus,
    job: TrainingJob,
    gold: LabeledCorpus,
    name: str,
    on_progress: ProgressCallback,
) -> tuple[Column, ...]:
    """Return a column of `corpus` for each column of `gold`. A missing one is predicted."""
    columns = [corpus.columns[0]]
    for index, gold_column in enumerate(gold.columns[1:], 1):
        if index >= job.featurizer.template.column_count:  # no feature reads it
            columns.append(Column(np.zeros(corpus.token_count, np.int32), [""]))
        elif column := _find_matching_column(corpus, gold, index):
            columns.append(column)
        elif len(gold_column.values) <= LARGE_LABEL_COUNT:
            log_info(f"{name}: lacks input {index}, which is predicted from the gold data")
            words = replace(gold, columns=gold.columns[:1]).with_labels(gold_column)
            predictor = fit_column_predictor(words, job, on_progress)
            columns.append(predictor.decode(corpus, threads=job.options.threads).labels)
        else:
            raise TaggerError(
                f"{name}: lacks input {index} of the gold data, which the template reads; add that"
                " column to it, or use a template that does not read the column"
            )
    return tuple(columns)


def _find_matching_column(corpus: LabeledCorpus, gold: LabeledCorpus, index: int) -> Column | None:
    """Return the column of `corpus` that corresponds to input `index` of `gold`, if any."""
    gold_values = set(gold.columns[index].values)

    def compute_known_fraction(column: Column) -> float:
        is_known = [value in gold_values for value in column.values]
        return float(np.dot(column.count_ids(), is_known)) / corpus.token_count

    has_same_width = len(corpus.columns) == len(gold.columns)
    if has_same_width and (
        len(gold_values) > LARGE_LABEL_COUNT  # lemmas or numbers, of which most may be new
        or compute_known_fraction(corpus.columns[index]) >= _MIN_KNOWN_VALUE_FRACTION
    ):
        return corpus.columns[index]
    best = max(corpus.columns[1:], key=compute_known_fraction, default=None)
    return best if best and compute_known_fraction(best) >= _MIN_KNOWN_VALUE_FRACTION else None
