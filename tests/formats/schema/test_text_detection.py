"""Tables with one text in each row are rejected, and tables of tokens are not."""

import pytest

from tagger.errors import TaggerError
from tagger.formats.reading import read_batches
from tagger.formats.schema.input_schema import DetectionHints, InputSchema, ReadOptions
from tagger.formats.schema.text_detection import RunningTextError

SCHEMA = InputSchema.create_default(1)._replace(
    hints=DetectionHints(frozenset(["O", "B-PER"])), separator="\t"
)


def read_words(path, **options):
    batches = read_batches(path, ReadOptions(**options), SCHEMA)
    return [word for batch in batches for word in batch.words.to_list()]


@pytest.mark.parametrize(
    "text",
    [
        "id,text\n1,Anna flew to Oslo\n2,It rains in Bergen\n",
        'id,text\n1,"Anna flew, at last."\n2,"It ""rains"" here"\n',
        "id,body,date\n7,Anna flew to Oslo,2020\n9,It rains there,2021\n",
        "id\ttext\tlabel\n1\tAnna flew to Oslo\ttravel\n2\tIt rains in Bergen\tweather\n",
        "id,text\n1,Anna flew.\n2,It rains.\n",
        "id,text\n1,我们喜欢北京。\n2,他昨天去了上海。\n",
        "1,Anna flew to Oslo\n2,It rains in Bergen\n",
        "1,Anna flew to Oslo\n2,It rains\n3,Bo left home early today\n",
        '1,"Anna flew, at last"\n2,"It rains in Bergen today"\n',
        "Anna flew to Oslo;a\nIt rains in Bergen;b\n",
        "1\tAnna flew to Oslo\n2\tIt rains in Bergen\n",
        "bob\tAnna flew to Oslo\tx\nann\tIt rains in Bergen\ty\n",
        "1\tAnna flew to Oslo\n",
        "text\nAnna flew to Oslo\nIt rains in Bergen\n",
        '"Anna flew to Oslo"\n"It rains in Bergen today"\n',
    ],
)
def test_table_of_texts_is_rejected(write, text):
    with pytest.raises(TaggerError, match="--text"):
        read_words(write(text))


@pytest.mark.parametrize(
    "text, is_raw_text",
    [
        ("Anna flew to Oslo.\nIt rains in Bergen today.\n", True),
        ('"Anna flew to Oslo"\n"It rains in Bergen today"\n', True),
        ("id,text\n1,Anna flew to Oslo\n2,It rains in Bergen\n", False),
    ],
)
def test_running_text_error_is_raised_only_for_raw_text(write, text, is_raw_text):
    with pytest.raises(TaggerError) as error:
        read_words(write(text))
    assert isinstance(error.value, RunningTextError) == is_raw_text


@pytest.mark.parametrize("options", [{"columns": ("text",)}, {"format": "csv"}, {"delimiter": ","}])
def test_csv_options_do_not_disable_the_check(write, options):
    with pytest.raises(TaggerError, match=r"column 1 \(text\) contains running text"):
        read_words(write("id,text\n1,Anna flew to Oslo\n2,It rains in Bergen\n"), **options)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Bank of England\tB-PER\n", ["Bank of England"]),
        ("Anna\tB-PER\tthis is a name\nflew\tO\tthis is a verb\n", ["Anna", "flew"]),
        ("Anna\tAnna flew to Oslo\nflew\tAnna flew to Oslo\n", ["Anna", "flew"]),
        ("1,000 CD O\n2,000 CD O\n", ["1,000", "2,000"]),
    ],
)
def test_table_of_tokens_is_accepted(write, text, expected):
    assert read_words(write(text)) == expected


def test_options_in_error_hint_are_accepted(run):
    run("train", "-", "-m", "model", stdin="Anna B-PER\nflew O\nto O\nOslo B-LOC\n\n" * 4)
    table = "id,text\n1,Anna flew to Oslo\n"
    assert "one text a line" in run("tag", "-m", "model", stdin=table, fails=True).err
    assert "Oslo\tB-LOC" in run("tag", "-m", "model", "--text", stdin="Anna flew to Oslo\n").out
    output = run("tag", "-m", "model", "--input-format", "columns", stdin=table).out
    assert "1\tAnna flew to Oslo\t" in output
