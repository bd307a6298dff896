"""The resolver of column roles, which training, tagging and scoring share.

Each role is resolved by the first stage that has evidence for it: the read options, the header,
the model's stored schema, and the column statistics. A stage's function returns None to defer.
"""

from itertools import chain

from tagger.errors import TaggerError
from tagger.formats.schema import (
    header_stage,
    option_stage,
    statistics_stage,
    stored_stage,
)
from tagger.formats.schema.headers import HeaderRole
from tagger.formats.schema.id_columns import detect_id_columns, matches_id_columns
from tagger.formats.schema.input_schema import (
    ColumnMapping,
    IdColumns,
    InputSchema,
    ReadOptions,
    TableSample,
    format_column_count,
)
from tagger.formats.schema.resolution import Columns, Resolution
from tagger.formats.schema.text_detection import reject_training_sentences
lazy from tagger.formats.schema import layer_stage, scoring_stage
lazy from tagger.formats.schema.validation import EVAL_MODEL_HINT


def resolve_training_schema(
    sample: TableSample, options: ReadOptions, format_name: str
) -> InputSchema:
    """Resolve the roles of the columns of the first training file."""
    if sample.width < 2:
        raise sample.make_error(
            "has 1 column, but training needs a token and its label on each line;"
            " if they are not separated by spaces or tabs, give --delimiter or --input-format"
        )
    groups = option_stage.parse_label_groups(sample, options)
    state = Resolution(sample, options, labels=tuple(chain.from_iterable(groups or ())) or None)
    state.inputs = option_stage.parse_inputs(state)
    state.id_columns = _resolve_id_columns(state)
    has_explicit_inputs = state.inputs is not None
    if not (has_explicit_inputs or state.free_columns):
        raise sample.make_error(
            "no column is left for the words; change the options that name columns"
        )
    inputs = state.inputs = (
        state.inputs
        or header_stage.find_word(state, state.free_columns)
        or (statistics_stage.select_word(state),)
    )
    word = inputs[0]
    if option_stage.is_all_layers_request(sample, options):
        groups = layer_stage.select_all_layers(state)
    groups = groups or layer_stage.select_nested_layers(state)
    groups = groups or [(_resolve_training_label(state, word),)]
    labels, state.labels = groups[0], tuple(chain.from_iterable(groups))
    if not has_explicit_inputs and not sample.has_fields:  # add the word's side of the labels
        inputs += tuple(
            column
            for column in state.free_columns
            if all((column < group[0]) == (word < group[0]) for group in groups)
        )
    elif has_explicit_inputs and options.label_column is None and not sample.names:
        last_column = state.content_columns[-1]
        if last_column in inputs and not state.table[labels[0]].has_span_prefixes:
            raise sample.make_error(
                f"column {last_column} would be the label, but is an input;"
                " change --columns, or give --label-column"
            )
    if options.format is None:
        reject_training_sentences(sample, word)
    has_id_input = (
        has_explicit_inputs and word in detect_id_columns(state.table, 1, state.labels).columns
    )
    return InputSchema(
        sample.width,
        inputs,
        labels,
        format_name,
        state.id_columns,
        sample.separator,
        names=sample.names,
        has_fields=sample.has_fields,
        label_names=options.label_names,
        has_id_input=has_id_input,
        has_explicit_inputs=has_explicit_inputs,
        layers=layer_stage.describe_training_layers(state, groups, word),
    )


def resolve_additional_file(
    sample: TableSample, options: ReadOptions, schema: InputSchema
) -> ColumnMapping | None:
    """Resolve the columns of a further training file; None if they do not match `schema`."""
    inputs = header_stage.find_by_stored_names(sample, schema, schema.inputs)
    labels = header_stage.find_by_stored_names(sample, schema, schema.label_columns)
    if sample.names and schema.names and not (inputs and labels) and not sample.has_fields:
        file_schema = resolve_training_schema(sample, options, schema.format)
        inputs, labels = file_schema.inputs, file_schema.label_columns
        if schema.layers and len(labels) != len(schema.label_columns):
            return None
    if inputs and labels and len(inputs) == schema.input_count:
        id_columns = _resolve_id_columns(Resolution(sample, options, inputs=inputs, labels=labels))
        mapping = schema.to_mapping()._replace(inputs=inputs, labels=labels, id_columns=id_columns)
        positions = dict(zip(schema.label_columns, labels, strict=False))
        return mapping.with_layers(
            layer._replace(columns=tuple(map(positions.__getitem__, layer.columns)))
            for layer in schema.column_layers
        )
    if sample.width != schema.width or (sample.names and schema.names):
        return None
    state = Resolution(sample, options, labels=schema.label_columns)
    if _resolve_id_columns(state).token == schema.inputs[0] and options.columns is None:
        return None  # the token index would be read as the word
    return schema.to_mapping() if matches_id_columns(state.table, schema.id_columns) else None


def resolve_model_columns(
    sample: TableSample,
    options: ReadOptions,
    schema: InputSchema,
    needs_labels: bool,
    allowed_column: int | None = None,
) -> ColumnMapping:
    """Resolve the columns that a model reads. `allowed_column` contains the allowed labels."""
    if not sample.width:
        return ColumnMapping((0,) * schema.input_count, (0,), needs_labels, allowed_column)
    if options.predictions and sample.width == 1 and not schema.column_layers:
        return ColumnMapping((), (0,), needs_labels, label_names=schema.label_names)
    if allowed_column is not None:
        option_stage.parse_column(sample, allowed_column, "the column of allowed labels")
    state = Resolution(sample, options, int(needs_labels), allowed_column)
    explicit_layers = None
    if schema.column_layers:
        explicit_layers = layer_stage.parse_model_layers(state, schema)
        state.labels = ColumnMapping(layers=explicit_layers or ()).label_columns or None
    else:
        state.labels = option_stage.parse_labels(sample, options)
    explicit_inputs = option_stage.parse_inputs(state)
    if explicit_inputs and len(explicit_inputs) >= schema.input_count:
        state.inputs = explicit_inputs[: schema.input_count]
    else:
        state.inputs = header_stage.find_model_inputs(state, schema)
    state.id_columns = _resolve_id_columns(state, schema)
    if len(state.id_columns.columns) == sample.width:
        raise sample.make_error("no column is left for the words; change --sentence-column")
    if state.inputs is None:
        state.inputs = stored_stage.find_inputs(state, schema)
    if schema.column_layers:
        mapping = ColumnMapping(state.inputs, (), needs_labels, allowed_column, state.id_columns)
        layers = explicit_layers or layer_stage.find_model_layers(state, schema)
        return require_gold_layers(sample, mapping.with_layers(layers))
    has_gold_spans = needs_labels and schema.layers and not (state.labels or options.predictions)
    if has_gold_spans and (layers := layer_stage.find_nested_gold_layers(state, schema)):
        mapping = ColumnMapping(state.inputs, (), needs_labels, allowed_column, state.id_columns)
        return mapping.with_layers(layers)
    labels = state.labels or _resolve_model_labels(state, schema)
    if needs_labels and not labels:
        raise sample.make_error(
            f"has {format_column_count(sample.width)} where {schema.width} were expected,"
            " and none of labels; give each token its label"
        )
    names = options.label_names or schema.label_names
    if names and schema.hints.labels and schema.hints.labels.isdisjoint(names):
        raise TaggerError("the model has none of the labels in --label-names; train it with them")
    if names and not (labels and state.table[labels[0]].has_only_integers):
        names = ()
    return ColumnMapping(
        state.inputs, labels, needs_labels, allowed_column, state.id_columns, names
    )


def require_gold_layers(sample: TableSample, mapping: ColumnMapping) -> ColumnMapping:
    """Return `mapping`, or raise TaggerError if it reads gold labels but has none of its layers."""
    if mapping.gold and not mapping.labels:
        hint = layer_stage.format_hint(mapping.layers)
        raise sample.make_error(f"has no column with the labels of the model; {hint}")
    return mapping


def resolve_scoring_columns(sample: TableSample, options: ReadOptions) -> ColumnMapping:
    """Resolve the gold and the predicted labels of a tagger's output.

    The predicted labels are the `extra` column. The inputs are the word and then any other columns
    that could be the gold labels, for `validation.check_gold_column`. For several layers, see
    `scoring_stage.map_tagged_layers`.
    """
    groups = option_stage.parse_label_groups(sample, options)
    state = Resolution(sample, options, 2, labels=tuple(chain.from_iterable(groups or ())) or None)
    state.id_columns = _resolve_id_columns(state)
    table, columns = state.table, statistics_stage.list_scoring_candidates(state)
    if not options.label_names and (
        mapping := scoring_stage.map_tagged_layers(state, groups, columns)
    ):
        if options.format == "crf++":
            raise sample.make_error(
                "has predictions for several layers, but conlleval reads one; add --layer with a"
                " name that `tagger eval` prints, or --layer spans for nested spans"
            )
        return mapping
    state.labels = option_stage.parse_labels(sample, options)
    named_predictions = table.filter_by_role(columns, HeaderRole.PREDICTED)
    predicted = (named_predictions or columns)[-1]
    columns.remove(predicted)
    is_unnamed_field = sample.has_fields and sample.names and not named_predictions
    if is_unnamed_field or not (state.labels or columns):
        raise sample.make_error(
            f"needs a column of gold and one of predicted labels; {EVAL_MODEL_HINT}"
        )
    labels = (
        state.labels
        or statistics_stage.find_gold_components(state, columns, predicted)
        or header_stage.find_gold_labels(state, columns)
        or (columns[-1],)
    )
    columns = [column for column in columns if column not in labels]
    inputs = header_stage.find_word(state, columns) or tuple(columns[:1])
    if options.label_column is None and len(labels) == 1:
        inputs += tuple(
            column
            for column in columns
            if column not in inputs and table[predicted].values & table[column].values
        )
    return ColumnMapping(inputs, labels, True, predicted, state.id_columns, options.label_names)


def _resolve_id_columns(state: Resolution, schema: InputSchema | None = None) -> IdColumns:
    """Resolve the ID columns, leaving enough columns for the other roles."""
    if schema and (stored_ids := stored_stage.find_id_columns(state, schema)):
        return option_stage.apply_sentence_column(state, stored_ids)
    input_count = max(1, len(set(schema.inputs if schema else state.inputs or ())))
    allowed_columns = set() if state.allowed_column is None else {state.allowed_column}
    min_remaining = input_count + state.min_label_columns + len(allowed_columns)
    reserved = state.reserved_columns | allowed_columns
    id_columns = detect_id_columns(state.table, min_remaining, reserved)
    if schema and stored_stage.are_model_inputs(state, schema, id_columns):
        return IdColumns()
    return option_stage.apply_sentence_column(state, id_columns, min_remaining)


def _resolve_training_label(state: Resolution, word: int) -> int:
    candidates = statistics_stage.list_label_candidates(state, word)
    candidates = header_stage.filter_label_candidates(state, candidates)
    return statistics_stage.select_training_label(state, candidates, word)


def _resolve_model_labels(state: Resolution, schema: InputSchema) -> Columns:
    """Resolve the columns that contain a model's labels; empty if the file has none."""
    if state.options.predictions:
        if named := state.table.filter_by_role(state.free_columns, HeaderRole.PREDICTED):
            return (named[-1],)
        if stored_stage.has_appended_predictions(state, schema):
            return statistics_stage.select_appended_predictions(state)
    return (
        header_stage.find_by_stored_names(state.sample, schema, schema.labels)
        or stored_stage.find_label_components(state, schema)
        or stored_stage.find_label(state, schema)
        or statistics_stage.select_unknown_labels(state, schema)
    )
