"""Stage 1: the columns that `--columns`, `--label-column` and `--sentence-column` specify."""

import re
from itertools import chain

from tagger.errors import TaggerError
from tagger.formats.schema.input_schema import (
    ALL_LAYERS,
    LABEL_JOINER,
    LAYER_SEPARATOR,
    IdColumns,
    ReadOptions,
    TableSample,
    format_column_count,
)
from tagger.formats.schema.resolution import Columns, Resolution


def parse_inputs(state: Resolution) -> Columns | None:
    """Parse `options.columns`, none of which may be in `state.labels`."""
    names = state.options.columns
    if names is None:
        return None
    if not names:
        raise TaggerError("--columns names no column; name at least that of the words")
    inputs = tuple(parse_column(state.sample, name, "--columns") for name in names)
    if overlap := set(inputs) & set(state.labels or ()):
        raise state.sample.make_error(
            f"column {min(overlap)} is the label, so it cannot be an input too;"
            " change --columns or --label-column"
        )
    return inputs


def parse_labels(sample: TableSample, options: ReadOptions) -> Columns | None:
    """Parse `options.label_column` as one layer, which may join several columns with `+`."""
    groups = parse_label_groups(sample, options)
    if groups and len(groups) > 1:
        raise sample.make_error(
            f"--label-column names {len(groups)} layers, but only one is read here; name one, or"
            " score the gold file with a model of these layers: `tagger eval -m MODEL FILE`"
        )
    return groups[0] if groups else None


def is_all_layers_request(sample: TableSample, options: ReadOptions) -> bool:
    """Return whether `options.label_column` is `all`, and no column has that name."""
    value = str(options.label_column)
    return value.lower() == ALL_LAYERS and value not in sample.names


def parse_label_groups(
    sample: TableSample, options: ReadOptions, allow_empty: bool = False
) -> list[Columns] | None:
    """Parse `options.label_column` into the columns of each layer; None if it lists no columns.

    A column's complete name takes precedence over the `,` and `+` in it.
    """
    if options.label_column is None or is_all_layers_request(sample, options):
        return None
    value = str(options.label_column)
    is_name = value.lower() in map(str.lower, sample.names)
    groups: list[Columns] = []
    for item in [value] if is_name else value.split(LAYER_SEPARATOR):
        names = [item] if item in sample.names else item.split(LABEL_JOINER)
        if allow_empty and not item.strip() and value.strip(f"{LAYER_SEPARATOR} "):
            names = []
        columns = tuple(parse_column(sample, name, "--label-column") for name in names)
        if repeated := set(columns).intersection(chain.from_iterable(groups)):
            raise sample.make_error(
                f"column {min(repeated)} is in two layers; name it once in --label-column"
            )
        groups.append(columns)
    return groups


def apply_sentence_column(
    state: Resolution, id_columns: IdColumns, min_remaining: int = 0
) -> IdColumns:
    """Add `--sentence-column` to `id_columns`, or replace them to leave `min_remaining` columns."""
    if state.options.sentence_column in (None, "none"):
        return id_columns
    sentence = parse_column(state.sample, state.options.sentence_column or 0, "--sentence-column")
    if min_remaining and sentence in (*state.reserved_columns, state.allowed_column):
        raise state.sample.make_error(f"column {sentence} has two roles; change --sentence-column")
    if (
        sentence not in id_columns.columns
        and state.sample.width - len(id_columns.columns) <= min_remaining
    ):
        return IdColumns(sentence=sentence)
    token = None if id_columns.token == sentence else id_columns.token
    document = None if id_columns.document == sentence else id_columns.document
    others = id_columns.columns - {token, sentence, document}
    return IdColumns(token, sentence, document, tuple(sorted(others)))


def parse_column(sample: TableSample, reference: int | str, option: str) -> int:
    """Parse an index or a name given to `option`. Case matters only if several names match."""
    text = str(reference).strip()
    if re.fullmatch(r"-?\d{1,9}", text):
        if 0 <= int(text) < sample.width:
            return int(text)
        raise sample.make_error(
            f"has {format_column_count(sample.width)}, numbered from 0, so there is no"
            f" column {text}; change {option}"
        )
    matches = [column for column, name in enumerate(sample.names) if name == text] or [
        column for column, name in enumerate(sample.names) if name.lower() == text.lower()
    ]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(name[:40]) for name in sample.names[:20])
    raise sample.make_error(
        f"has {'more than one' if matches else 'no'} column {text!r}; give {option} a number from 0"
        f" to {sample.width - 1}" + (f", or one of {names}" if names else "; it has no header")
    )
