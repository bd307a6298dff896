"""Decoding in every span scheme, compared with an enumeration of all label sequences."""

import random
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
from oracles import chains, expansion, linear, samples, span_encoding
from support.taggers import replace_layer_fields

import tagger
from tagger.corpus.column import Column
from tagger.corpus.from_lists import build_corpus
from tagger.errors import TaggerError
from tagger.model.decoding import DecodeOptions

TEMPLATE_LINES = ["U0:%x[0,0]", "U1:%x[-1,1]", "B", "B1:%x[0,1]"]
SENTENCES = samples.generate_sentences(1, 8, 4, [*samples.WORDS, "unseen"])
SPAN_SETS_BY_LENGTH = {
    length: list(span_encoding.enumerate_span_sets(length, ("X", "Y"))) for length in range(1, 5)
}


class Configuration(NamedTuple):
    """How to train a model. A `model_scheme` of None means no conversion from `user_scheme`."""

    user_scheme: str
    model_scheme: str | None
    algorithm: str
    template_line_count: int


class EnumeratedPath(NamedTuple):
    """The spans and the exact probability of one label sequence."""

    spans: tuple
    probability: float


CONFIGURATIONS = [
    *(Configuration(scheme, None, "crf", 3) for scheme in span_encoding.SCHEMES),
    *(Configuration(scheme, "bioes", "crf", 3) for scheme in ("iob1", "iob2", "ioe1", "ioe2")),
    *(Configuration(scheme, "bioes", "crf", 4) for scheme in ("iob1", "ioe1")),
    Configuration("iob2", None, "memm", 3),
    Configuration("iob1", "bioes", "memm", 4),
]


def parse_template_lines(line_count):
    return tagger.parse_template("\n".join(TEMPLATE_LINES[:line_count]))


def train_on_random_spans(configuration):
    """Train a Tagger without span calibration, so that its span probabilities are exact."""
    rng = random.Random(0)
    sentences = samples.generate_sentences(0, 60, 4)
    labels = [
        span_encoding.encode_span_set(
            rng.choice(SPAN_SETS_BY_LENGTH[length]), length, configuration.user_scheme
        )
        for length in map(len, sentences)
    ]
    model_scheme = configuration.model_scheme or configuration.user_scheme
    trained = tagger.train(
        sentences,
        labels,
        template=parse_template_lines(configuration.template_line_count),
        algorithm=configuration.algorithm,
        scheme=model_scheme,
        margin=1 if configuration.model_scheme else 0,
        l2=0.3,
    )
    layer = trained.model.layer
    assert trained.scheme == configuration.user_scheme
    assert layer.label_encoder.model_scheme == model_scheme
    return replace_layer_fields(trained, calibration=layer.calibration._replace(span_weights=None))


@pytest.fixture(scope="module", params=CONFIGURATIONS, ids=lambda value: "-".join(map(str, value)))
def configuration(request):
    return request.param


@pytest.fixture(scope="module")
def trained(configuration):
    return train_on_random_spans(configuration)


@pytest.fixture(scope="module")
def enumerations(configuration, trained):
    """For each of SENTENCES, {labels: EnumeratedPath} for all valid label sequences."""
    weights = linear.extract_model_weights(trained)
    label_encoder = trained.model.layer.label_encoder

    def score_spans(sentence, spans):
        path = span_encoding.encode_span_set(spans, len(sentence), label_encoder.model_scheme)
        if configuration.algorithm == "memm":
            return -linear.compute_memm_loss(
                weights, sentence, path, label_encoder.model_labels, {}
            )
        return linear.compute_dot_product(weights, linear.count_features(sentence, path))

    def enumerate_paths(sentence):
        scores = {
            spans: score_spans(sentence, spans) / trained.temperature
            for spans in SPAN_SETS_BY_LENGTH[len(sentence)]
        }
        return {
            span_encoding.encode_span_set(spans, len(sentence), trained.scheme): EnumeratedPath(
                spans, probability
            )
            for spans, probability in chains.compute_path_probabilities(scores).items()
        }

    lines = TEMPLATE_LINES[: configuration.template_line_count]
    return list(map(enumerate_paths, expansion.expand_template(lines, SENTENCES)))


def find_best_labels(paths):
    return max(paths, key=lambda labels: paths[labels].probability)


def compute_token_marginals(paths, position, label_names):
    """Return {label: probability} at token `position`, renormalized over `paths`."""
    total_probability = sum(path.probability for path in paths.values())
    marginals = dict.fromkeys(label_names, 0)
    for labels, path in paths.items():
        marginals[labels[position]] += path.probability / total_probability
    return marginals


def compute_span_marginals(paths):
    """Return {(type, start, stop): total probability of the paths that contain the span}."""
    marginals = Counter()
    for path in paths.values():
        marginals.update(dict.fromkeys(path.spans, path.probability))
    return marginals


def test_labels_and_marginals_match_enumeration(trained, enumerations):
    expected_labels = list(map(find_best_labels, enumerations))
    assert list(map(tuple, trained.tag_many(SENTENCES))) == expected_labels
    for marginals, paths in zip(trained.marginals_many(SENTENCES), enumerations, strict=True):
        for position, actual in enumerate(marginals):
            expected = compute_token_marginals(paths, position, trained.labels)
            assert actual == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("count", [3, 200])
def test_nbest_lists_each_valid_sequence_once_in_order(trained, enumerations, count):
    for candidates, paths in zip(trained.nbest_many(SENTENCES, count), enumerations, strict=True):
        probabilities = sorted((path.probability for path in paths.values()), reverse=True)
        expected = pytest.approx(probabilities[:count], rel=1e-4)
        sequences = [tuple(candidate.labels) for candidate in candidates]
        assert len(set(sequences)) == len(sequences)
        assert [candidate.probability for candidate in candidates] == expected
        assert [paths[labels].probability for labels in sequences] == expected


def test_span_probabilities_of_the_best_path_match_enumeration(trained, enumerations):
    for spans, paths in zip(trained.spans_many(SENTENCES), enumerations, strict=True):
        marginals = compute_span_marginals(paths)
        expected = {span: marginals[span] for span in paths[find_best_labels(paths)].spans}
        assert {span[:3]: span.probability for span in spans} == pytest.approx(expected, abs=1e-5)


def test_span_probabilities_of_nbest_paths_match_enumeration(trained, enumerations):
    marginals_by_sentence = list(map(compute_span_marginals, enumerations))
    options = DecodeOptions(200, marginals=True, spans=True)
    prediction = trained.model.layer.decode(build_corpus(SENTENCES), options)
    path_offsets = np.concatenate([[0], prediction.lengths.cumsum()])
    sentence_by_path = np.arange(len(SENTENCES)).repeat(prediction.path_counts)
    spans = prediction.spans
    expected = []
    for start, stop, type_id in zip(spans.starts, spans.stops, spans.type_ids, strict=True):
        path_index = path_offsets.searchsorted(start, "right") - 1
        offset = path_offsets[path_index]
        marginals = marginals_by_sentence[sentence_by_path[path_index]]
        expected.append(marginals[spans.types[type_id], start - offset, stop - offset])
    np.testing.assert_allclose(prediction.span_probabilities, expected, atol=1e-5)


def test_allowed_labels_restrict_decoding_to_the_consistent_sequences(trained, enumerations):
    rng = random.Random(0)
    options = DecodeOptions(200, marginals=True, spans=True, all_labels=True)
    unconstrained = ["_"] * len(SENTENCES[0])
    for sentence, paths in [*zip(SENTENCES, enumerations, strict=True)] * 4:
        allowed = [rng.sample(trained.labels, rng.choice([0, 1, 3])) for _ in sentence]
        constraints = ["|".join(names) or "_" for names in allowed]
        consistent_paths = {
            labels: path
            for labels, path in paths.items()
            if all(label in names for label, names in zip(labels, allowed, strict=True) if names)
        }
        if not consistent_paths:
            with pytest.raises(TaggerError, match="no .* sequence fits"):
                trained.tag(sentence, constraints)
            continue
        _, actual = trained.tag_many([SENTENCES[0], sentence], [unconstrained, constraints])
        assert tuple(actual) == find_best_labels(consistent_paths)

        prediction = trained.model.layer.decode(
            build_corpus([sentence]), options, allowed=Column.from_texts(constraints)
        )
        sequences = np.reshape(prediction.labels.to_list(), (-1, len(sentence))).tolist()
        assert sorted(map(tuple, sequences)) == sorted(consistent_paths)
        assert prediction.probabilities.sum() == pytest.approx(1)
        expected = [
            list(compute_token_marginals(consistent_paths, position, trained.labels).values())
            for position in range(len(sentence))
        ]
        np.testing.assert_allclose(prediction.distributions[: len(sentence)], expected, atol=1e-5)


def test_unknown_allowed_label_is_rejected():
    trained = train_on_random_spans(CONFIGURATIONS[0])
    with pytest.raises(TaggerError, match="token 2: the model has no label 'B-Z'"):
        trained.tag([("a", "N"), ("a", "N")], [None, "O|B-Z"])


@pytest.mark.parametrize("algorithm", ["crf", "perceptron", "ssvm", "mira", "memm", "hmm"])
def test_decoding_never_changes_the_type_inside_a_span(algorithm):
    sentences = [["Ann", "Lee"], ["Elm", "Row"]]
    labels = [["B-PER", "I-PER"], ["B-LOC", "I-LOC"]]
    trained = tagger.train(sentences * 20, labels * 20, algorithm=algorithm)
    words = ["Ann", "Row"]
    sequences = [trained.tag(words), *(candidate.labels for candidate in trained.nbest(words, 99))]
    valid_sequences = {
        (f"B-{span_type}", second_label)
        for span_type in ("PER", "LOC")
        for second_label in (f"I-{span_type}", "B-PER", "B-LOC")
    }
    assert set(map(tuple, sequences)) == valid_sequences


@pytest.mark.parametrize("algorithm", ["perceptron", "ssvm", "mira"])
def test_nonprobabilistic_model_rejects_marginals_and_gives_scores(algorithm):
    labels = samples.generate_labels(0, SENTENCES, "abc")
    trained = tagger.train(SENTENCES, labels, template=parse_template_lines(4), algorithm=algorithm)
    with pytest.raises(TaggerError, match="no probabilities.*scores"):
        trained.marginals(SENTENCES[0])
    sentence = expansion.expand_template(TEMPLATE_LINES, SENTENCES)[0]
    expected = linear.score_all_paths(linear.extract_model_weights(trained), sentence, "abc")
    candidates = trained.nbest(SENTENCES[0], 99)
    actual = {tuple(candidate.labels): candidate.score for candidate in candidates}
    assert actual == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("algorithm", ["crf", "memm"])
def test_marginals_sum_to_one_with_large_weights_and_a_long_sentence(algorithm):
    labels = samples.generate_labels(0, SENTENCES, ["B-X", "I-X", "O"])
    trained = tagger.train(SENTENCES, labels, template=parse_template_lines(3), algorithm=algorithm)
    layer = trained.model.layer
    for table in (layer.weights.unary, layer.weights.pairwise):
        table.weights[:] *= 2000 / abs(table.weights).max()
    tokens = [token for sentence in SENTENCES * 2000 for token in sentence][:20_000]
    options = DecodeOptions(marginals=True, spans=True, all_labels=True)
    prediction = layer.decode(build_corpus([tokens]), options)
    np.testing.assert_allclose(prediction.distributions.sum(axis=1), np.ones(20_000), atol=1e-6)
    assert np.isfinite([*prediction.span_probabilities, *prediction.probabilities]).all()
