"""The suite `python`: the Python interfaces, compared with their peers."""

import subprocess
import sys

from corpora import prepare_columns
from measurement import BENCHMARK_DIRECTORY
from window_models import measure_peer_on_million_tokens


def run_python_suite():
    """Compare the Python interfaces, in a separate process."""
    million, _ = measure_peer_on_million_tokens()
    script = [sys.executable, BENCHMARK_DIRECTORY / "python_api.py"]
    subprocess.run([*script, million, *prepare_columns("Spanish")], check=True)
