"""Resolving the columns of several label layers."""

import pytest

from tagger.corpus.layers import LayerRole
from tagger.errors import TaggerError
from tagger.formats.output.conversion import export_tokens
from tagger.formats.reading import read_corpus
from tagger.formats.registry import FORMATS
from tagger.formats.schema.input_schema import DetectionHints, ReadOptions

ROWS = [
    ("Dogs", "dog", "NOUN", "B-NP"),
    ("chased", "chase", "VERB", "B-VP"),
    ("small", "small", "ADJ", "B-NP"),
    ("cats", "cat", "NOUN", "I-NP"),
    ("today", "today", "ADV", "O"),
]
CONLLU = "1\tDogs\tdog\tNOUN\t_\tNumber=Plur\t_\t_\t_\t_\n2\tran\trun\tVERB\t_\t_\t_\t_\t_\t_\n\n"


def format_rows(*columns):
    return "".join("\t".join(row[column] for column in columns) + "\n" for row in ROWS)


def list_layers(corpus):
    return {name: labels.to_list() for name, labels in corpus.layers.items()}


@pytest.fixture
def model_schema(write):
    """The schema of a model of lemmas, tags and chunks."""
    corpus, schema = read_corpus(write(format_rows(0, 1, 2, 3)), ReadOptions(label_column="all"))
    layer_labels = {name: frozenset(corpus.layers[name].values) for name in list(corpus.layers)[1:]}
    labels = frozenset().union(*layer_labels.values())
    return schema._replace(hints=DetectionHints(labels, layer_labels=layer_labels))


@pytest.mark.parametrize(
    "text, label_column, expected",
    [
        (CONLLU, "all", {"LEMMA": (2,), "UPOS+FEATS": (3, 5)}),
        (CONLLU, "upos, lemma", {"UPOS": (3,), "LEMMA": (2,)}),
        (CONLLU, "LEMMA", {"LEMMA": (2,)}),
        (CONLLU, "UPOS+FEATS", {}),
        (format_rows(0, 1, 2, 3), "3,1+2", {"column_3": (3,), "column_1+column_2": (1, 2)}),
        ("1 a X P\n2 b Y Q\n3 c X P\n4 d X Q\n", "all", {"column_2": (2,), "column_3": (3,)}),
        ("Wort,Art,Rolle\na,X,P\nb,Y,Q\n", "Art,Rolle", {"Art": (1,), "Rolle": (2,)}),
        ("word\tpos,ner\tall\na\tX\tP\n", "pos,ner", {}),
        ("word\tpos\tall\na\tX\tP\n", "all", {}),
        ('{"tokens": ["a"], "pos": ["X"], "ner": ["O"]}\n', "all", {"pos": (1,), "ner": (2,)}),
    ],
)
def test_label_column_selects_named_layers(read_schema, text, label_column, expected):
    schema = read_schema(text, label_column=label_column)
    assert {layer.name: layer.columns for layer in schema.layers} == expected
    assert set(schema.inputs).isdisjoint(schema.label_columns)


def test_all_finds_a_field_that_is_annotated_only_after_the_sample(read_schema):
    text = CONLLU * 300 + CONLLU.replace("VERB\t_", "VERB\tVBD") * 5
    assert read_schema(text, label_column="all").layers[-1].name == "XPOS"


def test_unnamed_column_of_lemmas_is_detected(model_schema):
    roles = [layer.role for layer in model_schema.layers]
    assert roles == [LayerRole.LEMMAS, LayerRole.LABELS, LayerRole.LABELS]


@pytest.mark.parametrize("columns", [(1, 2, 3), (3, 1, 2), (1, 3), (2,), (3,), (1,)])
def test_gold_file_may_have_any_of_the_layers(write, model_schema, columns):
    corpus, _ = read_corpus(write(format_rows(0, *columns)), ReadOptions(), model_schema)
    expected = {f"column_{column}": [row[column] for row in ROWS] for column in columns}
    assert list_layers(corpus) == expected


def test_empty_item_of_label_column_skips_a_layer(write, model_schema):
    corpus, _ = read_corpus(write("a X\n"), ReadOptions(label_column=",1,"), model_schema)
    assert list_layers(corpus) == {"column_2": ["X"]}


def test_invalid_layers_are_errors(write, read_schema, model_schema):
    with pytest.raises(TaggerError, match="column 3 is in two layers"):
        read_schema(CONLLU, label_column="UPOS,UPOS+FEATS")
    with pytest.raises(TaggerError, match="no column with the labels"):
        read_corpus(write(format_rows(0)), ReadOptions(), model_schema)
    with pytest.raises(TaggerError, match="does not match the model"):
        read_corpus(write(format_rows(0, 1, 2)), ReadOptions(label_column="1,2"), model_schema)
    paths = [write(format_rows(0, 2)), write(format_rows(0, 3))]
    with pytest.raises(TaggerError, match="other label layers than the first file"):
        read_corpus(paths, ReadOptions(), model_schema)


@pytest.mark.parametrize("format_name", ["columns", "conllu", "jsonl", "vertical"])
def test_export_keeps_every_layer(write, format_name):
    corpus, schema = read_corpus(write(CONLLU), ReadOptions(label_column="all"))
    path = write(export_tokens(corpus, schema, FORMATS[format_name]))
    label_column = "1,2+3" if format_name in ("columns", "vertical") else "LEMMA,UPOS+FEATS"
    actual, _ = read_corpus(path, ReadOptions(label_column=label_column))
    assert list(list_layers(actual).values()) == [["dog", "run"], ["NOUN+Number=Plur", "VERB+_"]]


def test_read_corpus_does_not_detect_lemmas_for_character_tokens(write):
    words = ["árvíztűrő", "tükörfúrógép", "quickly", "jumped", "bash"]
    unaccented = str.maketrans("áíűőüöúóé", "aiuououoe")
    sentences = ["".join(f"{c.translate(unaccented)}\t{c}\n" for c in word) for word in words]
    _, schema = read_corpus(write("\n".join(sentences)), ReadOptions())
    assert schema.layers == ()
