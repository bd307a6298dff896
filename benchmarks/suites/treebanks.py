"""The suite `treebanks`: default settings with hundreds of labels."""

from corpora import prepare_columns
from measurement import (
    format_file_size,
    measure_tagger,
    print_row,
    print_table_header,
    score_tagger,
)


def run_treebanks_suite():
    """Measure default settings on corpora with hundreds of labels."""
    print_table_header(
        "Hundreds of labels, default settings", "corpus", "training", "test accuracy", "model"
    )
    for name in ("Hungarian", "Finnish", "EWT UPOS+FEATS", "Brown"):
        train, test = prepare_columns(name)
        print_row(
            name,
            measure_tagger("train", train, "-m", "m"),
            score_tagger("m", test),
            format_file_size("m"),
        )
