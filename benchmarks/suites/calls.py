"""The suite `calls`: tagging with the presets, and the latency of one-record calls."""

import subprocess
import sys
from importlib.util import find_spec

from corpora import (
    CORPORA_DIRECTORY,
    MILLION,
    prepare_columns,
    read_sentences,
    write_repeated,
    write_sentences,
)
from measurement import (
    BENCHMARK_DIRECTORY,
    measure_peer_tagging,
    measure_peer_training,
    measure_tagger,
    print_comparison,
    print_comparison_header,
    print_row,
    print_table_header,
)

LATENCY_SCRIPT = [sys.executable, BENCHMARK_DIRECTORY / "call_latency.py"]


def run_calls_suite():
    """Measure bulk tagging with a preset, then one-record calls from Python."""
    news_train, news = prepare_columns("CoNLL-2000")
    tweets_train, tweets = prepare_columns("WNUT-17")
    # Under an L2 penalty the peer keeps every weight, so more iterations would not change its
    # speed of tagging.
    measure_peer_training("window", news_train, "peer.window", c2=0.5, max_iterations=20)
    measure_peer_training("words", tweets_train, "peer.words", c1=0.1, c2=0.1, max_iterations=100)
    measure_tagger(
        "train",
        news_train,
        "-m",
        "our.window",
        "-t",
        BENCHMARK_DIRECTORY / "window.template",
        single_run=True,
    )
    measure_tagger("train", tweets_train, "-m", "our.words", single_run=True)

    print_comparison_header("A million tokens")
    tag = ["tag", "-m", "our.words"]
    million = write_repeated(tweets, MILLION)
    peer = measure_peer_tagging("words", million, "peer.words")
    print_comparison(
        "WNUT-17: its 13 word features, our `ner` preset", peer, measure_tagger(*tag, million)
    )
    print_comparison("the same, through a pipe", peer, measure_tagger(*tag, stdin_path=million))
    brown = read_sentences(prepare_columns("Brown")[0])
    word_lines = ([line.split()[0] + "\n" for line in sentence] for sentence in brown)
    words = write_sentences("brown.words", word_lines)
    peer = measure_peer_tagging("words", words, "peer.words")
    print_comparison(
        "the WNUT-17 models on Brown's 930,000 words, with no copies",
        peer,
        measure_tagger(*tag, words),
    )

    print_table_header("One record a call, from Python", "work", "the peer", "tagger", "speed-up")
    subprocess.run([*LATENCY_SCRIPT, "sentences", news, tweets], check=True)
    train, test = (
        CORPORA_DIRECTORY / "us-addresses" / f"{split}.jsonl" for split in ("train", "test")
    )
    if not (train.exists() and find_spec("usaddress")):
        print_row(
            "addresses: skipped, for want of the corpus us-addresses or the package usaddress"
        )
        return
    measure_tagger("train", train, "-m", "our.addresses", single_run=True)
    subprocess.run([*LATENCY_SCRIPT, "addresses", test], check=True)
