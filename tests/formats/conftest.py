import itertools

import numpy as np
import pytest
from support.tables import NER_SCHEMA

from tagger.arrays.strings import StringArray
from tagger.formats.reading import read_batches, read_corpus
from tagger.formats.schema.input_schema import ReadOptions
from tagger.messages import capture_messages


@pytest.fixture
def write(tmp_path):
    """A function that writes text or bytes to a new file, and returns its path."""
    file_numbers = itertools.count()

    def write_file(content, name=None):
        path = tmp_path / (name or f"file{next(file_numbers)}.txt")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write_file


@pytest.fixture
def read_schema(write):
    """A function that reads text as a training file, and returns its schema."""
    return lambda text, **options: read_corpus(write(text), ReadOptions(**options))[1]


@pytest.fixture
def tag_uppercase(write):
    """A function that labels each word of a text with its upper case, and returns the output."""

    def tag_text(text, schema=NER_SCHEMA, with_probabilities=False, **options):
        output = b""
        for batch in read_batches(write(text), ReadOptions(**options), schema):
            words = batch.corpus.columns[0]
            extra_columns, fields = [], {}
            if with_probabilities:
                extra_columns = [StringArray.from_texts(["0.5"] * len(words.ids))]
                fields = {"probability": np.ones(len(batch.corpus.lengths))}
            labels = words.rename_values(map(str.upper, words.values))
            output += batch.render(labels, extra_columns, fields=fields)
        return output.decode()

    return tag_text


@pytest.fixture(autouse=True)
def messages():
    """The messages that the readers log during a test."""
    with capture_messages() as captured:
        yield captured
