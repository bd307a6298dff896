"""Tests of Adagrad, its pruned lattices, and label components with shared weights."""

import itertools
import random

import numpy as np
import pytest
from oracles import expansion, linear, samples

import tagger
from tagger.corpus.from_lists import build_corpus_with_labels
from tagger.features.dense.word_vectors import WordVectors
from tagger.features.groups import ByOrder
from tagger.labels.components import split_components
from tagger.learners.crf import compute_crf_loss
from tagger.learners.memm import compute_memm_loss
from tagger.model.explanation import Explainer
from tagger.model.inspection import inspect_model
from tagger.model.storage import load_model, to_model_bytes
from tagger.optimizers import pruned_loss
from tagger.optimizers.adagrad import _sample_dropout
from tagger.optimizers.design_matrix import put_rows
from tagger.optimizers.shards import Shard, ShardedLoss
from tagger.training.extraction import LocalDataSource
from tagger.training.job import plan_job
from tagger.training.planning import plan_training

SENTENCES = samples.generate_sentences(0, 40, 4)
COMPOSITE_LABELS = ["N+Case=Nom", "N+Case=Acc", "V", "V+Case=Acc", "Case=Acc+V"]
GOLD = samples.generate_labels(0, SENTENCES, COMPOSITE_LABELS)
TEMPLATE = tagger.parse_template("U0:%x[0,0]\nU1:%x[-1,1]/%x[0,1]\nB")
SUFFIXES = list(itertools.product("abcde", "fghi", "jklm"))  # 80 labels


def generate_morphology_corpus(seed, count):
    """Generate data in which a word's last three letters are its label components."""
    choose = random.Random(seed).choice
    suffixes = [[choose(SUFFIXES) for _ in range(6)] for _ in range(count)]
    words = [[choose("xyz") + "".join(suffix) for suffix in sentence] for sentence in suffixes]
    return words, [["|".join(suffix) for suffix in sentence] for sentence in suffixes]


def build_training_plan(template=TEMPLATE, gold=GOLD, **options):
    source = LocalDataSource(build_corpus_with_labels(SENTENCES, gold))
    return plan_training(plan_job(source, template, options), source)


@pytest.mark.parametrize("algorithm", ["crf", "memm"])
@pytest.mark.parametrize("dense_count", [1, 20])
def test_adagrad_without_dropout_matches_lbfgs(algorithm, dense_count):
    common_options = {"template": TEMPLATE, "algorithm": algorithm, "dense_count": dense_count}
    exact = tagger.train(SENTENCES, GOLD, tolerance=0, **common_options)
    actual = tagger.train(
        SENTENCES, GOLD, epochs=60, dropout=0, learning_rate=0.2, **common_options
    )
    assert actual.training["options"]["optimiser"] == "adagrad"
    weights, loss = (
        linear.extract_model_weights(actual),
        getattr(linear, f"compute_{algorithm}_loss"),
    )
    pairs = zip(
        expansion.expand_template([x.text for x in TEMPLATE.lines], SENTENCES), GOLD, strict=True
    )
    objective = sum(loss(weights, *pair, COMPOSITE_LABELS, {}) for pair in pairs)
    objective += sum(weight**2 for weight in weights.values()) / 2
    assert objective == pytest.approx(exact.training["objective"], rel=0.005)


def test_adagrad_depends_on_seed_but_not_thread_count():
    def train_to_bytes(**options):
        return to_model_bytes(
            tagger.train(*samples.generate_ner_corpus(0, 150), optimiser="adagrad", **options).model
        )

    assert train_to_bytes(threads=1) == train_to_bytes(threads=3) != train_to_bytes(seed=1)


@pytest.mark.parametrize("shape", [(), (1,), (7,)])
@pytest.mark.parametrize("indices", [[], [4, 0, 2], [[1, 3], [0, 4]]])
def test_put_rows_matches_indexed_assignment(shape, indices):
    indices, rng = np.array(indices, np.uint8), np.random.default_rng(0)
    array, rows = np.ones((5, *shape), np.float32), rng.normal(size=indices.shape + shape)
    expected = array.copy()
    expected[indices] = rows
    put_rows(array, indices, rows)
    assert array.tolist() == expected.tolist()


def test_dropout_preserves_expected_scores():
    plan = build_training_plan(dense_count=20)
    design = Shard(plan.data, np.arange(40), plan.layout, False).designs.unary
    weights, rng = np.ones(plan.layout.unary.size, np.float32), np.random.default_rng(0)

    def sample_dropout(count):
        return _sample_dropout(rng, 0.4, count)

    sampled_scores = np.array(
        [design.apply_dropout(sample_dropout).compute_scores(weights) for _ in range(2000)]
    )
    assert sampled_scores.std(axis=0).mean() > 0.5
    np.testing.assert_allclose(
        sampled_scores.mean(axis=0), design.compute_scores(weights), atol=0.12
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimiser": "adagrad", "l1": 1}, "--l1 means nothing to adagrad"),
        ({"optimiser": "lbfgs", "dropout": 0.1}, "--dropout means nothing to lbfgs"),
        ({"optimiser": "sgd"}, "must be lbfgs or adagrad"),
        ({"algorithm": "mira", "label_parts": True}, "means nothing to mira"),
    ],
)
def test_incompatible_options_are_rejected(options, message):
    with pytest.raises(tagger.TaggerError, match=message):
        tagger.train(SENTENCES, GOLD, **options)


@pytest.mark.parametrize("label_parts", [False, True])
@pytest.mark.parametrize(
    ("loss", "unknown"),
    [(compute_crf_loss, []), (compute_crf_loss, ["?"]), (compute_memm_loss, [])],
)
def test_pruned_loss_with_all_candidates_matches_full_loss(monkeypatch, label_parts, loss, unknown):
    monkeypatch.setattr(pruned_loss, "_CANDIDATE_COUNT", 5)
    gold = samples.generate_labels(0, SENTENCES, COMPOSITE_LABELS + unknown)
    plan = build_training_plan(gold=gold, label_parts=label_parts, unknown_label="?")
    shard, rng = Shard(plan.data, np.arange(40), plan.layout), np.random.default_rng(0)
    width, costs = plan.layout.unary.width, np.arange(5.0)
    sums = rng.normal(size=(len(shard.gold), width)), rng.normal(size=(1, width**2))
    full = shard.compute_loss(ByOrder(*map(np.copy, sums)), loss, costs)
    pruned = pruned_loss.compute_pruned_loss(shard, ByOrder(*sums), loss, costs)
    assert pruned[0] == pytest.approx(full[0])
    for actual_values, reference_values in zip(pruned[1], full[1], strict=True):
        np.testing.assert_allclose(actual_values, reference_values, atol=1e-6)


@pytest.mark.parametrize(
    ("label", "components"),
    [
        ("NOUN+Case=Nom|Number=Sing", {"NOUN", "Case=Nom", "Number=Sing"}),
        ("B-person.artist", {"B", "person", "artist"}),
        ("NN-S--", {"0:N", "1:N", "3:S"}),
        ("--", {"--"}),
    ],
)
def test_label_splits_into_components(label, components):
    assert split_components(label) == components


@pytest.mark.parametrize("dense_count", [1, 20])
def test_component_and_dense_gradients_match_finite_differences(dense_count):
    template = tagger.parse_template(
        "Uv:%e[-1,0]\nUv:%e[1,0]\nUw:%e[0,0]\nU0:%x[0,0]\nU1:%x[-1,0]/%x[0,0]\nB%x[0,0]\nB"
    )
    table = np.random.default_rng(0).normal(size=(5, 3))
    template = template.with_vectors(WordVectors.from_blocks([(samples.WORDS[:5], table)]))
    plan = build_training_plan(template, label_parts=True, dense_count=dense_count)
    vector, step = np.random.default_rng(0).normal(size=(2, plan.layout.size)) * [[0.3], [1e-6]]
    for table, table_step in zip(plan.layout, plan.layout.split(step), strict=True):
        table_step[: table.width] = 0  # the row of unknown features
    gradient, unused_gradient = np.zeros((2, plan.layout.size))
    is_calibration = np.zeros(len(SENTENCES), bool)
    with ShardedLoss(
        plan.layout, compute_crf_loss, np.ones(5), plan.data, is_calibration, 1
    ) as loss:
        loss(vector, gradient)
        difference = loss(vector + step, unused_gradient) - loss(vector - step, unused_gradient)
    assert gradient @ step == pytest.approx(difference / 2, rel=1e-4)


def test_component_model_decodes_and_explains_exactly():
    model = load_model(
        to_model_bytes(tagger.train(SENTENCES, GOLD, template=TEMPLATE, label_parts=True).model)
    )
    names = model.layer.label_encoder.components
    component_matrix = model.layer.label_encoder.component_matrix
    assert (
        len({tuple(column) for column in component_matrix.T}) == 5
    )  # also for equal component sets
    columns = {
        label: np.array(names)[column > 0]
        for label, column in zip(model.layer.labels, component_matrix.T, strict=True)
    }
    by_column = linear.extract_model_weights(tagger.Tagger(model), names)
    sentence = SENTENCES[0][:3]
    features = [
        [f"U0:{word}", f"U1:{previous[1]}/{tag}", "B"]
        for (word, tag, _), previous in zip(sentence, [(0, "_B-1"), *sentence], strict=False)
    ]

    def score_path(path):
        counts = linear.count_features([[(name, 1) for name in token] for token in features], path)
        return sum(
            count * by_column.get((name, *components), 0)
            for (name, *labels), count in counts.items()
            for components in itertools.product(*map(columns.get, labels))
        )

    best = max(itertools.product(model.layer.labels, repeat=len(sentence)), key=score_path)
    record = Explainer(model, model.layer.featurizer.build_corpus([sentence]))(0)
    assert record["labels"] == list(best)
    assert record["score"] == pytest.approx(score_path(best), abs=1e-4)
    assert sum(token["chosen"]["here"] for token in record["tokens"]) == pytest.approx(
        score_path(best), abs=1e-4
    )
    assert {"N", "Case=Nom"} <= inspect_model(model, label="N+Case=Nom")["features"].keys()


def test_large_label_set_preset_uses_components_and_pruning():
    messages = []
    test_corpus = generate_morphology_corpus(1, 50)
    model = tagger.train(*generate_morphology_corpus(0, 120), notify=messages.append)
    assert "by adagrad" in messages[-1]
    assert len(model.model.layer.label_encoder.components) < len(model.labels) == 80
    assert model.evaluate(*test_corpus).accuracy > 0.97
    words, labels = test_corpus[0][0], test_corpus[1][0]
    assert model.nbest(words, 3)[0].labels == labels
    assert [max(marginals, key=marginals.get) for marginals in model.marginals(words)] == labels
    warm_started = tagger.train([["xqfj"]] * 20, [["q|f|j"]] * 20, init=model)
    assert warm_started.tag(["xqfj"]) == ["q|f|j"]
    assert warm_started.evaluate(*test_corpus).accuracy > 0.95
