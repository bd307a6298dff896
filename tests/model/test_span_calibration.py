"""Every span is calibrated, unless the allowed labels force it."""

import json
from pathlib import Path

import pytest
from support.taggers import replace_layer_fields

import tagger
from tagger.model.confidence import Calibration

TRAINING_FILE = Path(__file__).parents[2] / "data/train.txt"
WORDS = ["Anna", "flew", "to", "Oslo", "."]


@pytest.fixture(scope="module")
def trained():
    """A model whose raw probabilities round to 1, and whose calibration maps every span to 0.5."""
    calibration = Calibration(temperature=0.01, span_weights=(0, 0, 0, 0))
    return replace_layer_fields(tagger.train(TRAINING_FILE), calibration=calibration)


def test_span_with_raw_probability_of_one_is_calibrated(trained):
    assert trained.marginals(WORDS)[3]["B-LOC"] == pytest.approx(1, abs=1e-13)
    assert [span.probability for span in trained.spans(WORDS)] == [0.5, 0.5]


def test_only_span_forced_by_allowed_labels_is_certain(trained, run, tmp_path):
    trained.save(tmp_path / "model")
    rows = "Anna B-PER\nflew O\nto _\nOslo _\n. _\n"
    options = ["--allowed-column", 1, "--marginals", "--format", "jsonl"]
    spans = json.loads(run("tag", "-m", "model", *options, stdin=rows).out)["spans"]
    assert [span["probability"] for span in spans] == [1, 0.5]
