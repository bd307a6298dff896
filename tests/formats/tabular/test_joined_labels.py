"""Labels that join several columns: escaping, training, tagging and scoring."""

import json
import random

import pytest

from tagger.formats.tabular.joined_labels import LabelJoiner

ROWS = [("Anna", "NNP", "PER"), ("flew", "VBD", "ACT"), ("to", "TO", "DIR"), ("Oslo", "NNP", "LOC")]
WORDS, POS_TAGS, CLASSES = zip(*ROWS, strict=True)
CONLLU_ROWS = [
    ("C++", "C++", "PROPN", "NNP+JKS"),
    ("+", "+", "SYM", "+"),
    ("\\", "\\", "SYM", "SW"),
    ("plus", "&plus;", "X", "A+&plus;"),
    ("ran", "run", "VERB", "VV+EP"),
]
CONLLU_SENTENCE = "".join(
    f"{index}\t" + "\t".join(row) + "\tA=b+c\t0\t_\t_\t_\n"
    for index, row in enumerate(CONLLU_ROWS, 1)
)


def format_table(pattern, header=""):
    sentence = "".join(pattern.format(*row, i=index) + "\n" for index, row in enumerate(ROWS, 1))
    return header + (sentence + "\n") * 4


# layout -> (text, value of --label-column)
TABLES = {
    "columns": (format_table("{0} {1} {2}"), "1+2"),
    "reversed": (format_table("{0} {1} {2}"), "2+1"),
    "indexed": (format_table("{i}\t{0}\t{1}\t{2}\tx"), "2+3"),
    "csv": (format_table("{0},{1},{2}", "word,pos,label\n"), "pos+label"),
    "sentence-rows": (("\t".join(map(" ".join, (WORDS, POS_TAGS, CLASSES))) + "\n") * 4, "1+2"),
    "word-tag": ((" ".join(map("|".join, ROWS)) + "\n") * 4, "1+2"),
    "jsonl": (
        (json.dumps({"tokens": WORDS, "pos": POS_TAGS, "labels": CLASSES}) + "\n") * 4,
        "pos+labels",
    ),
}


def get_accuracy(result):
    return json.loads(result.out)["accuracy"]


def test_split_inverts_join():
    rng = random.Random(0)
    fragments = ["+", "&", "amp;", "plus;", "&plus;", "\\", "a"]
    for _ in range(2000):
        count = rng.randint(1, 4)
        joiner = LabelJoiner(count, rng.randrange(count))
        values = ["".join(rng.choices(fragments, k=rng.randint(1, 4))) for _ in range(count)]
        assert joiner.split(joiner.join(values)) == values


@pytest.mark.parametrize(
    "names, values",
    [
        (("UPOS", "FEATS"), ["NOUN", "Case=Nom"]),
        (("XPOS", "FEATS"), ["NNG+JKS", "_"]),
        (("UPOS", "LEMMA"), ["PROPN", "C++"]),
        (("LEMMA", "UPOS"), ["\\&amp;", "SYM"]),
    ],
)
def test_unambiguous_values_are_not_escaped(names, values):
    assert LabelJoiner.for_columns((0, 1), names).join(values) == "+".join(values)


def test_join_uses_unescaped_label_of_saved_model():
    assert LabelJoiner(2, 1).join(["C++", "PROPN"], {"C+++PROPN"}) == "C+++PROPN"


@pytest.mark.parametrize("layout", TABLES)
def test_scoring_uses_all_label_columns(run, tmp_path, layout):
    text, label_column = TABLES[layout]
    (tmp_path / "gold").write_text(text)
    option = ("--label-column", label_column)
    run("train", "gold", "-m", "model", *option)
    assert get_accuracy(run("eval", "-m", "model", "gold", "--json")) == 1
    output = run("tag", "-m", "model", "gold").out
    assert get_accuracy(run("eval", "--gold", "gold", "--json", *option, stdin=output)) == 1
    assert get_accuracy(run("eval", "--gold", "gold", "gold", "--json", *option)) == 1
    if layout in ("word-tag", "jsonl"):
        assert output == text
    else:
        assert get_accuracy(run("eval", "--json", stdin=output)) == 1


def test_gold_labels_are_resolved_in_other_layouts(run):
    run("train", "-", "-m", "model", "--label-column", "1+2", stdin=TABLES["columns"][0])
    for pattern, expected in [("{0} {1}+{2}", 1), ("{0} {2} {1}", 1), ("{0} NNP {2} {1}+{2}", 0.5)]:
        result = run("eval", "-m", "model", "--json", stdin=format_table(pattern))
        assert get_accuracy(result) == expected
    result = run("eval", "-m", "model", stdin=format_table("{0} {2}"), fails=True)
    assert "--label-column" in result.err


@pytest.mark.parametrize("fields", ["LEMMA+UPOS", "LEMMA+XPOS+FEATS", "FEATS+UPOS+LEMMA"])
def test_tagging_preserves_conllu_values_with_plus(run, fields):
    text = (CONLLU_SENTENCE + "\n") * 4
    run("train", "-", "-m", "model", "--label-column", fields, "--label-parts", "yes", stdin=text)
    assert run("tag", "-m", "model", stdin=text).out == text
    assert get_accuracy(run("eval", "-m", "model", "--json", stdin=text)) == 1
    raw_text = " ".join(row[0] for row in CONLLU_ROWS)
    options = ("--text", "--format", "conllu", "--tokenizer", "whitespace")
    output = run("tag", "-m", "model", *options, stdin=raw_text).out
    lemmas = [line.split("\t")[2] for line in output.splitlines() if "\t" in line]
    assert lemmas == [row[1] for row in CONLLU_ROWS]
