"""Reading raw text in batches."""

import os
import random

import pytest

from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.formats.reading import read_batches
from tagger.formats.records import raw_text
from tagger.formats.schema.input_schema import DetectionHints, InputSchema, ReadOptions
from tagger.limits import MAX_LINE_BYTES
from tagger.tokenization.tokenizer import CHARACTER_TOKENIZER


def read_text_batches(path, by_character=False, batch_bytes=1 << 18):
    schema = InputSchema.create_default(1)._replace(
        hints=DetectionHints(tokenizer=CHARACTER_TOKENIZER if by_character else None)
    )
    return read_batches(path, ReadOptions(format="text"), schema, batch_bytes=batch_bytes)


def read_sentences(path, **options):
    sentences = []
    for batch in read_text_batches(path, **options):
        sentences += batch.corpus.split_by_sentence(batch.words.to_list())
    return sentences


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Anna flew to Oslo. She stayed", "Anna flew to Oslo . | She stayed"),
        ("\ufeffone\r\ntwo\n\n \nthree", "one | two | three"),
        ("Dr. J. Lee left the U.S. in May.", "Dr. J. Lee left the U.S. in May ."),
        ("So did I. Then 3 more", "So did I . | Then 3 more"),
        (
            "I can't; Bo’s dog-sitter O'Neil won't've",
            "I ca n't ; Bo ’s dog-sitter O'Neil wo n't 've",
        ),
        ("$1,200.50 at 9:30, 5%.", "$ 1,200.50 at 9:30 , 5 % ."),
        (
            "(see https://a.org/b?c=1), a.b@c.org @bo #fun",
            "( see https://a.org/b?c=1 ) , a.b@c.org @bo #fun",
        ),
        ('"Go!" she said... "Why?!" No', '" Go ! " she said ... | " Why ?! " | No'),
        ("l'e\u0301te\u0301, हिन्दी है। ok", "l' e\u0301te\u0301 , हिन्दी है । | ok"),
        ("京都へ。「行く。」Wi-Fi", "京 都 へ 。 | 「 行 く 。 」 | Wi-Fi"),
        ("👩\u200d🔬👍🏽🇩🇰🇳🇴", "👩\u200d🔬 👍🏽 🇩🇰 🇳🇴"),
        ("# newdoc -DOCSTART-", "# newdoc - DOCSTART -"),
    ],
)
def test_text_is_split_into_sentences_and_tokens(write, text, expected):
    assert " | ".join(map(" ".join, read_sentences(write(text)))) == expected


def test_character_tokenizer_splits_text(write):
    assert read_sentences(write("京a e\u0301。b"), by_character=True) == [
        ["京", "a", "e\u0301", "。"],
        ["b"],
    ]


@pytest.mark.parametrize("seed", range(40))
def test_offsets_cover_the_text_at_any_batch_size(write, seed):
    rng = random.Random(seed)
    fragments = [
        *"aA1.!?'\"()-@#,é京。\u0301\u200d\xa0\t\x07🙂    ",
        "n't",
        "Mr",
        "'s",
        "www.",
        ". ",
    ]
    text = "".join(rng.choices(fragments + ["\n", "\r\n"] * (seed % 2), k=300))
    path = write(text)
    unbatched = read_sentences(path)
    assert "".join(map("".join, unbatched)) == "".join(text.split())
    size = rng.randint(1, 40)
    assert read_sentences(path, batch_bytes=size) == unbatched
    for batch in read_text_batches(path, batch_bytes=size):
        assert [text[start:end] for start, end in batch.offsets] == batch.words.to_list()
        lines = [text.count("\n", 0, start) + 1 for start, _ in batch.offsets]
        assert batch.corpus.lines.tolist() == lines


@pytest.mark.parametrize("seed", range(20))
def test_paragraph_boundaries_are_detected_across_blocks(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices(["a", " ", "\r", "\n", "\n"], k=200))
    blank_line_ends = []
    offset = text.index("\n") + 1
    for line in text[offset:].split("\n")[:-1]:
        offset += len(line) + 1
        if not line.strip():
            blank_line_ends.append(offset)
    size = rng.randrange(1, 6)
    blocks = [text[start : start + size] for start in range(0, len(text), size)]
    results = raw_text._find_record_ends(blocks, "paragraph")
    for index, (_, actual) in enumerate(results):
        block_ends = [end - index * size for end in blank_line_ends]
        assert actual == max((end for end in block_ends if 0 < end <= size), default=0)


def test_length_limit_applies_to_sentences_and_not_lines(write):
    assert len(read_sentences(write(("X" * 999 + ". ") * 1500))) == 1500
    with pytest.raises(TaggerError, match="line 2: has a sentence of more"):
        read_sentences(write("a\n" + ("x" * 999 + " ") * (MAX_LINE_BYTES // 900)))


def test_pipe_is_streamed_by_line():
    read_descriptor, write_descriptor = os.pipe()
    batches = read_text_batches(f"/dev/fd/{read_descriptor}")
    os.write(write_descriptor, b"Hi there\nand")
    batch = next(batches)
    assert batch.render(Column.from_texts("XY")) == b"Hi\tX\nthere\tY\n\n"
    os.close(write_descriptor)
    assert next(batches).offsets.tolist() == [[9, 12]]
    os.close(read_descriptor)
