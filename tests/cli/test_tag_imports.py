"""Tests of the modules that `tagger tag` imports at start-up."""

import subprocess
import sys
from pathlib import Path

import tagger


def test_tag_modules_do_not_import_learned_word_splitting():
    code = "import sys, tagger.cli.tag, tagger.model.storage; print(*sys.modules)"
    root_directory = Path(tagger.__file__).parents[1]
    output = subprocess.check_output([sys.executable, "-c", code], cwd=root_directory, text=True)
    module_names = set(output.split())
    assert "tagger.tokenization.multiwords" in module_names
    assert not module_names & {"tagger.tokenization.word_scripts", "tagger.labels.edit_scripts"}
