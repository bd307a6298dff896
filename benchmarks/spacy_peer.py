"""spaCy's default CPU pipeline for entities. Each step is one process.

spacy_peer.py prepare TRAIN DEV     writes train.spacy, dev.spacy and spacy.cfg, for static vectors
spacy_peer.py train TRAIN DEV OUT   trains without vectors
spacy_peer.py tag MODEL FILE        adds a column of predictions
"""

import sys

import spacy
from corpora import read_rows
from spacy.cli.init_config import init_config
from spacy.cli.train import train
from spacy.tokens import Doc, DocBin


def prepare_training(*paths, has_vectors=True):
    """Convert the training and the dev file to spaCy's format, and write the configuration."""
    vocab = spacy.blank("en").vocab
    for path, name in zip(paths, ("train.spacy", "dev.spacy"), strict=True):
        columns = (list(map(list, zip(*sentence, strict=True))) for sentence in read_rows(path))
        DocBin(docs=[Doc(vocab, words, ents=labels) for words, labels in columns]).to_disk(name)
    config = init_config(lang="en", pipeline=["ner"], optimize="efficiency")
    config["components"]["tok2vec"]["model"]["embed"]["include_static_vectors"] = has_vectors
    config.to_disk("spacy.cfg")


def train_model(train_path, dev_path, directory):
    """Train with the default configuration, which has no static vectors."""
    prepare_training(train_path, dev_path, has_vectors=False)
    train(
        "spacy.cfg", directory, overrides={"paths.train": "train.spacy", "paths.dev": "dev.spacy"}
    )


def tag_file(model, path):
    """Print the rows of `path` with a column of predicted labels."""
    nlp = spacy.load(model)
    docs = (Doc(nlp.vocab, [row[0] for row in sentence]) for sentence in read_rows(path))
    for sentence, doc in zip(read_rows(path), nlp.pipe(docs), strict=True):
        labels = (f"{token.ent_iob_}-{token.ent_type_}".rstrip("-") for token in doc)
        lines = (" ".join([*row, label]) for row, label in zip(sentence, labels, strict=True))
        print(*lines, "", sep="\n")


if __name__ == "__main__":
    {"prepare": prepare_training, "train": train_model, "tag": tag_file}[sys.argv[1]](*sys.argv[2:])
