"""`tagger template`."""

from pathlib import Path

import pytest

from tagger.features.templates.template import PRESETS

TEMPLATE_DIRECTORY = Path(__file__).parents[2] / "templates"


@pytest.mark.parametrize("name", ["ner", "char"])
def test_template_prints_a_preset_verbatim(run, name):
    assert run("template", name).stdout == (TEMPLATE_DIRECTORY / f"{name}.template").read_bytes()


def test_template_lists_the_presets(run):
    assert [line.split()[0] for line in run("template").out.splitlines()] == list(PRESETS)


def test_template_suggests_a_preset_for_an_unknown_name(run):
    assert "'ner'" in run("template", "nre", fails=True).err
