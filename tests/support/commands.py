"""Run the `tagger` command in a child process.

Interpreter start-up and imports dominate a small command, so children are forked from a server
that has already imported the package. Each still has its own streams, signals and exit status.
"""

import importlib
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import tagger

ROOT = Path(__file__).parents[2]
TIMEOUT_SECONDS = 120

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        __name__,
        "scipy.sparse",
        "tqdm",
        "numpy.ma",
        "numpy.random",
        "threadpoolctl",
        *(
            module.name
            for module in pkgutil.walk_packages(tagger.__path__, "tagger.")
            if not module.name.startswith("tagger.encoder.")  # some import torch
        ),
    ]
)


def run_in_new_interpreter(arguments, stdin, directory, environment):
    """Run the command with extra environment variables, which only a new interpreter reads."""
    return subprocess.run(
        [sys.executable, "-m", "tagger", *arguments],
        input=stdin,
        capture_output=True,
        cwd=directory,
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
        timeout=TIMEOUT_SECONDS,
    )


def run_in_forked_process(arguments, stdin, directory, program="main", setup_code=""):
    """Run an entry point of `tagger.cli.main`, and return a `subprocess.CompletedProcess`.

    The child executes the Python source `setup_code` before it calls `program`.
    """
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        process = _context.Process(
            target=_run_child,
            args=(program, arguments, setup_code, stdin, directory, stdout.name, stderr.name),
        )
        process.start()
        process.join(TIMEOUT_SECONDS)
        exit_code = process.exitcode
        if exit_code is None:
            process.kill()
            raise subprocess.TimeoutExpired(arguments, TIMEOUT_SECONDS)
        process.close()
        return subprocess.CompletedProcess(arguments, exit_code, stdout.read(), stderr.read())


def _run_child(program, arguments, setup_code, stdin, directory, stdout_path, stderr_path):
    """Redirect the standard streams of the forked child, and call the entry point `program`."""
    os.chdir(directory)
    read_end, write_end = os.pipe()
    os.dup2(read_end, 0)
    os.dup2(os.open(stdout_path, os.O_WRONLY), 1)
    os.dup2(os.open(stderr_path, os.O_WRONLY), 2)
    sys.stdin.close()
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    threading.Thread(target=_write_input, args=(write_end, stdin), daemon=True).start()
    sys.argv = [program, *arguments]
    exec(setup_code, {})
    getattr(importlib.import_module("tagger.cli.main"), program)()


def _write_input(descriptor, data):
    with suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        pipe.write(data)
