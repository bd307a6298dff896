"""Default settings on public corpora. Scores are on dev data, with a margin for rounding.

The model is independent of `threads`, and one thread takes the least CPU time.
"""

from functools import cache

import pytest

import tagger
from tagger.api.evaluation import evaluate_from_text
from tagger.evaluation.statistics import compute_calibration_error
from tagger.model.decoding import DecodeOptions
from tagger.training.extraction import LocalDataSource
from tagger.training.job import plan_job

PRESET_BY_FILE = {
    "conll2000/train.txt": "chunk",
    "ud-en-ewt/en_ewt-ud-train.conllu": "pos",
    "ud-hu-szeged/hu_szeged-ud-train.conllu": "pos",
    "wnut17/wnut17train.conll": "ner",
    "uner-da-ddt/da_ddt-ud-train.iob2": "ner",
    "zh-weibo/weiboNER_2nd_conll.train": "char",
    "brown/train.txt": "morph",
}


@cache
def read_dataset(corpora, name):
    if not (corpora / name).exists():
        pytest.skip(f"{name} is not in TAGGER_CORPORA")
    return tagger.read(corpora / name, label_column=2 if name.endswith(".iob2") else None)


@pytest.mark.parametrize(("name", "preset"), PRESET_BY_FILE.items())
def test_preset_is_inferred_from_the_corpus(corpora, name, preset):
    job = plan_job(LocalDataSource(read_dataset(corpora, name).corpus), None, {})
    assert job.featurizer.template.name == f"preset {preset}"
    assert (job.tokenizer.name == "characters") == (preset == "char")


@pytest.mark.parametrize(
    ("algorithm", "min_accuracy"), [("crf", 0.954), ("memm", 0.95), ("hmm", 0.915)]
)
def test_pos_tagging_is_accurate_and_calibrated(corpora, algorithm, min_accuracy):
    """Scoring gold tokens uses no tokenizer, and learning the default one doubles the time."""
    train = read_dataset(corpora, "ud-en-ewt/en_ewt-ud-train.conllu")
    dev = read_dataset(corpora, "ud-en-ewt/en_ewt-ud-dev.conllu")
    trained = tagger.train(train, algorithm=algorithm, tokenizer="whitespace", threads=1)
    scores = trained.evaluate(dev)
    prediction = trained.model.layer.decode(dev.corpus, DecodeOptions(marginals=True))
    assert scores.accuracy > min_accuracy
    assert compute_calibration_error(prediction.token_probabilities, scores.correct) < 0.02


def test_default_tokenizer_is_learned_from_a_treebank(corpora):
    train = read_dataset(corpora, "ud-en-ewt/en_ewt-ud-train.conllu")[:1500]
    dev = read_dataset(corpora, "ud-en-ewt/en_ewt-ud-dev.conllu")
    model = tagger.train(train, algorithm="hmm", threads=1).model
    assert model.tokenizer.name == "learned"
    assert evaluate_from_text(dev.corpus, model)["tokens"].f1 > 0.98


def test_ner_reaches_minimum_f1_on_tweets(corpora):
    trained = tagger.train(read_dataset(corpora, "wnut17/wnut17train.conll"), threads=1)
    assert trained.evaluate(read_dataset(corpora, "wnut17/emerging.dev.conll")).f1 > 0.32


@pytest.mark.parametrize("algorithm", ["crf", "perceptron", "mira", "ssvm"])
def test_chunking_reaches_minimum_f1_with_the_window_template(corpora, algorithm, request):
    dataset = read_dataset(corpora, "conll2000/train.txt")
    template = request.config.rootpath / "benchmarks/window.template"
    trained = tagger.train(dataset[:7400], template=template, algorithm=algorithm, threads=1)
    assert trained.evaluate(dataset[7400:]).f1 > 0.933
