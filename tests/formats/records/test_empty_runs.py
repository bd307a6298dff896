"""Detecting improbably long runs of records without spans."""

import random

import numpy as np
import pytest
from support.exports import make_doccano_records, read_records, to_jsonl, to_prodigy

import tagger
from tagger.errors import TaggerError
from tagger.formats.records.empty_runs import find_improbable_runs

EMPTY_RECORD = {"text": "Nobody has labelled this text.", "label": []}


@pytest.mark.parametrize("index", [0, 3, 6])
def test_run_of_empty_records_is_located(write, index):
    records = make_doccano_records()
    records[index:index] = [EMPTY_RECORD] * 18
    path = write(to_jsonl(*records))
    expected = rf"line {index + 1},.* 18 consecutive.*line {index + 18},.*records keep\|skip"
    with pytest.raises(TaggerError, match=expected):
        read_records(path)
    assert len(read_records(path, empty_records="skip")) == 6
    assert len(read_records(path, empty_records="keep")) == 24
    assert len(read_records(path, predictions=True)) == 24
    with pytest.raises(TaggerError, match=f"text {index + 1}: 18 consecutive"):
        tagger.train(records)
    with pytest.raises(TaggerError, match="give 'keep' or 'skip'"):
        read_records(path, empty_records="drop")


def test_whole_file_of_empty_records_is_located(write):
    paths = [write(to_jsonl(*make_doccano_records())), write(to_jsonl(*[EMPTY_RECORD] * 30))]
    with pytest.raises(TaggerError, match=r"file1\.txt, line 1,.* 30 consecutive"):
        read_records(paths)
    assert len(read_records(paths[::-1], empty_records="skip")) == 6


def test_accepted_empty_records_form_no_run(write):
    records = list(map(to_prodigy, make_doccano_records() + [EMPTY_RECORD] * 30))
    assert len(read_records(write(to_jsonl(*records)))) == 36
    assert len(tagger.Dataset(records)) == 36


def test_commands_apply_the_empty_records_option(run, write):
    path = write(to_jsonl(*make_doccano_records(), *[EMPTY_RECORD] * 18))
    assert "18 consecutive" in run("train", path, "-m", "a.model", fails=True).err
    assert "18 consecutive" in run("check", path).out
    assert "left out 18" in run("train", path, "-m", "a.model", "--empty-records", "skip").err
    assert "18 consecutive" in run("eval", "-m", "a.model", path, fails=True).err
    predictions = run("tag", "-m", "a.model", path).out
    assert len(predictions.splitlines()) == 24
    run("eval", "--gold", write(to_jsonl(*make_doccano_records())), path)


@pytest.mark.parametrize("seed", range(10))
def test_natural_clusters_pass_and_inserted_runs_are_detected(seed):
    rng = random.Random(seed)
    document_rates = [rng.choice([0.2, 0.5, 0.8, 1.0]) for _ in range(150)]
    mask = [rng.random() < rate for rate in document_rates for _ in range(rng.randint(3, 25))]

    def find_runs(is_empty):
        return find_improbable_runs(np.array(is_empty), np.zeros(len(is_empty), bool))

    assert find_runs(mask) == []
    runs = find_runs([*[True] * 900, False, *mask, False, *[True] * 600])
    assert [len(run) for run in runs] == [900, 600]
