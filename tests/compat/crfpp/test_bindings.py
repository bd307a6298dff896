"""The `CRFPP` module, which replaces the Python bindings of CRF++."""

import itertools
import shutil

import numpy as np
import pytest

import CRFPP

FLAGS = {"default": "", "v1": "-v1", "v2": "-v 3", "n3": "--nbest=3", "n3v2": "-n 3 --verbose 2"}
CASES = [(name, *case) for name in ("plain", "collide", "freq") for case in FLAGS.items()]
LINES = ["The DT", "dog\tNN  more", "ran VBD"]


@pytest.fixture(autouse=True)
def change_to_golden_directory(golden_directory, monkeypatch):
    monkeypatch.chdir(golden_directory)


def parse_lines(flags, lines=LINES):
    tagger = CRFPP.Tagger(flags)
    assert all(map(tagger.add, lines))
    assert tagger.parse() is True
    return tagger


@pytest.mark.parametrize(("name", "variant", "flags"), [*CASES, ("plain", "v1c05", "-v1 -c0.5")])
def test_parse_text_matches_crfpp_output(golden_directory, data_directory, name, variant, flags):
    tagger = CRFPP.Model(f"-m {name}.model {flags}").createTagger()
    text = (data_directory / "test.txt").read_text("utf-8")
    expected = (golden_directory / f"{name}.{variant}.out").read_text("utf-8")
    assert tagger.parse(text) == expected
    assert tagger.parse(text.replace("\n", "\r\n").encode()) == expected


def test_accessors_return_sizes_fields_and_labels():
    tagger = parse_lines("-m plain.model")
    assert (tagger.size(), tagger.xsize(), tagger.dsize()) == (3, 2, 4352)
    assert [tagger.x(1, j) for j in range(3)] == ["dog", "NN", "more"]
    assert [tagger.y2(i) for i in range(3)] == ["B-NP", "I-NP", "B-VP"]
    assert tagger.prob(1) == tagger.prob(1, tagger.result(1)) > 0.5
    assert not tagger.next()  # without -n
    assert tagger.clear()
    assert tagger.empty()
    assert tagger.parse()
    assert tagger.parse("") == ""


@pytest.mark.parametrize("name", ["plain", "collide", "l1"])
def test_probabilities_and_paths_match_enumeration_of_the_costs(name):
    tagger = parse_lines(f"-m {name}.model -n2 -c 0.5")
    labels = range(tagger.ysize())
    scores = {
        path: sum(tagger.emission_cost(i, j) for i, j in enumerate(path))
        + tagger.next_transition_cost(0, path[0], path[1])
        + tagger.prev_transition_cost(2, path[2], path[1])
        for path in itertools.product(labels, repeat=3)
    }
    assert tagger.Z() == pytest.approx(np.logaddexp.reduce(list(scores.values())))
    assert max(tagger.best_cost(2, j) for j in labels) == pytest.approx(max(scores.values()))
    for i, j in itertools.product(range(3), labels):
        total = np.logaddexp.reduce([score for path, score in scores.items() if path[i] == j])
        assert tagger.prob(i, j) == pytest.approx(np.exp(total - tagger.Z()))
        combined = tagger.alpha(i, j) + tagger.beta(i, j) - tagger.emission_cost(i, j)
        assert combined == pytest.approx(total)
    ranked_paths = [tuple(map(tagger.y, range(3))) for _ in iter(tagger.next, False)]
    assert sorted(ranked_paths) == sorted(scores)
    assert [scores[path] for path in ranked_paths] == pytest.approx(sorted(scores.values())[::-1])


def test_parse_applies_penalties_and_settings():
    tagger = parse_lines("-m plain.model")
    other_label = tagger.y(0) + 1
    cost = tagger.emission_cost(0, other_label)
    tagger.set_penalty(0, other_label, 50)
    tagger.set_cost_factor(2)
    tagger.parse()
    assert (tagger.y(0), tagger.emission_cost(0, other_label)) == (other_label, 2 * cost + 50)
    tagger.set_vlevel(1)
    tagger.set_nbest(2)
    assert tagger.parse("a DT") == CRFPP.Tagger("-m plain.model -v1 -n2 -c2").parse("a DT")


def test_add_rejects_a_line_with_too_few_columns():
    tagger = CRFPP.Tagger("-m plain.model")
    assert tagger.add("dog") is False
    assert tagger.empty()
    assert "2 columns" in tagger.what()
    assert tagger.parse("a DT\ndog\n") is None
    with pytest.raises(RuntimeError, match="parse"):
        tagger.y2(0)


@pytest.mark.parametrize("constructor", [CRFPP.Tagger, CRFPP.Model])
@pytest.mark.parametrize(
    "flags",
    ["", "-m", "-m missing", "-m plain.template"]
    + [f"-m plain.model {flag}" for flag in ("-z", "-c0", "-nx", "-n-1")],
)
def test_invalid_flags_and_models_raise_runtime_error(constructor, flags):
    with pytest.raises(RuntimeError, match="cannot open"):
        constructor(flags)


def test_shared_model_works_after_its_file_is_truncated(golden_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(golden_directory / "plain.model", "m")
    model = CRFPP.Model("-m m")
    (tmp_path / "m").write_bytes(b"")
    first, second = model.createTagger(), model.createTagger()
    assert first.parse("dog NN") == "dog\tNN\tB-NP\n\n"
    assert second.empty()
