"""`Encoder`: its caches, its progress, and the error without the extra."""

import stat
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from support.commands import run_in_forked_process
from support.encoders import compute_stub_states, create_stub_encoder

import tagger
from tagger.corpus.from_lists import build_corpus
from tagger.encoder import encoder as encoder_module
from tagger.progress import set_progress_display

SAMPLE_PATH = Path(__file__).parents[2] / "data" / "test.txt"
SENTENCES = [["a", "b"], ["a b"], ["c"], ["a", "b"], ["\udc80", "東京", "a"], ["c"]]
CORPUS = build_corpus(SENTENCES)
DISTINCT_COUNT = 4


def assert_correct_states(states):
    np.testing.assert_array_equal(states[:-1], np.vstack(list(map(compute_stub_states, SENTENCES))))
    assert not states[-1].any()


@pytest.mark.parametrize("is_large", [False, True])
def test_encode_computes_each_distinct_sentence_once(is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(encoder_module, "_CHUNK_TOKENS", 2)
        monkeypatch.setattr(encoder_module, "_MAX_RESIDENT_BYTES", 0)
    encoder, network = create_stub_encoder()
    assert_correct_states(encoder.encode(CORPUS))
    assert len(network.sentences) == DISTINCT_COUNT


def test_cache_states_lasts_until_its_outermost_context_ends():
    encoder, network = create_stub_encoder()
    with encoder.cache_states():
        with encoder.cache_states():
            encoder.encode(CORPUS)
        assert_correct_states(encoder.encode(CORPUS))
    assert len(network.sentences) == DISTINCT_COUNT
    encoder.encode(CORPUS)
    assert len(network.sentences) == 2 * DISTINCT_COUNT


def test_cache_directory_is_private_and_specific_to_the_weights(tmp_path):
    directory = tmp_path / "cache"
    encoded_counts = []
    for checksum in ("first", "first", "second"):
        encoder, network = create_stub_encoder(directory, checksum)
        assert_correct_states(encoder.encode(CORPUS))
        encoded_counts.append(len(network.sentences))
    assert encoded_counts == [DISTINCT_COUNT, 0, DISTINCT_COUNT]
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (directory, *directory.iterdir())]
    assert modes == [0o700, 0o600]


def test_damaged_cache_is_an_error(tmp_path):
    (tmp_path / "encoder-states.sqlite").write_text("not a database" * 20)
    encoder, _ = create_stub_encoder(tmp_path)
    with pytest.raises(tagger.TaggerError, match="give --encoder-cache a new directory"):
        encoder.encode(CORPUS)


def test_encode_reports_progress_in_uncached_words():
    totals, counts = [], []

    def display_progress(stage, unit, total):
        totals.append(total)
        return nullcontext(counts.append)

    encoder, _ = create_stub_encoder()
    with set_progress_display(display_progress):
        encoder.encode(CORPUS)
    assert totals == [sum(counts)] == [7]


def test_commands_without_the_extra_give_one_error(tmp_path):
    encoder, _ = create_stub_encoder()
    tagger.train(SAMPLE_PATH, encoder=encoder, epochs=1).save(tmp_path / "m")

    def run_without_torch(*arguments):
        setup_code = "import sys; sys.modules['torch'] = None"
        return run_in_forked_process(list(map(str, arguments)), b"", tmp_path, "main", setup_code)

    for arguments in (["train", "-m", "new", "--encoder", "a/b"], ["tag", "-m", "m"]):
        result = run_without_torch(*arguments, SAMPLE_PATH)
        assert result.returncode == 1
        (line,) = result.stderr.decode().splitlines()
        assert line.endswith("pip install torch transformers")
    assert b"stub/encoder at revision fff" in run_without_torch("inspect", "m").stdout
