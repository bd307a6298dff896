"""Multiword tokens that a CRF splits by scripts."""

import random
from collections import Counter

import pytest

import tagger
from tagger.labels.edit_scripts import EditScript
from tagger.tokenization.word_scripts import apply_script
from tagger.training.multiword_fitting import derive_script

SECRET_TOKENS = [("zyxqmuna", ["zyxq", "muna"]), ("zyxqsoti", ["zyxq", "soti"])]


def format_sentence(tokens):
    """Format `(token, words)` pairs as a CoNLL-U sentence."""
    rows = ["# text = " + " ".join(token for token, _ in tokens)]
    word_count = 0
    for token, words in tokens:
        if len(words) > 1:
            rows.append(f"{word_count + 1}-{word_count + len(words)}\t{token}" + "\t_" * 8)
        for word in words:
            word_count += 1
            tag = "NOUN" if len(word) > 3 else "ADP"
            rows.append(f"{word_count}\t{word}\t_\t{tag}" + "\t_" * 6)
    return "\n".join(rows) + "\n\n"


def generate_sentence(rng):
    """`we` is a prefix; `la` hides an article; `du` is two words only after `ki`."""
    first, second, third = ("".join(rng.choices("bcfgmnrst", k=5)) for _ in range(3))
    ambiguous = rng.choice([[("ki", ["ki"]), ("du", ["de", "le"])], [("du", ["du"])]])
    return [
        ("we" + first, ["we", first]),
        (second, [second]),
        *ambiguous,
        ("la" + third, ["l", "ha", third]),
    ]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, directory = random.Random(0), tmp_path_factory.mktemp("scripts")
    sentences = [SECRET_TOKENS, *(generate_sentence(rng) for _ in range(60))]
    (directory / "train.conllu").write_text("".join(map(format_sentence, sentences)))
    tagger.train(directory / "train.conllu").save(directory / "model")
    return tagger.load(directory / "model")


def list_words(model, text):
    return [(token.text, token.start, token.end) for token in model.annotate(text).tokens]


def test_scripts_split_unseen_tokens_with_offsets(model):
    assert list_words(model, "Wefgcbt mnrss du lastrmn") == [
        ("We", 0, 2),
        ("fgcbt", 2, 7),
        ("mnrss", 8, 13),
        ("du", 14, 16),
        ("l", 17, 24),
        ("ha", 17, 24),
        ("strmn", 17, 24),
    ]
    assert list_words(model, " ") == []


def test_ambiguous_token_is_split_by_context(model):
    words = [word for word, _, _ in list_words(model, "mnrss ki du lastrmn\nmnrss du lastrmn")]
    assert " ".join(words) == "mnrss ki de le l ha strmn mnrss du l ha strmn"


def test_conllu_output_has_ranges(model, run, tmp_path):
    model.save(tmp_path / "m")
    output = run("tag", "-m", "m", "--text", "--format", "conllu", stdin="wefgcbt lastrmn\n").out
    expected = format_sentence([("wefgcbt", ["we", "fgcbt"]), ("lastrmn", ["l", "ha", "strmn"])])
    assert output.endswith(expected)


def test_script_of_single_document_is_hidden(model):
    multiwords = model.model.tokenizer.multiwords
    assert set(multiwords.learned.scripts.values()) == {
        EditScript("we", "we\t"),
        EditScript("la", "l\tha\t"),
    }
    assert list(multiwords.table) == ["du"]
    assert len(multiwords.hidden_table) == len(SECRET_TOKENS)
    assert not multiwords.learned.model.layer.featurizer.indexes.unary.lengths.any()


def test_accurate_table_is_not_replaced(tmp_path):
    sentences = (
        format_sentence([("zum", ["zu", "dem"]), (f"haus{index}", [f"haus{index}"])])
        for index in range(50)
    )
    (tmp_path / "train.conllu").write_text("".join(sentences))
    multiwords = tagger.train(tmp_path / "train.conllu").model.tokenizer.multiwords
    assert (multiwords.table, multiwords.learned) == ({"zum": ("zu", "dem")}, None)


def test_derived_script_reproduces_words():
    rng = random.Random(0)
    applicable_count = 0
    for _ in range(500):
        token, *words = ("".join(rng.choices("abc", k=rng.randint(1, 5))) for _ in range(4))
        script, stem = derive_script(token, tuple(words), Counter(words))
        assert script.apply(token).split("\t") == words
        assert (apply_script(script, token) == words) == (stem[0] in token)
        applicable_count += stem[0] in token
    assert applicable_count > 100


@pytest.mark.parametrize("token", ["we", "xwe", "we x", "we\u0301x"])
def test_apply_script_rejects_invalid_stem(token):
    assert apply_script(EditScript("we", "we\t"), token) is None
