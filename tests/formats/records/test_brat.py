"""Reading and writing brat directories."""

import pytest
from support.exports import read_export, read_span_texts, tag_records

from tagger.errors import TaggerError
from tagger.formats.schema.input_schema import ReadOptions
from tagger.model.decoding import DecodeOptions
from tagger.tagging.streaming import open_output, tag_files


@pytest.fixture
def brat_directory(tmp_path):
    directory = tmp_path / "brat"
    (directory / "more").mkdir(parents=True)
    (directory / "a.txt").write_bytes(b"Anna flew to New\nYork.")
    (directory / "a.ann").write_text(
        "T1\tPER 0 4\tAnna\nR1\tTo Arg1:T1 Arg2:T2\nT2\tLOC 13 16;17 21\tNew York\n"
    )
    (directory / "more/b.txt").write_bytes(b"x\r\ny\r\nAnna left")
    (directory / "more/b.ann").write_text("T1\tPER 4 8\tAnna\n#1\tAnnotatorNotes T1\tsure\n")
    return directory


def test_brat_directory_round_trips(brat_directory, model, tmp_path):
    expected = [[("Anna", "PER"), ("New\nYork", "LOC")], [("Anna", "PER")]]
    assert read_export(brat_directory) == (expected, "brat", "")
    assert read_span_texts(brat_directory / "a.ann") == expected[:1]
    assert [record["id"] for record in tag_records(model, brat_directory)] == ["a", "more/b"]
    output_directory = tmp_path / "out"
    options = ReadOptions(), DecodeOptions()
    with open_output(str(output_directory), [], "brat") as destination:
        tag_files(model.model, brat_directory, *options, destination, output_format="brat")
    annotations = (output_directory / "a.ann").read_text()
    assert annotations == "T1\tPER 0 4\tAnna\nT2\tLOC 13 16;17 21\tNew York\n"
    original_text = (brat_directory / "more/b.txt").read_bytes()
    assert (output_directory / "more/b.txt").read_bytes() == original_text
    with (
        pytest.raises(TaggerError, match="would be overwritten"),
        open_output(str(brat_directory), [], "brat"),
    ):
        pass


def test_brat_reader_skips_hidden_files(brat_directory):
    expected = read_export(brat_directory)
    checkpoint_directory = brat_directory / ".ipynb_checkpoints"
    checkpoint_directory.mkdir()
    for name in ("a.txt", "a.ann"):
        (brat_directory / f"._{name}").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X")
        (brat_directory / name).copy_into(checkpoint_directory)
    assert read_export(brat_directory) == expected


def test_brat_annotation_without_text_is_rejected(brat_directory):
    (brat_directory / "more/b.txt").unlink()
    with pytest.raises(TaggerError, match=r"more.b\.ann: has no text; put b\.txt beside it"):
        read_export(brat_directory)


def test_discontinuous_brat_span_is_reported(brat_directory):
    (brat_directory / "a.ann").write_text("T1\tPER 0 4;10 12\tAnna to\n")
    _, _, logged_messages = read_export(brat_directory)
    assert "have gaps" in logged_messages


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("T2\tX 0 99\ta", "outside"),
        ("T2\tX 0 4\tBob", "should be"),
        ("T2 X", "not a brat annotation"),
    ],
)
def test_invalid_brat_annotation_is_rejected(brat_directory, line, expected_message):
    (brat_directory / "a.ann").write_text(f"T1\tPER 0 4\tAnna\n{line}\n")
    with pytest.raises(TaggerError, match=f"a.ann, line 2: .*{expected_message}"):
        read_export(brat_directory)
