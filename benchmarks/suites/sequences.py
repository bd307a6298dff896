"""The suite `sequences`: very long and very short sequences, and B lines with macros."""

from pathlib import Path

from corpora import MILLION, prepare_columns, write_repeated, write_resegmented
from measurement import (
    measure_peer_tagging,
    measure_peer_training,
    measure_tagger,
    print_comparison,
    print_comparison_header,
    print_row,
    print_table_header,
    run_json_command,
)
from window_models import WINDOW, train_window_models


def run_sequences_suite():
    """Measure very long and very short sequences, and B lines with macros."""
    train, test = prepare_columns("CoNLL-2000")
    train_window_models()
    print_comparison_header("Long and short sequences (CoNLL-2000 cut anew)")
    for length in (10_000, 5):
        resegmented = write_resegmented(train, length)
        million = write_resegmented(write_repeated(test, MILLION), length)
        peer_run = measure_peer_training("window", resegmented, "p", c2=0.5, max_iterations=20)
        tagger_run = measure_tagger("train", resegmented, "-m", "m", *WINDOW, "--max-iter", 20)
        print_comparison(f"{length:,} tokens each: train, 20 iterations", peer_run, tagger_run)
        runs = (
            measure_peer_tagging("window", million, "peer.crf"),
            measure_tagger("tag", "-m", "our.crf", million),
        )
        print_comparison(f"{length:,} tokens each: tag 1 million", *runs)

    print_table_header(
        "`B` lines with macros, 20 iterations", "added to the window", "weights", "training"
    )
    for line in ("", "B1:%x[0,1]", "B1:%x[0,0]", "B1:%x[-1,0]/%x[0,0]"):
        Path("pairs.template").write_text(f"{WINDOW[1].read_text()}{line}\n")
        run = measure_tagger(
            "train", train, "-m", "m", "-t", "pairs.template", "--max-iter", 20, single_run=True
        )
        print_row(
            f"`{line}`" if line else "nothing",
            f"{run_json_command('inspect', 'm')['training']['weights']:,}",
            run,
        )
