"""The options that `tagger train` and `tagger cv` derive from their declaration."""

import re

import pytest

from tagger.optimizers.options import OPTION_SPECS
from tagger.training.options import format_flag


def parse_help_sections(help_text):
    """Return the text of each section by its heading."""
    return dict(re.findall(r"^(\w[^\n]*):\n((?:  .*\n)+)", help_text, re.MULTILINE))


@pytest.mark.parametrize("command", ["train", "cv"])
def test_help_lists_each_option_under_its_heading(run, command):
    sections = parse_help_sections(run(command, "--help").out)
    for name, spec in OPTION_SPECS.items():
        assert re.search(f"^  (-a, )?{format_flag(name)} ", sections[spec.group], re.MULTILINE)
    assert "--template" in sections["Features"]
    assert sections["Input format"].startswith("  --")
    assert "--label-column" in sections["Input format"]
    assert "--help" in sections["Help"]


def test_help_shows_the_defaults_of_each_learner(run):
    help_text = " ".join(run("train", "--help").out.split())
    assert "[default: 1; ssvm 10]" in help_text
    assert "[default: 1000; perceptron, mira 10; ssvm 20]" in help_text
