"""The registry: its entries, detection, and lazy imports."""

import subprocess
import sys
from pathlib import Path

import pytest

from tagger.formats.format import Reader, Writer
from tagger.formats.reading import read_corpus
from tagger.formats.records import json_stream
from tagger.formats.registry import FORMATS, get_format_by_name

LIST_MODULES_SCRIPT = """
import sys
import tagger.cli.tag
from tagger.formats.reading import read_batches
from tagger.formats.schema.input_schema import InputSchema, ReadOptions

for batch in read_batches(sys.argv[1], ReadOptions(), InputSchema.create_default(1)):
    batch.render(batch.words)
print(*sys.modules)
"""


@pytest.mark.parametrize("name", FORMATS)
def test_entry_has_a_reader_a_writer_and_unique_aliases(name):
    entry = FORMATS[name]
    assert issubclass(entry.get_reader_class(), Reader)
    serialize_records = entry.get_writer_class().serialize_records
    assert (serialize_records is not Writer.serialize_records) == entry.writes_records
    for alias in (name, *entry.aliases):
        assert get_format_by_name(alias.upper()) is entry


def test_detection_parses_the_first_json_record_once(write, monkeypatch):
    decoded_objects = []
    raw_decode = json_stream._raw_decode

    def decode_and_record(*args):
        result = raw_decode(*args)
        decoded_objects.append(result[0])
        return result

    monkeypatch.setattr(json_stream, "_raw_decode", decode_and_record)
    read_corpus(write('{"text": "Anna flew", "label": [[0, 4, "PER"]]}\n'))
    assert len(decoded_objects) == 2  # once for detection, and once for reading


def test_column_file_imports_no_other_format(write):
    command = [sys.executable, "-c", LIST_MODULES_SCRIPT, write("Anna\nflew\n")]
    repository = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=repository, capture_output=True, text=True, check=True)
    modules = result.stdout.split()
    assert "tagger.formats.tabular.columns" in modules
    other_formats = (".formats.records", ".conllu", ".jsonl", ".word_tag", ".sentence_rows")
    assert not [module for module in modules if any(name in module for name in other_formats)]
