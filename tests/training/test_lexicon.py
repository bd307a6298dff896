"""Training with a lexicon."""

import pickle
from collections import Counter

import numpy as np
import pytest
from support.morphology import NOUNS, VERBS, list_sentences, write_sentences

import tagger
from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.training.lexicon.guessing import build_stem_table, build_suffix_table

SENTENCES = [[(form, tag) for form, _, tag in tokens] for tokens in list_sentences()]
READINGS = sorted({token for tokens in SENTENCES for token in tokens})
UNSEEN_SENTENCE = ["the", "sipak", "geripolt"]  # without a lexicon, sipak is a NOUN


@pytest.fixture
def train(tmp_path):
    def train_with_lexicon(readings, sentences=SENTENCES, header="", **options):
        path = write_sentences(tmp_path / "lexicon.tsv", [readings], header) if readings else None
        data = write_sentences(tmp_path / "train.tsv", sentences, "word\tpos")
        return tagger.train(data, lexicon=path, threads=1, max_iter=15, **options)

    return train_with_lexicon


def test_lexicon_decides_tag_after_saving_pruning_and_warm_start(train):
    assert train([]).tag(UNSEEN_SENTENCE) == ["DET", "NOUN", "VERB"]
    trained = train([*READINGS, ("sipak", "VERB")])
    updated = train([], [*SENTENCES, [("oh", "INTJ")]], init=trained)
    for model in (trained, trained.pruned(), updated):
        assert pickle.loads(pickle.dumps(model)).tag(UNSEEN_SENTENCE) == ["DET", "VERB", "VERB"]


def test_lexicon_readings_depend_on_casing(train):
    layer = train([*READINGS, ("bill", "NOUN"), ("Bill", "PROPN"), ("Ann", "PROPN")]).model.layer
    prior = layer.label_prior
    scores = prior.compute_scores(["bill", "Bill", "BILL", "ann"])
    listed = [set(np.array(layer.labels)[row == prior.listed_scores]) for row in scores]
    assert listed == [{"NOUN"}, {"NOUN", "PROPN"}, {"NOUN", "PROPN"}, {"PROPN"}]


def test_lexicon_that_contradicts_data_has_no_effect(train):
    readings = [(form, "AUX") for form, tag in READINGS if tag != "AUX"]
    with pytest.warns(UserWarning, match="lists the gold label for 0%"):
        trained = train([*readings, ("sipak", "AUX")])
    assert trained.tag(UNSEEN_SENTENCE) == ["DET", "NOUN", "VERB"]


def test_lexicon_does_not_penalize_tag_that_it_systematically_lacks(train):
    readings = [(form, "NOUN" if tag == "PROPN" else tag) for form, tag in READINGS]
    trained = train([*readings, ("Sipakias", "NOUN")])
    assert trained.tag(["Sipakias", "kelakes"]) == ["PROPN", "VERB"]


def test_lexicon_label_that_training_lacks_is_predicted(train):
    readings = [(noun, "NOUN+Sing") for noun in NOUNS] + [(verb, "VERB+Sing") for verb in VERBS]
    readings += [(noun + "es", "NOUN+Plur") for noun in NOUNS]
    sentences = [[reading] for reading in readings]
    trained = train([*readings, ("sipakes", "VERB+Plur")], sentences, label_parts="yes")
    assert trained.tag_many([["sipakes"], ["ripakes"]]) == [["VERB+Plur"], ["NOUN+Plur"]]


@pytest.mark.parametrize(
    ("readings", "options", "message"),
    [
        ([("dog", "NN")], {}, "no column has the training data's labels"),
        ([("dog", "NN")], {"header": "form\tpos"}, "the column pos has values such as 'NN'"),
        ([(form[:3], form, tag) for form, tag in READINGS], {}, "put the form first"),
        (READINGS, {"algorithm": "perceptron"}, "use -a crf"),
        ([("a", "B-X")], {"sentences": [[("a", "B-X"), ("b", "I-X"), ("c", "O")]]}, "mark spans"),
    ],
)
def test_lexicon_that_cannot_apply_is_rejected(train, readings, options, message):
    with pytest.raises(TaggerError, match=message):
        train(readings, **options)


def test_suffix_table_matches_witten_bell_interpolation():
    readings = [("bas", 0), ("cas", 0), ("das", 1), ("es", 1), ("fo", 2)]
    forms, class_ids = zip(*readings, strict=True)
    table = build_suffix_table(Column.from_texts(forms), np.array(class_ids))
    expected = np.full(3, 1 / 3)
    for suffix in ("", "s", "as"):
        counts = Counter(class_id for form, class_id in readings if form.endswith(suffix))
        pseudocount = len(counts) + 1
        expected = [counts[class_id] for class_id in range(3)] + pseudocount * expected
        expected /= counts.total() + pseudocount
    (log_probabilities,) = table.compute_log_probabilities(["xas"], 3)
    assert np.exp(log_probabilities) == pytest.approx(expected, abs=2e-4)


def test_stem_table_finds_parts_missing_from_longest_stem():
    forms = Column.from_texts(["portam", "portas", "portus", "rex"])
    table = build_stem_table(forms, np.array([0, 1, 2, 2]), np.eye(3, dtype=bool))
    missing_parts = table.find_missing_parts(["Portae", "portis", "rexit", "res"])
    assert missing_parts.astype(int).tolist() == [[0, 0, 1], [0, 0, 0], [1, 1, 0], [0, 0, 0]]


def test_commands_use_lexicon_for_tags_and_lemmas(run, run_json, tmp_path):
    sentences = list_sentences()
    sentences += [[("the", "the", "DET"), (verb + "i", verb[::-1], "VERB")] for verb in VERBS]
    readings = {(form, tag, lemma) for tokens in sentences for form, lemma, tag in tokens}
    write_sentences(tmp_path / "lexicon.tsv", [[*sorted(readings), ("sipak", "VERB", "fero")]], "")
    data = write_sentences(tmp_path / "train.tsv", sentences)
    arguments = data, "--label-column", "lemma,pos", "--lexicon", "lexicon.tsv", "--max-iter", 10

    result = run("train", *arguments, "-m", "model")
    output = run("tag", "-m", "model", "--text", stdin="the sipak\n").out
    summary = run_json("cv", *arguments, "--folds", 2)

    assert "column 1 for pos, column 2 for lemma" in result.err
    assert output.split() == ["the", "the", "DET", "sipak", "fero", "VERB"]
    assert summary["trials"][0]["layers"]["lemma"]["accuracy"] == 1
    assert "lexicon.tsv" in run("train", *arguments, "-m", "lexicon.tsv", fails=True).err
