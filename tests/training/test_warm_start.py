"""Training from an initial model."""

import pytest
from oracles import linear, samples
from support.model_files import get_weights_by_fingerprint
from support.taggers import replace_layer_fields
from support.training_data import (
    ITERATIVE_ALGORITHMS,
    NER_TEST,
    NER_TRAIN,
    TWO_COLUMN_TEMPLATE,
    WINDOW_TEMPLATE,
    WORD_TEMPLATE,
    compute_calibration_errors,
    compute_f1,
    generate_noisy_corpus,
    train_default_model,
)

import tagger
from tagger.training.pipeline import TrainingInterrupted

MAX_F1_DROP = 0.003


@pytest.mark.parametrize("dense_count", [1, 1000])
def test_warm_start_from_the_optimum_keeps_the_weights(dense_count):
    data = generate_noisy_corpus(0, 40)
    initial = tagger.train(
        *data, template=TWO_COLUMN_TEMPLATE, tolerance=0, dense_count=dense_count
    )
    updated = tagger.train(*data, init=initial, max_iter=1)
    assert updated.training["objective"] == pytest.approx(initial.training["objective"], rel=1e-5)
    assert (
        linear.compute_max_difference(
            linear.extract_model_weights(updated), linear.extract_model_weights(initial)
        )
        < 5e-3
    )


@pytest.mark.parametrize("algorithm", ITERATIVE_ALGORITHMS)
@pytest.mark.parametrize("dense_count", [1, 1000])
def test_warm_start_adds_features_and_labels_and_keeps_the_initial_ones(algorithm, dense_count):
    data = generate_noisy_corpus(0, 80)
    initial = tagger.train(
        *data,
        template=TWO_COLUMN_TEMPLATE,
        algorithm=algorithm,
        dense_count=dense_count,
        max_iter=4,
    )
    sentences = [[("cat", "T"), ("dog", "T")], [("dog", "T"), ("cat", "T")]] * 20
    labels = [["0c", "d"], ["d", "0c"]] * 20  # they sort before and among the initial labels
    updated = tagger.train(sentences, labels, init=initial)
    assert updated.training["algorithm"] == algorithm
    assert set(updated.labels) == {*initial.labels, "0c", "d"}
    assert updated.tag_many(sentences) == labels

    expected = {
        key: value for key, value in linear.extract_model_weights(initial).items() if key[0] != "B"
    }
    actual = linear.extract_model_weights(updated)
    assert {key: actual.get(key, 0) for key in expected} == pytest.approx(expected, abs=1e-3)
    is_known = updated.model.layer.mark_known_words(["red", "cat", "emu"])
    assert is_known.tolist() == [True, True, False]


def test_warm_start_rejects_labels_of_another_scheme():
    initial = tagger.train([["a", "b"]], [["B-X", "I-X"]], template=WORD_TEMPLATE)
    with pytest.raises(tagger.TaggerError, match="--init|does not fit"):
        tagger.train([["a", "b"]], [["NOUN", "VERB"]], init=initial)


@pytest.mark.parametrize("seed", [0, 5], ids=["seen", "unseen"])
@pytest.mark.parametrize("has_counts", [True, False])
@pytest.mark.parametrize("algorithm", ITERATIVE_ALGORITHMS)
def test_warm_start_on_few_sentences_keeps_f1_and_calibration(algorithm, seed, has_counts):
    initial = train_default_model(algorithm)
    init = initial
    if not has_counts:  # they do not affect the predictions of `initial`
        history = initial.model.layer.history._replace(feature_count_runs=None)
        init = replace_layer_fields(initial, history=history)
    updated = tagger.train(*samples.generate_ner_corpus(seed, 12), init=init)
    assert compute_f1(updated) > compute_f1(initial) - MAX_F1_DROP
    if initial.has_probabilities:
        expected = compute_calibration_errors(initial)
        assert compute_calibration_errors(updated) == pytest.approx(expected, abs=0.01)


def test_warm_start_learns_new_words_and_labels(tmp_path):
    names = ["Zorblax", "Quuxel", "Vexwyn"]
    contexts, _ = samples.generate_ner_corpus(6, 12)
    sentences = [[context[0], names[index % 3], "now"] for index, context in enumerate(contexts)]
    initial = train_default_model("crf")
    initial.save(tmp_path / "initial")
    updated = tagger.train(sentences, [["O", "B-NEW", "O"]] * 12, init=tmp_path / "initial")
    test_sentences, _ = NER_TEST
    test_context = test_sentences[0][:2]
    assert [updated.tag([*test_context, name])[-1] for name in names] == ["B-NEW"] * 3
    assert compute_f1(updated) > compute_f1(initial) - MAX_F1_DROP


@pytest.mark.parametrize("has_initial_model", [False, True])
def test_interrupted_training_resumes_to_the_same_optimum(has_initial_model, tmp_path):
    def raise_interrupt(progress):
        if progress.iteration == 2:
            raise KeyboardInterrupt

    data = samples.generate_ner_corpus(7, 60)
    options = {"template": WINDOW_TEMPLATE, "tolerance": 1e-7}
    initial = tagger.train(*NER_TRAIN, template=WINDOW_TEMPLATE) if has_initial_model else None
    with pytest.raises(TrainingInterrupted) as exception_info:
        tagger.train(*data, init=initial, on_progress=raise_interrupt, **options)
    tagger.Tagger(exception_info.value.model).save(tmp_path / "checkpoint")
    resumed = tagger.train(*data, init=tmp_path / "checkpoint", **options)
    expected = tagger.train(*data, init=initial, **options)
    assert resumed.training["objective"] == pytest.approx(expected.training["objective"], rel=1e-4)
    resumed_weights = get_weights_by_fingerprint(resumed)
    assert (
        linear.compute_max_difference(resumed_weights, get_weights_by_fingerprint(expected)) < 0.02
    )
    assert resumed.model.origin is None
