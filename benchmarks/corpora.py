"""The public corpora, and the input files derived from them in the working directory."""

import os
import random
from itertools import batched, chain, cycle, islice
from pathlib import Path

CORPORA_DIRECTORY = Path(os.environ.get("TAGGER_CORPORA") or "corpora").resolve()
MILLION = 1_000_000

# name: the training file, the test file, and the columns to keep (the last is the label)
SPLITS = {
    "CoNLL-2000": ("conll2000/train.txt", "conll2000/test.txt", [0, 1, 2]),
    "EWT": ("ud-en-ewt/en_ewt-ud-train.conllu", "ud-en-ewt/en_ewt-ud-test.conllu", [1, 3]),
    "Spanish": ("conll2002/esp.train", "conll2002/esp.testb", [0, -1]),
    "Dutch": ("conll2002/ned.train", "conll2002/ned.testb", [0, -1]),
    "Danish": ("uner-da-ddt/da_ddt-ud-train.iob2", "uner-da-ddt/da_ddt-ud-test.iob2", [1, 2]),
    "WNUT-17": ("wnut17/wnut17train.conll", "wnut17/emerging.test.annotated", [0, 1]),
    "Weibo": ("zh-weibo/weiboNER_2nd_conll.train", "zh-weibo/weiboNER_2nd_conll.test", [0, 1]),
    "Hungarian": (
        "ud-hu-szeged/hu_szeged-ud-train.conllu",
        "ud-hu-szeged/hu_szeged-ud-test.conllu",
        [1, (3, 5)],
    ),
    "Finnish": ("ud-fi-tdt/fi_tdt-ud-dev.conllu", "ud-fi-tdt/fi_tdt-ud-test.conllu", [1, (3, 5)]),
    "EWT UPOS+FEATS": (
        "ud-en-ewt/en_ewt-ud-train.conllu",
        "ud-en-ewt/en_ewt-ud-test.conllu",
        [1, (3, 5)],
    ),
    "Brown": ("brown/train.txt", "brown/test.txt", [0, 1]),
}


class MissingCorpusError(Exception):
    """Signals that a suite needs a file that the corpora directory lacks."""


def find_corpus(name):
    """Return the path of the corpus file `name`, or raise `MissingCorpusError`."""
    path = CORPORA_DIRECTORY / name
    if not path.exists():
        raise MissingCorpusError(f"{name} is not in TAGGER_CORPORA")
    return path


def prepare_columns(name):
    """Write a corpus as space-separated columns, and return the training and the test path."""
    *sources, columns = SPLITS[name]
    paths = Path(f"{name}.train"), Path(f"{name}.test")
    for source, path in zip(sources, paths, strict=True):
        if path.exists():
            continue
        has_index = source.endswith((".conllu", ".iob2"))
        with find_corpus(source).open(encoding="utf-8") as lines, path.open("wb") as output:
            output.writelines(_select_columns(line, columns, has_index).encode() for line in lines)
    return paths


def _select_columns(line, columns, has_index):
    if not line.strip():
        return "\n"
    fields = line.rstrip("\n").replace(" ", "_").split("\t") if has_index else line.split()
    if has_index and not fields[0].isdigit():  # a comment, a range or an empty node
        return ""
    groups = (column if isinstance(column, tuple) else (column,) for column in columns)
    return " ".join("+".join(fields[index] for index in group) for group in groups) + "\n"


def read_sentences(path):
    """Yield each sentence of a column file as a list of lines."""
    sentence = []
    with Path(path).open(encoding="utf-8") as lines:
        for line in chain(lines, ["\n"]):
            if line.strip():
                sentence.append(line)
            elif sentence:
                yield sentence
                sentence = []


def read_rows(path):
    """Yield each sentence of a column file as a list of rows."""
    return ([line.split() for line in sentence] for sentence in read_sentences(path))


def write_sentences(name, sentences, token_limit=float("inf")):
    """Write `sentences` to the file `name`, stopping once it has `token_limit` tokens."""
    token_count = 0
    with Path(name).open("w", encoding="utf-8") as output:
        for sentence in sentences:
            output.write("".join(sentence) + "\n")
            token_count += len(sentence)
            if token_count >= token_limit:
                break
    return Path(name)


def write_lines(name, lines):
    """Write `lines` to the file `name`, and return `name`."""
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return name


def write_repeated(path, token_count):
    """Write a file that repeats `path` until it has `token_count` tokens."""
    sentences = chain.from_iterable(map(read_sentences, cycle([path])))
    return write_sentences(f"{path}.{token_count}", sentences, token_count)


def write_first_sentences(path, count):
    """Write a file with the first `count` sentences of `path`, in the working directory."""
    return write_sentences(f"{Path(path).name}.first{count}", islice(read_sentences(path), count))


def write_resegmented(path, length):
    """Write a file with the tokens of `path` in sequences of `length` tokens."""
    lines = chain.from_iterable(read_sentences(path))
    return write_sentences(f"{path}.by{length}", batched(lines, length, strict=False))


def write_grown(path, token_count):
    """Repeat `path` to `token_count` tokens, altering 5% of each copy's words to add features."""
    rng = random.Random(0)

    def generate_sentences():
        for copy in range(token_count):
            for sentence in read_sentences(path):
                yield [f"{copy}{line}" if rng.random() < 0.05 else line for line in sentence]

    return write_sentences(
        f"{Path(path).name}.grown{token_count}", generate_sentences(), token_count
    )
