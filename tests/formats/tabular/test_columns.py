"""Reading labeled column files: delimiters, encodings, columns, documents and errors."""

import bz2
import gzip
import json
import lzma

import pytest

from tagger.errors import TaggerError
from tagger.formats.reading import read_corpus
from tagger.formats.schema.input_schema import IdColumns, InputSchema, ReadOptions
from tagger.limits import MAX_LABELS, MAX_LINE_BYTES, MAX_SENTENCE_TOKENS

SPACE_SEPARATED = "red A\nfox B\n\nowl B\nred A\n"
EXPECTED_ROWS = [[("red", "A"), ("fox", "B")], [("owl", "B"), ("red", "A")]]
TSV, CSV = SPACE_SEPARATED.replace(" ", "\t"), SPACE_SEPARATED.replace(" ", ",")
CONLLU = (
    "# newdoc id = a\n"
    "1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "1\tde\tde\tADP\tSP\t_\t2\tcase\t_\t_\n"
    "2\tel\tel\tDET\tDA\tGender=Masc|Number=Sing\t0\troot\t_\tSpaceAfter=No\n"
    "2.1\tx\tx\tX\tX\t_\t_\t_\t_\t_\n\n"
)


@pytest.fixture
def read_rows(write):
    def read_content(content, **options):
        corpus, _ = read_corpus([write(content)], ReadOptions(**options))
        columns = [column.to_list() for column in (*corpus.columns, corpus.labels)]
        return corpus.split_by_sentence(list(zip(*columns, strict=True)))

    return read_content


@pytest.mark.parametrize(
    "text",
    [
        SPACE_SEPARATED,
        TSV,
        CSV,
        SPACE_SEPARATED.replace(" ", ", "),
        SPACE_SEPARATED.replace(" ", ";"),
        "label\tword\nA\tred\nB\tfox\n\nB\towl\nA\tred\n",
        SPACE_SEPARATED.replace("\n", "\r\n"),
        SPACE_SEPARATED.replace("\n", "\r\r\n"),
        SPACE_SEPARATED.replace("\n", "\r\n", 2),
        SPACE_SEPARATED.replace("\n", "\r"),
        "\ufeff" + SPACE_SEPARATED,
        SPACE_SEPARATED.replace("owl", "\ufeffowl"),
        SPACE_SEPARATED.rstrip(),
        SPACE_SEPARATED + "\n\n",
        "\n\n" + SPACE_SEPARATED.replace("\n\n", "\n\n\n"),
        SPACE_SEPARATED.replace("\n", " \n"),
        SPACE_SEPARATED.replace("fox ", " fox  "),
        SPACE_SEPARATED.replace(" ", "\t", 1),
        SPACE_SEPARATED.replace(" ", "\t", 3),
        TSV.replace("\n", "\t\n"),
        TSV.replace("\t", "\t\t"),
        TSV.replace("\t", " \t "),
        TSV.replace("fox", "\tfox"),
        TSV.replace("B", "B\xa0", 1),
        '"red"\t"A"\n"fox"\t"B"\n\n"owl"\t"B"\n"red"\t"A"\n',
        "# made by a script\n#\n" + SPACE_SEPARATED,
        "# note = yes\n" + TSV,
        "word\tlabel\n" + TSV,
        "Tokens ner_tags\n\n" + SPACE_SEPARATED,
        "word\tlabel\nred\tA\nfox\tB\n\nword\tlabel\nowl\tB\nred\tA\n",
        "1 red A\n2 fox B\n\n1 owl B\n2 red A\n",
        "\tword\ttag\n0\tred\tA\n1\tfox\tB\n\n2\towl\tB\n3\tred\tA\n",
    ],
)
def test_equivalent_files_give_the_same_rows(read_rows, text):
    assert read_rows(text) == EXPECTED_ROWS


@pytest.mark.parametrize(
    "text, expected",
    [
        ("red\tA\n\t\nowl\tB\n", [[("red", "A")], [("owl", "B")]]),
        (
            "#rain B-TAG\nagain O\n\n# O\n7 O\n",
            [[("#rain", "B-TAG"), ("again", "O")], [("#", "O"), ("7", "O")]],
        ),
        ("text TAG\na O\nb TAG\n", [[("text", "TAG"), ("a", "O"), ("b", "TAG")]]),
        ("# # O\n", [[("#", "#", "O")]]),
        ("# sent_id = 4\n# text = Hej\n1\tHej\tO\n", [[("Hej", "O")]]),
        ("New York\tB-Place name\nis\tO\n", [[("New York", "B-Place name"), ("is", "O")]]),
        ("New York\tB-LOC\n", [[("New York", "B-LOC")]]),
        ('a VB\n; :\n9:30 CD\n" "\n', [[("a", "VB"), (";", ":"), ("9:30", "CD"), ('"', '"')]]),
        ('"\t"\n"a"\tX\n', [[('"', '"'), ('"a"', "X")]]),
        (
            "a\xa0b X\n\u3000 X\nc\u2028\fd X\n",
            [[("a\xa0b", "X"), ("\u3000", "X"), ("c\u2028\fd", "X")]],
        ),
        ("e\u0301 X\n\xe9 Y\n", [[("\xe9", "X"), ("\xe9", "Y")]]),
        ("a\tO\n \tO\n\ufeff\tO\n", [[("a", "O"), ("", "O"), ("\ufeff", "O")]]),
        ("1 A\n2 B\n3 A\n", [[("1", "A"), ("2", "B"), ("3", "A")]]),
        ("a N\tX\nb V\tY\nc N\tX\n", [[("a", "N", "X"), ("b", "V", "Y"), ("c", "N", "X")]]),
        ("a N O\nb V O\n", [[("a", "N", "O"), ("b", "V", "O")]]),
        ("x" * 9000 + " A\n", [[("x" * 9000, "A")]]),
        (
            "-DOCSTART- -X- O\nOslo -X- _ B-Place name\nis -X- _ O\n",
            [[("Oslo", "-X-", "_", "B-Place name"), ("is", "-X-", "_", "O")]],
        ),
        (CONLLU, [[("de", "ADP"), ("el", "DET")]]),
        ("1 a b c d e f g h X\n", [[(*"abcdefgh", "X")]]),
    ],
)
def test_unusual_tokens_are_preserved(read_rows, text, expected):
    assert read_rows(text) == expected


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "has no tokens"),
        ("\r # a = B\n", "has no tokens"),
        ("word\tlabel\n", "has no tokens"),
        ("red x A\nfox B\n", "line 2: 3 columns expected, 2 found"),
        (TSV + "#tag\n", "line 6: 2 columns expected, 1 found"),
        (TSV + "\n#tag\n", "line 7: 2 columns expected, 1 found"),
        (TSV + "a b\tA\nNew York\n", "line 7: .* by tabs"),
        (SPACE_SEPARATED + "New York A\n", "line 6: .* by tabs"),
        ("My small corpus\n\n" + SPACE_SEPARATED, "line 1: .* title"),
        ("My corpus\n" + SPACE_SEPARATED, "line 1: .* title"),
        ("Report\n" + CONLLU, "line 1: .* title"),
        (SPACE_SEPARATED + "\n# remark\nred A\n", "line 7: could be a comment"),
        ((SPACE_SEPARATED + "café A\n").encode("latin-1"), "line 6: .*--encoding"),
        (SPACE_SEPARATED.encode("utf-16"), "line 1: .*--encoding"),
        (SPACE_SEPARATED.encode("utf-16-le"), "line 1: .*--encoding"),
        (SPACE_SEPARATED.encode() + b"\xc3", "line 6: .*--encoding"),
        (SPACE_SEPARATED.replace("\n", "\r", 1), "line 1: .*carriage return"),
        (SPACE_SEPARATED + "a A\rb B\n", "line 6: .*carriage return"),
        ("Annual REPORT\n\nword label\n" + SPACE_SEPARATED, "line 1: precedes the header"),
        ("Corpus 2024\n" + SPACE_SEPARATED, "line 1: .* title"),
        (SPACE_SEPARATED.replace(" ", ",x;"), "',' or by ';'; give --delimiter"),
        ("red\nfox\n", "has 1 column"),
        ("#FORMAT=WebAnno TSV 3.3\n", "export as CoNLL"),
        ("a _\nb _\n", "only '_'.*--label-column"),
        ("Ann B-PER Remarks\nran O ok\nfar O ok\n", "--label-column 1"),
        (CONLLU.rstrip() + "\n1\ta\t_\tX\t_\t_\t0\t_\t_\t_\n", "line 6: .*blank line"),
    ],
)
def test_errors_name_the_cause(read_rows, content, message):
    with pytest.raises(TaggerError, match=rf"file0\.txt.*{message}"):
        read_rows(content)


def test_size_limits_are_enforced(read_rows):
    with pytest.raises(TaggerError, match="distinct values.*--label-column"):
        read_rows("".join(f"a L{number}\n" for number in range(MAX_LABELS + 1)))
    for line_length in (MAX_LINE_BYTES, 3 * MAX_LINE_BYTES):
        with pytest.raises(TaggerError, match="line 6: is longer"):
            read_rows(SPACE_SEPARATED + "x" * line_length + " A\n")
    with pytest.raises(TaggerError, match="line 7: starts a sentence of more"):
        read_rows(SPACE_SEPARATED + "\n" + "a A\n" * (MAX_SENTENCE_TOKENS + 1))


def test_csv_fields_are_unquoted(read_rows):
    assert read_rows(CSV, delimiter=",") == EXPECTED_ROWS
    semicolon_rows = SPACE_SEPARATED.replace(" ", ";").replace("\n\n", "\n;\n")
    assert read_rows("Word;Tag\r\n" + semicolon_rows, delimiter=";") == EXPECTED_ROWS
    text = '# a, b\n",",X\n"""",X\n",X\n"a ""b"", c","Y"\n'
    assert read_rows(text, delimiter=",") == [
        [(",", "X"), ('"', "X"), ('"', "X"), ('a "b", c', "Y")]
    ]
    with pytest.raises(TaggerError, match="line 6: 2 columns expected"):
        read_rows(CSV + '"two\nlines",A\n', delimiter=",")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252", "gb18030"])
def test_encodings_are_transcoded(read_rows, encoding):
    assert read_rows("café A\r\n".encode(encoding), encoding=encoding) == [[("café", "A")]]


@pytest.mark.parametrize("suffix, module", [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed_files_are_read(write, suffix, module):
    compressed = module.compress(SPACE_SEPARATED.encode())
    assert read_corpus(write(compressed, f"d.{suffix}"))[0].labels.to_list() == list("ABBA")
    with pytest.raises(TaggerError, match="cannot be decompressed"):
        read_corpus(write(compressed[:-9], f"truncated.{suffix}"))


def test_options_select_columns(read_rows):
    assert read_rows("a b X c\n", label_column="2") == [[("a", "b", "X")]]
    assert read_rows("a b X c\n", label_column="2", columns=(3, 0)) == [[("c", "a", "X")]]
    assert read_rows("X a\n", label_column="0") == [[("a", "X")]]
    assert read_rows(CONLLU, label_column="xpos", columns=(1, 3))[0][1] == ("el", "DET", "DA")
    assert read_rows(CONLLU, label_column="UPOS+FEATS") == [
        [("de", "ADP+_"), ("el", "DET+Gender=Masc|Number=Sing")]
    ]
    for options in [{"columns": (1,)}, {"columns": (5,)}, {"label_column": "UPOS"}]:
        with pytest.raises(TaggerError, match="--(columns|label-column)"):
            read_rows(SPACE_SEPARATED, **options)


def test_corpus_records_documents_files_and_lines(write):
    first_path = write("a A\n\n-DOCSTART- -X- O\nb A\n\nc B\n-DOCSTART-\n\nd B\n")
    second_path = write("e A\n\n# newdoc\nf A")
    corpus, _ = read_corpus([first_path, second_path])
    assert corpus.columns[0].to_list() == list("abcdef")
    assert corpus.documents.tolist() == [-1, 0, 0, 1, -1, 2]
    assert corpus.lines.tolist() == [1, 4, 6, 9, 1, 4]
    assert corpus.format_location(5) == f"{second_path}, line 4"


def test_files_with_different_columns_are_rejected(write):
    with pytest.raises(TaggerError, match="has 3 columns, but the first has 2"):
        read_corpus([write(SPACE_SEPARATED), write("a b A\n")])


def test_header_is_reported(write, messages):
    path = write("word\tlabel\n" + TSV)
    read_corpus(path)
    assert messages == [f"{path}, line 1: skipped the header 'word label'"]


def test_crfpp_format_reads_every_line_as_a_token(read_rows):
    data = b"\xef\xbb\xbf# x\tA\r\n -DOCSTART- \xb5\xfe B\n\nword y label\n"
    assert read_rows(data, format="crf++") == [
        [("#", "x", "A"), ("-DOCSTART-", "\udcb5\udcfe", "B")],
        [("word", "y", "label")],
    ]


def test_schema_round_trips_through_json(write):
    _, schema = read_corpus(
        write("".join(f"{index} w{index} P{index % 3} L{index % 2}\n" for index in range(1, 99)))
    )
    assert schema[:5] == (4, (1, 2), (3,), "columns", IdColumns(token=0))
    assert schema.profile == ((2, ("P0", "P1", "P2")), (3, ("L0", "L1")))
    assert InputSchema.from_json(json.loads(json.dumps(schema.to_json()))) == schema
    with pytest.raises(ValueError, match="out of range"):
        InputSchema.from_json(schema.to_json() | {"inputs": [9]})


@pytest.mark.parametrize(
    "name, label_column, token_count, label_count",
    [
        ("conll2000/train.txt", None, 211_727, 22),
        ("ud-en-ewt/en_ewt-ud-train.conllu", "XPOS", 204_577, 49),
        ("ud-hu-szeged/hu_szeged-ud-train.conllu", "UPOS+FEATS", 20_166, 444),
        ("wnut17/wnut17train.conll", None, 62_730, 13),
        ("uner-da-ddt/da_ddt-ud-train.iob2", "2", 80_378, 7),
        ("zh-weibo/weiboNER_2nd_conll.train", None, 73_778, 17),
        ("brown/train.txt", None, 929_728, 443),
    ],
)
def test_public_corpora_are_read(corpora, name, label_column, token_count, label_count):
    if not (corpora / name).exists():
        pytest.skip(f"{name} is not among the corpora")
    corpus, _ = read_corpus(corpora / name, ReadOptions(label_column=label_column))
    assert (corpus.token_count, len(corpus.labels.values)) == (token_count, label_count)
