"""Detection of the format of a file, and of its token rows."""

import json
import os

import pytest
from support.tables import NER_SCHEMA

from tagger.errors import TaggerError
from tagger.formats.reading import read_batches, read_corpus
from tagger.formats.schema.input_schema import ReadOptions


@pytest.mark.parametrize(
    "text, expected",
    [
        ("The\tthe\tDET\ngold\tgold\tNOUN\n", ["The gold"]),
        ("The\tO\nterm\tB_ENTITY\n", ["The term"]),
        ("The DT\nword POS\nis V\n", ["The word is"]),
        ("Hà Nội\tNp\nlà\tV\nthủ đô\tN\n", ["Hà Nội là thủ đô"]),
        ("học sinh\thọc sinh\tN\nthủ đô\tthủ đô\tV\n", ["học sinh thủ đô"]),
        (
            "".join(
                f"{number}\ta\tb\tc\td\te\t0\tx\ty\tPRICE\n" for number in ("12.5", "3-4", "7")
            ),
            ["12.5 3-4 7"],
        ),
        ("1-2\tdel\t_\n1\tde\tADP\n2\tel\tDET\n2.1\tx\tX\n1-2\tal\t_\n1\ta\tADP\n", ["de el", "a"]),
        ('Anna\tB-PER\n","\tO\n""""\tO\n"a"\tO\n', ['Anna , " "a"']),
        ("a A\n\ufeffb B\n\ufeff\nc A\n", ["a", "b", "c"]),
        ("word tag\na A\nWORD TAG\nb B\n\ufeffWord Tag\nc A\n", ["a", "b", "c"]),
        ("a A\n\ntoken label\nb A\n", ["a", "b"]),
        ("sentence,word,tag\n1,a,A\n,,\n,b,B\n2,c,A\n3,d,A\n4,e,B\n", ["a b", "c", "d", "e"]),
        ("text,labels\na b c,O O O\n# d e,O O O\n", ["a b c", "# d e"]),
        ("".join(f"## {index}\na 0\nb 1\n\n" for index in range(4)), ["a b"] * 4),
        ("dog N,sg\ndogs N,pl\n", ["dog dogs"]),
        ("and/or N/N\nb/w N/S\nc/o S/N\n", ["and/or b/w c/o"]),
        ("a 0\nb 0\nc 1\nd 1\ne 2\nf 2\n", ["a b c d e f"]),
        ("# id = 1\na/X 1/2/Y\n\nb/X\n", ["a 1/2", "b"]),
        ("Anna|NNP|B-PER ran|V|O far|R|O\n", ["Anna ran far"]),
    ],
)
def test_tokens_are_distinguished_from_headers_and_comments(write, text, expected):
    corpus, _ = read_corpus(write(text))
    sentences = corpus.split_by_sentence(corpus.columns[0].to_list())
    assert list(map(" ".join, sentences)) == expected


@pytest.mark.parametrize(
    "text, message",
    [
        ("s 0 0 Ann (PER*\ns 0 1 Lee *)\ns 0 2 ran *\n", "CoNLL-2012"),
        ("T1\tPER 0 3\tAnn\n", "brat"),
        ("( (S (NP (NNP Ann)) (VP (VBD ran))))\n", "treebank"),
        ('<?xml version="1.0"?>\n<a/>\n', "XML"),
        ("<s>\n<w>Ann</w>\n<w>ran</w>\n</s>\n", "XML, but not a vertical file"),
        ("<START:person> Ann <END> ran far .\n", "inline"),
        ("fly to [Oslo](city) right now\n", "inline"),
        ('[\n  {\n    "tokens": ["a"]\n  }\n]\n', "JSON over several lines"),
        ('{"title": "Ann ran", "year": 1999}\n', "JSON with other records"),
        (b"PK\3\4\0\0", "Excel"),
        ("word\tsentence_id\na\t1\n", "names no column of labels"),
        ("a " * 20_000, "more than 10,000 columns"),
        (b"PAR1\x15\0", "Parquet"),
        ("; one\na b A\nc d B\ne f A\n\n; two\ng h B\n", "line 1: .*recur \\(line 6\\)"),
        ("a/X b/Y c/X d/X\ne/X f\n", "line 2: 'f' lacks"),
        ("a b c\tO O O\nd e f\tO O\n", "line 2: .*3 in column 0 and 2 in column 1"),
        ("Ann ran far away\tpositive\nBo did not run\tnegative\n", "entire sentences"),
        ('{"tokens": ["a"], "labels": ["O"]}\n{"tokens": ["a"]\n', "line 2: is not valid JSON"),
        ('{"tokens": ["a", "b"], "labels": ["O"]}\n', "line 1: has 2 tokens, but 1"),
        ('{"tokens": ["a"], "labels": ["O"]}\n{"tokens": ["a"]}\n', "line 2: has no list 'labels'"),
        ('{"tokens": ["a", null], "labels": ["O", "O"]}\n', "line 1: 'tokens' holds None"),
        ('{"tokens": ["a"], "ner_tags": [1], "fine_tags": [2]}\n', "--label-column ner_tags"),
    ],
)
def test_error_names_the_detected_format_or_defect(read_schema, text, message):
    with pytest.raises(TaggerError, match=message) as error:
        read_schema(text)
    assert "if it is a title" not in str(error.value)


def test_json_record_is_not_tagged_as_raw_text(tag_uppercase):
    assert json.loads(tag_uppercase('{"tokens": ["a"]}\n', format="text"))["labels"] == ["A"]
    output = tag_uppercase('{"text": "Anna flew."}\n', format="text")
    assert output.split()[::2] == ["Anna", "flew", "."]


def test_byte_order_mark_in_raw_text_separates_tokens(tag_uppercase):
    assert tag_uppercase("a\n\ufeffb\n\ufeff\nc\ufeffd", format="text").split() == list("aAbBcCdD")


@pytest.mark.parametrize("line", ['{"tokens": ["a", "b"]}', "a/O b/O", "a b\tO O"])
def test_sentence_per_line_formats_are_streamed_by_line(line):
    read_fd, write_fd = os.pipe()
    batches = read_batches(f"/dev/fd/{read_fd}", ReadOptions(), NER_SCHEMA)
    for _ in range(2):
        os.write(write_fd, line.encode() + b"\n")
        assert next(batches).words.to_list() == ["a", "b"]
    os.close(write_fd)
    assert list(batches) == []
    os.close(read_fd)


def test_crfpp_format_reads_a_space_as_a_token(tag_uppercase):
    assert tag_uppercase("a\tw\tO\n \tsp\tO\n", format="crf++") == "a\tw\tO\tA\n \tsp\tO\t \n\n"
