"""Scores of nested, crossing and coextensive spans, against operations on sets."""

import json
import random
from collections import Counter

import pytest

from tagger.corpus.text_record import TextRecord
from tagger.evaluation.character_spans import PredictedSpans, score_spans
from tagger.evaluation.layers import merge_scores
from tagger.report.error_list import iter_error_records
from tagger.tokenization.span_alignment import collect_gold_spans
from tagger.tokenization.tokenizer import Tokenizer

WORD_COUNT = 8
TEXT = " ".join(f"w{index}" for index in range(WORD_COUNT))  # word i is at 3i:3i + 2
BANK_TEXT = "The Bank of England cut rates"
BANK = [4, 19, "ORG"]
ENGLAND = [12, 19, "LOC"]


def generate_spans(rng, record_count, types):
    """Return a set of `(record, start_word, stop_word, type)`."""
    spans = set()
    for _ in range(2 * record_count):
        start = rng.randrange(WORD_COUNT)
        stop = min(start + rng.randint(1, 3), WORD_COUNT)
        spans.add((rng.randrange(record_count), start, stop, rng.choice(types)))
    return spans


def build_records(spans, record_indices):
    records = {index: TextRecord(TEXT, id=index, spans=[]) for index in record_indices}
    for index, start, stop, span_type in sorted(spans):
        if index in records:
            records[index].spans.append((3 * start, 3 * stop - 1, span_type))
    return list(records.values())


def score_records(gold, predicted, record_indices):
    tokenization = Tokenizer().tokenize([TEXT] * len(record_indices))
    spans = collect_gold_spans(build_records(predicted, record_indices), tokenization.text_offsets)
    gold_records = build_records(gold, record_indices)
    return score_spans(gold_records, tokenization, [PredictedSpans(spans)])[0]


def has_overlap(span, candidates):
    return any(
        span[0] == other[0] and span[1] < other[2] and other[1] < span[2] for other in candidates
    )


def count_error_kinds(false_negatives, false_positives):
    spurious_count = sum(not has_overlap(span, false_negatives) for span in false_positives)
    kinds = Counter(spurious=spurious_count)
    for span in false_negatives:
        if span[:3] in {other[:3] for other in false_positives}:
            kinds["wrong_type"] += 1
        else:
            kinds["wrong_boundary" if has_overlap(span, false_positives) else "missed"] += 1
    return kinds


@pytest.mark.parametrize("seed", range(40))
def test_scores_of_random_overlapping_spans_match_set_operations(seed):
    rng = random.Random(seed)
    record_count = 12
    gold = generate_spans(rng, record_count, "ABG")
    predicted = {span for span in sorted(gold) if rng.random() < 0.8}
    predicted |= set(rng.sample(sorted(generate_spans(rng, record_count, "ABP")), 6))
    span_sets = gold, predicted, gold & predicted
    folds = [score_records(gold, predicted, indices) for indices in (range(5), range(5, 12))]
    for scores in score_records(gold, predicted, range(record_count)), merge_scores(folds):
        summary = scores.to_json()
        assert list(summary["spans"].values()) == list(map(len, span_sets))
        assert scores.by_type == {
            name: tuple(sum(span[3] == name for span in spans) for spans in span_sets)
            for name in {span[3] for span in gold | predicted}
        }
        assert scores.sentence_counts.tolist() == [
            [sum(span[0] == index for span in spans) for spans in span_sets]
            for index in range(record_count)
        ]
        expected_kinds = count_error_kinds(gold - predicted, predicted - gold)
        assert Counter(summary["span_errors"]) == expected_kinds
        unmatched = gold ^ predicted
        assert set(scores.find_error_sentences().tolist()) == {span[0] for span in unmatched}
        starts, stops = scores.find_error_ranges()
        token_starts = [index * WORD_COUNT + start for index, start, _, _ in unmatched]
        containing_ranges = {
            next(start for start, stop in zip(starts, stops, strict=True) if start <= token < stop)
            for token in token_starts
        }
        assert containing_ranges == set(starts)
        for record in iter_error_records(scores):
            assert record["gold"] != record["predicted"] or any(record["unmatched_spans"].values())


@pytest.fixture
def write_records(tmp_path):
    def write_file(name, spans):
        (tmp_path / name).write_text(json.dumps({"text": BANK_TEXT, "label": spans}) + "\n")

    return write_file


def test_nested_file_scores_perfectly_against_itself(run, write_records):
    write_records("gold.jsonl", [BANK, ENGLAND])
    summary = json.loads(run("eval", "--gold", "gold.jsonl", "gold.jsonl", "--json").out)
    assert (summary["f1"], summary["sentence_accuracy"]) == (1, 1)
    assert summary["spans"] == {"gold": 2, "predicted": 2, "correct": 2}
    assert run("eval", "--gold", "gold.jsonl", "gold.jsonl", "--errors").out == ""


def test_false_nested_prediction_is_counted_and_listed(run, write_records):
    write_records("flat.jsonl", [BANK])
    write_records("nested.jsonl", [BANK, ENGLAND])
    arguments = ["eval", "--gold", "flat.jsonl", "nested.jsonl"]
    summary = json.loads(run(*arguments, "--json", "--errors", "--against", "flat.jsonl").out)
    assert (summary["precision"], summary["span_errors"]["spurious"]) == (0.5, 1)
    assert summary["comparison"]["difference"] == pytest.approx(-1 / 3)
    assert summary["errors"][0]["unmatched_spans"] == {
        "gold": [],
        "predicted": [{"type": "LOC", "words": ["England"]}],
    }
    assert run(*arguments, "--errors").out.endswith("  only predicted: LOC [England]\n")
