"""Tests that the manual's examples run and that its links resolve."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE_PAGES = ["README.md", "docs/tutorial.md", "docs/labelling.md", "docs/distillation.md"]
# Blocks marked `bash` are not run, because they install packages or need other files.
CODE_BLOCK_PATTERN = re.compile(r"(?s)```(sh|python)\n(.*?)```")
# A line without shell syntax. The `run` fixture runs it without starting an interpreter.
PLAIN_COMMAND_PATTERN = re.compile(r"(?m)^tagger ([-\w ./=,]+)$")
RELATIVE_LINK_PATTERN = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")


def run_code(language, code, directory):
    """Run `code`, in `sh` or `python`, in a new process, and return its standard output."""
    if language == "python":
        command = [sys.executable, "-c", code]
    else:
        tagger_function = f'tagger() {{ "{sys.executable}" -m tagger "$@"; }}\n'
        command = ["bash", "-eo", "pipefail", "-c", tagger_function + code]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, encoding="utf-8"
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", EXAMPLE_PAGES)
def test_code_blocks_run_successfully(page, run, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    output = ""
    for language, code in CODE_BLOCK_PATTERN.findall((ROOT / page).read_text("utf-8")):
        # The parts alternate: other code, then the arguments of a plain command.
        parts = PLAIN_COMMAND_PATTERN.split(code) if language == "sh" else [code]
        for index, part in enumerate(parts):
            if index % 2:
                output += run(*part.split()).out
            else:
                output += run_code(language, part, tmp_path)
    assert "B-LOC" in output
    assert "F1" in output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in RELATIVE_LINK_PATTERN.findall(page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in list_anchors(target)


def test_shell_completion_lists_commands_and_options(run):
    def list_completions(command_line):
        environment = {
            "_TAGGER_COMPLETE": "bash_complete",
            "COMP_WORDS": command_line,
            "COMP_CWORD": str(command_line.count(" ")),
        }
        return run(env=environment).out.split()

    assert list_completions("tagger t") == ["plain,train", "plain,tag", "plain,template"]
    assert list_completions("tagger tag --nb") == ["plain,--nbest"]
