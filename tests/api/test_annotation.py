"""Training on texts with character spans, and `Tagger.annotate`."""

import pickle
import random
from pathlib import Path

import pytest

import tagger

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
TEXTS = ["Anna flew to New York.", "Bo left Oslo."]
SPANS = [[(0, 4, "PER"), (13, 21, "LOC")], [(0, 2, "PER"), (8, 12, "LOC")]]
TEXT_SPAN_PAIRS = list(zip(TEXTS, SPANS, strict=True))


def to_span_tuples(annotation):
    return [(span.start, span.end, span.type) for span in annotation.spans]


def to_span_dicts(spans):
    return [{"start": start, "end": end, "label": span_type} for start, end, span_type in spans]


@pytest.fixture(scope="module")
def trained():
    return tagger.train(DATA_DIRECTORY / "train.txt", max_iter=20)


@pytest.mark.parametrize(
    "arguments",
    [
        (TEXTS, SPANS),
        (TEXT_SPAN_PAIRS,),
        (tuple(TEXT_SPAN_PAIRS),),
        ([(text, {"entities": spans}) for text, spans in TEXT_SPAN_PAIRS],),
        ([{"text": text, "label": spans} for text, spans in TEXT_SPAN_PAIRS],),
        (TEXTS, list(map(to_span_dicts, SPANS))),
    ],
)
def test_train_accepts_each_representation_of_texts_with_spans(arguments):
    trained = tagger.train(*arguments)
    annotations = trained.annotate_many(TEXTS)
    assert list(map(to_span_tuples, annotations)) == SPANS
    assert trained.evaluate(*arguments).f1 == 1
    assert trained.evaluate(annotations).f1 == 1


def test_train_reports_the_text_number_of_invalid_spans():
    with pytest.raises(tagger.TaggerError, match="text 2: .* outside the text"):
        tagger.train(TEXTS, [[], [(0, 99, "X")]])
    with pytest.raises(tagger.TaggerError, match="2 texts, but spans for 1"):
        tagger.train(TEXTS, SPANS[:1])
    with pytest.warns(UserWarning, match="1 span.s. overlap .*text 1"):
        tagger.train(TEXTS, [[(0, 4, "A"), (0, 9, "B")], []])


def test_annotate_agrees_with_tagging_the_tokens(trained):
    text = " Anna flew to  Oslo. 😀 She stayed in Bergen!"
    annotation = trained.annotate(text)
    sentences = annotation.sentences
    sentence_texts = [sentence.text for sentence in sentences]
    assert sentence_texts == ["Anna flew to  Oslo.", "😀 She stayed in Bergen!"]
    for item in (*annotation.tokens, *annotation.spans, *sentences):
        assert text[item.start : item.end] == item.text

    words = [[token.text for token in sentence.tokens] for sentence in sentences]
    assert [sentence.labels for sentence in sentences] == trained.tag_many(words)
    expected = [span.probability for spans in trained.spans_many(words) for span in spans]
    assert [span.probability for span in annotation.spans] == pytest.approx(expected)
    first_marginals = trained.marginals(words[0])[0]
    assert annotation.tokens[0].probability == pytest.approx(max(first_marginals.values()))
    expected_span = annotation.spans[0]._replace(probability=None)
    assert trained.annotate(text, probabilities=False).spans[0] == expected_span


def test_annotate_many_equals_separate_calls(trained):
    rng = random.Random(0)
    fragments = ["Anna", "Oslo", "to", ". ", " ", " ", "\n", "\n\n", "京", "é", "n't", "\ufeff"]
    texts = ["".join(rng.choices(fragments, k=rng.randrange(30))) for _ in range(80)]
    expected = [trained.annotate(text, probabilities=False) for text in texts]
    assert trained.annotate_many(texts, probabilities=False) == expected
    assert trained.annotate("") == ("", [], [])
    assert trained.annotate_many([]) == []


@pytest.mark.parametrize("invalid_text", [None, b"a", ["a"], "\ud83d"])
def test_annotate_rejects_invalid_text(trained, invalid_text):
    with pytest.raises(tagger.TaggerError, match="text 1"):
        trained.annotate(invalid_text)


def test_annotate_merges_unprefixed_labels_into_spans_without_splitting_sentences():
    words = [[str(number), "St.", "James", "Pl.,", "Kew"] for number in range(30)]
    trained = tagger.train(words, [["Number", "Street", "Street", "Street", "Town"]] * 30)
    unpickled = pickle.loads(pickle.dumps(trained))
    annotation = unpickled.annotate("7 St. James Pl.,\nKew")
    assert unpickled.scheme is None
    assert len(annotation.sentences) == 1
    assert [(span.type, span.text) for span in annotation.spans] == [
        ("Number", "7"),
        ("Street", "St. James Pl.,"),
        ("Town", "Kew"),
    ]
    for span in annotation.spans:
        assert 0.5 < span.probability <= annotation.tokens[1].probability + 0.5


def test_cross_validate_scores_character_offsets():
    names = ["Anna", "Bo", "Eli"] * 2
    texts = [f"{name} met x{name}y{number}" for number, name in enumerate(names)]
    spans = [
        [(0, text.index(" "), "A"), (text.index("x") + 1, text.index("y"), "B")] for text in texts
    ]
    scores = tagger.cross_validate(texts, spans, folds=2).best.scores
    assert scores.by_type["A"].recall == 1
    assert scores.by_type["B"].recall == 0  # B spans are inside tokens, so they are not predicted
