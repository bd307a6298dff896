"""Validating the values of a label column. `lines` has the line number of each token."""

from collections.abc import Sequence

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.io.chunks import Chunk


def validate_label_column(labels: Column, column: int, chunk: Chunk, lines: Array) -> None:
    """Raise TaggerError if one of `labels` is empty, or contains a control character."""
    if "" in labels.values:
        message = f"the label in column {column} is empty; fill it in"
        raise _make_value_error(labels, "", chunk, lines, message)
    for value in labels.values:
        if not value.isprintable() and any(character in value for character in "\0\t\n\r"):
            message = f"the label {value[:30]!r} holds a control character"
            raise _make_value_error(labels, value, chunk, lines, message)


def resolve_label_names(labels: Column, names: Sequence[str], chunk: Chunk, lines: Array) -> Column:
    """Replace each integer label i by `names[i]`. Labels that are already names are kept."""
    name_by_value = {name: name for name in names}
    name_by_value |= {str(index): name for index, name in enumerate(names)}
    for value in labels.values:
        if value not in name_by_value:
            message = (
                f"has the label {value[:30]!r}, but --label-names names only the numbers"
                f" from 0 to {len(names) - 1}"
            )
            raise _make_value_error(labels, value, chunk, lines, message)
    return labels.rename_values(map(name_by_value.__getitem__, labels.values))


def _make_value_error(
    labels: Column, value: str, chunk: Chunk, lines: Array, message: str
) -> TaggerError:
    """Create an error that is located at the first occurrence of `value` in `labels`."""
    token = (labels.ids == labels.values.index(value)).argmax()
    return chunk.make_error(int(lines[token]) - chunk.line, message)
