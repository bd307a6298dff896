"""`tagger eval -m`."""

from pathlib import Path

import pytest
from support.taggers import replace_layer_fields

import tagger

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "golden"
TEST_PATH = GOLDEN_DIRECTORY / "data/test.txt"


@pytest.fixture
def train_name_model(run, tmp_path):
    """Return a function that trains the model `m` on IOB2 names, with extra options."""
    (tmp_path / "train").write_text("Ann B-PER\nLee I-PER\nran O\n\nran O\nAnn B-PER\n\n" * 20)
    return lambda *options: run("train", "train", "-m", "m", *options)


def test_model_scores_equal_the_scores_of_its_output(run, run_json):
    run("train", GOLDEN_DIRECTORY / "data/train.txt", "-m", "m")
    direct = run_json("eval", "-m", "m", TEST_PATH)
    piped = run_json("eval", stdin=run("tag", "-m", "m", TEST_PATH).stdout)
    assert direct.keys() - piped.keys() == {"seen", "unseen", "calibration"}
    assert {key: direct[key] for key in piped} == piped
    token_bins = direct["calibration"]["tokens"]["bins"]
    span_bins = direct["calibration"]["spans"]["bins"]
    assert sum(item["answers"] for item in token_bins) == direct["tokens"]
    assert sum(item["answers"] for item in span_bins) == direct["spans"]["predicted"]
    correct_count = sum(item["answers"] * item["accuracy"] for item in span_bins)
    assert correct_count == pytest.approx(direct["spans"]["correct"])


def test_unseen_words_and_labels_are_scored_separately(run_json, train_name_model):
    train_name_model("-a", "perceptron")
    result = run_json("eval", "-m", "m", stdin="ran O\nfar ZZ\n")
    assert (result["accuracy"], result["labels"]["ZZ"]["recall"]) == (0.5, 0)
    assert [result[key]["accuracy"] for key in ("seen", "unseen")] == [1, 0]
    assert "calibration" not in result


def test_predictions_are_converted_to_the_gold_scheme(run, train_name_model):
    train_name_model()
    result = run("eval", "-m", "m", stdin="Ann B-PER\nLee E-PER\nran O\n")
    assert "converted the predicted labels to bioes" in result.err
    assert "100.00% of tokens" in result.out
    assert "calibration  expected error 0." in result.out


def test_crfpp_models_are_scored_and_compared(run, run_json, tmp_path):
    model_path = GOLDEN_DIRECTORY / "crfpp/plain.model"
    baseline_path = GOLDEN_DIRECTORY / "crfpp/l1.model"
    report = run("eval", "-m", model_path, TEST_PATH, "--conlleval", "--html", "page.html").stdout
    assert report == (GOLDEN_DIRECTORY / "conlleval/plain.tab.report").read_bytes()
    assert (tmp_path / "page.html").read_text().startswith("<!doctype html>")
    compared = run_json("eval", "-m", model_path, "--against-model", baseline_path, TEST_PATH)
    baseline = run_json("eval", GOLDEN_DIRECTORY / "crfpp/l1.default.out")
    assert compared["comparison"]["other_score"] == baseline["f1"]


@pytest.mark.parametrize("scheme", [None, "none"])
@pytest.mark.parametrize("strict", [False, True])
def test_python_and_the_command_give_the_same_scores(run_json, tmp_path, scheme, strict):
    trained = tagger.train(GOLDEN_DIRECTORY / "data/train.txt", scheme=scheme, max_iter=10)
    trained.save(tmp_path / "m")
    first_line, remainder = TEST_PATH.read_text("utf-8").split("\n", 1)
    boundary = " ".join(["-X-", *first_line.split()[1:]])
    (tmp_path / "test").write_text(f"{first_line}\n{boundary}\n{remainder}", "utf-8")
    options = ["--strict"] if strict else []
    printed = run_json("eval", "-m", "m", "test", *options)
    assert trained.evaluate(tmp_path / "test", strict=strict).to_json() == printed
    assert printed["f1"] > 0
    assert printed["tokens"] == trained.evaluate(TEST_PATH).tokens


def test_scores_do_not_depend_on_the_training_record():
    trained = tagger.load(GOLDEN_DIRECTORY / "crfpp/plain.model")
    without_record = replace_layer_fields(trained, training={})
    assert without_record.evaluate(TEST_PATH).to_json() == trained.evaluate(TEST_PATH).to_json()
