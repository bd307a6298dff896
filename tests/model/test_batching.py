"""Predictions are independent of batch boundaries, call order and threads."""

import io
import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from oracles import samples
from support.taggers import replace_layer_fields

import tagger
from tagger.formats.schema.input_schema import ReadOptions
from tagger.lattice.packing import Packing
from tagger.model.decoding import DecodeOptions
from tagger.tagging.streaming import tag_files

WORDS = [word for index in range(400) for word in (f"w{index}", f"W{index}")]
TEMPLATE = "U0:%x[0,0|casing]\nU1:%x[0,0|earlier:1|suffix:1]\nU2:%x[-1,1]/%x[0,1]\nB\n"


def generate_document(seed, sentence_count):
    sentences = samples.generate_sentences(seed, sentence_count, 12, WORDS)
    labels = samples.generate_labels(seed, sentences, ["O", "B-X", "I-X"])
    return "-DOCSTART- N 0 O\n\n" + samples.format_columns(sentences, labels)


@pytest.fixture(scope="module")
def data_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("documents") / "data.txt"
    documents = [generate_document(seed, count) for seed, count in enumerate([5, 700, 1, 60])]
    path.write_text("".join(documents))
    return path


@pytest.fixture(scope="module")
def corpus(data_path):
    return tagger.read(data_path).corpus


@pytest.fixture(scope="module", params=["crf", "perceptron", "memm"])
def trained(request, data_path):
    template = tagger.parse_template(TEMPLATE)
    return tagger.train(data_path, template=template, algorithm=request.param, max_iter=4)


def test_labels_are_independent_of_batch_boundaries(trained, corpus):
    layer = trained.model.layer
    expected = layer.decode(corpus).labels.to_list()
    assert expected != layer.decode(replace(corpus, documents=None)).labels.to_list()
    split_indices = sorted({0, 5, 6, 7, 705, 766, *random.Random(0).sample(range(766), 25)})
    actual = []
    for start, stop in itertools.pairwise(split_indices):
        previous_context = corpus.take(slice(start)) if start else None
        batch = corpus.take(slice(start, stop))
        actual += layer.decode(batch, previous_context=previous_context).labels.to_list()
    assert actual == expected


def test_single_calls_agree_with_a_batch_in_any_order_and_on_any_thread(trained, data_path):
    sentences = tagger.read(data_path).sentences[:150]
    expected = trained.tag_many(sentences)
    uncached = replace_layer_fields(trained)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(uncached.tag, sentences[::-1])) == expected[::-1]
    assert list(map(uncached.tag, sentences)) == expected


# The trained weights are quantized so that their sums are exact; 1.1 times those weights are not.
@pytest.mark.parametrize("factor", [1, 1.1])
def test_scores_are_independent_of_previous_calls(data_path, corpus, factor):
    lines = [f"U{offset}:%x[{offset},0]/%x[0,1]\nU:%x[{offset},1]\n" for offset in range(4)]
    trained = tagger.train(data_path, template=tagger.parse_template("".join(lines)), l2=0.1)
    weights = trained.model.layer.weights
    table = weights.unary
    assert table.pattern.row_count > table.pattern.dense_rows
    scaled_table = table._replace(weights=table.weights * np.float32(factor))
    layer = trained.model.with_layer_fields(weights=weights._replace(unary=scaled_table)).layer
    longest_sentences = corpus.take(corpus.lengths.argsort()[-5:])
    expected = layer.build_lattice(longest_sentences, slice(None)).scores
    for index in range(10):
        layer.decode(corpus.take(slice(index, index + 1)))
    actual = layer.build_lattice(longest_sentences, slice(None)).scores
    assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize("line_count", [3, 3000], ids=["sums fit in int16", "sums overflow int16"])
def test_pruned_model_scores_are_exact_with_int16_table(data_path, corpus, line_count):
    template = tagger.parse_template("U:%x[0,0]\nU1:%x[-1,0]")
    model = tagger.train(data_path, template=template, l2=0.1, prune=0.1).model
    repeated_template = tagger.parse_template("U:%x[0,0]\n" * line_count + "U1:%x[-1,0]")
    featurizer_class = type(model.layer.featurizer)
    featurizer = featurizer_class(repeated_template, model.layer.featurizer.indexes)
    layer = model.with_layer_fields(featurizer=featurizer).layer
    batch = corpus.take(slice(30))
    expected = layer.weights.unary.compute_scores(featurizer(batch).unary, batch.token_count)
    packing = Packing(batch.lengths)
    for _ in range(5):
        actual = layer.lattice_builder.build_lattice(batch, packing, packing.tokens).scores
        assert actual.tolist() == expected[packing.tokens].tolist()


def test_replacing_weights_invalidates_cached_transitions(trained, corpus):
    layer = trained.model.layer
    batch = corpus.take(slice(3))
    original = layer.build_lattice(batch, slice(None)).transitions
    table = layer.weights.pairwise
    doubled_weights = layer.weights._replace(pairwise=table._replace(weights=2 * table.weights))
    doubled_layer = trained.model.with_layer_fields(weights=doubled_weights).layer
    actual = doubled_layer.build_lattice(batch, slice(None)).transitions
    assert actual.tolist() == (2 * original).tolist() != original.tolist()


def test_corpus_too_large_for_one_batch_gives_the_same_results(trained, corpus):
    copy_count = 60
    large_corpus = corpus.take(np.tile(np.arange(len(corpus.lengths)), copy_count))
    options = DecodeOptions(marginals=trained.has_probabilities, spans=True)
    single = trained.model.layer.decode(corpus, options, threads=2)
    repeated = trained.model.layer.decode(large_corpus, options, threads=2)
    assert repeated.labels.to_list() == single.labels.to_list() * copy_count
    offsets = np.arange(copy_count)[:, None] * corpus.token_count
    assert repeated.spans.starts.tolist() == (single.spans.starts + offsets).ravel().tolist()
    if trained.has_probabilities:
        expected = np.tile(single.span_probabilities, copy_count)
        np.testing.assert_allclose(repeated.span_probabilities, expected, atol=1e-5)


def test_files_are_tagged_independently(trained, data_path, corpus, tmp_path):
    def predict_labels(paths, threads):
        stream = io.BytesIO()
        file_names = list(map(str, paths))
        tag_files(trained.model, file_names, ReadOptions(), DecodeOptions(), stream, threads)
        lines = stream.getvalue().decode().splitlines()
        return [line.split()[-1] for line in lines if line and not line.startswith("-DOCSTART-")]

    expected = trained.model.layer.decode(corpus).labels.to_list()
    large_path = tmp_path / "large"
    large_path.write_text(data_path.read_text() * 40)
    assert predict_labels([large_path], threads=3) == expected * 40
    small_path = tmp_path / "small"
    small_path.write_text(generate_document(3, 60))
    expected = predict_labels([small_path], threads=1)
    assert predict_labels([small_path] * 2, threads=1) == expected * 2
