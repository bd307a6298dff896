"""A small model file cannot make the loader allocate much memory."""

import tracemalloc

import numpy as np
import pytest
from support.model_files import read_model_parts

import tagger
from tagger.errors import TaggerError
from tagger.model.serialization import container
from tagger.model.storage import load_model, to_model_bytes

ARRAY_BYTES = 20_000_000


@pytest.fixture(scope="module")
def model():
    return tagger.train([["a", "b"], ["a", "c"]], [["X", "Y"], ["X", "Y"]], template="pos").model


def encode_with_large_array(model, name, monkeypatch):
    """Serialize `model` with the array `name` set to ARRAY_BYTES compressed zeros."""
    header, arrays = read_model_parts(to_model_bytes(model))
    arrays[name] = np.zeros(ARRAY_BYTES, np.uint8)
    with monkeypatch.context() as patch:
        patch.setattr(container, "_SMALL_ARRAY_BYTES", ARRAY_BYTES)
        patch.setattr(container, "_COMPRESSION_LEVEL", 1)
        return b"".join(container.encode_container(header, arrays, compress=True))


@pytest.mark.parametrize("name", ["unused", "resource/unused", "origin/unary/weights"])
def test_unused_array_is_not_decompressed(name, model, monkeypatch):
    data = encode_with_large_array(model, name, monkeypatch)
    tracemalloc.start()
    try:
        load_model(data)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < ARRAY_BYTES / 4


@pytest.mark.parametrize(
    "name", ["unary/names", "unary/name-lengths", "unary/weights", "unary/counts", "ends"]
)
def test_oversized_array_is_rejected_before_decompression(name, model, monkeypatch):
    data = encode_with_large_array(model, name, monkeypatch)
    tracemalloc.start()
    try:
        with pytest.raises(TaggerError, match="damaged"):
            load_model(data)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < ARRAY_BYTES / 4


def test_arrays_without_a_structural_bound_share_a_budget(model, monkeypatch):
    data = encode_with_large_array(model, "resource/(word frequencies)", monkeypatch)
    monkeypatch.setattr(container, "_BASE_BUDGET_BYTES", 1 << 20)
    with pytest.raises(TaggerError, match="damaged") as caught:
        load_model(data)
    assert str(caught.value.__cause__) == "inconsistent model"


def test_highly_compressible_array_is_written_so_that_it_can_be_read():
    blocks = container.encode_container({}, {"zeros": np.zeros(ARRAY_BYTES, np.uint8)}, True)
    assert len(read_model_parts(b"".join(blocks))[1]["zeros"]) == ARRAY_BYTES
