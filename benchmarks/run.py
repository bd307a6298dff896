"""`make bench`: run the named suites, or all, and print Markdown. Keep the machine idle."""

import os
import platform
import sys
import tempfile
from importlib.metadata import version

from corpora import MissingCorpusError
from suites.registry import SUITE_NAMES, load_suite


def main(names):
    """Run the suites in `names`, or all suites, in a temporary directory."""
    if unknown_names := set(names) - set(SUITE_NAMES):
        sys.exit(f"no suite is called {unknown_names.pop()}; use {', '.join(SUITE_NAMES)}")
    suites = [(name, load_suite(name)) for name in names or SUITE_NAMES]
    libraries = [f"{name} {version(name)}" for name in ("numpy", "scipy", "python-crfsuite")]
    machine = [f"{os.cpu_count()} cores", platform.machine(), f"Python {platform.python_version()}"]
    print(", ".join(machine + libraries))
    os.environ.pop("PYTHONUNBUFFERED", None)  # it would cost the peers a write for each sentence
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name, run_suite in suites:
            try:
                run_suite()
            except MissingCorpusError as error:
                print(f"\nskipped the rest of {name}: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
