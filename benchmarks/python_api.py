"""The Python interfaces, timed in one process. The suite `python` runs this script."""

import sys
import time

import pycrfsuite
import sklearn_crfsuite
from corpora import write_sentences
from crfsuite_peer import extract_window_features, extract_word_features
from measurement import format_primary_metric, print_row, print_table_header, run_json_command

import tagger


def time_call(function):
    """Return the seconds that `function()` takes, excluding deallocation of its result."""
    start_time = time.perf_counter()
    _result = function()
    return time.perf_counter() - start_time


def compare_calls(work, call_peer, call_tagger):
    """Time both functions, and print a row with the speed-up."""
    peer_seconds = time_call(call_peer)
    seconds = time_call(call_tagger)
    print_row(work, f"{peer_seconds:.3g} s", f"{seconds:.3g} s", f"{peer_seconds / seconds:.1f}x")


def compare_tagging(path):
    """Compare `tag_many` with python-crfsuite on the sentences of `path`."""
    model = tagger.load("our.crf")
    peer = pycrfsuite.Tagger()
    peer.open("peer.crf")
    sentences = tagger.read(path).sentences
    compare_calls(
        "`tag_many`, 1 million tokens",
        lambda: [peer.tag(extract_window_features(sentence)) for sentence in sentences],
        lambda: model.tag_many(sentences),
    )


def read_feature_dicts(path):
    """Return a feature dict for each token of `path`, by sentence, and the labels."""
    dataset = tagger.read(path)
    sentences = []
    for words in dataset.sentences:
        tokens = extract_word_features([[word] for word in words])
        sentences.append([dict(text.partition(":")[::2] for text in token) for token in tokens])
    return sentences, dataset.labels


def score_predictions(gold, predicted):
    """Format the span F1 of the `predicted` label sequences, as `tagger eval` computes it."""
    sentences = (
        map("_ {} {}\n".format, gold_labels, predicted_labels)
        for gold_labels, predicted_labels in zip(gold, predicted, strict=True)
    )
    path = write_sentences("predictions", map(list, sentences))
    return format_primary_metric(run_json_command("eval", path))


def compare_fitting(train_path, test_path):
    """Compare `CRF.fit` with sklearn-crfsuite, in time and in test F1."""
    features, labels = read_feature_dicts(train_path)
    test_features, gold = read_feature_dicts(test_path)
    options = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "all_possible_transitions": True}
    peer = sklearn_crfsuite.CRF(**options)
    estimator = tagger.CRF(**options)
    compare_calls(
        "`CRF.fit` on the same dicts (CoNLL-2002 Spanish)",
        lambda: peer.fit(features, labels),
        lambda: estimator.fit(features, labels),
    )
    scores = [score_predictions(gold, model.predict(test_features)) for model in (peer, estimator)]
    print_row("its test F1", *scores, "")


if __name__ == "__main__":
    columns = "work", "python-crfsuite or sklearn-crfsuite", "tagger", "speed-up"
    print_table_header("From Python", *columns)
    compare_tagging(sys.argv[1])
    compare_fitting(*sys.argv[2:4])
