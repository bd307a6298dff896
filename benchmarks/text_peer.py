"""The peers of the `text` suite, each run as one process.

text_peer.py train TREEBANK MODEL TOKENIZER_OPTIONS TAGGER_OPTIONS
text_peer.py tag MODEL TEXT [TAGGER_OPTIONS]
text_peer.py addresses FILE
"""

import json
import sys
from pathlib import Path

lazy import usaddress
lazy from ufal import udpipe


def train_udpipe(treebank, model, tokenizer, tagger):
    """Train UDPipe without its parser."""
    reader, error = udpipe.InputFormat.newConlluInputFormat(), udpipe.ProcessingError()
    reader.setText(Path(treebank).read_text("utf-8"))
    sentences, sentence = udpipe.Sentences(), udpipe.Sentence()
    while reader.nextSentence(sentence, error):
        sentences.append(sentence)
        sentence = udpipe.Sentence()
    data = udpipe.Trainer.train(
        "morphodita_parsito", sentences, udpipe.Sentences(), tokenizer, tagger, "none", error
    )
    if error.occurred():
        sys.exit(error.message)
    Path(model).write_bytes(data)


def tag_with_udpipe(model, text, tagger=""):
    """Print CoNLL-U for a file of one paragraph per line. UDPipe needs blank lines between them."""
    loaded = udpipe.Model.load(model)
    pipeline = udpipe.Pipeline(loaded, "tokenize", tagger, "none", "conllu")
    paragraphs = Path(text).read_text("utf-8").replace("\n", "\n\n")
    sys.stdout.buffer.write(pipeline.process(paragraphs).encode())


def parse_addresses(path):
    """Print the field of each word by usaddress's own model, as one JSON line per record."""
    for line in Path(path).read_text("utf-8").splitlines():
        print(json.dumps(usaddress.parse(json.loads(line)["text"])))


if __name__ == "__main__":
    {"train": train_udpipe, "tag": tag_with_udpipe, "addresses": parse_addresses}[sys.argv[1]](
        *sys.argv[2:]
    )
