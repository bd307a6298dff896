"""A thread pool. numpy and scipy release the GIL, so they use all cores on large arrays."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from typing import Any, Self
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np


def count_cores() -> int:
    """Return the number of CPU cores that this process may use."""
    return os.process_cpu_count() or 1


def retain_freed_memory() -> None:
    """Make glibc retain freed memory, so that each batch's arrays avoid page faults.

    glibc returns large blocks to the system immediately, until a larger block has been freed
    (mallopt(3), M_MMAP_THRESHOLD). This frees an untouched block just under the maximum threshold.
    """
    np.empty(31 << 20, np.uint8)


class ThreadPool:
    """A thread pool that starts its threads on first use. Use it as a context manager."""

    def __init__(self, count: int | None = None) -> None:
        self.thread_count = count or count_cores()
        self._pool: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(wait=exception_type is not KeyboardInterrupt, cancel_futures=True)
            self._pool = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Schedule `function(*arguments)` and return its future."""
        if not self._pool:
            retain_freed_memory()
            self._pool = ThreadPoolExecutor(self.thread_count)
        return self._pool.submit(copy_context().run, function, *arguments)  # for tagger.messages

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` in order, with a bounded number of pending results."""
        items = list(items)
        if self.thread_count == 1 or len(items) == 1:
            yield from map(function, items)
            return
        pending: deque[Any] = deque()
        for item in items:
            pending.append(self.submit(function, item))
            if len(pending) > self.thread_count + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def map_chunked[T, R](self, function: Callable[[T], R], items: list[T]) -> list[R]:
        """Apply `function` to many cheap `items`, giving each thread one contiguous chunk."""
        chunk_size = -(-len(items) // self.thread_count)
        chunks = [items[start : start + chunk_size] for start in range(0, len(items), chunk_size)]
        return [
            result
            for chunk in self.map(lambda chunk: list(map(function, chunk)), chunks)
            for result in chunk
        ]
