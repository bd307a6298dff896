"""A tiny corpus with lemmas, tags and chunks, and a model of these layers."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import tagger

LAYER_NAMES = ["lemma", "pos", "chunk"]
HEADER = "word\tlemma\tpos\tchunk\n"


def format_sentence(noun, verb):
    return f"the\tthe\tDET\tB-NP\n{noun}s\t{noun}\tNOUN\tI-NP\n{verb}ed\t{verb}\tVERB\tB-VP\n\n"


@cache
def train_layered_model():
    nouns = ["dog", "cat", "bird", "goat", "horse", "cow"]
    verbs = ["bark", "jump", "walk", "look"]
    text = HEADER + "".join(format_sentence(noun, verb) for noun in nouns for verb in verbs)
    with TemporaryDirectory() as directory:
        path = Path(directory, "train.tsv")
        path.write_text(text)
        data = tagger.read(path, label_column=",".join(LAYER_NAMES))
    template = tagger.parse_template("U0:%x[0,0]\nU1:%x[0,0|suffix:1]\nB")
    return tagger.train(data, template=template, threads=1)
