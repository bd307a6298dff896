"""Training, decoding and saving a layer of lemmas."""

import io

import numpy as np
import pytest
from support.model_files import extract_readable_text
from support.morphology import NOUNS, VERBS, list_sentences, write_sentences

import tagger
from tagger.corpus.column import Column
from tagger.corpus.from_lists import build_corpus
from tagger.errors import TaggerError
from tagger.model.decoding import DecodeOptions
from tagger.model.lemmas.explanation import explain_lemma
from tagger.model.serialization.container import encode_container, read_container
from tagger.model.serialization.lemmatizer import deserialize_lemmatizer, serialize_lemmatizer
from tagger.training.lemmas.layer import train_lemma_layer
from tagger.training.lemmas.tables import Entry

SECRET_SENTENCE = [("Zq", "Xavierwhitlock", "PROPN"), ("pseudonyms", "pseudonym", "NOUN")]


def train_layer(sentences, **arguments):
    corpus = build_corpus([[(form, tag) for form, _, tag in tokens] for tokens in sentences])
    lemmas = Column.from_texts(lemma for tokens in sentences for _, lemma, _ in tokens)
    return train_lemma_layer(corpus.with_labels(lemmas), **arguments)


def lemmatize(layer, *tokens):
    return layer.decode(build_corpus([tokens])).labels.to_list()


def save_and_load(header, arrays):
    container = read_container(io.BytesIO(b"".join(encode_container(header, arrays))), "model")
    return deserialize_lemmatizer(container.header, container.arrays)


@pytest.fixture(scope="module")
def layer():
    return train_layer([*list_sentences(), SECRET_SENTENCE])


@pytest.mark.parametrize(
    ("form", "tag", "expected"),
    [
        ("were", "AUX", "be"),
        ("Were", "VERB", "be"),
        ("sipakes", "NOUN", "sipak"),
        ("sipakes", "VERB", "sipaken"),
        ("gesipakt", "VERB", "sipaken"),
        ("Sipakias", "PROPN", "Sipakia"),
        ("Zq", "PROPN", "Xavierwhitlock"),
        ("", "NOUN", ""),
    ],
)
def test_decode_predicts_seen_and_unseen_words(layer, form, tag, expected):
    assert layer.lemmatizer.lemmatize([form], [tag])[0] == [expected]


def test_decode_probabilities_match_explanation(layer):
    tokens = [("were", "AUX"), ("sipakes", "VERB"), ("sipakes", "X")]
    prediction = layer.decode(build_corpus([tokens]), DecodeOptions(marginals=True))
    explanations = [explain_lemma(layer.lemmatizer, *token) for token in tokens]
    probabilities = prediction.token_probabilities
    assert [candidates[0].lemma for candidates in explanations] == prediction.labels.to_list()
    assert [candidates[0].probability for candidates in explanations] == pytest.approx(
        probabilities
    )
    assert 1 > probabilities[0] > probabilities[1] > probabilities[2] > 0
    assert prediction.probabilities == pytest.approx([probabilities.prod()])


def test_decode_applies_allowed_lemmas(layer):
    corpus = build_corpus([[("were", "AUX"), ("were", "AUX")]])
    prediction = layer.decode(corpus, allowed=Column.from_texts(["_", "wer"]))
    assert prediction.labels.to_list() == ["be", "wer"]


@pytest.mark.parametrize("placeholder", ["_", "<unknown>"])
def test_train_ignores_missing_lemmas(placeholder):
    sentence = [("sipakes", placeholder, "NOUN"), ("_", "_", "SYM")]
    layer = train_layer([*list_sentences(), sentence])
    assert lemmatize(layer, ("sipakes", "NOUN"), ("_", "SYM")) == ["sipak", "_"]
    assert layer.mark_seen_tokens(build_corpus([["sipakes", "_"]])).tolist() == [False, True]


def test_train_rejects_data_without_lemmas():
    with pytest.raises(TaggerError, match="nor any other has a lemma"):
        train_layer([[("dogs", "_", "NOUN")]])


def test_train_learns_boundary_markers():
    compounds = [
        [(f"{first}{second}es", f"{first}#{second}", "NOUN")]
        for first in NOUNS[:6]
        for second in NOUNS[6:]
    ]
    layer = train_layer([*list_sentences(), *compounds[1:]])
    assert lemmatize(layer, ("balakfirakes", "NOUN")) == ["balak#firak"]


def test_train_with_initial_layer_retains_words_and_scripts(layer):
    updated = train_layer([[("went", "go", "VERB"), ("were", "are", "AUX")]], initial=layer)
    updated = save_and_load(*serialize_lemmatizer(updated))
    tokens = [("went", "VERB"), ("were", "AUX"), ("Zq", "PROPN"), ("gesipakt", "VERB")]
    assert lemmatize(updated, *tokens) == ["go", "are", "Xavierwhitlock", "sipaken"]


@pytest.mark.parametrize(("is_reliable", "expected"), [(True, "souris"), (False, "sipak")])
def test_train_trusts_lexicon_by_agreement_with_data(is_reliable, expected):
    sentences = list_sentences() + [[(verb + "i", verb[::-1], "NOUN")] for verb in VERBS[:6]]
    lexicon = [
        Entry(form, tag, lemma if is_reliable else lemma + "zz")
        for tokens in sentences
        for form, lemma, tag in tokens
    ]
    layer = train_layer(sentences, lexicon=[*lexicon, Entry("sipakes", "NOUN", "souris")])
    assert lemmatize(layer, ("sipakes", "NOUN"), ("gesipakt", "VERB")) == [expected, "sipaken"]


def test_serialize_round_trips_and_hides_rare_strings(layer):
    header, arrays = serialize_lemmatizer(layer)
    query = ["Zq", "sipakes", "pseudonyms"], ["PROPN", "VERB", "NOUN"]
    expected_lemmas, expected_probabilities = layer.lemmatizer.lemmatize(*query)
    lemmas, probabilities = save_and_load(header, arrays).lemmatizer.lemmatize(*query)
    assert (lemmas, probabilities.tolist()) == (expected_lemmas, expected_probabilities.tolist())
    text = extract_readable_text(b"".join(encode_container(header, arrays)))
    assert "were" in text
    assert "whitlock" not in text
    assert "pseudonym" not in text


@pytest.mark.parametrize(
    "name",
    [
        "tables/0/lemma-ids",
        "tables/0/tag-ids",
        "tables/0/forms/counts",
        "scripts/lengths",
        "key/weights",
    ],
)
def test_deserialize_rejects_values_out_of_range(layer, name):
    header, arrays = serialize_lemmatizer(layer)
    arrays[name] = np.full_like(arrays[name], np.iinfo(arrays[name].dtype).max)
    with pytest.raises(ValueError, match="inconsistent"):
        save_and_load(header, arrays)


def test_train_command_detects_lemmas_as_only_label_column(run, tmp_path):
    sentences = [[token[:2] for token in tokens] for tokens in list_sentences()]
    run("train", write_sentences(tmp_path / "train.tsv", sentences, ""), "-m", "model")
    output = run("tag", "-m", "model", "--text", stdin="The gesipakt were\n").out
    assert output.split() == ["The", "the", "gesipakt", "sipaken", "were", "be"]


def test_only_lemma_column_is_ordinary_labels_with_a_template_or_algorithm(run, run_json, tmp_path):
    path = tmp_path / "train.tsv"
    path.write_text("word\tlemma\n" + "I\tI\nsaw\tsee\n\nthe\tthe\nsaw\tsaw\n\n" * 10)
    assert tagger.train(path).model.is_layered
    run("train", path, "-a", "crf", "-m", "m")
    assert run_json("eval", "-m", "m", path)["accuracy"] == 1
    for options in ({"template": "pos"}, {"init": tmp_path / "m"}):
        trained = tagger.train(path, **options)
        assert trained.tag_many([["I", "saw"], ["the", "saw"]]) == [["I", "see"], ["the", "saw"]]
