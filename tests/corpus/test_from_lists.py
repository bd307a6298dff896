import pytest

from tagger.corpus.from_lists import build_corpus, build_corpus_with_labels
from tagger.errors import TaggerError


def test_build_corpus_accepts_words_and_field_sequences():
    corpus = build_corpus(iter([["a", ("e\u0301",)], ["a"]]))
    assert [column.to_list() for column in corpus.columns] == [["a", "\xe9", "a"]]
    assert corpus.lengths.tolist() == [2, 1]
    corpus = build_corpus_with_labels([[("a", "N"), ["b", "V"]]], [["X", "Y"]])
    assert [column.to_list() for column in corpus.columns] == [["a", "b"], ["N", "V"]]
    assert corpus.labels.to_list() == ["X", "Y"]


@pytest.mark.parametrize(
    "sentences, labels, message",
    [
        (["a sentence"], None, "sentence 1: is of type str"),
        ([["a"], []], None, "sentence 2: has no tokens"),
        ([["a", 3]], None, "sentence 1, token 2: .* not 3"),
        ([[{"word": "a"}]], None, "token 1: a cell must be a str"),
        ([["\ud800"]], None, "valid Unicode"),
        ([[("a", "N"), "bc"]], None, "token 2: has 1 cells, but 2"),
        ([["a"]], [], "1 sentences, but labels for 0"),
        ([["a"], ["b"]], [["X"], ["X", "Y"]], "sentence 2: 1 tokens, but 2 labels"),
        ([["a"]], [[None]], "a label must be a str"),
        ([["a"]], [["X\n"]], "line break"),
    ],
)
def test_build_corpus_error_names_location_and_cause(sentences, labels, message):
    with pytest.raises(TaggerError, match=message):
        build_corpus_with_labels(sentences, labels or [])
