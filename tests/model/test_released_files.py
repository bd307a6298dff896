"""Files that a release wrote still open, and give the same results."""

import json
import pickle
from pathlib import Path

import pytest

import tagger
from tagger.api.vectors import load_vectors

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
EXPECTED = json.loads((SAVED_DIRECTORY / "4edc601.json").read_text())


def assert_best_paths(trained, expected_paths):
    for sentence, expected_path in zip(EXPECTED["sentences"], expected_paths, strict=True):
        labels, score = expected_path
        best = trained.nbest(sentence, 1)[0]
        assert best.labels == labels
        assert best.score == pytest.approx(score, abs=1e-4)


def test_pickled_tagger_predicts_the_same():
    trained = pickle.loads((SAVED_DIRECTORY / "4edc601-tagger.pickle").read_bytes())
    assert_best_paths(trained, EXPECTED["tagger"])


def test_pickled_crf_predicts_the_same():
    crf = pickle.loads((SAVED_DIRECTORY / "4edc601-crf.pickle").read_bytes())
    features = [{"word": word, "title": word.istitle()} for word in EXPECTED["sentences"][0]]
    expected = [pytest.approx(token, abs=1e-5) for token in EXPECTED["crf"]]
    assert crf.predict_marginals_single(features) == expected


def test_converted_vector_file_gives_the_same_vectors():
    vectors = load_vectors(SAVED_DIRECTORY / "4edc601-vectors.npz")
    rows = vectors.find_rows(EXPECTED["sentences"][0])
    assert vectors.table[rows].tolist() == EXPECTED["vectors"]


def test_format_3_model_with_list_and_lookup_predicts_the_same():
    assert_best_paths(
        tagger.load(SAVED_DIRECTORY / "format-3-resources.model"), EXPECTED["resources"]
    )


def test_format_4_model_with_hidden_strings_predicts_the_same(run):
    text = "Zyxq's team dunno Omar. Wobbe's team won't help."
    model_path = SAVED_DIRECTORY / "format-4-hidden.model"
    actual = run("tag", "-m", model_path, "--text", "--scores", stdin=text).out
    assert actual == (SAVED_DIRECTORY / "format-4-hidden.out").read_text(encoding="utf-8")


def test_format_3_model_with_multiword_tokens_predicts_the_same(run):
    text = "Nora's team won't call Omar. Lena's team won't help."
    model_path = SAVED_DIRECTORY / "format-3-multiwords.model"
    actual = run("tag", "-m", model_path, "--text", stdin=text).out
    assert actual == (SAVED_DIRECTORY / "format-3-multiwords.out").read_text(encoding="utf-8")


def test_format_1_model_predicts_the_same():
    spans = tagger.load(SAVED_DIRECTORY / "format-1.model").spans(["Ann", "Lee", "left", "Łódź"])
    assert [span[:3] for span in spans] == [("PER", 0, 2), ("LOC", 3, 4)]
    assert [span.probability for span in spans] == pytest.approx([0.90112, 0.89632], abs=1e-5)


def test_format_2_model_with_a_learned_tokenizer_predicts_the_same(run):
    text = "Anna's friend (Dr. Lee) flew to Oslo. It rained!"
    model_path = SAVED_DIRECTORY / "format-2-text.model"
    actual = run("tag", "-m", model_path, "--text", stdin=text).out
    assert actual == (SAVED_DIRECTORY / "format-2-text.out").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name",
    ["format-1-ner", "format-1-hmm", "format-2-vectors", "format-2-char", "format-3-vectors"],
)
def test_models_that_cover_all_filters_give_the_same_labels_and_scores(name, run):
    model_path = SAVED_DIRECTORY / f"{name}.model"
    actual = run("tag", "-m", model_path, "--scores", SAVED_DIRECTORY / "words.txt").out
    expected = (SAVED_DIRECTORY / f"{name}.out").read_text(encoding="utf-8")
    for actual_line, expected_line in zip(actual.split("\n"), expected.split("\n"), strict=True):
        if expected_line.startswith("# score"):
            expected_score = float(expected_line.split()[-1])
            assert float(actual_line.split()[-1]) == pytest.approx(expected_score, abs=2e-3)
        else:
            assert actual_line == expected_line


def test_format_5_model_with_layers_and_shared_vectors_predicts_the_same(run):
    text = "The goat kicked stones. Dogs watched the river."
    actual = run("tag", "-m", SAVED_DIRECTORY / "format-5-layers.model", "--text", stdin=text).out
    assert actual == (SAVED_DIRECTORY / "format-5-layers.out").read_text(encoding="utf-8")
