"""`Explainer`: feature contributions, and the runner-up label of each token."""

from pathlib import Path

import pytest

import tagger
from tagger.corpus.from_lists import build_corpus
from tagger.lattice.nbest import find_nbest_paths
from tagger.model.decoding import DecodeOptions
from tagger.model.explanation import Explainer, select_top_contributions

DATASET = tagger.read(Path(__file__).parents[2] / "data/train.txt", columns=[0])
SENTENCES = [["Anna", "Berg", "left"], ["Oslo"], *DATASET.sentences[:50]]
BASE_TEMPLATE = "Ub:%x[0,0|suffix:2]\nUa:%x[-1,0]\nUc:%x[0,0]\nB\n"
PAIRWISE_TEMPLATE = BASE_TEMPLATE + "Bs:%x[0,0|shape|collapse]\n"


def train_tagger(algorithm, template_text, scheme):
    template = tagger.parse_template(template_text)
    options = {} if algorithm == "hmm" else {"max_iter": 8}
    return tagger.train(DATASET, template=template, algorithm=algorithm, scheme=scheme, **options)


def explain_tokens(trained, sentence):
    return Explainer(trained.model, build_corpus([sentence]))(0)["tokens"]


@pytest.mark.parametrize(
    ("algorithm", "template_text", "scheme"),
    [
        ("crf", PAIRWISE_TEMPLATE, "bioes"),
        ("perceptron", PAIRWISE_TEMPLATE, "bioes"),
        ("ssvm", PAIRWISE_TEMPLATE, "bioes"),
        ("mira", PAIRWISE_TEMPLATE, "bioes"),
        ("memm", PAIRWISE_TEMPLATE, "bioes"),
        ("hmm", BASE_TEMPLATE, None),
        ("memm", BASE_TEMPLATE, "none"),
        ("crf", "U:%x[0,0]", None),
        ("crf", "B:%x[0,0|shape]", None),
    ],
)
@pytest.mark.filterwarnings("ignore:no U feature is left:UserWarning")
@pytest.mark.filterwarnings("ignore:the model gives every token:UserWarning")
def test_explanation_matches_the_scores_of_the_decoder(algorithm, template_text, scheme):
    trained = train_tagger(algorithm, template_text, scheme)
    assert_contributions_sum_to_the_path_score(trained)
    assert_runner_up_is_the_best_path_with_another_label(trained)


def assert_contributions_sum_to_the_path_score(trained):
    corpus = build_corpus(SENTENCES)
    explainer = Explainer(trained.model, corpus)
    scores = trained.model.layer.decode(corpus, DecodeOptions(scores=True)).scores
    for index, words in enumerate(SENTENCES[:5]):
        tokens = explainer(index)["tokens"]
        assert [token["chosen"]["label"] for token in tokens] == trained.tag(words)
        for top_count in (99, 1):
            total = sum(
                contribution["chosen"]
                for token in tokens
                for contribution in select_top_contributions(token["parts"], top_count)
            )
            assert total == pytest.approx(scores[index], abs=1e-3)


def assert_runner_up_is_the_best_path_with_another_label(trained):
    corpus = build_corpus(SENTENCES)
    explainer = Explainer(trained.model, corpus)
    for index in (0, 1):
        lattice = trained.model.layer.build_lattice(corpus, slice(index, index + 1))
        padded_paths, path_counts = find_nbest_paths(lattice, 300)
        paths = padded_paths[: path_counts[0]]
        path_scores = [lattice.score_path(path)[0] for path in paths]
        tokens = explainer(index)["tokens"]
        for position, token in enumerate(tokens):
            rank = (paths[:, position] != paths[0, position]).argmax()
            runner_up = token["runner_up"]
            assert runner_up["score"] == pytest.approx(path_scores[rank], abs=1e-3)
            assert runner_up["inner_label"] != token["chosen"]["inner_label"]
            if len(tokens) == 1:
                assert runner_up["elsewhere"] == pytest.approx(0, abs=1e-3)


def test_runner_up_contributions_come_from_the_runner_up_path():
    words = ["Zed", "Berg"]
    trained = train_tagger("crf", BASE_TEMPLATE, "none")
    first_token, second_token = explain_tokens(trained, words)
    runner_up = second_token["runner_up"]
    path = next(path for path in trained.nbest(words, 99) if path.labels[1] == runner_up["label"])
    assert runner_up["previous"] == path.labels[0]
    prefix_scores = {prefix.labels[0]: prefix.score for prefix in trained.nbest(words[:1], 99)}
    assert runner_up["here"] == pytest.approx(path.score - prefix_scores[path.labels[0]], abs=1e-4)
    features = [(entry["feature"], entry["known"]) for entry in first_token["parts"]]
    assert features == [("Ub:ed", True), ("Ua:_B-1", True), ("Uc:Zed", False)]


def test_contribution_is_proportional_to_the_feature_value():
    template = tagger.parse_template("Un:%v[0,1]")
    sentence = [("a", "1"), ("a", "0"), ("a", "-1")]
    trained = tagger.train([sentence], [["A", "A", "B"]], template=template)
    tokens = explain_tokens(trained, [("a", "1"), ("a", "3")])
    unit, tripled = (token["parts"][0] for token in tokens)
    assert tripled["value"] == 3
    assert tripled["chosen"] == pytest.approx(3 * unit["chosen"]) != 0


@pytest.mark.filterwarnings("ignore:there is only one label:UserWarning")
def test_model_with_one_label_has_no_runner_up():
    trained = tagger.train([["a"]], [["A"]])
    explainer = Explainer(trained.model, build_corpus([["a", "b"]]))
    assert explainer(0, 1)["tokens"][0]["runner_up"] is None
