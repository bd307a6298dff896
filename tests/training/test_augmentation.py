"""Training on gold sentences together with machine-labeled sentences."""

from dataclasses import replace

import numpy as np
import pytest
from oracles import samples

import tagger
from tagger.corpus.corpus import NO_DOCUMENT
from tagger.training.augmentation import AugmentedDataSource, join_corpora
from tagger.training.extraction import LocalDataSource
from tagger.training.job import plan_job
from tagger.training.pipeline import train_model
from tagger.training.planning import plan_training


def generate_corpus(seed, sentence_count):
    return tagger.Dataset(*samples.generate_ner_corpus(seed, sentence_count)).corpus


def select_split(source):
    return plan_training(plan_job(source, None, {}), source).calibration_split


def test_calibration_split_is_that_of_the_gold_data_and_withholds_additional_duplicates():
    gold = LocalDataSource(generate_corpus(0, 150))
    additional = join_corpora([gold.sample, generate_corpus(1, 300)])
    expected = select_split(gold)
    split = select_split(AugmentedDataSource(gold, additional))
    assert split.corpus.columns[0].to_list() == expected.corpus.columns[0].to_list()
    assert split.is_withheld[:300].tolist() == 2 * expected.is_withheld.tolist()


def test_calibration_split_is_absent_if_the_gold_data_is_too_small():
    gold = LocalDataSource(generate_corpus(0, 30))
    assert select_split(AugmentedDataSource(gold, generate_corpus(1, 300))) is None


@pytest.mark.parametrize("options", [{"max_iter": 8}, {"epochs": 3}], ids=["lbfgs", "adagrad"])
def test_train_model_fits_all_sentences_and_calibrates(options):
    source = AugmentedDataSource(LocalDataSource(generate_corpus(0, 150)), generate_corpus(1, 100))
    layer = train_model(plan_job(source, None, options), source, None, None).layer
    assert layer.training["sentences"] == 250
    assert layer.calibration.is_fitted


def test_join_corpora_keeps_documents_apart():
    corpus = replace(generate_corpus(0, 3), documents=np.array([0, NO_DOCUMENT, 0]))
    joined = join_corpora([corpus, generate_corpus(1, 1), corpus, corpus])
    assert joined.documents.tolist() == [0, -1, 0, -1, 1, -1, 1, 2, -1, 2]
