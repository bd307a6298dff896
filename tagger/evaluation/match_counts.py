"""Counts of gold, predicted and correct items, and the ratios derived from them."""

from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array


class MatchCounts(NamedTuple):
    """Counts gold, predicted and correct items. A ratio whose denominator is 0 is 0."""

    gold: int
    predicted: int
    correct: int

    @property
    def precision(self) -> float:
        """Return `correct / predicted`."""
        return self.correct / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        """Return `correct / gold`."""
        return self.correct / max(self.gold, 1)

    @property
    def f1(self) -> float:
        """Return the harmonic mean of precision and recall."""
        return 2 * self.correct / max(self.gold + self.predicted, 1)

    def serialize_counts(self) -> dict[str, int]:
        """Serialize the three counts."""
        return {"gold": self.gold, "predicted": self.predicted, "correct": self.correct}

    def to_json(self) -> dict[str, Any]:
        """Serialize the ratios and the counts."""
        ratios = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return ratios | self.serialize_counts()


def count_by_group(group_ids: list[Array], group_count: int) -> Array:
    """Return [groups, 3] counts, given the group ids of the gold, predicted and correct items."""
    return np.stack([np.bincount(ids, minlength=group_count) for ids in group_ids], axis=1)


def count_by_name(group_ids: list[Array], names: list[str]) -> dict[str, MatchCounts]:
    """Return the counts of each non-empty group, sorted by name."""
    rows = sorted(zip(names, count_by_group(group_ids, len(names)).tolist(), strict=True))
    return {str(name): MatchCounts(*counts) for name, counts in rows if any(counts)}
