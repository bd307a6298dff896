"""python-crfsuite as its users run it: read the file, build feature strings, train or tag.

    python crfsuite_peer.py train FEATURES FILE MODEL ALGORITHM PARAMETERS_AS_JSON [OBJECTIVE]
    python crfsuite_peer.py tag FEATURES FILE MODEL

FILE is UTF-8, with the inputs and then the label. With OBJECTIVE, training stops as soon as
the loss is at most OBJECTIVE.
"""

import json
import os
import sys

import pycrfsuite


def extract_window_features(rows):
    """Build the feature strings of window.template for each token."""
    words = ["_B-2", "_B-1", *(row[0] for row in rows), "_B+1", "_B+2"]
    tags = ["_B-2", "_B-1", *(row[1] for row in rows), "_B+1", "_B+2"]
    return [
        [
            f"w-2:{words[index - 2]}",
            f"w-1:{words[index - 1]}",
            f"w0:{words[index]}",
            f"w1:{words[index + 1]}",
            f"w2:{words[index + 2]}",
            f"w-1,0:{words[index - 1]}/{words[index]}",
            f"w0,1:{words[index]}/{words[index + 1]}",
            f"p-2:{tags[index - 2]}",
            f"p-1:{tags[index - 1]}",
            f"p0:{tags[index]}",
            f"p1:{tags[index + 1]}",
            f"p2:{tags[index + 2]}",
            f"p-2,-1:{tags[index - 2]}/{tags[index - 1]}",
            f"p-1,0:{tags[index - 1]}/{tags[index]}",
            f"p0,1:{tags[index]}/{tags[index + 1]}",
            f"p1,2:{tags[index + 1]}/{tags[index + 2]}",
            f"p-2,-1,0:{tags[index - 2]}/{tags[index - 1]}/{tags[index]}",
            f"p-1,0,1:{tags[index - 1]}/{tags[index]}/{tags[index + 1]}",
            f"p0,1,2:{tags[index]}/{tags[index + 1]}/{tags[index + 2]}",
        ]
        for index in range(2, len(rows) + 2)
    ]


def extract_word_features(rows):
    """Build the word features of python-crfsuite's tutorial, which words.template also has."""
    words = [row[0] for row in rows]
    sentence = []
    for index, word in enumerate(words):
        features = [
            "bias",
            f"lower:{word.lower()}",
            f"suffix3:{word[-3:]}",
            f"suffix2:{word[-2:]}",
            f"upper:{word.isupper()}",
            f"title:{word.istitle()}",
            f"digit:{word.isdigit()}",
        ]
        for side, neighbor in (("-1", index - 1), ("+1", index + 1)):
            if 0 <= neighbor < len(words):
                features.append(f"{side}lower:{words[neighbor].lower()}")
                features.append(f"{side}title:{words[neighbor].istitle()}")
                features.append(f"{side}upper:{words[neighbor].isupper()}")
            else:
                features.append(f"{side}edge")
        sentence.append(features)
    return sentence


def read_sentences(path):
    """Yield each sentence of a column file as a list of rows."""
    rows = []
    with open(path, encoding="utf-8") as lines:  # noqa: PTH123 (importing pathlib takes time)
        for line in lines:
            if row := line.split():
                rows.append(row)
            elif rows:
                yield rows
                rows = []
    if rows:
        yield rows


class Trainer(pycrfsuite.Trainer):
    """Exits the process when the loss reaches `objective`."""

    objective = float("-inf")

    def message(self, message):
        """Check the loss in a line of CRFsuite's log."""
        if message.startswith("Loss:") and float(message.split()[1]) <= self.objective:
            os._exit(0)


def train_model(extract_features, path, model, algorithm, parameters, objective="-inf"):
    """Train on `path`, and write `model`."""
    trainer = Trainer(algorithm, json.loads(parameters))
    trainer.objective = float(objective)
    for rows in read_sentences(path):
        trainer.append(extract_features(rows), [row[-1] for row in rows])
    trainer.train(model)


def tag_file(extract_features, path, model):
    """Print the rows of `path` with a column of predicted labels."""
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    for rows in read_sentences(path):
        labeled = zip(rows, tagger.tag(extract_features(rows)), strict=True)
        sys.stdout.write("".join("\t".join([*row, label]) + "\n" for row, label in labeled) + "\n")


EXTRACTORS = {"window": extract_window_features, "words": extract_word_features}

if __name__ == "__main__":
    {"train": train_model, "tag": tag_file}[sys.argv[1]](EXTRACTORS[sys.argv[2]], *sys.argv[3:])
