"""`eval`, `explain` and `inspect` for several layers."""

import json

import pytest
from support.layered_data import HEADER, LAYER_NAMES, format_sentence, train_layered_model

# The second sentence has one wrong lemma, and one that is not annotated.
GOLD = (
    HEADER
    + format_sentence("dog", "bark")
    + format_sentence("frog", "talk").replace("\tfrog\t", "\ttoad\t").replace("\ttalk\t", "\t_\t")
)


@pytest.fixture
def layered_files(tmp_path):
    train_layered_model().save(tmp_path / "model")
    (tmp_path / "gold.tsv").write_text(GOLD)


@pytest.mark.usefixtures("layered_files")
def test_eval_scores_the_same_layers_from_a_model_a_file_and_a_pipe(run, run_json, tmp_path):
    summary = run_json("eval", "-m", "model", "gold.tsv", "--errors")
    lemmas = summary["layers"]["lemma"]
    assert (lemmas["accuracy"], lemmas["unseen"]["accuracy"]) == (5 / 6, 1 / 2)
    assert "labels" not in lemmas
    assert summary["layers"]["chunk"]["f1"] == 1
    assert [(error["layer"], error["gold"]) for error in summary["errors"]] == [("lemma", ["toad"])]

    tagged = run("tag", "-m", "model", "gold.tsv").out
    (tmp_path / "tagged.tsv").write_text(tagged)
    options = ["--label-column", ",".join(LAYER_NAMES)]
    from_file = run_json("eval", "--gold", "gold.tsv", "tagged.tsv", *options)
    from_pipe = run_json("eval", *options, stdin=tagged)
    assert from_file == from_pipe == run_json("eval", stdin=tagged)
    assert (from_pipe["mean"], from_pipe["fields"]) == (summary["mean"], summary["fields"])


@pytest.mark.usefixtures("layered_files")
def test_conlleval_requires_one_layer(run):
    arguments = ["eval", "-m", "model", "gold.tsv", "--conlleval"]
    assert "--layer with one of lemma, pos, chunk" in run(*arguments, fails=True).err
    assert "with 4 phrases; found: 4" in run(*arguments, "--layer", "chunk").out


@pytest.mark.usefixtures("layered_files")
def test_comparison_covers_each_layer(run):
    report = run("eval", "-m", "model", "--against-model", "model", "gold.tsv").out
    rows = [line.split() for line in report.splitlines()[-3:]]
    assert [(row[0], row[-2]) for row in rows] == [(name, "+0.00") for name in LAYER_NAMES]


@pytest.mark.usefixtures("layered_files")
def test_explain_and_inspect_cover_each_layer(run, run_json):
    output = run("explain", "-m", "model", "gold.tsv", "--sentence", 2, "--json").out
    lemmas, tags, chunks = map(json.loads, output.splitlines())
    assert [token["candidates"][0]["lemma"] for token in lemmas["tokens"]] == lemmas["labels"]
    assert (tags["layer"], tags["labels"]) == ("pos", ["DET", "NOUN", "VERB"])
    total = sum(token["chosen"]["here"] for token in chunks["tokens"])
    assert total == pytest.approx(chunks["score"], abs=1e-3)
    assert "script *s > *" in run("explain", "-m", "model", "gold.tsv", "--layer", "lemma").out

    layers = run_json("inspect", "model")["layers"]
    assert (layers["lemma"]["lemmatizer"]["forms"], layers["lemma"]["reads_layers"]) == (
        11,
        ["pos"],
    )
    report = run("inspect", "model", "--label", "NOUN").out
    assert [line for line in report.splitlines() if "==" in line] == ["== layer pos =="]


def test_explain_and_inspect_show_a_lexicon_that_crfpp_rejects(run, run_json, tmp_path):
    (tmp_path / "train.txt").write_text("dogs\tNOUN\nbark\tVERB\n\ncats\tNOUN\nmew\tVERB\n\n" * 5)
    (tmp_path / "lexicon.tsv").write_text("dogs\tNOUN\nbark\tVERB\nowls\tNOUN\n")
    (tmp_path / "words.template").write_text("U:%x[0,0]\nB\n")
    run("train", "train.txt", "-t", "words.template", "--lexicon", "lexicon.tsv", "-m", "model")
    assert run_json("inspect", "model")["lexicon"] == {"forms": 3}
    (token,) = run_json("explain", "-m", "model", stdin="owls\n")["tokens"]
    (lexicon,) = [part for part in token["parts"] if part["kind"] == "lexicon"]
    assert lexicon["chosen"] > lexicon["runner_up"]
    for path in (token["chosen"], token["runner_up"]):
        assert path["elsewhere"] == pytest.approx(0, abs=1e-4)
    assert "a lexicon" in run("convert", "model", "crfpp.model", fails=True).err
