"""Layers of nested spans, against oracles that compare every pair of spans."""

import random

import numpy as np
import pytest

from tagger.labels.nesting import (
    NestingOrder,
    assign_layers,
    find_source_sets,
    mark_crossing_spans,
    mark_overlapping_spans,
    mark_shared_extents,
    unite_spans,
)
from tagger.labels.spans import Spans, encode_spans, find_spans

TOKEN_COUNT = 14
TYPES = ["B", "C", "A"]


def build_spans(triples):
    starts, stops = np.array([triple[:2] for triple in triples], np.intp).reshape(-1, 2).T
    type_ids = np.array([TYPES.index(triple[2]) for triple in triples], np.intp)
    return Spans(starts, stops, type_ids, TYPES)


def list_triples(spans):
    types = [spans.types[type_id] for type_id in spans.type_ids]
    return list(zip(spans.starts.tolist(), spans.stops.tolist(), types, strict=True))


def generate_cases():
    rng = random.Random(0)
    for _ in range(100):
        extents = [sorted(rng.sample(range(TOKEN_COUNT + 1), 2)) for _ in range(rng.randrange(8))]
        yield sorted({(start, min(stop, start + 4), rng.choice(TYPES)) for start, stop in extents})


def is_overlapping(first, second):
    return first != second and first[0] < second[1] and second[0] < first[1]


@pytest.mark.parametrize("order", NestingOrder)
def test_assign_layers_matches_recursive_definition(order):
    sign = 1 if order is NestingOrder.INNERMOST_FIRST else -1
    for triples in generate_cases():
        expected = {}
        for span in sorted(triples, key=lambda span: (sign * (span[1] - span[0]), span)):
            layers = [layer for other, layer in expected.items() if is_overlapping(span, other)]
            expected[span] = max(layers, default=-1) + 1
        actual = assign_layers(build_spans(triples), order).tolist()
        assert actual == [expected[span] for span in triples]


@pytest.mark.parametrize("order", NestingOrder)
def test_unite_spans_inverts_encoded_layers(order):
    lengths = np.array([TOKEN_COUNT])
    for triples in generate_cases():
        spans = build_spans(triples)
        layer_indices = assign_layers(spans, order)
        layers = [
            find_spans(
                encode_spans(spans.take(layer_indices == index), lengths, "iob2"), lengths, "iob2"
            )
            for index in range(layer_indices.max(initial=0) + 1)
        ]
        united, _ = unite_spans([*layers, layers[0]])
        assert sorted(list_triples(united)) == triples
        keys = [(start, -stop) for start, stop, _ in list_triples(united)]
        assert keys == sorted(keys)


def test_overlap_masks_match_pairwise_comparison():
    def is_crossing(first, second):
        left, right = sorted([first, second])
        return left[0] < right[0] < left[1] < right[1]

    def has_same_extent(first, second):
        return first != second and first[:2] == second[:2]

    oracles = {
        mark_overlapping_spans: is_overlapping,
        mark_crossing_spans: is_crossing,
        mark_shared_extents: has_same_extent,
    }
    for triples in generate_cases():
        for mark_spans, is_related in oracles.items():
            expected = [any(is_related(span, other) for other in triples) for span in triples]
            assert mark_spans(build_spans(triples)).tolist() == expected


def test_unite_spans_retains_duplicate_with_highest_score():
    span_sets = [build_spans([(0, 1, "A"), (2, 3, "A")]), build_spans([(0, 1, "A"), (2, 3, "A")])]
    _, indices = unite_spans(span_sets, np.array([0.9, 0.2, 0.3, 0.4]))
    assert indices.tolist() == [0, 3]
    assert find_source_sets(span_sets, indices).tolist() == [0, 1]
