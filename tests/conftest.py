"""Fixtures for all tests: the `tagger` command and the public corpora."""

import json
import os
from pathlib import Path

import pytest

# Child processes inherit these: warnings are errors there too, and BLAS starts no thread pool,
# as in the command itself.
os.environ["PYTHONWARNINGS"] = "error"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from support.commands import run_in_forked_process, run_in_new_interpreter  # noqa: E402


@pytest.fixture
def run(tmp_path):
    """Run `tagger ARGUMENTS` as a process in `tmp_path`, and check its exit status."""

    def run_tagger(*arguments, stdin=b"", fails=False, env=None):
        arguments = list(map(str, arguments))
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        if env:
            result = run_in_new_interpreter(arguments, stdin, tmp_path, env)
        else:
            result = run_in_forked_process(arguments, stdin, tmp_path)
        result.out = result.stdout.decode(errors="replace")
        result.err = result.stderr.decode(errors="replace")
        assert "Traceback" not in result.err, result.err
        assert "Warning: " not in result.err, result.err  # raised where it cannot propagate
        assert (result.returncode != 0) == fails, result.err
        return result

    return run_tagger


@pytest.fixture
def run_json(run):
    """Run `tagger ARGUMENTS --json`, and return the parsed output."""

    def run_and_parse(*arguments, **kwargs):
        return json.loads(run(*arguments, "--json", **kwargs).out)

    return run_and_parse


@pytest.fixture(scope="session")
def corpora():
    """The directory of public corpora."""
    if not os.environ.get("TAGGER_CORPORA"):
        pytest.skip("TAGGER_CORPORA does not name a directory of public corpora")
    return Path(os.environ["TAGGER_CORPORA"]).resolve()
