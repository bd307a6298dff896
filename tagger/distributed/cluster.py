"""The connection to a Dask scheduler.

Long-lived data on the workers is always the result of a pure task, never scattered data, so Dask
can recompute it on another worker when one dies.
"""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

lazy import dask.config
lazy import distributed
lazy from distributed.comm import CommClosedError

from tagger import __version__
from tagger.errors import TaggerError
from tagger.io.files import is_pipe

_CONNECT_TIMEOUT_SECONDS = 3
_CLOSE_TIMEOUT_SECONDS = 6
_RESPONSE_TIMEOUT_SECONDS = 30
_WORKER_TIMEOUT_SECONDS = 20  # the maximum wait for a first worker
_POLL_INTERVAL_SECONDS = 2  # between liveness checks while a task runs
_BYTES_PER_TOKEN = 200


class RemoteValue:
    """Wraps a worker's value with a size estimate, so that Dask moves tasks to it, not it to tasks.

    Dask cannot measure the arrays inside `value` itself.
    """

    def __init__(self, value: Any, token_count: int) -> None:
        self.value = value
        self.token_count = token_count

    def __sizeof__(self) -> int:
        return self.token_count * _BYTES_PER_TOKEN


def _call_on_value(remote: RemoteValue, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(remote.value, *arguments)


def _map_value(remote: RemoteValue, function: Callable[..., Any], *arguments: Any) -> RemoteValue:
    return RemoteValue(function(remote.value, *arguments), remote.token_count)


class Cluster:
    """Runs tasks through a Dask client, and reports an unresponsive scheduler as `TaggerError`."""

    def __init__(self, client: Any, address: str) -> None:
        self.client = client
        self.address = address
        self._can_reach_workers = True  # false after the first failed direct transfer

    def wait_for_workers(self) -> dict[str, int]:
        """Return the thread count of each worker by address, waiting for one if there is none."""
        deadline = time.monotonic() + _WORKER_TIMEOUT_SECONDS
        while not (thread_counts := self._call_with_timeout("the scheduler", self.client.nthreads)):
            if time.monotonic() > deadline:
                raise TaggerError(
                    f"{self.address}: the scheduler has no workers; start some with "
                    f"`dask worker {self.address}`"
                )
            time.sleep(0.1)
        return dict(sorted(thread_counts.items()))

    def check_versions(self) -> None:
        """Raise `TaggerError` unless the scheduler and every worker have the client's version."""

        # Nested, so that it is pickled by value and also runs where tagger is not installed.
        def get_version() -> str | None:
            try:
                from tagger import __version__ as installed_version
            except ImportError:
                return None
            return installed_version

        run_on_scheduler = self.client.run_on_scheduler
        scheduler_version = self._call_with_timeout("the scheduler", run_on_scheduler, get_version)
        self._validate_version("the scheduler", scheduler_version)
        self.wait_for_workers()
        worker_versions = self._call_with_timeout("a worker", self.client.run, get_version)
        for address, version in sorted(worker_versions.items()):
            self._validate_version(f"the worker {address}", version)

    def _validate_version(self, node_name: str, remote_version: str | None) -> None:
        if remote_version != __version__:
            installed = f"tagger {remote_version}" if remote_version else "no tagger"
            raise TaggerError(
                f"{self.address}: {node_name} has {installed}; install tagger {__version__} "
                "on the scheduler and every worker, and restart them"
            )

    def submit(
        self, function: Callable[..., Any], *arguments: Any, preferred_worker: str | None = None
    ) -> Any:
        """Submit a task, preferably to the given worker, and return its future."""
        placement = (
            {"workers": [preferred_worker], "allow_other_workers": True} if preferred_worker else {}
        )
        return self.client.submit(function, *arguments, pure=False, **placement)

    def call_all(
        self, partitions: Sequence[Any], function: Callable[..., Any], *arguments: Any
    ) -> list[Any]:
        """Return `function(value, *arguments)` for the remote value of each partition."""
        futures = [
            self.submit(_call_on_value, partition, function, *arguments) for partition in partitions
        ]
        return [self.wait_for_result(future) for future in futures]

    def broadcast_and_call(
        self, partitions: Sequence[Any], function: Callable[..., Any], payload: Any, *arguments: Any
    ) -> list[Any]:
        """Return `function(value, payload, *arguments)` for the remote value of each partition.

        The large `payload` and the results bypass the scheduler, which is faster (see
        docs/cluster.md). Dask does not recover from the two failures of a direct transfer, an
        unreachable worker and a lost copy, so the call is then repeated through the scheduler.
        """
        workers = self._locate_partitions(partitions)
        copies = self._scatter(payload, workers) if self._can_reach_workers and all(workers) else []
        if copies:
            with suppress(CancelledError):  # a worker died, and its copy cannot be recomputed
                futures = [
                    self.submit(
                        _call_on_value,
                        partition,
                        function,
                        copy,
                        *arguments,
                        preferred_worker=worker,
                    )
                    for partition, copy, worker in zip(partitions, copies, workers, strict=True)
                ]
                return [self.wait_for_result(future) for future in futures]
        return self.call_all(partitions, function, payload, *arguments)

    def _locate_partitions(self, partitions: Sequence[Any]) -> list[str | None]:
        """Return the address of a worker that holds each partition, or None if none does yet."""
        who_has = partial(self.client.sync, self.client.who_has)  # `sync` adds the timeout argument
        workers_by_key = self._call_with_timeout("the scheduler", who_has, partitions)
        return [next(iter(workers_by_key.get(partition.key, ())), None) for partition in partitions]

    def _scatter(self, value: Any, workers: Sequence[str | None]) -> list[Any]:
        """Send `value` directly to each worker. Returns the futures; [] if one is unreachable."""
        scatter = partial(self.client.scatter, [value], direct=True, hash=False, asynchronous=True)

        async def scatter_to_all() -> list[Any]:
            results = await asyncio.gather(*(scatter(workers=[worker]) for worker in workers))
            return [futures[0] for futures in results]

        try:
            copies = self.client.sync(scatter_to_all, callback_timeout=_RESPONSE_TIMEOUT_SECONDS)
        except OSError:  # includes TimeoutError
            copies = []
        self._can_reach_workers = self.client.direct_to_workers = bool(copies)
        return copies

    def map_remote(
        self, partitions: Sequence[Any], function: Callable[..., Any], *arguments: Any
    ) -> list[Any]:
        """Submit `function(value, *arguments)` for each partition, keeping the results remote."""
        return [
            self.submit(_map_value, partition, function, *arguments) for partition in partitions
        ]

    def wait_for_result(self, future: Any) -> Any:
        """Wait for the result of `future`, checking periodically that the cluster is alive."""
        timeout = _POLL_INTERVAL_SECONDS
        while True:
            try:
                return future.result(timeout)
            except TimeoutError:
                self.wait_for_workers()
                if future.done():  # the transfer timed out, and restarts from the beginning
                    timeout *= 2

    def _call_with_timeout(
        self, node_name: str, method: Callable[..., Any], *arguments: Any
    ) -> Any:
        try:
            return method(*arguments, callback_timeout=_RESPONSE_TIMEOUT_SECONDS)
        except TimeoutError:
            raise TaggerError(
                f"{self.address}: {node_name} has not answered for {_RESPONSE_TIMEOUT_SECONDS} "
                "seconds; restart it, and run again"
            ) from None


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connect to the scheduler at `address`, and convert Dask's failures to `TaggerError`."""
    try:
        client_class = distributed.Client  # resolves the lazy import, which configures logging
    except ImportError:
        raise TaggerError(
            "--scheduler needs Dask; install it with: pip install 'dask[distributed]'"
        ) from None
    # Templates, models and sometimes weights are task arguments by design, so that Dask can retry.
    settings = {"distributed.admin.large-graph-warning-threshold": "1TB"}
    with dask.config.set(settings), _suppress_dask_logs():
        client = _create_client(address, client_class)
        try:
            cluster = Cluster(client, address)
            cluster.check_versions()
            yield cluster
        except distributed.KilledWorker:
            raise TaggerError(
                f"{address}: workers keep dying on this job; give them more memory, or add some"
            ) from None
        except ModuleNotFoundError as error:
            raise TaggerError(
                f"{address}: a worker lacks {error.name}; install tagger {__version__}, with its "
                "dependencies, on the scheduler and every worker"
            ) from None
        except Exception as error:
            # A client that is shutting down can raise any exception type.
            is_disconnected = isinstance(error, CancelledError | ConnectionError | CommClosedError)
            is_unrelated = client.status == "running" or isinstance(error, TaggerError)
            if is_unrelated and not is_disconnected:
                raise
            raise TaggerError(f"{address}: lost the scheduler; restart it, and run again") from None
        finally:
            with suppress(OSError):  # the scheduler may be dead or unresponsive
                client.close(_CLOSE_TIMEOUT_SECONDS)


def _create_client(address: str, client_class: Any) -> Any:
    class TimeoutClient(client_class):
        def start(self, **options: Any) -> None:
            """Connect with a timeout on the handshake, which Dask's `timeout` does not cover."""
            super().start(**options, callback_timeout=_RESPONSE_TIMEOUT_SECONDS)

    try:
        return TimeoutClient(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError, TypeError, RuntimeError:
        raise TaggerError(
            f"{address}: no Dask scheduler answers there; start one with `dask scheduler`, "
            "and give the address that it prints"
        ) from None


@contextmanager
def _suppress_dask_logs() -> Iterator[None]:
    """Suppress the tracebacks that Dask's client logs for failures that `connect` reports."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


def resolve_shared_paths(paths: Any) -> Sequence[str]:
    """Return absolute paths for the workers to open. Rejects pipes and in-memory data."""
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    if not isinstance(paths, Sequence) or not paths or not all(map(_is_shareable_path, paths)):
        raise TaggerError("workers read the data themselves; give files that they all can see")
    return [str(Path(path).absolute()) for path in paths]


def _is_shareable_path(path: Any) -> bool:
    return isinstance(path, str | os.PathLike) and not is_pipe(path)
