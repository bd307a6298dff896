"""`tagger check`."""

VALID_DATA = "Ann B-PER\nLee I-PER\nran O\n\n" * 10


def parse_summary(output):
    """Return {first word: remainder} for the unindented lines of `output`."""
    return dict(line.split(None, 1) for line in output.splitlines() if line[:1].isalpha())


def test_check_summarizes_the_corpus(run):
    assert parse_summary(run("check", stdin="-DOCSTART- O\n\n" + VALID_DATA).out) == {
        "format": "columns",
        "documents": "1",
        "sentences": "10 (the longest has 3 tokens)",
        "tokens": "30",
        "columns": "0 word, 1 label",
        "labels": "3: B-PER 10, I-PER 10, O 10",
        "scheme": "iob2",
        "spans": "10: PER 10",
        "problems": "none found",
    }


def test_check_lists_problems_with_line_numbers(run, tmp_path):
    (tmp_path / "d.txt").write_text(VALID_DATA + "a O\nb I-PER\n\nc B-PRE\nd o\ne B-LOC\nf X\n")
    problems = run("check", "d.txt").out.split("problems")[1].splitlines()
    assert list(map(str.strip, problems)) == [
        "4",
        "d.txt, line 44: the label 'B-PRE', seen once, is close to 'B-PER'",
        "d.txt, line 45: the label 'o', seen once, is close to 'O'",
        "d.txt, line 47: the label 'X' does not fit the scheme iob2",
        "d.txt, line 42: ill-formed in iob2: I-PER after O, with nothing after it",
    ]


def test_check_reports_a_corpus_without_entities(run):
    assert "there are no entities" in run("check", stdin="red O\nfox O\n").out


def test_check_uses_the_scheme_option_and_truncates_the_problem_list(run):
    output = run("check", "--scheme", "bioes", stdin=VALID_DATA * 2).out
    assert parse_summary(output)["problems"] == "20"
    assert "and 10 more" in output


def test_check_estimates_the_memory_of_a_template(run, tmp_path):
    (tmp_path / "t").write_text("U7:%x[0,0]\nB\n")
    output = run("check", "-t", "t", stdin=VALID_DATA).out
    assert "U7:%x[0,0]" in output
    assert "memory" in output
