"""CRF++'s variant of MIRA.

It visits sentences in file order, does not average, and limits the sum of each sentence's step
sizes to C. With d = features(gold) - features(predicted) and gap = score(predicted) - score(gold):

    w += d * max(0, wrong tokens - gap) / |d|^2

The textbook step, in learners/mira.py, adds the gap. CRF++ subtracts it, so the sentences that are
most confidently wrong cause no update. Without averaging, that scores higher on CRF++'s examples.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.lattice.viterbi import run_viterbi
from tagger.optimizers.online import OnlineLoop
from tagger.optimizers.problem import Problem

_MIN_WINDOW, _MAX_WINDOW = 4, 256  # the number of sentences that are decoded at once
_MIN_STEP_SIZE = 1e-10  # as in CRF++
_CONVERGED_EPOCHS = 2  # consecutive epochs without a violation, after which training stops


class _EpochResult(NamedTuple):
    error_counts: Array  # [visited sentences]: mislabelled tokens
    clipped_count: int  # the number of steps that C limited
    max_violation: float  # the largest numerator of an unclipped step


def run_mira_epochs(problem: Problem, cost: float, shrinking_size: int) -> Iterator[str]:
    """Update `problem.initial_weights` in place, and yield CRF++'s log line for each epoch.

    A sentence is skipped once it has been correct in `shrinking_size` consecutive epochs.
    """
    lengths = problem.data.lengths
    weights = problem.initial_weights
    loop = OnlineLoop(problem, max_batch_size=1)
    step_sums = np.zeros(len(lengths), np.float32)  # CRF++ rounds them to float32 too
    correct_streaks = np.zeros(len(lengths), np.intp)
    converged_epochs = 0
    while converged_epochs < _CONVERGED_EPOCHS:
        active = np.flatnonzero(correct_streaks < shrinking_size)
        result = _run_epoch(loop, active, weights, step_sums, np.float32(cost))
        correct_streaks[active] = (correct_streaks[active] + 1) * (result.error_counts == 0)
        token_error_rate = result.error_counts.sum() / lengths.sum()
        sentence_error_rate = np.count_nonzero(result.error_counts) / len(lengths)
        squared_norm = np.square(weights).sum(dtype=float)
        yield (
            f"terr={token_error_rate:.5f} serr={sentence_error_rate:.5f} act={len(active)} "
            f"uact={result.clipped_count} obj={squared_norm:.5f} kkt={result.max_violation:.5f}"
        )
        if result.max_violation:
            converged_epochs = 0
        else:  # confirm it on all sentences
            converged_epochs += 1
            correct_streaks[:] = 0


def _run_epoch(
    loop: OnlineLoop, sentences: Array, weights: Array, step_sums: Array, cost: np.float32
) -> _EpochResult:
    """Visit `sentences` in order, and update `weights` and `step_sums` in place.

    A window of sentences is decoded at once. Its results are valid up to the first sentence that
    changes the weights, and the next window starts after that sentence.
    """
    error_counts = np.zeros(len(sentences), np.intp)
    clipped_count = 0
    max_violation = 0.0
    start = 0
    window_size = _MIN_WINDOW
    while start < len(sentences):
        window = sentences[start : start + window_size]
        valid_count = len(window)
        batch = loop.score_batch(window, weights)
        predicted = run_viterbi(batch.lattice)
        difference = batch.compute_difference(predicted)
        if difference:
            gaps = batch.lattice.score_path(predicted) - batch.lattice.score_path(batch.gold)
            squared_norms = difference.compute_squared_norms()
            numerators = difference.errors - gaps
            max_step_sizes = (cost - step_sums[window]).astype(float)
            needs_step = (difference.errors > 0) & (numerators > _MIN_STEP_SIZE * squared_norms)
            is_clipped = needs_step & (numerators > max_step_sizes * squared_norms)
            update_indices = np.flatnonzero(needs_step & (max_step_sizes > 0))
            if len(update_indices):
                index = int(update_indices[0])
                sentence = window[index]
                valid_count = index + 1
                if is_clipped[index]:
                    step_size = max_step_sizes[index]
                    step_sums[sentence] = cost
                else:
                    step_size = numerators[index] / squared_norms[index]
                    step_sums[sentence] += step_size
                    max_violation = max(max_violation, numerators[index])
                in_sentence = difference.sentences == index
                update = step_size * difference.values[in_sentence]
                np.add.at(weights, difference.weight_indices[in_sentence], update)
            error_counts[start : start + valid_count] = difference.errors[:valid_count]
            clipped_count += int(is_clipped[:valid_count].sum())
        start += valid_count
        window_size = int(np.clip(2 * valid_count, _MIN_WINDOW, _MAX_WINDOW))
    return _EpochResult(error_counts, clipped_count, max_violation)
