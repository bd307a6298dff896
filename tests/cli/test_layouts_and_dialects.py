"""Table layouts and label dialects, through the commands and the Python API."""

import pytest
from formats.test_layouts import LAYOUTS, NAMES, generate_corpus

import tagger

TEXT = "Anna/B-PER Lee/I-PER flew/O to/O Oslo/B-LOC ./O | It/O rains/O in/O New/B-LOC York/I-LOC"
SENTENCES = [[pair.split("/") for pair in line.split()] for line in TEXT.split(" | ")] * 6
WORDS = [[word for word, _ in sentence] for sentence in SENTENCES]
LABELS = [[label for _, label in sentence] for sentence in SENTENCES]
LABEL_CONVERTERS = {
    "unprefixed": lambda label: label[2:] or "O",
    "lowercase": str.lower,
    "suffixed": lambda label: f"{label[2:]}_{label[0]}" if label != "O" else "-",
    "undelimited": lambda label: label.replace("-", "") if label != "O" else "OTHER",
}


def format_unprefixed_table():
    """Format SENTENCES as a tab-separated table whose labels have no B- or I- prefix."""
    convert = LABEL_CONVERTERS["unprefixed"]
    sentences = [[(word, convert(label)) for word, label in sentence] for sentence in SENTENCES]
    return LAYOUTS["tabs"](sentences)


@pytest.mark.parametrize("layout", ["kaggle", "word/tag", "lists in a sheet", "hugging face"])
def test_check_train_eval_and_tag_accept_each_layout(run, run_json, tmp_path, layout):
    (tmp_path / "data").write_text(LAYOUTS[layout](SENTENCES))
    options = ["--label-names", ",".join(NAMES)] if layout == "hugging face" else []
    report = run_json("check", "data", *options)
    expected = {"sentences": 12, "tokens": 66, "spans": 18, "scheme": "iob2"}
    assert {key: report[key] for key in expected} == expected
    assert " word, " in run("train", "data", "-m", "m", *options).err
    assert run_json("eval", "-m", "m", "data")["f1"] == 1
    (tmp_path / "out").write_text(run("tag", "-m", "m", "data").out)
    assert run_json("eval", "--gold", "data", "out", *options)["f1"] == 1
    assert run("tag", "-m", "m", "data", "--format", "conll").out.count("\tB-PER\n") == 6


@pytest.mark.parametrize("dialect", LABEL_CONVERTERS)
def test_spans_are_learned_and_scored_in_each_label_dialect(tmp_path, dialect):
    labels = [list(map(LABEL_CONVERTERS[dialect], sentence_labels)) for sentence_labels in LABELS]
    tagger.train(WORDS, labels).save(tmp_path / "m")
    trained = tagger.load(tmp_path / "m")
    assert trained.model.layer.history.preset == "ner"
    assert trained.tag_many(WORDS) == labels
    assert [span[1:3] for span in trained.spans(WORDS[0])] == [(0, 2), (4, 5)]
    assert set(trained.marginals(WORDS[0])[0]) >= set(labels[0])
    assert trained.evaluate(WORDS, labels).span_counts == (18, 18, 18)
    # Span types are case-sensitive, so `per` matches no gold `PER`.
    expected_f1 = 0 if dialect == "lowercase" else 1
    assert trained.evaluate(WORDS, LABELS).f1 == expected_f1
    assert tagger.train(WORDS[:1], labels[:1], init=trained).tag_many(WORDS) == labels


def test_eval_scores_unprefixed_labels_as_spans(run, run_json):
    text = format_unprefixed_table()
    run("train", "-", "-m", "m", stdin=text)
    scores = run_json("eval", stdin=run("tag", "-m", "m", stdin=text).out)
    assert scores["scheme"] == "io"
    assert scores["f1"] == 1
    assert list(scores["labels"]) == ["LOC", "O", "PER"]


def test_outside_label_option_enables_span_detection(run, run_json):
    text = format_unprefixed_table().replace("\tO\n", "\tNIX\n")
    assert run_json("check", stdin=text)["spans"] is None
    assert run_json("check", "--outside-label", "NIX", stdin=text)["spans"] == 18
    assert "spans in io" in run("train", "-", "-m", "m", "--outside-label", "NIX", stdin=text).err
    assert run_json("eval", "-m", "m", stdin=text)["f1"] == 1


def test_train_maps_integer_labels_to_label_names():
    label_ids = [list(map(NAMES.index, sentence_labels)) for sentence_labels in LABELS]
    trained = tagger.train(WORDS, label_ids, reading=tagger.ReadOptions(label_names=NAMES))
    assert trained.tag(WORDS[0])[:2] == ["B-PER", "I-PER"]
    assert trained.evaluate(WORDS, label_ids).f1 == 1


@pytest.mark.parametrize(
    "content", ["O\nB-X\n", '["O", "B-X"]', '{"id2label": {"1": "B-X", "0": "O"}}']
)
def test_label_names_option_reads_a_file(run_json, tmp_path, content):
    (tmp_path / "names").write_text(content)
    report = run_json("check", "--label-names", "names", stdin="a 1\nb 0\nc 0\n")
    assert report["labels"] == {"O": 2, "B-X": 1}


def test_train_and_check_give_the_same_data_warnings(run):
    text = "en:Anna B-PER\nen:flew O\n" * 600
    for output in (run("check", stdin=text).out, run("train", "-", "-m", "m", stdin=text).err):
        assert "prefix 'en:'" in output
        assert "blank lines missing" in output


@pytest.mark.parametrize("format_name", ["columns", "conllu", "jsonl", "word-tag", "sentence-rows"])
def test_convert_preserves_words_and_labels(run, tmp_path, format_name):
    sentences = generate_corpus(0)
    run("convert", "-", "out", "--to", format_name, stdin=LAYOUTS["kaggle"](sentences))
    dataset = tagger.read(tmp_path / "out")
    assert dataset.schema.format == format_name
    assert [list(zip(words, labels, strict=True)) for words, labels in dataset] == sentences


@pytest.mark.parametrize(
    ("text", "scheme", "expected"),
    [
        (
            "# id = 1\n1 a b-x _\n2 b i-x _\n3 c o _\n",
            "bioes",
            "# id = 1\n1 a b-x _\n2 b e-x _\n3 c o _\n",
        ),
        ("a/X b/X c/O d/O\n", "iob2", "a/B-X b/I-X c/O d/O\n"),
        ("a b c\tB-X B-X O\n", "io", "a b c\tX X O\n"),
    ],
)
def test_convert_between_schemes_changes_only_the_labels(run, text, scheme, expected):
    result = run("convert", "-", "-", "--scheme", scheme, stdin=text)
    assert result.out == expected
    assert ("1 joined" in result.err) == (scheme == "io")


def test_convert_rejects_a_token_that_the_format_cannot_represent(run, tmp_path):
    result = run("convert", "-", "out", "--to", "word-tag", stdin="a\tX\nNew York\tY\n", fails=True)
    assert "line 2: 'New York' cannot be written" in result.err
    assert not (tmp_path / "out").exists()
