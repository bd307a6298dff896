"""The suite `labelling`: the accuracy of label error detection and of active learning."""

from statistics import mean

import numpy as np
from corpora import prepare_columns
from measurement import print_row, print_table_header

import tagger
from tagger.labels.spans import encode_spans, find_spans

CORPUS_NAMES = ("Dutch", "Spanish")
SEEDS = (11, 12, 13)
CORRUPTED_FRACTION = 0.05  # of the spans
ROUNDS = 10
ROUND_FRACTION = 0.02  # of the tokens, added in each round


def run_labelling_suite():
    """Print the results of both simulations for each corpus."""
    print_table_header(
        "Corrupted spans among the first suspects", "corpus", "corrupted", "first 100", "first 500"
    )
    for name in CORPUS_NAMES:
        runs = [count_detected_errors(name, seed) for seed in SEEDS]
        print_row(name, *(", ".join(map(str, counts)) for counts in zip(*runs, strict=True)))
    round_columns = [
        f"least sure {ROUND_FRACTION * number:.0%}" for number in range(2, ROUNDS + 1, 2)
    ]
    print_table_header(
        "Test F1 by share of tokens labelled", "corpus", "random 20%", "random 50%", *round_columns
    )
    for name in CORPUS_NAMES:
        runs = [run_active_learning(name, seed) for seed in SEEDS]
        print_row(name, *(f"{100 * mean(scores):.2f}" for scores in zip(*runs, strict=True)))


def count_detected_errors(name, seed):
    """Corrupt some spans; return their count, and the hits among the top 100 and 500 suspects."""
    dataset = tagger.read(prepare_columns(name)[0])
    rng = np.random.default_rng(seed)
    corpus = dataset.corpus
    spans = find_spans(corpus.labels, corpus.lengths, "iob2")
    count = len(spans.starts)
    types = np.unique(spans.type_ids)
    selected = rng.permutation(count)[: round(CORRUPTED_FRACTION * count)]
    dropped, retyped = selected[::2], selected[1::2]
    type_ids = spans.type_ids.copy()
    shifts = rng.integers(1, len(types), len(retyped))
    other_type_indices = types.searchsorted(type_ids[retyped]) + shifts
    type_ids[retyped] = types[other_type_indices % len(types)]
    corrupted = spans._replace(type_ids=type_ids).take(np.setdiff1d(np.arange(count), dropped))
    clean, labels = (
        corpus.split_by_sentence(encode_spans(span_set, corpus.lengths, "iob2").to_list())
        for span_set in (spans, corrupted)
    )
    dataset = tagger.Dataset(
        dataset.sentences, labels, documents=corpus.mark_document_starts().cumsum()
    )
    is_corrupted = [
        suspect.gold != clean[suspect.sentence][suspect.token :][: len(suspect.gold)]
        for suspect in tagger.cross_validate(dataset, errors=True).suspects
    ]
    return len(selected), sum(is_corrupted[:100]), sum(is_corrupted[:500])


def run_active_learning(name, seed):
    """Return test F1 with a random 20% and 50% of the tokens, then after every second round.

    Document boundaries are dropped, so that sentences are independent.
    """
    dataset, test = (tagger.Dataset(list(tagger.read(path))) for path in prepare_columns(name))
    lengths = np.array([len(sentence) for sentence in dataset.sentences])
    order = np.random.default_rng(seed).permutation(len(dataset))

    def take_fraction(fraction, sentences):
        return sentences[lengths[sentences].cumsum() <= fraction * lengths.sum()]

    scores = [
        tagger.train(dataset[take_fraction(fraction, order)]).evaluate(test).f1
        for fraction in (0.2, 0.5)
    ]
    labeled = take_fraction(ROUND_FRACTION, order)
    model = tagger.train(dataset[labeled])
    for round_number in range(2, ROUNDS + 1):
        selections = model.least_sure(dataset, len(dataset) // 10, skip=dataset[labeled])
        candidates = np.concatenate([labeled, [selection.number for selection in selections]])
        labeled = take_fraction(round_number * ROUND_FRACTION, candidates)
        model = tagger.train(dataset[labeled])
        if round_number % 2 == 0:
            scores.append(model.evaluate(test).f1)
    return scores
