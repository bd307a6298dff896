"""`tagger cluster`."""

import gzip
import random

import pytest

from tagger.features.templates.resources import parse_table

WORD_CLASSES = [["Anna", "Omar", "Zoë"], ["saw", "left", "likes"], ["Oslo", "Lima", "Łódź"]]
_rng = random.Random(0)
SENTENCES = [[_rng.choice(word_class) for word_class in WORD_CLASSES] for _ in range(150)]
TEXT = "".join(" ".join(sentence) + "\n" for sentence in SENTENCES)
COLUMNS = "\n".join(
    f"{subject} B-PER\n{verb} O\n{location} B-LOC\n" for subject, verb, location in SENTENCES
)
VECTORS = "".join(f"w{index} {index % 2}.00 -0.25 0.50\n" for index in range(12))


def parse_classes(output):
    table = parse_table(output, "output")
    return {frozenset(word for word in table if table[word] == path) for path in table.values()}


def test_cluster_groups_words_with_similar_neighbors(run):
    result = run("cluster", "--classes", 3, stdin=TEXT + "rare\n")
    assert parse_classes(result.out) == {
        frozenset(map(str.lower, word_class)) for word_class in WORD_CLASSES
    }
    assert result.err == "wrote 9 word(s) in 3 class(es)\n"


def test_cluster_output_is_independent_of_input_format_and_hash_seed(run, tmp_path):
    expected = run("cluster", stdin=TEXT, env={"PYTHONHASHSEED": "1"}).stdout
    (tmp_path / "text.gz").write_bytes(gzip.compress(TEXT.replace("\n", "\r\n").encode("utf-16")))
    run("cluster", "text.gz", "--encoding", "utf-16", "-o", "out", env={"PYTHONHASHSEED": "2"})
    assert (tmp_path / "out").read_bytes() == expected
    assert run("cluster", "--labelled", stdin=COLUMNS).stdout == expected


def test_cluster_folds_case_before_counting(run):
    assert run("cluster", stdin="Owl OWL owl fox Fox").out == "owl\t0\n"


def test_word_classes_generalize_to_words_unseen_in_training(run, tmp_path):
    run("cluster", "--classes", 3, "-o", "classes", stdin=TEXT)
    (tmp_path / "template").write_text("U0:%x[0,0]\n")
    run("train", "-m", "m", "-t", "template", "--clusters", "classes", stdin="Anna A\n\nOslo B\n")
    assert run("tag", "-m", "m", stdin="Zoë\n\nŁódź\n").out.split() == ["Zoë", "A", "Łódź", "B"]


def test_cluster_accepts_a_single_word(run):
    assert run("cluster", "--min-count", 1, stdin="owl").out == "owl\t0\n"


def test_cluster_groups_word_vectors_by_direction(run):
    actual = parse_classes(run("cluster", "--vectors", stdin=VECTORS).out)
    assert actual == {frozenset(f"w{index}" for index in range(parity, 12, 2)) for parity in (0, 1)}


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ([], "", "has no words"),
        ([], "red fox\n", "lower --min-count"),
        ([], COLUMNS, "give --labelled"),
        ([], VECTORS, "give --vectors"),
        ([], TEXT.replace(" ", "\n"), "one word a line"),
        (["--vectors"], "", "has no vectors"),
        (["--vectors", "--min-count", 3], VECTORS, "no --labelled, --min-count or"),
        (["--delimiter", ","], TEXT, "need --labelled"),
    ],
    ids=range(8),
)
def test_cluster_error_preserves_the_existing_output(run, tmp_path, options, text, message):
    (tmp_path / "out").write_text("old\t01\n")
    assert message in run("cluster", "-o", "out", *options, stdin=text, fails=True).err
    assert (tmp_path / "out").read_text() == "old\t01\n"


def test_cluster_does_not_overwrite_its_input(run, tmp_path):
    (tmp_path / "text").write_bytes(TEXT.encode())
    assert "is also an input" in run("cluster", "text", "-o", "text", fails=True).err
    assert (tmp_path / "text").read_bytes() == TEXT.encode()
