"""The description of a named layer of labels."""

from enum import StrEnum
from typing import Any, NamedTuple


class LayerRole(StrEnum):
    """What the labels of a layer mean. The values are a file format."""

    LABELS = "labels"  # tags, or spans in a scheme
    LEMMAS = "lemmas"
    NESTED_SPANS = "nested-spans"  # all layers with this role form one set of spans


class LayerSchema(NamedTuple):
    """The name of a layer, and the columns of the training files that hold its labels."""

    name: str
    columns: tuple[int, ...] = ()  # joined into one label; empty if derived from spans
    role: LayerRole = LayerRole.LABELS
    is_upos: bool = False  # whether the labels are universal POS tags

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> LayerSchema:
        """Invert `to_json`. Raises KeyError, TypeError or ValueError for invalid `fields`."""
        columns = tuple(map(int, fields["columns"]))
        return cls(str(fields["name"]), columns, LayerRole(fields["role"]), bool(fields["upos"]))

    def to_json(self) -> dict[str, Any]:
        """Serialize to an item of the model header's `layout.layers`."""
        return {
            "name": self.name,
            "columns": self.columns,
            "role": self.role.value,
            "upos": self.is_upos,
        }
