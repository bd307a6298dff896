"""Auxiliary fits that run on a second thread, while the main thread trains a layer."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from tagger.messages import capture_messages, log_formatted
from tagger.parallel import count_cores
from tagger.training.fitting import Progress, ProgressCallback

type Task[T] = Callable[[ProgressCallback], T]


class TaskScheduler(Protocol):
    """Schedules a task, whose result must not depend on when it runs."""

    def __call__[T](self, task: Task[T]) -> Callable[[], T]:
        """Return a function that waits for `task`, logs its messages and returns its result."""


@contextmanager
def open_scheduler(threads: int | None, on_progress: ProgressCallback) -> Iterator[TaskScheduler]:
    """Yield a scheduler. With one thread, a task runs when its result is requested.

    A task on the second thread does not report to `on_progress`, and is cancelled on exit.
    """
    pool = ThreadPoolExecutor(1)
    is_closed = Event()

    def raise_if_closed(_: Progress) -> None:
        if is_closed.is_set():
            raise CancelledError

    def run_task(task: Task[Any]) -> tuple[Any, list[str]]:
        with capture_messages() as messages:
            return task(raise_if_closed), messages

    def wait_for_result(future: Any) -> Any:
        result, messages = future.result()
        for message in messages:
            log_formatted(message)
        return result

    def submit_task[T](task: Task[T]) -> Callable[[], T]:
        if (threads or count_cores()) == 1:
            return partial(task, on_progress)
        return partial(wait_for_result, pool.submit(run_task, task))

    # The BLAS limit is global, so overlapping fits would otherwise restore each other's setting.
    with threadpool_limits(1):
        try:
            yield submit_task
        finally:
            is_closed.set()
            is_interrupted = isinstance(sys.exception(), KeyboardInterrupt)
            pool.shutdown(wait=not is_interrupted, cancel_futures=True)
