"""The columns of named label layers: in a training file, and in a file that a model reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.formats.schema import option_stage, stored_stage, thresholds
from tagger.formats.schema.header_stage import find_by_stored_names
from tagger.formats.schema.headers import PREDICTED_PREFIX, HeaderRole
from tagger.formats.schema.input_schema import (
    LABEL_JOINER,
    LAYER_SEPARATOR,
    InputSchema,
    TableSample,
)
from tagger.formats.schema.resolution import Columns, Resolution
from tagger.formats.schema.statistics import compute_known_fraction
lazy from tagger.formats.tabular.joined_labels import LabelJoiner
lazy from tagger.labels.nested_columns import find_nested_columns

type Layers = tuple[LayerSchema, ...]

# JSON output has a field for each layer beside these.
_RESERVED_NAMES = frozenset(
    ["tokens", "spans", "offsets", "probabilities", "probability", "score", "file", "record"]
)
_LEMMA_NAMES = frozenset(["lemma", "lemmas", "lemmata"])
_MIN_CHARACTER_FRACTION = 0.9  # about half of Chinese words are single characters


class _Target(NamedTuple):
    """A column of the training files, or several joined ones, that a file may have."""

    layer_name: str
    stored_columns: Columns
    values: frozenset[str] | None  # the model's labels for it; None for lemmas


def describe_training_layers(state: Resolution, groups: Sequence[Columns], word: int) -> Layers:
    """Return a layer for each group of columns; none if there is one group, and not of lemmas."""
    layers = tuple(
        LayerSchema(_format_name(state.sample, columns), columns, _get_role(state, columns, word))
        for columns in groups
    )
    if len(layers) == 1 and layers[0].role is LayerRole.LABELS:
        return ()
    if state.options.label_names:
        raise state.sample.make_error(
            "--label-names names the labels of one column; give one --label-column, or write"
            " the names into the file"
        )
    return layers


def select_all_layers(state: Resolution) -> list[Columns]:
    """Select every free column that does not contain probabilities as a layer."""
    groups = [(column,) for column in state.free_columns if not state.table[column].is_probability]
    if not groups:
        raise state.sample.make_error("no column is left for the labels; change --columns")
    return list(groups)


def select_nested_layers(state: Resolution) -> list[Columns]:
    """Select the columns of span labels as layers, if all of them hold one set of nested spans."""
    table, free_columns = state.table, state.free_columns
    span_columns = {column for column in free_columns if table[column].has_span_prefixes}
    if len(span_columns) < 2 or table.filter_by_role(free_columns, HeaderRole.PREDICTED):
        return []
    candidates = [table[column].column for column in free_columns]
    indices = find_nested_columns(candidates, table[free_columns[0]].sentence_lengths)
    columns = [free_columns[index] for index in indices]
    return [(column,) for column in columns] if span_columns <= set(columns) else []


def find_nested_gold_layers(state: Resolution, schema: InputSchema) -> Layers:
    """Find the columns of nested spans for a model of text records, which may have fewer layers."""
    groups = select_nested_layers(state)
    names = [layer.name for layer in schema.layers]
    names += [f"column_{column}" for (column,) in groups[len(names) :]]
    pairs = zip(names, groups, strict=False)
    return tuple(LayerSchema(name, columns, LayerRole.NESTED_SPANS) for name, columns in pairs)


def parse_model_layers(state: Resolution, schema: InputSchema) -> Layers | None:
    """Match `--label-column` to the model's layers: by name, or else by position in the list."""
    sample, layers = state.sample, schema.column_layers
    groups = option_stage.parse_label_groups(sample, state.options, allow_empty=True)
    if groups is None:
        return None
    named_groups = {_format_name(sample, columns).lower(): columns for columns in groups if columns}
    if sample.names and named_groups.keys() <= {layer.name.lower() for layer in layers}:
        groups = [named_groups.get(layer.name.lower(), ()) for layer in layers]
    if len(groups) != len(layers):
        raise sample.make_error(f"--label-column does not match the model; {format_hint(layers)}")
    pairs = zip(layers, groups, strict=True)
    return tuple(layer._replace(columns=columns) for layer, columns in pairs)


def find_named_layers(sample: TableSample, schema: InputSchema, prefix: str = "") -> Layers:
    """Find each layer by the stored names of its columns, or by its own name after `prefix`."""
    layers = []
    for layer in schema.column_layers:
        columns = None if prefix else find_by_stored_names(sample, schema, layer.columns)
        if columns is None and prefix + layer.name in sample.names:
            columns = (sample.names.index(prefix + layer.name),)
        layers.append(layer._replace(columns=columns or ()))
    return tuple(layers)


def find_model_layers(state: Resolution, schema: InputSchema) -> Layers:
    """Find the columns of each of the model's layers. A layer that the file lacks has none."""
    if state.options.predictions and (appended := _find_appended_layers(state, schema)):
        return appended
    layers = find_named_layers(state.sample, schema)
    named_columns = {column for layer in layers for column in layer.columns}
    if state.sample.has_fields and named_columns:  # a record's other fields are not its labels
        return layers
    candidates = [column for column in state.free_columns if column not in named_columns]
    missing_names = {layer.name for layer in layers if not layer.columns}
    missing = [layer for layer in schema.column_layers if layer.name in missing_names]
    targets = [target for layer in missing for target in _list_targets(layer, schema)]
    column_by_target = _assign_columns(state, schema, targets, candidates)
    columns_by_name: dict[str, Columns] = {}
    for layer in missing:
        if (joined := column_by_target.get(layer.columns)) is not None:
            columns_by_name[layer.name] = (joined,)
        elif all((column,) in column_by_target for column in layer.columns):
            columns_by_name[layer.name] = tuple(column_by_target[key,] for key in layer.columns)
    return tuple(
        layer._replace(columns=columns_by_name.get(layer.name, layer.columns)) for layer in layers
    )


def format_hint(layers: Layers) -> str:
    """Return the advice on how to name the gold columns of `layers`."""
    names = LAYER_SEPARATOR.join(layer.name for layer in layers)
    if len(layers) == 1:
        return f"give --label-column the column of the layer {names}"
    return (
        f"give --label-column a column for each of the layers {names}, in that order; leave an"
        " item of the list empty if the file lacks its layer"
    )


def _format_name(sample: TableSample, columns: Columns) -> str:
    """Join the names of `columns`. One without a usable name is called `column_N`."""
    lowercase_names = [name.lower() for name in sample.names]
    names = []
    for column in columns:
        name = sample.names[column] if sample.names else ""
        is_unique = lowercase_names.count(name.lower()) == 1 and name not in _RESERVED_NAMES
        names.append(name if name and name.isprintable() and is_unique else f"column_{column}")
    return LABEL_JOINER.join(names)


def _get_role(state: Resolution, columns: Columns, word: int) -> LayerRole:
    if len(columns) > 1:
        return LayerRole.LABELS
    column, names = columns[0], state.sample.names
    if names and names[column].lower() in _LEMMA_NAMES:
        return LayerRole.LEMMAS
    if _has_character_tokens(state, word):  # such as letters, labelled with their diacritics
        return LayerRole.LABELS
    stems = state.table[column].find_stems(state.table[word])
    has_lemmas = (
        len(set(stems)) >= thresholds.MIN_PATTERN_ROWS
        and _compute_lemma_fraction(state, column, word) > thresholds.MAJORITY
    )
    return LayerRole.LEMMAS if has_lemmas else LayerRole.LABELS


def _has_character_tokens(state: Resolution, word: int) -> bool:
    """Return whether nearly all tokens of the column `word` are single characters."""
    tokens = state.table[word].fields
    return sum(len(token) == 1 for token in tokens) > _MIN_CHARACTER_FRACTION * len(tokens)


def _compute_lemma_fraction(state: Resolution, column: int, word: int) -> float:
    """Compute the fraction of the words with a letter whose value in `column` resembles them."""
    words = state.table[word]
    word_count = sum(field[:1].isalpha() for field in words.fields)
    return len(state.table[column].find_stems(words)) / max(1, word_count)


def _find_appended_layers(state: Resolution, schema: InputSchema) -> Layers:
    """Find the columns that `tag` has added to a file with gold columns, if it has any."""
    layers = find_named_layers(state.sample, schema, PREDICTED_PREFIX)
    if any(layer.columns for layer in layers):
        return layers
    if state.sample.names or state.sample.width <= schema.width:
        return ()
    columns = [column for column in state.free_columns if not state.table[column].is_probability]
    if len(columns) < len(layers):
        return ()
    pairs = zip(layers, columns[-len(layers) :], strict=True)
    return tuple(layer._replace(columns=(column,)) for layer, column in pairs)


def _list_targets(layer: LayerSchema, schema: InputSchema) -> Iterator[_Target]:
    """Yield the layer as one column and, if its labels are joined, each of their components."""
    labels = schema.hints.layer_labels.get(layer.name, frozenset())
    if layer.role is LayerRole.NESTED_SPANS:  # training redistributes spans among these columns
        labels = schema.hints.labels
    yield _Target(layer.name, layer.columns, None if layer.role is LayerRole.LEMMAS else labels)
    if len(layer.columns) > 1:
        rows = list(map(LabelJoiner.for_columns(layer.columns, schema.names).split, labels))
        for index, column in enumerate(layer.columns):
            yield _Target(layer.name, (column,), frozenset(row[index] for row in rows))


def _assign_columns(
    state: Resolution, schema: InputSchema, targets: list[_Target], candidates: list[int]
) -> dict[Columns, int]:
    """Map the stored columns of `targets` to distinct `candidates`, the best match first.

    The stored position is kept unless another column matches much better.
    """
    positions = stored_stage.map_positions(state, schema)
    assigned: dict[Columns, int] = {}
    matches: list[tuple[float, _Target, int]] = []
    defaults: dict[Columns, int] = {}
    for target in targets:
        fractions = {column: _compute_match(state, target, column) for column in candidates}
        columns = stored_stage.filter_best_fractions(fractions)
        position = positions.get(target.stored_columns[0], -1)
        if len(target.stored_columns) == 1 and position in candidates:
            if position in columns:
                assigned[target.stored_columns] = position
            defaults[target.stored_columns] = position
        matches += [(fractions[column], target, column) for column in columns]
    matches.sort(key=lambda match: -match[0])
    for index, (_, target, column) in enumerate(matches):
        if target.stored_columns in assigned or column in assigned.values():
            continue
        if state.min_label_columns:
            _reject_tie(state, schema, matches[index:], assigned, len(candidates))
        assigned[target.stored_columns] = column
    for stored_columns, position in defaults.items():
        if position not in assigned.values():
            assigned.setdefault(stored_columns, position)
    return assigned


def _compute_match(state: Resolution, target: _Target, column: int) -> float:
    """Compute the fraction of the rows in which `column` has a plausible value of `target`."""
    if target.values is not None:
        return compute_known_fraction(state.table[column].fields, target.values)
    return _compute_lemma_fraction(state, column, state.inputs[0]) if state.inputs else 0


def _reject_tie(
    state: Resolution,
    schema: InputSchema,
    matches: list[tuple[float, _Target, int]],
    assigned: dict[Columns, int],
    candidate_count: int,
) -> None:
    """Raise TaggerError if a column is missing, and `matches[0]` fits another layer as well."""
    fraction, target, column = matches[0]
    is_tied = any(
        (other_fraction, other_column) == (fraction, column)
        and other.layer_name != target.layer_name
        and other.stored_columns not in assigned
        for other_fraction, other, other_column in matches
    )
    if is_tied and candidate_count < len(schema.column_layers):
        hint = format_hint(schema.column_layers)
        raise state.sample.make_error(f"column {column} could hold more than one layer; {hint}")
