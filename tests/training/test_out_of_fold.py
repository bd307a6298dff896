"""Finding likely label errors from out-of-fold predictions."""

import json
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

import tagger
from tagger.corpus.column import Column
from tagger.corpus.from_lists import build_corpus_with_labels
from tagger.evaluation.label_errors import find_suspects
from tagger.evaluation.scores import evaluate_labels

SENTENCES = [
    [name, verb, "to", city]
    for verb in ("flew", "went")
    for name in ("Ann", "Bo", "Cy", "Di", "Ed", "Flo")
    for city in ("Oslo", "Rome", "Bern", "Riga", "Lima")
]


def build_mislabeled_dataset():
    labels = [["B-PER", "O", "O", "B-LOC"] for _ in SENTENCES]
    labels[7][3] = "O"
    labels[41][0] = "B-LOC"
    return tagger.Dataset(SENTENCES, labels)


def test_label_errors_rank_first_with_their_locations(run, tmp_path):
    build_mislabeled_dataset().write(tmp_path / "a.txt")
    suspects = json.loads(run("cv", "a.txt", "--errors", "--json").out)["suspects"]
    actual = sorted(
        (suspect["file"], suspect["line"], suspect["context"], suspect["suggested"])
        for suspect in suspects[:2]
    )
    assert actual == [
        ("a.txt", 7 * 5 + 4, "Bo flew to [Bern]", ["B-LOC"]),
        ("a.txt", 41 * 5 + 1, "[Cy] went to Rome", ["B-PER"]),
    ]
    lines = run("cv", "a.txt", "--errors", "--top", 1, "--html", "a.html").out.splitlines()
    assert lines[1].startswith(f"{suspects[0]['place']}: {suspects[0]['context']}  gold:")
    assert lines[2] == ""
    assert suspects[0]["place"] in (tmp_path / "a.html").read_text("utf-8")


def test_suspects_in_records_have_ids_and_offsets(tmp_path):
    with (tmp_path / "a.jsonl").open("w") as stream:
        for index, words in enumerate(SENTENCES):
            text = " ".join(words) + "."
            spans = [[0, len(words[0]), "PER"]]
            if index != 7:
                spans.append([len(text) - 5, len(text) - 1, "LOC"])
            print(json.dumps({"id": f"r{index}", "text": text, "label": spans}), file=stream)
    first = tagger.cross_validate(tmp_path / "a.jsonl", errors=True).suspects[0]
    assert (first.record, first.line, first.start, first.end) == ("r7", 8, 11, 15)
    assert (first.context, first.as_gold, first.as_suggested) == ("Bo flew to [Bern].", 0, 11)


def test_suspects_come_from_the_best_trial_and_exclude_unknown_labels():
    partial = tagger.Dataset([["Ann", "ran", "to", "Oslo"]], [["?", "O", "O", "?"]])
    data = build_mislabeled_dataset() + partial
    result = tagger.cross_validate(data, errors=True, unknown_label="?", grid={"l2": [1, 1e5]})
    assert result.best.settings == {"l2": 1}
    assert result.curve is None
    positions = sorted((suspect.sentence, suspect.token) for suspect in result.suspects)
    assert positions == [(7, 3), (41, 0)]


def test_suspects_require_probabilities():
    with pytest.raises(tagger.TaggerError, match="use -a crf"):
        tagger.cross_validate(build_mislabeled_dataset(), errors=True, algorithm="perceptron")


@pytest.mark.parametrize("seed", range(5))
def test_suspect_scores_match_naive_counting(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 6, 80)

    def draw_sequences(values):
        return [rng.choice(values, length).tolist() for length in lengths]

    sentences = draw_sequences(["a", "b"])
    gold = draw_sequences(["O", "B-X", "I-X"])
    predicted = Column.from_texts(list(chain(*draw_sequences(["O", "B-X", "I-X"]))))
    corpus = build_corpus_with_labels(sentences, gold)
    probabilities, gold_probabilities = rng.uniform(0.01, 1, (2, corpus.token_count))
    scores = evaluate_labels(corpus.labels, predicted, lengths, "iob2")
    scores = replace(scores, corpus=corpus, token_probabilities=probabilities)

    suspects = find_suspects(scores, gold_probabilities)
    assert len(suspects) > 20
    assert suspects == sorted(suspects, key=lambda suspect: -suspect.score)
    for suspect in suspects:
        size = len(suspect.words)
        other_labelings = [
            gold[sentence_index][token_index : token_index + size]
            for sentence_index, words in enumerate(sentences)
            for token_index in range(len(words))
            if words[token_index : token_index + size] == suspect.words
            and (sentence_index, token_index) != (suspect.sentence, suspect.token)
        ]
        assert suspect.as_gold == other_labelings.count(suspect.gold)
        assert suspect.as_suggested == other_labelings.count(suspect.suggested)
        start = corpus.sentence_offsets[suspect.sentence] + suspect.token
        mismatches = start + np.flatnonzero(np.array(suspect.gold) != suspect.suggested)
        model_odds = min(probabilities[mismatches] / gold_probabilities[mismatches])
        count_odds = (suspect.as_suggested + 0.1) / (suspect.as_gold + 0.1)
        assert suspect.score == pytest.approx(np.log(model_odds * count_odds), abs=1e-3)
