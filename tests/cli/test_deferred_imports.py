"""Deferral of numpy's unused subpackages, in a new interpreter."""

import subprocess
import sys

from support.commands import ROOT

IMPORT_CODE = """
import sys
from tagger.cli.deferred_imports import defer_numpy_subpackages

defer_numpy_subpackages()
import numpy as np, scipy.sparse

prefixes = ("numpy.f2py.", "numpy.polynomial.", "numpy.testing.")
print([name for name in sys.modules if name.startswith(prefixes)])
from numpy.testing import assert_array_equal

assert_array_equal(np.polynomial.Polynomial([1, 2])(np.arange(2)), [1, 3])
defer_numpy_subpackages()
print(np.testing.assert_array_equal is assert_array_equal)
"""


def test_deferred_subpackages_load_on_first_use_and_not_with_scipy():
    output = subprocess.check_output([sys.executable, "-c", IMPORT_CODE], cwd=ROOT, text=True)
    assert output == "[]\nTrue\n"


def test_train_command_does_not_import_the_deferred_subpackages(run):
    environment = {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = run("train", "-m", "model", stdin="red A\nfox B\n", env=environment).err
    assert "scipy.sparse" in imports
    assert "numpy.f2py." not in imports
    assert "numpy.testing." not in imports
