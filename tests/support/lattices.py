"""Random lattices, and the parameters that the tests of `tagger.lattice` share."""

import numpy as np
import pytest

from tagger.lattice.lattice import Lattice
from tagger.lattice.packing import Packing

parametrize_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
parametrize_context_count = pytest.mark.parametrize("context_count", [1, 3])
parametrize_forbidden_fraction = pytest.mark.parametrize("forbidden_fraction", [0, 0.4])
parametrize_score_range = pytest.mark.parametrize(
    "score_range",
    [(2, 2), (25, 25), (55, 3), (2, 90), (300, 300), (2000, 2), (2, 2000), (2000, 2000)],
)


class RandomBatch:
    """Random sentences, as a lattice and in the oracle's format. Integer scores cause ties."""

    def __init__(
        self,
        seed,
        lengths,
        label_count,
        dtype,
        context_count=1,
        forbidden_fraction=0,
        score_range=(2, 2),
        integer_scores=False,
        offset=0,
    ):
        rng = np.random.default_rng(seed)
        token_count = sum(lengths)
        scores = rng.uniform(-score_range[0], score_range[0], (token_count, label_count)) + offset
        matrices = (
            rng.uniform(-score_range[1], score_range[1], (context_count, label_count, label_count))
            + offset
        )
        if integer_scores:
            scores, matrices = scores.round(), matrices.round()
        allowed_label = rng.integers(label_count)  # so that at least one path is valid
        is_forbidden = rng.random(scores.shape) < forbidden_fraction
        is_forbidden[:, allowed_label] = False
        scores[is_forbidden] = -np.inf
        is_forbidden = rng.random(matrices.shape) < forbidden_fraction
        is_forbidden[:, allowed_label, allowed_label] = False
        matrices[is_forbidden] = -np.inf
        scores, matrices = scores.astype(dtype), matrices.astype(dtype)
        self.context_ids = rng.integers(context_count, size=token_count)
        self.packing = Packing(np.array(lengths))
        order = self.packing.tokens
        packed_contexts = self.context_ids[order] if context_count > 1 else None
        self.lattice = Lattice(self.packing, scores[order], matrices.copy(), packed_contexts)
        self.split_indices = np.cumsum(lengths)[:-1]
        self.sentences = [
            (sentence_scores, [matrices[context] for context in context_ids])
            for sentence_scores, context_ids in zip(
                np.split(scores, self.split_indices),
                np.split(self.context_ids, self.split_indices),
                strict=True,
            )
        ]
        base_tolerance = 2e-5 if dtype == np.float32 else 1e-10
        max_magnitude = max(score_range) + abs(offset)
        self.tolerance = base_tolerance * max(1, max_magnitude / 20)

    def unpack(self, packed_values):
        return np.split(packed_values[self.packing.rows], self.split_indices)

    def unpack_paths(self, packed_values):
        return [tuple(path.tolist()) for path in self.unpack(packed_values)]


def generate_lengths(seed, sentence_count, max_length=4):
    return np.random.default_rng(seed).integers(1, max_length + 1, sentence_count).tolist()


def generate_tied_batches(shapes, sentence_count, dtype, context_count, forbidden_fraction):
    """Yield a batch with integer scores for each (label count, maximum score) in `shapes`."""
    for seed, (label_count, max_score) in enumerate(shapes):
        lengths = generate_lengths(seed, sentence_count)
        options = {"score_range": (max_score, max_score), "integer_scores": True}
        yield RandomBatch(
            seed, lengths, label_count, dtype, context_count, forbidden_fraction, **options
        )
