"""Gold and predicted columns of a tagger's output."""

import pytest
from support.tables import LABELS, WORDS, format_table

from tagger.errors import TaggerError
from tagger.formats.reading import read_predictions
from tagger.formats.schema.input_schema import ReadOptions


@pytest.fixture
def read_scoring_columns(write):
    def read_columns(text, **options):
        corpus, predicted = read_predictions(write(text), ReadOptions(**options))
        columns = (*corpus.columns, corpus.labels, predicted)
        return [" ".join(column.to_list()) for column in columns]

    return read_columns


@pytest.mark.parametrize(
    "text, expected",
    [
        ("a N O O\nb N ZZ O\n", ["a b", "O ZZ", "O O"]),
        ("B-from-city B-to-city\n", ["B-from-city", "B-to-city"]),
        ("a NOUN VERB\n", ["a", "NOUN", "VERB"]),
        ("# id = 1\n1\ta\tO\tB-X\n2\tb\tO\tO\n", ["a b", "O O", "B-X O"]),
        ("word\ttag\tpredicted\n-DOCSTART- O\na\tX\tX\n", ["a", "X", "X"]),
        ("# probability = 0.93\na\tX\tX\t0.950000\n", ["a", "X", "X"]),
    ],
)
def test_last_two_label_columns_are_gold_and_predicted(read_scoring_columns, text, expected):
    assert read_scoring_columns(text) == expected


@pytest.mark.parametrize(
    "text, options",
    [
        (format_table("{w} {l} {l} 0.{i}5"), {}),
        (format_table("{w} {l} {l} 1e-0{i}"), {}),
        (format_table("{w} {p} {c} {l} {l}"), {}),
        (format_table("{w} {l} {p} {l}", "word\tlabel\tpos\tpredicted\n"), {}),
        (format_table("{i} {w} {l} {n} {l}"), {"label_column": 2}),
        (format_table("{w} {l} {l}").replace("Oslo", "New York"), {"format": "crf++"}),
        (f"{WORDS}\t{LABELS}\t{LABELS}\n".replace(" | ", " "), {}),
    ],
)
def test_ids_inputs_and_probabilities_are_skipped(write, text, options):
    corpus, predicted = read_predictions(write(text), ReadOptions(**options))
    assert corpus.labels.to_list() == predicted.to_list() == LABELS.replace("|", "").split()


@pytest.mark.parametrize(
    "text, message",
    [
        ("1\ta\ta\tX\tX\t_\t0\troot\t_\t_\n", "CoNLL-U.*-m"),
        ("1\tAnn\tB-PER\tO#O\ts\tB-PER\n", "-m"),
        ("red\tA\nfox\tB\n", "-m"),
        ("He\tPRP\tB-NP\n", "-m"),
        ("a\tN\tB-NP\tB-PER\nb\tV\tB-VP\tB-LOC\n" * 50, "-m"),
        ("O\n", "-m"),
        ("a X X/0.912345\n", "probabilities"),
        ("# rank = 0 score = 2\na\tX\tX\n\n# rank = 1 score = 1\na\tX\tY\n", "line 4: .*--nbest"),
    ],
)
def test_unrelated_columns_are_rejected(read_scoring_columns, text, message):
    with pytest.raises(TaggerError, match=message):
        read_scoring_columns(text)


@pytest.mark.parametrize(
    "text, message",
    [
        (format_table("{i} {w} {l} {n} {l}"), "--label-column 2"),
        (format_table("{i} {w} {l} {n} O"), "--label-column 2"),
        ("# 0 0.600000\na\tX\tX\n\n# 1 0.400000\na\tX\tY\n\n", "n-best"),
        ("a/O b/O c/O\n", "-m"),
        ('{"tokens": ["a"], "pos_tags": ["O"], "ner_tags": ["O"]}', "-m"),
    ],
)
def test_ambiguous_or_missing_gold_labels_are_rejected(write, text, message):
    with pytest.raises(TaggerError, match=message):
        read_predictions(write(text))


def test_crfpp_format_scores_document_markers_as_tokens(read_scoring_columns):
    text = "-DOCSTART- O\n\na N B-X O\nb N O O\n"
    assert read_scoring_columns(text, format="crf++") == ["-DOCSTART- a b", "O B-X O", "O O O"]
