"""Vectorized line classification, against line-by-line oracles."""

import random

from tagger.formats.detection.sampling import DOCUMENT_MARKERS
from tagger.formats.tabular.line_types import find_marker_lines
from tagger.io.chunks import Chunk


def starts_with_marker(line):
    text = line.lstrip(b" \t") + b" "
    return any(text.startswith((marker + b" ", marker + b"\t")) for marker in DOCUMENT_MARKERS)


def test_find_marker_lines_matches_oracle_at_every_alignment():
    rng = random.Random(0)
    fragments = [*DOCUMENT_MARKERS, b" ", b"\t", b"a", b"#", b"-DOC", b" new", b"begin"]
    for _ in range(1000):
        lines = [
            b"".join(rng.choices(fragments, k=rng.randint(0, 3))) for _ in range(rng.randint(1, 5))
        ]
        expected = [index for index, line in enumerate(lines) if starts_with_marker(line)]
        assert find_marker_lines(Chunk("file", 1, b"\n".join(lines) + b"\n")) == expected
