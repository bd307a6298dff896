"""Writing predicted labels in the format of the input."""

import numpy as np
import pytest
from support.tables import NER_SCHEMA

from tagger.corpus.column import Column
from tagger.formats.reading import read_batches
from tagger.formats.schema.input_schema import ReadOptions


@pytest.mark.parametrize(
    "training_text, text, expected",
    [
        ("a/X b/Y c/X\n", " a/_  b/_ c/_\r\n\n# x = y\nd/_\n", " a/A  b/B c/C\r\n\n# x = y\nd/D\n"),
        ("a_X b_Y c_X\n", "a b c\nd\n", "a_A b_B c_C\nd_D\n"),
        ("a/X b/Y c/X\n", "a\nb\n", "a\tA\nb\tB\n\n"),
        ("a b c\tX Y X\n", "a b c\tX Y X\n", "a b c\tX Y X\tA B C\n"),
        ("a b c\tX Y X\n", "a b c\nd\n", "a b c\tA B C\nd\tD\n"),
        (
            "a X\n",
            "tokens,id\n\"['a', 'b']\",7\n",
            "tokens,id,predicted\n\"['a', 'b']\",7,\"['A', 'B']\"\n",
        ),
        (
            "a X\n",
            '{"id": 7, "tokens": ["é"]}\n{"tokens": []}',
            '{"id": 7, "tokens": ["é"], "labels": ["É"]}\n{"tokens": [], "labels": []}\n',
        ),
        ('{"words": ["a"], "ner": ["X"]}', '{"words": ["b"]}', '{"words": ["b"], "ner": ["B"]}\n'),
    ],
)
def test_output_has_the_format_of_the_input(
    tag_uppercase, read_schema, training_text, text, expected
):
    assert tag_uppercase(text, read_schema(training_text)) == expected


@pytest.mark.parametrize(
    "template",
    [
        "# id = 1\r\na  {}  x \r\n\r\n\r\n-DOCSTART-\nb\t{} y\n\n",
        "word\ttag\tnote\na\t {} \t\nb\t{}\tz\n\n",
        " a/{}  \n\n# x = y\nb/{}\n",
    ],
)
def test_in_place_output_changes_only_the_labels(write, template):
    path = write(template.format("O", "B-PER"))
    options = ReadOptions(label_column=1, format="word-tag" if "/" in template else None)
    (batch,) = read_batches(path, options, NER_SCHEMA)
    output = batch.render(Column.from_texts(["S-LOC", "O"]), in_place=True)
    assert output.decode() == template.format("S-LOC", "O")


def test_conllu_tagging_is_idempotent(tag_uppercase):
    first_output = tag_uppercase(
        "# sent_id = 1\n1\ta|b\t_\t_\t_\t_\t0\t_\t_\tX=1\n\n", with_probabilities=True
    )
    assert first_output.endswith(
        "# probability = 1\n1\ta|b\t_\t_\t_\t_\t0\t_\t_\tX=1|Label=A\\pB|Prob=0.5\n\n"
    )
    assert tag_uppercase(first_output, with_probabilities=True) == first_output
    assert "rob" not in tag_uppercase(first_output)


def test_conllu_nbest_sentences_have_unique_ids(write):
    text = "# newdoc\n# newpar\n# sent_id = s\n1\ta\t_\t_\t_\t_\t0\t_\t_\t_\n\n"
    (batch,) = read_batches(write(text), ReadOptions(), NER_SCHEMA)
    output = batch.repeat_sentences([2]).render(
        Column.from_texts("XY"), fields={"rank": np.arange(2)}
    )
    comments = [line for line in output.decode().splitlines() if line.startswith("#")]
    first_comments = ["# newdoc", "# newpar", "# sent_id = s", "# rank = 0"]
    assert comments == [*first_comments, "# sent_id = s-rank1", "# rank = 1"]


def test_conllu_plus_label_is_written_to_its_declared_column(tag_uppercase, read_schema):
    schema = read_schema("1\ta\t_\tX\t_\t_\t0\t_\t_\t_\n")
    text = "# global.columns = UPOS ID FORM\n_\t1-2\tab\n{}\t1\ta\n{}\t2\tb\n\n"
    assert tag_uppercase(text.format("_", "_"), schema) == text.format("A", "B")
