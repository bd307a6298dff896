"""The progress of the stages of a distillation."""

from collections.abc import Callable
from typing import NamedTuple


class StageProgress(NamedTuple):
    """The state of one stage. A stage's last event has `completed` equal to `total`."""

    stage: str  # such as "labelling"
    unit: str  # "words" or "iterations"
    completed: int
    total: int | None = None  # None while it is unknown


type StageCallback = Callable[[StageProgress], object]
