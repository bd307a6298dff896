"""N-best search, compared with the enumeration of all paths."""

import pytest
from oracles import chains
from support.lattices import (
    generate_tied_batches,
    parametrize_context_count,
    parametrize_dtype,
    parametrize_forbidden_fraction,
)

from tagger.lattice.nbest import find_nbest_paths
from tagger.lattice.viterbi import run_viterbi


@parametrize_dtype
@parametrize_context_count
@parametrize_forbidden_fraction
@pytest.mark.parametrize("count", [1, 2, 7, 20, 100])
def test_nbest_paths_are_exact_distinct_and_sorted(dtype, context_count, forbidden_fraction, count):
    shapes = [(1, 1), (2, 0), (3, 1), (3, 2000), (4, 9)]
    for batch in generate_tied_batches(shapes, 12, dtype, context_count, forbidden_fraction):
        paths, path_counts = find_nbest_paths(batch.lattice, count)
        assert batch.unpack_paths(paths[0]) == batch.unpack_paths(run_viterbi(batch.lattice))
        by_sentence = zip(*map(batch.unpack_paths, paths), strict=True)
        for sentence, ranked_paths, path_count in zip(
            batch.sentences, by_sentence, path_counts, strict=True
        ):
            score_by_path = chains.score_all_paths(*sentence)
            assert len(set(ranked_paths[:path_count])) == path_count
            expected = sorted(score_by_path.values(), reverse=True)[:count]
            assert [score_by_path[path] for path in ranked_paths[:path_count]] == expected
