"""The suite `spacy`: a comparison with spaCy's entity recognizer, on the same word vectors."""

import sys

from corpora import find_corpus, prepare_columns, write_repeated
from measurement import (
    BENCHMARK_DIRECTORY,
    format_primary_metric,
    format_speedups,
    measure_command,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
    score_tagger,
)
from vector_files import convert_vectors

SPACY = [sys.executable, "-m", "spacy"]


def run_spacy_suite():
    """Compare with spaCy's entity recognizer on WNUT-17."""
    train, test = prepare_columns("WNUT-17")
    dev = find_corpus("wnut17/emerging.dev.conll")
    text = write_repeated(test, 200_000)
    peer = [sys.executable, BENCHMARK_DIRECTORY / "spacy_peer.py"]
    vectors_directory = convert_vectors("en").with_suffix(".spacy")
    if not vectors_directory.exists():
        measure_command(
            *SPACY,
            "init",
            "vectors",
            "en",
            find_corpus("vectors/en.vec"),
            vectors_directory,
            single_run=True,
        )
    measure_command(*peer, "prepare", train, dev, single_run=True)
    paths = [
        "--paths.train",
        "train.spacy",
        "--paths.dev",
        "dev.spacy",
        "--paths.vectors",
        vectors_directory,
    ]
    peer_runs = [
        measure_command(*SPACY, "train", "spacy.cfg", "-o", "spacy.out", *paths, single_run=True)
    ]
    tag = [*peer, "tag", "spacy.out/model-best"]
    peer_runs.append(measure_command(*tag, text, single_run=True))
    measure_command(*tag, test, output="spacy.tagged", single_run=True)
    tagger_runs = [
        measure_tagger("train", train, "-m", "m", "--vectors", convert_vectors("en")),
        measure_tagger("tag", "-m", "m", text),
    ]

    print_table_header(
        "WNUT-17 with the same vectors", "", "test F1", "training", "tagging 200,000 tokens"
    )
    print_row("spaCy", format_primary_metric(run_json_command("eval", "spacy.tagged")), *peer_runs)
    print_row("tagger", score_tagger("m", test), *tagger_runs)
    print_row("speed-up", "", *format_speedups(peer_runs, tagger_runs))
