"""Batched forward-backward, compared with per-sentence reference implementations."""

import numpy as np
import pytest
from oracles import chains
from support.lattices import (
    RandomBatch,
    generate_lengths,
    parametrize_context_count,
    parametrize_dtype,
    parametrize_forbidden_fraction,
    parametrize_score_range,
)

from tagger.lattice.forward_backward import normalize_locally, run_forward_backward


def assert_posterior_matches(batch, oracle):
    posteriors = [oracle(*sentence) for sentence in batch.sentences]
    log_partitions, expected_marginals, pair_marginals = zip(*posteriors, strict=True)
    counts = np.zeros(batch.lattice.transitions.shape)
    np.add.at(counts, batch.context_ids, np.concatenate(pair_marginals))
    original_scores = batch.lattice.scores.copy()
    tolerances = {"atol": batch.tolerance, "rtol": batch.tolerance, "equal_nan": False}
    for count_pairs in (False, True):
        posterior = run_forward_backward(batch.lattice, count_pairs=count_pairs)
        np.testing.assert_allclose(posterior.log_partition, log_partitions, **tolerances)
        marginals = posterior.marginals[batch.packing.rows]
        np.testing.assert_allclose(marginals, np.concatenate(expected_marginals), **tolerances)
    np.testing.assert_allclose(posterior.pair_counts, counts, **tolerances)
    np.testing.assert_array_equal(batch.lattice.scores, original_scores)


@parametrize_dtype
@parametrize_context_count
@parametrize_forbidden_fraction
@parametrize_score_range
def test_forward_backward_sums_over_all_paths(
    dtype, context_count, forbidden_fraction, score_range
):
    for seed, (label_count, sentence_count) in enumerate(
        [(1, 3), (2, 1), (2, 30), (3, 1), (3, 14)]
    ):
        batch = RandomBatch(
            seed,
            generate_lengths(seed, sentence_count),
            label_count,
            dtype,
            context_count,
            forbidden_fraction,
            score_range,
        )
        assert_posterior_matches(batch, chains.compute_posterior_by_enumeration)


@parametrize_dtype
@pytest.mark.parametrize("offset", [-2000, -700, -100, -85, -30, 30, 57, 85, 700, 2000])
def test_forward_backward_is_stable_for_large_score_offsets(dtype, offset):
    batch = RandomBatch(1, generate_lengths(1, 8), 3, dtype, offset=offset)
    assert_posterior_matches(batch, chains.compute_posterior_by_enumeration)


@parametrize_dtype
@parametrize_context_count
@parametrize_score_range
@pytest.mark.parametrize(
    ("label_count", "lengths"), [(3, [200, 90]), (100, [6, 2, 1]), (9, [12] * 12)]
)
def test_forward_backward_matches_recurrence_on_large_lattices(
    dtype, context_count, score_range, label_count, lengths
):
    batch = RandomBatch(2, lengths, label_count, dtype, context_count, 0.2, score_range)
    batch.tolerance *= 5
    assert_posterior_matches(batch, chains.compute_posterior_by_recurrence)


@pytest.mark.parametrize("score_range", [(3, 3), (2000, 2000)])
def test_marginals_are_accurate_for_long_sentence(score_range):
    batch = RandomBatch(3, [20_000], 3, np.float32, score_range=score_range)
    log_partition, expected, _ = chains.compute_posterior_by_recurrence(*batch.sentences[0])
    posterior = run_forward_backward(batch.lattice)
    np.testing.assert_allclose(posterior.marginals.sum(axis=1), 1, atol=1e-4)
    np.testing.assert_allclose(posterior.marginals, expected, atol=1e-3)
    assert posterior.log_partition[0] == pytest.approx(log_partition, rel=1e-6)


@parametrize_dtype
@parametrize_context_count
@parametrize_forbidden_fraction
@parametrize_score_range
def test_conditionals_are_pair_marginals_over_marginals(
    dtype, context_count, forbidden_fraction, score_range
):
    batch = RandomBatch(
        4, generate_lengths(4, 15), 3, dtype, context_count, forbidden_fraction, score_range
    )
    posteriors = [
        chains.compute_posterior_by_enumeration(*sentence) for sentence in batch.sentences
    ]
    pair_marginals = np.concatenate([sentence_pairs for _, _, sentence_pairs in posteriors])[
        batch.packing.tokens
    ]
    rows = np.arange(15, len(pair_marginals))
    posterior = run_forward_backward(batch.lattice, keep_log_messages=True)
    for previous_label in range(3):
        joint = pair_marginals[rows, previous_label]
        conditionals = posterior.compute_conditionals(
            batch.lattice,
            batch.packing.previous_rows[:, None],
            rows[:, None],
            previous_label,
            np.arange(3),
        )
        np.testing.assert_allclose(
            conditionals * joint.sum(axis=1, keepdims=True), joint, atol=batch.tolerance
        )


@parametrize_dtype
@parametrize_context_count
@parametrize_score_range
def test_local_normalization_makes_scores_log_probabilities(dtype, context_count, score_range):
    for label_count in (1, 3):
        batch = RandomBatch(
            5, generate_lengths(5, 8), label_count, dtype, context_count, score_range=score_range
        )
        normalize_locally(batch.lattice)
        normalized_scores = batch.unpack(batch.lattice.scores)
        for (scores, transitions), local_scores in zip(
            batch.sentences, normalized_scores, strict=True
        ):
            score_by_path = chains.score_all_paths(local_scores, transitions)
            expected = [
                chains.compute_local_log_probability(scores, transitions, path)
                for path in score_by_path
            ]
            np.testing.assert_allclose(
                list(score_by_path.values()), expected, atol=3 * batch.tolerance
            )
