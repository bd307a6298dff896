"""The choice of calibration data: dev data, the initial model or the calibration split."""

import random

import pytest
from oracles import samples
from support.taggers import replace_layer_fields
from support.training_data import (
    NER_TRAIN,
    compute_calibration_errors,
    compute_f1,
    train_default_model,
)

import tagger


@pytest.mark.parametrize("margin", [None, 2, 60])
def test_probabilities_are_calibrated_for_any_margin(margin):
    """No fixed temperature passes for all of these margins."""
    model = tagger.train(*NER_TRAIN, margin=margin) if margin else train_default_model("crf")
    errors = compute_calibration_errors(model)
    assert errors["tokens"] < 0.035
    assert errors["spans"] < 0.06


def test_temperature_increases_with_label_noise():
    clean = tagger.train(*samples.generate_ner_corpus(2, 600, noise=0))
    noisy = tagger.train(*samples.generate_ner_corpus(2, 600, noise=0.6))
    assert noisy.temperature > 1.3 * clean.temperature


def test_dev_data_calibrates_spans_for_its_distribution():
    dev = samples.generate_ner_corpus(2, 400, noise=0.6)
    test = samples.generate_ner_corpus(3, 1000, noise=0.6)
    assert compute_calibration_errors(train_default_model("crf"), test)["spans"] > 0.1
    assert compute_calibration_errors(tagger.train(*NER_TRAIN, dev=dev), test)["spans"] < 0.05


@pytest.mark.parametrize("dev", [None, NER_TRAIN], ids=["duplicates", "duplicates as dev"])
def test_calibration_excludes_duplicates_of_training_sentences(dev):
    sentences, labels = NER_TRAIN
    model = tagger.train(sentences * 3, labels * 3, dev=dev)
    assert compute_calibration_errors(model)["spans"] < 0.06
    assert compute_f1(model) > compute_f1(train_default_model("crf")) - 0.02


@pytest.mark.parametrize("seed", [2, 0], ids=["other sentences", "same sentences"])
def test_warm_start_on_clean_data_replaces_the_calibration_of_noisy_data(seed):
    sentences, labels = samples.generate_ner_corpus(seed, 800)
    rng = random.Random(0)
    noisy_labels = [row if rng.random() < 0.5 else ["O"] * len(row) for row in labels]
    initial = tagger.train(sentences, noisy_labels)
    updated = tagger.train(*NER_TRAIN, init=initial)
    miscalibrated = replace_layer_fields(updated, calibration=initial.model.layer.calibration)
    assert compute_calibration_errors(miscalibrated)["spans"] > 0.2
    assert compute_calibration_errors(updated)["spans"] < 0.06


def test_warm_start_on_the_same_data_keeps_the_calibration():
    initial = train_default_model("crf")
    updated = tagger.train(*NER_TRAIN, init=initial)
    assert updated.model.layer.calibration == initial.model.layer.calibration
