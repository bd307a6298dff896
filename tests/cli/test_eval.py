"""`tagger eval` on files of predictions."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CONLLEVAL_DIRECTORY = ROOT / "tests/golden/conlleval"


def format_rows(*columns):
    """Format a file of the words w0, w1, ... and `columns`; `|` ends a sentence."""
    rows = zip(*(column.split() for column in columns), strict=True)
    lines = ["" if row[0] == "|" else f"w{index} {' '.join(row)}" for index, row in enumerate(rows)]
    return "".join(line + "\n" for line in lines)


@pytest.mark.parametrize(
    ("file_name", "options", "report"),
    [
        ("iob1.txt", [], "iob1"),
        ("iob2.txt", [], "iob2"),
        ("iob2.txt", ["-l"], "iob2.latex"),
        ("iob2.txt", ["-r"], "iob2.raw"),
        ("iob2.txt", ["-r", "-o", "B-VP"], "iob2.raw-o"),
        ("../crfpp/plain.default.out", [], "plain.tab"),
    ],
)
def test_conlleval_report_matches_the_script_byte_for_byte(run, file_name, options, report):
    data = (CONLLEVAL_DIRECTORY / file_name).read_bytes()
    result = run("eval", "--conlleval", *options, stdin=data)
    assert result.stdout == (CONLLEVAL_DIRECTORY / f"{report}.report").read_bytes()


def test_conlleval_keeps_adjacent_iobes_chunks_apart(run):
    report = run("eval", "--conlleval", CONLLEVAL_DIRECTORY / "iobes.txt").out
    assert report.startswith("processed 21 tokens with 9 phrases; found: 10 phrases; correct: 6.")


def test_conlleval_outside_tag_equals_o(run):
    result = run("eval", "--conlleval", "-r", "-o", "Z", stdin=format_rows("Z O N", "O Z V"))
    assert "with 1 phrases; found: 1 phrases; correct: 0.\naccuracy:  66.67%" in result.out
    assert "give --raw" in run("eval", "--conlleval", stdin=format_rows("N V", "N V")).err


def test_document_markers_and_boundaries_are_not_tokens(run_json):
    result = run_json("eval", CONLLEVAL_DIRECTORY / "iob1.txt")
    assert (result["tokens"], result["sentences"], result["scheme"]) == (17, 4, "iob1")
    assert result["spans"] == {"gold": 9, "predicted": 8, "correct": 5}
    assert run_json("eval", stdin="a I-X I-X\n-X- I-X I-X\nb I-X I-X\n")["spans"]["gold"] == 2


def test_strict_mode_ignores_ill_formed_spans(run_json):
    data = format_rows("B-X I-X", "I-X I-X")
    assert run_json("eval", stdin=data)["f1"] == 1
    assert run_json("eval", stdin=data)["ill_formed"] == {"gold": 0, "predicted": 1}
    assert run_json("eval", "--strict", stdin=data)["f1"] == 0
    assert "f1" not in run_json("eval", "--scheme", "none", stdin=data)


@pytest.mark.parametrize(
    ("gold", "predicted", "spans"),
    [
        ("B-X E-X B-X E-X", "B-X I-X I-X E-X", [2, 1, 0]),
        ("B-from-city", "B-to-city", [1, 1, 0]),
        ("O O", "O B-X", [0, 1, 0]),
        ("B-X I-X B-X", "B-X E-X S-X", [2, 2, 2]),
    ],
)
def test_span_counts_follow_the_gold_scheme(run_json, gold, predicted, spans):
    assert list(run_json("eval", stdin=format_rows(gold, predicted))["spans"].values()) == spans


def test_labels_without_a_scheme_get_only_token_scores(run, run_json):
    report = run("eval", stdin=format_rows("NOUN NOUN VERB", "NOUN NOUN VERB")).out
    assert "100.00% of tokens" in report
    assert "span" not in report
    result = run_json("eval", stdin=format_rows("O ZZ", "O O"))
    assert (result["accuracy"], result["labels"]["ZZ"]["recall"]) == (0.5, 0)


def test_invalid_label_is_reported_and_spans_are_still_scored(run):
    result = run("eval", stdin=format_rows("B-X I-X B-Y BY", "B-X I-X B-Y O"))
    assert "line 4: iob2 has no label 'BY'" in result.err
    assert "span F1      100.00%" in result.out


def test_text_report_has_aligned_tables_and_an_overview(run):
    assert run("eval", stdin=format_rows("B-地名 O | B-X", "B-地名 O | O")).out == (
        "span type  precision   recall       F1  gold  predicted\n"
        "X              0.00%    0.00%    0.00%     1          0\n"
        "地名         100.00%  100.00%  100.00%     1          1\n"
        "\n"
        "label   precision   recall       F1  gold  predicted\n"
        "B-X         0.00%    0.00%    0.00%     1          0\n"
        "B-地名    100.00%  100.00%  100.00%     1          1\n"
        "O          50.00%  100.00%   66.67%     1          2\n"
        "\n"
        "gold  mistaken for  tokens\n"
        "B-X   O                  1\n"
        "\n"
        "scored       3 tokens in 2 sentences\n"
        "accuracy     66.67% of tokens, 50.00% of sentences\n"
        "span F1      66.67%, precision 100.00%, recall 50.00%\n"
        "spans        2 gold, 1 predicted, 1 correct (iob2, lenient)\n"
        "span errors  0 wrong type, 0 wrong boundary, 1 missed, 0 spurious\n"
    )


def test_errors_show_whole_spans_in_context(run, run_json):
    data = format_rows("O | O B-X I-X O | O", "O | O B-X O O | B-Y").replace("w5", "\x1b[2J")
    assert run("eval", "--errors", stdin=data).out.splitlines() == [
        r"standard input, line 4: w2 [w3 w4] \x1b[2J  gold: B-X I-X  predicted: B-X O",
        "standard input, line 8: [w7]  gold: O  predicted: B-Y",
    ]
    assert run_json("eval", "--errors", stdin=data)["errors"][0]["words"] == ["w3", "w4"]


@pytest.mark.parametrize(
    "predicted", [format_rows("N V | V"), format_rows("N N | V", "N V | V"), "N\nV\n\nV\n"]
)
def test_gold_option_reads_predictions_from_a_second_file(run_json, tmp_path, predicted):
    (tmp_path / "gold").write_text(format_rows("N N | V"))
    assert run_json("eval", "--gold", "gold", stdin=predicted)["accuracy"] == 2 / 3


def test_conllu_files_are_scored_on_the_label_column(run_json, tmp_path):
    text = "1\ta\t_\tDET\tDT\t_\t2\tdet\t_\t_\n2\tcat\t_\tNOUN\t{}\t_\t0\troot\t_\t_\n\n"
    (tmp_path / "gold").write_text(text.format("NN"))
    assert run_json("eval", "--gold", "gold", stdin=text.format("VB"))["accuracy"] == 1
    scores = run_json("eval", "--gold", "gold", "--label-column", "XPOS", stdin=text.format("VB"))
    assert scores["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ("a N\nc V\n", "input, line 2: has 'c' where gold, line 2 has 'b'"),
        ("a N\n\nb V\n", "input, line 3: a sentence starts here or at gold, line 2"),
        ("N\n", "gold, line 2: continues after the end of standard input, line 1"),
        ("a\nb\n", "input, line 1: holds only the words"),
        ("a N\n", "gold, line 2: continues after the end of standard input, line 1"),
        ("a N\nb V\nc V\n", "input, line 3: continues after the end of gold, line 2"),
        ("a B-X\nb O\n", "labels such as 'B-X' are unlike the gold ones"),
    ],
)
def test_mismatched_files_are_rejected_with_a_location(run, tmp_path, predicted, message):
    (tmp_path / "gold").write_text("a N\nb V\n")
    assert message in run("eval", "--gold", "gold", stdin=predicted, fails=True).err


def test_against_reports_difference_and_significance(run, run_json, tmp_path):
    gold = "N V | " * 20
    (tmp_path / "new").write_text(format_rows(gold, gold))
    (tmp_path / "old").write_text(format_rows(gold, "N N | " * 20))
    comparison = run_json("eval", "new", "--against", "old")["comparison"]
    assert (comparison["difference"], comparison["interval"]) == (0.5, [0.5, 0.5])
    assert comparison["p_value"] < 0.001
    assert "p = 1.0000: not significant" in run("eval", "new", "--against", "new").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-r", "need --conlleval"),
        ("-o out.txt", "-o names a tag"),
        ("--conlleval --json", "cannot go with"),
        ("--gold - -", "only one of the inputs"),
        ("--scheme xyz", "unknown scheme"),
        ("--columns 1", "needs -m or --gold"),
        ("-m a --against-model b", "not a pipe"),
        ("data --html data", "would be overwritten"),
        ("", "has no tokens"),
    ],
)
def test_invalid_options_are_rejected(run, tmp_path, options, message):
    (tmp_path / "data").write_text(format_rows("N", "N"))
    assert message in run("eval", *options.split(), fails=True).err


def test_eval_without_a_model_imports_no_model_code():
    code = "import sys, tagger.cli.eval; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).split()
    assert not {b"tagger.api", b"tagger.model", b"tagger.features", b"scipy"} & set(modules)


def test_invalid_predicted_label_triggers_no_scheme_conversion(run_json):
    result = run_json("eval", stdin=format_rows("B-X O B-X O", "I-X O I-X OO"))
    assert (result["accuracy"], result["f1"]) == (0.25, 1)
