"""Statistics of a labelled corpus, and detection of probable errors in it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any
from unicodedata import normalize

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import NO_DOCUMENT, LabeledCorpus, RecordCorpus
from tagger.corpus.text_record import TextRecord
from tagger.formats.records.alignment import is_inside_word
from tagger.formats.records.empty_runs import describe_run, find_empty_runs
from tagger.formats.registry import FORMATS
from tagger.formats.schema.input_schema import InputSchema
from tagger.formats.span_layers import describe_unlearnt_spans
from tagger.labels.dialect import LabelDialect
from tagger.labels.schemes import OUTSIDE, find_invalid_labels, split_span_label
from tagger.labels.spans import find_ill_formed, find_spans
from tagger.tokenization.span_alignment import extract_records

_MAX_LISTED_PROBLEMS = 10  # of each kind
_MAX_LISTED_OVERLAPS = 20
_MAX_LISTED_LABELS = 30
_MAX_QUOTED_CHARACTERS = 30
_MIN_FREQUENT_LABEL_COUNT = 10  # a label with this count is a candidate correction for a typo
_LONG_SENTENCE_TOKENS = 1000
_LANGUAGE_PREFIX = re.compile(r"[A-Za-z]{2,6}(?:[-_][A-Za-z]+){0,2}:(?=.)")  # as in en:Oslo
_PREFIX_SAMPLE_TOKENS = 200

# The indices of the tokens with one kind of problem, and a function that describes it at a token.
type _ProblemGroup = tuple[Array, Callable[[int], str]]


def format_count(number: int, noun: str) -> str:
    """Format `number` with the singular or plural of `noun`, as in "1,200 tokens"."""
    suffix = "" if number == 1 else "s"
    return f"{number:,} {noun}{suffix}"


def summarize_corpus(
    corpus: LabeledCorpus, schema: InputSchema, scheme: str | None, dialect: LabelDialect
) -> dict[str, Any]:
    """Return the statistics and problems that `tagger check --json` prints."""
    problem_count, problems = find_problems(corpus, corpus.labels, scheme, dialect)
    type_counts = None
    if isinstance(corpus, RecordCorpus):  # records include the spans that overlap
        records, _ = extract_records(corpus)
        types = (span_type for record in records for _, _, span_type in record.spans)
        type_counts = _count_by_frequency(Column.from_texts(types))
        record_problem_count, record_problems = _find_record_problems(corpus, records, schema)
        problem_count += record_problem_count
        problems += record_problems
    elif scheme:
        spans = find_spans(dialect.to_standard(corpus.labels), corpus.lengths, scheme)
        type_names = [str(name) or "untyped" for name in spans.types]
        type_counts = _count_by_frequency(Column(spans.type_ids, type_names))
    document_ids = np.unique(corpus.get_document_ids())
    document_count = int(np.count_nonzero(document_ids != NO_DOCUMENT))
    column_names = schema.names or [None] * schema.width
    return {
        "format": schema.format,
        "documents": document_count or None,
        "sentences": len(corpus.lengths),
        "longest_sentence": int(corpus.lengths.max()),
        "tokens": corpus.token_count,
        "columns": [
            {"name": name, "role": role}
            for name, role in zip(column_names, schema.list_roles(), strict=True)
        ],
        "labels": _count_by_frequency(corpus.labels),
        "scheme": scheme,
        "outside": dialect.outside if scheme else None,
        "spans": None if type_counts is None else sum(type_counts.values()),
        "types": type_counts,
        "problem_count": problem_count,
        "problems": problems,
    }


def format_corpus_summary(summary: dict[str, Any], schema: InputSchema) -> dict[str, str]:
    """Convert the result of `summarize_corpus` to the headings and values of the text report."""
    scheme = summary["scheme"] or "none"
    if summary["outside"] not in (None, OUTSIDE):
        scheme += f", with {summary['outside']!r} outside spans"
    max_length = summary["longest_sentence"]
    rows = {
        "format": FORMATS[schema.format].title,
        "documents": f"{summary['documents']:,}" if summary["documents"] else "not marked",
        "sentences": f"{summary['sentences']:,} (the longest has {max_length:,} tokens)",
        "tokens": f"{summary['tokens']:,}",
        "columns": schema.describe(),
        "labels": f"{len(summary['labels']):,}: {_format_counts(summary['labels'])}",
        "scheme": scheme,
    }
    if summary["scheme"]:
        rows["spans"] = f"{summary['spans']:,}"
        if summary["types"]:
            rows["spans"] += f": {_format_counts(summary['types'])}"
    rows["problems"] = str(summary["problem_count"] or "none found")
    return rows


def _count_by_frequency(column: Column) -> dict[str, int]:
    """Return the count of each value, by descending count and then alphabetically."""
    return dict(sorted(column.count_values().items(), key=lambda item: (-item[1], item[0])))


def _format_counts(counts: dict[str, int]) -> str:
    listed_counts = islice(counts.items(), _MAX_LISTED_LABELS)
    items = [f"{_format_label(label)} {count:,}" for label, count in listed_counts]
    if len(counts) > _MAX_LISTED_LABELS:
        items.append("...")
    return ", ".join(items)


def _format_label(label: str) -> str:
    """Quote `label` if it is unprintable or would be ambiguous in a comma-separated list."""
    return label if label.isprintable() and label.strip(",") == label else repr(label)


def _describe_omitted(problem_count: int) -> list[str]:
    """Return the line that counts the unlisted problems of one kind, or no line if all fit."""
    omitted_count = problem_count - _MAX_LISTED_PROBLEMS
    return [f"... and {omitted_count:,} more of this kind"] if omitted_count > 0 else []


def find_problems(
    corpus: LabeledCorpus, labels: Column, scheme: str | None, dialect: LabelDialect
) -> tuple[int, list[str]]:
    """Return the number of problems in the tokens and `labels`, and the first few of each kind."""
    problem_count, lines = 0, []
    groups = chain(
        _find_label_problems(corpus, labels, scheme, dialect), _find_text_problems(corpus)
    )
    for tokens, describe in groups:
        problem_count += len(tokens)
        for token in tokens[:_MAX_LISTED_PROBLEMS].tolist():
            lines.append(f"{corpus.format_location(token)}: {describe(token)}")
        lines += _describe_omitted(len(tokens))
    return problem_count, lines


def find_data_warnings(corpus: LabeledCorpus) -> Iterator[str]:
    """Yield the training warnings for a corpus read from files, one for each kind of problem."""
    if corpus.files is None or corpus.labels is None:
        return
    for tokens, describe in _find_text_problems(corpus):
        if len(tokens):
            yield f"warning: {corpus.format_location(tokens[0])}: {describe(tokens[0])}"
    labels = corpus.labels.values
    if len(labels) > 2 and all(map(str.isdecimal, labels)):
        yield "the labels are numbers; if they stand for spans, name them with --label-names"


def _find_record_problems(
    corpus: RecordCorpus, records: Sequence[TextRecord], schema: InputSchema
) -> tuple[int, list[str]]:
    """Count and describe unlearnt spans, runs of empty records, and spans that split words."""
    overlaps = describe_unlearnt_spans(corpus, schema)
    empty_runs = [
        f"{describe_run(run)}; see --empty-records keep|skip" for run in find_empty_runs(records)
    ]
    split_words = [] if schema.is_segmentation else _describe_split_words(records)
    lines = [
        *overlaps[:_MAX_LISTED_OVERLAPS],
        *empty_runs[:_MAX_LISTED_PROBLEMS],
        *split_words[:_MAX_LISTED_PROBLEMS],
        *_describe_omitted(len(split_words)),
    ]
    return len(overlaps) + len(empty_runs) + len(split_words), lines


def _describe_split_words(records: Sequence[TextRecord]) -> list[str]:
    """Return a line for each span that starts or ends inside a word."""
    return [
        f"{_describe_span(record, start, end, span_type)} splits a word"
        for record in records
        for start, end, span_type in record.spans
        if is_inside_word(record.text, start) or is_inside_word(record.text, end)
    ]


def _describe_span(record: TextRecord, start: int, end: int, span_type: str) -> str:
    text = record.text[start:end][:_MAX_QUOTED_CHARACTERS]
    return f"{record.location}: the {span_type} span {text!r}"


def _find_text_problems(corpus: LabeledCorpus) -> Iterator[_ProblemGroup]:
    """Yield the very long sentences, and a language prefix that nearly all words have."""
    long_sentence_starts = corpus.sentence_offsets[:-1][corpus.lengths > _LONG_SENTENCE_TOKENS]
    length_message = (
        f"a sentence of over {_LONG_SENTENCE_TOKENS:,} tokens; are blank lines missing?"
    )
    yield long_sentence_starts, lambda _: length_message
    words = corpus.columns[0]
    sample = Column(words.ids[:_PREFIX_SAMPLE_TOKENS], words.values).to_list()
    prefixes = [match[0] for match in map(_LANGUAGE_PREFIX.match, sample) if match]
    if len(prefixes) > max(2, 0.9 * len(sample)):
        prefix_message = (
            f"the words start with the prefix {prefixes[0]!r}; "
            "remove it, or the model will not know the words of other text"
        )
        yield np.array([0]), lambda _: prefix_message


def _find_label_problems(
    corpus: LabeledCorpus, labels: Column, scheme: str | None, dialect: LabelDialect
) -> Iterator[_ProblemGroup]:
    """Yield a constant label, misspelled labels, and label sequences that violate `scheme`."""
    if len(labels.values) == 1:
        label = labels.values[0]
        effect = (
            "there are no entities" if label == dialect.outside else "there is nothing to learn"
        )
        yield np.array([0]), lambda _: f"every label is {_format_label(label)}, so {effect}"
    message_by_id = _find_misspelled_labels(labels, scheme, dialect)
    is_misspelled = np.isin(labels.ids, list(message_by_id))
    yield np.flatnonzero(is_misspelled), lambda token: message_by_id[labels.ids[token]]
    if scheme:
        ill_formed = find_ill_formed(dialect.to_standard(labels), corpus.lengths, scheme)
        yield ill_formed, partial(_describe_ill_formed_label, corpus, labels, scheme)


def _describe_ill_formed_label(
    corpus: LabeledCorpus, labels: Column, scheme: str, token: int
) -> str:
    """Describe the label of `token` with the preceding label and the sentence boundaries."""
    sentence = corpus.find_sentence(token)
    start, stop = corpus.sentence_offsets[sentence : sentence + 2]
    label = _format_label(labels.values[labels.ids[token]])
    previous_label = _format_label(labels.values[labels.ids[token - 1]]) if token > start else None
    context = f"after {previous_label}" if previous_label else "at the start of a sentence"
    if token == stop - 1:
        context += ", with nothing after it"
    return f"ill-formed in {scheme}: {label} {context}"


def _find_misspelled_labels(
    labels: Column, scheme: str | None, dialect: LabelDialect
) -> dict[int, str]:
    """Return a message by label id, for each probable typo and each label invalid in `scheme`."""
    counts = _count_by_frequency(labels)
    frequent_labels = [label for label in counts if counts[label] >= _MIN_FREQUENT_LABEL_COUNT]
    standard_labels = {label: dialect.normalize_label(label) for label in counts}
    type_by_label = {label: split_span_label(standard_labels[label])[1] for label in counts}
    label_count_by_type = Counter(type_by_label.values())
    # Of the labels with one normalized form, the most frequent is inserted last.
    canonical_labels = {_normalize_label(label): label for label in reversed(counts)}
    message_by_id = {}
    for label_id, label in enumerate(labels.values):
        is_invalid = scheme and find_invalid_labels([standard_labels[label]], scheme)
        # I-PER is one edit from B-PER, but a type that other labels share is not a typo.
        shares_type = scheme and not is_invalid and label_count_by_type[type_by_label[label]] > 1
        correction = canonical_labels[_normalize_label(label)]
        if correction == label and counts[label] == 1 and not shares_type:
            corrections = (other for other in frequent_labels if _is_typo(label, other))
            correction = next(corrections, label)
        if correction != label:
            frequency = "once" if counts[label] == 1 else f"{counts[label]:,} times"
            message = f"the label {label!r}, seen {frequency}, is close to {correction!r}"
            message_by_id[label_id] = message
        elif is_invalid:
            message_by_id[label_id] = f"the label {label!r} does not fit the scheme {scheme}"
    return message_by_id


def _normalize_label(label: str) -> str:
    """Return a key that ignores case, character width and trailing full stops."""
    normalized = normalize("NFKC", label).casefold()
    return normalized.rstrip(".") or normalized


def _is_typo(first: str, second: str) -> bool:
    """Return whether the labels differ by one insertion, deletion, substitution or transposition.

    Labels shorter than three characters never match, except for the digit 0 and the letter O.
    """
    if {first, second} == {"0", OUTSIDE}:
        return True
    min_length = min(len(first), len(second))
    if min_length < 3 or abs(len(first) - len(second)) > 1:
        return False
    mismatches = (index for index in range(min_length) if first[index] != second[index])
    prefix_length = next(mismatches, min_length)
    first, second = first[prefix_length:], second[prefix_length:]
    is_transposition = first[:2] == second[1::-1] and first[2:] == second[2:]
    is_substitution = first[1:] == second[1:]
    is_insertion_or_deletion = first[1:] == second or first == second[1:]
    return is_transposition or is_substitution or is_insertion_or_deletion
