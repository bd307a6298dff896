"""Pruning: which features it retains, vector compression, and operations on a pruned model."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from oracles import expansion, linear, samples
from support.model_files import get_weights_by_fingerprint
from support.taggers import replace_layer_fields

import tagger
from tagger.features.dense.word_vectors import WordVectors
from tagger.model.explanation import Explainer
from tagger.model.history import TrainingHistory
from tagger.model.inspection import inspect_model
from tagger.model.storage import load_model, to_model_bytes

TRAIN = samples.generate_ner_corpus(0, 300)
TEST = samples.generate_ner_corpus(1, 200)
TRAIN_SENTENCES = TRAIN[0]
TEST_SENTENCES = TEST[0]
TEMPLATE_LINES = ["U0:%x[0,0]", "U1:%x[-1,0]", "U2:%x[-1,0]/%x[0,0]", "U3:%x[0,0|shape]", "B"]
TEMPLATE = tagger.parse_template("\n".join(TEMPLATE_LINES))


@pytest.fixture(scope="module")
def unpruned():
    return tagger.train(*TRAIN, prune=0)


@pytest.fixture(scope="module")
def pruned(unpruned):
    return unpruned.pruned()


def measure_file_size(trained):
    return len(to_model_bytes(trained.model))


def count_unary_features():
    """Return {feature: occurrences in TRAIN}, rounded to a power of 2 as the model stores it."""
    sentences = [[(word,) for word in words] for words in TRAIN_SENTENCES]
    expanded = expansion.expand_template(TEMPLATE_LINES, sentences)
    counts = Counter(feature for sentence in expanded for token in sentence for feature, _ in token)
    del counts["B"]
    return {feature: 2 ** round(np.log2(count)) for feature, count in counts.items()}


def compute_unary_norms(weights):
    """Return {feature: Euclidean norm of its weights}."""
    squared_norms = defaultdict(float)
    for key, weight in weights.items():
        squared_norms[key[0]] += weight**2
    del squared_norms["B"]
    return {feature: squared_norm**0.5 for feature, squared_norm in squared_norms.items()}


@pytest.mark.parametrize("algorithm", ["crf", "perceptron"])
@pytest.mark.parametrize("threshold", [0.1, 0.6])
def test_pruning_retains_features_above_the_threshold_with_small_error(algorithm, threshold):
    trained = tagger.train(*TRAIN, template=TEMPLATE, algorithm=algorithm)
    original_weights = linear.extract_model_weights(trained)
    pruned_weights = linear.extract_model_weights(trained.pruned(threshold))
    norms = compute_unary_norms(original_weights)
    counts = count_unary_features()
    total_count = sum(counts[feature] for feature in norms)
    mean_norm = sum(counts[feature] * norm for feature, norm in norms.items()) / total_count
    retained = {
        feature
        for feature, norm in norms.items()
        if norm * counts[feature] ** 0.25 >= threshold * mean_norm
    }
    assert {key[0] for key in pruned_weights} == retained | {"B"}
    assert len(retained) < len(norms)
    expected = {key: weight for key, weight in original_weights.items() if key[0] in retained}
    actual = {key: pruned_weights.get(key, 0) for key in expected}
    assert linear.compute_max_difference(expected, actual) < mean_norm / 25


def test_training_prunes_by_default_only_with_a_preset(unpruned, pruned):
    trained = tagger.train(*TRAIN)
    assert get_weights_by_fingerprint(trained) == get_weights_by_fingerprint(pruned)
    assert measure_file_size(trained) < measure_file_size(unpruned) / 5
    assert trained.evaluate(*TEST).f1 == pytest.approx(unpruned.evaluate(*TEST).f1, abs=0.01)
    assert "prune" not in tagger.train(*TRAIN, template=TEMPLATE).training["options"]


def test_pruned_model_is_saved_exactly_and_supports_inspect_and_explain(pruned):
    data = to_model_bytes(pruned.model)
    loaded = load_model(data)
    expected_weights = get_weights_by_fingerprint(pruned)
    assert get_weights_by_fingerprint(tagger.Tagger(loaded)) == expected_weights
    assert to_model_bytes(loaded) == data
    assert inspect_model(loaded)["weight_count"] == len(expected_weights)
    explanation = Explainer(loaded, loaded.layer.featurizer.build_corpus(TEST_SENTENCES[:1]))(0)
    assert explanation["labels"] == pruned.tag(TEST_SENTENCES[0])
    total = sum(token["chosen"]["here"] for token in explanation["tokens"])
    assert total == pytest.approx(explanation["score"])


def test_repeated_pruning_and_warm_starts_do_not_degrade_a_model(pruned):
    trained = pruned
    for seed in range(2, 6):
        trained = tagger.train(*samples.generate_ner_corpus(seed, 3), init=trained.pruned())
    initial_feature_count = inspect_model(pruned.model)["feature_count"]
    assert inspect_model(trained.model)["feature_count"] > 0.9 * initial_feature_count
    assert trained.evaluate(*TEST).f1 > pruned.evaluate(*TEST).f1 - 0.01


@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (4, 3), (7, 6)])
def test_4_bit_quantization_selects_the_nearest_level_and_is_stored_exactly(shape):
    rng = np.random.default_rng(0)
    words = [f"w{index}" for index in range(shape[0])]
    vectors = WordVectors.from_blocks([(words, rng.normal(size=shape))])
    table = rng.integers(-70, 70, vectors.table.shape).astype(np.int8)
    quantized = vectors._replace(table=table).quantize_to_4_bits()
    levels = [-50, -37, -27, -20, -15, -11, -7, -3, 0, 3, 7, 11, 15, 20, 27, 37]
    for value, actual in zip(table.ravel().tolist(), quantized.table.ravel().tolist(), strict=True):
        assert actual in levels
        assert abs(actual - value) == min(abs(level - value) for level in levels)
    arrays = quantized.to_arrays()
    assert arrays["coarse-table"].nbytes == (table.size + 1) // 2
    assert WordVectors.from_arrays(arrays).table[: len(table)].tolist() == quantized.table.tolist()


@pytest.mark.parametrize("is_large", [False, True])
def test_pruning_projects_vectors_onto_the_dimensions_that_the_weights_use(monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr("tagger.model.pruning._MANY_VECTORS", 1)
    words = sorted({word for sentence in TRAIN_SENTENCES + TEST_SENTENCES for word in sentence})
    table = np.random.default_rng(0).normal(size=(len(words), 60))
    vectors = WordVectors.from_blocks([(words, table)])
    trained = tagger.train(*TRAIN, template=tagger.parse_template("U:%e[0,0]"), vectors=vectors)
    pruned = tagger.Tagger(load_model(to_model_bytes(trained.pruned().model)))
    assert pruned.template.vectors.table.shape[1] < len(trained.labels)
    assert pruned.template.vectors.is_4_bit == is_large

    corpus = trained.model.layer.featurizer.build_corpus(TEST_SENTENCES)
    expected = trained.model.layer.build_lattice(corpus, slice(None)).scores
    actual = pruned.model.layer.build_lattice(corpus, slice(None)).scores
    is_allowed = expected > -np.inf
    squared_error = np.square(actual[is_allowed] - expected[is_allowed]).sum()
    assert squared_error < 0.06 * np.square(expected[is_allowed]).sum()

    warm_started = tagger.train(*TRAIN, init=pruned, vectors=vectors)
    assert warm_started.template.vectors.table.shape[1] < len(trained.labels)


def test_pruning_works_without_feature_counts(unpruned):
    pruned = replace_layer_fields(unpruned, history=TrainingHistory()).pruned()
    assert measure_file_size(pruned) < measure_file_size(unpruned) / 5
    assert pruned.evaluate(*TEST).f1 == pytest.approx(unpruned.evaluate(*TEST).f1, abs=0.01)


def test_prune_command_writes_the_model_and_rejects_invalid_input(run, tmp_path, unpruned, pruned):
    unpruned.save(tmp_path / "large")
    assert "wrote small" in run("prune", "large", "-o", "small").err
    assert (tmp_path / "small").read_bytes() == to_model_bytes(pruned.model)
    assert "also an input" in run("prune", "large", "-o", "large", fails=True).err
    assert "at most 1" in run("prune", "large", "-o", "small", "--threshold", 85, fails=True).err
    tagger.train(*TRAIN, algorithm="hmm").save(tmp_path / "hmm")
    assert "an HMM cannot" in run("prune", "hmm", "-o", "small", fails=True).err
