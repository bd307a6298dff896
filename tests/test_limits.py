"""Detection of the memory limit, and rejection of n-best lists that exceed it."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import tagger
from tagger.cli import crf_test, tag
from tagger.lattice.lattice import Lattice
from tagger.lattice.nbest import find_nbest_paths
from tagger.lattice.packing import Packing
from tagger.limits import get_memory_limit

CRFPP_MODEL = str(Path(__file__).parent / "golden/crfpp/plain.model")
V1_LIMIT = "memory.limit_in_bytes"


@pytest.mark.parametrize(
    ("cgroups", "files"),
    [
        ("0::/a/b\n", {"a/b/memory.max": 500, "a/memory.max": 900}),
        ("0::/a/b/c\n", {"a/b/c/memory.max": "max", "a/memory.max": 500, "z/memory.max": 1}),
        ("0::/seen/from/the/host\n", {"memory.max": 500}),
        (
            "5:cpu:/z\n4:memory:/a/b:c\n0::/\n",
            {f"memory/a/b:c/{V1_LIMIT}": 500, f"memory/z/{V1_LIMIT}": 1},
        ),
        (
            "4:blkio,memory:/a/b\n",
            {f"memory/a/b/{V1_LIMIT}": 2**63 - 4096, f"memory/a/{V1_LIMIT}": 500},
        ),
        (None, {f"memory/{V1_LIMIT}": 500}),
    ],
)
def test_memory_limit_is_the_lowest_limit_of_the_enclosing_cgroups(tmp_path, cgroups, files):
    contents = {f"sys/fs/cgroup/{name}": f"{limit}\n" for name, limit in files.items()}
    if cgroups:
        contents["proc/self/cgroup"] = cgroups
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert get_memory_limit(tmp_path) == 500


def test_nbest_memory_check_counts_only_the_paths_that_exist(monkeypatch):
    monkeypatch.setattr("tagger.model.layer.get_memory_limit", lambda: 1 << 26)
    trained = tagger.load(CRFPP_MODEL)
    token = ("red", "JJ", "B-NP")
    with pytest.raises(tagger.TaggerError, match="10,000 paths for 4,000 tokens need about"):
        trained.nbest([token] * 4000, 10_000)
    nbest_lists = trained.nbest_many([[token]] * 200, 10_000)
    assert set(map(len, nbest_lists)) == {len(trained.labels)}


@pytest.mark.parametrize(("module", "option"), [(tag, "--nbest"), (crf_test, "-n")])
def test_nbest_memory_check_of_the_commands_includes_the_output(
    monkeypatch, tmp_path, module, option
):
    monkeypatch.setattr("tagger.model.layer.get_memory_limit", lambda: 100e6)
    (tmp_path / "long").write_text("".join(f"w{index} JJ B-NP\n" for index in range(1000)))
    arguments = ["-m", CRFPP_MODEL, option, "1000", str(tmp_path / "long")]
    with pytest.raises(tagger.TaggerError, match="long, line 1: 1,000 paths .* there is 100 MB"):
        CliRunner().invoke(module.command, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("length", "count", "expected_path_count"), [(1000, 300, 300), (2, 10_000, 9)]
)
def test_nbest_memory_is_a_few_bytes_per_path_token(length, count, expected_path_count):
    scores = np.random.default_rng(0).random((length, 3), np.float32)
    lattice = Lattice(Packing(np.array([length])), scores, np.zeros((1, 3, 3), np.float32))
    tracemalloc.start()
    actual_paths = find_nbest_paths(lattice, count)[0]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(np.unique(actual_paths, axis=0)) == expected_path_count
    assert peak_bytes < 6 * length * expected_path_count + 50_000
