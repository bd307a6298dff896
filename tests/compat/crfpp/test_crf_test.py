"""`crf_test`, compared with the output of CRF++."""

import random
from pathlib import Path

import pytest

import tagger
from tagger.errors import TaggerError

FLAGS = {"default": "", "v1": "-v1", "v2": "-v2", "n3": "-n 3", "n3v2": "-n 3 -v2"}
CASES = [
    (name, variant, flags)
    for name in ("plain", "collide", "freq", "l1")
    for variant, flags in FLAGS.items()
    if not (name == "l1" and "n3" in variant)
]
CASES += [
    ("mira", "default", ""),
    ("plain", "n3v1", "--nbest=3 --verbose 1"),
    ("plain", "v1c05", "-v 1 -c0.5"),
]


@pytest.mark.parametrize(("name", "variant", "flags"), CASES)
def test_crf_test_matches_crfpp_output(
    run_crf_test, golden_directory, data_directory, name, variant, flags
):
    actual = run_crf_test(
        *flags.split(), "-m", golden_directory / f"{name}.model", data_directory / "test.txt"
    )
    assert actual == (golden_directory / f"{name}.{variant}.out").read_bytes()


@pytest.mark.parametrize("variant", ["n3", "n3v2"])
def test_nbest_differs_from_crfpp_only_in_tied_paths(
    run_crf_test, golden_directory, data_directory, variant
):
    actual = run_crf_test(
        *FLAGS[variant].split(), "-m", golden_directory / "l1.model", data_directory / "test.txt"
    ).split(b"\n\n")
    expected = (golden_directory / f"l1.{variant}.out").read_bytes().split(b"\n\n")
    for index, (actual_block, expected_block) in enumerate(zip(actual, expected, strict=True)):
        assert actual_block.split(b"\n")[0] == expected_block.split(b"\n")[0]
        assert actual_block == expected_block or index // 3 in (2, 5)


@pytest.mark.parametrize("name", ["plain", "collide", "freq"])
def test_text_model_on_large_input_matches_crfpp_output(
    run_crf_test, golden_directory, data_directory, name
):
    """Large batches are expanded in groups, which must not change the order of addition."""
    text = (data_directory / "test.txt").read_bytes().rstrip() + b"\n\n"
    actual = run_crf_test("-v2", "-m", golden_directory / f"{name}.model.txt", stdin=text * 30)
    assert actual == (golden_directory / f"{name}.v2.out").read_bytes() * 30


def test_crf_test_writes_several_inputs_to_one_output_file(
    run_crf_test, golden_directory, data_directory
):
    test_path = data_directory / "test.txt"
    model_path = golden_directory / "plain.model"
    assert run_crf_test(test_path, "-m", model_path, test_path, "-oout") == b""
    assert Path("out").read_bytes() == (golden_directory / "plain.default.out").read_bytes() * 2


@pytest.mark.parametrize("text", [b"", b"\n\n"])
def test_empty_input_gives_empty_output(run_crf_test, golden_directory, text):
    assert run_crf_test("-v2", "-n2", "-m", golden_directory / "plain.model", stdin=text) == b""


def test_every_nonblank_line_is_a_token(run_crf_test, golden_directory):
    text = b"\n#  NN more\r\n -DOCSTART-\tDT \n\xa4\xa2 NN\n\n\n" + b"x" * 9000 + b" NN"
    rows = [
        line.split(b"\t")[:-1]
        for line in run_crf_test("-m", golden_directory / "l1.model", stdin=text).split(b"\n")
    ]
    first_sentence = [[b"#", b"NN", b"more"], [b"-DOCSTART-", b"DT"], [b"\xa4\xa2", b"NN"]]
    assert rows == [*first_sentence, [], [b"x" * 9000, b"NN"], [], []]


def test_line_with_too_few_columns_is_an_error(run_crf_test, golden_directory):
    with pytest.raises(TaggerError, match="line 2: 2 columns expected"):
        run_crf_test("-m", golden_directory / "plain.model", stdin=b"a DT\nb\n")


@pytest.mark.parametrize("flags", ["-x", "-v test.txt", "-c 0", "-c nan", "-n 99999", "missing"])
def test_errors_exit_with_status_255(run_process, golden_directory, flags):
    result = run_process("crf_test", "-m", golden_directory / "plain.model", *flags.split())
    assert (result.returncode, result.stdout) == (255, b"")
    assert b"rror: " in result.stderr
    assert b"Traceback" not in result.stderr


@pytest.mark.parametrize("suffix", ["", ".txt"])
def test_truncated_model_is_rejected(run_crf_test, golden_directory, suffix):
    model_bytes = (golden_directory / f"plain.model{suffix}").read_bytes()
    for size in (20, 50, 1000, len(model_bytes) - 40):
        Path("m").write_bytes(model_bytes[:size])
        with pytest.raises(TaggerError, match="truncated"):
            run_crf_test("-m", "m")


def test_loaded_model_is_unaffected_by_rewriting_its_file(golden_directory, tmp_path):
    path = tmp_path / "m"
    sentence = [("The", "DT"), ("dog", "NN"), ("ran", "VBD")]
    path.write_bytes((golden_directory / "plain.model").read_bytes())
    loaded = tagger.load(path)
    expected = loaded.marginals(sentence)
    for content in (
        bytes(path.stat().st_size),
        (golden_directory / "mira.model").read_bytes(),
        b"",
    ):
        path.write_bytes(content)
        assert loaded.marginals(sentence) == expected


def test_corrupted_model_raises_only_tagger_error(run_crf_test, golden_directory, data_directory):
    rng = random.Random(0)
    model_bytes = (golden_directory / "collide.model").read_bytes()
    error_count = 0
    for trial in range(60):
        corrupted = bytearray(model_bytes)
        for _ in range(20 if trial % 2 else 1):
            corrupted[rng.randrange(len(model_bytes) if trial % 2 else 200)] = rng.randrange(256)
        Path(f"m{trial}").write_bytes(corrupted)
        try:
            assert run_crf_test("-m", f"m{trial}", data_directory / "test.txt").count(b"\n\n") == 6
        except TaggerError:
            error_count += 1
    assert error_count
