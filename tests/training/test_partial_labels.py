"""Training with `unknown_label`, which marks tokens or spans as unlabelled."""

import pytest
from support.training_data import (
    NER_TRAIN,
    TWO_COLUMN_TEMPLATE,
    WORD_TEMPLATE,
    compute_f1,
    generate_noisy_corpus,
    train_default_model,
)

import tagger

SENTENCES, LABELS = NER_TRAIN
LABELED_RECORDS = [("met Anna Berg today", [(4, 13, "PER")]), ("saw Bo now", [(4, 6, "PER")])]
PARTIAL_RECORDS = [("met Anna Berg again", [(4, 13, "?")]), ("saw old friends now", [(4, 15, "?")])]
RECORDS = LABELED_RECORDS + PARTIAL_RECORDS


def mask_labels(is_known):
    """Return `LABELS` with "?" wherever `is_known(word, label)` is false."""
    return [
        [label if is_known(word, label) else "?" for word, label in zip(words, row, strict=True)]
        for words, row in zip(SENTENCES, LABELS, strict=True)
    ]


ENTITY_LABELS = mask_labels(lambda word, label: label != "O")


def test_sentences_without_known_labels_do_not_change_the_objective():
    sentences, labels = generate_noisy_corpus(0, 30)
    unknown_labels = [["?"] * len(sentence) for sentence in sentences]
    options = {"template": TWO_COLUMN_TEMPLATE, "dense_count": 1, "tolerance": 0}
    expected = tagger.train(sentences, labels, **options)
    actual = tagger.train(sentences * 2, labels + unknown_labels, unknown_label="?", **options)
    assert actual.labels == expected.labels
    assert actual.training["objective"] == pytest.approx(expected.training["objective"], rel=1e-4)


@pytest.mark.parametrize("template", [WORD_TEMPLATE, "ner"])
def test_spans_are_learned_if_every_sentence_has_an_unknown_label(template):
    words = ["to", "New", "York", "now"]
    labels = ["O", "B-LOC", "I-LOC", "O"]
    partial_labels = [[*labels[:index], "?", *labels[index + 1 :]] for index in range(4)]
    model = tagger.train([words] * 40, partial_labels * 10, template=template, unknown_label="?")
    assert model.scheme == "iob2"
    assert sorted(model.labels) == ["B-LOC", "I-LOC", "O"]
    assert model.tag(words) == labels


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (ENTITY_LABELS, "no token is labelled O"),
        (mask_labels(lambda word, label: word.istitle()), "common words such as"),
        ([[label[-3:] for label in row] for row in ENTITY_LABELS], "common words"),
    ],
)
def test_train_rejects_data_with_only_entities_labeled(labels, message):
    with pytest.raises(tagger.TaggerError, match=f"{message}.*label some sentences in full"):
        tagger.train(SENTENCES, labels, unknown_label="?")


def test_labeled_entities_and_some_fully_labeled_sentences_give_an_accurate_model():
    model = tagger.train(SENTENCES, LABELS[:160] + ENTITY_LABELS[160:], unknown_label="?")
    assert compute_f1(model) > 0.85 * compute_f1(train_default_model("crf"))


def test_unknown_span_type_trains_like_unknown_tokens():
    from_records = tagger.train(RECORDS * 5, unknown_label="?")
    data = tagger.Dataset(RECORDS * 5)
    labels = [["?" if "?" in label else label for label in row] for row in data.labels]
    from_tokens = tagger.train(data.sentences, labels, unknown_label="?")

    assert sorted(from_records.labels) == ["B-PER", "I-PER", "O"]
    assert from_records.training["objective"] == pytest.approx(from_tokens.training["objective"])
    assert from_records.annotate(PARTIAL_RECORDS[0][0]).labels == ["O", "B-PER", "I-PER", "O"]


def test_cross_validation_scores_only_records_without_unknown_spans():
    records = [(f"{text} {index}", spans) for index in range(8) for text, spans in RECORDS]
    scores = tagger.cross_validate(records, folds=2, unknown_label="?").best.scores
    assert list(scores.by_type) == ["PER"]
    assert scores.by_type["PER"].gold == 16


def test_cross_validation_scores_only_fully_labeled_sentences():
    sentences = [["a", word] for word in "bcde"]
    labels = [["A", "?"], ["A", "B"]] * 2
    scores = tagger.cross_validate(sentences, labels, folds=2, unknown_label="?").best.scores
    assert scores.tokens == 4
    assert scores.accuracy == 1
