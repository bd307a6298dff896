"""The steps of reading labeled texts that need all records of all files."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from tagger.formats.format import Batch
from tagger.formats.records.empty_runs import select_skipped_records
from tagger.formats.records.units import choose_training_unit, resolve_ambiguous_spans
from tagger.formats.schema.input_schema import InputSchema, ReadOptions


def finalize_record_batches(
    batches: Sequence[Batch],
    schema: InputSchema,
    is_new_schema: bool,
    options: ReadOptions,
) -> Iterator[tuple[Batch, InputSchema]]:
    """Resolve offset units, apply `options.empty_records`, and complete a new `schema`.

    The batches of records must not have been tokenized yet.
    """
    controls: dict[str, str] = {}
    for reader, file_batches in groupby(batches, key=lambda batch: batch.reader):
        file_records = [record for batch in file_batches for record in batch.records]
        resolve_ambiguous_spans(file_records, schema.offset_unit)
        controls = dict(reader.describe_source().control_by_type) | controls
    records = [record for batch in batches for record in batch.records]
    policy = "keep" if options.predictions else options.empty_records
    skipped = select_skipped_records(records, policy)
    if is_new_schema:
        schema = schema._replace(offset_unit=choose_training_unit(records, schema.format))
        if set(controls.values()) - {schema.names[1]}:
            schema = schema._replace(controls=tuple(sorted(controls.items())))
    for batch in batches:
        if skipped and batch.records:
            batch.records = [record for record in batch.records if record not in skipped]
            if not batch.records:
                continue
        yield batch, schema
