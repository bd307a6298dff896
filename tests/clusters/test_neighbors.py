"""Neighbor counts, PPMI and the truncated SVD for word classes."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from tagger.clusters import word_classes
from tagger.clusters.word_classes import compute_ppmi, compute_truncated_svd
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus


def make_random_sentences():
    rng = random.Random(0)
    return [[f"w{int(60 ** rng.random())}" for _ in range(rng.randint(1, 7))] for _ in range(200)]


def make_batches(sentences, size):
    for start in range(0, len(sentences), size):
        batch = sentences[start : start + size]
        words = Column.from_texts(word for sentence in batch for word in sentence)
        yield Corpus((words,), np.array([len(sentence) for sentence in batch]))


def count_columns(result):
    """Count the contexts, each as a set of (word, count), since contexts have no names."""
    words, pair_counts = result
    return Counter(
        frozenset((word, count) for word, count in zip(words, column, strict=True) if count)
        for column in pair_counts.toarray().T
        if column.any()
    )


@pytest.mark.parametrize("size", [1, 7, 200])
@pytest.mark.parametrize("min_count", [1, 6])
def test_neighbor_counts_match_a_loop_over_tokens(monkeypatch, size, min_count):
    monkeypatch.setattr(word_classes, "_CHUNK_TOKENS", 1)
    sentences = make_random_sentences()
    counts = Counter(word for sentence in sentences for word in sentence)
    contexts = {}
    for sentence in sentences:
        padded = ["", *sentence, ""]
        for left, word, right in zip(padded, sentence, padded[2:], strict=False):
            if counts[word] < min_count:
                continue
            for context in ((left, -1), (right, 1)):
                contexts.setdefault(context, Counter())[word] += 1
    actual = word_classes.count_neighbors(make_batches(sentences, size), min_count)
    retained = [word for word in counts if counts[word] >= min_count]
    assert actual[0] == sorted(retained, key=lambda word: (-counts[word], word))
    assert count_columns(actual) == Counter(
        frozenset(column.items()) for column in contexts.values()
    )


def test_case_variants_share_a_row_but_not_a_column():
    actual = word_classes.count_neighbors(make_batches([["May", "x"], ["may", "y"]], 2), 1)
    assert actual[0] == ["may", "x", "y"]
    assert count_columns(actual)[frozenset({("may", 2)})] == 1
    assert count_columns(actual)[frozenset({("x", 1)})] == 1


def test_pair_limit_retains_high_frequency_contexts(monkeypatch):
    unpruned = word_classes.count_neighbors(make_batches(make_random_sentences(), 200), 1)
    monkeypatch.setattr(word_classes, "_MIN_PAIR_LIMIT", 1)
    monkeypatch.setattr(word_classes, "_PAIRS_PER_WORD", 8)
    pruned = word_classes.count_neighbors(make_batches(make_random_sentences(), 200), 1)
    words, all_pairs = unpruned
    _, pairs = pruned
    assert 0 < pairs.nnz <= 8 * len(words) < all_pairs.nnz
    assert count_columns(pruned) <= count_columns(unpruned)
    retained, totals = pairs.sum(axis=0) > 0, all_pairs.sum(axis=0)
    assert totals[retained].min() >= totals[~retained].max()


def test_ppmi_matches_precomputed_values():
    # [[15, 0], [1, 1]], unsorted as a matrix product leaves it. Smoothed contexts: 8/9 and 1/9.
    pairs = sparse.csr_array(([15.0, 1, 1], [0, 1, 0], [0, 1, 3]))
    expected = [[np.log(9 / 8), 0], [0, np.log(9 / 2)]]
    np.testing.assert_allclose(compute_ppmi(pairs).toarray(), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(1, 4), (3, 50), (80, 60)])
def test_truncated_svd_matches_the_dense_svd(shape):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(shape[0], 5)) @ rng.normal(size=(5, shape[1]))
    dense += 0.1 * rng.normal(size=shape)
    left, values, _ = np.linalg.svd(dense, full_matrices=False)
    actual = compute_truncated_svd(sparse.csr_array(dense), 5, seed=0)
    np.testing.assert_allclose(np.abs(actual), np.abs(left * values)[:, :5], atol=1e-4)
