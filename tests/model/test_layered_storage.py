"""Loading rejects a layered model whose header is inconsistent."""

from pathlib import Path

import pytest
from support.model_files import read_model_parts

from tagger.errors import TaggerError
from tagger.model.serialization.container import encode_container
from tagger.model.storage import load_model

MODEL_PATH = Path(__file__).parents[1] / "saved" / "format-5-layers.model"


@pytest.mark.parametrize(
    ("index", "changes"),
    [
        (0, {"sources": ["chunk"]}),  # a later layer
        (1, {"sources": []}),  # but its template reads column 1
        (1, {"name": "other"}),
        (1, {"inputs": 0}),
        (1, {"inputs": 2}),  # more than the schema has
        (2, {"kind": "other"}),
        (2, {"kind": "crf"}),
    ],
)
def test_inconsistent_layer_is_reported_as_damage(index, changes):
    header, arrays = read_model_parts(MODEL_PATH.read_bytes())
    assert load_model(b"".join(encode_container(header, arrays))).is_layered
    header["layers"][index] |= changes
    with pytest.raises(TaggerError, match="the model is damaged"):
        load_model(b"".join(encode_container(header, arrays)))
