"""`tagger tag`: output options, errors, and streaming through pipes."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from oracles import samples

import tagger

ROOT = Path(__file__).parents[2]
DATA = "Ann B-PER\nLee I-PER\nran O\n\nElm B-LOC\nRow I-LOC\n\n" * 20
TIMEOUT_SECONDS = 60


@pytest.fixture
def trained(tmp_path):
    """A Tagger trained on the file `data`, and saved as `model`."""
    (tmp_path / "data").write_text(DATA)
    trained = tagger.train(tmp_path / "data", template=tagger.parse_template("U0:%x[0,0]\nB"))
    trained.save(tmp_path / "model")
    return trained


@pytest.fixture
def start_coprocess(tmp_path):
    """Start `tagger tag -m model` on pipes. The process is killed after TIMEOUT_SECONDS."""
    running = []

    def start(*arguments):
        process = subprocess.Popen(
            [sys.executable, "-m", "tagger", "tag", "-m", "model", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        timer = threading.Timer(TIMEOUT_SECONDS, process.kill)
        timer.start()
        running.append((process, timer))
        return process

    yield start
    for process, timer in running:
        timer.cancel()
        with suppress(BrokenPipeError), process:  # closes the pipes, and waits
            process.kill()


def send_sentence(process, sentence):
    """Write `sentence` to `process`, and return the token rows of its response."""
    process.stdin.write(sentence)
    process.stdin.flush()
    rows = []
    for line in process.stdout:
        is_blank = not line.strip()
        if is_blank and rows:
            break
        if not is_blank and not line.startswith("-DOCSTART-"):
            rows.append(line)
    return "".join(rows)


def test_tag_appends_the_label_to_the_input_columns(run, trained, tmp_path):
    assert run("tag", "-m", "model", stdin="Elm\nRow\n\n").out == "Elm\tB-LOC\nRow\tI-LOC\n\n"
    run("tag", "-m", "model", "-o", "out", stdin="Ann O\nLee O\n\n")
    assert (tmp_path / "out").read_text() == "Ann\tO\tB-PER\nLee\tO\tI-PER\n\n"


def test_nbest_and_marginals_match_the_python_api(run, trained):
    output = run("tag", "-m", "model", "--nbest", 3, "--marginals", stdin="Ann\nRow\n\n").out
    blocks = output.strip().split("\n\n")
    marginals = trained.marginals(["Ann", "Row"])
    candidates = trained.nbest(["Ann", "Row"], 3)
    assert len(blocks) == len(candidates)
    for rank, candidate in enumerate(candidates):
        header, *rows = (line.split() for line in blocks[rank].split("\n"))
        assert header[:6] == ["#", "rank", "=", str(rank), "probability", "="]
        assert float(header[6]) == pytest.approx(candidate.probability, abs=1e-5)
        assert [row[1] for row in rows] == candidate.labels != ["B-PER", "I-LOC"]
        expected = [marginals[position][label] for position, label in enumerate(candidate.labels)]
        assert [float(row[2]) for row in rows] == pytest.approx(expected, abs=1e-5)


def test_jsonl_output_has_span_probabilities(run, trained):
    result = run("tag", "-m", "model", "--marginals", "--format", "jsonl", stdin="Ann\nLee\nran\n")
    [actual] = json.loads(result.out)["spans"]
    [expected] = trained.spans(["Ann", "Lee", "ran"])
    assert actual["probability"] == pytest.approx(expected.probability, abs=1e-4)


def test_allowed_column_constrains_the_labels(run, trained):
    command = ["tag", "-m", "model", "--allowed-column", 1]
    assert run(*command, stdin="Ann _\nLee I-LOC\n\n").out == "Ann\t_\tB-LOC\nLee\tI-LOC\tI-LOC\n\n"
    unsatisfiable = "ran _\n\nAnn O\nLee I-LOC\n"
    assert "line 3" in run(*command, stdin=unsatisfiable, fails=True).err


def test_invalid_model_or_input_preserves_the_existing_output(run, trained, tmp_path):
    (tmp_path / "out").write_text("old")
    (tmp_path / "truncated").write_bytes((tmp_path / "model").read_bytes()[:-9])
    for name, message in [("truncated", "cut short"), ("data", "not a model"), ("model", "line 2")]:
        assert message in run("tag", "-m", name, "-o", "out", stdin="a O\nb\n", fails=True).err
    assert "also an input" in run("tag", "-m", "model", "data", "-o", "data", fails=True).err
    assert (tmp_path / "out").read_text() == "old"
    assert (tmp_path / "data").read_text() == DATA


def test_coprocess_responds_to_each_sentence_before_reading_the_next(start_coprocess, trained):
    process = start_coprocess()
    assert send_sentence(process, "Elm\nRow\n\n") == "Elm\tB-LOC\nRow\tI-LOC\n"
    assert send_sentence(process, "ran\n\n") == "ran\tO\n"
    assert process.communicate() == ("", "")
    assert process.returncode == 0


def test_coprocess_echoes_an_initial_document_marker_immediately(start_coprocess, trained):
    process = start_coprocess()
    process.stdin.write("-DOCSTART- -X- O\n\n")
    process.stdin.flush()
    assert [process.stdout.readline() for _ in range(2)] == ["-DOCSTART- -X- O\n", "\n"]
    assert send_sentence(process, "Elm\nRow\n\n") == "Elm\tB-LOC\nRow\tI-LOC\n"


def test_coprocess_uses_the_same_document_context_as_a_batch(start_coprocess, tmp_path):
    sentences = [
        [token[:1] for token in sentence] for sentence in samples.generate_sentences(0, 30, 3)
    ]
    labels = samples.generate_labels(0, sentences, ["P", "Q", "R"])
    requests = []
    for index, sentence in enumerate(sentences):
        document_marker = "-DOCSTART- O\n\n" if index % 10 == 0 else ""
        requests.append(document_marker + samples.format_columns([sentence], [labels[index]]))
    (tmp_path / "data").write_text("".join(requests))
    template = tagger.parse_template("U0:%x[0,0|casing]/%x[0,0]\nU1:%x[0,0|earlier:1]")
    trained = tagger.train(tmp_path / "data", template=template)
    trained.save(tmp_path / "model")
    process = start_coprocess()
    responses = [send_sentence(process, request) for request in requests]
    actual = [[row.split()[-1] for row in response.splitlines()] for response in responses]
    assert actual == trained.tag_many(tagger.read(tmp_path / "data"))
    assert actual != trained.tag_many(sentences)


def test_broken_pipe_ends_tagging_without_a_message(start_coprocess, trained, tmp_path):
    (tmp_path / "large").write_text(DATA * 5000)
    process = start_coprocess("large")
    assert process.stdout.readline() == "Ann\tB-PER\tB-PER\n"
    process.stdout.close()
    assert process.stderr.read() == ""
    assert process.wait() >= 0


@pytest.mark.parametrize("options", [[], ["--marginals", "--nbest", 2, "--format", "jsonl"]])
def test_tag_imports_neither_scipy_nor_tqdm(run, trained, options):
    stderr = run("tag", "-m", "model", "data", *options, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    modules = {line.split("|")[-1].strip() for line in stderr.splitlines()}
    assert "numpy" in modules
    assert modules.isdisjoint({"scipy", "tqdm", "tagger.learners"})


def test_joined_label_is_written_back_to_its_conllu_fields(run, tmp_path):
    sentence = (
        "1\ta\t_\tNOUN\tncn+jco\tCase=Acc|Number=Sing\t0\t_\t_\t_\n"
        "2\tb\t_\tVERB\tpvg\t_\t0\t_\t_\t_\n"
        "\n"
    )
    (tmp_path / "gold.conllu").write_text(sentence * 3)
    run("train", "gold.conllu", "-m", "all.model", "--label-column", "UPOS+XPOS+FEATS")
    assert run("tag", "-m", "all.model", "gold.conllu").out == sentence * 3
