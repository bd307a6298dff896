"""Batched Viterbi decoding, compared with per-sentence reference implementations."""

import numpy as np
import pytest
from oracles import chains
from support.lattices import (
    RandomBatch,
    generate_lengths,
    generate_tied_batches,
    parametrize_context_count,
    parametrize_dtype,
    parametrize_forbidden_fraction,
)

from tagger.lattice.lattice import Lattice
from tagger.lattice.packing import Packing
from tagger.lattice.viterbi import run_viterbi


@parametrize_dtype
@parametrize_context_count
@parametrize_forbidden_fraction
@pytest.mark.parametrize("sentence_count", [1, 3, 40])
def test_viterbi_finds_the_best_path_and_breaks_ties_as_crfpp(
    dtype, context_count, forbidden_fraction, sentence_count
):
    shapes = [(1, 1), (2, 0), (2, 1), (3, 1), (3, 2000), (4, 3)]
    for batch in generate_tied_batches(
        shapes, sentence_count, dtype, context_count, forbidden_fraction
    ):
        score_tables = [chains.score_all_paths(*sentence) for sentence in batch.sentences]
        path = run_viterbi(batch.lattice)
        assert batch.unpack_paths(path) == [
            chains.select_best_path(paths) for paths in score_tables
        ]
        assert batch.lattice.score_path(path).tolist() == [
            max(table.values()) for table in score_tables
        ]


@pytest.mark.parametrize(("context_count", "forbidden_fraction"), [(1, 0), (1, 0.4), (3, 0.4)])
@pytest.mark.parametrize("label_count", [1, 2, 9, 23, 45, 64, 100])
@pytest.mark.parametrize(("sentence_count", "max_length"), [(1, 150), (5, 70), (30, 40), (300, 4)])
def test_viterbi_matches_recurrence_for_all_batch_shapes(
    context_count, forbidden_fraction, label_count, sentence_count, max_length
):
    lengths = [max_length, *generate_lengths(label_count, sentence_count - 1, max_length)]
    for dtype, score_range in [(np.float32, (40, 3)), (np.float64, (2, 2)), (np.float32, (3, 500))]:
        batch = RandomBatch(
            label_count,
            lengths,
            label_count,
            dtype,
            context_count,
            forbidden_fraction,
            score_range,
            integer_scores=True,
        )
        expected = [chains.find_best_path_by_recurrence(*sentence) for sentence in batch.sentences]
        assert batch.unpack_paths(run_viterbi(batch.lattice)) == expected


@pytest.mark.parametrize("lengths", [[20_000], [6000, 3, 2500, 4097]])
def test_viterbi_loses_no_precision_in_long_sentences(lengths):
    batch = RandomBatch(
        0, lengths, 4, np.float32, forbidden_fraction=0.2, integer_scores=True, offset=2000
    )
    expected = [chains.find_best_path_by_recurrence(*sentence) for sentence in batch.sentences]
    assert batch.unpack_paths(run_viterbi(batch.lattice)) == expected


@parametrize_context_count
@pytest.mark.parametrize("integer_scores", [False, True])
@pytest.mark.parametrize("score_range", [(3, 3), (1, 1), (0.01, 50)])
@pytest.mark.parametrize("lengths", [[4200], [1025, 1, 256, 257, 288, 289, 2048]])
def test_segmented_viterbi_matches_unsegmented(context_count, integer_scores, score_range, lengths):
    lattice = RandomBatch(
        7, lengths, 5, np.float32, context_count, 0.2, score_range, integer_scores
    ).lattice
    assert run_viterbi(lattice).tolist() == run_viterbi(lattice, overlap=1 << 20).tolist()


@pytest.mark.parametrize("decisive_token", [0, 2500, 4999])
def test_segmented_viterbi_propagates_long_range_dependency(decisive_token):
    packing = Packing(np.array([5000, 700]))
    scores = np.zeros((5700, 2), np.float32)
    scores[packing.rows[decisive_token], 1] = 1
    self_transitions_only = np.array([[[0, -np.inf], [-np.inf, 0]]], np.float32)
    path = run_viterbi(Lattice(packing, scores, self_transitions_only))
    assert path[packing.rows].tolist() == [1] * 5000 + [0] * 700


@parametrize_dtype
def test_single_sentence_viterbi_rounds_like_batch(dtype):
    # The scores are large and nearly equal, so a different summation order changes the path.
    batch = RandomBatch(8, [90] * 12, 6, dtype, score_range=(1e-3, 1e-3), offset=1000)
    batch_paths = batch.unpack_paths(run_viterbi(batch.lattice))
    for (scores, _), path in zip(batch.sentences, batch_paths, strict=True):
        single_sentence = Lattice(Packing(np.array([90])), scores, batch.lattice.transitions)
        assert tuple(run_viterbi(single_sentence).tolist()) == path
