"""JSON records are decoded incrementally, in linear time, and up to a size limit."""

import json
import random

import pytest
from support.exports import (
    to_jsonl,
)

from tagger.errors import TaggerError
from tagger.formats.records import json_stream


def split_into_blocks(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def decode_records(blocks):
    events = json_stream.iter_json_records("f", blocks)
    return [event[1] for event in events if not isinstance(event, int)]


@pytest.mark.parametrize("seed", range(20))
def test_json_records_are_independent_of_the_block_size(seed):
    rng = random.Random(seed)
    records = [
        {"text": 'é😀"]\n' * rng.randrange(4), "x": [rng.random(), None, {}]} for _ in range(9)
    ]
    cases = [
        (to_jsonl(*records), [1, 2]),
        (json.dumps(records), [1, 1]),
        (json.dumps(records, indent=1, ensure_ascii=False), [2, 10]),
    ]
    content, expected_lines = cases[seed % len(cases)]
    data = content.encode()
    events = json_stream.iter_json_records("f", split_into_blocks(data, rng.randint(1, 30)))
    actual = [event for event in events if not isinstance(event, int)]
    assert [record for _, record in actual] == records
    assert [line for line, _ in actual][:2] == expected_lines
    truncated_data = data[: rng.randrange(2, len(data) - 2)].rstrip(b"}\n")
    with pytest.raises(TaggerError, match="f, line"):
        decode_records([truncated_data])


@pytest.mark.parametrize("indent", [None, 1])
def test_json_decoding_work_is_linear_in_the_record_length(monkeypatch, indent):
    record = {"text": "a", "tokens": [{"text": "}", "id": index} for index in range(20_000)]}
    data = json.dumps(record, indent=indent).encode()
    decoded_lengths = []
    raw_decode = json_stream._raw_decode

    def decode_and_log_length(buffer, start):
        decoded_lengths.append(len(buffer) - start)
        return raw_decode(buffer, start)

    monkeypatch.setattr(json_stream, "_raw_decode", decode_and_log_length)
    assert decode_records(split_into_blocks(data, 1000)) == [record]
    assert sum(decoded_lengths) < 4 * len(data)


@pytest.mark.parametrize("seed", range(30))
def test_json_record_is_yielded_before_the_next_block_is_read(monkeypatch, seed):
    monkeypatch.setattr(json_stream, "_MAX_EAGER_LENGTH", 0)
    rng = random.Random(seed)
    strings = ["".join(rng.choices('{}[]"\\\n é', k=rng.randrange(6))) for _ in range(40)]
    record = {"items": [{key: [key, {}]} for key in strings]}
    data = json.dumps(record, indent=rng.choice([None, 2]), ensure_ascii=False).encode()

    def iter_blocks():
        yield from split_into_blocks(rng.choice([b"", b"[\n"]) + data, rng.randrange(1, 9))
        pytest.fail("the reader waited for input after a complete record")

    events = json_stream.iter_json_records("f", iter_blocks())
    assert next(event for event in events if not isinstance(event, int))[1] == record


def test_json_syntax_error_in_a_long_record_has_its_line():
    data = b'\n\n{\n"a": [\n' + b"1,\n" * 5000 + b"oops,\n" + b"1,\n" * 5000
    with pytest.raises(TaggerError, match="f, line 5005: is not valid JSON"):
        decode_records(split_into_blocks(data, 1)[:2] + split_into_blocks(data[2:], 100))


def test_record_size_is_limited(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_RECORD_CHARACTERS", 1000)
    with pytest.raises(TaggerError, match="more than 1,000 characters"):
        list(json_stream.iter_json_records("f", [b'{"text": "', *[b"a" * 100] * 30, b'"}']))


@pytest.mark.parametrize("block_size", [7, 10_000])
def test_json_record_limit_is_independent_of_the_block_size(monkeypatch, block_size):
    data = json.dumps({"text": "a" * 6000}).encode()
    monkeypatch.setattr(json_stream, "MAX_RECORD_CHARACTERS", len(data))
    assert len(decode_records(split_into_blocks(data + b"\n" + data, block_size))) == 2
    monkeypatch.setattr(json_stream, "MAX_RECORD_CHARACTERS", len(data) - 1)
    with pytest.raises(TaggerError, match="f, line 1: starts a record of more than"):
        decode_records(split_into_blocks(data, block_size))
