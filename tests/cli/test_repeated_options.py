"""A single-valued option accepts only one value."""

import pytest

DATA = "Anna B-PER\nflew O\n\n"


@pytest.mark.parametrize(
    ("command_line", "option"),
    [
        ("tag -m a.model -m b.model", "--model"),
        ("tag -ma.model --model=b.model", "--model"),
        ("tag -m a.model --header --no-header", "--no-header"),
        ("train -m a.model --l2 1 - --l2 2", "--l2"),
        ("convert - - --to jsonl --to conllu", "--to"),
    ],
)
def test_conflicting_values_are_a_usage_error(run, command_line, option):
    result = run(*command_line.split(), stdin=DATA, fails=True)
    assert result.returncode == 2
    assert f"{option} takes one value" in result.err


def test_equal_values_are_accepted(run):
    assert "tokens" in run("convert", "-", "-", "--to", "jsonl", "--to=jsonl", stdin=DATA).out


def test_repeatable_option_accepts_different_values(run):
    result = run("tag", "-m", "missing", "--least-sure=1", "--skip=a", "--skip=b", fails=True)
    assert result.returncode == 1
    assert "missing" in result.err
