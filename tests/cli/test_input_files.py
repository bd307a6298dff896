"""Commands on files in various encodings and formats. tests/formats covers the readers."""

import gzip
import json

import pytest

DATA = "red A\nfox B\n\nowl B\nred A\n"
TAGGED_DATA = "red\tA\tA\nfox\tB\tB\n\nowl\tB\tB\nred\tA\tA\n\n"


@pytest.fixture
def run_train(run, tmp_path):
    """Run `tagger train` with a word template, and return the bytes of the model file."""
    (tmp_path / "template").write_text("U0:%x[0,0]\nB\n")

    def train_model(*arguments, stdin=b"", model_path="m", env=None):
        options = ["-t", "template", "-m", model_path, "--l2", "0.01"]
        run("train", *options, *arguments, stdin=stdin, env=env)
        return (tmp_path / model_path).read_bytes()

    return train_model


def test_model_is_independent_of_encoding_line_endings_and_compression(run_train, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"red A\nfox B"))
    expected = run_train(stdin=DATA)
    assert run_train(stdin="\ufeff\n" + DATA.replace("\n", "\r\n") + "\n\n") == expected
    assert run_train("--encoding", "utf-16", stdin=DATA.encode("utf-16")) == expected
    assert run_train("a.gz", "-", stdin="owl B\nred A\n") == expected


def test_train_tag_and_eval_accept_csv_with_a_header(run, run_train):
    csv_text = "Word;Label\r\n" + DATA.replace(" ", ";").replace("\n\n", "\n;\n")
    run_train("--delimiter", ";", stdin=csv_text)
    result = run("tag", "-m", "m", "--delimiter", ";", stdin=csv_text)
    assert result.out == "Word\tLabel\tpredicted\n" + TAGGED_DATA
    assert run("tag", "-m", "m", stdin=csv_text).out == result.out
    assert "header" in result.err
    scores = json.loads(run("eval", "--json", stdin=result.out).out)
    assert (scores["tokens"], scores["accuracy"]) == (4, 1)


def test_non_ascii_labels_and_paths_work_in_an_ascii_locale(run, run_train, tmp_path):
    (tmp_path / "dép").mkdir()
    text = 'Łódź\tcittà\n京都\t地名\n;\t:\n"\t"\nNew York\tPlace name\n'
    environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run_train(stdin=text, model_path="dép/my m", env=environment)
    output = run("tag", "-m", "dép/my m", "--delimiter", "\\t", stdin=text, env=environment).out
    rows = [line.split("\t") for line in text.splitlines()]
    assert output == "".join(f"{word}\t{label}\t{label}\n" for word, label in rows) + "\n"


def test_tag_and_eval_use_the_conllu_label_column_of_the_model(run, run_train):
    rows = "# text = a b\n1\ta\ta\tX\t{}\t_\t0\troot\t_\t_\n2\tb\tb\tX\t{}\t_\t1\tdep\t_\t_\n\n"
    gold = rows.format("DT", "NN")
    run_train("--label-column", "XPOS", stdin=gold)
    assert run("tag", "-m", "m", stdin=rows.format("_", "_")).out == gold
    assert "-m" in run("eval", stdin=gold, fails=True).err
    assert json.loads(run("eval", "-m", "m", "--json", stdin=gold).out)["accuracy"] == 1


def test_tag_writes_raw_text_as_jsonl_with_offsets(run, run_train):
    run_train(stdin=DATA)
    output = run("tag", "-m", "m", "--text", "--format", "jsonl", stdin="red  fox\n").out
    assert json.loads(output) == {
        "tokens": ["red", "fox"],
        "labels": ["A", "B"],
        "offsets": [[0, 3], [5, 8]],
        "file": "standard input",
        "record": 1,
    }


@pytest.mark.parametrize(
    ("option", "value"), [("--encoding", "klingon"), ("--delimiter", "ab"), ("--columns", "x")]
)
def test_invalid_read_option_is_named_in_the_error(run, option, value):
    assert option in run("check", option, value, stdin=DATA, fails=True).err


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"id":1,"text":"Ann ran","label":[]}\n' * 2, "has a span"), ('[{"id": 1}]', "this is JSON")],
)
def test_train_rejects_json_without_labels(run, text, message):
    stderr = run("train", "-", "-m", "m", stdin=text, fails=True).err
    assert "line 1" in stderr
    assert message in stderr


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("-DOCSTART- -X- -X- O\n\nAnn _ _ B-PER\nran _ _ O\n\n", ["Ann", "ran"]),  # doccano
        ("Ann _ O I-PER\nran _ O O\n\n", ["Ann", "ran"]),  # INCEpTION's CoNLL 2003
        ('{"a":1} B-PER\nran O\n', ['{"a":1}', "ran"]),
    ],
)
def test_train_accepts_column_exports_of_annotation_tools(run, text, tokens):
    run("train", "-", "-m", "m", stdin=text)
    rows = [line.split("\t") for line in run("tag", "-m", "m", stdin=text).out.splitlines()]
    correct_tokens = [row[0] for row in rows if len(row) > 1 and row[-1] == row[-2]]
    assert correct_tokens == tokens
