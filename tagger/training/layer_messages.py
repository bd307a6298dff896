"""Attributing the messages and errors of training to a layer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

from tagger.errors import TaggerError
from tagger.messages import WARNING_PREFIX, log_info, log_warning, redirect_messages


@contextmanager
def add_layer_prefix(layer_name: str) -> Iterator[None]:
    """Start each message and each TaggerError of the enclosed code with the layer's name."""
    prefix = f"layer {layer_name}: "
    outer_context = copy_context()

    def log_with_prefix(message: str) -> None:
        log = log_warning if message.startswith(WARNING_PREFIX) else log_info
        outer_context.run(log, prefix + message.removeprefix(WARNING_PREFIX))

    try:
        with redirect_messages(log_with_prefix):
            yield
    except TaggerError as error:
        raise TaggerError(f"{prefix}{error}") from error
