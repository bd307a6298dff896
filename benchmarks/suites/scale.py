"""The suite `scale`: training on up to ten million tokens."""

from corpora import MILLION, prepare_columns, write_grown
from measurement import (
    compute_iteration_seconds,
    measure_peer_training,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
)
from window_models import WINDOW


def run_scale_suite():
    """Measure training on up to ten million tokens."""
    columns = "tokens", "weights", "python-crfsuite", "tagger", "our seconds an iteration"
    print_table_header("Larger corpora, 5 iterations", *columns)
    for tokens in (MILLION // 5, 2 * MILLION, 10 * MILLION):
        train = write_grown(prepare_columns("CoNLL-2000")[0], tokens)
        includes_peer = tokens < 10 * MILLION  # the peer would take minutes
        peer_run = (
            measure_peer_training("window", train, "p", c2=0.5, max_iterations=5)
            if includes_peer
            else ""
        )
        tagger_run = measure_tagger(
            "train", train, "-m", "m", *WINDOW, "--max-iter", 5, "--log", "log", single_run=True
        )
        weights = run_json_command("inspect", "m")["training"]["weights"]
        print_row(
            f"{tokens:,}",
            f"{weights:,}",
            peer_run,
            tagger_run,
            f"{compute_iteration_seconds('log'):.3f}",
        )
