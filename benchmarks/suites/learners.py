"""The suite `learners`: the training algorithms, compared with each other."""

from corpora import prepare_columns
from measurement import (
    format_file_size,
    measure_tagger,
    print_row,
    print_table_header,
    score_tagger,
)
from window_models import WINDOW


def run_learners_suite():
    """Measure the score, training time and model size of each algorithm."""
    corpora = {"CoNLL-2000": WINDOW, "EWT": []}
    columns = (
        f"{name}{suffix}" for name in corpora for suffix in (": score", ": training", ": model")
    )
    print_table_header("The learners", "algorithm", *columns)
    for algorithm in ("crf", "memm", "perceptron", "mira", "ssvm", "hmm"):
        fields = []
        for name, template in corpora.items():
            train, test = prepare_columns(name)
            run = measure_tagger("train", train, "-m", "m", "-a", algorithm, *template)
            fields += [score_tagger("m", test), f"{run.seconds:.3g} s", format_file_size("m")]
        print_row(algorithm, *fields)
