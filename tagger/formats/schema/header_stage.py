"""Stage 2: column names that are conventional, or equal to those of the model's training files."""

from collections.abc import Sequence

from tagger.formats.schema.headers import HeaderRole, get_header_role
from tagger.formats.schema.input_schema import InputSchema, TableSample
from tagger.formats.schema.resolution import Columns, Resolution


def find_word(state: Resolution, candidates: Sequence[int]) -> Columns | None:
    """Find the first of `candidates` that is named as the word."""
    return tuple(state.table.filter_by_role(candidates, HeaderRole.WORD)[:1]) or None


def find_model_inputs(state: Resolution, schema: InputSchema) -> Columns | None:
    """Find a model's inputs by name, or else the word column if the model reads only that."""
    sample = state.sample
    if (inputs := find_by_stored_names(sample, schema, schema.inputs)) is not None:
        return inputs
    names = [schema.names[column] if schema.names else str(column) for column in schema.inputs]
    word = find_word(state, range(sample.width))
    has_one_input = len(set(schema.inputs)) == 1
    if word and has_one_input and get_header_role(names[0]) in (None, HeaderRole.WORD):
        return word * schema.input_count
    if sample.has_fields and sample.names and schema.input_count > 1:
        raise sample.make_error(
            f"the model reads {schema.input_count} columns ({', '.join(names)}), but this file"
            f" has the fields {', '.join(sample.names)[:200]}; name the ones to read with --columns"
        )
    return None


def filter_label_candidates(state: Resolution, candidates: list[int]) -> list[int]:
    """Return the `candidates` that are named as labels, and those that compete with them."""
    table = state.table
    named = table.filter_by_role(candidates, HeaderRole.LABEL)
    prefixed = [column for column in candidates if table[column].has_span_prefixes]
    # Span labels compete with a named column unless that contains span labels too.
    if set(named) & set(prefixed):
        return named
    if named:
        return sorted(named + [column for column in prefixed if table[column].entity_token_count])
    if state.sample.has_fields:
        return sorted({*prefixed, *table.filter_by_role(candidates, HeaderRole.TAGS)}) or candidates
    return candidates


def find_gold_labels(state: Resolution, candidates: Sequence[int]) -> Columns | None:
    """Find the only one of `candidates` that is named as a label."""
    named = state.table.filter_by_role(candidates, HeaderRole.LABEL)
    return tuple(named) if len(named) == 1 else None


def find_by_stored_names(
    sample: TableSample, schema: InputSchema, columns: Sequence[int]
) -> Columns | None:
    """Find the columns of `sample` named as `columns` are in `schema`; None if any is missing."""
    names = [name.lower() for name in sample.names]
    stored_names = [schema.names[column].lower() for column in columns if schema.names]
    if schema.names and all(name and names.count(name) == 1 for name in stored_names):
        return tuple(map(names.index, stored_names))
    return None
