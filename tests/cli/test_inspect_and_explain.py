"""`tagger inspect` and `tagger explain`."""

from pathlib import Path

import pytest

import tagger

CRFPP_MODEL = Path(__file__).parents[1] / "golden/crfpp/plain.model"
CONTROL_CHARACTERS = {"\x1b", "\x9b"}


@pytest.fixture
def model_path(tmp_path):
    """A model whose words, labels and template contain control characters."""
    (tmp_path / "list").write_text("red\nowl\n")
    template_text = "U\x1b:%x[0,0]\nUc:%x[0,0|casing]\nUl:%x[0,0|list:list]\nB"
    template = tagger.parse_template(template_text, directory=tmp_path)
    sentences = [["red", "\x1b[2Jfox"], ["owl", "red"]]
    labels = [["A", "B\x9b"], ["B\x9b", "A"]]
    tagger.train(sentences, labels, template=template, l2=0.5).save(tmp_path / "m")
    return "m"


def test_inspect_prints_options_resources_and_escaped_features(run, model_path):
    output = run("inspect", model_path).out
    assert "l2=0.5" in output
    assert "list: 2 lines" in output
    assert "U\\x1b:\\x1b[2Jfox" in output
    assert CONTROL_CHARACTERS.isdisjoint(output)


def test_inspect_json_is_restricted_by_top_and_label(run_json, model_path):
    report = run_json("inspect", model_path, "--top", 1, "--label", "A")
    assert list(report["features"]) == ["A"]
    assert [entry["feature"] for entry in report["features"]["A"]["for"]] == ["U\x1b:red"]
    assert report["training"]["tokens"] == 4


def test_explain_marks_unknown_features_and_escapes_control_characters(run, model_path):
    output = run("explain", "-m", model_path, stdin="new\n\x1b[2Jfox\n").out
    assert "U\\x1b:new (unknown)" in output
    assert CONTROL_CHARACTERS.isdisjoint(output)


def test_explain_is_restricted_by_token_and_top(run, model_path):
    result = run("explain", "-m", model_path, "--text", "--token", 2, "--top", 1, stdin="owl red")
    assert "2 red" in result.out
    assert "1 owl" not in result.out
    assert "3 other feature(s)" in result.out


def test_explain_prints_nothing_for_empty_input(run, model_path):
    assert run("explain", "-m", model_path).out == ""


@pytest.mark.parametrize(
    ("option", "message"), [("--token", "no token 3"), ("--sentence", "no sentence 3")]
)
def test_explain_rejects_an_index_out_of_range(run, model_path, option, message):
    assert message in run("explain", "-m", model_path, option, 3, stdin="red\n", fails=True).err


def test_explain_uses_document_context_across_batches(run_json, model_path, tmp_path):
    padding = ("x" * 200 + "\n\n") * 1000
    (tmp_path / "input").write_text(f"-DOCSTART-\n\nred\n\n{padding}Red\n\n-DOCSTART-\n\nRed\n")
    for sentence_number, expected in ((1002, "Uc:lower"), (1003, "Uc:none")):
        explanation = run_json("explain", "-m", model_path, "input", "--sentence", sentence_number)
        assert explanation["tokens"][0]["parts"][1]["feature"] == expected


def test_inspect_and_explain_accept_a_crfpp_model(run, run_json):
    assert "likely transitions" in run("inspect", CRFPP_MODEL).out
    loaded = tagger.load(CRFPP_MODEL)
    tokens = [(word, "NN", "NN")[: loaded.template.column_count] for word in ("the", "dog")]
    explanation = run_json("explain", "-m", CRFPP_MODEL, stdin="\n".join(map(" ".join, tokens)))
    total = sum(entry["chosen"] for token in explanation["tokens"] for entry in token["parts"])
    assert total == pytest.approx(loaded.nbest(tokens, 1)[0].score, abs=1e-4)
