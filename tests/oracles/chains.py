"""Reference inference on the linear chain of one sentence.

`scores` is [T, L], and `transitions[t]` is the [L, L] matrix of the transition into token t.
"""

import itertools

import numpy as np

log_sum_exp = np.logaddexp.reduce


def score_path(scores, transitions, path):
    """Return the sum of the label and transition scores of `path`."""
    total = sum(float(scores[t][label]) for t, label in enumerate(path))
    return total + sum(float(transitions[t][path[t - 1]][path[t]]) for t in range(1, len(path)))


def score_all_paths(scores, transitions):
    """Return {path: score} for all paths with a finite score."""
    scores = np.asarray(scores).tolist()  # lists are faster to index than arrays
    transitions = np.asarray(transitions).tolist()
    paths = itertools.product(range(len(scores[0])), repeat=len(scores))
    score_by_path = {path: score_path(scores, transitions, path) for path in paths}
    return {path: score for path, score in score_by_path.items() if score > -np.inf}


def select_best_path(paths):
    """Return the best path. Like CRF++, break ties by the lowest labels, from last to first."""
    return min(paths, key=lambda path: (-paths[path], path[::-1]))


def compute_path_probabilities(paths):
    """Convert {path: score} to {path: probability}."""
    log_partition = log_sum_exp(list(paths.values()))
    return {path: np.exp(score - log_partition) for path, score in paths.items()}


def compute_posterior_by_enumeration(scores, transitions):
    """Return log Z, [T, L] marginals, and [T, L, L] marginals of the pair ending at each token."""
    paths = score_all_paths(scores, transitions)
    length, label_count = np.shape(scores)
    marginals = np.zeros((length, label_count))
    pair_marginals = np.zeros((length, label_count, label_count))
    for path, probability in compute_path_probabilities(paths).items():
        for t, label in enumerate(path):
            marginals[t, label] += probability
            if t:
                pair_marginals[t, path[t - 1], label] += probability
    return log_sum_exp(list(paths.values())), marginals, pair_marginals


def compute_posterior_by_recurrence(scores, transitions):
    """Compute the result of `compute_posterior_by_enumeration` by forward-backward."""
    scores = np.asarray(scores, float)
    alpha, beta = scores.copy(), np.zeros_like(scores)
    for t in range(1, len(scores)):
        alpha[t] += log_sum_exp(alpha[t - 1][:, None] + transitions[t], axis=0)
    log_partition = log_sum_exp(alpha[-1])
    pair_marginals = np.zeros((*scores.shape, scores.shape[1]))
    for t in range(len(scores) - 1, 0, -1):
        suffix_scores = transitions[t] + (scores[t] + beta[t])
        beta[t - 1] = log_sum_exp(suffix_scores, axis=1)
        pair_marginals[t] = np.exp(alpha[t - 1][:, None] + suffix_scores - log_partition)
    return log_partition, np.exp(alpha + beta - log_partition), pair_marginals


def find_best_path_by_recurrence(scores, transitions):
    """Find the best path by the Viterbi recurrence."""
    prefix_scores = np.asarray(scores[0], float)
    labels = np.arange(len(prefix_scores))
    backpointers = []
    for t in range(1, len(scores)):
        candidates = transitions[t].T + prefix_scores  # [label, previous label]
        backpointers.append(candidates.argmax(axis=1))
        prefix_scores = candidates[labels, backpointers[-1]] + scores[t]
    path = [int(prefix_scores.argmax())]
    for backpointer in reversed(backpointers):
        path.append(int(backpointer[path[-1]]))
    return tuple(reversed(path))


def compute_local_log_probability(scores, transitions, path):
    """Return sum_t log P(y_t | y_{t-1}), where each factor is a separate softmax."""
    total = 0.0
    for t, label in enumerate(path):
        local_scores = np.asarray(scores[t], float) + (transitions[t][path[t - 1]] if t else 0)
        total += local_scores[label] - log_sum_exp(local_scores)
    return total
