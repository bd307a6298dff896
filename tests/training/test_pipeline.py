"""`train_model`: the memory check, interruption, degenerate jobs and warnings."""

import pytest
from oracles import linear
from support.training_data import (
    ALGORITHMS,
    ITERATIVE_ALGORITHMS,
    NER_TRAIN,
    TWO_COLUMN_TEMPLATE,
    WINDOW_TEMPLATE,
    WORD_TEMPLATE,
    generate_noisy_corpus,
)

import tagger
from tagger.training import calibration_plan, memory
from tagger.training.pipeline import TrainingInterrupted


def test_memory_check_precedes_fitting_and_names_the_largest_line(monkeypatch):
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 1 << 30)
    sentences = [[f"w{index}" for index in range(3000)]]
    labels = [[f"t{index % 300}" for index in range(3000)]]
    template = tagger.parse_template("U0:%x[0,0]\nB1:%x[0,0]", "mine")
    message = r"--dense-count.*\n  mine, line 2: B1:%x\[0,0\] has"
    with pytest.raises(tagger.TaggerError, match=message):
        tagger.train(sentences, labels, template=template, dense_count=1, on_progress=pytest.fail)


@pytest.mark.parametrize("algorithm", ITERATIVE_ALGORITHMS)
def test_interruption_carries_the_current_weights(algorithm):
    def raise_interrupt(progress):
        if progress.iteration == 3:
            raise KeyboardInterrupt

    data = generate_noisy_corpus(0, 40)
    options = {"template": TWO_COLUMN_TEMPLATE, "algorithm": algorithm}
    with pytest.raises(TrainingInterrupted) as exception_info:
        tagger.train(*data, on_progress=raise_interrupt, **options)
    actual = tagger.Tagger(exception_info.value.model)
    expected = tagger.train(*data, max_iter=3, **options)
    assert linear.extract_model_weights(actual) == linear.extract_model_weights(expected)


def test_interruption_during_calibration_carries_the_final_weights(monkeypatch):
    def raise_interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    options = {"template": WINDOW_TEMPLATE, "margin": 2, "max_iter": 8}
    expected = tagger.train(*NER_TRAIN, **options)
    monkeypatch.setattr(calibration_plan, "fit_calibration", raise_interrupt)
    with pytest.raises(TrainingInterrupted) as exception_info:
        tagger.train(*NER_TRAIN, **options)
    actual = tagger.Tagger(exception_info.value.model)
    assert linear.extract_model_weights(actual) == linear.extract_model_weights(expected)
    assert not actual.model.layer.calibration.is_fitted


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("sentences", "labels"),
    [
        ([["a"]], [["X"]]),
        ([["a", "b"], ["c"]], [["O", "O"], ["O"]]),
        ([["a"], ["b"]] * 9, [["X"], ["Y"]] * 9),
        ([["a"], ["b"]] * 9, [["B-X"], ["O"]] * 9),
        ([["a", "b"]] * 9, [["B-X", "E-X"]] * 9),
    ],
)
@pytest.mark.filterwarnings("ignore:there is only one label:UserWarning")
def test_train_fits_degenerate_data(algorithm, sentences, labels):
    model = tagger.train(sentences, labels, algorithm=algorithm)
    assert model.tag_many(sentences) == labels
    assert len(model.nbest(["a", "new", "b"], 1)[0].labels) == 3


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_train_warns_if_min_count_drops_every_feature(algorithm):
    messages = []
    data = generate_noisy_corpus(0, 9)
    model = tagger.train(*data, algorithm=algorithm, min_count=999, notify=messages.append)
    assert any("no U feature" in message for message in messages)
    assert linear.extract_model_weights(model) == {}


@pytest.mark.parametrize("algorithm", ["crf", "memm"])
@pytest.mark.filterwarnings("ignore:the model gives every token:UserWarning")
def test_large_l1_gives_no_features_and_uniform_marginals(algorithm):
    data = generate_noisy_corpus(0, 9)
    model = tagger.train(*data, template=WORD_TEMPLATE, algorithm=algorithm, l1=1e9)
    indexes = model.model.layer.featurizer.indexes
    assert [len(index.list_features()[1]) for index in indexes] == [0, 0]
    assert model.marginals(["red"])[0] == pytest.approx(dict.fromkeys("afor", 0.25))


def test_train_warns_if_the_model_predicts_one_label():
    with pytest.warns(UserWarning, match="every token of its training data the label 'O'"):
        tagger.train(*NER_TRAIN, template=tagger.parse_template("U"))
    messages = []
    tagger.train(*NER_TRAIN, template=WINDOW_TEMPLATE, notify=messages.append)
    assert not any("warning" in message for message in messages)
