"""The window template, and its CoNLL-2000 models, which several suites share."""

from functools import cache

from corpora import MILLION, prepare_columns, write_repeated
from measurement import (
    BENCHMARK_DIRECTORY,
    measure_peer_tagging,
    measure_peer_training,
    measure_tagger,
)

WINDOW = ["-t", BENCHMARK_DIRECTORY / "window.template"]


@cache
def train_window_models():
    """Train peer.crf and our.crf, which several suites use, and return both measurements."""
    train, _ = prepare_columns("CoNLL-2000")
    peer_run = measure_peer_training("window", train, "peer.crf", c2=0.5)
    return peer_run, measure_tagger("train", train, "-m", "our.crf", *WINDOW, "--l2", 1)


@cache
def measure_peer_on_million_tokens():
    """Return a file of a million tokens, and the measurement of the peer's tagging of it."""
    train_window_models()
    million = write_repeated(prepare_columns("CoNLL-2000")[1], MILLION)
    return million, measure_peer_tagging("window", million, "peer.crf")
