"""Matching a file's columns against a model's schema."""

import pytest
from support.tables import NER_HINTS, format_table

from tagger.errors import TaggerError


@pytest.mark.parametrize(
    "text, expected",
    [
        ("1\tNews\n\n1\tAnna\n2\tflew\n", "NEWS ANNA FLEW"),
        ("0 News\n\n0 Anna\n1 flew\n", "NEWS ANNA FLEW"),
        ("1\tO\n\n2\tO\n", "1 2"),
        ("s1\tAnna\ns1\tflew\ns2\tto\ns2\tOslo\n", "ANNA FLEW TO OSLO"),
        ("s1\tNews\n\ns2\tAnna\ns2\tflew\n", "NEWS ANNA FLEW"),
        ("B-PER\tAnna\n\nO\tflew\n", "ANNA FLEW"),
        ("NNP\tAnna\nVBD\tflew\nTO\tto\n", "ANNA FLEW TO"),
        ("id,token\n7,Anna\n", "PREDICTED ANNA"),
        ("Anna,B-PER\n", "ANNA"),
        ("1,000\n2,000\n", "1,000 2,000"),
    ],
)
def test_word_column_is_detected_among_ids_and_tags(tag_uppercase, text, expected):
    rows = [line.split("\t") for line in tag_uppercase(text).splitlines() if line]
    assert " ".join(row[-1].upper() for row in rows) == expected


def test_index_column_read_as_words_is_rejected(tag_uppercase):
    with pytest.raises(TaggerError, match="only token indices"):
        tag_uppercase("1\tO\n\n" + format_table("{i} {w}"))


def test_words_with_spaces_are_not_split(tag_uppercase, read_schema):
    schema = read_schema("học sinh\tN\nlà\tV\n")
    assert tag_uppercase("học sinh\nthủ đô\n", schema) == "học sinh\tHỌC SINH\nthủ đô\tTHỦ ĐÔ\n\n"


@pytest.mark.parametrize("pattern", ["{w} {l}", "{w} {p} {l}", "{w} {p} {c} {l}"])
@pytest.mark.parametrize(
    "text",
    ["Anna flew to Oslo.\n", "Anna flew home.\n", "Anna flew to Oslo .\n", "I saw a big red dog\n"],
)
def test_running_text_is_rejected(tag_uppercase, read_schema, pattern, text):
    schema = read_schema(format_table(pattern))._replace(hints=NER_HINTS)
    with pytest.raises(TaggerError, match="--text"):
        tag_uppercase(text, schema)
