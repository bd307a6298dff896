"""Texts with spans from a Python caller. Offsets count code points, as Python does."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from tagger.corpus.corpus import RecordCorpus
from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.formats.records.alignment import validate_alignment
from tagger.formats.records.empty_runs import select_skipped_records
from tagger.formats.records.offsets import InvalidRecordError, OffsetUnit
from tagger.formats.records.reader import build_corpus_from_records
from tagger.formats.records.record_fields import SkippedRecordError, get_accepted_spans, is_reviewed
from tagger.formats.records.span_parsing import (
    WarningCollector,
    parse_spans,
    set_spans,
    validate_text,
)
from tagger.formats.schema.input_schema import InputSchema, ReadOptions

_SPAN_FIELDS = ("spans", "entities", "label", "labels")
_SCHEMA = InputSchema(
    2,
    (0,),
    (1,),
    "doccano",
    names=("text", "label"),
    has_fields=True,
    has_records=True,
    offset_unit=OffsetUnit.CODE_POINT,
)


def is_text_with_spans(item: Any) -> bool:
    """Return whether `item` is `(text, spans)`, `(text, {...})`, a record or an `Annotation`."""
    if isinstance(item, Mapping):
        return "text" in item
    if hasattr(item, "spans"):
        return hasattr(item, "text")
    if not (isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str)):
        return False
    is_list = isinstance(item[1], list | tuple)
    return isinstance(item[1], Mapping) or (
        is_list and not any(isinstance(value, str) for value in item[1])
    )


def _find_span_field(fields: Mapping[str, Any]) -> str | None:
    """Return the first field with spans, or else an empty one. Class names are not spans."""
    names = [
        name
        for name in _SPAN_FIELDS
        if isinstance(fields.get(name), list | tuple)
        and not any(isinstance(item, str) for item in fields[name])
    ]
    # A malformed "spans" or "entities" is returned too, so that it is reported.
    malformed = [name for name in _SPAN_FIELDS[:2] if fields.get(name) is not None]
    return next(chain(filter(fields.get, names), names, malformed), None)


def build_corpus_from_texts(
    items: Sequence[Any], options: ReadOptions | None
) -> tuple[RecordCorpus, InputSchema]:
    """Validate and tokenize `items`, each of which satisfies `is_text_with_spans`."""
    options = options or ReadOptions()
    warnings = WarningCollector()
    records = []
    for number, item in enumerate(items, 1):
        record = TextRecord("", id=number)
        if hasattr(item, "spans"):
            item = item.text, item.spans
        text, spans = (item["text"], item) if isinstance(item, Mapping) else item
        try:
            if isinstance(spans, Mapping):
                record.is_reviewed = is_reviewed(spans)
                spans = get_accepted_spans(spans, _find_span_field(spans))
            record.text = validate_text(text, "text")
            if isinstance(spans, list | tuple):
                spans = [span._asdict() if hasattr(span, "_asdict") else span for span in spans]
            raw_spans = parse_spans(spans, "spans", options.label_names)
            set_spans(record, raw_spans, [OffsetUnit.CODE_POINT], warnings)
        except InvalidRecordError as error:
            raise TaggerError(f"{record.location}: {error}") from None
        except SkippedRecordError as reason:
            warnings.add(f"left out %s record(s) {reason}", record.location)
            continue
        records.append(record)
    validate_alignment(warnings.sampled_spans)
    if items and not records:
        raise TaggerError(f"no record has annotations: {'; '.join(warnings.format_messages())}")
    skipped = select_skipped_records(records, options.empty_records)
    records = [record for record in records if record not in skipped]
    warnings.log_messages()
    corpus = build_corpus_from_records(records, options.tokenizer)
    if not len(corpus.lengths):
        raise TaggerError("there are no tokens; give some texts with spans")
    return corpus, _SCHEMA
