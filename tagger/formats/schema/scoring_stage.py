"""The gold and the predicted columns of several layers, in the output of `tagger tag`."""

from collections.abc import Sequence
from itertools import chain, combinations

from tagger.formats.schema import header_stage, layer_stage, thresholds
from tagger.formats.schema.headers import PREDICTED_PREFIX, is_span_label
from tagger.formats.schema.input_schema import LABEL_JOINER, ColumnMapping
from tagger.formats.schema.resolution import Columns, Resolution
from tagger.labels.schemes import OUTSIDE
from tagger.messages import log_info

_MIN_SPAN_SIMILARITY = 0.2  # of gold and predicted span labels; a weak model misses most spans


def map_tagged_layers(
    state: Resolution, gold_groups: Sequence[Columns] | None, columns: list[int]
) -> ColumnMapping | None:
    """Map the gold layers and then their predictions; None for a single layer of labels.

    `gold_groups` are those of `--label-column`, and `columns` the other candidates, in order. The
    predictions of a layer are a further layer, whose name has `PREDICTED_PREFIX`.
    """
    named_pairs = _find_named_pairs(state, columns)
    groups = gold_groups or list(named_pairs) or _detect_gold_groups(state, columns)
    if len(groups) < 2 and not (groups and _is_named_layer(state, groups[0], named_pairs)):
        return None
    columns = [column for column in columns if column not in chain.from_iterable(groups)]
    if named_pairs.keys() >= set(groups):
        predicted = [named_pairs[group] for group in groups]
    elif len(columns) > len(groups):
        predicted = columns[-len(groups) :]
    else:
        raise state.sample.make_error(
            f"needs the words, and a column of predictions for each of the {len(groups)} layers;"
            " tag the file first"
        )
    columns = [column for column in columns if column not in predicted]
    inputs = header_stage.find_word(state, columns) or tuple(columns[:1])
    if not inputs:
        raise state.sample.make_error("has no column of words; add one before the labels")
    layers = layer_stage.describe_training_layers(state, groups, inputs[0])
    if not (gold_groups or named_pairs):
        gold_names = ", ".join(layer.name for layer in layers)
        log_info(f"scoring the last {len(groups)} columns against {gold_names}")
    predicted_layers = tuple(
        layer._replace(name=PREDICTED_PREFIX + layer.name, columns=(column,))
        for layer, column in zip(layers, predicted, strict=False)
    )
    mapping = ColumnMapping(inputs, groups[0], True, predicted[0], state.id_columns)
    return mapping.with_layers(layers + predicted_layers)


def _is_named_layer(state: Resolution, group: Columns, named_pairs: dict[Columns, int]) -> bool:
    """Return whether the header shows that `group` is one of several layers, or one of lemmas."""
    if group not in named_pairs:
        return False
    if len(named_pairs) > 1:
        return True
    if state.options.format == "crf++":
        return False
    return bool(layer_stage.describe_training_layers(state, [group], word=0))


def _find_named_pairs(state: Resolution, columns: list[int]) -> dict[Columns, int]:
    """Map the gold columns of each layer to the column that is named as their prediction."""
    names = state.sample.names
    pairs = {}
    for column in columns if names else ():
        layer_name = names[column].removeprefix(PREDICTED_PREFIX)
        gold_names = [layer_name] if layer_name in names else layer_name.split(LABEL_JOINER)
        if layer_name != names[column] and set(gold_names) <= set(names):
            pairs[tuple(map(names.index, gold_names))] = column
    return pairs


def _detect_gold_groups(state: Resolution, columns: list[int]) -> list[Columns]:
    """Find the most final columns that each repeat the labels of a different earlier column."""
    if len(columns) < 5:  # the word, and two columns for each of two layers
        return []
    # The (row, value) pairs of each column, without the label of tokens outside spans.
    items = {
        column: {item for item in enumerate(state.table[column].fields) if item[1] != OUTSIDE}
        for column in columns[1:]
    }
    for count in range((len(columns) - 1) // 2, 1, -1):
        candidates, predicted = columns[1:-count], columns[-count:]
        gold = candidates[-count:]
        values = chain.from_iterable(state.table[column].values for column in gold + predicted)
        if all(map(is_span_label, values)):  # a nested span may be predicted in any column
            gold_items = set().union(*map(items.__getitem__, gold))
            predicted_items = set().union(*map(items.__getitem__, predicted))
            is_match = _is_similar(gold_items, predicted_items, _MIN_SPAN_SIMILARITY)
        else:
            gold = [
                max(candidates, key=lambda other: len(items[other] & items[column]))
                for column in predicted
            ]
            pairs = zip(gold, predicted, strict=True)
            is_match = all(_is_similar(items[first], items[second]) for first, second in pairs)
        gold_pairs = combinations(gold, 2)
        if is_match and not any(_is_similar(items[a], items[b]) for a, b in gold_pairs):
            return [(column,) for column in gold]
    return []


def _is_similar(
    first: set[tuple[int, str]], second: set[tuple[int, str]], minimum: float = thresholds.MAJORITY
) -> bool:
    """Return whether the Dice coefficient of the two sets exceeds `minimum`."""
    return 2 * len(first & second) > minimum * (len(first) + len(second))
