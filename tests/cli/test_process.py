"""Commands as processes: overwrite protection, signals and failing standard streams."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import run_in_forked_process

import tagger

ROOT = Path(__file__).parents[2]
CRFPP_DIRECTORY = ROOT / "tests/golden/crfpp"
DATA = "red A\nfox B\n\nowl B\nred A\n\nred A\n\nemu B\n"
# A command line starts with the name of an entry point of tagger.cli.main.
TRAINING_COMMANDS = {
    "train": "main train data -m new --max-iter 2",
    "cv": "main cv data -m new --folds 2 --max-iter 2",
    "crf_learn": "crf_learn template data new -m 2",
}
# The test runner may itself have been started with these signals ignored.
RESET_SIGNALS_CODE = """
import os, signal
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.SIG_DFL)
"""
ESCAPE_SEQUENCE = "\x1b]0;\x9b"
requires_dev_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    for name, text in {"data": DATA, "corpus": DATA, "template": "U:%x[0,0]\nB\n"}.items():
        (directory / name).write_text(text)
    tagger.train(directory / "data", max_iter=2).save(directory / "model")
    shutil.copy(CRFPP_DIRECTORY / "l1.model", directory / "crfpp")
    return directory


@pytest.fixture(autouse=True)
def copy_inputs(input_directory, tmp_path):
    shutil.copytree(input_directory, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def run_command(tmp_path):
    """Run `command_line` in a forked process after `setup_code`, and return (status, stderr)."""

    def run_forked(command_line, setup_code=""):
        program, *arguments = command_line.split()
        setup_code = RESET_SIGNALS_CODE + setup_code
        result = run_in_forked_process(arguments, b"", tmp_path, program, setup_code)
        return result.returncode, decode_stderr(result.stderr)

    return run_forked


@pytest.fixture
def start_interpreter(tmp_path):
    """Start `command_line`, which may have shell redirections, in a new interpreter.

    Unlike a forked process, this sets up the standard streams at start and flushes them at exit.
    """

    def start(command_line, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
        program, arguments = command_line.split(" ", 1)
        code = f"{RESET_SIGNALS_CODE}from tagger.cli.main import {program}\n{program}()"
        return subprocess.Popen(
            ["sh", "-c", f'exec "$0" -c "$1" {arguments}', sys.executable, code],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            stdout=stdout,
            stderr=stderr,
        )

    return start


def decode_stderr(data):
    """Decode `data`, and assert that it reports no Python exception."""
    stderr = data.decode()
    assert "Traceback" not in stderr, stderr
    assert "Exception" not in stderr, stderr
    return stderr


def wait_for_exit(process):
    """Return (exit status, stderr) of `process`."""
    _, stderr = process.communicate(timeout=60)
    return process.returncode, decode_stderr(stderr or b"")


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def build_signal_hook(signal_number):
    """Return setup code that raises `signal_number` twice while the command saves a file."""
    return f"os.fsync = lambda file: [signal.raise_signal({int(signal_number)}) for _ in range(2)]"


@pytest.mark.parametrize(
    "command_line",
    [
        "main train -m corpus data",
        "main cv -m corpus data",
        "main convert model corpus",
        "crf_learn template data corpus",
        "crf_learn -t template data other",
        "main train -m new --log corpus data",
        "main eval --html corpus data",
        "main cluster -o corpus data",
        "main tag -m model -o crfpp data",
        "crf_test -m crfpp -o model data",
    ],
)
def test_output_does_not_overwrite_a_file_of_another_type(run_command, tmp_path, command_line):
    (tmp_path / "other.txt").write_text(DATA)
    original_files = read_directory(tmp_path)
    status, stderr = run_command(command_line)
    assert status != 0
    assert "would be overwritten" in stderr
    assert stderr.count("\n") == 1
    assert read_directory(tmp_path) == original_files


@pytest.mark.parametrize(
    "command_line",
    [
        "main train -m new --log out data --max-iter 2",
        "main eval --html out -m model data",
        "main cluster -o out --vectors vectors",
        "main tag -m model -o out data",
    ],
)
def test_command_overwrites_its_previous_output(run_command, tmp_path, command_line):
    (tmp_path / "vectors").write_text("red 1 0\nfox 0 1\nowl 1 1\n")
    for _ in range(2):
        status, stderr = run_command(command_line)
        assert status == 0, stderr


def test_save_overwrites_only_models_and_empty_files(tmp_path):
    trained = tagger.load(tmp_path / "model")
    path = tmp_path / "out"
    native_bytes = (tmp_path / "model").read_bytes()
    replaceable = [b"", native_bytes[:3], native_bytes[:99], native_bytes + b"damage"]
    for name in ("l1.model", "l1.model.txt"):
        crfpp_bytes = (CRFPP_DIRECTORY / name).read_bytes()
        replaceable += [crfpp_bytes, crfpp_bytes[:40]]
    for content in replaceable:
        path.write_bytes(content)
        trained.save(path)
        assert path.read_bytes() == native_bytes
    for content in [DATA.encode(), b"version: 2\n", b"\x89PNG\r\n", "dog A".encode("utf-32-le")]:
        path.write_bytes(content)
        with pytest.raises(tagger.TaggerError, match="is not a model"):
            trained.save(path)
        assert path.read_bytes() == content


@pytest.mark.parametrize("name", TRAINING_COMMANDS)
@pytest.mark.parametrize("redirections", ["", "<&- >&- 2>&-"], ids=["broken pipe", "closed"])
def test_training_saves_the_model_if_its_streams_are_unwritable(
    start_interpreter, tmp_path, name, redirections
):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command_line = f"{TRAINING_COMMANDS[name]} {redirections}"
    process = start_interpreter(command_line, stdout=write_end, stderr=write_end)
    os.close(write_end)
    status, _ = wait_for_exit(process)
    assert status == 0
    assert tagger.load(tmp_path / "new").labels == ["A", "B"]


@requires_dev_full
@pytest.mark.parametrize("name", ["cv", "crf_learn"])
def test_training_reports_a_full_stdout_after_saving(start_interpreter, tmp_path, name):
    status, stderr = wait_for_exit(start_interpreter(f"{TRAINING_COMMANDS[name]} >/dev/full"))
    assert status != 0
    assert stderr.splitlines()[-1].startswith("error: standard output: No space")
    assert tagger.load(tmp_path / "new").labels == ["A", "B"]


@pytest.mark.parametrize(
    "redirection", [">&-", pytest.param(">/dev/full", marks=requires_dev_full)]
)
@pytest.mark.parametrize(
    "command_line", ["main tag -m model data", "main eval -m model data", "main -h"]
)
def test_unwritable_stdout_gives_one_error(start_interpreter, command_line, redirection):
    status, stderr = wait_for_exit(start_interpreter(f"{command_line} {redirection}"))
    assert status == 1
    assert stderr.startswith("error: standard output: ")
    assert stderr.count("\n") == 1


@requires_dev_full
def test_training_continues_if_its_log_is_unwritable(start_interpreter, tmp_path):
    process = start_interpreter(f"{TRAINING_COMMANDS['train']} --log /dev/full")
    status, stderr = wait_for_exit(process)
    assert status == 0
    assert stderr.count("/dev/full: No space") == 1
    assert tagger.load(tmp_path / "new").training["iterations"] == 2


@pytest.mark.parametrize(
    ("name", "signal_number"),
    [("train", signal.SIGINT), ("cv", signal.SIGHUP), ("crf_learn", signal.SIGTERM)],
)
def test_signal_during_save_preserves_the_trained_model(run_command, tmp_path, name, signal_number):
    original_names = set(read_directory(tmp_path))
    status, _ = run_command(TRAINING_COMMANDS[name], build_signal_hook(signal_number))
    assert status == 128 + signal_number
    assert set(read_directory(tmp_path)) == original_names | {"new"}
    assert tagger.load(tmp_path / "new").labels == ["A", "B"]


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_signal_leaves_no_temporary_file(run_command, tmp_path, signal_number):
    original_files = read_directory(tmp_path)
    status, _ = run_command("main tag -m model data -o new", build_signal_hook(signal_number))
    assert status == 128 + signal_number
    assert read_directory(tmp_path) == original_files


def test_sighup_stays_ignored_under_nohup(run_command):
    setup_code = "signal.signal(signal.SIGHUP, signal.SIG_IGN)\n" + build_signal_hook(signal.SIGHUP)
    status, _ = run_command("main tag -m model data -o new", setup_code)
    assert status == 0


def test_signal_terminates_threads_that_block_on_a_full_pipe(start_interpreter, tmp_path):
    (tmp_path / "large").write_text(f"{DATA}\n" * 100_000)
    with start_interpreter("main tag -m model large --threads 2") as process:
        process.stdout.read(1)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    "arguments",
    [
        ["eval", "--conlleval", "input"],
        ["eval", "--conlleval", "--latex", "input"],
        ["eval", "--errors", "--json", "input"],
        ["check", "input"],
        ["check", f"missing{ESCAPE_SEQUENCE}"],
        ["inspect", "model", f"extra{ESCAPE_SEQUENCE}"],
    ],
)
def test_control_characters_are_escaped_in_output(tmp_path, arguments):
    span_type = f"X{ESCAPE_SEQUENCE}"
    label = f"B-{span_type}"
    (tmp_path / "input").write_text(f"red {label} {label}\nfox O {label}\n", encoding="utf-8")
    result = run_in_forked_process(arguments, b"", tmp_path)
    output = (result.stdout + result.stderr).decode()
    assert "1b]0;" in output
    assert {"\x1b", "\x9b"}.isdisjoint(output)
    if "--json" in arguments:
        assert span_type in json.loads(output)["errors"][0]["predicted"][0]
