"""`tagger.CRF`, the estimator that is compatible with sklearn-crfsuite."""

import io
import itertools
import json
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support.feature_dicts import X_TEST, X_TRAIN, Y_TEST, Y_TRAIN

import tagger
from tagger import CRF, TaggerError

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def crf():
    return CRF(c1=0.05, c2=0.1).fit(X_TRAIN, Y_TRAIN)


class RecordingUnpickler(pickle.Unpickler):
    """An unpickler that collects the qualified names of the classes that it loads."""

    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.class_names = set()

    def find_class(self, module, name):
        self.class_names.add(f"{module}.{name}")
        return super().find_class(module, name)


def list_pickled_classes(value):
    unpickler = RecordingUnpickler(pickle.dumps(value))
    unpickler.load()
    return unpickler.class_names


def test_predictions_and_marginals_follow_from_the_listed_weights(crf):
    state_weights = crf.state_features_
    transition_weights = crf.transition_features_
    sentence = X_TEST[0][:3]

    def score_path(path):
        total = sum(transition_weights.get(pair, 0) for pair in itertools.pairwise(path))
        for token, label in zip(sentence, path, strict=True):
            for key, value in token.items():
                if isinstance(value, str):
                    total += state_weights.get((f"{key}:{value}", label), 0)
                else:
                    total += value * state_weights.get((key, label), 0)
        return total

    paths = np.array(list(itertools.product(crf.classes_, repeat=3)))
    probabilities = np.exp(list(map(score_path, paths.tolist())))
    probabilities /= probabilities.sum()
    assert crf.predict_single(sentence) == paths[probabilities.argmax()].tolist()
    for position, marginals in enumerate(crf.predict_marginals_single(sentence)):
        path_labels = paths[:, position]
        expected = {label: probabilities[path_labels == label].sum() for label in crf.classes_}
        assert marginals == pytest.approx(expected, abs=1e-5)


def test_all_possible_options_restrict_weights_to_observed_pairs():
    crf = CRF(all_possible_states=False, all_possible_transitions=False)
    crf.fit([[["a"], ["b"]]] * 9, [["A", "B"]] * 9)
    assert set(crf.state_features_) == {("a", "A"), ("b", "B")}
    assert set(crf.transition_features_) == {("A", "B")}


def test_fit_reaches_the_objective_of_an_equivalent_template():
    sentences = [[token["w"] for token in tokens] for tokens in X_TRAIN]
    template = tagger.parse_template("U:%x[0,0]\nB")
    trained = tagger.train(sentences, Y_TRAIN, template=template, l2=0.2, scheme="none")
    crf = CRF(c2=0.1).fit([[{"U": word} for word in words] for words in sentences], Y_TRAIN)
    actual = crf.model_.layer.training["objective"]
    assert actual == pytest.approx(trained.training["objective"], rel=1e-2)


@pytest.mark.parametrize("algorithm", ["lbfgs", "ap", "pa"])
def test_each_algorithm_is_accurate_and_picklable(algorithm):
    crf = CRF(algorithm).fit(X_TRAIN, Y_TRAIN)
    predicted = crf.predict(X_TEST).tolist()
    is_correct = np.concatenate(predicted) == np.concatenate(Y_TEST)
    assert crf.score(X_TEST, Y_TEST) == is_correct.mean() > 0.85
    assert pickle.loads(pickle.dumps(crf)).predict(X_TEST).tolist() == predicted
    assert list(map(crf.predict_single, X_TEST)) == predicted


@pytest.mark.parametrize("algorithm", ["lbfgs", "ap"])
def test_fit_does_not_pad_all_tokens_to_the_largest_feature_count(algorithm):
    large_token = [f"f{index}" for index in range(20_000)]
    sentences = [*X_TRAIN, [large_token]]
    tracemalloc.start()
    crf = CRF(algorithm, max_iterations=5).fit(sentences, [*Y_TRAIN, ["RARE"]])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 100e6  # 20,000 features for each token would take 190 MB in one array
    assert crf.state_features_["f19999", "RARE"] > 0
    assert crf.predict(sentences)[-1] == ["RARE"]


def test_fit_selects_the_iteration_with_the_best_dev_score(capsys):
    crf = CRF("ap", verbose=True).fit(X_TRAIN, Y_TRAIN, X_dev=X_TEST, y_dev=Y_TEST)
    dev_scores = [float(line.split()[-1]) for line in capsys.readouterr().err.splitlines()]
    assert crf.score(X_TEST, Y_TEST) == pytest.approx(max(dev_scores), abs=1e-5)


@pytest.mark.filterwarnings("ignore:no U feature is left:UserWarning")
@pytest.mark.filterwarnings("ignore:the model gives every token:UserWarning")
def test_predict_accepts_empty_sentences_empty_tokens_and_unknown_features(crf):
    sentence = X_TRAIN[0]
    assert crf.predict([]).tolist() == []
    assert crf.predict_marginals([[]]).tolist() == [[]]
    assert crf.predict(iter([[], sentence, []])).tolist() == [[], crf.predict_single(sentence), []]
    assert crf.predict_single([{}, {}]) == crf.predict_single([{"new": 1}, ["newer"]])
    featureless = CRF().fit([[], [{}], [{}]], [[], ["A"], ["A"]])
    assert featureless.predict([[{}, {}]])[0] == ["A", "A"]


def test_min_freq_drops_rare_features():
    crf = CRF(min_freq=2).fit([[["a"], ["b"], ["a"]]], [["A", "B", "A"]])
    assert {name for name, _ in crf.state_features_} == {"a"}


def test_fit_records_attributes_and_a_training_log():
    crf = CRF(c1=0.5).fit([[["a", "both"], ["b", "both"]]] * 9, [["A", "B"]] * 9)
    assert sorted(crf.attributes_) == ["a", "b"]
    assert crf.num_attributes_ == 2
    log = pickle.loads(pickle.dumps(crf)).training_log_
    assert log.iterations[0]["num"] == 1
    assert log.iterations[-1] == log.last_iteration
    assert log.iterations[0]["loss"] > log.last_iteration["loss"] > 0


def test_fit_does_not_import_scikit_learn():
    code = (
        "import sys, tagger; tagger.CRF().fit([[['a']]], [['A']]); print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b"False"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"algorithm": "pa", "averaging": False}, "nothing like averaging=False"),
        ({"algorithm": "arow"}, "algorithm must be"),
        ({"algorithm": "ap", "c1": 0.1}, "c1 means nothing to 'ap'"),
        ({"c2": -1}, "c2 must be a number from 0"),
        ({"max_iterations": 1.5}, "max_iterations must be a whole"),
    ],
)
def test_invalid_parameters_raise_tagger_error(parameters, message):
    with pytest.raises(TaggerError, match=message):
        CRF(**parameters).fit(X_TRAIN, Y_TRAIN)


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda: CRF().set_params(l2=1), "no parameter 'l2'"),
        (lambda: CRF().predict(X_TRAIN), "not fitted"),
        (lambda: CRF().fit(X_TRAIN, Y_TRAIN[1:]), "250 sentences, but labels for 249"),
        (lambda: CRF().fit([[{}]], [["A", "B"]]), "sentence 1: 1 tokens, but 2 labels"),
        (lambda: CRF().fit([[{}]], [[1]]), "token 1: a label must be a str"),
        (lambda: CRF().fit(X_TRAIN[0], Y_TRAIN[0]), "X holds a dict"),
        (lambda: CRF().fit([], []), "no tokens"),
        (lambda: CRF().fit(X_TRAIN, Y_TRAIN, X_dev=X_TRAIN), "both X_dev and y_dev"),
        (
            lambda: CRF("ap").fit(X_TRAIN[:2], Y_TRAIN[:2]).predict_marginals(X_TRAIN),
            "no probabilities",
        ),
    ],
)
def test_invalid_calls_raise_tagger_error(operation, message):
    with pytest.raises(TaggerError, match=message):
        operation()


def test_pickle_references_only_public_classes(crf):
    assert list_pickled_classes(crf) == {"tagger.CRF", "types.SimpleNamespace"}
    assert list_pickled_classes(tagger.train([["a"], ["b"]], [["A"], ["B"]])) == {"tagger.Tagger"}


def test_save_writes_a_standard_model_file(crf, run, tmp_path):
    crf.save(tmp_path / "model")
    expected = crf.predict(X_TEST).tolist()
    assert CRF.load(tmp_path / "model").predict(X_TEST).tolist() == expected
    assert tagger.load(tmp_path / "model").tag_many(X_TEST) == expected
    assert "title" in run("inspect", "model").out
    assert "CRF.load" in run("tag", "-m", "model", stdin="a\n", fails=True).err


@pytest.mark.parametrize("algorithm", ["lbfgs", "ap"])
def test_load_pickle_restores_an_estimator_of_the_first_release(algorithm):
    saved_directory = ROOT / "tests/saved"
    expected = json.loads((saved_directory / "ff8084f-crf.json").read_text())[algorithm]
    loaded = tagger.load_pickle(saved_directory / f"ff8084f-crf-{algorithm}.pickle")
    sentences = [[token | {"w": token["w"].lower()} for token in tokens] for tokens in X_TEST[:8]]
    for crf in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert type(crf) is CRF
        assert crf.predict(sentences).tolist() == expected["labels"]
        assert len(crf.state_features_) == expected["state_features"]
        assert sum(map(abs, crf.state_features_.values())) == pytest.approx(expected["state_sum"])
        assert len(crf.transition_features_) == expected["transition_features"]
    if algorithm == "lbfgs":
        assert (loaded.c1, loaded.c2) == (0.05, 0.1)
        marginals = loaded.predict_marginals_single(sentences[0])
        assert marginals[0] == pytest.approx(expected["marginals"])
    assert loaded.fit(X_TRAIN, Y_TRAIN).score(X_TRAIN, Y_TRAIN) > 0.9
