"""The hidden Markov model, by counting.

Transition, start and end weights are smoothed log-probabilities. An emission is
log P(x | y) = log P(y | x) - log P(y) + a constant of the token, which no decision depends on.

U lines that each refine the one before (shape, then longer and longer suffixes, then the word) form
a chain. Along it P(y | x_k) = (count(x_k, y) + s * P(y | x_{k-1})) / (count(x_k) + s), from P(y).
So line k adds log(1 + count(x_k, y) / (s * P(y | x_{k-1}))) over the floor that the line before
gave label y: zero for an unseen pair, and an unknown word falls back on its longest known suffix.
Inner lines count each distinct word once, since unknown words are like rare ones. Separate chains
are taken to be independent given the label.
"""

from collections.abc import Iterator

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.unique import find_unique
from tagger.features.groups import ByOrder, gather_token_rows
from tagger.optimizers.examples import Examples
from tagger.optimizers.problem import UNREACHABLE_COUNT, DensityPolicy, Learner, Problem, Step
from tagger.weights.table import SparsityPattern

_INNER_SMOOTHING = 5.0
_LAST_SMOOTHING = 0.5


def fit(problem: Problem) -> Iterator[Step]:
    """Estimate an HMM from counts, yielding a single `Step`."""
    examples = problem.data
    layout = problem.layout
    assert isinstance(examples, Examples)
    vector = np.zeros(layout.size, np.float32)
    emissions, pair_weights = layout.split(vector)
    counts = np.bincount(examples.gold, minlength=examples.label_count)
    prior = (counts + 0.5) / (counts + 0.5).sum()
    rows, _ = gather_token_rows(examples.features.unary, np.arange(len(examples.gold)))
    for chain in _find_chains(rows):
        _estimate_emissions(chain, examples.gold, prior, layout.unary, emissions)
    transitions, ends = _estimate_log_transitions(examples, prior)
    pairwise_line_count = sum(np.count_nonzero(group.rows) for group in examples.features.pairwise)
    pair_matrix = layout.pairwise.get_dense_rows(pair_weights)
    pair_matrix[1:] = transitions.ravel() / max(1, pairwise_line_count)
    yield Step(1, lambda: layout.to_weights(vector, ends), stop_reason="counting needs one pass")


def _find_chains(rows: Array) -> list[list[Array]]:
    """Split [lines, tokens] weight rows into runs in which each line refines the previous one."""
    chains: list[list[Array]] = []
    for line in rows:
        if chains and _is_refinement(line, chains[-1][-1]):
            chains[-1].append(line)
        else:
            chains.append([line])
    return chains


def _is_refinement(fine: Array, coarse: Array) -> bool:
    """Return whether each known feature in `fine` determines the feature in `coarse`."""
    coarse_by_fine = np.zeros(fine.max() + 1, coarse.dtype)
    coarse_by_fine[fine] = coarse
    return bool(((coarse_by_fine[fine] == coarse) | (fine == 0)).all())


def _estimate_emissions(
    chain: list[Array], gold: Array, prior: Array, table: SparsityPattern, weights: Array
) -> None:
    """Write the smoothed emission weights of one chain's features into `weights`."""
    pair_keys = chain[-1].astype(np.intp) * table.width + gold  # (word, label)
    ids, representatives = find_unique(pair_keys)
    labels = gold[representatives]
    probabilities = prior[labels]
    for line in chain:
        is_last = line is chain[-1]
        smoothing = _LAST_SMOOTHING if is_last else _INNER_SMOOTHING
        frequencies = np.bincount(ids) if is_last else None
        rows = line[representatives]
        weight_indices = table.locate(rows, labels)
        joint = np.bincount(weight_indices, frequencies)[weight_indices] * (rows > 0)
        totals = np.bincount(rows, frequencies)[rows] * (rows > 0)
        weights[weight_indices] = np.log1p(joint / (smoothing * probabilities))
        probabilities = (joint + smoothing * probabilities) / (totals + smoothing)


def _estimate_log_transitions(examples: Examples, prior: Array) -> tuple[Array, Array]:
    """Return [L, L] transition and [2, L] start and end log-probabilities.

    Label L stands for a sentence boundary. Each row gets one pseudocount, distributed by the prior.
    """
    boundary = examples.label_count
    gold = examples.gold
    sentence_offsets = compute_offsets(examples.lengths)
    path = np.insert(gold, sentence_offsets, boundary)
    bigram_keys = path[:-1] * (boundary + 1) + path[1:]
    counts = np.bincount(bigram_keys, minlength=(boundary + 1) ** 2)
    pseudocounts = np.concatenate([prior * len(gold), [len(examples.lengths)]])
    smoothed = counts.reshape(boundary + 1, boundary + 1) + pseudocounts / pseudocounts.sum()
    smoothed[boundary, boundary] = 0  # no sentence is empty
    probabilities = smoothed / smoothed.sum(axis=1, keepdims=True)
    ends = np.log([probabilities[boundary, :boundary], probabilities[:boundary, boundary]])
    return np.log(probabilities[:boundary, :boundary]), ends.astype(np.float32)


# Only observed emissions have a weight, and every transition has one.
_DENSITY = ByOrder(DensityPolicy(UNREACHABLE_COUNT), DensityPolicy(1))
LEARNER = Learner(fit, {}, _DENSITY, has_probabilities=True, is_count_based=True, preset="hmm")
