"""Training, cross-validating and storing a model of several layers."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from support.encoders import create_stub_encoder
from support.layered_tables import LAYERS, generate_rows, read_table, write_table
from support.model_files import extract_readable_text, read_model_parts

import tagger
from tagger.errors import TaggerError
from tagger.features.dense.word_vectors import WordVectors
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.model.decoding import DecodeOptions
from tagger.model.layer_protocol import LayerLink
from tagger.model.storage import load_model, to_model_bytes
from tagger.training import layered
from tagger.training.pipeline import TrainingInterrupted

TEMPLATE = tagger.parse_template("U:%x[0,0]\nUc:%x[0,0|casing]\nUp:%x[0,1]\nB")
FAST = {"template": TEMPLATE, "max_iter": 6}
WORDS = ["the", "cat", "jumped", "dogs", "."]
EXPECTED = {
    "lemma": ["the", "cat", "jump", "dog", "."],
    "chunk": ["B-NP", "I-NP", "B-VP", "B-NP", "O"],
    "pos": ["DET", "NOUN", "VERB", "NOUN", "PUNCT"],
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return read_table(tmp_path_factory.mktemp("layers"))


@pytest.fixture(scope="module")
def small_data(tmp_path_factory):
    """Tags and chunks, in too few sentences for cross-fitting."""
    return read_table(tmp_path_factory.mktemp("layers"), 0, 16, "chunk,pos")


@pytest.fixture(scope="module")
def trained(data):
    return tagger.train(data, max_iter=8)


def test_layers_apply_as_tags_spans_lemmas_and_keep_the_output_order(trained):
    assert trained.model.links == (
        LayerLink("pos", 1, ()),
        LayerLink("chunk", 1, ("pos",)),
        LayerLink("lemma", 1, ("pos",)),
    )
    assert [layer.history.preset for layer in trained.model.crf_layers] == ["pos", "chunk"]
    assert list(trained.tag(WORDS).items()) == list(EXPECTED.items())


def test_pickled_and_pruned_models_keep_all_layers(trained):
    assert pickle.loads(pickle.dumps(trained)).tag(WORDS) == EXPECTED
    pruned = tagger.Tagger(load_model(to_model_bytes(trained.pruned(0.3).model)))
    assert [layer.history.options["prune"] for layer in pruned.model.crf_layers] == [0.3, 0.3]
    assert pruned.tag(WORDS) == EXPECTED


def test_model_bytes_do_not_depend_on_the_thread_count(data):
    models = [tagger.train(data, threads=threads, **FAST).model for threads in (1, 2)]
    assert to_model_bytes(models[0]) == to_model_bytes(models[1])


def test_later_layer_trains_on_out_of_fold_labels_and_is_scored_on_predictions(
    small_data, tmp_path, monkeypatch
):
    def predict_constant(job, corpus, stage, on_progress):
        return corpus.labels.rename_values("X" for _ in corpus.labels.values)

    def record_inputs(job, source, dev, on_progress):
        inputs.append((source.sample.columns[-1].values, dev.columns[-1].to_list()))
        return train_model(job, source, dev, on_progress)

    inputs = []
    train_model = layered.train_model
    monkeypatch.setattr(layered, "predict_out_of_fold", predict_constant)
    monkeypatch.setattr(layered, "train_model", record_inputs)
    rows = [(word, word, "O", "PUNCT") for word in WORDS]
    dev_path = write_table(tmp_path / "dev.tsv", [rows])
    dev = tagger.read(dev_path, columns=["word"], label_column="chunk,pos", header=True)
    model = tagger.train(small_data, dev=dev, **FAST)
    assert inputs[1] == (["X"], model.tag(WORDS)["pos"])
    assert inputs[1][1] != ["PUNCT"] * len(WORDS)


def test_sub_batches_with_shared_features_equal_separate_layers(trained, tmp_path, monkeypatch):
    corpus = read_table(tmp_path, 1, 200).corpus
    corpus = replace(corpus, documents=np.arange(len(corpus.lengths)) // 70)
    model, options = trained.model, DecodeOptions(marginals=True)
    expected, labels = {}, {}
    for link, layer in zip(model.links, model.layers, strict=True):
        expected[link.name] = layer.decode(link.build_input(corpus, labels), options)
        labels[link.name] = expected[link.name].labels

    def record_lines(featurizer, *args, **kwargs):
        expanded_lines.extend(line.text for line in featurizer.template.lines)
        return extract(featurizer, *args, **kwargs)

    expanded_lines = []
    extract = TemplateFeaturizer.extract
    monkeypatch.setattr(TemplateFeaturizer, "extract", record_lines)
    monkeypatch.setattr("tagger.model.layer._MAX_SUB_BATCH_TOKENS", 600)
    actual = model.decode(corpus, options)
    for name, prediction in expected.items():
        assert actual[name].labels.to_list() == prediction.labels.to_list()
        assert actual[name].token_probabilities == pytest.approx(prediction.token_probabilities)
    expanded_lines.clear()
    model.decode(replace(corpus, documents=None))
    assert expanded_lines.count("Uword:%x[0,0]") == 2  # once for each sub-batch


def test_interruption_keeps_finished_layers_and_init_adds_the_others(data):
    def raise_interrupt(progress):
        if progress.stage == "chunk":
            raise KeyboardInterrupt

    with pytest.raises(TrainingInterrupted) as exception_info:
        tagger.train(data[:16], on_progress=raise_interrupt, **FAST)
    checkpoint = tagger.Tagger(load_model(to_model_bytes(exception_info.value.model)))
    assert checkpoint.layers == ["chunk", "pos"]
    assert tagger.train(data, init=checkpoint, max_iter=6).tag(WORDS) == EXPECTED


def test_strings_of_one_document_are_hidden_in_every_layer(tmp_path):
    secret = [("zyxqwvs", "zyxqwv", "B-NP", "NOUN"), (".", ".", "O", "PUNCT")]
    path = write_table(tmp_path / "secret.tsv", [*generate_rows(0, 12), secret])
    data = tagger.read(path, columns=["word"], label_column=LAYERS, header=True)
    model = tagger.train(data, max_iter=2).model
    assert model.redacted
    assert "zyxq" not in str(extract_readable_text(to_model_bytes(model)))


def test_word_vectors_are_reduced_and_stored_once(small_data):
    words = small_data.corpus.columns[0].values
    table = np.random.default_rng(0).normal(size=(len(words), 16))
    vectors = WordVectors.from_blocks([(words, table)])
    template = tagger.parse_template("U:%e[0,0]\nB")
    model = tagger.train(small_data, template=template, vectors=vectors, prune=0.1).model
    model_bytes = to_model_bytes(model)
    first, second = (layer.template.vectors for layer in load_model(model_bytes).crf_layers)
    assert first is second
    assert first.table.shape[1] < 16
    assert sum(name.endswith("vectors/table") for name in read_model_parts(model_bytes)[1]) == 1
    assert tagger.Tagger(load_model(model_bytes)).evaluate(small_data).primary_metric == 1


def test_encoder_encodes_each_sentence_once_for_all_layers(small_data):
    encoder, network = create_stub_encoder()
    model = tagger.train(small_data, template=TEMPLATE, encoder=encoder, epochs=1)
    assert sorted(network.sentences) == sorted(set(map(tuple, small_data.sentences)))
    network.sentences.clear()
    model.tag(WORDS)
    assert network.sentences == [tuple(WORDS)]
    first, second = load_model(to_model_bytes(model.model)).crf_layers
    assert first.template.encoder is second.template.encoder


def test_scheme_option_applies_only_to_span_layers(small_data):
    model = tagger.train(small_data, scheme="iob2", **FAST)
    assert dict(model.scheme) == {"chunk": "iob2", "pos": None}


def test_cv_reports_each_layer(run_json, tmp_path):
    write_table(tmp_path / "table.tsv", generate_rows(0, 16))
    (tmp_path / "words.template").write_text("U:%x[0,0]\nU1:%x[0,1]\nB")
    arguments = ["table.tsv", "--header", "--label-column", LAYERS, "-t", "words.template"]
    (trial,) = run_json("cv", *arguments, "--folds", 2, "--max-iter", 5)["trials"]
    layers = trial["layers"]
    assert list(layers) == LAYERS.split(",")
    metrics = [layers["lemma"]["accuracy"], layers["chunk"]["f1"], layers["pos"]["accuracy"]]
    assert trial["mean"] == pytest.approx(np.mean(metrics))
    assert min(metrics) > 0.5


def test_unsupported_combinations_name_the_cause(trained, data, small_data, tmp_path):
    single_layer = read_table(tmp_path, 0, 5, "pos")
    with pytest.raises(TaggerError, match="--noisy needs one label column"):
        tagger.train(data, noisy=data)
    with pytest.raises(TaggerError, match="--errors needs one label column"):
        tagger.cross_validate(data, errors=True)
    with pytest.raises(TaggerError, match="distill needs one label column"):
        tagger.distill(data, unlabelled=[WORDS], teacher=trained)
    with pytest.raises(TaggerError, match="the dev data has no layer pos"):
        tagger.train(data, dev=single_layer)
    with pytest.raises(TaggerError, match="different layers cannot be joined"):
        data + small_data
    for lacking_layers in (single_layer, small_data):
        with pytest.raises(TaggerError, match="--init model has the layers lemma, chunk, pos"):
            tagger.train(lacking_layers, init=trained)
    with pytest.raises(TaggerError, match="--init model has one label column"):
        tagger.train(data, init=tagger.train(single_layer, algorithm="hmm"))
    with pytest.raises(TaggerError, match="layer chunk: .*reads column 2"):
        tagger.train(data, template=tagger.parse_template("U:%x[0,0]\nU2:%x[0,2]"))
    with pytest.raises(TaggerError, match="casing cannot read the predictions"):
        tagger.train(data, template=tagger.parse_template("U:%x[0,0]\nU1:%x[0,1|casing]"))
