"""Reading word vectors from text, binary and compressed files."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest

from tagger.errors import TaggerError
from tagger.io import vector_files

CANONICAL_FILE = "Łódź 1 -0.5\n7 2.5e-1 0\n"


@pytest.fixture(params=[5, 1000], ids=["small blocks", "one block"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(vector_files, "BLOCK_BYTES", request.param)

    def read_file(content, encoding="utf-8", name="v"):
        data = content if isinstance(content, bytes) else content.encode(encoding)
        (tmp_path / name).write_bytes(data)
        blocks = vector_files.read_vectors(str(tmp_path / name), encoding)
        return [
            pair for words, actual in blocks for pair in zip(words, actual.tolist(), strict=True)
        ]

    return read_file


def encode_binary(words, vectors, end=b"\n"):
    entries = zip(words, vectors.astype("<f4"), strict=True)
    return b"%d %d\n" % vectors.shape + b"".join(w + b" " + v.tobytes() + end for w, v in entries)


def create_zip(data):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "vectors")
        archive.writestr("model.txt", data)
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CANONICAL_FILE,
        CANONICAL_FILE.rstrip(),
        "2 2\n" + CANONICAL_FILE.replace("\n", " \n"),
        "\ufeff2 2\r\n" + CANONICAL_FILE.replace("\n", "\r\n"),
        "\n" + CANONICAL_FILE.replace(" ", "\t") + "\n\n",
        "3 2\n" + CANONICAL_FILE + "  9 9\n",
    ],
)
def test_equivalent_files_give_the_same_vectors(read, text):
    assert read(text) == read(text, "utf-16") == [("Łódź", [1, -0.5]), ("7", [0.25, 0])]


def test_glove_header_excludes_the_unknown_word(read):
    text = CANONICAL_FILE + "<unk> 0 1\n"
    assert read("2 2\n" + text) == read("3 2\n" + text) == read(text)


def test_word_may_contain_spaces(read):
    actual = read("a 1 2\n. . . 3 4\n1\u00a02 5 6\n")
    assert actual[1:] == [(". . .", [3, 4]), ("1\u00a02", [5, 6])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CANONICAL_FILE + "fox 1\n", "line 3: expected a word and 2 numbers, found 1"),
        (CANONICAL_FILE + "fox 1 2 3\n", "line 3: expected a word and 2 numbers, found 3"),
        (CANONICAL_FILE + "fox 1 nan\n", "line 3: the word must be followed by numbers"),
        (CANONICAL_FILE + "fox 1 1e99\n", "line 3: the word must be followed by numbers"),
        ("fox 0,5 1,5\n", "line 1: the word must be followed by numbers"),
        ("fox,1,2\n", "line 1: expected a word and at least 2 numbers"),
        ("5 2\n" + CANONICAL_FILE, "promises 5 vectors, but there are 2"),
        ("3 2\n" + CANONICAL_FILE, "promises 3 vectors, but there are 2"),
        ("1 2\n" + CANONICAL_FILE, "promises 1 vectors, but there are 2"),
        ("4 2\n" + CANONICAL_FILE + "<unk> 0 1\n", "promises 4 vectors, but there are 3"),
    ],
)
def test_invalid_files_are_rejected(read, text, message):
    with pytest.raises(TaggerError, match=message):
        read(text)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("end", [b"\n", b""], ids=["word2vec", "gensim"])
def test_binary_and_text_files_round_trip(read, seed, end):
    random = np.random.default_rng(seed)
    vectors = random.integers(-999, 999, (4**seed % 501, 2 + seed**2)) / 8
    vectors = vectors if seed % 2 else random.normal(size=vectors.shape).astype(np.float32)
    words = [f"ż{index}" for index in range(len(vectors))]
    expected = list(zip(words, vectors.tolist(), strict=True))
    assert read(encode_binary(map(str.encode, words), vectors, end)) == expected
    vector_files.write_vectors(stream := io.BytesIO(), words, vectors)
    actual = read(stream.getvalue())
    assert [word for word, _ in actual] == words
    np.testing.assert_allclose([vector for _, vector in actual], vectors, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("v.gz", gzip.compress),
        ("v.bz2", bz2.compress),
        ("v.xz", lzma.compress),
        ("v.ZIP", create_zip),
    ],
)
def test_compressed_files_are_read(read, name, compress):
    assert read(compress(CANONICAL_FILE.encode()), name=name) == read(CANONICAL_FILE)
    with pytest.raises(TaggerError, match="cannot be"):
        read(compress(CANONICAL_FILE.encode())[:-9], name=name)


def test_only_a_few_truncated_characters_are_tolerated(read):
    words = [b"w%d" % index for index in range(999)]
    assert len(read(encode_binary([*words, b"caf\xc3"], np.ones((1000, 2))))) == 1000
    with pytest.raises(TaggerError, match="words are not UTF-8"):
        read("café 1 2\nthé 3 4\n".encode("latin-1"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encode_binary([b"a", b"b"], np.ones((2, 3)))[:-5], "damaged or cut short"),
        (encode_binary([b"a", b"b"], np.full((2, 3), np.nan)), "damaged or cut short"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "whole fastText model"),
        (CANONICAL_FILE.encode("utf-16"), "not UTF-8 text"),
        (b"2 99999999\n", "at most 4,096"),
        (b"", "has no vectors"),
    ],
)
def test_invalid_bytes_are_rejected(read, data, message):
    with pytest.raises(TaggerError, match=message):
        read(data)
