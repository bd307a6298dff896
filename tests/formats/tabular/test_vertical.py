"""Detecting, reading and writing vertical files."""

import pytest

from tagger.errors import TaggerError
from tagger.formats.detection.markup import Markup, classify_markup
from tagger.formats.output.conversion import convert_data, export_tokens
from tagger.formats.reading import read_batches, read_corpus
from tagger.formats.registry import FORMATS
from tagger.formats.schema.input_schema import InputSchema, ReadOptions

WORD_SCHEMA = InputSchema.create_default(1)
VERTICAL = """\
<?xml version="1.0"?>
<doc id="1" title="a > b">
<s>
We\tPP\twe
<hi>
<3\tV\t<unknown>
</hi>
AT&amp;T\tNP\tAT&amp;T
<g/>
.\tSENT\t.
#tag\tNP\t#tag
</s>
</doc>
<doc id="2">
<s n=2>
&lt;\tSYM\t&lt;
<s>\tSYM\t<s>

<\tSYM\t<
</s>
</doc>
"""
UNMARKED = '<p>\nHi\n!\n)\nGo\n<g/>\n.\n<g/>\n"\n"\nNow\n</p>\n<p>\nEnd\n</p>\n'


def list_sentences(corpus):
    return list(map(" ".join, corpus.split_by_sentence(corpus.columns[0].to_list())))


@pytest.mark.parametrize(
    "line, expected",
    [
        ('<doc id="1" title="a > b">', Markup.DOCUMENT_START),
        ("  <S n=1> ", Markup.SENTENCE_START),
        ("</s>", Markup.SENTENCE_END),
        ("<g />", Markup.GLUE),
        ("</p>", Markup.BLOCK),
        ("<!-- a note -->", Markup.OTHER),
        *((token, None) for token in ["<", "<3", "<>", "<->", "&lt;s&gt;", "<s>\tSYM"]),
        *((token, None) for token in ["<a@b.org>", "<http://b.org>", "<b>bold</b>", "<see above>"]),
    ],
)
def test_classify_markup_accepts_only_complete_tags(line, expected):
    assert classify_markup(line.encode()) is expected


def test_reader_finds_sentences_documents_entities_and_glue(write):
    corpus, schema = read_corpus(write(VERTICAL), ReadOptions(label_column="1,2"))
    assert schema.format == "vertical"
    assert list_sentences(corpus) == ["We <3 AT&T . #tag", "< <s> <"]
    assert corpus.documents.tolist() == [0, 1]
    assert corpus.layers["column_2"].to_list()[:3] == ["we", "_", "AT&T"]
    assert "".join(corpus.surface_forms.to_list()) == "\nWe <3 AT&T. #tag \n< <s> < "


@pytest.mark.parametrize(
    "text, expected",
    [
        (UNMARKED, ["Hi ! )", 'Go . "', '" Now', "End"]),
        ("<doc>\nA\n.\nB\n\nC\n</doc>\n", ["A . B", "C"]),
        ("Go\tVV\tgo\n.\tSENT\t.\nXy\tNP\t<unknown>\n", ["Go .", "Xy"]),
        ("Go\n<g/>\n.\nNow\n", ["Go .", "Now"]),
        ("<s>\nA\n.\nB\n<s>\nC\n", ["A . B", "C"]),
        ("<unk>\nran\n", ["<unk> ran"]),
        (VERTICAL.replace("\n", "\r\n"), ["We <3 AT&T . #tag", "< <s> <"]),
    ],
)
@pytest.mark.parametrize("batch_bytes", [1, 16, 1 << 20])
def test_sentences_do_not_depend_on_batch_size(write, text, expected, batch_bytes):
    batches = read_batches(write(text), ReadOptions(), WORD_SCHEMA, batch_bytes)
    corpora = [batch.corpus for batch in batches if batch.has_tokens]
    assert [sentence for corpus in corpora for sentence in list_sentences(corpus)] == expected


@pytest.mark.parametrize(
    "text", ["word\tpos\tlemma\n.\tSENT\t.\n", "1\tGo\tVV\tgo\n2\t.\tSENT\t.\n", "<p> X\n<b> Y\n"]
)
def test_columns_with_similar_values_are_not_vertical(read_schema, text):
    assert read_schema(text).format == "columns"


def test_tagging_adds_attributes_and_copies_other_bytes(tag_uppercase):
    text = "<doc  id='1'>\r\n <s>\r\na&amp;b\r\n<g/>\r\n<3\r\n</s>\r\n\r\n</doc>\r\n"
    expected = text.replace(";b\r", ";b\tA&amp;B\t0.5\r").replace("<3\r", "<3\t&lt;3\t0.5\r")
    assert tag_uppercase(text, WORD_SCHEMA, with_probabilities=True) == expected


def test_export_escapes_tokens_and_marks_structure(write):
    corpus, schema = read_corpus(write("-DOCSTART- O\n\n<s> A\n& B\n\nx A\n"))
    expected = '<doc id="1">\n<s>\n&lt;s&gt;\tA\n&amp;\tB\n</s>\n<s>\nx\tA\n</s>\n</doc>\n'
    assert export_tokens(corpus, schema, FORMATS["vertical"]).decode() == expected


def test_scheme_conversion_keeps_markup(write):
    text = "<text a='b'>\n<s>\nAnn\tB-PER\n<g/>\n!\tO\n</s>\n</text>\n"
    for to_format in (None, "vertical"):
        blocks = convert_data(write(text), ReadOptions(), to_format, "bioes")
        assert b"".join(blocks).decode() == text.replace("B-PER", "S-PER")


@pytest.mark.parametrize(
    "text, message",
    [
        ('<?xml version="1.0"?>\n<s>\n\t<w pos="N">Ann</w>\n</s>\n', "this is XML"),
        ("<doc>\nAnn ran to the shop.\n</doc>\n", "--text --format vertical"),
        ('<s>\n<w form="Ann"/>\n</s>\n', "this is XML"),
        ("<s>\na\tX\nb\tY\n</s><s>\nc\tX\n</s>\n", "line 4: is neither one complete tag"),
        ("<s>\na\tX\nb\tY\nc\n</s>\n", "line 4: 2 columns expected"),
    ],
)
def test_invalid_file_is_an_error_in_training_and_tagging(
    read_schema, tag_uppercase, text, message
):
    for read in (read_schema, tag_uppercase):
        with pytest.raises(TaggerError, match=message):
            read(text)
