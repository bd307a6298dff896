"""Fixtures that run crf_learn and crf_test, and locate the outputs of CRF++."""

from pathlib import Path

import pytest
from click.testing import CliRunner
from support.commands import run_in_forked_process

from tagger.cli import crf_learn, crf_test

ROOT = Path(__file__).parents[3]


def _make_in_process_runner(command):
    def run_command(*arguments, stdin=b""):
        result = CliRunner().invoke(command, list(map(str, arguments)), stdin, None, False)
        assert result.exit_code == 0, result.output
        return result.stdout_bytes

    return run_command


@pytest.fixture
def golden_directory():
    return ROOT / "tests/golden/crfpp"


@pytest.fixture
def data_directory():
    return ROOT / "tests/golden/data"


@pytest.fixture
def run_crf_learn(tmp_path, monkeypatch):
    """Run crf_learn in `tmp_path`, and return its output or raise its TaggerError."""
    monkeypatch.chdir(tmp_path)
    return _make_in_process_runner(crf_learn.command)


@pytest.fixture
def run_crf_test(tmp_path, monkeypatch):
    """Run crf_test in `tmp_path`, and return its output or raise its TaggerError."""
    monkeypatch.chdir(tmp_path)
    return _make_in_process_runner(crf_test.command)


@pytest.fixture
def run_process(tmp_path):
    """Run the entry point of crf_learn or crf_test in a child process."""

    def run_command(program, *arguments, stdin=b""):
        return run_in_forked_process(list(map(str, arguments)), stdin, tmp_path, program)

    return run_command
