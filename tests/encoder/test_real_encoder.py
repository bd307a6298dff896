"""The commands with a real pretrained encoder. The first run downloads 90 MB."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

import tagger
from tagger.cli.main import tagger as command_group

NAME = "sentence-transformers/all-MiniLM-L6-v2"
ROOT = Path(__file__).parents[2]
TRAIN_PATH, TEST_PATH = ROOT / "data" / "train.txt", ROOT / "data" / "test.txt"

pytestmark = pytest.mark.skipif(
    not os.environ.get("TAGGER_TEST_DOWNLOADS"), reason="TAGGER_TEST_DOWNLOADS is not set"
)


def invoke_command(*arguments):
    """Run a command in this process, which has imported torch already."""
    result = CliRunner().invoke(command_group, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_commands_work_with_a_real_encoder(transformers, run, tmp_path):
    model_path = tmp_path / "m"
    trained = tagger.train(TRAIN_PATH, encoder=NAME)
    trained.save(model_path)
    f1 = trained.evaluate(TEST_PATH).f1
    assert f1 > tagger.train(TRAIN_PATH).evaluate(TEST_PATH).f1 + 0.05

    result = run("eval", "-m", "m", TEST_PATH, "--json", env={"HF_HUB_OFFLINE": "1"})
    assert json.loads(result.out)["f1"] == f1
    assert result.err == ""

    tag = ["tag", "-m", model_path, TEST_PATH, "--marginals"]
    assert invoke_command(*tag, "--threads", 1) == invoke_command(*tag, "--threads", 3)
    assert invoke_command(*tag, "--least-sure", 2).count("\n\n") == 2
    explanation = invoke_command("explain", "-m", model_path, TEST_PATH, "--sentence", 1)
    assert "Uencoder:%h[0,0]" in explanation
    cv = ["cv", TEST_PATH, "--folds", 2, "--encoder", NAME, "-m", tmp_path / "best", "--json"]
    assert json.loads(invoke_command(*cv))["trials"][0]["f1"] > 0.4
    distill = ["distill", TEST_PATH, "--unlabelled", TRAIN_PATH, "--encoder", NAME]
    report = json.loads(invoke_command(*distill, "-m", tmp_path / "student", "--json"))
    assert report["student"]["score"] > report["gold_only"]["score"]
    assert tagger.load(tmp_path / "student").model.layer.template.encoder is None


def test_released_model_with_an_encoder_predicts_the_same(transformers):
    saved_directory = ROOT / "tests" / "saved"
    expected = json.loads((saved_directory / "format-5-encoder.json").read_text())
    trained = tagger.load(saved_directory / "format-5-encoder.model")
    best = trained.nbest(expected["words"], 1)[0]
    assert best.labels == expected["labels"]
    assert best.score == pytest.approx(expected["score"], rel=0.02)  # processors round differently
