"""Detection of likely errors in gold labels, from out-of-fold predictions.

Each range of tokens where the prediction differs from the gold labels is a suspect. Its score is
the sum of two log-odds for the prediction against the gold labels:

    model     log P(predicted label) / P(gold label), minimized over the differing tokens
    corpus    log (s + prior) / (g + prior), where the same words occur elsewhere s times with
              the predicted labels, and g times with the gold labels

The model alone is often confidently wrong about an unseen name. The corpus term lowers the score
if that name is labeled consistently.
"""

from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import concatenate_ranges
from tagger.arrays.unique import HASH_MULTIPLIER
from tagger.corpus.corpus import Corpus, RecordCorpus
from tagger.evaluation.scores import Scores

_PRIOR_COUNT = 0.1  # tuned on dev splits with randomly corrupted labels
_MAX_PHRASE_TOKENS = 6  # a longer phrase is looked up by its prefix
_CONTEXT_TOKENS = 8  # on each side
_MIN_PROBABILITY = 1e-12


class Suspect(NamedTuple):
    """Describes a range of tokens whose gold labels may be wrong."""

    place: str  # the location, as error messages format it
    file: str | None
    line: int | None  # of the first differing label or, in an export, of the record
    record: Any  # for text records: the record's id, or else its 1-based index
    sentence: int  # 0-based index in the whole corpus
    token: int  # 0-based index of the first of `words` in that sentence
    start: int | None  # for text records: the character offsets of `words`
    end: int | None
    context: str  # with `words` in brackets
    before: list[str]
    words: list[str]
    after: list[str]
    gold: list[str]
    suggested: list[str]
    probability: float  # the minimum over the suggested changes
    as_gold: int  # other occurrences of `words` with the gold labels
    as_suggested: int  # other occurrences of `words` with the suggested labels
    score: float  # the sum of the two log-odds

    def to_json(self) -> dict[str, Any]:
        """Serialize the suspect, as `tagger cv --errors --json` prints it."""
        return {
            "place": self.place,
            "file": self.file,
            "line": self.line,
            "record": self.record,
            "sentence": self.sentence,
            "token": self.token,
            "start": self.start,
            "end": self.end,
            "context": self.context,
            "before": self.before,
            "words": self.words,
            "after": self.after,
            "gold": self.gold,
            "suggested": self.suggested,
            "probability": self.probability,
            "as_gold": self.as_gold,
            "as_suggested": self.as_suggested,
            "score": self.score,
        }


def find_suspects(scores: Scores, gold_probabilities: Array) -> list[Suspect]:
    """Find the suspects in `scores`, sorted by descending score.

    `gold_probabilities` is [tokens]: the model's probability of each gold label.
    """
    starts, stops = scores.find_error_ranges()
    if not len(starts):
        return []
    assert scores.token_probabilities is not None
    error_tokens = (~scores.correct).nonzero()[0]
    error_offsets = error_tokens.searchsorted(starts)  # of each suspect, in `error_tokens`
    probabilities = scores.token_probabilities[error_tokens]
    gold_probabilities = gold_probabilities[error_tokens]
    token_odds = probabilities.clip(_MIN_PROBABILITY) / gold_probabilities.clip(_MIN_PROBABILITY)
    model_odds = np.minimum.reduceat(token_odds, error_offsets)
    min_probabilities = np.minimum.reduceat(probabilities, error_offsets)
    gold_counts, suggested_counts = _count_other_occurrences(scores, starts, stops)
    log_odds = np.log(model_odds * (suggested_counts + _PRIOR_COUNT) / (gold_counts + _PRIOR_COUNT))

    corpus = scores.corpus
    words = corpus.columns[0].to_list()
    gold = scores.gold.to_list()
    predicted = scores.predicted.to_list()
    sentences = corpus.sentence_offsets.searchsorted(starts, "right") - 1
    suspects = []
    for index in (-log_odds).argsort(kind="stable").tolist():
        start, stop, sentence = int(starts[index]), int(stops[index]), int(sentences[index])
        sentence_start, sentence_stop = corpus.sentence_offsets[sentence : sentence + 2].tolist()
        context_start = max(start - _CONTEXT_TOKENS, sentence_start)
        context_stop = min(stop + _CONTEXT_TOKENS, sentence_stop)
        before = words[context_start:start]
        after = words[stop:context_stop]
        first_error = int(error_tokens[error_offsets[index]])
        file, line = _get_file_and_line(corpus, sentence, first_error)
        suspect = Suspect(
            place=corpus.format_location(first_error),
            file=file,
            line=line,
            record=None,
            sentence=sentence,
            token=start - sentence_start,
            start=None,
            end=None,
            context=" ".join([*before, f"[{' '.join(words[start:stop])}]", *after]),
            before=before,
            words=words[start:stop],
            after=after,
            gold=gold[start:stop],
            suggested=predicted[start:stop],
            probability=round(float(min_probabilities[index]), 6),
            as_gold=int(gold_counts[index]),
            as_suggested=int(suggested_counts[index]),
            score=round(float(log_odds[index]), 3),
        )
        if isinstance(corpus, RecordCorpus):
            suspect = _add_record_fields(suspect, corpus, start, stop)
        suspects.append(suspect)
    return suspects


def _get_file_and_line(corpus: Corpus, sentence: int, token: int) -> tuple[str | None, int | None]:
    if corpus.files is None or corpus.lines is None:
        return None, None
    return corpus.files.values[corpus.files.ids[sentence]], int(corpus.lines[token])


def _add_record_fields(suspect: Suspect, corpus: RecordCorpus, first: int, stop: int) -> Suspect:
    """Add the record id and offsets of the tokens `first:stop`, and quote the original text."""
    record = corpus.records[suspect.sentence]
    text = record.text
    start = int(corpus.offsets[first, 0])
    end = int(corpus.offsets[stop - 1, 1])
    context_start = corpus.offsets[first - len(suspect.before), 0]
    context_end = corpus.offsets[stop + len(suspect.after) - 1, 1]
    context = f"{text[context_start:start]}[{text[start:end]}]{text[end:context_end]}"
    return suspect._replace(
        record=record.id, start=start, end=end, context=" ".join(context.split())
    )


def _count_other_occurrences(scores: Scores, starts: Array, stops: Array) -> Array:
    """Return [2, phrases]: each phrase's other occurrences with its gold, and predicted, labels."""
    corpus = scores.corpus
    phrase_lengths = np.minimum(stops - starts, _MAX_PHRASE_TOKENS)
    positions = concatenate_ranges(0, corpus.lengths)
    tokens_to_sentence_end = corpus.lengths.repeat(corpus.lengths) - positions
    word_keys = corpus.columns[0].ids.astype(np.uint64) * np.uint64(len(scores.gold.values))
    token_keys = word_keys + np.stack([scores.gold.ids, scores.predicted.ids]).astype(np.uint64)
    hashes = np.zeros_like(token_keys)
    counts = np.zeros((2, len(starts)), np.intp)
    for length in range(1, phrase_lengths.max() + 1):
        # hashes[:, t] becomes a hash of the tokens t:t + length, with gold and predicted labels.
        hashes = (hashes + np.roll(token_keys, 1 - length, axis=1) + np.uint64(1)) * HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
        gold_hashes = np.sort(hashes[0, tokens_to_sentence_end >= length])
        has_length = phrase_lengths == length
        queries = hashes[:, starts[has_length]]
        totals = gold_hashes.searchsorted(queries, "right") - gold_hashes.searchsorted(queries)
        counts[:, has_length] = totals - (queries == queries[0])  # exclude the phrase itself
    return counts
