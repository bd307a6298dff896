"""The suite `accuracy`: default settings on the test splits, and the effect of pruning."""

from corpora import MissingCorpusError, prepare_columns
from measurement import (
    format_calibration_errors,
    format_file_size,
    format_primary_metric,
    measure_peer_training,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
    score_peer,
    score_tagger,
)


def run_accuracy_suite(
    names=("CoNLL-2000", "EWT", "Spanish", "Dutch", "Danish", "WNUT-17", "Weibo"),
):
    """Compare default settings on the test splits, and measure the effect of pruning."""
    columns = (
        "python-crfsuite",
        "its score",
        "tagger",
        "our score",
        "token ECE",
        "span ECE",
    )
    print_table_header("Default settings, test splits", "corpus", *columns)
    sizes = []
    for name in names:
        try:
            train, test = prepare_columns(name)
        except MissingCorpusError as error:
            print_row(name, f"skipped: {error}")
            continue
        features = "window" if name == "CoNLL-2000" else "words"
        peer_run = measure_peer_training(features, train, "p", c1=0.1, c2=0.1, max_iterations=100)
        tagger_run = measure_tagger("train", train, "-m", "m")
        scores = run_json_command("eval", "-m", "m", test)
        errors = format_calibration_errors(scores)
        print_row(
            name,
            peer_run,
            score_peer(features, "p", test),
            tagger_run,
            format_primary_metric(scores),
            *errors,
        )
        measure_tagger("train", train, "-m", "exact", "--prune", 0, single_run=True)
        sizes.append(
            (
                name,
                format_file_size("m"),
                format_primary_metric(scores),
                format_file_size("exact"),
                score_tagger("exact", test),
            )
        )
    print_table_header(
        "Pruning", "corpus", "default model", "its score", "with `--prune 0`", "its score"
    )
    for fields in sizes:
        print_row(*fields)
