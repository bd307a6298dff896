"""Word lists match tokenized text, and every class of a lookup table counts."""

import pytest

import tagger
from tagger.model.storage import load_model, to_model_bytes


def train_with_resource(macro_filter, text, sentences, labels, directory):
    (directory / "resource").write_text(text)
    (directory / "template").write_text(f"U:%x[0,0|{macro_filter}:resource]\n")
    model = tagger.train(sentences, labels, template=directory / "template", l2=0.1)
    return tagger.Tagger(load_model(to_model_bytes(model.model)))


@pytest.mark.parametrize("words", ["Acme , Inc.", "Acme , Inc .", "Acme, Inc."])
@pytest.mark.parametrize("macro_filter", ["list", "lower|list"])
def test_list_entry_matches_in_each_tokenization(macro_filter, words, tmp_path):
    entries = "Big Blue Box\nAcme, Inc.\n"
    entries = entries.lower() if "lower" in macro_filter else entries
    sentences = [["Big", "Blue", "Box", ",", "hi"]]
    labels = [["Y", "Y", "Y", "N", "N"]]
    model = train_with_resource(macro_filter, entries, sentences, labels, tmp_path)
    assert model.tag(["at", *words.split()]) == ["N"] + ["Y"] * len(words.split())


def test_lookup_gives_a_feature_for_every_class_of_a_word(tmp_path):
    table = "paris\tcity\nparis\tname\nrome\tcity\nanna\tname\nParis\tname\n"
    sentences = [["rome", "anna", "the"]]
    labels = [["LOC", "PER", "O"]]
    model = train_with_resource("lookup", table, sentences, labels, tmp_path)
    both, only_name, unknown = model.marginals(["paris", "Paris", "the"])
    assert both["LOC"] == pytest.approx(both["PER"], abs=1e-3)
    assert both["LOC"] > 0.4
    assert only_name["PER"] > 0.7
    assert unknown["O"] > 0.5


def test_cross_validation_tokenizes_list_entries_as_training_does(tmp_path):
    """The entry matches only if split into characters, which the default rules do not do."""
    (tmp_path / "list").write_text("ab\n")
    (tmp_path / "template").write_text("U:%x[0,0|list:list]\n")
    sentences = [list("c" * count + "ab") for count in range(1, 7)]
    labels = [["N"] * count + ["Y", "Y"] for count in range(1, 7)]
    options = {"template": tmp_path / "template", "tokenizer": "characters", "l2": 0.1}
    assert tagger.train(sentences, labels, **options).tag_many(sentences) == labels
    assert tagger.cross_validate(sentences, labels, folds=2, **options).best.scores.accuracy == 1
