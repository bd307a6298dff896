"""Boundary scores, masks and infeasible sentences, and the consistency of the oracles."""

import numpy as np
import pytest
from oracles import chains
from support.lattices import RandomBatch, generate_lengths

from tagger.lattice.nbest import find_nbest_paths
from tagger.lattice.viterbi import run_viterbi


def test_oracle_recurrences_match_enumeration():
    batch = RandomBatch(
        0, generate_lengths(0, 30), 3, np.float64, 2, forbidden_fraction=0.3, integer_scores=True
    )
    for sentence in batch.sentences:
        best = chains.select_best_path(chains.score_all_paths(*sentence))
        assert chains.find_best_path_by_recurrence(*sentence) == best
        enumerated = chains.compute_posterior_by_enumeration(*sentence)
        recursive = chains.compute_posterior_by_recurrence(*sentence)
        for expected, actual in zip(enumerated, recursive, strict=True):
            np.testing.assert_allclose(expected, actual, atol=1e-12)


@pytest.mark.parametrize("label_count", [3, 100])
def test_infeasible_sentence_does_not_affect_batch(label_count):
    batch = RandomBatch(0, [5, 70, 6], label_count, np.float32, integer_scores=True)
    batch.lattice.scores[batch.packing.rows[7]] = -np.inf
    path = run_viterbi(batch.lattice)
    assert np.isneginf(batch.lattice.score_path(path)).tolist() == [False, True, False]
    assert batch.unpack_paths(path)[2] == chains.find_best_path_by_recurrence(*batch.sentences[2])
    assert find_nbest_paths(batch.lattice, 2)[1].tolist() == [2, 0, 2]


def test_boundary_scores_and_masks_change_path_scores():
    batch = RandomBatch(6, [3, 1, 4], 3, np.float64, integer_scores=True)
    start, end = np.array([5.0, 0, -np.inf]), np.array([0.0, 7, 1])
    allowed = np.ones((8, 3), bool)
    allowed[[1, 6], 0] = False
    batch.lattice.add_boundary_scores(start, end)
    lattice = batch.lattice.restrict(allowed[batch.packing.tokens])
    expected = []
    for (scores, transitions), mask in zip(
        batch.sentences, np.split(allowed, batch.split_indices), strict=True
    ):
        paths = {
            path: score + start[path[0]] + end[path[-1]]
            for path, score in chains.score_all_paths(scores, transitions).items()
            if all(mask[t, label] for t, label in enumerate(path))
        }
        expected.append(chains.select_best_path(paths))
    assert batch.unpack_paths(run_viterbi(lattice)) == expected
