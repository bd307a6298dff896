"""spaCy's span categorizer, in its default CPU configuration, on files in doccano's format.

spancat_peer.py train LANGUAGE TRAIN DEV OUT MAX_STEPS
spancat_peer.py tag MODEL FILE      writes the records with the predicted spans
"""

import json
import sys
from pathlib import Path

import spacy
from spacy.cli.init_config import init_config
from spacy.cli.train import train
from spacy.tokens import DocBin

_SPANS_KEY = "sc"
_MAX_SPAN_TOKENS = 6  # the default of 3 excludes many gold spans from the candidates


def read_records(path):
    """Parse a file of JSON lines."""
    with Path(path).open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def write_documents(nlp, path, output_path):
    """Convert the records of `path` to spaCy's format. Spans are expanded to whole tokens."""
    documents = DocBin()
    for record in read_records(path):
        document = nlp.make_doc(record["text"])
        spans = (document.char_span(*span, alignment_mode="expand") for span in record["label"])
        document.spans[_SPANS_KEY] = list(filter(None, spans))
        documents.add(document)
    documents.to_disk(output_path)


def train_model(language, train_path, dev_path, directory, max_steps):
    """Train for at most `max_steps` batches, with early stopping on the dev file."""
    nlp = spacy.blank(language)
    write_documents(nlp, train_path, "train.spacy")
    write_documents(nlp, dev_path, "dev.spacy")
    config = init_config(lang=language, pipeline=["spancat"], optimize="efficiency")
    config["components"]["spancat"]["suggester"]["sizes"] = list(range(1, _MAX_SPAN_TOKENS + 1))
    config["training"]["max_steps"] = int(max_steps)
    config.to_disk("spancat.cfg")
    paths = {"paths.train": "train.spacy", "paths.dev": "dev.spacy"}
    train("spancat.cfg", directory, overrides=paths)


def tag_file(model, path):
    """Print the records of `path` with the predicted spans."""
    texts = [record["text"] for record in read_records(path)]
    for document in spacy.load(model).pipe(texts, batch_size=16):
        spans = document.spans[_SPANS_KEY]
        labels = [[span.start_char, span.end_char, span.label_] for span in spans]
        print(json.dumps({"text": document.text, "label": labels}))


if __name__ == "__main__":
    {"train": train_model, "tag": tag_file}[sys.argv[1]](*sys.argv[2:])
