"""End-to-end tests of word vectors: loading, training with each learner, saving and tagging."""

import json

import numpy as np
import pytest
from oracles import samples

import tagger
from tagger.features.dense.word_vectors import WordVectors
from tagger.io.vector_files import write_vectors
from tagger.model.explanation import Explainer

LABELS = ["A", "B", "O"]
WORDS = [f"w{index}" for index in range(600)]  # word i has the label LABELS[i % 3]
TABLE = np.random.default_rng(0).normal(size=(600, 8)) + 8 * np.eye(3, 8)[np.arange(600) % 3]
TEMPLATE = tagger.parse_template("U0:%x[0,0]\nB")


def generate_corpus(seed, words):
    sentences = [
        [word for word, *_ in sentence]
        for sentence in samples.generate_sentences(seed, 80, 6, words)
    ]
    return sentences, [[LABELS[int(word[1:]) % 3] for word in sentence] for sentence in sentences]


SEEN, UNSEEN = generate_corpus(0, WORDS[:300]), generate_corpus(1, WORDS[300:])


@pytest.fixture
def vector_path(tmp_path):
    with (tmp_path / "words.vec").open("wb") as stream:
        write_vectors(stream, WORDS, TABLE)
    return tmp_path / "words.vec"


def build_vectors(words, table):
    return WordVectors.from_blocks([(words, np.array(table, np.float32))])


@pytest.mark.parametrize(
    "options",
    [
        *({"algorithm": name} for name in ("crf", "memm", "perceptron", "mira", "ssvm")),
        *({"algorithm": name, "optimiser": "adagrad"} for name in ("crf", "memm")),
        {"template": "pos"},
        {"template": tagger.parse_template("U:%e[0,0|lower]"), "l1": 0.1},
    ],
)
def test_saved_model_generalizes_to_unseen_words_with_vectors(vector_path, tmp_path, options):
    model = tagger.train(*SEEN, vectors=vector_path, **{"template": TEMPLATE} | options)
    model.save(tmp_path / "model")
    vector_path.unlink()
    loaded = tagger.load(tmp_path / "model")
    assert loaded.evaluate(*UNSEEN).accuracy > 0.95
    assert [loaded.tag(sentence) for sentence in UNSEEN[0]] == list(model.tag_many(UNSEEN[0]))


def test_model_without_vectors_fails_on_unseen_words():
    assert tagger.train(*SEEN, template=TEMPLATE).evaluate(*UNSEEN).accuracy < 0.5


def test_scores_are_weights_times_vectors(vector_path):
    template = tagger.parse_template("Ua:%e[-1,0]\nUb:%e[0,0]")
    model = tagger.train(*SEEN, template=template, vectors=vector_path)
    layer = model.model.layer
    names, rows = layer.featurizer.indexes.unary.list_features()
    weights = dict(zip(names.to_list(), layer.weights.unary.sum_rows(rows[None]), strict=True))
    words, vectors = ["w400", "unknown", "W7", "w8"], model.template.vectors
    values = vectors.table[vectors.find_rows(words)] / 12 * 3 / 8**0.5  # see docs/model-file.md
    expected = [
        sum(weights[f"Ub:#{dimension}"] * values[t, dimension] for dimension in range(8))
        + sum(
            weights[f"Ua:#{dimension}"] * values[t - 1, dimension] * (t > 0)
            for dimension in range(8)
        )
        for t in range(4)
    ]
    corpus = layer.featurizer.build_corpus([words])
    np.testing.assert_allclose(layer.build_lattice(corpus, slice(None)).scores, expected, atol=1e-5)
    for token in Explainer(model.model, corpus)(0)["tokens"]:
        expected_score = expected[token["token"] - 1][model.labels.index(token["chosen"]["label"])]
        assert token["chosen"]["here"] == pytest.approx(expected_score, abs=1e-5)


def test_standardization_is_scale_invariant():
    unscaled, scaled = (
        build_vectors(WORDS, TABLE),
        build_vectors(WORDS, TABLE * np.arange(1, 601)[:, None]),
    )
    points = unscaled.table[unscaled.find_rows(WORDS)] / 12
    unit_vectors = TABLE / np.linalg.norm(TABLE, axis=1, keepdims=True)
    variances = np.linalg.eigvalsh(np.cov(unit_vectors.T))[::-1]
    np.testing.assert_allclose(
        points.T @ points / 600, np.diag(variances / variances.mean()), atol=0.02
    )
    np.testing.assert_allclose(
        abs(scaled.table[scaled.find_rows(WORDS)]) / 12, abs(points), atol=0.09
    )


def test_find_rows_falls_back_to_case_variants():
    words = ["bush", "Bush", "red", "Oslo", "cafe\u0301", "red"]
    vectors = build_vectors(words, TABLE[:6])
    matched_words = ["bush", "Bush", "Bush", "red", "red", "Oslo"]
    rows = vectors.find_rows(
        ["bush", "Bush", "BUSH", "Red", "RED", "oslo", "caf\xe9", "none"]
    ).tolist()
    assert rows == [*vectors.find_rows(matched_words), 5, 0]
    assert rows[:4] == [1, 2, 2, 3]


def test_word_limit_truncates_file_unless_it_is_sorted(vector_path):
    messages = []
    order = np.random.default_rng(0).permutation(600)
    shuffled = [WORDS[index] for index in order]
    with vector_path.open("wb") as stream:
        write_vectors(stream, shuffled, TABLE[order])
    rows = tagger.load_vectors(vector_path, words=100, notify=messages.append).find_rows(shuffled)
    assert rows[:100].all()
    assert not rows[100:].any()
    assert "first 100 words" in messages[0]
    with vector_path.open("wb") as stream:
        write_vectors(stream, sorted(WORDS), TABLE)
    assert tagger.load_vectors(vector_path, words=600).word_count == 600
    with pytest.raises(tagger.TaggerError, match="alphabetical"):
        tagger.load_vectors(vector_path, words=100)


@pytest.mark.parametrize("optimiser", ["lbfgs", "adagrad"])
def test_warm_start_keeps_or_adds_vectors(vector_path, optimiser):
    initial_model = tagger.train(*SEEN, template=TEMPLATE, vectors=vector_path, optimiser=optimiser)
    small_corpus = [sequences[:3] for sequences in generate_corpus(2, WORDS[:300])]
    assert tagger.train(*small_corpus, init=initial_model).evaluate(*UNSEEN).accuracy > 0.95
    with pytest.raises(tagger.TaggerError, match="other word vectors"):
        tagger.train(
            *small_corpus, init=initial_model, vectors=build_vectors(WORDS[::-1], TABLE[::-1])
        )
    sparse_model = tagger.train(*SEEN, template=TEMPLATE, optimiser=optimiser)
    assert (
        tagger.train(*SEEN, init=sparse_model, vectors=vector_path).evaluate(*UNSEEN).accuracy > 0.9
    )


def test_hmm_with_vectors_and_vector_macro_without_vectors_are_rejected(vector_path):
    with pytest.raises(tagger.TaggerError, match="an HMM takes neither"):
        tagger.train(*SEEN, algorithm="hmm", vectors=vector_path)
    with pytest.raises(tagger.TaggerError, match="line 1: %e needs word vectors"):
        tagger.train(*SEEN, template=tagger.parse_template("U:%e[0,0]"))


def test_cli_commands_accept_and_validate_vector_files(run, tmp_path, vector_path):
    for name, (sentences, labels) in {"seen": SEEN, "unseen": UNSEEN}.items():
        tokens = [[(word,) for word in sentence] for sentence in sentences]
        (tmp_path / name).write_text(samples.format_columns(tokens, labels))
    assert "600 word(s), 8 dimensions" in run("vectors", vector_path, "-o", "converted").err
    run("train", "seen", "-m", "first", "--vectors", vector_path)
    run("train", "seen", "-m", "second", "--vectors", "converted")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert "600 words" in run("inspect", "first").out
    assert "%e[0,0]" in run("explain", "-m", "first", "unseen").out
    scores = json.loads(run("cv", "seen", "--folds", 2, "--vectors", "converted", "--json").out)
    assert scores["trials"][0]["accuracy"] > 0.9
    assert (
        "also an input"
        in run("train", "seen", "-m", vector_path, "--vectors", vector_path, fails=True).err
    )
    assert "would be overwritten" in run("vectors", vector_path, "-o", "seen", fails=True).err
    (tmp_path / "converted").write_bytes((tmp_path / "converted").read_bytes()[:-99])
    assert "damaged" in run("train", "seen", "-m", "m", "--vectors", "converted", fails=True).err


def test_cluster_command_saves_usable_vectors(run, tmp_path):
    sentences, labels = samples.generate_ner_corpus(0, 300)
    text = "".join(" ".join(sentence) + "\n" for sentence in sentences)
    run("cluster", "-o", "classes", "--save-vectors", "clusters.vec", stdin=text)
    words = [line.split()[0] for line in (tmp_path / "classes").read_text().splitlines()]
    vectors = tagger.load_vectors(tmp_path / "clusters.vec")
    assert vectors.word_count == len(words)
    assert vectors.find_rows(words).all()
    assert tagger.train(sentences, labels, vectors=vectors).evaluate(sentences, labels).f1 > 0.8
