"""Tests of `tagger.distill`: the student, the unlabeled input, the teacher and the report."""

import json
from collections import Counter
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from oracles import samples

import tagger
from tagger.encoder.encoder import Encoder, EncoderSpec
from tagger.model.storage import to_model_bytes
from tagger.training.distillation import labeling
from tagger.training.distillation.checkpoint import Checkpoint

TEMPLATE = tagger.parse_template(
    "#: max-iter = 10\n#: l2 = 0.3\n#: margin = 2\n#: hide-rare-strings = yes\n"
    "U\nUw:%x[0,0]\nUp:%x[-1,0]\nUs:%x[0,0|shape]\nB"
)
GOLD = tagger.Dataset(*samples.generate_ner_corpus(0, 40))
DEV = tagger.Dataset(*samples.generate_ner_corpus(1, 150))
OTHER = tagger.Dataset(*samples.generate_ner_corpus(2, 500))
UNLABELED, _ = samples.generate_ner_corpus(3, 250)


@cache
def train_teacher(dataset=OTHER):
    return tagger.train(dataset, template=TEMPLATE)


def run_distill(gold=GOLD, **kwargs):
    defaults = {"unlabelled": UNLABELED, "teacher": train_teacher(), "template": TEMPLATE}
    return tagger.distill(gold, **defaults | kwargs)


def rename_labels(dataset, rename):
    return tagger.Dataset(dataset.sentences, [list(map(rename, row)) for row in dataset.labels])


@pytest.fixture(scope="module")
def dev_result():
    return run_distill(dev=DEV)


def test_report_on_dev_has_the_scores_of_the_returned_models(dev_result):
    student, teacher, report = dev_result
    baseline = tagger.train(GOLD, template=TEMPLATE, dev=DEV)
    assert report.gold_only.scores.f1 == baseline.evaluate(DEV).f1
    assert report.teacher.scores.f1 == teacher.evaluate(DEV).f1
    assert report.student.scores.f1 == student.evaluate(DEV).f1
    assert report.student.scores.f1 > report.gold_only.scores.f1 + 0.05
    summary = json.loads(json.dumps(report.to_json()))
    assert summary["held_out"]["sentences"] == len(DEV)
    assert all(summary[key]["words_per_second"] > 0 for key in ("gold_only", "teacher", "student"))


def test_student_is_trained_on_all_gold_and_teacher_labels():
    student = run_distill(margin=0).student  # no calibration split, which differs from `train`'s
    labeled = tagger.Dataset(UNLABELED, train_teacher().tag_many(UNLABELED))
    expected = tagger.train(GOLD + labeled, template=TEMPLATE, margin=0)
    assert student.training["sentences"] == len(GOLD) + len(UNLABELED)
    assert student.tag_many(DEV) == expected.tag_many(DEV)


@pytest.mark.parametrize(
    ("options", "optimizer"), [({"epochs": 1}, "adagrad"), ({"l1": 0.1, "max_iter": 9}, "lbfgs")]
)
def test_options_override_the_student_defaults_of_a_preset(options, optimizer):
    arguments = {"unlabelled": UNLABELED[:5], "template": "ner", "dev": DEV[:5]} | options
    saved_options = run_distill(GOLD[:8], **arguments).student.training["options"]
    assert saved_options.items() >= {"optimiser": optimizer, "l2": 0.2, **options}.items()


def test_student_is_calibrated_only_on_gold_labels(dev_result):
    assert dev_result.student.model.layer.calibration.is_fitted
    assert not run_distill().student.model.layer.calibration.is_fitted  # GOLD is too small


def test_repeated_sentences_and_input_labels_have_no_effect(dev_result, monkeypatch):
    labeled_counts = []
    tag_chunk = labeling._tag_chunk

    def count_sentences(models, corpus, sentences, threads):
        if models[0] is train_teacher().model:
            labeled_counts.append(sentences.stop - sentences.start)
        return tag_chunk(models, corpus, sentences, threads)

    monkeypatch.setattr(labeling, "_tag_chunk", count_sentences)
    retokenized = [[words[0][:2], words[0][2:], *words[1:]] for words in DEV.sentences]
    sentences = GOLD.sentences + UNLABELED + retokenized + UNLABELED[:9]
    mislabeled = tagger.Dataset(sentences, [["B-X"] * len(words) for words in sentences])
    messages = []
    result = run_distill(unlabelled=mislabeled, dev=DEV, notify=messages.append)
    assert to_model_bytes(result.student.model) == to_model_bytes(dev_result.student.model)
    assert sum(labeled_counts) == len(UNLABELED)
    assert "skipped 190 that repeat gold or dev data, and 9 duplicates" in "\n".join(messages)


def test_texts_are_tokenized_as_by_the_student(dev_result):
    texts = list(map(" ".join, UNLABELED))
    result = run_distill(unlabelled=iter(texts), dev=DEV)
    assert result.student.tag_many(DEV) == dev_result.student.tag_many(DEV)


def test_word_of_one_unlabeled_record_is_redacted():
    records = ["Then Qzxwv left. So Qzxwv won.", "Then Vwxzq left.", "So Vwxzq won."]
    texts = [*map(" ".join, UNLABELED[:20]), *records]
    content = to_model_bytes(run_distill(unlabelled=texts).student.model)
    assert b"Vwxzq" in content
    assert b"Qzxwv" not in content


def test_teacher_of_the_gold_data_is_refitted_for_scoring():
    teacher = train_teacher(GOLD)
    result = run_distill(teacher=teacher)
    scores = result.report.teacher.scores
    assert len(scores.lengths) == pytest.approx(len(GOLD) / 5, abs=2)
    # The teacher has the student's template, so a refitted one equals the gold-only model.
    assert scores.f1 == result.report.gold_only.scores.f1 < teacher.evaluate(GOLD).f1
    assert result.teacher.model is teacher.model


@pytest.mark.parametrize("dev", [None, OTHER[:30]], ids=["gold", "dev"])
def test_teacher_is_not_scored_on_its_training_sentences(dev):
    gold = GOLD if dev else OTHER[:30]
    report = run_distill(gold, dev=dev).report
    assert report.teacher.scores is None
    assert any("student's score may be optimistic" in note for note in report.notes)


def test_teacher_of_some_gold_data_is_scored_on_the_remainder():
    report = run_distill(GOLD + OTHER[:60]).report
    corpus = report.teacher.scores.corpus
    sentences = corpus.split_by_sentence(corpus.columns[0].to_list())
    assert sentences
    assert all(words in GOLD.sentences for words in sentences)
    assert report.student.scores.tokens == report.teacher.scores.tokens


def test_dev_sentences_that_repeat_gold_are_not_scored():
    assert len(run_distill(dev=DEV[:12] + GOLD).report.student.scores.lengths) == 12


def test_partly_labeled_sentences_are_not_scored():
    partial = tagger.Dataset(DEV.sentences[:20], [["?", *row[1:]] for row in DEV.labels[:20]])
    result = run_distill(GOLD + partial, unknown_label="?")
    assert "?" not in result.report.student.scores.by_label
    assert "?" not in result.student.labels


@pytest.mark.parametrize(
    "rename",
    [lambda label: label.replace("-", "_"), lambda label: label[2:] or "O"],
    ids=["separator", "io"],
)
def test_teacher_labels_are_converted_to_the_gold_scheme(rename, dev_result):
    teacher = tagger.train(rename_labels(OTHER, rename), template=TEMPLATE)
    result = run_distill(teacher=teacher, dev=DEV)
    assert result.student.labels == dev_result.student.labels
    for name in ("teacher", "student"):
        expected = getattr(dev_result.report, name).scores.f1
        assert getattr(result.report, name).scores.f1 == pytest.approx(expected, abs=0.1)


def test_teacher_with_other_labels_is_rejected():
    with pytest.raises(tagger.TaggerError, match="teacher lacks the gold label.* 'GPE'"):
        run_distill(rename_labels(GOLD, lambda label: label.replace("LOC", "GPE")))
    with pytest.raises(tagger.TaggerError, match="gold data lacks the teacher's label.* 'LOC'"):
        run_distill(rename_labels(GOLD, lambda label: "O" if "LOC" in label else label))


def test_rare_label_that_the_teacher_lacks_is_a_warning():
    gold = GOLD + tagger.Dataset([["Monday"]], [["B-DAY"]])
    with pytest.warns(UserWarning, match="teacher lacks the gold label.* 'DAY'"):
        assert "B-DAY" in run_distill(gold).student.labels


def test_unlabeled_text_needs_only_the_columns_that_are_read():
    sentences = [[(word, word[:1]) for word in words] for words in GOLD.sentences]
    gold = tagger.Dataset(sentences, GOLD.labels)
    assert run_distill(gold).report.labelled_sentences == len(UNLABELED)
    with pytest.raises(tagger.TaggerError, match=r"1 column\(s\), but .* reads 2"):
        run_distill(gold, template=tagger.parse_template("U0:%x[0,0]\nU1:%x[0,1]"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"teacher": None}, "give --teacher MODEL, or --encoder"),
        ({"encoder": "name"}, "leave out --encoder"),
        ({"template": tagger.parse_template("U0:%h[0,0]")}, "student has no encoder"),
        ({"save_teacher": "teacher.model"}, "leave out --save-teacher"),
        ({"unlabelled": []}, "has no tokens"),
        ({"unlabelled": GOLD}, "only repeats gold"),
        ({"dev": GOLD}, "every held-out sentence repeats"),
        ({"gold": GOLD[:9]}, "9 distinct sentences, too few"),
        ({"l2": -1}, "--l2 must be"),
    ],
)
def test_invalid_argument_is_rejected(arguments, message):
    with pytest.raises(tagger.TaggerError, match=message):
        run_distill(**arguments, notify=lambda message: None)


def test_missing_file_is_not_taken_for_a_text():
    with pytest.raises(FileNotFoundError):
        run_distill(unlabelled=["missing.txt"])


def raise_during_labeling(progress):
    if progress.stage == "labelling" and progress.completed:
        raise KeyboardInterrupt


def run_and_record_stages(**kwargs):
    """Return the result of `distill`, and the first event of each stage."""
    events = {}
    result = run_distill(on_progress=lambda event: events.setdefault(event.stage, event), **kwargs)
    return result, events


@pytest.fixture
def interrupted_arguments(tmp_path):
    """The arguments of a run that was interrupted after its first chunk of labels."""
    arguments = {"teacher": train_teacher(GOLD), "output": tmp_path / "student.model"}
    with pytest.raises(KeyboardInterrupt):
        run_distill(on_progress=raise_during_labeling, **arguments)
    return arguments


def test_interrupted_run_resumes_from_private_files(interrupted_arguments, tmp_path):
    (directory,) = tmp_path.iterdir()
    assert directory.stat().st_mode & 0o777 == 0o700
    assert [path.stat().st_mode & 0o777 for path in directory.iterdir()] == [0o600, 0o600]
    _, events = run_and_record_stages(**interrupted_arguments)
    assert events["labelling"].completed >= 500
    assert "training the teacher for scoring" not in events
    (output,) = tmp_path.iterdir()
    expected = run_distill(teacher=train_teacher(GOLD)).student
    assert output.read_bytes() == to_model_bytes(expected.model)


@pytest.mark.parametrize("change", ["teacher", "text", "damage"])
def test_stale_labels_are_not_reused(change, interrupted_arguments, tmp_path):
    if change == "teacher":
        interrupted_arguments["teacher"] = tagger.train(GOLD, template=TEMPLATE, l2=0.5)
    elif change == "text":
        interrupted_arguments["unlabelled"] = [["Other", *UNLABELED[0][1:]], *UNLABELED[1:]]
    else:
        for path in tmp_path.glob("*/*"):
            path.write_bytes(path.read_bytes()[:-100])
    _, events = run_and_record_stages(**interrupted_arguments)
    assert events["labelling"].completed == 0
    assert [path.name for path in tmp_path.iterdir()] == ["student.model"]


class CountingEncoder(Encoder):
    """Encodes a word as its first four bytes, and counts how often it encodes each sentence."""

    def __init__(self):
        super().__init__(EncoderSpec("bytes", None, "0", (1,), 4))
        self.sentence_counts = Counter()
        self._network = SimpleNamespace(precision="int8", encode=self.encode_words)

    def encode_words(self, corpus, thread_count, advance):
        words = corpus.columns[0].to_list()
        self.sentence_counts.update(map(tuple, corpus.split_by_sentence(words)))
        return np.array([list(word.ljust(4).encode()[:4]) for word in words], np.int8) - 100


def test_encoder_teacher_resumes_and_encodes_each_unlabeled_sentence_once(tmp_path):
    encoder = CountingEncoder()
    sentences = UNLABELED[:80]
    arguments = {"gold": GOLD[:15], "unlabelled": sentences, "teacher": None}
    arguments |= {"output": tmp_path / "student.model", "save_teacher": tmp_path / "teacher.model"}
    with pytest.raises(KeyboardInterrupt):
        run_distill(encoder=encoder, on_progress=raise_during_labeling, **arguments)
    assert tagger.load(tmp_path / "teacher.model").training["sentences"] == 15
    result, events = run_and_record_stages(encoder=encoder, **arguments)
    assert events["labelling"].completed >= 500
    assert not any("teacher" in stage for stage in events)
    assert {encoder.sentence_counts[tuple(words)] for words in sentences} == {1}
    assert result.report.teacher.scores.f1 < result.teacher.evaluate(GOLD[:15]).f1
    assert result.student.template.encoder is None


def test_labels_do_not_depend_on_chunking(monkeypatch):
    template = tagger.parse_template("Uw:%x[0,0|shape]\nUe:%x[0,0|earlier:-1]\nB")
    document_ids = [index // 50 for index in range(len(OTHER))]
    dataset = tagger.Dataset(OTHER.sentences, OTHER.labels, documents=document_ids)
    teacher = tagger.train(dataset, template=template, max_iter=5)
    monkeypatch.setattr(labeling, "_CHUNK_TOKEN_RANGE", (300, 300))
    corpus = dataset.corpus
    label_ids = labeling.run_teachers([teacher.model], corpus, Checkpoint(), 1, lambda event: None)
    assert label_ids[0].tolist() == teacher.model.layer.decode(corpus).labels.ids.tolist()
