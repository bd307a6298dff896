"""Measuring processes of tagger and of python-crfsuite, and printing Markdown tables."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
BIN_DIRECTORY = Path(sys.executable).parent
_REPEAT_SECONDS = 4  # a short command is repeated for about this time
_MAX_REPEATS = 7


class Measurement(NamedTuple):
    """Holds the wall time and the peak memory of a process."""

    seconds: float
    megabytes: float  # peak resident memory

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.megabytes:.0f} MB"


def measure_command(*command, output=os.devnull, stdin_path=None, single_run=False):
    """Run `command` repeatedly, and return the median `Measurement`.

    `stdin_path` is a file to send through a pipe, and `output` receives standard output.
    """
    runs = [_run_once(command, output, stdin_path)]
    repeats = 1 if single_run else min(_MAX_REPEATS, int(_REPEAT_SECONDS / runs[0].seconds))
    runs += [_run_once(command, output, stdin_path) for _ in range(repeats - 1)]
    return sorted(runs)[len(runs) // 2]


def _run_once(command, output, stdin_path):
    with Path(output).open("wb") as stdout, tempfile.NamedTemporaryFile("r") as result_file:
        producer = (
            subprocess.Popen(["cat", stdin_path], stdout=subprocess.PIPE) if stdin_path else None
        )
        launcher = [
            sys.executable,
            "-S",
            BENCHMARK_DIRECTORY / "measure_process.py",
            result_file.name,
        ]
        process = subprocess.run(
            map(str, [*launcher, *command]),
            stdin=producer.stdout if producer else subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            check=False,
        )
        if process.returncode:
            sys.exit(f"failed: {' '.join(map(str, command))}\n{process.stderr.decode()}")
        if producer:
            producer.wait()
        return Measurement(*map(float, result_file.read().split()))


def measure_tagger(*arguments, **options):
    """Measure `tagger ARGUMENTS`."""
    return measure_command(BIN_DIRECTORY / "tagger", *arguments, **options)


def measure_peer_training(features, path, model, algorithm="lbfgs", objective="-inf", **parameters):
    """Measure python-crfsuite's training, which stops early if the loss reaches `objective`."""
    parameters = json.dumps({"feature.possible_transitions": True, **parameters})
    script = [sys.executable, BENCHMARK_DIRECTORY / "crfsuite_peer.py", "train"]
    return measure_command(*script, features, path, model, algorithm, parameters, objective)


def measure_peer_tagging(features, path, model, **options):
    """Measure python-crfsuite's tagging of `path`."""
    return measure_command(
        sys.executable,
        BENCHMARK_DIRECTORY / "crfsuite_peer.py",
        "tag",
        features,
        path,
        model,
        **options,
    )


def run_json_command(*arguments):
    """Run `tagger ARGUMENTS --json`, and parse its output."""
    command = [BIN_DIRECTORY / "tagger", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def read_log(log):
    """Parse a training log into one dict per iteration."""
    return list(map(json.loads, Path(log).read_text().splitlines()))


def compute_iteration_seconds(log):
    """Compute the median duration of an iteration in a training log."""
    times = [step["seconds"] for step in read_log(log)]
    durations = sorted(after - before for before, after in zip(times, times[1:], strict=False))
    return durations[len(durations) // 2]


def format_primary_metric(scores):
    """Format F1, or accuracy if the labels have no spans, as a percentage."""
    value = scores["accuracy"] if scores.get("f1") is None else scores["f1"]
    return f"{100 * value:.2f}"


def format_calibration_errors(scores):
    """Format the token and the span calibration error; a missing one is an empty string."""
    results = (scores["calibration"].get(level) for level in ("tokens", "spans"))
    return [f"{result['error']:.3f}" if result else "" for result in results]


def format_time_ratio(run, baseline):
    """Format the time of `run` as a multiple of the time of `baseline`."""
    return f"{run.seconds / baseline.seconds:.2f}"


def format_speedups(peer_runs, tagger_runs):
    """Format the speed-up of each of `tagger_runs` over the corresponding peer run."""
    pairs = zip(peer_runs, tagger_runs, strict=True)
    return [f"{peer_run.seconds / tagger_run.seconds:.0f}x" for peer_run, tagger_run in pairs]


def score_tagger(model, path):
    """Evaluate a tagger model on `path`, and format its primary metric."""
    return format_primary_metric(run_json_command("eval", "-m", model, path))


def score_peer(features, model, path):
    """Evaluate a python-crfsuite model on `path`, and format its primary metric."""
    measure_peer_tagging(features, path, model, output="peer.tagged", single_run=True)
    return format_primary_metric(run_json_command("eval", "peer.tagged"))


def format_file_size(path):
    """Format the size of `path` in megabytes."""
    return f"{Path(path).stat().st_size / 1e6:.3g} MB"


def print_table_header(title, *columns):
    """Print a heading and the header of a Markdown table."""
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*fields):
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, fields)) + " |", flush=True)


def print_comparison(work, peer_run, tagger_run, *extra_fields):
    """Print a row with both measurements and the speed-up."""
    print_row(
        work, peer_run, tagger_run, f"{peer_run.seconds / tagger_run.seconds:.1f}x", *extra_fields
    )


def print_comparison_header(title, *extra_fields):
    """Print the table header for `print_comparison` rows."""
    print_table_header(title, "work", "python-crfsuite", "tagger", "speed-up", *extra_fields)
