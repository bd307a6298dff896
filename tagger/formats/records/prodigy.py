"""Prodigy's records and their tokens. A span's `token_end` is the index of its last token."""

import operator
from bisect import bisect_left, bisect_right
from itertools import chain
from typing import Any, override

import numpy as np

from tagger.corpus.text_record import TextRecord
from tagger.formats.records.json_stream import JsonObject
from tagger.formats.records.links import Links, read_links
from tagger.formats.records.offsets import InvalidRecordError
from tagger.formats.records.record_fields import detect_tool, has_prodigy_fields
from tagger.formats.records.span_parsing import WarningCollector
from tagger.formats.records.tagged_records import TaggedRecords
from tagger.formats.records.tool_serializer import ToolSerializer
from tagger.tokenization.tokenized_text import slice_text

_get_offsets = operator.itemgetter("start", "end")
_get_span_key = operator.itemgetter("start", "end", "label")
_UNUSED_TOKENS_WARNING = (
    "the tokens of %s record(s) do not match their text, so the text is tokenized again"
)


def is_prodigy_record(fields: JsonObject) -> bool:
    """Return whether `fields` has a text and a field of Prodigy, and no spans of doccano."""
    has_text = isinstance(fields.get("text"), str)
    return has_text and has_prodigy_fields(fields) and detect_tool(fields) != "doccano"


def set_token_offsets(record: TextRecord, fields: JsonObject, warnings: WarningCollector) -> None:
    """Set `record.token_offsets` from the tokens in `fields`, if they cover its text in order."""
    if not fields.get("tokens"):
        return
    text, flat_offsets = record.text, _list_token_offsets(fields)
    sorted_offsets = sorted(flat_offsets)
    if sorted_offsets[0] < 0 or sorted_offsets[-1] > len(text):
        raise InvalidRecordError(f"a token is outside the text, which has {len(text):,} characters")
    offsets = np.array(flat_offsets).reshape(-1, 2)
    words = slice_text(text, offsets)
    stripped_words = list(map(str.strip, words))
    covers_text = "".join("".join(stripped_words).split()) == "".join(text.split())
    if flat_offsets != sorted_offsets or not covers_text:
        warnings.add(_UNUSED_TOKENS_WARNING, record.location)
        return
    if stripped_words != words or not all(stripped_words):  # spaCy makes tokens of line breaks
        offsets[:, 0] = offsets[:, 1] - [len(word.lstrip()) for word in words]
        offsets[:, 1] = offsets[:, 0] + list(map(len, stripped_words))
        offsets = offsets[offsets[:, 0] < offsets[:, 1]]
    record.token_offsets = offsets


class ProdigySerializer(ToolSerializer):
    """Builds Prodigy's records."""

    name = "prodigy"
    private_fields = ("spans", "tokens", "answer", "relations")

    def __init__(self, tagged: TaggedRecords) -> None:
        super().__init__(tagged)
        self.span_field = tagged.source.names[1] if self.is_source_tool else "spans"
        self.token_offsets_by_record = tagged.group_tokens_by_record()

    @override
    def add_spans(self, index: int, fields: JsonObject) -> JsonObject:
        """Add the spans, and tokens if `fields` has none: Prodigy aligns spans with tokens."""
        record, spans = self.tagged.records[index], self.spans_by_record[index]
        is_original = self.has_original_spans(record)
        result = {"answer": "accept"} | fields if self.tagged.is_gold else dict(fields)
        if is_original and fields.get("tokens"):
            return result
        if record.token_offsets is not None and "tokens" in fields:
            flat_offsets = _list_token_offsets(fields) if spans else []
            token_starts, token_ends = flat_offsets[::2], flat_offsets[1::2]
        else:
            token_starts, token_ends = self.token_offsets_by_record[index].T.tolist()
            result["tokens"] = _create_tokens(record.text, token_starts, token_ends)
        span_objects = [
            {
                "start": start,
                "end": end,
                "token_start": bisect_right(token_ends, start),
                "token_end": bisect_left(token_starts, end) - 1,
                "label": label,
                **({} if probability is None else {"score": probability}),
            }
            for start, end, label, probability in spans
        ]
        field = self.span_field
        if is_original:
            return result | {field: _merge_span_fields(fields.get(field) or [], span_objects)}
        if self.tagged.is_gold:
            return result | _format_links(field, span_objects, read_links(self.tagged, record))
        if "relations" in fields:  # they refer to the old spans
            result["relations"] = []
        return result | {field: span_objects}


def _create_tokens(text: str, starts: list[int], ends: list[int]) -> list[JsonObject]:
    """Create Prodigy's token objects. `ws` is whether whitespace follows the token."""
    return [
        {
            "text": text[start:end],
            "start": start,
            "end": end,
            "id": index,
            "ws": text[end : end + 1].isspace(),
        }
        for index, (start, end) in enumerate(zip(starts, ends, strict=True))
    ]


def _format_links(field: str, spans: list[JsonObject], links: Links) -> JsonObject:
    """Return the field of `spans`, with their ids, and that of the relations between them."""
    span_by_key = {_get_span_key(span): span for span in spans}
    relations = [
        {
            "head": span_by_key[relation.head]["token_end"],
            "child": span_by_key[relation.child]["token_end"],
            "head_span": span_by_key[relation.head],
            "child_span": span_by_key[relation.child],
            "label": relation.label,
        }
        for relation in links.relations
    ]
    spans_with_ids = [
        span | {"id": links.id_by_span[key]} if key in links.id_by_span else span
        for key, span in span_by_key.items()
    ]
    return {field: spans_with_ids} | ({"relations": relations} if relations else {})


def _merge_span_fields(old_spans: list[Any], new_spans: list[JsonObject]) -> list[JsonObject]:
    """Return `new_spans`, each with the other fields, such as the id, of the equal old span."""
    old_span_by_key = {
        (span.get("start"), span.get("end"), span.get("label")): span
        for span in old_spans
        if isinstance(span, dict) and span.get("answer", "accept") == "accept"
    }
    return [old_span_by_key.get(_get_span_key(span), {}) | span for span in new_spans]


def _list_token_offsets(fields: JsonObject) -> list[int]:
    """Return each token's start and end, flattened. For one record, a list is faster than numpy."""
    try:
        return list(map(operator.index, chain.from_iterable(map(_get_offsets, fields["tokens"]))))
    except LookupError, TypeError:
        raise InvalidRecordError(
            'each of its "tokens" needs integers as "start" and "end"'
        ) from None
