"""Splitting a corpus into folds and a calibration split."""

from dataclasses import replace

import numpy as np
import pytest

from tagger.corpus.corpus import Corpus
from tagger.corpus.from_lists import build_corpus
from tagger.messages import capture_messages
from tagger.training.folds import assign_folds
from tagger.training.splitting import SentenceIndex


@pytest.mark.parametrize(
    ("lengths", "documents", "expected_folds", "message_count"),
    [
        ([1] * 6, None, [0, 0, 1, 1, 2, 2], 0),
        ([100, 1, 1, 1], None, [0, 1, 2, 2], 0),
        ([1, 1, 1, 100], None, [0, 0, 1, 2], 0),
        ([1] * 6, [0, 0, 0, 0, 1, 2], [0, 0, 0, 0, 1, 2], 0),
        ([1] * 6, [-1, -1, 0, 0, 0, 0], [0, 1, 2, 2, 2, 2], 0),
        ([1] * 6, [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2], 1),
    ],
)
def test_assign_folds_balances_tokens_and_keeps_documents(
    lengths, documents, expected_folds, message_count
):
    corpus = Corpus((), np.array(lengths), np.array(documents) if documents else None)
    index = SentenceIndex(corpus.lengths, np.arange(len(lengths)), corpus.mark_document_starts())
    with capture_messages() as messages:
        assert assign_folds(index, 3).tolist() == expected_folds
    assert len(messages) == message_count
    assert all("fewer documents (2) than folds (3)" in message for message in messages)


@pytest.mark.parametrize("has_documents", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_held_out_sets_are_disjoint_from_training_and_keep_documents(has_documents, seed):
    rng = np.random.default_rng(seed)
    distinct_documents = [
        [rng.choice(list("abcdefgh"), rng.integers(1, 6)).tolist() for _ in range(4)]
        for _ in range(80)
    ]
    duplicates = [distinct_documents[index] for index in rng.integers(0, 80, 100)]
    documents = distinct_documents + duplicates
    sentences = [tuple(sentence) for document in documents for sentence in document]
    document_ids = np.arange(len(documents)).repeat(4)
    corpus = build_corpus(list(map(list, sentences)))
    corpus = replace(corpus, documents=document_ids if has_documents else None)

    sentence_index = SentenceIndex.from_corpus(corpus)
    folds = sentence_index.assign_folds(4)
    is_calibration = sentence_index.select_calibration_split()
    for is_held_out in [is_calibration, *(folds == fold for fold in range(4))]:
        held_out = {sentences[index] for index in np.flatnonzero(is_held_out)}
        is_training = sentence_index.mask_disjoint_from(is_held_out)
        assert is_training.tolist() == [sentence not in held_out for sentence in sentences]
        assert is_training.mean() > 0.4
    if has_documents:
        assert (folds.reshape(-1, 4) == folds[::4, None]).all()
        in_calibration_document = np.isin(document_ids, document_ids[is_calibration])
        assert not sentence_index.mask_disjoint_from(is_calibration)[in_calibration_document].any()
