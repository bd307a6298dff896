import pytest
from support.exports import ASTRAL_TEXT, CODE_POINT_SPANS, SPANS, TEXT

import tagger


@pytest.fixture(scope="package")
def model():
    """A tagger that finds the spans of `TEXT` and `ASTRAL_TEXT`."""
    return tagger.train([(TEXT, SPANS), (ASTRAL_TEXT, CODE_POINT_SPANS)] * 3)
