"""The suite `noisy`: training with machine labels beside a few gold ones."""

from corpora import find_corpus
from encoders import prepare_few_labels
from measurement import measure_tagger, print_row, print_table_header, score_tagger


def run_noisy_suite():
    """Compare `--noisy` with the gold data alone, and with concatenating the files."""
    gold, _, test = prepare_few_labels("BC5CDR")

    def train_and_score(*arguments):
        measure_tagger("train", gold, *arguments, "-m", "m", single_run=True)
        return score_tagger("m", test)

    gold_score = train_and_score()
    print_table_header("Noisy labels", "noisy file", "gold only", "concatenated", "`--noisy`")
    for name in ("weak", "half-missing"):
        path = find_corpus(f"bc5cdr-chem/{name}.txt")
        print_row(name, gold_score, train_and_score(path), train_and_score("--noisy", path))
