"""The sample corpus as feature dicts, for `tagger.CRF`."""

from pathlib import Path

import tagger

DATA_DIRECTORY = Path(__file__).parents[2] / "data"


def extract_word_features(word):
    return {"bias": 1.0, "w": word, "end": word[-2:], "title": word.istitle(), "n": len(word) / 8}


def read_feature_dicts(path, sentence_count=None):
    """Return (feature dicts, labels) of the first `sentence_count` sentences of `path`."""
    dataset = tagger.read(path, columns=[0])[:sentence_count]
    return [list(map(extract_word_features, words)) for words in dataset.sentences], dataset.labels


X_TRAIN, Y_TRAIN = read_feature_dicts(DATA_DIRECTORY / "train.txt")
X_TEST, Y_TEST = read_feature_dicts(DATA_DIRECTORY / "test.txt")
