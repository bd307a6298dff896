"""Reading the unlabeled text, without the sentences that repeat gold data or each other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import NO_DOCUMENT, Corpus, LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.reading import read_batches
from tagger.formats.schema.input_schema import ReadOptions
from tagger.formats.schema.text_detection import RunningTextError
from tagger.io.files import is_pipe
from tagger.messages import log_info, log_warning
from tagger.model.model import Model
from tagger.training.noisy.overlap import mark_overlapping

# The batches of one input. A document id means the same document in all of them.
type CorpusStream = Iterable[Corpus]

_MIN_KNOWN_TOKEN_FRACTION = 0.1  # in running text, the most frequent words alone cover more


class UnlabeledText(NamedTuple):
    """The sentences for the teacher to label, and the counts of those that were dropped."""

    corpus: Corpus
    gold_repeat_count: int  # sentences that repeat a gold or dev sentence
    duplicate_count: int  # sentences that repeat an earlier unlabeled one


def read_unlabeled_file(path: str, options: ReadOptions, model: Model) -> Iterator[Corpus]:
    """Read `path` as input for `model`. A file of running text is read as raw text."""
    schema = model.get_schema_with_hints()
    try:
        for batch in read_batches(path, options, schema):
            yield batch.corpus
    except RunningTextError:  # raised before the first token
        if is_pipe(path) or options.format:
            raise
        log_info(f"{path}: is running text, so it is read as with --text")
        yield from read_unlabeled_file(path, options._replace(format="text"), model)


def collect_unlabeled_text(
    streams: Iterable[CorpusStream], gold_corpora: Sequence[LabeledCorpus], model: Model
) -> UnlabeledText:
    """Join `streams`, without duplicates and without text that overlaps `gold_corpora`.

    `model` has the input columns with which `streams` are read.
    """
    seen_keys: set[int] = set()
    sentence_count = 0
    parts = []
    for stream in streams:
        batches = []
        for batch in stream:
            if len(batch.lengths):
                sentence_count += len(batch.lengths)
                inputs = _select_inputs(batch, model.schema.input_count)
                batches.append(inputs.take(_find_new_sentences(inputs, seen_keys)))
        if any(len(batch.lengths) for batch in batches):
            parts.append(Corpus.concatenate(batches))
            _warn_of_unknown_words(parts[-1], model)
    if not parts:
        raise TaggerError("the unlabelled input has no tokens; give some text")
    corpus = _join_streams(parts)
    is_repeat = np.any([mark_overlapping(corpus, gold) for gold in gold_corpora], axis=0)
    if is_repeat.all():
        raise TaggerError(
            "the unlabelled input only repeats gold or dev sentences; give text that is not"
            " labelled yet"
        )
    duplicate_count = sentence_count - len(corpus.lengths)
    return UnlabeledText(corpus.take(~is_repeat), int(is_repeat.sum()), duplicate_count)


def compute_sentence_keys(corpus: Corpus) -> list[int]:
    """Hash the characters of each sentence without spaces, so that tokenization has no effect.

    The keys are valid only in this process.
    """
    sentences = corpus.split_by_sentence(corpus.columns[0].to_list())
    return [hash("".join(words).replace(" ", "")) for words in sentences]


def _find_new_sentences(corpus: Corpus, seen_keys: set[int]) -> Array:
    """Return the indices of the sentences whose keys are not in `seen_keys`, and add those keys."""
    new_indices = []
    for index, key in enumerate(compute_sentence_keys(corpus)):
        if key not in seen_keys:
            seen_keys.add(key)
            new_indices.append(index)
    return np.array(new_indices, np.intp)


def _select_inputs(corpus: Corpus, column_count: int) -> Corpus:
    """Return the first `column_count` input columns of `corpus`, without any labels."""
    if len(corpus.columns) < column_count:
        raise TaggerError(
            f"the unlabelled tokens have {len(corpus.columns)} column(s), but the teacher or the"
            f" student reads {column_count}; give each token as a tuple of its columns, or train"
            " both on the words alone"
        )
    columns = corpus.columns[:column_count]
    return Corpus(columns, corpus.lengths, corpus.documents, corpus.files, corpus.lines)


def _warn_of_unknown_words(corpus: Corpus, model: Model) -> None:
    """Warn if `corpus` is probably in another language, or was not split into words."""
    is_known = model.layer.mark_seen_tokens(corpus)
    if is_known is not None and is_known.mean() < _MIN_KNOWN_TOKEN_FRACTION:
        log_warning(
            f"{corpus.format_location(0)}: only {is_known.mean():.0%} of these unlabelled tokens"
            " occur in the gold data; if the input is raw text, give --text"
        )


def _join_streams(parts: list[Corpus]) -> Corpus:
    """Concatenate `parts`, and renumber the documents so that none continues across a join."""
    corpus = Corpus.concatenate(parts)
    if corpus.documents is None:
        return corpus
    is_start: Array = np.concatenate([part.mark_document_starts() for part in parts])
    is_marked = corpus.documents != NO_DOCUMENT
    return replace(corpus, documents=np.where(is_marked, is_start.cumsum(), NO_DOCUMENT))
