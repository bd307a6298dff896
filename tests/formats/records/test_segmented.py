"""Reading word-segmented text."""

import pytest
from support.exports import read_span_texts


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_segmented_text_has_one_sentence_per_line(write, newline):
    path = write(f"\ufeff北京\u3000大学{newline}{newline}在  上海{newline}")
    span_texts = read_span_texts(path, format="segmented")
    sentences = [[word for word, _ in spans] for spans in span_texts]
    assert sentences == [["北京", "大学"], ["在", "上海"]]
