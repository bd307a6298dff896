"""Saving and loading of model files, and the errors for invalid files."""

import pickle
import struct

import numpy as np
import pytest
from oracles import samples
from support.model_files import read_model_parts

import tagger
from tagger.errors import TaggerError
from tagger.model.serialization.container import encode_container

SENTENCES = samples.generate_sentences(0, 30, 6)
LABELS = samples.generate_labels(0, SENTENCES, ["O", "B-città", "I-città"])


@pytest.fixture(scope="module")
def model_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    template = tagger.parse_template("U%x[0,0]\nB")
    tagger.train(SENTENCES, LABELS, template=template, scheme="iob2").save(path)
    return path.read_bytes()


def get_load_error(data, directory):
    """Write `data` to a file in `directory`, and return the message with which `load` fails."""
    path = directory / "bad"
    path.write_bytes(data)
    with pytest.raises(TaggerError) as caught:
        tagger.load(path)
    message = str(caught.value)
    assert message.startswith(str(path))
    return message.removeprefix(str(directory))


@pytest.mark.parametrize("algorithm", ["crf", "perceptron", "ssvm", "mira", "memm", "hmm"])
def test_save_and_load_preserve_predictions_and_bytes(algorithm, tmp_path):
    trained = tagger.train(SENTENCES, LABELS, algorithm=algorithm)
    trained.save(tmp_path / "first")
    loaded = tagger.load(tmp_path / "first")
    assert loaded.nbest_many(SENTENCES, 3) == trained.nbest_many(SENTENCES, 3)
    assert loaded.model.layer.mark_known_words(["red", "blue"]).tolist() == [True, False]
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_load_rejects_a_truncated_file(model_bytes, tmp_path):
    for size in [*range(1, 40), *range(40, len(model_bytes), 97), len(model_bytes) - 1]:
        assert "cut short" in get_load_error(model_bytes[:size], tmp_path)


def test_load_detects_a_modified_or_appended_byte(model_bytes, tmp_path):
    for offset in [*range(64), *range(64, len(model_bytes), 7)]:
        corrupted = bytearray(model_bytes)
        corrupted[offset] ^= 4
        message = get_load_error(corrupted, tmp_path)
        if offset >= 32:  # the magic number, version and sizes have other messages
            assert "damaged" in message
    assert "damaged" in get_load_error(model_bytes + b"\n", tmp_path)


def test_load_rejects_a_newer_format_version(model_bytes, tmp_path):
    data = model_bytes[:8] + struct.pack("<I", 99) + model_bytes[12:]
    assert "newer format" in get_load_error(data, tmp_path)


@pytest.mark.parametrize(
    "data",
    [b"", b"red A\nfox B\n", pickle.dumps({"a": 1}), bytes(4000)],
    ids=["empty", "corpus", "pickle", "zeros"],
)
def test_load_rejects_a_file_that_is_not_a_model(data, tmp_path):
    assert "not a model" in get_load_error(data, tmp_path)


@pytest.mark.parametrize(
    ("key", "corrupt"),
    [
        ("labels", lambda labels: labels[1:]),
        ("calibration", lambda fields: {**fields, "temperature": -1}),
        ("calibration", lambda fields: {**fields, "temperature": 1e-300}),
        ("calibration", lambda fields: {**fields, "span_weights": [1]}),
        ("unary/counts", lambda counts: counts + 5000),
        ("labels", lambda labels: [labels[0]] * len(labels)),
        ("labels", lambda labels: [f"I-{index}" for index in range(len(labels))]),
        ("labels", lambda labels: ["\ud800", *labels[1:]]),
        ("history", lambda history: {**history, "options": 2}),
        ("unary/columns", lambda columns: columns.astype(np.uint64)),
        ("pairs/weights", lambda weights: np.full_like(weights, 3e38)),
        ("layout", lambda schema: {**schema, "width": 1e308}),
        ("unary/fingerprints", lambda fingerprints: fingerprints.astype(np.float32)),
        ("scheme", lambda _: "other"),
        ("unary/weights", lambda weights: weights * np.float32("nan")),
        ("unary/rows", lambda rows: rows + 1),
        ("unary/fingerprints", lambda fingerprints: fingerprints[::-1]),
    ],
)
def test_load_rejects_inconsistent_data_with_a_valid_checksum(key, corrupt, model_bytes, tmp_path):
    header, arrays = read_model_parts(model_bytes)
    section = arrays if key in arrays else header
    section[key] = corrupt(section[key])
    assert "damaged" in get_load_error(b"".join(encode_container(header, arrays)), tmp_path)
