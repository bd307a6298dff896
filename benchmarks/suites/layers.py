"""The suite `layers`: parts of speech and chunks in one model, against a model for each."""

from corpora import find_corpus
from measurement import (
    format_file_size,
    format_primary_metric,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
)

LABEL_COLUMNS = {"parts of speech": "1", "chunks": "2", "both, as layers": "1,2"}


def run_layers_suite():
    """Measure default settings on CoNLL-2000, with the word as the only input."""
    train, test = (find_corpus(f"conll2000/{split}.txt") for split in ("train", "test"))
    columns = "model", "accuracy; F1", "training", "tagging the training text", "size"
    print_table_header("CoNLL-2000 from words alone", *columns)
    for name, label_column in LABEL_COLUMNS.items():
        reading = "--columns", "0", "--label-column", label_column
        training = measure_tagger("train", train, *reading, "-m", "m", single_run=True)
        summary = run_json_command("eval", "-m", "m", test)
        layers = summary.get("layers", {"": summary}).values()
        scores = "; ".join(map(format_primary_metric, layers))
        tagging = measure_tagger("tag", "-m", "m", train)
        print_row(name, scores, training, tagging, format_file_size("m"))
