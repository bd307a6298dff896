"""The encoders of the benchmarks, and the few-label tasks that several suites share."""

import os
from itertools import islice
from pathlib import Path

from corpora import find_corpus, prepare_columns, read_sentences, write_sentences

ROBERTA = "FacebookAI/roberta-base"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
# For suites that report no time. TAGGER_ENCODER_CACHE keeps the states for the next run.
CACHE_OPTION = ("--encoder-cache", os.environ.get("TAGGER_ENCODER_CACHE") or "encoder-cache")
_DUTCH_GOLD_SENTENCES = 1000


def prepare_few_labels(name):
    """Return the paths of the gold data, the unlabelled tokens and the test data of a task."""
    if name == "BC5CDR":
        gold, rest, test = (
            find_corpus(f"bc5cdr-chem/{split}.txt") for split in ("gold-300", "gold-rest", "test")
        )
        remaining_sentences = read_sentences(rest)
    else:
        train, test = prepare_columns(name)
        remaining_sentences = read_sentences(train)
        gold = write_sentences(f"{name}.gold", islice(remaining_sentences, _DUTCH_GOLD_SENTENCES))
    words = ([f"{line.split()[0]}\n" for line in sentence] for sentence in remaining_sentences)
    return gold, write_sentences(Path(f"{name}.unlabelled"), words), test
