"""`tagger.train`, `tagger.load` and the methods of `Tagger`."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tagger
from tagger import TaggerError

ROOT = Path(__file__).parents[2]
TRAIN = tagger.read(ROOT / "data/train.txt", columns=[0])
TEST = tagger.read(ROOT / "data/test.txt", columns=[0])


@pytest.fixture(scope="module")
def trained():
    return tagger.train(TRAIN)


def copy_by_pickling(trained):
    return pickle.loads(pickle.dumps(trained))


@pytest.mark.parametrize(
    "make_arguments",
    [
        lambda: (TRAIN.sentences, TRAIN.labels),
        lambda: (iter(TRAIN.sentences + [[]]), iter(TRAIN.labels + [[]])),
        lambda: (ROOT / "data/train.txt",),
    ],
    ids=["lists", "iterators", "path"],
)
def test_train_gives_the_same_model_as_from_a_dataset(trained, make_arguments):
    actual = tagger.train(*make_arguments())
    assert actual.tag_many(TEST.sentences) == trained.tag_many(TEST)
    expected = trained.marginals_many(TEST)[0][0]
    assert actual.marginals(TEST.sentences[0])[0] == pytest.approx(expected, abs=1e-12)


def test_saving_and_pickling_preserve_predictions_and_training_record(trained, tmp_path):
    trained.save(tmp_path / "model")
    loaded = tagger.load(tmp_path / "model")
    for copy in (loaded, copy_by_pickling(trained), copy_by_pickling(loaded)):
        assert copy.spans_many(TEST) == trained.spans_many(TEST)
        assert dict(copy.training) == dict(trained.training)


def test_tag_is_thread_safe(trained):
    uncached = copy_by_pickling(trained)
    with ThreadPoolExecutor(6) as pool:
        actual = list(pool.map(uncached.tag, TEST.sentences * 3))
    assert actual == trained.tag_many(TEST) * 3


def test_tagger_is_immutable(trained):
    for mapping in (trained.training, copy_by_pickling(trained).training["options"]):
        with pytest.raises(TypeError, match="does not support item assignment"):
            mapping["l2"] = 5
    with pytest.raises(AttributeError):
        trained.temperature = 2
    trained.labels.clear()
    expected = trained.tag_many(TEST)
    tagger.train(TEST, init=trained, max_iter=3)
    assert "O" in trained.labels
    assert trained.tag_many(TEST) == expected


def test_empty_sentences_get_empty_predictions(trained):
    words = TEST.sentences[0]
    for predict_many in (trained.tag_many, trained.spans_many, trained.marginals_many):
        assert predict_many([[], words, ()]) == [[], *predict_many([words]), []]
        assert predict_many([]) == []
    assert trained.tag([]) == trained.nbest([], 2) == []


def test_prediction_methods_are_consistent(trained):
    words = ["Anna", "Berg", "flew", "to", "Oslo", "."]
    labels = trained.tag(words)
    best, second_best = trained.nbest(words, 2)
    assert best.labels == labels == ["B-PER", "I-PER", "O", "O", "B-LOC", "O"]
    assert best.score > second_best.score
    assert 1 > best.probability > second_best.probability
    assert [span[:3] for span in trained.spans(words)] == [("PER", 0, 2), ("LOC", 4, 5)]
    assert [max(marginals, key=marginals.get) for marginals in trained.marginals(words)] == labels
    allowed = [None, None, None, None, "B-ORG|B-MISC", None]
    assert trained.tag(words, allowed)[4] in ("B-ORG", "B-MISC")
    assert trained.evaluate([words], [["B-PER", "I-PER", "O", "O", "O", "O"]]).precision == 0.5


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda trained: trained.tag("Anna flew"), "must be a list"),
        (lambda trained: trained.tag_many(["Anna", "flew"]), "must be a list"),
        (lambda trained: trained.tag(["Anna", None]), "sentence 1, token 2"),
        (lambda trained: trained.tag_many([[], ["Anna", None]]), "sentence 2, token 2"),
        (lambda trained: trained.tag(["a"], ["NO"]), "no label 'NO'"),
        (lambda trained: trained.tag(["a", "b"], ["O"]), "one item for each token"),
        (lambda trained: trained.nbest(["a"], 0), "at least 1"),
        (lambda _: tagger.train([["a"]]), "together with their labels"),
        (lambda _: tagger.train([["a"]], [["A", "B"]]), "1 tokens, but 2 labels"),
        (lambda _: tagger.train([[], ["a"]], [[], ["A", "B"]]), "sentence 2: 1 tokens"),
        (lambda _: tagger.train([[]], [[]]), "no tokens"),
        (lambda _: tagger.train(TRAIN, l2=-1), "l2 must be"),
        (lambda _: tagger.train(TRAIN, template="nre"), "no such template"),
        (lambda _: tagger.load(ROOT / "setup.cfg"), "not a model"),
    ],
)
def test_invalid_arguments_raise_tagger_error(trained, operation, message):
    with pytest.raises(TaggerError, match=message):
        operation(trained)
