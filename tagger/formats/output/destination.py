"""Opening the output of `tag`, `convert` and `Dataset.write` without destroying existing data.

An output is never part of an input. It replaces an existing file or directory only if that is
empty, has the same content, or is the unmodified output of an earlier run with the same origin.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tagger.errors import TaggerError
from tagger.io.compression import open_compressor
from tagger.io.files import (
    PathLike,
    check_writable,
    create_directory_atomic,
    is_pipe,
    open_output_stream,
)
lazy from tagger.io.atomic import stage_output
lazy from tagger.io.provenance import (
    Provenance,
    compute_content_digest,
    compute_origin_digest,
    read_provenance,
    write_provenance,
)

_BRAT_SUFFIXES = (".txt", ".ann")

type PathComparison = Callable[[Path, Path], bool]  # of the existing output and the new one


class RerunPolicy(NamedTuple):
    """How to recognize an existing output as that of an earlier run."""

    origin: str  # equal for runs that may replace each other's outputs
    # Consulted if the two runs named different formats, one of which may be the default.
    has_same_format: PathComparison | None = None
    # Consulted instead of the provenance, if the file system cannot store that.
    is_earlier_output: PathComparison | None = None


def describe_origin(command: str, inputs: Iterable[PathLike]) -> str:
    """Return a `RerunPolicy.origin` that is equal for runs of `command` on the same paths."""
    paths = {"-" if is_pipe(path) else os.path.realpath(path) for path in inputs}
    return "\0".join([command, *sorted(paths)])


def open_destination(
    path: PathLike, inputs: Iterable[PathLike], format_name: str | None, policy: RerunPolicy
) -> AbstractContextManager[Any]:
    """Validate the output `path` at once, and return a context manager for its binary stream.

    `path` is "-", a device, a file that is compressed according to its suffix or, if `format_name`
    is "brat", a directory, whose temporary path is yielded instead of a stream. Whether an
    existing output may be replaced is decided on exit.
    """
    inputs = list(inputs)
    is_directory = format_name == "brat"
    if path == "-":
        if is_directory:
            raise TaggerError("brat's files go into a directory; name a new one as the output")
        return open_output_stream(path)
    _check_outside_brat_inputs(path, inputs, is_directory)
    if is_directory:
        _check_directory_writable(path, inputs)
    else:
        check_writable(path, _expand_inputs(inputs))
        if is_pipe(path):
            return _open_device(path)
    return _open_staged(path, format_name, policy)


@contextmanager
def _open_device(path: PathLike) -> Iterator[Any]:
    with open_output_stream(path) as device, open_compressor(device, path) as stream:
        yield stream


@contextmanager
def _open_staged(path: PathLike, format_name: str | None, policy: RerunPolicy) -> Iterator[Any]:
    with stage_output(path) as staged:
        if format_name == "brat":
            with create_directory_atomic(staged) as directory:
                yield directory
        else:
            with staged.open("xb") as file:
                with open_compressor(file, path) as stream:
                    yield stream
                file.flush()
                os.fsync(file.fileno())
        provenance = Provenance(
            compute_origin_digest(policy.origin),
            format_name or "default",
            str(compute_content_digest(staged)),
        )
        has_attributes = write_provenance(staged, provenance)
        if not _is_replaceable(Path(path), staged, provenance, policy, has_attributes):
            raise TaggerError(
                f"{path}: is not an unmodified earlier output of this command in the same format,"
                " and would be overwritten; choose another name, or delete it first"
            )


def _is_replaceable(
    existing: Path, staged: Path, provenance: Provenance, policy: RerunPolicy, has_attributes: bool
) -> bool:
    if _is_missing_or_empty(existing):
        return True
    content_digest = compute_content_digest(existing)
    if content_digest == provenance.content_digest:
        return True
    if not has_attributes:
        return policy.is_earlier_output is not None and policy.is_earlier_output(existing, staged)
    recorded = read_provenance(existing)
    if recorded is None or recorded.content_digest != content_digest:
        return False
    if recorded.origin_digest != provenance.origin_digest:
        return False
    if recorded.format_name == provenance.format_name:
        return True
    return policy.has_same_format is not None and policy.has_same_format(existing, staged)


def _is_missing_or_empty(path: Path) -> bool:
    if path.is_dir():
        return not any(path.iterdir())
    return not path.exists() or path.stat().st_size == 0


def _expand_inputs(inputs: Iterable[PathLike]) -> Iterator[PathLike]:
    """Yield `inputs`, and the files that brat's reader opens for them."""
    for path in inputs:
        yield path
        if os.fspath(path).endswith(".ann"):
            yield Path(path).with_suffix(".txt")
        for directory, _, names in os.walk(path):
            yield from (Path(directory, name) for name in names if name.endswith(_BRAT_SUFFIXES))


def _check_outside_brat_inputs(path: PathLike, inputs: list[PathLike], is_directory: bool) -> None:
    """Reject an output that is, or would become, a document of an input directory."""
    target = Path(path).resolve()
    if not (is_directory or target.suffix in _BRAT_SUFFIXES):
        return
    for source in inputs:
        if source != "-" and Path(source).resolve() in target.parents:
            raise TaggerError(
                f"{path}: is inside the directory {source}, so it is also an input and would be"
                " overwritten; choose a name outside that directory"
            )


def _check_directory_writable(path: PathLike, inputs: list[PathLike]) -> None:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise TaggerError(f"{path}: its parent directory does not exist; create it first")
    if not target.exists():
        return
    if not target.is_dir():
        raise TaggerError(f"{path}: is a file and would be overwritten; name a new directory")
    for source in _expand_inputs(inputs):
        if source != "-" and Path(source).resolve().is_relative_to(target):
            raise TaggerError(
                f"{path}: contains {source}, which is also an input and would be overwritten;"
                " name a new directory"
            )
