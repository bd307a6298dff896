"""Reading lexicon files."""

import pytest

from tagger.errors import TaggerError
from tagger.formats.lexicon_file import read_lexicon

READINGS = [("saw", "VBD", "see"), ("saw", "NN", "saw"), ("word", "NN", "_")]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("saw\tVBD\tsee\r\nsaw\tNN\tsaw\r\n\r\nword\tNN\t\r\n", ["column 1", "column 2"]),
        ("# a comment\nsaw VBD see\nsaw NN saw\nword NN _", ["column 1", "column 2"]),
        ("\ufeffXPOS\tFORM\tLEMMA\nVBD\tsaw\tsee\nNN\tsaw\tsaw\nNN\tword\t_\n", ["XPOS", "LEMMA"]),
        ("saw\tVBD see\tNN saw\nword\tNN -\n", ["tag", "lemma"]),
        ("saw\tVBD\tsee\tNN\tsaw\nword\tNN\t-\n", ["tag", "lemma"]),
    ],
)
def test_read_lexicon_accepts_layout(tmp_path, text, names):
    path = tmp_path / "lexicon.tsv"
    path.write_bytes(text.encode())
    table = read_lexicon(path)
    columns = [column.to_list() for column in (table.forms, *table.columns.values())]
    assert list(zip(*columns, strict=True)) == READINGS
    assert list(table.columns) == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "has no entries"),
        ("saw\nword\n", "line 1: has only a form"),
        ("a\tX\nb\tX\nc\tX\tc\n", "line 3: has 3 columns, but 2 are expected"),
        ("form\ttag\ttag\na\tX\tY\n", "same name"),
    ],
)
def test_read_lexicon_rejects_malformed_file(tmp_path, text, message):
    path = tmp_path / "lexicon.tsv"
    path.write_text(text)
    with pytest.raises(TaggerError, match=message):
        read_lexicon(path)
