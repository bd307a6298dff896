"""Validating the template and the word vectors against the data, and fitting the template."""

import json
import re

import pytest
from oracles import linear

import tagger

ROWS = [("Anna", "N", "B-PER"), ("saw", "V", "O"), ("cats", "N", "O"), ("Oslo", "N", "B-LOC")]


def format_table(pattern="{i} {0}{s} {1} {2}", separator="\n"):
    sentences = (
        "".join(
            pattern.format(*row, i=index, s=sentence_id) + "\n" for index, row in enumerate(ROWS, 1)
        )
        for sentence_id in range(6)
    )
    return separator.join(sentences)


@pytest.mark.parametrize(
    "table",
    [
        format_table(),
        format_table(separator=""),
        "sentence,word,pos,tag\n" + format_table("s{s},{0},{1},{2}", ""),
    ],
    ids=["index", "index without blank lines", "sentence ID"],
)
def test_ambiguous_template_error_gives_working_options(run, tmp_path, table):
    (tmp_path / "data").write_text(table)
    (tmp_path / "template").write_text("U0:%x[0,1]\n")
    command = ("train", "data", "-t", "template", "-m", "model")
    word_option, pos_option = re.findall(r"--columns ([\d,]+)", run(*command, fails=True).err)
    for option, is_perfect in [(word_option, True), (pos_option, False)]:
        assert "read 6 sentences" in run(*command, "--columns", option).err
        scores = json.loads(run("eval", "-m", "model", "data", "--json").out)
        assert (scores["accuracy"] == 1) == is_perfect
        output = run("tag", "-m", "model", "data").out
        assert json.loads(run("eval", "--json", stdin=output).out)["accuracy"] == scores["accuracy"]


@pytest.mark.parametrize("command", ["cv", "check"])
def test_ambiguous_template_is_rejected_by_other_commands(run, tmp_path, command):
    (tmp_path / "template").write_text("U0:%x[0,1]\nU1:%x[0,2]\n")
    arguments = (command, "-", "-t", "template")
    assert "--columns 1,1,2;" in run(*arguments, stdin=format_table(), fails=True).err
    run(*arguments, "--columns", "1,1,2", stdin=format_table())


def test_template_is_ambiguous_only_after_renumbering(tmp_path):
    data = tmp_path / "data"
    template = tmp_path / "template"
    template.write_text("U0:%x[0,1]\n")
    data.write_text(format_table())
    with pytest.raises(tagger.TaggerError, match="line 1: column 1 is ambiguous"):
        tagger.train(tagger.read(data), template=template)
    assert tagger.train(data, template="ner").model.schema.inputs == (1,)
    data.write_text(format_table("{0} {1} {2}"))
    assert tagger.train(data, template=template).model.schema.inputs == (0, 1)


def test_vectors_must_match_a_training_word(tmp_path):
    words = [["Anna", "flew"]] * 4
    labels = [["B-PER", "O"]] * 4
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("hund 1 0 0\nkatze 0 1 0\nmaus 0 0 1\n")
    with pytest.raises(tagger.TaggerError, match="none of the 3 word vectors matches"):
        tagger.train(words, labels, vectors=vectors)
    vectors.write_text("anna 1 0 0\nkatze 0 1 0\nmaus 0 0 1\n")
    assert tagger.train(words, labels, vectors=vectors).tag(words[0]) == labels[0]


@pytest.mark.parametrize("id_pattern", ["{i}", "s{s}"])
def test_id_column_as_first_input_keeps_its_position_in_tagging(run, tmp_path, id_pattern):
    (tmp_path / "template").write_text("U0:%x[0,1]\n")
    table = format_table(id_pattern + " {0}{s} {1} {2}")
    run("train", "-", "-t", "template", "-m", "model", "--columns", "0,1,2", stdin=table)
    for text in (table, format_table(id_pattern + " {0}{s} {1}")):
        rows = map(str.split, filter(None, run("tag", "-m", "model", stdin=text).out.splitlines()))
        assert [row[-1] for row in rows] == [label for _, _, label in ROWS] * 6


def test_dictionary_holds_the_spans_that_occur_in_several_distinct_sentences():
    sentences = list(map(list, ["xab", "aby", "cd", "cd", "ef"]))
    labels = [["O", "B-W", "I-W"], ["B-W", "I-W", "O"], *[["B-W", "I-W"]] * 3]
    template = tagger.parse_template("U:%x[0,0|dictionary]")
    model = tagger.train(sentences, labels, template=template)
    assert model.template.resources == {"(dictionary)": "a b"}
    assert {key[0] for key in linear.extract_model_weights(model)} == {"U:B", "U:E", "U:O"}
    updated = tagger.train([list("efx"), list("efy")], [labels[1]] * 2, init=model)
    assert updated.template.resources == {"(dictionary)": "a b\ne f"}
