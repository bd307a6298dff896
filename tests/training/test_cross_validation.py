"""Cross-validation, grid search and the learning curve."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tagger
from tagger.api.dataset import to_dataset
from tagger.report.labeling import summarize_curve
from tagger.training.extraction import LocalDataSource
from tagger.training.folds import assign_folds
from tagger.training.splitting import SentenceIndex

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
DATASET = tagger.read(DATA_DIRECTORY / "train.txt", columns=[0])
TEMPLATE = tagger.parse_template("U:%x[0,0]\nUc:%x[0,0|casing]\nUs:%x[0,0|shape]\nB")


def take_dataset(corpus, mask):
    return tagger.Dataset.from_corpus(corpus.take(np.flatnonzero(mask)), DATASET.schema)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "perceptron", "scheme": "bioes", "min_count": 2, "template": TEMPLATE},
        {"algorithm": "crf", "min_count": 2, "tolerance": 1e-6, "template": TEMPLATE},
        {"algorithm": "hmm"},
    ],
)
def test_fold_predictions_equal_those_of_a_separately_trained_model(options):
    sentences = [["Zork"] * 3, *DATASET.sentences[:89]]
    labels = [["B-NEW"] * 3, *DATASET.labels[:89]]
    corpus = replace(to_dataset(sentences, labels).corpus, documents=np.arange(90) // 10)
    dataset = tagger.Dataset.from_corpus(corpus, DATASET.schema)
    trial = tagger.cross_validate(dataset, folds=3, **options).best
    fold_ids = assign_folds(SentenceIndex.from_corpus(corpus), 3)
    for fold, actual in enumerate(trial.folds):
        model = tagger.train(take_dataset(corpus, fold_ids != fold), **options)
        expected = model.evaluate(take_dataset(corpus, fold_ids == fold))
        assert actual.predicted.to_list() == expected.predicted.to_list()
        assert actual.f1 == expected.f1
    assert "B-NEW" not in trial.folds[0].predicted.to_list()
    assert trial.scores.correct.sum() == sum(scores.correct.sum() for scores in trial.folds)
    assert trial.scores.gold.to_list() == corpus.labels.to_list()


def test_grid_search_extracts_once_and_selects_the_best_trial(monkeypatch):
    extract = LocalDataSource.extract
    calls = []

    def record_call(*args):
        calls.append(args)
        return extract(*args)

    monkeypatch.setattr(LocalDataSource, "extract", record_call)
    grid = {"l2": [1e4, 0.1], "scheme": ["iob2", "bioes"]}
    result = tagger.cross_validate(DATASET, folds=2, grid=grid, template=TEMPLATE, max_iter=10)
    assert len(calls) == 1
    assert len(result.trials) == 4
    assert result.best.settings["l2"] == 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 251}, "251 folds of 250 sentence"),
        ({"folds": 1}, "at least 2"),
        ({"grid": {"l3": [1]}}, "cannot vary 'l3'"),
        ({"grid": {"l2": 1}}, "a list of values"),
        ({"grid": {"l2": [1]}, "l2": 2}, "both"),
        ({"grid": {"l2": [1, -1]}}, "l2 must be"),
        ({"grid": {"l2": range(99), "l1": range(99)}}, "9,801 settings"),
    ],
)
def test_invalid_arguments_are_rejected_before_training(arguments, message):
    with pytest.raises(tagger.TaggerError, match=message):
        tagger.cross_validate(DATASET, on_progress=pytest.fail, **arguments)


def test_duplicate_sentences_do_not_inflate_the_score():
    options = {"folds": 3, "template": TEMPLATE, "algorithm": "perceptron"}
    original = tagger.cross_validate(DATASET.sentences, DATASET.labels, **options).best
    tripled = tagger.cross_validate(DATASET.sentences * 3, DATASET.labels * 3, **options).best
    assert tripled.scores.tokens == 3 * original.scores.tokens
    assert tripled.scores.f1 == pytest.approx(original.scores.f1, abs=0.05)


@pytest.mark.parametrize("file_name", ["train.txt", "train.jsonl"])
def test_learning_curve_rises_to_the_score_on_all_data(run, file_name):
    result = run("cv", DATA_DIRECTORY / file_name, "--folds", 2, "--curve", "--json")
    output = json.loads(result.out)
    curve = output["curve"]
    half_point, full_point = curve[-2:]
    assert full_point["f1"] == output["trials"][0]["f1"] > curve[0]["f1"]
    expected_tokens = full_point["training_tokens"] / 2
    assert half_point["training_tokens"] == pytest.approx(expected_tokens, rel=0.05)
    assert [point["share"] for point in curve[-3:]] == [0.25, 0.5, 1]


def test_learning_curve_reports_too_little_data(run, tmp_path):
    DATASET[:6].write(tmp_path / "a.txt")
    assert "too little data" in run("cv", "a.txt", "--folds", 2, "--curve").out


@pytest.mark.parametrize(
    ("final_scores", "expected_summary"),
    [([0.55, 0.56, 0.57], "should help"), ([0.4, 0.5, 0.63], "no clear gain")],
)
def test_curve_summary_compares_the_gain_with_the_fold_variance(final_scores, expected_summary):
    curve = [
        {"f1": np.mean(fold_scores), "folds": [{"f1": score} for score in fold_scores]}
        for fold_scores in ([0.5] * 3, final_scores)
    ]
    assert expected_summary in summarize_curve(curve, "f1")
