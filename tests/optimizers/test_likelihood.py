"""Tests of the CRF and MEMM losses, their gradients, and the optimum that L-BFGS finds."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from oracles import expansion, linear, samples
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import tagger
from tagger.corpus.from_lists import build_corpus_with_labels
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.labels.encoder import LabelEncoder
from tagger.learners.crf import LEARNER, compute_crf_loss
from tagger.learners.memm import compute_memm_loss
from tagger.optimizers.shards import ShardedLoss, plan_shards
from tagger.training.extraction import LocalDataSource
from tagger.training.job import TrainingJob
from tagger.training.planning import plan_training

GOLDEN_DIRECTORY = Path(__file__).parent.parent / "golden"
LABELS = ["A", "B", "O"]
TEMPLATES = {
    "plain": ["U0:%x[0,0]", "U1:%x[-1,1]/%x[0,1]", "U2:%x[0,0|lower]", "B"],
    "equal expansions": ["U%x[0,1]", "U%x[1,1]", "U%x[0,1]", "B", "B"],
    "values": ["U0:%x[0,0]%v[0,2]", "U1:%v[1,2]", "U2:%x[0,1]", "B%v[0,2]"],
    "pairwise macros": ["U0:%x[0,0]", "B0:%x[0,0]", "B1:%x[-1,1]%v[0,2]", "B"],
    "only U": ["U0:%x[0,0]"],
    "only B": ["B%x[0,1]"],
}
COSTS = {"A": 2.0, "B": 2.0, "O": 0.6}
LOSSES = {
    "crf": (compute_crf_loss, linear.compute_crf_loss, {}, LABELS),
    "margin": (compute_crf_loss, linear.compute_crf_loss, COSTS, LABELS),
    "partial": (compute_crf_loss, linear.compute_crf_loss, {}, [*LABELS, "?"]),
    "partial margin": (compute_crf_loss, linear.compute_crf_loss, COSTS, [*LABELS, "?"]),
    "memm": (compute_memm_loss, linear.compute_memm_loss, {}, LABELS),
    "memm margin": (compute_memm_loss, linear.compute_memm_loss, COSTS, LABELS),
}
SENTENCES, MANY_SENTENCES = (
    samples.generate_sentences(3, 9, 4),
    samples.generate_sentences(3, 25, 4),
)


class Objective:
    """One loss on SENTENCES, computed by the sharded implementation and by the oracle."""

    def __init__(self, lines, loss_name, dense_count, copies=1):
        self.loss, self.oracle, self.costs, names = LOSSES[loss_name]
        self.gold = samples.generate_labels(0, SENTENCES, names)
        self.expanded = expansion.expand_template(lines, SENTENCES)
        corpus = build_corpus_with_labels(SENTENCES, self.gold).take(np.tile(np.arange(9), copies))
        template = tagger.parse_template("\n".join(lines))
        settings = {"dense_count": dense_count * copies}
        job = TrainingJob(
            TemplateFeaturizer(template), LabelEncoder(LABELS), LEARNER, settings, "?" in names
        )
        plan = plan_training(job, LocalDataSource(corpus))
        self.layout = plan.layout
        self.plans = plan.plans
        self.data = plan.data

    def generate_weights(self, seed):
        vector = np.random.default_rng(seed).normal(size=self.layout.size)
        for table, table_weights in zip(self.layout, self.layout.split(vector), strict=True):
            table_weights[: table.width] = 0  # the row of unknown features
        return vector

    def to_named_weights(self, vector):
        weights, tables = {}, self.layout.to_weights(vector)
        for plan, table in zip(self.plans, tables.tables, strict=True):
            names = plan.features.get_names(plan.retained).to_list()
            weights |= linear.extract_table_weights(dict(enumerate(names, 1)), table, LABELS)
        return weights

    def compute_reference_loss(self, vector):
        weights = self.to_named_weights(vector)
        pairs = zip(self.expanded, self.gold, strict=True)
        return sum(self.oracle(weights, *pair, LABELS, self.costs) for pair in pairs)

    def compute_loss_and_gradient(self, vector, threads=1, exclude_calibration=False):
        is_calibration = np.arange(len(self.data.lengths)) % 9 >= 7
        gradient = np.zeros_like(vector)
        costs = np.array([self.costs.get(name, 0) for name in LABELS])
        with ShardedLoss(self.layout, self.loss, costs, self.data, is_calibration, threads) as loss:
            return loss(vector, gradient, exclude_calibration), gradient


@pytest.mark.parametrize("dense_count", [1, 5, 1000])
@pytest.mark.parametrize("loss_name", LOSSES)
@pytest.mark.parametrize("template", TEMPLATES)
def test_loss_matches_enumeration_and_gradient_matches_finite_differences(
    template, loss_name, dense_count
):
    objective = Objective(TEMPLATES[template], loss_name, dense_count)
    vector = objective.generate_weights(0)
    value, gradient = objective.compute_loss_and_gradient(vector)
    assert value == pytest.approx(objective.compute_reference_loss(vector), rel=1e-9)
    for seed in (1, 2, 3):
        step = 1e-5 * objective.generate_weights(seed)
        difference = (
            objective.compute_loss_and_gradient(vector + step)[0]
            - objective.compute_loss_and_gradient(vector - step)[0]
        )
        assert gradient @ step == pytest.approx(difference / 2, rel=1e-5)


@pytest.mark.parametrize("loss_name", LOSSES)
@pytest.mark.parametrize("weight_scale", [1, 30, 2000])
def test_single_precision_gives_the_same_loss_and_gradient(loss_name, weight_scale):
    objective = Objective(TEMPLATES["pairwise macros"], loss_name, 3)
    vector = (objective.generate_weights(0) * weight_scale).astype(np.float32)
    value, gradient = objective.compute_loss_and_gradient(vector)
    assert value == pytest.approx(objective.compute_reference_loss(vector), rel=1e-5)
    np.testing.assert_allclose(
        gradient, objective.compute_loss_and_gradient(vector.astype(float))[1], atol=2e-3
    )


@pytest.mark.parametrize("loss_name", ["partial margin", "memm"])
def test_sharded_loss_is_exact_and_independent_of_thread_count(loss_name):
    large = Objective(TEMPLATES["pairwise macros"], loss_name, 4, copies=12_000)
    assert len(plan_shards(large.data, np.arange(len(large.data.lengths)))) > 1
    vector = large.generate_weights(0)
    value, gradient = large.compute_loss_and_gradient(vector)
    assert value == pytest.approx(12_000 * large.compute_reference_loss(vector), rel=1e-9)
    step = 1e-5 * large.generate_weights(1)
    upper_loss, lower_loss = (
        large.compute_reference_loss(vector + sign * step) for sign in (1, -1)
    )
    assert gradient @ step == pytest.approx(12_000 * (upper_loss - lower_loss) / 2, rel=1e-5)
    threaded = large.compute_loss_and_gradient(vector, threads=3)
    assert threaded[0] == value
    assert threaded[1].tolist() == gradient.tolist()


def test_preliminary_loss_excludes_calibration_sentences():
    objective = Objective(TEMPLATES["pairwise macros"], "margin", 3)
    vector = objective.generate_weights(0)
    objective.expanded, objective.gold = objective.expanded[:7], objective.gold[:7]
    assert objective.compute_loss_and_gradient(vector, exclude_calibration=True)[
        0
    ] == pytest.approx(objective.compute_reference_loss(vector), rel=1e-9)


@pytest.mark.parametrize("max_dense_features", [1, 4, 1000])
def test_dense_features_option_limits_dense_rows_by_frequency(max_dense_features):
    lines, gold = TEMPLATES["plain"][:3], samples.generate_labels(0, MANY_SENTENCES, LABELS)
    expanded = expansion.expand_template(lines, MANY_SENTENCES)
    counts = Counter(name for sentence in expanded for token in sentence for name, _ in token)
    min_count = next(
        n for n in range(5, 1000) if sum(c >= n for c in counts.values()) <= max_dense_features
    )
    observed = sum(map(linear.count_features, expanded, gold), Counter())
    expected = [
        k
        for k in linear.list_weight_keys(expanded, LABELS)
        if k in observed or counts[k[0]] >= min_count
    ]
    template = tagger.parse_template("\n".join(lines))
    model = tagger.train(MANY_SENTENCES, gold, template=template, dense_features=max_dense_features)
    assert model.training["weights"] == len(expected)


def test_rare_features_get_weights_only_for_the_labels_seen_with_them():
    objective = Objective(["U%x[0,0]", "B%x[0,1]"], "crf", 5)
    observed = sum(map(linear.count_features, objective.expanded, objective.gold), Counter())
    totals = Counter(key[0] for key, count in observed.items() for _ in range(int(count)))
    all_keys = linear.list_weight_keys(objective.expanded, LABELS)
    expected = {key for key in all_keys if key in observed or totals[key[0]] >= 5}
    assert set(observed) < expected < set(all_keys)
    assert set(objective.to_named_weights(objective.generate_weights(0))) == expected


@pytest.mark.parametrize(
    ("l2", "l1", "margin"), [(1, 0, 0), (0.1, 0, 2), (0.5, 0.3, 0), (0, 0.4, 0)]
)
@pytest.mark.parametrize("template", ["plain", "pairwise macros"])
def test_crf_optimum_matches_scipy(template, l2, l1, margin):
    lines, labels = TEMPLATES[template], ["A", "B", "C"]
    expanded, gold = (
        expansion.expand_standardized(lines, SENTENCES),
        samples.generate_labels(0, SENTENCES, labels),
    )
    keys, cases = linear.list_weight_keys(expanded, labels), []
    for sentence, path in zip(expanded, gold, strict=True):
        paths, counts = linear.build_design_matrix(keys, sentence, labels)
        costs = [
            linear.compute_path_cost(path, other, dict.fromkeys(labels, margin)) for other in paths
        ]
        cases.append((counts - counts[paths.index(tuple(path))], costs))

    def compute_objective(split_weights):
        """Write w as positive - negative parts, both non-negative, so that |w| is smooth."""
        w = split_weights[: len(keys)] - split_weights[len(keys) :]
        value = sum(logsumexp(counts @ w + costs) for counts, costs in cases) + l2 * w @ w / 2
        gradient = sum(softmax(counts @ w + costs) @ counts for counts, costs in cases) + l2 * w
        return value + l1 * split_weights.sum(), np.concatenate([gradient, -gradient]) + l1

    start = np.zeros(2 * len(keys))
    optimum = minimize(
        compute_objective, start, jac=True, bounds=[(0, None)] * len(start), tol=1e-11
    )
    model = tagger.train(
        SENTENCES, gold, template=tagger.parse_template("\n".join(lines)),
        l2=l2, l1=l1, margin=margin, dense_count=1, tolerance=0,
    )  # fmt: skip
    weights = linear.extract_model_weights(model)
    actual_weights = np.array([weights.get(key, 0) for key in keys])
    assert model.training["objective"] == pytest.approx(optimum.fun, rel=2e-5)
    assert compute_objective(np.concatenate([actual_weights, -actual_weights]).clip(0))[
        0
    ] == pytest.approx(optimum.fun, rel=2e-5)
    if l2:
        expected_weights = optimum.x[: len(keys)] - optimum.x[len(keys) :]
        np.testing.assert_allclose(actual_weights, expected_weights, atol=0.02)
        assert len(weights) == pytest.approx(np.count_nonzero(expected_weights.round(9)), rel=0.05)


def test_memm_optimum_matches_scipy():
    lines, labels = ["U%x[0,1]", "B"], ["A", "B"]
    expanded, gold = (
        expansion.expand_template(lines, SENTENCES),
        samples.generate_labels(0, SENTENCES, labels),
    )
    keys = linear.list_weight_keys(expanded, labels)

    def compute_objective(w):
        weights, pairs = dict(zip(keys, w, strict=True)), zip(expanded, gold, strict=True)
        return (
            sum(linear.compute_memm_loss(weights, *pair, labels, {}) for pair in pairs) + w @ w / 4
        )

    optimum = minimize(compute_objective, np.zeros(len(keys)))
    template = tagger.parse_template("\n".join(lines))
    model = tagger.train(
        SENTENCES, gold, template=template, algorithm="memm", l2=0.5, dense_count=1, tolerance=0
    )
    expected = dict(zip(keys, optimum.x, strict=True))
    assert linear.compute_max_difference(linear.extract_model_weights(model), expected) < 5e-3


@pytest.mark.parametrize(
    ("template", "options", "weights", "objective"),
    [
        ("plain", {"l2": 1}, 4352, 49.83874),
        ("collide", {"l2": 0.25}, 4336, 14.73070),
        ("freq", {"l2": 1, "min_count": 2}, 3064, 89.30132),
        ("plain", {"l2": 0, "l1": 1}, 4352, 99.87446),
    ],
)
def test_crf_optimum_matches_crfpp(template, options, weights, objective):
    model = tagger.train(
        GOLDEN_DIRECTORY / "data/train.txt",
        template=GOLDEN_DIRECTORY / f"crfpp/{template}.template",
        scheme="none",
        dense_count=1,
        margin=0,
        tolerance=1e-8,
        **options,
    )
    assert model.training["weights"] == weights
    assert model.training["objective"] == pytest.approx(objective, abs=2e-3)


def test_training_continues_while_objective_decreases():
    sentences = [["w"] * 24 + [last] for last in ["w", "Oslo"] * 200]
    labels = [["O"] * 24 + [last] for last in ["O", "B-LOC"] * 200]
    template = tagger.parse_template("U0:%x[0,0]\nB")
    model = tagger.train(sentences, labels, template=template, tolerance=None)
    optimum = tagger.train(sentences, labels, template=template, tolerance=0)
    assert model.tag(sentences[1]) == labels[1]
    assert model.training["objective"] == pytest.approx(optimum.training["objective"], rel=0.02)
