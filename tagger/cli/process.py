"""Process-level behaviour of all commands: messages, standard streams, signals and exit status."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click
lazy from tqdm import tqdm

from tagger.errors import TaggerError, escape_control_characters
from tagger.messages import redirect_messages
from tagger.progress import Advance, set_progress_display

_GC_THRESHOLD = 200_000  # allocations between garbage collections
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
# Signals within this interval count as one: a closing terminal sends two, and users repeat Ctrl-C.
_SIGNAL_DEBOUNCE_SECONDS = 2


def print_message(message: str) -> None:
    """Print `message` to standard error, with its control characters escaped."""
    click.echo(escape_control_characters(message, keep_newlines=True), err=True)


class _FaultTolerantStream(io.FileIO):
    """Writes to standard output or standard error, and discards all data after the first error."""

    raises_stdout_errors = True  # errors on standard error are never raised
    error: OSError | None = None

    def write(self, data: Any) -> int:
        """Write `data`, and return the number of bytes written or discarded."""
        if self.error:
            return len(data)
        try:
            return super().write(data)
        except OSError as error:
            error.filename = self.name
            self.error = error
            if _FaultTolerantStream.raises_stdout_errors and self.fileno() == 1:
                raise
            return len(data)


def create_progress_bar(stage: str, unit: str, total: int | None = None) -> tqdm:
    """Return a progress bar that is displayed only if standard error is a terminal."""
    return tqdm(desc=stage, unit=f" {unit}", total=total, leave=False, disable=None)


@contextmanager
def _display_progress(stage: str, unit: str, total: int) -> Iterator[Advance]:
    """Implement `ProgressDisplay` with a bar that shows the time left."""
    with create_progress_bar(stage, unit, total) as bar:
        yield lambda count: bar.update(min(count, total - bar.n))  # counts may be estimates


def ignore_output_errors() -> None:
    """Stop raising errors on standard output, so that a failed report does not abort training."""
    _FaultTolerantStream.raises_stdout_errors = False


def _replace_standard_streams() -> _FaultTolerantStream:
    """Make `sys.stdout` and `sys.stderr` fault-tolerant, and return the raw standard output."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:  # closed; reserve its descriptor, or the next opened file would get it
            os.open(os.devnull, os.O_RDONLY)
    raw_stdout = _FaultTolerantStream(1, "w", closefd=False)
    raw_stderr = _FaultTolerantStream(2, "w", closefd=False)
    raw_stdout.name = "standard output"
    encoding = sys.stderr.encoding if sys.stderr else None
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
        for raw in (raw_stdout, raw_stderr)
    )
    return raw_stdout


class _SignalHandler:
    """Converts SIGINT, SIGTERM and SIGHUP to KeyboardInterrupt, so that cleanup code runs."""

    received = 0  # the number of the last signal, or 0
    _received_time = 0.0
    _is_deferring = False

    def install(self) -> None:
        """Handle each stop signal, unless the process ignores it, as under nohup."""
        for number in signal.Signals:
            if number.name in _STOP_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._handle_signal)

    def start_deferring(self) -> None:
        """Defer a first signal until `raise_if_interrupted` or exit. A second raises at once."""
        self._is_deferring = True

    def raise_if_interrupted(self) -> None:
        """Raise KeyboardInterrupt if a signal was received, and defer later signals.

        Call this where stopping loses no work.
        """
        self.start_deferring()
        if self.received:
            raise KeyboardInterrupt

    def _handle_signal(self, number: int, _frame: object) -> None:
        is_repeated = bool(self.received)
        if is_repeated and time.monotonic() - self._received_time < _SIGNAL_DEBOUNCE_SECONDS:
            return
        self.received, self._received_time = number, time.monotonic()
        if is_repeated or not self._is_deferring:
            raise KeyboardInterrupt


signals = _SignalHandler()


def _skip_final_collection() -> None:
    if "torch" not in sys.modules:  # whose extensions report uncollected objects as leaks
        gc.freeze()


def run_command(
    load_command: Callable[[], click.Command], name: str, failure_status: int = 1
) -> NoReturn:
    """Run a command as the program `name`, and exit.

    Errors of usage, input, I/O and memory print a message without a traceback, and exit with at
    least `failure_status`.
    """
    # Shards already run on separate threads. A BLAS pool would compete, and is slow to start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Garbage collection during imports and at exit costs time and frees little.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(_skip_final_collection)
    raw_stdout = _replace_standard_streams()
    status = failure_status
    try:
        signals.install()
        with redirect_messages(print_message), set_progress_display(_display_progress):
            load_command().main(prog_name=name, standalone_mode=False)
        sys.stdout.flush()
        signals.start_deferring()
        if raw_stdout.error and raw_stdout.error.errno not in (errno.EPIPE, errno.EBADF):
            raise raw_stdout.error  # output was lost, although it had a reader
        status = 0
    except click.ClickException as error:
        buffer = io.StringIO()
        error.show(buffer)
        print_message(buffer.getvalue().rstrip())
        status = max(failure_status, error.exit_code)
    except click.Abort, KeyboardInterrupt:
        signals.received = signals.received or signal.SIGINT
    except BrokenPipeError:
        pass
    except TaggerError as error:
        print_message(f"error: {error}")
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        print_message(f"error: {location}{error.strerror or error}")
    except MemoryError:
        print_message("error: out of memory; use fewer features, labels or threads")
    if signals.received:  # do not join threads, which a full pipe may block indefinitely
        os._exit(128 + signals.received)
    ignore_output_errors()  # Python flushes once more at exit
    sys.exit(status)
