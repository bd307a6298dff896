"""For every format, a written dataset is read back exactly, or the write is rejected."""

import random

import pytest

import tagger
from tagger import Dataset, TaggerError

TOKEN_FORMATS = ["columns", "conllu", "jsonl", "word-tag", "sentence-rows"]
TEXT_FORMATS = ["doccano", "prodigy", "label-studio", "brat"]
WORDS = ["Anna", "flew", "to", "Oslo", "and", "saw", "the", "harbour", "."]
SPECIAL_TOKENS = [
    *('","', '"a"', '""', '"', "#", "#rain", "# a = b", "# newdoc", "-DOCSTART-", "a/b", "a|b"),
    *("_", ",", ";", "1", "1-2", "New York", " a", "a\xa0b", "\ufeffa", "['a']", "{", "😀", "word"),
]
SPAN_TYPES = ["PER", "LOC", "PER", "LOC", "work of art", "A/B"]


def generate_sentences(rng):
    special_token = rng.choice(SPECIAL_TOKENS)
    sentences = [rng.choices(WORDS, k=rng.randint(3, 7)) for _ in range(rng.randint(2, 8))]
    for sentence in rng.sample(sentences, 2):
        sentence[rng.choice([0, 0, 1, -1])] = special_token
    return sentences


def generate_labels(rng, sentences):
    span_type = rng.choice(SPAN_TYPES)
    return [[*rng.choices(["O", f"B-{span_type}"], k=len(words) - 1), "O"] for words in sentences]


def get_texts_and_spans(dataset):
    text_records = dict.fromkeys(dataset.corpus.records)
    return sorted((record.text, sorted(record.spans)) for record in text_records)


def write_with_fallback(dataset, path, format_name, alternative):
    """Return whether `format_name` was written; otherwise `alternative` must be recommended."""
    try:
        dataset.write(path, format_name)
    except TaggerError as error:
        assert not path.exists()
        assert alternative in str(error).replace("JSON lines", "jsonl").rpartition(";")[2]
        dataset.write(path, alternative)
        return False
    return True


@pytest.mark.parametrize("format_name", TOKEN_FORMATS)
def test_token_round_trip_is_exact_or_rejected(tmp_path, format_name):
    written_count = 0
    for seed in range(60):
        rng, path = random.Random(seed), tmp_path / str(seed)
        sentences = generate_sentences(rng)
        dataset = Dataset(sentences, generate_labels(rng, sentences))
        written_count += write_with_fallback(dataset, path, format_name, "jsonl")
        assert list(tagger.read(path)) == list(dataset), seed
    assert written_count >= 30


@pytest.mark.parametrize("format_name", TEXT_FORMATS)
def test_text_round_trip_is_exact_or_rejected(tmp_path, format_name):
    written_count = 0
    for seed in range(20):
        rng, path = random.Random(seed), tmp_path / str(seed)
        texts = [" ".join(words) + " Bergen" for words in generate_sentences(rng)]
        span_type = rng.choice(SPAN_TYPES)
        dataset = Dataset(texts, [[(len(text) - 6, len(text), span_type)] for text in texts])
        written_count += write_with_fallback(dataset, path, format_name, "doccano")
        assert get_texts_and_spans(tagger.read(path)) == get_texts_and_spans(dataset), seed
    assert written_count >= 10


@pytest.mark.parametrize(
    ("token", "format_name"),
    [
        ('","', "columns"),
        ("-DOCSTART-", "columns"),
        ("# a = b", "columns"),
        ("New York", "segmented"),
    ],
)
def test_unreadable_token_is_rejected(tmp_path, token, format_name):
    dataset = Dataset([WORDS[:3], [token, "fell", "today"], WORDS[3:6]], [["B-X", "O", "O"]] * 3)
    with pytest.raises(TaggerError, match=r"(sentence|text) 2\b.*cannot be written"):
        dataset.write(tmp_path / "out", format_name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format_name", TOKEN_FORMATS)
def test_several_input_columns_are_written(tmp_path, format_name):
    sentence = [("Anna", "NNP"), ("flew", "VBD"), ("home", "NN")]
    dataset = Dataset([sentence, sentence[:2]] * 2, [["B-PER", "O", "O"], ["B-PER", "O"]] * 2)
    dataset.write(tmp_path / "out", format_name)
    assert (tmp_path / "out").read_text().count("VBD") == 4


def test_span_labels_of_texts_are_read_back_from_conllu(tmp_path):
    dataset = Dataset(["Anna left Oslo."], [[(0, 4, "PER"), (10, 14, "LOC")]])
    dataset.write(tmp_path / "out.conllu")
    assert list(tagger.read(tmp_path / "out.conllu")) == list(dataset)


@pytest.mark.parametrize(
    "name",
    [
        "conll2000/test.txt",
        "wnut17/emerging.dev.conll",
        "ud-en-ewt/en_ewt-ud-dev.conllu",
        "fashion-brands/fashion_brands_eval.jsonl",
    ],
)
def test_public_corpus_is_written_in_every_format(corpora, tmp_path, name):
    dataset = tagger.read(corpora / name)[:300]
    for format_name in (*TOKEN_FORMATS, *TEXT_FORMATS, "segmented"):
        dataset.write(tmp_path / format_name, format_name)
    assert tagger.read(tmp_path / "conllu").labels == dataset.labels


def test_convert_rejects_an_unreadable_token(run):
    records = '{"tokens": ["a", "-DOCSTART-", "b"], "labels": ["O", "B-X", "O"]}\n'
    result = run("convert", "-", "-", "--to", "columns", stdin=records, fails=True)
    assert result.out == "" and "line 1: '-DOCSTART-'" in result.err
    assert run("convert", "-", "-", "--to", "jsonl", stdin=records).out == records
