"""Encoder states as features, in training, tagging and saved models. The network is a stub."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from support.encoders import DIMENSION_COUNT, compute_stub_states, create_stub_encoder

import tagger
from tagger.api.tagger import Tagger
from tagger.corpus.from_lists import build_corpus
from tagger.features.dense import encoder_block
from tagger.features.dense.word_vectors import WordVectors
from tagger.features.templates.expansion import TemplateFeaturizer

SAMPLE_PATH = Path(__file__).parents[3] / "data" / "test.txt"
WORDS = [f"w{index}" for index in range(400)]


def generate_sentences(seed, count, words=WORDS):
    rng = np.random.default_rng(seed)
    return [rng.choice(words, rng.integers(1, 8)).tolist() for _ in range(count)]


def label_by_state(sentences):
    """Return labels that only the encoder can predict for an unseen word."""
    return [
        ["HIGH" if state[0] > 0 else "LOW" for state in compute_stub_states(words)]
        for words in sentences
    ]


def attach_encoder(trained, encoder):
    featurizer = trained.model.layer.featurizer
    featurizer = TemplateFeaturizer(featurizer.template.with_encoder(encoder), featurizer.indexes)
    return Tagger(trained.model.with_layer_fields(featurizer=featurizer))


@pytest.mark.parametrize("seed", range(4))
def test_block_equals_the_explicit_matrix(seed, monkeypatch):
    monkeypatch.setattr(encoder_block, "_CHUNK_TOKENS", 7)
    rng = np.random.default_rng(seed)
    sentences = generate_sentences(seed, 9)
    offsets = (0, -1, 2)
    matrix = []
    for words in sentences:
        padded = np.pad(compute_stub_states(words), ((2, 2), (0, 0)))
        matrix += [padded[np.add(offsets, index + 2)].ravel() for index in range(len(words))]
    tokens = rng.permutation(len(matrix))[: 5 + 7 * seed]
    expected = np.array(matrix)[tokens] * 0.25 / DIMENSION_COUNT**0.5

    template = tagger.parse_template("\n".join(f"U{offset}:%h[{offset},0]" for offset in offsets))
    featurizer = TemplateFeaturizer(template.with_encoder(create_stub_encoder()[0]))
    (group,) = featurizer.extract(build_corpus(sentences), tokens).dense
    block = group.block
    np.testing.assert_allclose(block.gather_values(np.arange(len(tokens))).T, expected, rtol=1e-6)
    weights = rng.normal(size=(expected.shape[1], 3))
    scores = np.zeros((len(tokens), 3))
    block.add_scores(block.prepare_weights(weights, weights.dtype), scores)
    np.testing.assert_allclose(scores, expected @ weights, atol=1e-9)
    np.testing.assert_allclose(block.compute_gradient(scores), expected.T @ scores, atol=1e-9)
    expected_squares = np.square(expected[:, :DIMENSION_COUNT]).sum(axis=0)
    np.testing.assert_allclose(block.sum_squares()[:DIMENSION_COUNT], expected_squares, rtol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 3},
        {"optimiser": "lbfgs"},
        {"algorithm": "memm", "epochs": 3},
        {"algorithm": "perceptron"},
        {"epochs": 3, "template": tagger.parse_template("Uw:%x[0,0]\nB")},
    ],
)
def test_train_generalizes_to_unseen_words_through_the_encoder(options):
    sentences = generate_sentences(0, 150, WORDS[:300])
    encoder, network = create_stub_encoder()
    trained = tagger.train(sentences, label_by_state(sentences), encoder=encoder, **options)
    assert len(network.sentences) == len(set(network.sentences))
    unseen = generate_sentences(1, 100, WORDS[300:])
    assert trained.evaluate(unseen, label_by_state(unseen)).accuracy > 0.8


def test_encoder_and_vectors_both_contribute_after_pruning():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(len(WORDS), 4)).astype(np.float32)
    vectors = WordVectors.from_blocks([(WORDS, table)])

    def label_by_both(sentences):
        return [
            [
                f"{label}{table[WORDS.index(word), 0] > 0}"
                for word, label in zip(words, labels, strict=True)
            ]
            for words, labels in zip(sentences, label_by_state(sentences), strict=True)
        ]

    sentences = generate_sentences(0, 200, WORDS[:300])
    options = {"encoder": create_stub_encoder()[0], "vectors": vectors, "epochs": 4}
    trained = tagger.train(sentences, label_by_both(sentences), **options)
    unseen = generate_sentences(1, 100, WORDS[300:])
    assert trained.evaluate(unseen, label_by_both(unseen)).accuracy > 0.7  # one alone gives 0.5


def test_cross_validate_encodes_each_sentence_once():
    encoder, network = create_stub_encoder()
    grid = {"l2": [0.1, 1]}
    tagger.cross_validate(SAMPLE_PATH, encoder=encoder, folds=2, grid=grid, errors=True, epochs=1)
    assert sorted(network.sentences) == sorted(set(network.sentences))
    assert network.sentences


def test_saved_model_records_the_encoder_and_predicts_the_same():
    encoder, _ = create_stub_encoder()
    trained = tagger.train(SAMPLE_PATH, encoder=encoder, epochs=2)
    loaded = pickle.loads(pickle.dumps(trained))
    assert loaded.model.layer.template.encoder.spec == encoder.spec
    words = ["Anna", "flew", "to", "Oslo"]
    assert attach_encoder(loaded, encoder).nbest(words, 3) == trained.nbest(words, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "hmm"}, "an HMM cannot use an encoder"),
        ({"template": "U:%h[0,0]", "encoder": None}, "line 1: %h needs an encoder"),
        ({"template": "B:%h[0,0]"}, "%h must be the only macro of a U line"),
        ({"template": "U:%h[0,0|lower]"}, "without a filter"),
        ({"encoder": None, "encoder_cache": "cache"}, "leave out --encoder-cache"),
    ],
)
def test_train_rejects_invalid_encoder_options(options, message):
    options = {"encoder": create_stub_encoder()[0], **options}
    with pytest.raises(tagger.TaggerError, match=message):
        if "template" in options:
            options["template"] = tagger.parse_template(options["template"])
        tagger.train(SAMPLE_PATH, **options)
