"""Scores of nested spans in several label columns."""

import numpy as np

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.evaluation.inputs import Evaluator, LayerOutput
from tagger.formats.schema.input_schema import InputSchema


def build_columns(*texts):
    return {str(index): Column.from_texts(text.split()) for index, text in enumerate(texts, 1)}


def test_nested_columns_are_scored_as_one_set_of_spans():
    gold = build_columns("B-A I-A I-A B-C", "O B-B O O")
    predicted = build_columns("O S-B O O", "B-A I-A E-A O", "S-B S-B O O")  # one span twice
    layers = tuple(LayerSchema(name, (int(name),), LayerRole.NESTED_SPANS) for name in gold)
    scores = Evaluator().score_layers(
        Corpus((Column.from_texts("abcd"),), np.array([3, 1])).with_layers(gold),
        InputSchema(3, (0,), (1,), layers=layers),
        {name: LayerOutput(labels) for name, labels in predicted.items()},
    )
    assert scores.by_type == {"A": (1, 1, 1), "B": (1, 2, 1), "C": (1, 0, 0)}
    assert scores.f1 == 2 / 3
