"""Atomic writes, and validation of output paths."""

import errno
import os
import stat

import pytest

from tagger.errors import TaggerError
from tagger.io.files import check_writable, open_atomic


@pytest.fixture
def existing_path(tmp_path):
    path = tmp_path / "old"
    path.write_bytes(b"old")
    return path


def test_open_atomic_replaces_the_file_on_exit_and_preserves_its_mode(existing_path, tmp_path):
    existing_path.chmod(0o640)
    with open_atomic(existing_path) as stream:
        stream.write(b"new")
        stream.flush()
        assert existing_path.read_bytes() == b"old"
    assert existing_path.read_bytes() == b"new"
    assert stat.S_IMODE(existing_path.stat().st_mode) == 0o640
    assert list(tmp_path.iterdir()) == [existing_path]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_open_atomic_leaves_only_the_original_file_after_an_error(existing_path, tmp_path, error):
    with pytest.raises(type(error)), open_atomic(existing_path) as stream:
        stream.write(b"new")
        raise error
    assert existing_path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [existing_path]


def test_open_atomic_follows_a_symlink(existing_path, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(existing_path)
    with open_atomic(link) as stream:
        stream.write(b"new")
    assert link.is_symlink()
    assert existing_path.read_bytes() == b"new"


def test_open_atomic_writes_directly_to_a_fifo(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    read_end = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with open_atomic(tmp_path / "pipe") as stream:
        stream.write(b"new")
    assert os.read(read_end, 9) == b"new"
    os.close(read_end)


@pytest.mark.parametrize(
    ("relative_path", "message"),
    [
        (".", "; give a file name"),
        ("missing/model", "does not exist"),
        ("old", "is also an input"),
        ("link", "is also an input"),
    ],
)
def test_check_writable_rejects_invalid_outputs(existing_path, tmp_path, relative_path, message):
    (tmp_path / "link").symlink_to(existing_path)
    with pytest.raises(TaggerError, match=message):
        check_writable(tmp_path / relative_path, [existing_path])
