"""The base class of the serializers that build the JSON objects of an annotation tool."""

from abc import ABC, abstractmethod
from typing import ClassVar

from tagger.corpus.text_record import TextRecord
from tagger.formats.records.json_stream import JsonObject
from tagger.formats.records.tagged_records import RecordSource, TaggedRecords
from tagger.formats.schema.input_schema import InputSchema


class ToolSerializer(ABC):
    """Adds the spans of one batch to JSON objects, in the structure that a tool imports."""

    name: ClassVar[str]
    private_fields: ClassVar[tuple[str, ...]]  # the fields that no other tool imports

    def __init__(self, tagged: TaggedRecords) -> None:
        self.tagged = tagged
        self.spans_by_record = tagged.group_spans_by_record()
        self.is_source_tool = tagged.source.format_name == self.name

    @abstractmethod
    def add_spans(self, index: int, fields: JsonObject) -> JsonObject:
        """Return `fields`, the JSON object of `tagged.records[index]`, with its spans."""

    def has_original_spans(self, record: TextRecord) -> bool:
        """Return whether `record` is from this tool, and is written with its gold spans."""
        if not self.tagged.has_gold_spans or record.fields is None:
            return False
        return self.tagged.source.select_tool(record.fields) == self.name

    def get_name_source(self) -> RecordSource | InputSchema:
        """Return the origin of the field names: the input, the training files, or the defaults."""
        if self.is_source_tool:
            return self.tagged.source
        return self.tagged.schema if self.tagged.schema.format == self.name else RecordSource()
