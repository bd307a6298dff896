"""`tagger.CRF` with scikit-learn's model selection, and compared with sklearn-crfsuite."""

import pickle
from collections import Counter

import numpy as np
import pytest
from support.feature_dicts import X_TEST, X_TRAIN, Y_TEST, Y_TRAIN, read_feature_dicts
lazy from scipy.stats import expon
lazy from sklearn.base import clone
lazy from sklearn.metrics import make_scorer
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn_crfsuite import metrics, scorers

from tagger import CRF


@pytest.fixture(scope="module")
def crf():
    return CRF(c1=0.05, c2=0.1).fit(X_TRAIN, Y_TRAIN)


@pytest.fixture
def model_selection():
    return pytest.importorskip("sklearn.model_selection")


@pytest.fixture
def sklearn_crfsuite():
    return pytest.importorskip("sklearn_crfsuite")


def compute_weighted_f1(gold_sentences, predicted_sentences):
    """Average the token F1 of each label other than O, weighted by its gold count."""
    gold = np.concatenate(gold_sentences)
    predicted = np.concatenate(predicted_sentences.tolist())
    gold_counts = Counter(gold[gold != "O"])
    predicted_counts = Counter(predicted)
    correct_counts = Counter(gold[gold == predicted])
    weighted_sum = sum(
        count * 2 * correct_counts[label] / (count + predicted_counts[label])
        for label, count in gold_counts.items()
    )
    return weighted_sum / gold_counts.total()


def compute_two_fold_f1(parameters):
    """Fit `CRF(**parameters)` on each half of X_TRAIN, and average its F1 on the other half."""
    first_half = slice(len(X_TRAIN) // 2)
    second_half = slice(len(X_TRAIN) // 2, None)
    scores = []
    for train, test in ((second_half, first_half), (first_half, second_half)):
        crf = CRF(**parameters).fit(X_TRAIN[train], Y_TRAIN[train])
        scores.append(compute_weighted_f1(Y_TRAIN[test], crf.predict(X_TRAIN[test])))
    return np.mean(scores)


@pytest.mark.parametrize("all_states", [False, True])
@pytest.mark.parametrize("all_transitions", [False, True])
def test_lbfgs_reaches_the_optimum_of_crfsuite(sklearn_crfsuite, all_states, all_transitions):
    sentences = [
        [{key: value for key, value in token.items() if value} for token in tokens]
        for tokens in X_TRAIN[:60]
    ]
    parameters = {
        "c1": 0.05,
        "c2": 0.5,
        "delta": 1e-7,
        "all_possible_states": all_states,
        "all_possible_transitions": all_transitions,
    }
    crf = CRF(**parameters).fit(sentences, Y_TRAIN[:60])
    reference = sklearn_crfsuite.CRF(**parameters).fit(sentences, Y_TRAIN[:60])
    for attribute in ("state_features_", "transition_features_"):
        actual = getattr(crf, attribute)
        expected = getattr(reference, attribute)
        for key in actual | expected:
            assert abs(actual.get(key, 0) - expected.get(key, 0)) < 0.02


@pytest.mark.parametrize("algorithm", ["ap", "pa"])
def test_online_learners_are_as_accurate_as_crfsuite(sklearn_crfsuite, corpora, algorithm):
    path = corpora / "conll2000/train.txt"
    if not path.exists():
        pytest.skip("conll2000 is not in TAGGER_CORPORA")
    sentences, labels = read_feature_dicts(path, 2000)

    def measure_accuracy(estimator):
        return estimator.fit(sentences[:800], labels[:800]).score(sentences[800:], labels[800:])

    reference_accuracy = measure_accuracy(sklearn_crfsuite.CRF(algorithm))
    assert measure_accuracy(CRF(algorithm)) > reference_accuracy - 0.003


def test_fit_accepts_item_sequences_and_all_sklearn_crfsuite_parameters(sklearn_crfsuite, crf):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    reference = sklearn_crfsuite.CRF("l2sgd", c2=0.1, calibration_eta=0.2, epsilon=1e-4, delta=1e-8)
    parameters = reference.get_params()
    item_sequences = list(map(pycrfsuite.ItemSequence, X_TRAIN[:50]))
    actual = CRF(**parameters).fit(item_sequences, Y_TRAIN[:50])
    expected = CRF(c2=0.1, delta=1e-8).fit(X_TRAIN[:50], Y_TRAIN[:50])
    assert actual.get_params().items() >= parameters.items()
    assert actual.state_features_ == pytest.approx(expected.state_features_, abs=0.05)
    assert all(crf.predict(item_sequences) == crf.predict(X_TRAIN[:50]))


@pytest.mark.filterwarnings("ignore:the model gives every token:UserWarning")
def test_estimator_supports_clone_cross_val_score_grid_search_and_pipelines(model_selection):
    sentences = X_TRAIN[:100]
    labels = Y_TRAIN[:100]
    crf = CRF(c2=0.1, max_iterations=15)
    assert repr(clone(crf)) == "CRF(c2=0.1, max_iterations=15)"
    scores = model_selection.cross_val_score(crf, sentences, labels, cv=2, error_score="raise")
    first_fold_crf = clone(crf).fit(sentences[50:], labels[50:])
    assert scores[0] == first_fold_crf.score(sentences[:50], labels[:50])
    search = model_selection.GridSearchCV(crf, {"c2": [1000, 0.1]}, cv=2).fit(sentences, labels)
    assert search.best_params_ == {"c2": 0.1}
    pipeline = make_pipeline(crf).fit(sentences, labels)
    assert all(search.predict(X_TEST) == pipeline.predict(X_TEST))


@pytest.mark.parametrize("max_length", [None, 3])
@pytest.mark.filterwarnings("ignore:the model gives every token:UserWarning")
def test_cross_val_predict_returns_one_list_per_sentence(model_selection, crf, max_length):
    sentences = [tokens[:max_length] for tokens in X_TRAIN[:6]]
    labels = [sentence_labels[:max_length] for sentence_labels in Y_TRAIN[:6]]
    predicted = model_selection.cross_val_predict(CRF(), sentences, labels, cv=6)
    assert predicted[0] == CRF().fit(sentences[1:], labels[1:]).predict_single(sentences[0])
    for result in (predicted, crf.predict(sentences), crf.predict_marginals(sentences)):
        assert (result.dtype, result.shape, type(result[0])) == (object, (6,), list)


@pytest.mark.filterwarnings("ignore:.*ill-defined")
def test_estimator_supports_the_metrics_and_scorers_of_sklearn_crfsuite(sklearn_crfsuite, crf):
    labels = [label for label in crf.classes_ if label != "O"]
    predicted = crf.predict(X_TEST)
    assert "B-LOC" in metrics.flat_classification_report(Y_TEST, predicted, labels=labels)
    assert scorers.flat_accuracy(crf, X_TEST, Y_TEST) == crf.score(X_TEST, Y_TEST)
    is_correct = [actual == gold for actual, gold in zip(predicted, Y_TEST, strict=True)]
    assert scorers.sequence_accuracy(crf, X_TEST, Y_TEST) == np.mean(is_correct)


@pytest.mark.filterwarnings("ignore:.*ill-defined")
def test_randomized_search_matches_manual_cross_validation(sklearn_crfsuite, model_selection, crf):
    """This is the search of the sklearn-crfsuite tutorial."""
    labels = [label for label in crf.classes_ if label != "O"]
    base_parameters = {"algorithm": "lbfgs", "max_iterations": 20, "all_possible_transitions": True}
    search = model_selection.RandomizedSearchCV(
        CRF(**base_parameters),
        {"c1": expon(scale=0.5), "c2": expon(scale=0.05)},
        scoring=make_scorer(metrics.flat_f1_score, average="weighted", labels=labels),
        cv=2,
        n_iter=2,
        random_state=0,
        error_score="raise",
    )
    search.fit(X_TRAIN, Y_TRAIN)
    candidates = search.cv_results_["params"]
    expected_scores = [compute_two_fold_f1(base_parameters | candidate) for candidate in candidates]
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected_scores, abs=1e-12)
    assert search.best_params_ == candidates[np.argmax(expected_scores)]
    assert search.best_score_ == pytest.approx(max(expected_scores), abs=1e-12)
    assert search.best_score_ > 0.4  # both computations would agree on a model that learns nothing
    pickle_size = len(pickle.dumps(search.best_estimator_))
    assert search.best_estimator_.size_ == pytest.approx(pickle_size, rel=0.2)
