"""`tagger cv`."""

from pathlib import Path

TRAIN_PATH = Path(__file__).parents[2] / "data/train.txt"


def test_cv_saves_the_model_that_train_gives_with_the_best_options(run, run_json, tmp_path):
    data = TRAIN_PATH.read_bytes()
    fixed_options = ["--max-iter", 8, "--margin", 0]
    command = ["cv", "--folds", 2, "--grid", "l2=1e4,0.1", "--grid", "min-count=2", *fixed_options]
    report = run_json(*command, "-m", "best", stdin=data)
    assert report["best"] == {"l2": 0.1, "min_count": 2}
    token_counts = [sum(fold["tokens"] for fold in trial["folds"]) for trial in report["trials"]]
    assert token_counts == [2341, 2341]

    run("train", "-m", "expected", "--l2", 0.1, "--min-count", 2, *fixed_options, stdin=data)
    assert (tmp_path / "best").read_bytes() == (tmp_path / "expected").read_bytes()

    output = run(*command, stdin=data).out
    assert f"{100 * report['trials'][1]['f1']:.2f}" in output
    assert "best: l2=0.1 min-count=2" in output


def test_cv_rejects_an_invalid_grid_fold_count_or_model_path(run, tmp_path):
    data = "red A\n\nfox B\n"
    (tmp_path / "data").write_text(data)
    assert "write it as l2=" in run("cv", "data", "--grid", "l2", fails=True).err
    assert "5 folds of 2 sentence" in run("cv", "data", fails=True).err
    run("cv", "data", "--folds", 2, "-m", "data", fails=True)
    assert (tmp_path / "data").read_text() == data
