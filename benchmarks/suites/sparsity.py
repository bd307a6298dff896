"""The suite `sparsity`: elastic-net training, compared with python-crfsuite."""

from corpora import prepare_columns
from measurement import (
    format_file_size,
    measure_peer_training,
    measure_tagger,
    print_comparison,
    print_comparison_header,
    score_peer,
    score_tagger,
)
from window_models import WINDOW


def run_sparsity_suite():
    """Compare elastic-net training in time, F1 and model size."""
    train, test = prepare_columns("CoNLL-2000")
    print_comparison_header(
        "Elastic net on CoNLL-2000", "its F1", "our F1", "its model", "our model"
    )
    peer_run = measure_peer_training("window", train, "p", c1=0.3, c2=0.05, max_iterations=45)
    tagger_run = measure_tagger(
        "train", train, "-m", "m", *WINDOW, "--l1", 0.3, "--l2", 0.1, "--max-iter", 25
    )
    scores = score_peer("window", "p", test), score_tagger("m", test)
    print_comparison(
        "to F1 93.7", peer_run, tagger_run, *scores, format_file_size("p"), format_file_size("m")
    )
