"""The suite `training`: training time to a given F1 or objective, compared with python-crfsuite."""

from corpora import prepare_columns
from measurement import (
    measure_peer_training,
    measure_tagger,
    print_comparison,
    print_comparison_header,
    read_log,
    score_peer,
    score_tagger,
)
from window_models import WINDOW, train_window_models


def run_training_suite():
    """Compare the training time to a given F1 or objective."""
    train, test = prepare_columns("CoNLL-2000")

    def score_both(peer_model, model):
        return score_peer("window", peer_model, test), score_tagger(model, test)

    print_comparison_header("Training", "its F1", "our F1")
    # For each tagger, the fastest setting that we found to reach the score.
    peer_run = measure_peer_training("window", train, "p", "pa", c=0.1, max_iterations=8)
    quick = ["--epochs", 2, "--dropout", 0, "--learning-rate", 0.3]
    print_comparison(
        "to F1 93.6",
        peer_run,
        measure_tagger("train", train, "-m", "m", *WINDOW, *quick),
        *score_both("p", "m"),
    )
    # Training is deterministic, so an untimed run finds the iteration limit for the timed run.
    lbfgs = ["train", train, "-m", "m", *WINDOW, "--l2", 1]
    measure_tagger(*lbfgs, "--dev", test, "--log", "log", single_run=True)
    last = next(step["iteration"] for step in read_log("log") if step["dev"] >= 0.936)
    peer_run = measure_peer_training("window", train, "p", c2=0.5, max_iterations=70)
    tagger_run = measure_tagger(*lbfgs, "--max-iter", last)
    print_comparison(
        f"L-BFGS, to F1 93.6 (70 and {last} iterations)",
        peer_run,
        tagger_run,
        *score_both("p", "m"),
    )
    peer_run, tagger_run = train_window_models()
    print_comparison(
        "L-BFGS, each to its own stop", peer_run, tagger_run, *score_both("peer.crf", "our.crf")
    )
    single_thread_run = measure_tagger(*lbfgs, "--threads", 1)
    print_comparison(
        "the same, on one thread", peer_run, single_thread_run, *score_both("peer.crf", "m")
    )

    all_states = {"feature.possible_states": True}
    peer_run = measure_peer_training("window", train, "p", objective=7714, c2=0.5, **all_states)
    all_weights = [*lbfgs, "--dense-count", 1]
    measure_tagger(*all_weights, "--tolerance", 2e-5, "--log", "log", single_run=True)
    last = next(step["iteration"] for step in read_log("log") if step["objective"] <= 7714)
    tagger_run = measure_tagger(*all_weights, "--tolerance", 0, "--max-iter", last)
    print_comparison(
        "CRF, all weights, to objective 7714", peer_run, tagger_run, "", score_tagger("m", test)
    )

    peer_run = measure_peer_training("window", train, "p", "ap", max_iterations=10)
    tagger_run = measure_tagger(
        "train", train, "-m", "m", *WINDOW, "-a", "perceptron", "--max-iter", 10
    )
    print_comparison("perceptron, 10 epochs", peer_run, tagger_run, *score_both("p", "m"))
