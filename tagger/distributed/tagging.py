"""Tagging many files on workers, with one task per file."""

from collections import deque
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any, BinaryIO

from tagger.distributed.cluster import RemoteValue, connect, resolve_shared_paths
from tagger.io.files import write_all
from tagger.messages import capture_messages, log_formatted
from tagger.model.model import Model

_PENDING_FILES_PER_THREAD = 2  # being tagged, or waiting to be written


def tag_on_cluster(
    address: str,
    model: Model,
    paths: Sequence[str],
    encoding: str,
    tag_files: Callable[..., None],
    stream: BinaryIO,
) -> None:
    """Tag `paths` on the cluster at `address`, and write the outputs to `stream` in order.

    `tag_files` is the local tagging function with its options already bound.
    """
    unsubmitted_paths = deque(resolve_shared_paths(paths))
    with connect(address) as cluster:
        max_pending = _PENDING_FILES_PER_THREAD * sum(cluster.wait_for_workers().values())
        # The model is sent once, and the workers copy it from each other.
        remote_model = cluster.submit(RemoteValue, model, 0)
        pending: deque[Any] = deque()
        byte_order_mark = b""
        while unsubmitted_paths or pending:
            while unsubmitted_paths and len(pending) < max_pending:
                path = unsubmitted_paths.popleft()
                pending.append(cluster.submit(_tag_file, tag_files, remote_model, path))
            data, messages = cluster.wait_for_result(pending.popleft())
            for message in messages:
                log_formatted(message)
            write_all(stream, data.removeprefix(byte_order_mark))
            if data:  # only the first output keeps its byte-order mark
                byte_order_mark = "".encode(encoding)


def _tag_file(
    tag_files: Callable[..., None], remote_model: RemoteValue, path: str
) -> tuple[bytes, list[str]]:
    """Tag one file on a worker, and return its output and the logged messages."""
    stream = BytesIO()
    with capture_messages() as messages:
        tag_files(remote_model.value, path, stream=stream, threads=1)
    return stream.getvalue(), messages
