"""The binary tree of word classes."""

import numpy as np
import pytest

from tagger.clusters.word_classes import build_cluster_tree


def compute_paths(vectors, max_classes, seed=0):
    leaves = build_cluster_tree(np.array(vectors, np.float32), max_classes, seed)
    members = np.concatenate([members for _, members in leaves])
    assert sorted(members) == list(range(len(vectors)))
    return [path for word in range(len(vectors)) for path, members in leaves if word in members]


@pytest.mark.parametrize("seed", range(5))
def test_path_prefixes_are_coarser_classes(seed):
    centers = np.array([[9, 2, 0], [9, -2, 0], [-9, 0, 2], [-9, 0, -2]]).repeat(10, axis=0)
    rng = np.random.default_rng(seed)
    vectors = rng.normal(centers, 0.2) * rng.uniform(0.1, 10, (40, 1))
    assert compute_paths(vectors, 4, seed) == ["00"] * 10 + ["01"] * 10 + ["10"] * 10 + ["11"] * 10


def test_bisection_assigns_each_word_to_the_nearest_mean():
    vectors = np.random.default_rng(1).normal([1, 0, 0], [1, 2, 0.5], (60, 3))
    cluster_ids = np.array(compute_paths(vectors, 2)).astype(int)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    means = [vectors[cluster_ids == cluster_id].mean(axis=0) for cluster_id in (0, 1)]
    nearest = [np.argmin([np.linalg.norm(vector - mean) for mean in means]) for vector in vectors]
    assert nearest == cluster_ids.tolist()


def test_leaves_form_a_full_binary_tree():
    leaf_paths = set(compute_paths(np.random.default_rng(2).normal(size=(200, 8)), 37))
    assert len(leaf_paths) == 37
    assert sum(0.5 ** len(path) for path in leaf_paths) == 1
    assert not any(
        path != other_path and path.startswith(other_path)
        for path in leaf_paths
        for other_path in leaf_paths
    )


def test_parallel_vectors_are_never_split():
    assert compute_paths([[1, 2]], 10) == ["0"]
    assert compute_paths([[0, 0]] * 3, 10) == ["0"] * 3
    assert compute_paths([[1, 2], [3, 6], [0, 0], [0.1, 0.2]], 10) == ["0", "0", "1", "0"]
    assert len(build_cluster_tree(np.tile(np.float32([0.3, 0.7, 0.1]), (200_000, 1)), 10, 0)) == 1
