"""Reading token files in batches, and writing them back with labels."""

import os
import random

import numpy as np
import pytest

from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.formats.reading import read_batches, read_corpus
from tagger.formats.schema.input_schema import InputSchema, ReadOptions

WORD_SCHEMA = InputSchema.create_default(1)
CONLLU_TEMPLATE = (
    "# newdoc\n# text = del \n"
    "1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "1\tde\tde\t{}\tSP\t{}\t2\tcase\t_\t{}\n"
    "2\tel\tel\t{}\tDA\t{}\t0\troot\t_\t{}\n"
    "2.1\tx\tx\tX\tX\t_\t_\t_\t_\t_\n\n"
)
TREEBANK = CONLLU_TEMPLATE.format("ADP", "_", "_", "DET", "Case=Nom", "SpaceAfter=No")
CHUNKING_FILE = "".join(
    f"w{index} P{index % 9} {'BI'[index % 2]}-NP\n" + ("\n" if index % 5 == 4 else "")
    for index in range(300)
)


def predict_uppercase(batch):
    """Return each word in upper case as its label."""
    words = batch.corpus.columns[0]
    return words.rename_values(word.upper() for word in words.values)


@pytest.fixture
def tag_file(write):
    def tag_content(content, schema=WORD_SCHEMA, batch_bytes=1 << 20, **options):
        batches = read_batches([write(content)], ReadOptions(**options), schema, batch_bytes)
        return b"".join(batch.render(predict_uppercase(batch)) for batch in batches)

    return tag_content


@pytest.mark.parametrize(
    "text, expected",
    [
        ("", ""),
        ("\n\n", ""),
        ("# only = comments\n", "# only = comments\n"),
        ("a", "a\tA\n\n"),
        ("#\n\n#b\n", "#\t#\n\n#b\t#B\n\n"),
        ("\r\n a  X \r\nb\tY\r\n\r\n\r\nc Z", "a\tX\tA\nb\tY\tB\n\nc\tZ\tC\n\n"),
        ("a b\tX Y\n", "a b\tX Y\tA B\n\n"),
        ("# id = 4\n# text = a\n1\ta\tO\n", "# id = 4\n# text = a\n1\ta\tO\tA\n\n"),
        (
            "-DOCSTART- -X- O\n\na O\n-DOCSTART-\nb O",
            "-DOCSTART- -X- O\n\na\tO\tA\n\n-DOCSTART-\nb\tO\tB\n\n",
        ),
        ("word tag\na X\n", "word\ttag\tpredicted\na\tX\tA\n\n"),
        ("word\n1,000\n", "word\tWORD\n1,000\t1,000\n\n"),
        ("1\n2\n3\n", "1\t1\n2\t2\n3\t3\n\n"),
        ("e\u0301\n", "e\u0301\t\xc9\n\n"),
    ],
)
def test_render_appends_the_label(tag_file, text, expected):
    assert tag_file(text).decode() == tag_file(text, batch_bytes=1).decode() == expected


def generate_file(rng):
    """Return a file with irregular whitespace, and the rows of each of its sentences."""
    has_tabs = rng.random() < 0.5
    width = rng.randint(2, 4)
    words = ["a", "#", "#b", '"', "é", "京", "7", ",", "x" * 30, "a\xa0b", "-DOCSTART-x", "\u2028"]
    if has_tabs:
        words.append("c d")
    separators = ["\t", "\t", " \t", "\t "] if has_tabs else [" ", " ", "  "]
    sentences, lines = [], []
    for _ in range(rng.randint(1, 8)):
        lines += rng.choices(["# id = 1", "-DOCSTART- O", "# newdoc", ""], k=rng.randint(0, 2))
        sentences.append([])
        for _ in range(rng.randint(1, 5)):
            word = rng.choice(words) if any(sentences) else "first"
            row = [word, *rng.choices(["O", "NN", ":", "#"], k=width - 1)]
            sentences[-1].append(row)
            indent = rng.choice(["", "", " "])
            separator = rng.choice(separators)
            padding = rng.choice(["", "", *separators])
            lines.append(indent + separator.join(row) + padding)
        lines.append(rng.choice(["", " ", "\t"]))
    text = "".join(line + rng.choice(["\n", "\r\n"]) for line in lines)
    if rng.random() < 0.3:
        text = text.rstrip(" \t\r\n")
    return text, sentences


@pytest.mark.parametrize("seed", range(60))
def test_output_is_independent_of_the_batch_size(write, tag_file, seed):
    rng = random.Random(seed)
    text, sentences = generate_file(rng)
    output = tag_file(text)
    assert tag_file(text, batch_bytes=rng.randint(1, 9)) == output
    assert tag_file(text, batch_bytes=rng.randint(10, 99)) == output
    output_blocks = [
        [line.split("\t") for line in block.split("\n") if "\t" in line]
        for block in output.decode().split("\n\n")
    ]
    expected_rows = [[[*row, row[0].upper()] for row in rows] for rows in sentences]
    assert [block for block in output_blocks if block] == expected_rows

    path = write(text)
    last_column = len(sentences[0][0]) - 1
    full_corpus, _ = read_corpus(path, ReadOptions(label_column=str(last_column)))
    expected_labels = [[row[-1] for row in rows] for rows in sentences]
    assert full_corpus.split_by_sentence(full_corpus.labels.to_list()) == expected_labels
    corpora = [batch.corpus for batch in read_batches(path, ReadOptions(), WORD_SCHEMA, 7)]
    document_ids = [document for corpus in corpora for document in corpus.get_document_ids()]
    assert document_ids == list(full_corpus.get_document_ids())
    assert [line for corpus in corpora for line in corpus.lines] == list(full_corpus.lines)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_conllu_output_changes_only_the_label(write, tag_file, newline):
    text = ("\n" + TREEBANK + "\n" + TREEBANK).replace("\n", newline)
    _, schema = read_corpus(write(text))
    expected = text.replace("ADP", "DE").replace("DET", "EL").encode()
    assert tag_file(text, schema) == tag_file(text, schema, batch_bytes=3) == expected


def test_conllu_output_has_joined_labels_and_probabilities(write):
    _, schema = read_corpus(write(TREEBANK), ReadOptions(label_column="UPOS+FEATS"))
    (batch,) = read_batches(write(TREEBANK), ReadOptions(), schema)
    output = batch.render(
        Column.from_texts(["A+B=1", "C+_"]), [StringArray.from_texts(["0.5", "1"])]
    )
    assert output.decode() == CONLLU_TEMPLATE.format(
        "A", "B=1", "Prob=0.5", "C", "_", "SpaceAfter=No|Prob=1"
    )


def test_word_only_schema_reads_other_formats(write, tag_file):
    for training_text in (TREEBANK, "1\ta\tO\n2\tb\tO\n"):
        _, schema = read_corpus(write(training_text))
        assert tag_file("a\nb c\n", schema) == b"a\tA\nb c\tB C\n\n"
        assert tag_file("1\ta\n2\tb\n", schema) == b"1\ta\tA\n2\tb\tB\n\n"
    _, upos_schema = read_corpus(write("a NOUN\nb VERB\n"))
    expected = TREEBANK.replace("ADP", "DE").replace("DET", "EL")
    assert tag_file(TREEBANK, upos_schema).decode() == expected
    assert read_corpus(write(TREEBANK), schema=upos_schema)[0].labels.to_list() == ["ADP", "DET"]
    assert tag_file(TREEBANK).decode() == CONLLU_TEMPLATE.format(
        "ADP", "_", "Label=DE", "DET", "Case=Nom", "SpaceAfter=No|Label=EL"
    )
    with pytest.raises(TaggerError, match="this is CoNLL-U"):
        tag_file(TREEBANK, InputSchema.create_default(2))


def test_leading_label_column_is_optional(write, tag_file):
    _, schema = read_corpus(write("X a\n"), ReadOptions(label_column="0"))
    assert tag_file("b\n", schema) == b"b\tB\n\n"
    assert tag_file("X b\n", schema) == b"X\tb\tB\n\n"


@pytest.mark.parametrize("batch_bytes", [5, 1 << 20])
@pytest.mark.parametrize(
    "text, message",
    [
        ("red P1\n\nfox\n", "line 3: 2 columns expected, 1 found"),
        ("red\n", "line 1: has 1 column, but the model reads 2"),
        ("Anna flew to Oslo\n", "--text"),
        ("Anna flew home.\n" * 3, "--text"),
        (
            "".join(f"P{index} new{index}\n\n" for index in range(9)),
            "column 0 holds P0 .* expects words",
        ),
        ("a B-NP\nb I-NP\n\n" * 70, "column 1 holds B-NP I-NP .* such as P0"),
    ],
)
def test_columns_that_mismatch_the_schema_are_rejected(write, tag_file, text, message, batch_bytes):
    _, schema = read_corpus(write(CHUNKING_FILE))
    with pytest.raises(TaggerError, match=message):
        tag_file(text, schema, batch_bytes)


def test_profile_check_accepts_short_or_unusual_input(write, tag_file):
    _, schema = read_corpus(write(CHUNKING_FILE))
    for text in ("P1 new\n", "new FW\n" * 30, CHUNKING_FILE):
        assert tag_file(text, schema).count(b"\n") >= text.count("\n")
    assert tag_file("a\n", schema.limit_inputs(1)) == b"a\tA\n\n"


def test_read_corpus_uses_the_model_schema(write):
    _, schema = read_corpus(write(CHUNKING_FILE))
    corpus, _ = read_corpus(write("a B-NP\n"), schema=schema.limit_inputs(1))
    assert (len(corpus.columns), corpus.labels.to_list()) == (1, ["B-NP"])
    with pytest.raises(TaggerError, match="none of labels"):
        read_corpus(write("a P1\n"), schema=schema.limit_inputs(1))


def test_extra_column_is_read(write):
    for text, column in (("a N X\n", 2), ("a N G X\n", 3), ("X a N\n", 0)):
        (batch,) = read_batches(
            write(text), ReadOptions(), InputSchema.create_default(2), extra_column=column
        )
        actual = [fields.to_list() for fields in (*batch.corpus.columns, batch.extra_column)]
        assert actual == [["a"], ["N"], ["X"]]


def test_render_writes_repeated_sentences_with_headers(write):
    text = "# top = 1\n\n-DOCSTART-\n# id = 1\na\nb\n\nc\n\n# end = 1\n\n"
    (batch,) = read_batches(write(text), ReadOptions(), WORD_SCHEMA)
    repeated = batch.repeat_sentences(np.array([2, 1]))
    assert repeated.corpus.lengths.tolist() == [2, 2, 1]
    output = repeated.render(
        Column.from_texts("VWXYZ"),
        [StringArray.from_texts(list("12345"))],
        StringArray.from_texts(["# 0", "# 1", "# 0"]),
    )
    assert output.decode() == (
        "# top = 1\n\n-DOCSTART-\n"
        "# id = 1\n# 0\na\tV\t1\nb\tW\t2\n\n# id = 1\n# 1\na\tX\t3\nb\tY\t4\n\n"
        "# 0\nc\tZ\t5\n\n# end = 1\n\n"
    )


def test_output_has_the_encoding_of_the_input(tag_file):
    output = tag_file("é\n\nb\n".encode("utf-16"), batch_bytes=3, encoding="utf-16")
    assert output == "é\tÉ\n\nb\tB\n\n".encode("utf-16")
    with pytest.raises(TaggerError, match="cannot be written in latin-1"):
        tag_file(b"\xff\n", encoding="latin-1")  # its upper case is not in Latin-1


def test_crfpp_rows_may_be_ragged(tag_file):
    assert tag_file(b"#\xb5 x y\n b\r\n", format="crf++") == b"#\xb5\tx\ty\t#\xb5\nb\tB\n\n"
    with pytest.raises(TaggerError, match="line 2: 2 columns expected, 1 found"):
        tag_file("a x\nb\n", InputSchema.create_default(2), format="crf++")


def test_pipe_is_streamed_by_sentence(write):
    _, schema = read_corpus(write(CHUNKING_FILE))
    read_fd, write_fd = os.pipe()
    batches = read_batches(f"/dev/fd/{read_fd}", ReadOptions(), schema)
    for data, expected_words in ((b"a P1\n\nb P", ["a"]), (b"2\nc P3\r\n\r\n", ["b", "c"])):
        os.write(write_fd, data)
        assert next(batches).corpus.columns[0].to_list() == expected_words
    os.close(write_fd)
    assert list(batches) == []
    os.close(read_fd)
