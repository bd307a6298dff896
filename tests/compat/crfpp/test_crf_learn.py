"""`crf_learn`, compared with the models and logs of CRF++."""

import re
from pathlib import Path

import numpy as np
import pytest

from tagger.compat.crfpp.serialization import decode_binary
from tagger.errors import TaggerError
from tagger.messages import suppress_messages

RUNS = {
    "plain": ("plain", ""),
    "collide": ("collide", "-c 4"),
    "freq": ("freq", "--freq=2"),
    "l1": ("plain", "-a crf-l1"),
}
TEMPLATE = b"U0:%x[0,0]\nB\n"
DATA = b"red A\nfox B\n\nowl B\nred A\n"


def read_text_model(path):
    header, weights = Path(path).read_bytes().rsplit(b"\n\n", 1)
    return header, np.array(weights.split(), float)


def parse_log_values(log, name):
    return [float(match) for match in re.findall(rb"\b%s=(\S+)" % name.encode(), log)]


@pytest.fixture
def train_model(run_crf_learn):
    def run_training(*flags, template=TEMPLATE, text=DATA):
        Path("template").write_bytes(template)
        Path("train").write_bytes(text)
        return run_crf_learn("-t", "template", "train", "model", *flags)

    return run_training


@pytest.mark.parametrize("name", RUNS)
def test_crf_learn_matches_crfpp_model_and_log(
    run_crf_learn, golden_directory, data_directory, name
):
    template, flags = RUNS[name]
    files = golden_directory / f"{template}.template", data_directory / "train.txt", "model"
    log = run_crf_learn("-p", 1, "-t", "-e", "0.0000001", *flags.split(), *files)
    expected_log = (golden_directory / f"{name}.learn.log").read_bytes()
    header, weights = read_text_model("model.txt")
    expected_header, expected = read_text_model(golden_directory / f"{name}.model.txt")
    assert header == expected_header
    assert parse_log_values(log, "obj")[-1] == pytest.approx(
        parse_log_values(expected_log, "obj")[-1], abs=1e-3
    )
    if name != "l1":
        assert weights == pytest.approx(expected, abs=1e-3)
        for field in ("terr", "serr", "act"):
            assert parse_log_values(log, field)[-1] == parse_log_values(expected_log, field)[-1]

    def get_deterministic_lines(text):
        return re.sub(rb"Done!\d+\.\d\d s|iter=[1-9].*\n", b"", text).split(b"\n")[2:]

    assert get_deterministic_lines(log) == get_deterministic_lines(expected_log)
    run_crf_learn("-C", "model.txt", "again")
    assert Path("again").read_bytes() == Path("model").read_bytes()


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n"])
def test_convert_matches_crfpp_bytes(run_crf_learn, golden_directory, name, line_ending):
    Path("text").write_bytes(
        (golden_directory / f"{name}.model.txt").read_bytes().replace(b"\n", line_ending)
    )
    assert run_crf_learn("-C", "text", "model") == b""
    assert Path("model").read_bytes() == (golden_directory / f"{name}.model").read_bytes()


def test_convert_accepts_unusual_text_model_syntax(run_crf_learn, run_crf_test):
    Path("text").write_bytes(
        b"version: 100\ncost-factor: 1\nmaxid: 4\nxsize: 1\n\nY\nX\n\nU a%x[,00]\r\nU%x[-1,\n\n"
        b"2 U aw\r\n0 Uw\n\n0x1p2\n0\n-1e0\n.5\n"
    )
    run_crf_learn("-C", "text", "model")
    assert run_crf_test("-m", "model", stdin=b"w\nw\nz\n") == b"w\tX\nw\tY\nz\tY\n\n"


def test_l1_reaches_the_minimum_when_cost_is_not_1(run_crf_learn, golden_directory, data_directory):
    log = run_crf_learn(
        "-aCRF-L1",
        "-c4",
        "-e1e-7",
        golden_directory / "plain.template",
        data_directory / "train.txt",
        "m",
    )
    assert parse_log_values(log, "obj")[-1] == pytest.approx(36.6, abs=0.1)


def test_training_stops_at_the_first_converged_iteration(
    run_crf_learn, golden_directory, data_directory
):
    log = run_crf_learn(
        "-e", 0.01, golden_directory / "plain.template", data_directory / "train.txt", "m"
    )
    diffs = parse_log_values(log, "diff")
    is_converged = [
        max(diffs[:count][-3:]) < 0.01 and np.mean(diffs[:count][-10:]) < 0.005
        for count in range(1, len(diffs) + 1)
    ]
    assert is_converged.index(True) == len(diffs) - 1


@pytest.mark.parametrize("max_iterations", [0, 1, 3])
def test_saved_weights_match_the_last_logged_objective(train_model, run_crf_test, max_iterations):
    objectives = parse_log_values(train_model("-m", max_iterations), "obj")
    assert len(objectives) == max_iterations
    weights = read_text_model("model.txt")[1]
    nbest_output = run_crf_test("-n4", "-m", "model", "train")
    gold = re.findall(rb"# \d (\S+)\n\w+\t(.)\t\2\n\w+\t(.)\t\3\n", nbest_output)
    objective = weights @ weights / 2 - sum(np.log(float(match[0])) for match in gold)
    assert objective == pytest.approx([4 * np.log(2), *objectives][-1], abs=1e-4)


def test_mira_matches_crfpp_log_and_weights(run_crf_learn, golden_directory, data_directory):
    log = run_crf_learn(
        "-a", "MIRA", golden_directory / "plain.template", data_directory / "train.txt", "m"
    )
    expected_log = (golden_directory / "mira.learn.log").read_bytes()
    assert re.findall(b"iter=.*", log) == re.findall(b"iter=.*", expected_log)
    actual, expected = (
        decode_binary(path.read_bytes(), "").rows
        for path in (Path("m"), golden_directory / "mira.model")
    )
    assert actual == pytest.approx(expected, abs=1e-7)


def train_reference_mira(sentences, cost, passes):
    """Run MIRA for the template U0:%x[0,0], where tokens are independent. Labels are 0, 1, 2."""
    weights = np.zeros((6, 3))
    budgets = [cost] * len(sentences)
    for _ in range(passes):
        for index, (words, gold) in enumerate(sentences):
            predicted = weights[words].argmax(axis=1)
            change = np.zeros_like(weights)
            np.add.at(change, (words, gold), 1)
            np.add.at(change, (words, predicted), -1)
            if change.any():
                violation = max(0, (predicted != gold).sum() + (weights * change).sum())
                step = min(budgets[index], violation / (change**2).sum())
                budgets[index] -= step
                weights += step * change
    return weights


@pytest.mark.parametrize("cost", [0.125, 64])
def test_mira_matches_the_reference_implementation(train_model, cost):
    rng = np.random.default_rng(0)
    sentences = []
    for size in rng.choice([1, 2], 40):
        words = rng.permutation(6)[:size] if size == 1 else rng.integers(6, size=1).repeat(2)
        sentences.append((words, (words + (rng.random() < 0.2)) % 3))
    text = "\n".join("".join(map("{} {}\n".format, *sentence)) for sentence in sentences)
    log = train_model("-aMIRA", "-m3", "-c", cost, template=b"U0:%x[0,0]", text=text.encode())
    header, weights = read_text_model("model.txt")
    ids = np.array(re.findall(rb"(\d+) U0:", header), int)
    expected = train_reference_mira(sentences, cost, 3)
    assert weights[ids[:, None] + np.arange(3)] == pytest.approx(expected)
    assert parse_log_values(log, "obj")[-1] == pytest.approx((expected**2).sum(), abs=1e-5)


def test_mira_shrinks_the_active_set_and_ends_without_errors(
    run_crf_learn, run_crf_test, golden_directory, data_directory
):
    log = run_crf_learn(
        "-a",
        "MIRA",
        "-H",
        1,
        golden_directory / "plain.template",
        data_directory / "train.txt",
        "m",
    )
    assert re.search(rb"\niter=0 terr=\S+ serr=\S+ act=30 uact=0 obj=\S+ kkt=\S+\n", log)
    assert min(parse_log_values(log, "act")) < 30 == parse_log_values(log, "act")[-1]
    assert parse_log_values(log, "kkt")[-2:] == [0, 0]
    rows = [
        line.split()
        for line in run_crf_test("-m", "m", data_directory / "train.txt").splitlines()
        if line
    ]
    assert all(row[-1] == row[-2] for row in rows)


def test_unknown_template_lines_are_skipped_with_a_warning(train_model, run_process):
    train_model()
    expected_model = Path("model").read_bytes()
    Path("template").write_bytes(b"u0:%x[0,0]\n# note\n" + TEMPLATE + b"\n// 100% \x1b[2J\xff")
    result = run_process("crf_learn", "template", "train", "again")
    assert result.returncode == 0
    assert Path("again").read_bytes() == expected_model
    assert re.findall(rb"template, line (\d): skipped", result.stderr) == [b"1", b"6"]
    assert b"\x1b" not in result.stderr


def test_bom_crlf_and_indentation_do_not_change_the_model(train_model):
    train_model()
    expected_model = Path("model").read_bytes()
    train_model(
        template=b"\xef\xbb\xbf  U0:%x[0,0]\r\n \r\n# note\r\nB",
        text=b"\xef\xbb\xbf" + DATA.replace(b"\n", b"\r\n").replace(b"fox", b" fox"),
    )
    assert Path("model").read_bytes() == expected_model


@pytest.mark.parametrize(
    ("flags", "template", "text"),
    [
        ("-e 1e-15", TEMPLATE, DATA),
        ("", TEMPLATE, b"red A\nfox A\n"),
        ("-f 9", TEMPLATE, DATA),
        ("-f 9 -a MIRA", TEMPLATE, DATA),
        ("-a CRF-L1 -c 1e6", TEMPLATE, DATA),
        ("-a CRF-L1 -c 1e-6", TEMPLATE, DATA),
        ("", b"B", b"red A\nfox B\n"),
        ("", b"U", b"red A\n\nfox B\n"),
        ("", b"U%x[0,0]\nB%x[0,0]", b"red A\n\nfox B\n"),
    ],
)
def test_degenerate_problems_produce_a_model(train_model, run_crf_test, flags, template, text):
    with suppress_messages():
        train_model(*flags.split(), template=template, text=text)
    for model in ("model", "model.txt"):
        assert run_crf_test("-m", model, stdin=b"red\nfox\n").startswith(b"red\tA\nfox\t")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("U0:%x[0,0]".encode("utf-16"), "UTF-16"),
        (b"U0:%x[0,1]", "the label"),
        (b"U0:%x[9,0]", "limit"),
        (b"U0:%x[0,0|lower]", "tagger train"),
        (b"U0:100%", "macro"),
    ],
)
def test_invalid_template_is_rejected_with_its_line_number(train_model, line, reason):
    with pytest.raises(TaggerError, match=f"template, line 2: .*{reason}"):
        train_model(template=b"B\n" + line)
    assert not Path("model").exists()


@pytest.mark.parametrize(
    "arguments", ["", "no/model", "train", "model -c 0", "model -f x", "model -z"]
)
def test_invalid_arguments_fail_before_training(run_process, tmp_path, arguments):
    (tmp_path / "template").write_bytes(TEMPLATE)
    (tmp_path / "train").write_bytes(DATA)
    result = run_process("crf_learn", "template", "train", *arguments.split())
    assert (result.returncode, result.stdout) == (255, b"")
    assert b"rror: " in result.stderr
    assert b"Traceback" not in result.stderr


def test_version_starts_with_the_crfpp_line(run_crf_learn, run_crf_test):
    assert run_crf_learn("-v") == run_crf_test("--version")
    assert run_crf_learn("-v").startswith(b"CRF++ of 0.59\n")
