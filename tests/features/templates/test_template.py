"""Tests of template files: encodings, whitespace, settings, resources and syntax errors."""

import pytest

import tagger
from tagger.errors import TaggerError
from tagger.features.templates.template import load_template

TEMPLATE_TEXT = "U0:%x[0,0]\nB\n"
DATA = [["red", "fox"], ["owl", "red"]], [["A", "B"], ["B", "A"]]


@pytest.fixture
def write_file(tmp_path):
    def write_content(text, name="t"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write_content


@pytest.mark.parametrize(
    "text",
    [
        TEMPLATE_TEXT.replace("\n", "\r\n"),
        TEMPLATE_TEXT.replace("\n", "\r"),
        "\ufeff" + TEMPLATE_TEXT,
        "  U0:%x[0,0]\n\tB\n",
        "U0:%x[0,0]  \nB\t\N{NO-BREAK SPACE}",
        "\n# words\n\nU0:%x[0,0]\n\n  # pairs\nB\n\n\n",
    ],
)
def test_whitespace_comments_and_bom_do_not_change_model(text, write_file, tmp_path):
    tagger.train(*DATA, template=write_file(TEMPLATE_TEXT)).save(tmp_path / "plain")
    tagger.train(*DATA, template=write_file(text)).save(tmp_path / "other")
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "other").read_bytes()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("U0:%x[0,1]", "reads column 1, the label"),
        ("U0:%x[0,5]", "reads column 5, which the data lacks"),
        ("X0:%x[0,0]", "starts with U"),
        ("U0:%x[0]", "cannot read the macro"),
        ("U0:%x[0,-1]", "cannot read the macro"),
        ("U0:%x[0,0", "cannot read the macro"),
        ("U0:%x[0,0|lowr]", "no filter is called 'lowr'"),
        ("U0:%x[0,0|lower:2]", "takes no argument"),
        ("U0:%x[0,0|suffix]", "positive integer"),
        ("U0:%x[0,0|suffix:0]", "positive integer"),
        ("U0:%x[0,0|test]", "needs an argument"),
        ('U0:%x[0,0|test:"("]', "is not valid"),
        ('U0:%x[0,0|test:"[a-z--x]"]', "is ambiguous"),
        ('U0:%x[0,0|test:"[a&&b]"]', "is ambiguous"),
        ('U0:%x[0,0|test:"[[:upper:]]"]', "patterns have no [:upper:]"),
        ('U0:%x[0,0|test:"(?a)(?u)"]', "is not valid"),
        ("U0:%x[0,0|lookup:absent]", "there is no file"),
        ("U0:%x[0,0|casing|earlier:1]", "only one of"),
        ("U0:%x[-999999,0]", "past the limit"),
        ("#: l2", "name = value"),
        ("#: l3 = 1", "no setting 'l3'"),
        ("#: l2 = -1", "must be a number"),
        ("#: algorithm = svm", "must be one of"),
    ],
)
def test_syntax_error_includes_line_and_reason(line, reason, write_file):
    path = write_file(f"# first\n{line}\nB\n")
    with pytest.raises(TaggerError) as error_info:
        tagger.train(*DATA, template=path)
    assert str(error_info.value).startswith(f"{path}, line 2: ")
    assert reason in str(error_info.value)


@pytest.mark.parametrize(
    ("text", "reason"),
    [("# nothing\n", "no U or B line"), (TEMPLATE_TEXT.encode("utf-16"), "line 1: is not UTF-8")],
)
def test_empty_or_non_utf8_template_is_rejected(text, reason, write_file):
    with pytest.raises(TaggerError, match=reason):
        load_template(write_file(text))


@pytest.mark.filterwarnings("ignore:the model gives every token:UserWarning")
def test_options_override_settings_which_override_defaults(write_file):
    path = write_file(
        "#: l2 = 3\n#: crf.l1 = 0.5\n#: memm.l1 = 7\n#: max-iter = 2\n" + TEMPLATE_TEXT
    )
    options = tagger.train(*DATA, template=path, max_iter=4).training["options"]
    assert (options["l2"], options["l1"], options["max_iter"]) == (3, 0.5, 4)


@pytest.mark.parametrize("name", ["lookup", "list"])
def test_empty_resource_is_rejected(name, write_file):
    write_file("\n", "words")
    with pytest.raises(TaggerError, match="words: is empty"):
        load_template(write_file(f"U%x[0,0|{name}:words]"))


def test_resources_are_stored_in_the_model(write_file, tmp_path):
    table = write_file("0\tred\t9\n0\tpink\t3\n1\tfox\t2\n1\towl\t2\n1\tcat\t1\n", "brown")
    tagger.train(*DATA, template=write_file("U%x[0,0|lookup:brown]")).save(tmp_path / "model")
    table.unlink()
    assert tagger.load(tmp_path / "model").tag(["Cat", "pink"]) == ["B", "A"]
