"""Side effects of the package, and the examples of docs/python.md, each in a new interpreter."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run_python(code, directory=ROOT):
    """Run `code` in a new interpreter, and return its standard output."""
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{code}"
    return subprocess.check_output([sys.executable, "-c", code], cwd=directory, text=True)


def test_import_loads_no_dependency():
    output = run_python("import tagger; print({'numpy', 'scipy', 'click'} & set(sys.modules))")
    assert output == "set()\n"


def test_train_and_evaluate_change_no_global_state_and_print_nothing():
    code = """
import gc, logging, os, random, signal, threading, warnings
import numpy as np, scipy.sparse, threadpoolctl
def get_global_state():
    return repr([dict(os.environ), np.geterr(), np.random.get_state(), random.getstate(),
        warnings.filters, logging.root.handlers, signal.getsignal(signal.SIGINT), gc.isenabled(),
        sys.getswitchinterval(), threading.active_count(), threadpoolctl.threadpool_info()])
initial_state = get_global_state()
from tagger import *
train("data/train.txt", max_iter=3).evaluate("data/test.txt")
print(get_global_state() == initial_state)
"""
    assert run_python(code) == "True\n"


def test_manual_examples_run(tmp_path):
    pytest.importorskip("sklearn")
    (tmp_path / "data").symlink_to(ROOT / "data")
    manual = (ROOT / "docs/python.md").read_text("utf-8")
    code_blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    output = run_python("\n".join(code_blocks), tmp_path)
    assert output.startswith("['B-PER', 'O', 'O', 'B-LOC', 'O']")
