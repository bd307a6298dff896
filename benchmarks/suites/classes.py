"""The suite `classes`: word classes from `tagger cluster`."""

from corpora import prepare_columns
from measurement import measure_tagger, print_row, print_table_header, score_tagger


def run_classes_suite():
    """Measure `tagger cluster`, and its effect on the scores."""
    text = [prepare_columns(name)[0] for name in ("Brown", "EWT", "WNUT-17")]
    run = measure_tagger("cluster", "--labelled", *text, "-o", "classes", single_run=True)
    print_table_header(
        "Word classes", "corpus", "making the classes", "score without", "with `--clusters`"
    )
    for name in ("WNUT-17", "EWT"):
        train, test = prepare_columns(name)
        scores = []
        for extra in ([], ["--clusters", "classes"]):
            measure_tagger("train", train, "-m", "m", *extra, single_run=True)
            scores.append(score_tagger("m", test))
        print_row(name, run, *scores)
