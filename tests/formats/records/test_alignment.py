"""Detecting spans with shifted offsets, and URLs in the text field."""

import pytest
from support.exports import make_doccano_records, read_records, to_jsonl

import tagger
from tagger.errors import TaggerError


@pytest.mark.parametrize(
    ("start_shift", "end_shift", "expected"),
    [
        (1, 1, r"by \+1.*'irel Tovash ' instead of 'Mirel Tovash'; subtract 1"),
        (-1, -1, "by -1.*add 1 to every start and end"),
        (3, 3, r"by \+3"),
        (0, -1, "'Mirel Tovas' instead of 'Mirel Tovash'; add 1 to every end offset"),
        (1, 0, "subtract 1 from every start offset"),
    ],
)
@pytest.mark.parametrize("suffix", [" last spring.", ""])
def test_shifted_offsets_are_an_error(write, start_shift, end_shift, expected, suffix):
    records = make_doccano_records(start_shift, end_shift, suffix)
    with pytest.raises(TaggerError, match=f"line 1,.*({expected})"):
        read_records(write(to_jsonl(*records)))
    with pytest.raises(TaggerError, match=expected):
        tagger.Dataset(records)


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("חנות ב[{}] נפתחה", ["זרמון", "תלפיס", "כרדום", "סנבר"]),
        ("我在[{}]工作", ["北京", "上海", "广州", "深圳"]),
        ("Das ist [{}]s Haus", ["Anna", "Peter", "Karl", "Eva"]),
        ("Ngihlala e[{}] manje", ["Goli", "Thekwini", "Kapa", "Pitoli"]),
    ],
)
def test_spans_that_exclude_an_affix_are_read(write, pattern, words):
    start = pattern.index("[")
    records = [
        {"text": pattern.replace("[{}]", word), "label": [[start, start + len(word), "X"]]}
        for word in words * 3
    ]
    assert len(read_records(write(to_jsonl(*records)))) == 12


def test_check_lists_a_span_that_splits_a_word(run, write):
    records = make_doccano_records()
    records[2]["label"][0][1] -= 2
    result = run("check", write(to_jsonl(*records)))
    assert "line 3, record 3: the PER span 'Corvin Pla' splits" in result.out


@pytest.mark.parametrize("start", [2, 300])
@pytest.mark.parametrize(
    "url", ["/data/upload/4/5be0a7c1-letters.txt", "s3://bucket/letters", "https://a.org/letters"]
)
def test_url_as_the_text_is_an_error(write, url, start):
    value = {"start": start, "end": start + 8, "labels": ["PER"]}
    task = {"data": {"text": url}, "annotations": [{"result": [{"value": value}]}]}
    for record in (task, {"text": url, "label": [[start, start + 8, "PER"]]}):
        with pytest.raises(TaggerError, match="holds a URL or path"):
            read_records(write(to_jsonl(record)))


def test_spans_of_the_parts_of_urls_are_read(write):
    record = {"text": "https://example.org/a.txt", "label": [[8, 19, "HOST"]]}
    assert len(read_records(write(to_jsonl(*[record] * 5)))) == 5
