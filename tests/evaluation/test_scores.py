"""Token and span scores, compared with operations on sets."""

import json
import random
from collections import Counter

import numpy as np
import pytest
from labels.test_spans import LABELS_BY_SCHEME, find_spans_by_loop, parse_labels

from tagger.errors import TaggerError
from tagger.evaluation.scores import evaluate_labels
from tagger.labels.schemes import list_scheme_labels


def score_labels(gold, predicted, scheme="iob2", **options):
    labels, lengths = parse_labels(gold)
    return evaluate_labels(labels, parse_labels(predicted)[0], lengths, scheme, **options)


def count_error_kinds(gold, predicted):
    def has_overlap(span, candidates):
        return any(span[0] < other[1] and other[0] < span[1] for other in candidates)

    kinds = Counter(spurious=sum(not has_overlap(span, gold) for span in predicted))
    for span in gold - predicted:
        if span[:2] in {other[:2] for other in predicted}:
            kinds["wrong_type"] += 1
        else:
            kinds["wrong_boundary" if has_overlap(span, predicted) else "missed"] += 1
    return kinds


@pytest.mark.parametrize("scheme", LABELS_BY_SCHEME)
def test_scores_of_random_labels_match_set_operations(scheme):
    rng = random.Random(1)
    labels = ["O", "O", *list_scheme_labels("XYZ", scheme)]
    gold = rng.choices([*labels, "|"], k=600)
    predicted = [
        label if label == "|" or rng.random() < 0.6 else rng.choice(labels) for label in gold
    ]
    scores = score_labels(" ".join(gold), " ".join(predicted), scheme)
    gold_spans, predicted_spans = (
        set(find_spans_by_loop(" ".join(side))) for side in (gold, predicted)
    )
    assert scores.precision == len(gold_spans & predicted_spans) / len(predicted_spans)
    assert scores.recall == len(gold_spans & predicted_spans) / len(gold_spans)
    assert scores.primary_metric == pytest.approx(2 / (1 / scores.precision + 1 / scores.recall))
    assert scores.to_json()["span_errors"] == count_error_kinds(gold_spans, predicted_spans)
    sides = gold_spans, predicted_spans, gold_spans & predicted_spans
    assert scores.sentence_counts.sum(axis=0).tolist() == list(map(len, sides))
    for name in "XYZ":
        assert scores.by_type[name] == tuple(
            sum(span[2] == name for span in side) for side in sides
        )
    pairs = Counter(pair for pair in zip(gold, predicted, strict=True) if pair[0] != pair[1])
    assert {confusion[:2]: confusion[2] for confusion in scores.confusions} == pairs
    assert scores.confusions[0][2] == max(pairs.values())


def test_scores_without_a_scheme_count_tokens():
    scores = score_labels("N N | V N", "N V | V N", None)
    assert (scores.tokens, scores.accuracy, scores.primary_metric) == (4, 0.75, 0.75)
    assert scores.precision is scores.recall is scores.f1 is None
    assert scores.by_label == {"N": (3, 2, 2), "V": (1, 2, 1)}
    assert scores.sentence_counts.tolist() == [[2, 2, 1], [2, 2, 2]]
    assert scores.to_json()["sentence_accuracy"] == 0.5


def test_span_with_an_unseen_word_is_unseen():
    seen = np.array([True, False, True, True])
    result = score_labels("B-X I-X O B-X", "B-X O O B-X", is_seen=seen).to_json()
    assert (result["seen"]["tokens"], result["seen"]["accuracy"]) == (3, 1)
    assert (result["unseen"]["tokens"], result["unseen"]["accuracy"]) == (1, 0)
    assert (result["seen"]["spans"]["precision"], result["seen"]["spans"]["recall"]) == (0.5, 1)
    assert result["unseen"]["spans"]["gold"] == 1


@pytest.mark.parametrize(("gold", "predicted"), [("O", "O"), ("B", "O"), ("O", "B"), ("", "")])
def test_f1_without_spans_is_zero_not_nan(gold, predicted):
    scores = score_labels(gold, predicted, is_seen=np.ones(len(gold), bool))
    assert json.loads(json.dumps(scores.to_json(), allow_nan=False))["f1"] == 0


def test_unequal_lengths_are_rejected():
    with pytest.raises(TaggerError, match="2 gold labels, but 1 predicted"):
        score_labels("O O", "O")
