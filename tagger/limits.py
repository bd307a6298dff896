"""Limits on input sizes, all far above normal use, and detection of the memory limit."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
lazy import resource

MAX_LABELS = 5000
LARGE_LABEL_COUNT = 64  # above this, the preset is `morph` and Adagrad prunes its lattices
MAX_COLUMNS = 10_000
MAX_LINE_BYTES = 1 << 20
MAX_RECORD_CHARACTERS = 1 << 24
MAX_SENTENCE_TOKENS = 1_000_000
MAX_TEMPLATE_OFFSET = 100
MAX_PRUNE_THRESHOLD, DEFAULT_PRUNE_THRESHOLD = 1, 0.15  # thresholds; see model/pruning.py
MAX_NBEST = 10_000
MAX_VECTOR_DIMENSIONS = 4096
DEFAULT_VECTOR_WORDS = 500_000  # the default number of words to read from a vector file


def get_memory_limit(root: Path = Path("/")) -> float:
    """Return the minimum of physical memory and the limits of the process and its cgroups."""
    limits = [float("inf")]
    if os.name == "posix":
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for path in _list_cgroup_limit_files(root):
        with suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(int(path.read_text()))
    return min(limit for limit in limits if limit > 0)


def _list_cgroup_limit_files(root: Path) -> Iterator[Path]:
    """Yield the memory limit files of the process's cgroup and its ancestors; see cgroups(7)."""
    groups: dict[str, str] = {}
    with suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), group)
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):  # v2, v1
        group_path = Path(groups.get(controller, "").lstrip("/"))
        for directory in (group_path, *group_path.parents):
            yield root / "sys/fs/cgroup" / controller / directory / name


def format_bytes(size: float) -> str:
    """Format a byte count in GB or MB."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
