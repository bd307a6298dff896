"""Tests of `tagger distill`: its inputs, its report, and the protection of other files."""

import json

import pytest
from oracles import samples

import tagger

TEMPLATE = "#: max-iter = 8\n#: l2 = 0.3\nU\nUw:%x[0,0]\nUs:%x[0,0|shape]\nB\n"
GOLD = tagger.Dataset(*samples.generate_ner_corpus(0, 30))
SENTENCES = [[*words, "."] for words in samples.generate_ner_corpus(1, 30)[0]]
TEXTS = [" ".join(words[:-1]) + "." for words in SENTENCES]
COMMAND = ["distill", "gold.txt", "-t", "word.template", "--teacher", "teacher.model"]


@pytest.fixture(scope="module")
def teacher():
    return tagger.train(GOLD, template=tagger.parse_template(TEMPLATE))


@pytest.fixture(autouse=True)
def input_files(tmp_path, teacher):
    GOLD.write(tmp_path / "gold.txt")
    teacher.save(tmp_path / "teacher.model")
    (tmp_path / "word.template").write_text(TEMPLATE)
    (tmp_path / "raw.txt").write_text("\n".join(TEXTS[:10]))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_text_records_and_tokens_are_recognized(run_json, tmp_path):
    records = [json.dumps({"text": text, "label": [[0, 2, "X"]]}) for text in TEXTS[10:20]]
    (tmp_path / "records.jsonl").write_text("\n".join(records))
    tokens = "\n\n".join(map("\n".join, SENTENCES[20:]))
    inputs = ["--unlabelled", "raw.txt", "--unlabelled", "records.jsonl", "--unlabelled", "-"]
    summary = run_json(*COMMAND, *inputs, "-m", "student.model", stdin=tokens)
    assert summary["labelled"] == {"sentences": 30, "words": sum(map(len, SENTENCES))}
    assert tagger.load(tmp_path / "student.model").training["sentences"] == 60
    assert not (tmp_path / "student.model.checkpoint").exists()


def test_report_has_scores_speeds_and_sample_size(run):
    arguments = ["--unlabelled", "-", "--text", "-m", "student.model"]
    lines = run(*COMMAND, *arguments, stdin="\n".join(TEXTS)).out.splitlines()
    assert lines[0].startswith("held out: a part of the gold data; ")
    assert lines[2].split() == ["model", "F1", "95%", "interval", "words/s"]
    assert [line.split()[0] for line in lines[3:6]] == ["gold", "teacher", "student"]
    assert "The sample is small" in lines[-1]


def test_gold_records_are_scored_from_their_text(run_json, tmp_path):
    GOLD.write(tmp_path / "gold.jsonl", "doccano")
    arguments = ["distill", "gold.jsonl", *COMMAND[2:], "--unlabelled", "raw.txt"]
    summary = run_json(*arguments, "-m", "student.model")
    assert summary["held_out"]["spans"] > 0
    assert summary["teacher"]["score"] is not None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "teacher.model"], "is also an input"),
        (["-m", "raw.txt"], "is also an input"),
        (["-m", "missing/student.model"], "does not exist"),
        (["-m", "notes"], "is not your checkpoint"),
        (["-m", "notes", "--dev", "notes.checkpoint/dev.txt"], "is reserved"),
        (["-m", "student.model", "--unlabelled", "missing"], "missing: No such file"),
        (["-m", "student.model", "--unlabelled", "-", "--dev", "-"], "only once"),
        (["-m", "student.model", "--encoder", "name"], "leave out --encoder"),
        (["-m", "student.model", "--save-teacher", "copy.model"], "leave out --save-teacher"),
    ],
)
def test_invalid_argument_changes_no_file(arguments, message, run, tmp_path):
    (tmp_path / "notes.checkpoint").mkdir()
    GOLD.write(tmp_path / "notes.checkpoint/dev.txt")
    expected = read_files(tmp_path)
    result = run(*COMMAND, "--unlabelled", "raw.txt", *arguments, fails=True)
    assert message in result.err
    assert "training the" not in result.err
    assert read_files(tmp_path) == expected


def test_missing_column_error_has_working_advice(run, tmp_path):
    sentences = [[(word, word[:1]) for word in words] for words in GOLD.sentences]
    tagger.Dataset(sentences, GOLD.labels).write(tmp_path / "gold.txt")
    (tmp_path / "word.template").write_text(f"#: optional-columns = yes\n{TEMPLATE}Ut:%x[0,1]")
    arguments = [*COMMAND, "--unlabelled", "raw.txt", "-m", "student.model"]
    result = run(*arguments, fails=True)
    assert "--columns 0" in result.err
    assert "labelling" not in result.err
    assert not (tmp_path / "student.model.checkpoint").exists()
    run(*arguments, "--columns", "0")


def write_two_label_columns(path):
    lines = (path.parent / "gold.txt").read_text().splitlines()
    path.write_text("\n".join(f"{line}\t{len(line) % 2}" if line else "" for line in lines))


def test_several_label_columns_are_rejected(tmp_path, teacher):
    write_two_label_columns(tmp_path / "layers.txt")
    reading = tagger.ReadOptions(label_column="1,2")
    with pytest.raises(tagger.TaggerError, match="distill needs one label column"):
        tagger.distill(tmp_path / "layers.txt", unlabelled=TEXTS, teacher=teacher, reading=reading)


def test_layered_teacher_is_rejected(run, tmp_path):
    write_two_label_columns(tmp_path / "layers.txt")
    run("train", "layers.txt", "-t", "word.template", "--label-column", "1,2", "-m", "layers.model")
    with pytest.raises(tagger.TaggerError, match="--teacher must have one layer"):
        tagger.distill(GOLD, unlabelled=TEXTS, teacher=tmp_path / "layers.model")


def test_overlapping_gold_spans_are_reported(run, tmp_path):
    GOLD.write(tmp_path / "gold.jsonl", "doccano")
    records = list(map(json.loads, (tmp_path / "gold.jsonl").read_text().splitlines()))
    record = next(record for record in records if record["label"])
    record["label"].append([0, len(record["text"]), record["label"][0][2]])
    (tmp_path / "gold.jsonl").write_text("\n".join(map(json.dumps, records)))
    result = run("distill", "gold.jsonl", *COMMAND[2:], "--unlabelled", "raw.txt", "-m", "s.model")
    assert "overlap others and do not fit in one layer" in result.err


def test_teacher_with_lexicon_is_not_retrained_without_it(run, run_json, tmp_path):
    rows = [f"Anna\tN\nsees\tV\nitem{index}\tN\n" for index in range(20)]
    (tmp_path / "tags.txt").write_text("\n".join(rows))
    (tmp_path / "lexicon.tsv").write_text("FORM\tTAG\nAnna\tN\nsees\tV\n")
    run("train", "tags.txt", "-t", "word.template", "--lexicon", "lexicon.tsv", "-m", "tags.model")
    arguments = ["-t", "word.template", "--teacher", "tags.model", "--unlabelled", "raw.txt"]
    summary = run_json("distill", "tags.txt", *arguments, "-m", "student.model")
    assert summary["teacher"]["score"] is None
