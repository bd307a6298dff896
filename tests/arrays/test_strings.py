import random

import numpy as np
import pytest

from tagger.arrays.strings import StringArray, compute_affix_bounds, format_probabilities, to_bytes


def generate_texts(seed, count):
    rng = random.Random(seed)
    sizes = [0, 1, 2, 7, 8, 9, 15, 16, 17, 33, 300]
    return [
        "".join(rng.choices("aaaab\0é\n\udcff"[: 5 + seed], k=rng.choice(sizes)))
        for _ in range(count)
    ]


@pytest.mark.parametrize("count", [0, 1, 10, 9000])
@pytest.mark.parametrize("seed", range(5))
def test_string_array_matches_list_of_strings(seed, count):
    texts = generate_texts(seed, count)
    order = np.random.default_rng(seed).integers(0, max(count, 1), 2 * count)
    strings = StringArray.from_texts(texts).take(order)
    expected = [texts[i] for i in order]
    assert strings.to_list() == expected
    assert strings.join_bytes().tobytes() == to_bytes("".join(expected))
    ids, values = strings.intern()
    assert [values[i] for i in ids] == expected
    assert len(values) == len(set(expected))


def test_concatenation_keeps_order():
    chunks = [["a", ""], [], ["bc"]]
    arrays = list(map(StringArray.from_texts, chunks))
    assert StringArray.concatenate(arrays).to_list() == ["a", "", "bc"]


def test_intern_distinguishes_single_byte_differences():
    texts = [f"{'x' * index}{char}{'x' * (40 - index)}" for index in range(41) for char in "abc\0"]
    assert sorted(StringArray.from_texts(texts).intern()[1]) == sorted(texts)


@pytest.mark.parametrize("alphabet", ["ab\n", "a\n\xe9\u4eac\U0001f600\udc80\udcc3\udca9\uffff"])
def test_affixes_count_characters_and_not_bytes(alphabet):
    rng = random.Random(0)
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(6))) for _ in range(200)]
    buffer, starts, lengths = StringArray.from_texts(["before", *texts]).take(slice(1, None))
    sizes = [(99, 1), (99, 3), (1, 99), (4, 99), (4, 2), (2, 3)]
    bounds = compute_affix_bounds(texts, starts, starts + lengths, *np.array(sizes).T[:, :, None])
    for (suffix_length, prefix_length), *affix_bounds in zip(sizes, *bounds, strict=True):
        actual = [buffer[start:stop].tobytes() for start, stop in zip(*affix_bounds, strict=True)]
        assert actual == [
            text[-suffix_length:][:prefix_length].encode("utf-8", "surrogateescape")
            for text in texts
        ]


@pytest.mark.parametrize(("count", "max_length"), [(0, 5), (1, 0), (300, 70), (40_000, 18)])
def test_join_preserves_bytes_of_arbitrary_slices(count, max_length):
    rng = np.random.default_rng(count)
    buffer = rng.integers(256, size=200, dtype=np.uint8)
    lengths = rng.integers(max_length + 1, size=count)
    starts = rng.integers(len(buffer) + 1 - lengths)
    chunks = [
        buffer[start : start + size].tobytes() for start, size in zip(starts, lengths, strict=True)
    ]
    assert StringArray(buffer, starts, lengths).join_bytes().tobytes() == b"".join(chunks)


def test_probability_formatting_matches_printf():
    probabilities = np.concatenate(
        [np.random.default_rng(0).random(5000), [0, 1, 1e-9, 0.9999996, 0.001]]
    )
    assert format_probabilities(probabilities).to_list() == [
        f"{probability:f}" for probability in probabilities
    ]
