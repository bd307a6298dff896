"""Scores of the fields of joined labels, and of morphological features."""

from dataclasses import replace

import numpy as np
import pytest

from tagger.corpus.column import Column
from tagger.evaluation.scores import evaluate_labels

# The gold and the predicted (UPOS, XPOS, FEATS) of each word.
WORDS = [
    (("NOUN", "N+x", "Case=Nom|Number=Sing"), ("NOUN", "N+x", "Number=Sing|Case=Nom")),
    (("NOUN", "N", "Case=Acc|Number[psor]=Sing"), ("NOUN", "N", "Case=Acc")),
    (("NOUN", "N", "Case=Acc"), ("ADJ", "N", "Case=Nom")),
    (("ADV", "a=b", "_"), ("ADV", "R", "_")),
    (("ADV", "R", "_"), ("ADV", "R", "Case=Nom")),
]
FIELD_ACCURACIES = {"UPOS": 0.8, "XPOS": 0.8, "FEATS": 0.4, "UFeats": 0.6, "AllTags": 0.4}


def score_labels(gold, predicted, field_names):
    columns = map(Column.from_texts, (gold, predicted))
    return replace(evaluate_labels(*columns, np.array([len(gold)]), None), field_names=field_names)


def test_joined_labels_are_scored_by_field_and_feature():
    gold, predicted = ([*map("+".join, side)] for side in zip(*WORDS, strict=True))
    scores = score_labels(gold, predicted, ("UPOS", "XPOS", "FEATS"))
    assert scores.accuracy == 0
    assert scores.by_field == FIELD_ACCURACIES
    assert scores.by_feature == {"Case": (3, 4, 2), "Number": (1, 1, 1), "Number[psor]": (1, 0, 0)}
    assert scores.to_json()["features"]["Case"]["errors"] == 2


def test_plain_labels_have_no_fields_or_features():
    summary = score_labels(["A", "=", "+"], ["A", "+", "="], ("XPOS",)).to_json()
    assert not {"fields", "features"} & summary.keys()


@pytest.mark.parametrize("options", [[], ["--text"]])
def test_eval_scores_the_fields_of_conllu(run_json, tmp_path, options):
    for side, name in enumerate(["gold.conllu", "system.conllu"]):
        rows = [
            "\t".join([str(number), "w", "_", *word[side], "_", "_", "_", "_"])
            for number, word in enumerate(WORDS, 1)
        ]
        (tmp_path / name).write_text("\n".join(["# text = w w w w w", *rows, "", ""]))
    arguments = ["--gold", "gold.conllu", "system.conllu", "--label-column", "UPOS+XPOS+FEATS"]
    summary = run_json("eval", *arguments, *options)
    actual = {
        name: summary[name]["f1"] if options else summary["fields"][name]["accuracy"]
        for name in FIELD_ACCURACIES
    }
    assert actual == FIELD_ACCURACIES
