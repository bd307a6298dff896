"""Tests of the HMM against probabilities derived from the counts of a tiny corpus."""

import itertools

import numpy as np
import pytest

import tagger

SENTENCES = [["red", "fox"], ["red", "red", "owl"], ["fox"]]
LABELS = [["A", "N"], ["A", "N", "N"], ["N"]]
# A occurs twice and N four times. With a pseudocount of 0.5, P(A) = 5/14 and P(N) = 9/14.
PRIOR = {"A": 5 / 14, "N": 9 / 14}
# Each row has a pseudocount of 1, split over 6 tokens and 3 ends: A 5/21, N 9/21, end 7/21.
START = {"A": (2 + 5 / 21) / (3 + 14 / 21), "N": (1 + 9 / 21) / (3 + 14 / 21)}
TRANSITIONS = {
    "A": {"A": (0 + 5 / 21) / 3, "N": (2 + 9 / 21) / 3, "end": (0 + 7 / 21) / 3},
    "N": {"A": (0 + 5 / 21) / 5, "N": (1 + 9 / 21) / 5, "end": (3 + 7 / 21) / 5},
}
# P(label | word), with a pseudocount of 0.5 split like the prior. Unknown words have the prior.
POSTERIORS = {
    "red": {"A": (2 + 5 / 28) / 3.5, "N": (1 + 9 / 28) / 3.5},
    "fox": {"A": (0 + 5 / 28) / 2.5, "N": (2 + 9 / 28) / 2.5},
    "new": PRIOR,
}


def train_hmm(template, sentences=SENTENCES, labels=LABELS, **options):
    template = tagger.parse_template(template) if template else None
    return tagger.train(sentences, labels, template=template, algorithm="hmm", **options)


@pytest.mark.parametrize("pairwise_lines", ["B", "B\nB", "B0\nB1"])
@pytest.mark.parametrize("words", [["red"], ["new"], ["fox", "red"], ["red", "new", "fox"]])
def test_hmm_path_probabilities_match_smoothed_counts(words, pairwise_lines):
    joint = {}
    for path in itertools.product("AN", repeat=len(words)):
        transitions = [
            TRANSITIONS[previous][label]
            for previous, label in zip(path, [*path[1:], "end"], strict=True)
        ]
        emissions = [
            POSTERIORS[word][label] / PRIOR[label] for word, label in zip(words, path, strict=True)
        ]
        joint[path] = START[path[0]] * np.prod(transitions) * np.prod(emissions)
    expected = {path: value / sum(joint.values()) for path, value in joint.items()}
    candidates = train_hmm(f"U%x[0,0]\n{pairwise_lines}").nbest(words, 8)
    actual = {tuple(candidate.labels): candidate.probability for candidate in candidates}
    assert actual == pytest.approx(expected, rel=1e-3)


def test_hmm_backs_off_to_suffix_and_shape():
    words = {"V": "walked jumped talked", "R": "sadly badly madly", "P": "Oslo Lima Bern"}
    pairs = [([word], [label]) for label, text in words.items() for word in text.split()]
    model = train_hmm(None, *zip(*pairs, strict=True))
    assert model.tag_many([["kicked"], ["oddly"], ["Kyiv"]]) == [["V"], ["R"], ["P"]]
