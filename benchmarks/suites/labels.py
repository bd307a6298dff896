"""The suite `labels`: speed with hundreds of labels, compared with python-crfsuite."""

from corpora import prepare_columns, write_first_sentences, write_repeated
from measurement import (
    BENCHMARK_DIRECTORY,
    measure_peer_tagging,
    measure_peer_training,
    measure_tagger,
    print_comparison,
    print_comparison_header,
)

WORDS = ["-t", BENCHMARK_DIRECTORY / "words.template"]


def run_labels_suite():
    """Compare training and tagging time with hundreds of labels."""
    print_comparison_header("Hundreds of labels, word features")
    for name, sentence_count, iterations in (("Hungarian", 10**9, 5), ("Brown", 5000, 2)):
        train, test = prepare_columns(name)
        train = write_first_sentences(train, sentence_count)
        text = write_repeated(test, 200_000)
        peer_run = measure_peer_training("words", train, "p", c2=0.5, max_iterations=iterations)
        tagger_run = measure_tagger("train", train, "-m", "m", *WORDS, "--max-iter", iterations)
        scope = f"first {sentence_count:,} sentences, " if name == "Brown" else ""
        print_comparison(f"{name}: train, {scope}{iterations} iterations", peer_run, tagger_run)
        measure_tagger(
            "train", train, "-m", "m", *WORDS, single_run=True
        )  # pruning needs a real model to be fair
        runs = measure_peer_tagging("words", text, "p"), measure_tagger("tag", "-m", "m", text)
        print_comparison(f"{name}: tag 200 thousand tokens", *runs)
