"""Imports flow one way: between the parts of the package, and between its files."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "tagger"
BASE = {"arrays", "errors", "io", "messages", "limits", "parallel", "progress"}
DATA = {"corpus", "labels", "tokenization", "formats"}
MODEL = DATA | {"encoder", "features", "lattice", "weights", "model"}
TRAINING = MODEL | {"optimizers", "learners", "evaluation", "training"}
LIBRARY = TRAINING | {"tagging", "distributed", "compat", "api"}
# What each part may import besides itself and BASE.
ALLOWED = {
    **{part: set() for part in BASE},
    "corpus": set(),
    "encoder": {"corpus"},
    "labels": {"corpus"},
    "tokenization": {"corpus", "labels"},
    "formats": DATA,
    "features": {"corpus", "encoder"},
    "lattice": set(),
    "weights": {"features", "lattice"},
    "model": MODEL,
    "optimizers": {"features", "lattice", "weights"},
    "learners": {"features", "lattice", "weights", "optimizers"},
    "evaluation": DATA,
    "report": DATA | {"evaluation"},
    "clusters": DATA,
    "training": TRAINING,
    "tagging": MODEL,
    "distributed": TRAINING | {"tagging"},
    "compat": TRAINING | {"tagging"},
    "api": LIBRARY,
    "cli": LIBRARY | {"report", "clusters"},
    "__init__": LIBRARY,
    "__main__": {"cli"},
}
SOURCES = sorted(PACKAGE.rglob("*.py"))


def list_imports(path):
    """Yield the components of each imported name, including lazy and local imports."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def get_subpackage(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


@pytest.mark.parametrize("part", sorted(set(map(get_subpackage, SOURCES))))
def test_a_part_imports_only_those_below_it(part):
    allowed = BASE | ALLOWED[part] | {part, "__version__"}
    assert not [
        (path.name, name[1])
        for path in SOURCES
        if get_subpackage(path) == part
        for name in list_imports(path)
        if name[0] == "tagger" and name[1] not in allowed
    ]


def test_no_files_import_each_other_however_indirectly():
    def resolve_module_file(name):
        files = (PACKAGE.joinpath(*name[1:size]).with_suffix(".py") for size in (len(name), -1))
        package = PACKAGE.joinpath(*name[1:-1], "__init__.py")
        return next((path for path in files if path.exists()), package)

    graph = {
        path: {resolve_module_file(name) for name in list_imports(path) if name[0] == "tagger"}
        for path in SOURCES
    }
    del graph[PACKAGE / "__init__.py"]  # it imports nothing until a name is used
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)  # raises on a cycle


def test_only_the_command_line_knows_click_tqdm_and_itself():
    users = {
        get_subpackage(path)
        for path in SOURCES
        for name in list_imports(path)
        if name[0] in ("click", "tqdm") or name[:2] == ["tagger", "cli"]
    }
    assert users == {"cli", "__main__"}


def test_the_oracles_borrow_nothing():
    oracles = list((Path(__file__).parent / "oracles").glob("*.py"))
    assert oracles and "tagger" not in {name[0] for path in oracles for name in list_imports(path)}
