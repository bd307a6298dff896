"""Building a file or directory under a temporary name, and then moving it to its final path."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
lazy import shutil

from tagger.io.compression import get_compression_suffix
from tagger.io.files import PathLike, reserve_temporary_path


@contextmanager
def stage_output(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path whose file or directory replaces `path` if the block succeeds.

    The temporary path has the compression suffix of `path`, so that it can be read in the same way.
    """
    target = Path(path).resolve()
    with reserve_temporary_path(path, get_compression_suffix(path)) as staged:
        yield staged
        if target.exists():
            shutil.copymode(target, staged)
        if staged.is_dir() and target.is_dir():
            _replace_directory(staged, target)
        else:
            staged.replace(target)


def _replace_directory(staged: Path, target: Path) -> None:
    """Replace `target` in two renames, since one rename cannot replace a non-empty directory."""
    backup = target.with_name(f"{staged.name}.old")
    try:
        target.rename(backup)
        staged.rename(target)
    finally:
        if os.path.lexists(target):
            shutil.rmtree(backup, ignore_errors=True)
        else:
            backup.rename(target)
