"""The registry of suites. The suite NAME is the function `run_NAME_suite` in suites/NAME.py."""

from importlib import import_module

# In the order in which `make bench` runs them.
SUITE_NAMES = (
    "training",
    "tagging",
    "accuracy",
    "vectors",
    "spacy",
    "encoder",
    "distill",
    "noisy",
    "transformer",
    "classes",
    "learners",
    "sparsity",
    "crfpp",
    "python",
    "calls",
    "sequences",
    "labels",
    "treebanks",
    "text",
    "words",
    "layers",
    "lemmas",
    "nested",
    "growth",
    "scale",
    "labelling",
    "cluster",
)


def load_suite(name):
    """Import the module of the suite `name`, and return the function that runs the suite."""
    return getattr(import_module(f"suites.{name}"), f"run_{name}_suite")
