import random

import numpy as np
import pytest

from tagger.arrays.strings import StringArray, to_bytes, to_text
from tagger.compat.crfpp.trie import NOT_FOUND, Trie, build_cells
from tagger.features.fingerprints import FeatureStrings, HashedSubstrings


def build_trie(keys):
    return Trie(
        build_cells(StringArray.from_texts(list(map(to_text, keys))), np.arange(len(keys)) * 3)
    )


def find_reference(cells, key):
    """Look up `key` as CRF++ does, without bounds checks."""
    base = cells[0][0]
    for byte in key:
        child, check = cells[base + byte + 1]
        if check != base:
            return NOT_FOUND
        base = child
    value, check = cells[base]
    return -value - 1 if check == base and value < 0 else NOT_FOUND


@pytest.mark.parametrize("count", [0, 1, 2, 30, 3000])
@pytest.mark.parametrize("alphabet", [b"ab", b"\0\n\x80\xfe\xff", bytes(range(256))])
def test_trie_matches_a_dictionary(count, alphabet):
    rng = random.Random(count)
    words = [
        bytes(rng.choices(alphabet, k=rng.choice([1, 2, 3, 20]))) for _ in range(2 * count + 1)
    ]
    keys = sorted(set(words[:count]))
    trie, expected = build_trie(keys), {key: 3 * index for index, key in enumerate(keys)}
    cells = trie.cells.tolist()
    assert max(base for base, _ in cells) + 256 < len(cells)
    assert [find_reference(cells, word) for word in words] == [
        expected.get(word, NOT_FOUND) for word in words
    ]

    split_indices = [rng.randrange(len(word) + 1) for word in words]
    substrings = [
        substring
        for word, split_index in zip(words, split_indices, strict=True)
        for substring in (word[:split_index], word[split_index:])
    ]
    pieces = HashedSubstrings.from_texts(list(map(to_text, substrings)))
    actual = trie.find(FeatureStrings(pieces, list(np.arange(len(substrings)).reshape(-1, 2).T)))
    assert actual.tolist() == [expected.get(word, NOT_FOUND) for word in words]

    names, ids = trie.list_items()
    assert dict(zip(map(to_bytes, names.to_list()), ids.tolist(), strict=True)) == expected


@pytest.mark.parametrize("word", ["a", "é", "京都", "😀x"])
def test_is_utf8_rejects_invalid_byte_sequences(word):
    encoded = word.encode()
    assert build_trie([b"U", b"U" + encoded]).is_utf8()
    for invalid in (
        encoded + b"\x80",
        encoded + b"\xe4\xba",
        b"\xc3" + encoded,
        "京都".encode("euc-jp"),
    ):
        assert not build_trie([b"U", b"U" + invalid]).is_utf8()


def test_list_items_rejects_a_cycle():
    cells = np.zeros((400, 2), np.int32)
    cells[0], cells[5], cells[9] = (1, 0), (-1, 5), (5, 5)
    with pytest.raises(ValueError, match="cycle"):
        Trie(cells).list_items()
