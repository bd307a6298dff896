"""Generated corpora, templates and cached models that the tests of `tagger.training` share."""

from functools import cache, lru_cache

from oracles import samples

import tagger

ITERATIVE_ALGORITHMS = ["crf", "perceptron", "ssvm", "mira", "memm"]
ALGORITHMS = [*ITERATIVE_ALGORITHMS, "hmm"]

WORD_TEMPLATE = tagger.parse_template("U0:%x[0,0]\nB")
TWO_COLUMN_TEMPLATE = tagger.parse_template("U0:%x[0,0]\nU1:%x[-1,0]/%x[0,1]\nB\nB1:%x[0,1]")
WINDOW_TEMPLATE = tagger.parse_template(
    "U\nUw:%x[0,0]\nUp:%x[-1,0]\nUs:%x[0,0|shape]\nUt:%x[-1,0|shape]/%x[0,0|shape]\nB"
)

# Each is a pair of sentences and labels.
NER_TRAIN = samples.generate_ner_corpus(0, 800)
NER_TEST = samples.generate_ner_corpus(1, 1500)
NER_TEST_DATASET = tagger.Dataset(*NER_TEST)


def generate_noisy_corpus(seed, sentence_count):
    """Return sentences and labels. A label is the word's initial, or half the time random."""
    sentences = samples.generate_sentences(seed, sentence_count, 7)
    noise = samples.generate_labels(seed, sentences, [None, None, "r", "o"])
    labels = []
    for sentence, noisy_labels in zip(sentences, noise, strict=True):
        pairs = zip(sentence, noisy_labels, strict=True)
        labels.append([noisy_label or token[0][0].lower() for token, noisy_label in pairs])
    return sentences, labels


@cache
def train_default_model(algorithm):
    """Return a cached model of `NER_TRAIN` with the default options of `algorithm`."""
    return tagger.train(*NER_TRAIN, algorithm=algorithm)


@lru_cache(maxsize=4)
def evaluate_on_test_data(model):
    """Return the scores of `model` on `NER_TEST`, cached for the assertions that share them."""
    return model.evaluate(NER_TEST_DATASET)


def compute_f1(model):
    """Return the F1 of `model` on `NER_TEST`."""
    return evaluate_on_test_data(model).f1


def compute_calibration_errors(model, data=None):
    """Return the calibration errors of `model` on `data` or `NER_TEST`, by "tokens" and "spans"."""
    scores = model.evaluate(*data) if data else evaluate_on_test_data(model)
    summary = scores.to_json()["calibration"]
    return {unit: summary[unit]["error"] for unit in ("tokens", "spans")}
