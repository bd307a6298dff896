"""Commands on raw text and on text records with spans."""

import itertools
import json
import textwrap
from pathlib import Path

import pytest

import tagger

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
TRAIN_PATH = DATA_DIRECTORY / "train.jsonl"
TEST_PATH = DATA_DIRECTORY / "test.jsonl"


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m"
    tagger.train(DATA_DIRECTORY / "train.txt", max_iter=20).save(path)
    return path


def parse_jsonl(text):
    return [json.loads(line) for line in text.splitlines()]


def test_check_counts_the_spans_of_a_doccano_export(run_json):
    report = run_json("check", TRAIN_PATH)
    span_count = sum(len(record["label"]) for record in parse_jsonl(TRAIN_PATH.read_text("utf-8")))
    assert (report["format"], report["spans"]) == ("doccano", span_count)


def test_train_tag_eval_explain_and_convert_accept_a_doccano_export(run, run_json):
    result = run("train", TRAIN_PATH, "-m", "m", "--dev", TEST_PATH, "--max-iter", 15)
    assert "never split" in result.err
    run("train", TRAIN_PATH, "-m", "baseline", "--tokenizer", "whitespace", "--max-iter", 15)
    scores = run_json("eval", "-m", "m", TEST_PATH, "--against-model", "baseline", "--html", "page")
    assert scores["f1"] > 0.6
    assert scores["comparison"]["difference"] > 0

    run("tag", "-m", "m", TEST_PATH, "-o", "out.jsonl")
    assert run_json("eval", "--gold", TEST_PATH, "out.jsonl")["f1"] == scores["f1"]
    assert "record 151" in run("explain", "-m", "m", TEST_PATH, "--sentence", 1).out

    run("convert", TEST_PATH, "gold", "--to", "brat")
    run("tag", "-m", "m", "gold", "-o", "tagged")
    assert run_json("eval", "--gold", "gold", "tagged")["f1"] == scores["f1"]


def test_hard_wrapped_paragraphs_are_tagged_like_unwrapped_ones(run, model_path, tmp_path):
    texts = [record["text"] for record in parse_jsonl(TEST_PATH.read_text("utf-8"))]
    paragraphs = [" ".join(batch) for batch in itertools.batched(texts, 3, strict=False)]
    wrapped = "\n\n".join(textwrap.fill(text, 60, break_on_hyphens=False) for text in paragraphs)
    (tmp_path / "wrapped").write_text(wrapped, "utf-8")
    (tmp_path / "crlf").write_bytes(wrapped.replace("\n", "\r\n").encode())
    command = ["tag", "-m", model_path]
    expected = run(*command, "--text", stdin="\n".join(paragraphs)).out
    assert run(*command, "--text", "wrapped", "crlf").out == 2 * expected
    assert run(*command, "--text", "--record", "paragraph", stdin=wrapped).out == expected
    assert run(*command, "--record", "file", stdin=wrapped).out == expected
    assert "--record paragraph" in run(*command, "--text", stdin=wrapped).err


@pytest.mark.parametrize(
    ("unit", "expected_texts"),
    [("line", ["a", "b", "c"]), ("paragraph", ["a\nb", "c"]), ("file", ["a\nb\n \nc\n"])],
)
def test_record_option_selects_the_unit_of_a_record(run, model_path, unit, expected_texts):
    options = ["--text", "--record", unit, "--format", "doccano"]
    output = run("tag", "-m", model_path, *options, stdin="a\nb\n \nc\n").out
    assert [record["text"] for record in parse_jsonl(output)] == expected_texts


def test_segmented_format_trains_a_word_segmenter(run, run_json, tmp_path):
    gold = "我们 喜欢 北京 大学\n他们 在 上海 学习 中文\n\n我们 学习\n" * 5
    (tmp_path / "gold").write_text(gold, "utf-8")
    run("train", "gold", "--input-format", "segmented", "-m", "m")
    raw_text = "他们喜欢中文。我们\n\n北 京大学\n"
    lines = run("tag", "-m", "m", stdin=raw_text).out.splitlines()
    assert lines[0].startswith("他们 喜欢 中文")
    assert lines[1:] == ["", "北 京 大学"]
    result = run("tag", "-m", "m", "--text", "--format", "segmented", stdin=raw_text)
    assert result.out.splitlines() == lines
    assert run_json("eval", "-m", "m", "gold")["spans"]["correct"] == 55
    assert run_json("eval", "-m", "m", "gold", "--text")["words"]["f1"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tag", "--nbest", 2], "--format jsonl"),
        (["tag", "--tokenizer", "learned"], "no learned"),
        (["eval", "--text", DATA_DIRECTORY / "test.txt"], "raw text"),
    ],
)
def test_unsupported_text_options_are_rejected(run, model_path, arguments, message):
    result = run(*arguments, "-m", model_path, stdin='{"text": "Anna left."}\n', fails=True)
    assert message in result.err


def test_tag_writes_the_records_before_an_invalid_one(run, model_path):
    result = run("tag", "-m", model_path, stdin='{"text": "Anna left."}\n{oops}\n', fails=True)
    assert json.loads(result.out)["label"] == [[0, 4, "PER"]]
    assert "line 2" in result.err
