"""Checking whether a model's probabilities are calibrated on new labelled data."""

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import LabeledCorpus
from tagger.evaluation.span_matching import mark_exact_matches
from tagger.labels.encoder import LabelEncoder
from tagger.model.decoding import DecodeOptions
from tagger.model.model import Model
from tagger.optimizers.examples import UNKNOWN_LABEL

_SAMPLE_TOKENS = 20_000
# The allowed difference between mean probability and accuracy. It includes the amount by which a
# model does better on its own training data, which the new data may contain.
_MAX_BIAS = 0.15
_MIN_RECALL = 0.9  # recall on a model's own training data is higher than this
_STANDARD_ERRORS = 2  # a further allowance for sampling error


def is_calibrated_on(
    model: Model,
    corpus: LabeledCorpus,
    label_encoder: LabelEncoder,
    is_partial: bool,
    checks_recall: bool,
) -> bool:
    """Return whether the token and span probabilities of `model` fit its accuracy on `corpus`.

    `label_encoder` encodes the labels of `corpus`; `is_partial` is true if some are unknown.
    `checks_recall` also requires that the model finds the gold spans. That detects a model of the
    same sentences with missing annotations, whose own predictions are correct.
    """
    layer = model.layer
    if layer.template.column_count > len(corpus.columns):
        return False
    stride = corpus.token_count // _SAMPLE_TOKENS + 1
    sample = corpus.take(slice(None, None, stride))
    gold_ids = label_encoder.encode(sample, skip_conversion=is_partial)
    gold = label_encoder.decode(gold_ids, sample.lengths)
    is_labeled = gold_ids != UNKNOWN_LABEL
    has_spans = bool(layer.scheme and is_labeled.all())
    prediction = layer.decode(sample, DecodeOptions(marginals=True, spans=has_spans))
    assert prediction.token_probabilities is not None
    is_correct = np.array(prediction.labels.to_list()) == np.array(gold.to_list())
    if _is_biased(prediction.token_probabilities[is_labeled], is_correct[is_labeled]):
        return False
    if prediction.spans is None or prediction.span_probabilities is None:
        return True
    gold_spans = label_encoder.find_spans(gold, sample.lengths)
    is_recalled = mark_exact_matches(gold_spans, prediction.spans)
    if checks_recall and is_recalled.sum() < _MIN_RECALL * len(is_recalled):
        return False
    is_span_correct = mark_exact_matches(prediction.spans, gold_spans)
    return not _is_biased(prediction.span_probabilities, is_span_correct)


def _is_biased(probabilities: Array, is_correct: Array) -> bool:
    """Return whether the expected number of correct predictions is far from the actual one."""
    variance = np.sum(probabilities * (1 - probabilities))
    standard_error = np.sqrt(variance.clip(0))
    tolerance = _MAX_BIAS * len(probabilities) + _STANDARD_ERRORS * standard_error
    return bool(abs(probabilities.sum() - is_correct.sum()) > tolerance)
