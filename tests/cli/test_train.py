"""`tagger train` as a process."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from oracles import samples

import tagger

ROOT = Path(__file__).parents[2]
DATA = "red A\nfox B\n\nowl B\nred A\n"
EXISTING_MODEL = b"\x89TAGGER\nthe old model"
WORDS = [f"w{index}" for index in range(3000)]


@pytest.fixture
def start_training(tmp_path):
    processes = []

    def start_process(*arguments, **options):
        process = subprocess.Popen(
            [sys.executable, "-m", "tagger", "train", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            stderr=subprocess.PIPE,
            **options,
        )
        processes.append(process)
        return process

    (tmp_path / "data").write_text(generate_training_text(2000))
    (tmp_path / "model").write_bytes(EXISTING_MODEL)
    yield start_process
    for process in processes:
        with process:  # closes the pipes, and waits
            process.kill()


def generate_training_text(sentence_count):
    sentences = samples.generate_sentences(0, sentence_count, 20, WORDS)
    label_names = ["O", *(f"{prefix}-{span_type}" for prefix in "BI" for span_type in "WXYZ")]
    return samples.format_columns(sentences, samples.generate_labels(0, sentences, label_names))


def test_train_reports_data_size_and_stop_reason_and_logs_each_iteration(run, tmp_path):
    (tmp_path / "dev").write_text(DATA)
    result = run(
        "train", "-m", "model", "--dev", "dev", "--log", "log", "--max-iter", 3, stdin=DATA
    )
    assert result.out == ""
    for phrase in ("2 sentences, 4 tokens", "iteration limit", "dev accuracy 100.00"):
        assert phrase in result.err
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [(line["iteration"], line["dev"]) for line in lines] == [(1, 1), (2, 1), (3, 1)]
    assert lines[0]["objective"] > lines[1]["objective"] > lines[2]["objective"]


def test_init_may_be_the_output_path(run, tmp_path):
    run("train", "-m", "model", stdin=DATA)
    run("train", "-m", "model", "--init", "model", stdin="emu C\nred A\n")
    assert tagger.load(tmp_path / "model").labels == ["A", "B", "C"]


def test_empty_input_writes_no_model(run, tmp_path):
    (tmp_path / "empty").touch()
    assert "empty" in run("train", "empty", "-m", "model", fails=True).err
    assert not (tmp_path / "model").exists()


def test_single_label_gives_a_model_and_a_warning(run, tmp_path):
    assert "only one label" in run("train", "-m", "model", stdin="red O\nfox O\n").err
    assert tagger.load(tmp_path / "model").tag(["owl"]) == ["O"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "missing/model"], "does not exist"),
        (["-m", "./data"], "is also an input"),
        (["-m", "model", "--log", "data"], "is also an input"),
        (["-m", "table", "-t", "template"], "is also an input"),
        (["-m", "model", "--log", "table", "-t", "template"], "is also an input"),
    ],
)
def test_invalid_output_path_is_rejected_before_training(run, tmp_path, arguments, message):
    files = {"data": DATA, "template": "U%x[0,0|lookup:table]\n", "table": "red colour\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    error = run("train", "data", *arguments, fails=True).err
    assert message in error
    assert error.count("\n") == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_failure_before_training_preserves_the_existing_log(run, tmp_path):
    (tmp_path / "log").write_text('{"iteration": 1}')
    assert "absent" in run("train", "absent", "-m", "model", "--log", "log", fails=True).err
    assert (tmp_path / "log").read_text() == '{"iteration": 1}'


def test_write_failure_preserves_the_existing_model(start_training, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the limit would truncate .pyc files too

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    process = start_training("data", "-m", "model", "-a", "hmm", preexec_fn=limit_file_size)
    error = process.communicate()[1].decode()
    assert process.returncode == 1
    assert error.splitlines()[-1].startswith("error: model: ")
    assert (tmp_path / "model").read_bytes() == EXISTING_MODEL
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "model"]


@pytest.mark.parametrize(
    ("signal_number", "options"),
    [
        (signal.SIGINT, ["-a", "perceptron"]),
        (signal.SIGINT, ["--tolerance", "0", "--l2", "1e-4"]),
        (signal.SIGTERM, ["-a", "perceptron"]),
        (signal.SIGHUP, ["-a", "perceptron"]),
    ],
)
def test_signal_preserves_the_existing_model_and_saves_a_checkpoint(
    start_training, tmp_path, signal_number, options
):
    process = start_training(
        "data",
        "-m",
        "model",
        "--log",
        "log",
        "--max-iter",
        "99999",
        *options,
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),
    )
    log = tmp_path / "log"
    while process.poll() is None and not (log.exists() and log.read_text()):
        time.sleep(0.002)
    process.send_signal(signal_number)
    error = process.communicate()[1].decode()
    assert process.returncode == 128 + signal_number
    assert "model.interrupted" in error
    assert (tmp_path / "model").read_bytes() == EXISTING_MODEL
    assert tagger.load(tmp_path / "model.interrupted").training["stopped"] == "it was interrupted"


@pytest.mark.parametrize("algorithm", ["crf", "perceptron", "hmm"])
def test_model_bytes_depend_only_on_the_data(run, tmp_path, algorithm):
    text = generate_training_text(4000)
    split_index = text.index("\n\n", len(text) // 3) + 2
    (tmp_path / "complete").write_text(text)
    (tmp_path / "head").write_text(text[:split_index])
    options = ["-a", algorithm]
    if algorithm != "hmm":
        options += ["--max-iter", 4 if algorithm == "crf" else 1]
    run("train", "complete", "-m", "first", "--threads", 1, *options, env={"PYTHONHASHSEED": "1"})
    arguments = ["head", "-", "-m", "second", "--threads", 3, *options]
    run("train", *arguments, stdin=text[split_index:], env={"PYTHONHASHSEED": "2"})
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
