"""Column roles of a training file."""

import pytest
from support.tables import format_table

from tagger.errors import TaggerError
from tagger.formats.reading import read_batches, read_corpus
from tagger.formats.schema.input_schema import ReadOptions


@pytest.mark.parametrize(
    "pattern, header, expected_roles",
    [
        ("{w} {p} {c} {l}", "", "word input input label"),
        ("{w} {c} {p}", "", "word input label"),
        ("{w} O {l}", "", "word input label"),
        ("{w} {p} {m}", "", "word label unused"),
        ("{w} {l} {m} s", "", "word label unused unused"),
        ("{p} {w} {l}", "", "input word label"),
        ("{p} {w}", "", "label word"),
        ("{w} {l} {p}", "token\tner\tpos\n", "word label unused"),
        ("{m} {w} {p}", "lemma\tform\tupos\n", "input word label"),
        ("{w} {l} {n}", "word\tlabel\tpredicted\n", "word label unused"),
        ("{w} {l} {n}", "", "word label label"),
        ("{w} {l} O", "", None),
        ("{w} {p} {i}.5", "", None),
        ("{w} {l} {l}#O s", "", None),
        ("{w} {l} {b}", "", None),
        ("{w} {l} {p}", "", None),
        ("{w} {l} {c}", "", None),
        ("{w} {l} O _ _", "TOKEN\tNE-COARSE-LIT\tNE-COARSE-METO\tNE-FINE\tMISC\n", None),
        ("{w} {p} {m}x", "word\tlabel1\tlabel2\n", None),
    ],
)
def test_roles_are_inferred_or_reported_as_ambiguous(read_schema, pattern, header, expected_roles):
    if expected_roles:
        assert " ".join(read_schema(format_table(pattern, header)).list_roles()) == expected_roles
    else:
        with pytest.raises(TaggerError, match="could be column 1.*or column 2.*--label-column"):
            read_schema(format_table(pattern, header))
        assert read_schema(format_table(pattern, header), label_column=1).labels == (1,)


def test_ambiguity_after_the_sample_is_reported(read_schema):
    with pytest.raises(TaggerError, match="could be column 1 with .*or column 2"):
        read_schema(format_table("{w} O O") * 30 + format_table("{w} {l} {n}"))


def test_options_accept_names_and_override_inference(write, read_schema):
    text = format_table("{w} {p} {l} {n}", "Wort\tArt\tAussen\tInnen\n")
    schema = read_schema(text, label_column="aussen", columns=("Art", 0))
    assert schema.describe() == "0 (Wort) input, 1 (Art) word, 2 (Aussen) label, 3 (Innen) unused"
    with pytest.raises(TaggerError, match="no column 'x'.*'Wort', 'Art'"):
        read_schema(text, label_column="x", header=True)

    def read_lengths(text, **options):
        return read_corpus(write(text), ReadOptions(**options))[0].lengths.tolist()

    assert read_lengths("a A x\nb B x\nc A y\n", sentence_column=2) == [2, 1]
    assert read_lengths("1 a A\n2 b B\n1 c A\n") == [2, 1]
    assert read_lengths("1 a A\n2 b B\n1 c A\n", sentence_column="none") == [3]
    assert read_lengths("word label\na A\n", header=False) == [2]
    assert read_schema("1 a A\n2 b B\n", columns=(0, 1)).list_roles() == ["word", "input", "label"]


def test_document_id_column_delimits_documents(write):
    text = "".join(
        f"d{sentence // 2}\t{sentence}\t{word}\tO\n" for sentence in range(6) for word in "abc"
    )
    corpus, schema = read_corpus(write(text))
    assert corpus.documents.tolist() == [0, 0, 1, 1, 2, 2]
    batches = read_batches(write(text), ReadOptions(), schema, batch_bytes=9)
    document_ids = [document for batch in batches for document in batch.corpus.documents]
    assert document_ids == [0, 0, 1, 1, 2, 2]


def test_integer_labels_are_mapped_to_label_names(write):
    options = ReadOptions(label_names=("O", "B-PER"))
    corpus, schema = read_corpus(write("Ann 1\nran 0\n"), options)
    assert corpus.labels.to_list() == ["B-PER", "O"]
    for text, expected in [
        ("Ann 1\nran 0\n", b"Ann\t1\t1\nran\t0\t0\n\n"),
        ("Ann\nran\n", b"Ann\tB-PER\nran\tO\n\n"),
    ]:
        (batch,) = read_batches(write(text), ReadOptions(), schema)
        assert batch.render(corpus.labels) == expected
    with pytest.raises(TaggerError, match="line 2: has the label '2'.* 0 to 1"):
        read_corpus(write("Ann 1\nran 2\n"), options)
