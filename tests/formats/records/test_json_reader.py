"""Reading JSON records: the fields of doccano and Prodigy, invalid records, and pipes."""

import os

import pytest
from support.exports import (
    GOLD_SPAN_TEXTS,
    SPANS,
    TEXT,
    make_doccano_records,
    make_span_objects,
    read_export,
    read_records,
    read_span_texts,
    to_jsonl,
    to_prodigy,
)

import tagger
from tagger.errors import TaggerError
from tagger.formats.reading import read_batches
from tagger.formats.schema.input_schema import ReadOptions


def test_doccano_integer_labels_are_named(write):
    annotations = make_span_objects([(0, 4, 1), (13, 21, 2)], "start_offset", "end_offset")
    path = write(to_jsonl({"text": TEXT, "annotations": annotations}))
    assert read_span_texts(path) == [[("Anna", "1"), ("New York", "2")]]
    assert read_span_texts(path, label_names=("-", "PER", "LOC")) == GOLD_SPAN_TEXTS


def test_blank_spans_are_reported_and_overlapped_spans_are_scored(write, model):
    spans = [*SPANS, (17, 21, "PER"), (4, 5, "X"), (5, 8, "PART")]
    records = [{"text": TEXT, "label": SPANS}, {"id": "b", "text": TEXT, "label": spans}]
    path = write(to_jsonl(*records))
    _, _, logged_messages = read_export(path)
    assert "overlap" not in logged_messages  # only training knows which spans it leaves out
    assert "1 span(s) that hold no text" in logged_messages
    assert tagger.read(path).sentences[1][:3] == ["Anna", "fle", "w"]
    assert tuple(model.evaluate(path).span_counts) == (6, 4, 4)


@pytest.mark.parametrize(
    ("invalid_line", "expected_message"),
    [
        ('{"text": "a", "label": [[0, 1, "X"]', "is not valid JSON"),
        ('{"text": "a}', "is not valid JSON"),
        ("text", "is not valid JSON"),
        ('{"text": "a", "label": [[0, 2, "X"]]}', "outside the text"),
        ('{"text": "a", "label": [[-1, 1, "X"]]}', "0 <= start <= end"),
        ('{"text": "a", "label": [["0", 1, "X"]]}', "0 <= start <= end"),
        ('{"text": "a", "label": [[0, 1, ""]]}', "give it a name"),
        ('{"text": "a", "label": [[0, 1]]}', "give each span as"),
        (
            '{"text": "ab", "label": [{"start": 0, "end": 1, "label": "X", "text": "b"}]}',
            "should be 'b'",
        ),
        ('{"label": []}', "has no text"),
        ('{"text": "\\ud83d", "label": []}', "half of a character"),
    ],
)
def test_invalid_record_error_has_its_location(write, invalid_line, expected_message):
    valid_line = to_jsonl({"text": TEXT, "label": SPANS})
    with pytest.raises(TaggerError, match=f"file0.txt, line 3.*{expected_message}"):
        read_export(write(f"{valid_line}\n{invalid_line}\n{valid_line}"))


def test_pipe_is_streamed_by_record(model):
    read_descriptor, write_descriptor = os.pipe()
    batches = read_batches(
        f"/dev/fd/{read_descriptor}", ReadOptions(), model.model.get_schema_with_hints()
    )
    for index in (1, 2):
        os.write(write_descriptor, to_jsonl({"id": index, "text": TEXT}).encode())
        assert [text_record.id for text_record in next(batches).records] == [index]
    os.close(write_descriptor)
    assert not list(batches)
    os.close(read_descriptor)


@pytest.mark.parametrize("step", [1, -1])
def test_doccano_and_prodigy_records_may_share_a_file(write, step):
    records = make_doccano_records()
    mixed = [*map(to_prodigy, records[:3]), to_prodigy(records[0], "reject"), *records[3:]]
    text_records = read_records(write(to_jsonl(*mixed[::step])))
    actual = [list(map(list, text_record.spans)) for text_record in text_records]
    assert actual == [record["label"] for record in records[::step]]
