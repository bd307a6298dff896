"""Field labels without markers: detection, training, scores and `Annotation.fields`."""

import json
import pickle
import random
from itertools import groupby, pairwise, permutations
from statistics import mean

import numpy as np
import pytest

import tagger
from tagger.corpus.column import Column
from tagger.labels.fields import compute_contiguity, has_field_runs

WORDS = {
    "author": ["Lee", "Berg", "Anna", "Bo"],
    "link": ["and"],
    "title": ["on", "tides", "of", "rivers", "salt"],
    "year": ["1999", "2004"],
}


def generate_references(count):
    """Return the words and the field labels of `count` references with two authors."""
    rng = random.Random(0)
    labels = [
        ["author"] * 2 + ["link"] + ["author"] * 2 + ["title"] * rng.randint(3, 6) + ["year"]
        for _ in range(count)
    ]
    return [[rng.choice(WORDS[label]) for label in record] for record in labels], labels


def to_column(labels):
    lengths = np.array(list(map(len, labels)))
    return Column.from_texts(label for record in labels for label in record), lengths


@pytest.fixture(scope="module")
def model():
    return pickle.loads(pickle.dumps(tagger.train(*generate_references(30))))


def test_contiguity_matches_enumeration():
    def count_equal_pairs(record):
        return sum(first == second for first, second in pairwise(record))

    rng = random.Random(0)
    labels = [rng.choices("abc", k=rng.randint(1, 5)) for _ in range(80)]
    observed = sum(map(count_equal_pairs, labels))
    expected = sum(mean(map(count_equal_pairs, permutations(record))) for record in labels)
    maximum = sum(count_equal_pairs(sorted(record)) for record in labels)
    actual = compute_contiguity(*to_column(labels))
    assert actual == pytest.approx((observed - expected) / (maximum - expected))


@pytest.mark.parametrize(
    ("record", "count", "expected"),
    [
        ("street street street city city zip", 20, True),
        ("street street street city city zip", 2, False),
        ("d n v d a n p d n", 20, False),
        ("PROPN PROPN PROPN NOUN NOUN VERB", 20, False),
        ("NNP NNP NNP NN NN VBZ", 20, False),
        ("Case=Gen Case=Gen Case=Gen Case=Nom Case=Nom _", 20, False),
    ],
)
def test_has_field_runs_rejects_word_classes(record, count, expected):
    assert has_field_runs(*to_column([record.split()] * count)) == expected


def test_fields_train_as_marked_labels_do(model):
    words, labels = generate_references(30)
    marked_labels = [
        [
            f"{'I' if index else 'B'}-{label}"
            for _, run in groupby(record)
            for index, label in enumerate(run)
        ]
        for record in labels
    ]
    marked_layer, layer = tagger.train(words, marked_labels).model.layer, model.model.layer
    assert layer.history.preset == marked_layer.history.preset == "chunk"
    assert layer.label_encoder.model_labels == marked_layer.label_encoder.model_labels
    assert sorted(model.labels) == sorted(WORDS)
    assert model.tag(words[0]) == labels[0]
    assert [len(model.tag(["and"] * length)) for length in (1, 2, 3)] == [1, 2, 3]


def test_annotation_fields_keep_repeats(model):
    fields = model.annotate("Bo Lee and Anna Berg on salt rivers 2004").fields
    assert list(fields.items()) == [
        ("author", ["Bo Lee", "Anna Berg"]),
        ("link", ["and"]),
        ("title", ["on salt rivers"]),
        ("year", ["2004"]),
    ]


def test_eval_scores_fields_of_small_file_with_new_label(model, run, tmp_path):
    model.save(tmp_path / "m")
    rows = "Bo author,Lee author,on title,salt title,rivers title,2004 {},,".replace(",", "\n")
    (tmp_path / "gold").write_text(rows.format("year") + rows.format("volume"))
    scores = json.loads(run("eval", "-m", "m", "gold", "--json").out)
    assert (scores["f1"], scores["sentence_accuracy"]) == pytest.approx((5 / 6, 0.5))


def test_warm_start_keeps_interpretation_of_labels(model):
    fields = tagger.train([["Bo", "vol"]], [["author", "volume"]], init=model)
    assert (fields.model.layer.scheme, "volume" in fields.labels) == ("io", True)
    plain = tagger.train(*generate_references(30), scheme="none")
    assert tagger.train(*generate_references(30), init=plain).model.layer.scheme is None
