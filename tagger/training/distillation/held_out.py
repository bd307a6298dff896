"""Choosing the gold sentences on which the gold-only model, teacher and student are compared."""

from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.evaluation.diagnostics import format_count
from tagger.labels.scheme_selection import merge_unknown_labels
from tagger.model.model import Model
from tagger.training.distillation.unlabeled import compute_sentence_keys
from tagger.training.extraction import LocalDataSource

_HOLD_OUT_PERIOD = 5  # every fifth run of sentences is held out
_MAX_RUN_COUNT = 25  # long runs, since adjacent sentences share names
_MIN_GOLD_SENTENCES = 10  # distinct ones, to hold some out
# A teacher that was trained on the held-out sentences lacks words only in the few that it
# tokenized differently. Above this fraction of such sentences, it was trained on other data.
_MIN_UNSEEN_FRACTION = 0.2


class HeldOutSplit(NamedTuple):
    """The sentences to score on, and the gold data of the models that are scored."""

    training: LocalDataSource
    held_out: LabeledCorpus
    is_dev: bool  # if so, `training` is all the gold data


def split_gold(
    gold: LocalDataSource, dev: LabeledCorpus | None, unknown_label: str | None
) -> HeldOutSplit:
    """Hold out `dev`, or else a fifth of `gold`.

    A held-out sentence is fully labeled, and does not occur in the training part.
    """
    if dev:
        training, candidates = gold, dev
    else:
        is_held_out = _select_held_out(gold)
        is_training = gold.sentence_index.mask_disjoint_from(is_held_out)
        training = LocalDataSource(gold.take(is_training), gold.schema)
        candidates = gold.take(is_held_out)
    is_new = ~np.isin(compute_sentence_keys(candidates), compute_sentence_keys(training.sample))
    labels = merge_unknown_labels(candidates.labels, unknown_label)
    is_unknown = np.array([label == unknown_label for label in labels.values])
    is_scorable = is_new & ~_mark_sentences(candidates, is_unknown[labels.ids])
    if not is_scorable.any():
        raise TaggerError(
            f"{candidates.format_location(0)}: every held-out sentence repeats a training sentence"
            " or is partly labelled; give --dev a file of other, fully labelled sentences"
        )
    return HeldOutSplit(training, candidates.take(np.flatnonzero(is_scorable)), dev is not None)


def restrict_to_unseen(split: HeldOutSplit, teacher: Model) -> HeldOutSplit | None:
    """Return the part of `split` that `teacher` was not trained on; None if there may be none.

    A model records only the words of its training data, so a sentence is provably unseen if it has
    another word. Dev data counts as unseen, unless the teacher has all of its new words.
    """
    held_out = split.held_out
    is_known = teacher.layer.mark_seen_tokens(held_out)
    if split.is_dev:
        has_new_words = not split.training.word_counts.keys() >= set(held_out.columns[0].values)
        return None if has_new_words and is_known is not None and is_known.all() else split
    if is_known is None:
        return None
    is_unseen = _mark_sentences(held_out, ~is_known)
    if is_unseen.mean() < _MIN_UNSEEN_FRACTION:
        return None
    return split._replace(held_out=held_out.take(np.flatnonzero(is_unseen)))


def _select_held_out(gold: LocalDataSource) -> Array:
    """Return the [sentences] mask of evenly spaced runs, of whole documents if there are enough."""
    index = gold.sentence_index
    if index.count_documents() < _MIN_GOLD_SENTENCES:
        index = index.drop_documents()
    unit_count = index.count_documents()
    if unit_count < _MIN_GOLD_SENTENCES:
        raise TaggerError(
            f"the gold data has {format_count(unit_count, 'distinct sentence')}, too few to hold"
            f" some out for scoring; give at least {_MIN_GOLD_SENTENCES}, or give --dev"
        )
    run_count = min(_MAX_RUN_COUNT, unit_count - unit_count % _HOLD_OUT_PERIOD)
    return index.assign_folds(run_count) % _HOLD_OUT_PERIOD == _HOLD_OUT_PERIOD - 1


def _mark_sentences(corpus: LabeledCorpus, token_mask: Array) -> Array:
    """Return the [sentences] mask of those that have a token of `token_mask`."""
    return np.logical_or.reduceat(token_mask, corpus.sentence_offsets[:-1])
