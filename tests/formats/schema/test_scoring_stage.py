"""The gold and the predicted columns of several layers in a tagged file."""

import pytest

from tagger.errors import TaggerError
from tagger.formats.reading import read_tagged_files
from tagger.formats.schema.input_schema import ReadOptions

TAGGED = "a DT B-NP DT B-NP\nb NN I-NP NN I-NP\nc VB B-VP NN B-VP\n"
NESTED = "a B-X B-Y B-Y B-X\nb I-X O O I-X\nc O O O O\n"
NAMED = "word pos chunk predicted_pos predicted_chunk\n" + TAGGED
LEMMAS = "word lemma pos predicted_lemma\ndogs dog NOUN dog\nran run VERB ran\n"


@pytest.fixture
def read_layers(tmp_path):
    def read_text(text, **options):
        (tmp_path / "tagged.txt").write_text(text.replace(" ", "\t"))
        _, predictions, _ = read_tagged_files(tmp_path / "tagged.txt", ReadOptions(**options))
        return {name: " ".join(column.to_list()) for name, column in predictions.items()}

    return read_text


@pytest.mark.parametrize(
    ("text", "label_column", "expected"),
    [
        (TAGGED, None, {"column_1": "DT NN NN", "column_2": "B-NP I-NP B-VP"}),
        (TAGGED, "1,2", {"column_1": "DT NN NN", "column_2": "B-NP I-NP B-VP"}),
        (NESTED, None, {"column_1": "B-Y O O", "column_2": "B-X I-X O"}),
        (NAMED, None, {"pos": "DT NN NN", "chunk": "B-NP I-NP B-VP"}),
        (NAMED, "pos", {"": "DT NN NN"}),
        (LEMMAS, None, {"lemma": "dog ran"}),
        ("a a DT B-NP B-NP\nb b NN I-NP O\nc c VB B-VP B-VP\n", None, {"": "B-NP O B-VP"}),
    ],
)
def test_read_tagged_files_pairs_predictions_with_layers(read_layers, text, label_column, expected):
    assert read_layers(text, label_column=label_column) == expected


def test_read_tagged_files_rejects_an_untagged_file(read_layers):
    with pytest.raises(TaggerError, match="tag the file first"):
        read_layers("a DT B-NP\nb NN I-NP\n", label_column="1,2")
