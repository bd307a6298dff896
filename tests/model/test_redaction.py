"""The presets store no string of a single training document in readable form."""

import random
from pathlib import Path

import numpy as np
import pytest
from support.model_files import extract_readable_text

import tagger
from tagger.compat.crfpp.conversion import convert_to_crfpp
from tagger.corpus.from_lists import build_corpus
from tagger.errors import TaggerError
from tagger.features.phrases import PhraseMatcher, hash_phrases
from tagger.features.templates.template import read_preset
from tagger.model.inspection import HIDDEN_NAME, inspect_model
from tagger.model.storage import load_model, to_model_bytes
from tagger.tokenization.multiwords import MultiwordSplitter
from tagger.training.pipeline import TrainingInterrupted

HIDE_SETTING = "#: hide-rare-strings = yes\n"
SECRET_SENTENCES = [
    "Call/O Zyxqvist/B-PER Wobbejk/I-PER on/O qj77+kz!vx/O ./O",
    "Then/O Zyxqvist/B-PER Wobbejk/I-PER left/O qj77+kz!vx/O zyxqvist/O zyxqvist/O ./O",
]
SECRET_FRAGMENTS = ["zyxq", "qvist", "wobbe", "bbejk", "kz!vx", "qj00+"]
SECRET_WORDS = [[pair.split("/")[0] for pair in text.split()] for text in SECRET_SENTENCES]


def write_corpus(path, has_secret=True):
    """Write 12 documents, and two copies of one that holds the secrets."""
    documents = [
        [f"Margaret/B-PER Olsen/I-PER saw/O {number}/O {noun}/O ./O" for noun in ("cats", "dogs")]
        for number in range(12)
    ]
    if has_secret:
        documents += [SECRET_SENTENCES] * 2
    lines = []
    for document in documents:
        lines += ["-DOCSTART- O", ""]
        for sentence in document:
            lines += [*(pair.replace("/", " ") for pair in sentence.split()), ""]
    path.write_text("\n".join(lines))
    return path


def find_leaks(trained, fragments=SECRET_FRAGMENTS):
    """Return the `fragments` that are readable in the serialized model."""
    text = extract_readable_text(to_model_bytes(trained.model))
    return [fragment for fragment in fragments if fragment in text]


def load_readable_preset(name):
    return tagger.parse_template(read_preset(name).replace(HIDE_SETTING, ""))


def save_and_load(trained):
    return tagger.Tagger(load_model(to_model_bytes(trained.model)))


def tokenize(tokenizer, text):
    return tokenizer.tokenize([text]).words.to_list()


@pytest.fixture
def corpus_path(tmp_path):
    return write_corpus(tmp_path / "secret.txt")


@pytest.mark.parametrize("preset", ["ner", "pos", "morph", "chunk", "char", "hmm"])
def test_preset_hides_rare_strings_and_preserves_predictions(preset, corpus_path):
    options = {"algorithm": "hmm"} if preset == "hmm" else {}
    printed_preset = tagger.parse_template(read_preset(preset))
    hidden = save_and_load(tagger.train(corpus_path, template=printed_preset, **options))
    readable = tagger.train(corpus_path, template=load_readable_preset(preset), **options)
    assert find_leaks(readable)
    assert find_leaks(hidden) == []
    assert find_leaks(hidden, ["margaret"]) == ["margaret"]
    assert hidden.nbest_many(SECRET_WORDS, 3) == readable.nbest_many(SECRET_WORDS, 3)
    text = "Zyxqvist Wobbejk has qj77+kz!vx now."
    assert tokenize(hidden.model.tokenizer, text) == tokenize(readable.model.tokenizer, text)


def test_unit_is_the_sentence_if_documents_are_few():
    sentences = [["Zyxqvist", "Zyxqvist"], ["Zyxqvist", "Zyxqvist"], ["Olsen", "a"], ["Olsen", "b"]]
    trained = tagger.train(sentences, [["X", "Y"]] * 4, template="pos", prune=0)
    assert find_leaks(trained, ["zyxq", "olsen"]) == ["olsen"]


def test_pruning_preserves_hidden_features(corpus_path):
    hidden = save_and_load(tagger.train(corpus_path, template="ner", prune=0)).pruned()
    readable = tagger.train(corpus_path, template=load_readable_preset("ner"), prune=0).pruned()
    assert find_leaks(hidden) == []
    assert save_and_load(hidden).nbest_many(SECRET_WORDS, 3) == readable.nbest_many(SECRET_WORDS, 3)


@pytest.mark.parametrize("preset", ["ner", "char"])
def test_warm_start_hides_strings_of_the_initial_model(preset, corpus_path, tmp_path):
    new_path = write_corpus(tmp_path / "new.txt", has_secret=False)
    readable = tagger.train(corpus_path, template=load_readable_preset(preset))
    hidden = save_and_load(tagger.train(corpus_path, template=preset))
    expected = tagger.train(new_path, init=readable).nbest_many(SECRET_WORDS, 3)
    for trained in (
        tagger.train(new_path, init=hidden),
        tagger.train(new_path, init=readable, template=preset),
    ):
        assert find_leaks(trained) == []
        assert save_and_load(trained).nbest_many(SECRET_WORDS, 3) == expected


def test_warm_start_preserves_public_names_of_a_redacted_model(corpus_path):
    initial = save_and_load(tagger.train(corpus_path, template="ner"))
    trained = tagger.train([["Zyxqvist", "ran"]], [["B-PER", "O"]], init=initial)
    assert find_leaks(trained, ["zyxq", "uword:margaret"]) == ["uword:margaret"]


def test_warm_start_from_a_format_3_preset_model_hides_its_strings():
    initial = tagger.load(Path(__file__).parents[1] / "saved/format-3-multiwords.model")
    trained = tagger.train([["team", "."]], [["NOUN", "PUNCT"]], init=initial)
    assert find_leaks(initial, ["omar", "won't"]) == ["omar", "won't"]
    assert find_leaks(trained, ["omar", "won't"]) == []
    words = tokenize(save_and_load(trained).model.tokenizer, "Nora's team won't call.")
    assert words == ["Nora", "'s", "team", "will", "not", "call", "."]


def test_interrupted_run_hides_strings_of_its_origin(corpus_path, tmp_path):
    def raise_interrupt(progress):
        raise KeyboardInterrupt

    initial = tagger.train(corpus_path, template=load_readable_preset("ner"))
    new_path = write_corpus(tmp_path / "new.txt", has_secret=False)
    with pytest.raises(TrainingInterrupted) as caught:
        tagger.train(new_path, init=initial, template="ner", on_progress=raise_interrupt)
    interrupted = save_and_load(tagger.Tagger(caught.value.model))
    assert interrupted.model.origin is not None
    assert find_leaks(interrupted) == []
    assert tagger.train(new_path, init=interrupted).tag(SECRET_WORDS[0])[1] == "B-PER"


def test_learned_tokenizer_and_multiword_table_hide_rare_tokens(tmp_path):
    def format_sentence(token, first, second, noun):
        rows = [("1-2", token, "_"), ("1", first, "ADP"), ("2", second, "DET"), ("3", noun, "NOUN")]
        lines = [f"{index}\t{form}\t_\t{tag}" + "\t_" * 6 for index, form, tag in rows]
        lines[-1] = lines[-1].removesuffix("_") + "SpaceAfter=No"
        return "\n".join([*lines, "4\t.\t_\tPUNCT" + "\t_" * 6, "", ""])

    sentences = [format_sentence("zum", "zu", "dem", f"Haus{number}") for number in range(9)]
    sentences.append(format_sentence("zyxq", "wobbe", "qvist", "Bbejk"))
    (tmp_path / "train.conllu").write_text("".join(sentences))
    trained = save_and_load(tagger.train(tmp_path / "train.conllu", tokenizer="learned"))
    assert find_leaks(trained) == []
    assert tokenize(trained.model.tokenizer, "Zyxq Haus1") == ["Wobbe", "qvist", "Haus1"]


def test_hidden_endings_split_tokens_as_readable_endings_do():
    readable = MultiwordSplitter({"cats": ("cats",)}, ("n't", "'s", "s", "t"))
    tokenizer = tagger.train([["a", "b"]], [["X", "Y"]], tokenizer="whitespace").model.tokenizer
    text = "isn't Al's cats dogs s n't 's it"
    expected = tokenize(tokenizer._replace(multiwords=readable), text)
    for public_words in (set(), {"s", "n't"}, {"t", "'s"}):
        hidden = readable.redact(public_words)
        assert set(hidden.suffixes) == public_words
        assert tokenize(tokenizer._replace(multiwords=hidden), text) == expected


def test_column_profile_omits_rare_values(tmp_path):
    tags = ["Zyxqvist"] + ["VB"] * 29
    rows = [f"w{index} NN X\nv{index} {tag} Y\n\n" for index, tag in enumerate(tags)]
    (tmp_path / "train.txt").write_text("".join(rows))
    trained = tagger.train(tmp_path / "train.txt", template="chunk")
    assert dict(trained.model.schema.profile)[1] == ("NN", "VB")
    assert find_leaks(trained) == []


def test_inspect_shows_placeholder_and_crfpp_export_is_rejected(corpus_path):
    template = tagger.parse_template(HIDE_SETTING + "U:%x[0,0]\nB")
    trained = save_and_load(tagger.train(corpus_path, template=template, scheme="none"))
    report = inspect_model(trained.model, top=2)
    names = {entry["feature"] for entry in report["features"]["B-PER"]["for"]}
    assert names == {"U:Margaret", HIDDEN_NAME}
    assert report["hidden_feature_count"] == 12 + 8  # the numbers, and the secret words
    with pytest.raises(TaggerError, match="hide-rare-strings = no"):
        convert_to_crfpp(trained.model, "model")


def test_invalid_setting_value_is_rejected():
    with pytest.raises(TaggerError, match="line 1: hide-rare-strings must be yes or no"):
        tagger.parse_template("#: hide-rare-strings = true\nU")


@pytest.mark.parametrize("seed", range(5))
def test_phrase_matcher_agrees_with_direct_comparison(seed):
    rng = random.Random(seed)
    sentences = [rng.choices("abc", k=rng.randint(1, 6)) for _ in range(1 + 4 * seed)]
    phrases = [rng.choices("abc", k=rng.randint(2, 8)) for _ in range(30)]
    corpus = build_corpus(sentences)
    stops = np.repeat(corpus.sentence_offsets[1:], corpus.lengths)
    words = corpus.columns[0].to_list()
    expected = {
        (start, stop - start)
        for start in range(len(words))
        for stop in range(start + 1, stops[start] + 1)
        if words[start:stop] in phrases
    }
    matches = PhraseMatcher(hash_phrases(phrases)).find_matches(corpus.columns[0], stops)
    assert {(start, length) for length, starts, _ in matches for start in starts} == expected
