"""The results of `Tagger` for a model of several layers."""

import pickle

import pytest
from support.layered_data import HEADER, LAYER_NAMES, format_sentence, train_layered_model

import tagger

WORDS = ["the", "frogs", "talked"]
LABELS = {
    "lemma": ["the", "frog", "talk"],
    "pos": ["DET", "NOUN", "VERB"],
    "chunk": ["B-NP", "I-NP", "B-VP"],
}


@pytest.fixture
def model():
    return train_layered_model()


def test_tag_returns_a_dict_or_the_selected_layer(model):
    assert model.layers == LAYER_NAMES
    assert model.scheme == {"lemma": None, "pos": None, "chunk": "iob2"}
    assert model.tag_many([[], WORDS]) == [{name: [] for name in LAYER_NAMES}, LABELS]
    assert pickle.loads(pickle.dumps(model)).tag(WORDS, layer="pos") == LABELS["pos"]
    with pytest.raises(tagger.TaggerError, match="lemma, pos, chunk"):
        model.tag(WORDS, layer="ner")


def test_allowed_constrains_the_named_layer(model):
    allowed = [None, "VERB", None]
    assert model.tag(WORDS, {"pos": allowed})["pos"][1] == "VERB"
    assert model.tag(WORDS, allowed, layer="pos")[1] == "VERB"
    with pytest.raises(tagger.TaggerError, match="layer="):
        model.tag(WORDS, allowed)
    with pytest.raises(tagger.TaggerError, match="one item for each token"):
        model.tag(WORDS, {"pos": [None]})


def test_marginals_nbest_and_spans_agree_with_tag(model):
    marginals = model.marginals(WORDS)
    best = {name: [max(row, key=row.get) for row in rows] for name, rows in marginals.items()}
    assert best == LABELS
    assert model.marginals(WORDS, layer="chunk") == marginals["chunk"]
    assert model.nbest(WORDS, 2, layer="chunk")[0].labels == LABELS["chunk"]
    assert [span[:3] for span in model.spans(WORDS)] == [("NP", 0, 2), ("VP", 2, 3)]
    with pytest.raises(tagger.TaggerError, match="layer="):
        model.nbest(WORDS, 2)


def test_annotate_gives_each_token_its_layers(model):
    annotation = model.annotate("the frogs talked")
    token = annotation.tokens[1]
    assert (token.start, token.end, token.label) == (4, 9, "I-NP")
    assert token.layers == {name: labels[1] for name, labels in LABELS.items()}
    assert token.layer_probabilities["chunk"] == token.probability
    assert annotation.fields == {"NP": ["the frogs"], "VP": ["talked"]}
    assert model.annotate("").tokens == []


def test_evaluate_scores_each_layer(model, tmp_path):
    path = tmp_path / "test.tsv"
    path.write_text(HEADER + format_sentence("frog", "talk").replace("\tfrog\t", "\ttoad\t"))
    scores = model.evaluate(path)
    assert (scores["lemma"].accuracy, scores["pos"].accuracy, scores["chunk"].f1) == (2 / 3, 1, 1)
    assert model.evaluate([WORDS], [["DET", "DET", "VERB"]], layer="pos").accuracy == 2 / 3
    with pytest.raises(tagger.TaggerError, match="none of the layers"):
        model.evaluate([WORDS], [LABELS["pos"]])


def test_least_sure_answers_with_all_layers(model):
    (pick,) = model.least_sure([["the", "dogs", "barked"], WORDS], 1)
    assert (pick.number, pick.answer) == (1, LABELS)


def test_estimator_rejects_several_layers(model, tmp_path):
    model.save(tmp_path / "model")
    with pytest.raises(tagger.TaggerError, match="has the layers lemma, pos, chunk"):
        tagger.CRF.load(tmp_path / "model")


def test_model_of_nested_spans_keeps_the_result_types_of_one_layer():
    cities = ["Oslo", "Rome", "Bern", "Riga", "Lima", "Kyiv"] * 5
    texts = [f"the Bank of {city} met {number}" for number, city in enumerate(cities)]
    spans = [[(4, 16, "ORG"), (12, 16, "LOC")]] * len(texts)
    nested = tagger.train(texts, spans, template=tagger.parse_template("U:%x[0,0]\nB"), threads=1)
    words = texts[0].split()
    assert (len(nested.layers), nested.scheme) == (2, "iob2")
    assert nested.tag(words) == ["O", "B-ORG", "I-ORG", "I-ORG", "O", "O"]
    assert [span[:3] for span in nested.spans(words)] == [("ORG", 1, 4), ("LOC", 3, 4)]
    assert nested.annotate(texts[0]).fields == {"ORG": ["Bank of Oslo"], "LOC": ["Oslo"]}
    assert nested.evaluate(texts[:1], spans[:1]).span_counts == (2, 2, 2)
