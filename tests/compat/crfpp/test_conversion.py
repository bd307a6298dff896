"""Conversion between native and CRF++ models."""

import pickle
from pathlib import Path

import pytest

import tagger
from tagger.compat.crfpp.conversion import convert_to_crfpp
from tagger.compat.crfpp.serialization import save_crfpp
from tagger.errors import TaggerError
from tagger.features.templates.template import parse_template
from tagger.messages import capture_messages


def parse_labels(output):
    return [line.split()[-1] for line in output.splitlines() if line]


@pytest.mark.parametrize("name", ["collide", "l1"])
def test_conversion_round_trip_preserves_output(
    run, run_crf_test, golden_directory, data_directory, name
):
    expected = (golden_directory / f"{name}.default.out").read_bytes()
    model_path = golden_directory / f"{name}.model"
    test_path = data_directory / "test.txt"
    assert run("tag", "-m", model_path, test_path).stdout == expected
    run("convert", model_path, "native")
    assert run("tag", "-m", "native", test_path).stdout == expected
    assert run("convert", "native", "back").err == ""
    actual = run_crf_test("-v2", "-m", "back", test_path)
    assert actual == (golden_directory / f"{name}.v2.out").read_bytes()


def test_binary_model_converts_to_text(run, run_crf_test, golden_directory, data_directory):
    run("convert", golden_directory / "freq.model", "text", "--to", "crfpp-text")
    headers = [
        path.read_bytes().rsplit(b"\n\n", 1)[0]
        for path in (Path("text"), golden_directory / "freq.model.txt")
    ]
    assert headers[0] == headers[1]
    actual = run_crf_test("-v1", "-m", "text", data_directory / "test.txt")
    assert actual == (golden_directory / "freq.v1.out").read_bytes()


def test_crfpp_model_loads_saves_and_pickles_in_python(tmp_path, golden_directory, data_directory):
    trained = tagger.load(golden_directory / "plain.model.txt")
    test = tagger.read(data_directory / "test.txt")
    trained.save(tmp_path / "native")
    expected = parse_labels((golden_directory / "plain.default.out").read_text("utf-8"))
    unpickled = pickle.loads(pickle.dumps(tagger.load(golden_directory / "plain.model")))
    for candidate in (trained, unpickled, tagger.load(tmp_path / "native")):
        assert sum(candidate.tag_many(test), []) == expected


def test_eval_scores_spans_of_a_crfpp_model(run_json, golden_directory, data_directory):
    model_path = golden_directory / "freq.model"
    test_path = data_directory / "test.txt"
    direct = run_json("eval", "-m", model_path, test_path)
    piped = run_json("eval", golden_directory / "freq.default.out")
    from_python = tagger.load(model_path).evaluate(test_path).to_json()
    assert 0 < direct["f1"] == piped["f1"] == from_python["f1"]


def test_warm_start_accepts_a_crfpp_model(golden_directory, data_directory):
    trained = tagger.train(
        data_directory / "train.txt",
        init=golden_directory / "collide.model",
        l2=0.25,
        max_iter=1,
        dense_count=1,
    )
    assert trained.training["objective"] == pytest.approx(14.7307, abs=1e-2)


def test_token_index_column_stays_column_0(run_crf_learn, run):
    Path("template").write_text("U%x[0,1]")
    Path("train").write_text("1 a x A\n2 b x B\n3 a x A\n4 b x B\n")
    run_crf_learn("template", "train", "model")
    assert parse_labels(run("tag", "-m", "model", "train").out) == list("ABAB")
    assert parse_labels(run("tag", "-m", "model", stdin="1 b x\n\nz a x\n").out) == list("BA")


def test_non_utf8_model_requires_recoding_outside_crf_test(run_crf_learn, run_crf_test, run):
    Path("template").write_text("U%x[0,0]")
    Path("train").write_bytes("京都 A\nへ B\n".encode("euc-jp"))
    run_crf_learn("template", "train", "model")
    expected = "京都\tA\tA\nへ\tB\tB\n\n".encode("euc-jp")
    assert run_crf_test("-m", "model", "train") == expected
    for arguments in (
        ["tag", "-m", "model", "--encoding", "euc-jp", "train"],
        ["convert", "model", "new"],
    ):
        assert "convert --encoding" in run(*arguments, fails=True).err
    result = run("convert", "--encoding", "ascii", "model", "new", fails=True)
    assert "not valid ascii" in result.err
    run("convert", "--encoding", "euc-jp", "model", "new")
    assert run("tag", "-m", "new", "--encoding", "euc-jp", "train").stdout == expected


def test_exported_model_gives_the_same_output_in_crf_test(run, run_crf_test, data_directory):
    Path("template").write_text("B\nU0:%x[0,0]\nU1:%x[+1, 1]/%x[0,0]\nB1:%x[0,0]\n")
    flags = "--scheme", "none", "--columns", "1,0"
    run("train", data_directory / "train.txt", "-m", "native", "-t", "template", *flags)
    assert run("convert", "native", "converted").err == ""
    native = run("tag", "-m", "native", "--marginals", data_directory / "test.txt").out.splitlines()
    converted = (
        run_crf_test("-v1", "-m", "converted", data_directory / "test.txt").decode().splitlines()
    )
    native, converted = (
        [row.replace("/", "\t").split("\t") for row in lines if "\t" in row]
        for lines in (native, converted)
    )
    assert [row[:-1] for row in native] == [row[:-1] for row in converted]
    assert [float(row[-1]) for row in native] == pytest.approx(
        [float(row[-1]) for row in converted], abs=1e-5
    )


def train_small_model(template="U%x[0,0]\nB", label="B-X", **options):
    return tagger.train([["1", "2"]], [[label, "O"]], template=parse_template(template), **options)


@pytest.mark.parametrize(
    ("reason", "options"),
    [
        ("filters", {"template": "U%x[0,0|lower]"}),
        ("feature values", {"template": "U%v[0,0]"}),
        ("rows past", {"template": "U%x[9,0]"}),
        ("bioes labels inside", {"scheme": "bioes"}),
        ("start and the end", {"algorithm": "hmm"}),
        ("MEMM", {"algorithm": "memm"}),
        ("labels with spaces", {"label": "B-X Y"}),
    ],
)
def test_export_rejects_features_that_crfpp_lacks(reason, options):
    with pytest.raises(TaggerError, match=reason):
        convert_to_crfpp(train_small_model(**options).model, "model")


def test_export_warns_about_the_dropped_scheme():
    trained = train_small_model(margin=1)
    with capture_messages() as warnings:
        convert_to_crfpp(trained.model, "model")
    assert len(warnings) == 1
    assert "scheme iob2" in warnings[0]


def test_export_preserves_calibration(tmp_path):
    trained = train_small_model(margin=3, scheme="none")
    save_crfpp(convert_to_crfpp(trained.model, "model"), tmp_path / "exported")
    native = trained.marginals(["a", "b"])
    converted = tagger.load(tmp_path / "exported").marginals(["a", "b"])
    assert trained.temperature > 1
    assert converted[0] == pytest.approx(native[0], abs=1e-5)
