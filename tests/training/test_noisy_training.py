"""Training with noisy labels: accuracy, input variants, leaks and the command line."""

import json
import random

import pytest
from oracles import samples
from support.training_data import WINDOW_TEMPLATE

import tagger
from tagger.corpus.corpus import RecordCorpus
from tagger.training.extraction import LocalDataSource
from tagger.training.job import plan_job
from tagger.training.noisy import correction
from tagger.training.noisy.assessment import Assessment
from tagger.training.noisy.label_mapping import map_labels
from tagger.training.noisy.overlap import find_distinct_sentences, mark_overlapping
from tagger.training.noisy.preparation import NoisyInput, prepare_noisy_corpus
from tagger.training.pipeline import TrainingInterrupted

TEMPLATE_TEXT = "#: max-iter = 8\n#: hide-rare-strings = yes\nU\nUw:%x[0,0]\nUp:%x[-1,0]\nB\n"
TEMPLATE = tagger.parse_template(TEMPLATE_TEXT + "Us:%x[0,0|shape]")
GOLD = samples.generate_ner_corpus(0, 40, noise=0)
CLEAN = samples.generate_ner_corpus(1, 300, noise=0)
SMALL_CLEAN = samples.generate_ner_corpus(1, 80, noise=0)
TEST = tagger.Dataset(*samples.generate_ner_corpus(2, 300, noise=0))


def delete_spans(data, probability):
    rng = random.Random(0)
    labels = []
    for sentence_labels in data[1]:
        labels.append([])
        for label in sentence_labels:
            if not label.startswith("I-"):
                is_deleted = rng.random() < probability
            labels[-1].append("O" if is_deleted else label)
    return data[0], labels


def rename_labels(data, old, new):
    return data[0], [[label.replace(old, new) for label in labels] for labels in data[1]]


def train_with_messages(gold=GOLD, **options):
    messages = []
    model = tagger.train(*gold, notify=messages.append, **{"template": TEMPLATE, **options})
    return model, "\n".join(messages)


def compute_f1(gold=GOLD, **options):
    return train_with_messages(gold, **options)[0].evaluate(TEST).f1


def build_corpus(*texts):
    sentences = [text.split() for text in texts]
    return tagger.Dataset(sentences, [["O"] * len(words) for words in sentences]).corpus


def prepare_corpus(gold, noisy, template=WINDOW_TEMPLATE):
    job = plan_job(LocalDataSource(gold.corpus), template, {})
    inputs = [NoisyInput("noisy", noisy.corpus)]
    return prepare_noisy_corpus(inputs, job, gold.corpus, None, None)


@pytest.fixture(scope="module")
def concatenation_f1():
    return compute_f1((GOLD[0] + CLEAN[0], GOLD[1] + CLEAN[1]))


def test_train_with_missing_spans_beats_gold_alone_and_concatenation():
    noisy = delete_spans(CLEAN, 0.5)
    baseline = max(compute_f1(), compute_f1((GOLD[0] + noisy[0], GOLD[1] + noisy[1])))
    assert compute_f1(noisy=noisy) > baseline + 0.03


def test_train_with_clean_labels_matches_concatenation(concatenation_f1):
    assert compute_f1(noisy=CLEAN) > concatenation_f1 - 0.02


def test_train_learns_the_gold_name_of_a_noisy_type(concatenation_f1):
    model, messages = train_with_messages(noisy=rename_labels(CLEAN, "PER", "PERSON"))
    assert "the gold data has no PERSON" in messages
    assert "B-PERSON" not in model.labels
    assert model.evaluate(TEST).f1 > concatenation_f1 - 0.06


def test_train_ignores_random_labels():
    gold = GOLD[0], [["C" if word.istitle() else "L" for word in words] for words in GOLD[0]]
    noisy = CLEAN[0], samples.generate_labels(0, CLEAN[0], ["C", "L"])
    model, messages = train_with_messages(gold, noisy=noisy)
    assert "warning: the noisy labels do not help" in messages
    assert model.training["sentences"] == len(GOLD[0])


def test_train_ignores_noisy_copies_of_gold_and_dev_sentences():
    dev = samples.generate_ner_corpus(3, 20)
    copies = rename_labels((GOLD[0] + dev[0], GOLD[1] + dev[1]), "PER", "LOC")
    expected, _ = train_with_messages(noisy=SMALL_CLEAN, dev=dev)
    model, messages = train_with_messages(
        noisy=(copies[0] + SMALL_CLEAN[0], copies[1] + SMALL_CLEAN[1]), dev=dev
    )
    assert "ignoring 60 sentences" in messages
    assert model.training == expected.training


def test_train_withholds_the_calibration_split_from_the_corrector(monkeypatch):
    sentence_counts = []
    fit_layer = correction.fit_auxiliary_layer

    def record_size(job, corpus, *arguments):
        sentence_counts.append(len(corpus.lengths))
        return fit_layer(job, corpus, *arguments)

    monkeypatch.setattr(correction, "fit_auxiliary_layer", record_size)
    gold = samples.generate_ner_corpus(0, 100, noise=0)
    model, _ = train_with_messages(gold, noisy=SMALL_CLEAN, margin=5)
    assert model.model.layer.calibration.is_fitted
    assert sentence_counts == [pytest.approx(90, abs=3)]


def test_train_keeps_rare_noisy_labels_of_a_large_tag_set():
    words = [f"w{index}" for index in range(70)]
    gold = [words[start : start + 7] for start in range(0, 70, 7)]
    rng = random.Random(0)
    noisy = [rng.sample(words, 7) for _ in range(60)] + [["rare", "w1"]]
    model, messages = train_with_messages(
        (gold, gold), noisy=(noisy, noisy), template=tagger.parse_template("U:%x[0,0]")
    )
    assert "keeping rare labels that only the noisy data has: rare" in messages
    assert model.tag(["rare"]) == ["rare"]


@pytest.mark.parametrize("algorithm", ["perceptron", "hmm"])
def test_train_supports_algorithms_without_calibration(algorithm):
    template = tagger.parse_template("#: max-iter = 5\nU:%x[0,0]\nB")
    model, _ = train_with_messages(noisy=SMALL_CLEAN, template=template, algorithm=algorithm)
    assert model.training["algorithm"] == algorithm
    assert model.training["sentences"] == 120


def test_train_with_an_initial_model_of_the_gold_data_uses_the_noisy_labels():
    initial_model, _ = train_with_messages()
    assert compute_f1(noisy=CLEAN, init=initial_model) > initial_model.evaluate(TEST).f1 + 0.05


@pytest.mark.parametrize("stage", ["noisy labels", None])
def test_train_interruption_has_a_model_only_in_the_final_fit(stage):
    def interrupt(progress):
        if progress.stage == stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as interruption:
        train_with_messages(noisy=SMALL_CLEAN, on_progress=interrupt)
    assert isinstance(interruption.value, TrainingInterrupted) == (stage is None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noisy": delete_spans(CLEAN, 1)}, "every token has the label 'O'"),
        ({"noisy": ([["a", "b"]], [["DET", "NOUN"]])}, "do not mark spans"),
        ({"noisy": CLEAN, "scheduler": "tcp://127.0.0.1:1"}, "omit --scheduler"),
    ],
)
def test_train_rejects_unusable_noisy_data(options, message):
    with pytest.raises(tagger.TaggerError, match=message):
        train_with_messages(**options)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ((0.7, 0.9, 0.9), (True, True)),
        ((0.7, 0.5, 0.8), (True, False)),
        ((0.7, 0.5, 0.7), (False, False)),
        ((0.1, 0.0, 0.1), (False, False)),
    ],
)
def test_assessment_decides_usefulness_and_trust(scores, expected):
    assessment = Assessment("F1", *scores)
    assert (assessment.is_useful, assessment.is_trusted) == expected


@pytest.mark.parametrize(
    "labels",
    [
        "I-PER I-PER O I-LOC O",
        "B-per E-per O S-loc O",
        "b_PER i_PER o b_LOC o",
        "PER PER O LOC O",
        "B-PER i-per o B-LOC O",
        "B-PER I-PER ? B-LOC O",
    ],
)
def test_map_labels_normalizes_scheme_dialect_and_case(labels):
    encoder = plan_job(LocalDataSource(TEST.corpus), TEMPLATE, {}).label_encoder
    corpus = tagger.Dataset([list("abcde")] * 3, [labels.split()] * 3).corpus
    mapped = map_labels(corpus, encoder, "?", "noisy")
    assert mapped.to_list() == ["B-PER", "E-PER", "O", "S-LOC", "O"] * 3


def test_mark_overlapping_ignores_tokenization_and_sentence_boundaries():
    first = "The committee did n't approve the new budget ."
    second = "Its members will meet again in Oslo next week ."
    other = build_corpus(first, f"Later . {second} They said so .", "Yes .")
    corpus = build_corpus(
        "the committee didn't approve the new budget.", f"So . {first}", second, "Yes . No", "YES."
    )
    assert mark_overlapping(corpus, other).tolist() == [True, True, True, False, True]


def test_find_distinct_sentences_keeps_first_occurrences():
    assert find_distinct_sentences(build_corpus("a b", "c", "A b", "ab", "d")).tolist() == [0, 1, 4]


def test_prepare_noisy_corpus_tokenizes_like_gold_records():
    gold = tagger.Dataset(["Ann left."], [[(0, 3, "PER")]])
    assert isinstance(gold.corpus, RecordCorpus)
    noisy = tagger.Dataset([["Hi,", "Bo", "Li", "(again)"]], [["O", "B-PER", "I-PER", "O"]])
    corpus = prepare_corpus(gold, noisy)
    assert corpus.columns[0].to_list() == ["Hi", ",", "Bo", "Li", "(", "again", ")"]
    assert corpus.labels.to_list() == ["O", "O", "B-PER", "E-PER", "O", "O", "O"]


@pytest.mark.parametrize(
    "tokens", [["runs", "Ann"], [("runs", "x", "V"), ("Ann", "y", "N")]], ids=["missing", "moved"]
)
def test_prepare_noisy_corpus_aligns_input_columns(tokens):
    gold = tagger.Dataset([[("Ann", "N"), ("runs", "V")]] * 5, [["B-PER", "O"]] * 5)
    noisy = tagger.Dataset([tokens], [["O", "B-PER"]])
    corpus = prepare_corpus(gold, noisy, tagger.parse_template("U:%x[0,1]"))
    assert [column.to_list() for column in corpus.columns] == [["runs", "Ann"], ["V", "N"]]


@pytest.fixture
def noisy_files(tmp_path):
    """Write gold data with an extra column, and noisy data as plain columns and as records."""
    rows = [list(zip(words, labels, strict=True)) for words, labels in tagger.Dataset(*GOLD)]
    extra_labels = [["X"] * len(words) for words in GOLD[0]]
    (tmp_path / "gold").write_text(samples.format_columns(rows, extra_labels))
    tagger.Dataset(*CLEAN)[:100].write(tmp_path / "noisy.txt")
    tagger.Dataset(*CLEAN)[100:200].write(tmp_path / "noisy.jsonl")
    record = {"text": "Call Zzyzxuniq now", "spans": [{"start": 5, "end": 14, "label": "per"}]}
    (tmp_path / "records.jsonl").write_text(json.dumps(record))
    (tmp_path / "template").write_text(TEMPLATE_TEXT)
    noisy_options = [f"--noisy={name}" for name in ("noisy.txt", "noisy.jsonl", "records.jsonl")]
    return "gold", "-t", "template", "--label-column", "1", "--columns", "0", *noisy_options


def test_train_command_reads_other_layouts_and_hides_rare_strings(run, noisy_files, tmp_path):
    result = run("train", *noisy_files, "-m", "model", "--log", "log")
    assert "records.jsonl: reading per as PER" in result.err
    record = tagger.load(tmp_path / "model").training
    assert record["sentences"] == 241
    assert record["gold_tokens"] == sum(map(len, GOLD[0]))
    feature_names = tagger.load(tmp_path / "model").model.layer.featurizer.indexes.unary.text
    assert b"Uw:" in feature_names.tobytes()
    assert b"Zzyzxuniq" not in feature_names.tobytes()
    entries = map(json.loads, (tmp_path / "log").read_text().splitlines())
    stages = list(dict.fromkeys(entry.get("stage") for entry in entries))
    assert stages == ["noisy labels", "assessment", "correction", None]


def test_cv_command_scores_gold_sentences_only(run_json, noisy_files, tmp_path):
    (trial,) = run_json("cv", *noisy_files, "--folds", 2, "-m", "model")["trials"]
    (gold_only_trial,) = run_json("cv", *noisy_files[:-3], "--folds", 2)["trials"]
    assert trial["tokens"] == gold_only_trial["tokens"]
    assert trial["f1"] > gold_only_trial["f1"] + 0.1
    assert tagger.load(tmp_path / "model").training["sentences"] == 241


@pytest.mark.parametrize("command", ["train", "cv"])
def test_commands_do_not_overwrite_a_noisy_file(run, noisy_files, tmp_path, command):
    expected = (tmp_path / "noisy.txt").read_bytes()
    run(command, *noisy_files, "-m", "noisy.txt", fails=True)
    assert (tmp_path / "noisy.txt").read_bytes() == expected
