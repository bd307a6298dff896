"""Progress of long tasks, for a display that the command line installs. Python callers see none."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

# Adds a number of completed units.
type Advance = Callable[[int], object]
# (stage, unit, total) -> a context in which the task is displayed.
type ProgressDisplay = Callable[[str, str, int], AbstractContextManager[Advance]]

_current_display: ContextVar[ProgressDisplay | None] = ContextVar("display", default=None)


def set_progress_display(display: ProgressDisplay) -> AbstractContextManager[object]:
    """Show the tasks of the enclosed code on `display`."""
    return _current_display.set(display)


@contextmanager
def track_progress(stage: str, unit: str, total: int) -> Iterator[Advance]:
    """Display a task of `total` units, and hide the tasks that are nested in it."""
    display = _current_display.get()
    if display is None:
        yield lambda count: None
        return
    with display(stage, unit, total) as advance, _current_display.set(None):
        yield advance
