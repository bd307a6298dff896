"""Choosing the offset unit of a whole file, from the records whose spans show it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tagger.corpus.text_record import TextRecord
from tagger.formats.records.offsets import OffsetUnit
from tagger.formats.records.record_fields import has_doccano_fields
from tagger.formats.records.tagged_records import TaggedRecords


def find_common_unit(records: Iterable[TextRecord]) -> str:
    """Return the most common `offset_unit` of `records`, or "" if none has one."""
    counts = Counter(record.offset_unit for record in records if record.offset_unit)
    return max(counts, key=counts.__getitem__, default="")


def resolve_ambiguous_spans(records: Sequence[TextRecord], fallback_unit: str) -> None:
    """Read the spans that fit both units in the unit of the other `records` of their file.

    If no record shows a unit, `fallback_unit` applies; if that is empty, the tool's unit stays.
    """
    ambiguous = [record for record in records if record.spans_by_unit]
    file_unit = (find_common_unit(records) or fallback_unit) if ambiguous else ""
    for record in ambiguous:
        assert record.spans_by_unit
        record.offset_unit = file_unit or next(iter(record.spans_by_unit))
        record.spans = record.spans_by_unit[record.offset_unit]


def choose_training_unit(records: Sequence[TextRecord], format_name: str) -> str:
    """Return the unit that a model of `records` writes in doccano's format."""
    if unit := find_common_unit(records):
        return unit
    is_from_doccano = format_name == "doccano" and has_doccano_fields(records[0].fields or {})
    return OffsetUnit.UTF16 if is_from_doccano else OffsetUnit.CODE_POINT


def choose_output_unit(tagged: TaggedRecords, record: TextRecord) -> str:
    """Return the unit in which the spans of `record` are written in doccano's format."""
    if tagged.is_format_requested:
        return OffsetUnit.UTF16
    if unit := record.offset_unit or tagged.schema.offset_unit:
        return unit
    # The model was trained on tokens, or saved without a unit.
    is_from_doccano = tagged.schema.format == "doccano" or has_doccano_fields(record.fields or {})
    return OffsetUnit.UTF16 if is_from_doccano else OffsetUnit.CODE_POINT
