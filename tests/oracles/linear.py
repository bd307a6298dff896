"""A linear model as a dict: (feature, label) or (feature, previous label, label) -> weight.

A sentence has a list of (feature, value) for each token, as `oracles.expansion` produces.
A path is a tuple with one label for each token.
"""

import itertools
from collections import Counter

import numpy as np

from oracles.chains import log_sum_exp


def count_features(sentence, path):
    """Sum the feature values along `path`, by weight key."""
    totals = Counter()
    for position, features in enumerate(sentence):
        for feature, value in features:
            if feature.startswith("U"):
                totals[feature, path[position]] += value
            elif position > 0:
                totals[feature, path[position - 1], path[position]] += value
    return totals


def compute_dot_product(weights, feature_counts):
    """Return the dot product of two sparse vectors that are stored as dicts."""
    return sum(weights.get(key, 0) * value for key, value in feature_counts.items())


def score_all_paths(weights, sentence, labels):
    """Return {path: score} in tie-breaking order: by the last label, then the previous one."""
    paths = (path[::-1] for path in itertools.product(labels, repeat=len(sentence)))
    return {path: compute_dot_product(weights, count_features(sentence, path)) for path in paths}


def compute_path_cost(gold_path, path, costs):
    """Sum `costs[gold label]` over the tokens at which `path` differs from `gold_path`."""
    label_pairs = zip(gold_path, path, strict=True)
    return sum(costs.get(gold, 0) for gold, label in label_pairs if gold != label)


def compute_crf_loss(weights, sentence, gold_path, labels, costs):
    """Return the softmax-margin loss. Gold labels that are not in `labels` are marginalized out."""

    def is_consistent(path):
        label_pairs = zip(gold_path, path, strict=True)
        return all(gold == label or gold not in labels for gold, label in label_pairs)

    scores = {
        path: score + compute_path_cost(gold_path, path, costs)
        for path, score in score_all_paths(weights, sentence, labels).items()
    }
    consistent_scores = [score for path, score in scores.items() if is_consistent(path)]
    return log_sum_exp(list(scores.values())) - log_sum_exp(consistent_scores)


def compute_memm_loss(weights, sentence, gold_path, labels, costs):
    """Sum the softmax-margin loss of each gold label, given the previous gold labels."""
    loss = 0.0
    for position, gold in enumerate(gold_path):
        stop = position + 1
        scores = {}
        for label in labels:
            prefix = (*gold_path[:position], label)
            score = compute_dot_product(weights, count_features(sentence[:stop], prefix))
            scores[label] = score + compute_path_cost(gold_path[:stop], prefix, costs)
        loss += log_sum_exp(list(scores.values())) - scores[gold]
    return loss


def build_design_matrix(keys, sentence, labels):
    """Return all paths, and the [paths, keys] matrix of their feature counts."""
    paths = list(score_all_paths({}, sentence, labels))
    rows = [count_features(sentence, path) for path in paths]
    return paths, np.array([[row[key] for key in keys] for row in rows], float)


def list_weight_keys(sentences, labels):
    """Return the sorted weight keys that any path of any sentence uses."""
    keys = set()
    for sentence in sentences:
        for path in itertools.product(labels, repeat=len(sentence)):
            keys.update(count_features(sentence, path))
    return sorted(keys)


def extract_table_weights(feature_names, table, labels):
    """Return the nonzero weights of `table`, whose row r belongs to `feature_names[r]`."""
    rows, columns, values = table.list_entries()
    weights = {}
    for row, column, value in zip(rows.tolist(), columns.tolist(), values.tolist(), strict=True):
        feature = feature_names[row]
        previous_id, label_id = divmod(column, len(labels))
        if feature.startswith("B"):
            weights[feature, labels[previous_id], labels[label_id]] = value
        else:
            weights[feature, labels[label_id]] = value
    return weights


def compute_max_difference(first, second):
    """Return the largest absolute difference of two weight dicts. A missing key counts as 0."""
    return max(abs(first.get(key, 0) - second.get(key, 0)) for key in first | second)


def extract_model_weights(trained, columns=None):
    """Return the weights of the Tagger `trained`. `columns` overrides the model's label names."""
    layer = trained.model.layer
    labels = columns or layer.label_encoder.model_labels
    tables = (layer.weights.unary, layer.weights.pairwise)
    weights = {}
    for index, table in zip(layer.featurizer.indexes, tables, strict=True):
        strings, rows = index.list_features()
        feature_names = dict(zip(rows.tolist(), strings.to_list(), strict=True))
        weights |= extract_table_weights(feature_names, table, labels)
    return weights
