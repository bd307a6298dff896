"""Features, overlapping spans and layers in the HTML report."""

import random
from functools import partial

import numpy as np
from selenium.webdriver.support.wait import WebDriverWait
from support.browser import MARKUP, get_bar_texts, get_sentence_numbers, get_texts

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.evaluation.character_spans import evaluate_spans
from tagger.evaluation.inputs import Evaluator, LayerOutput
from tagger.formats.schema.input_schema import InputSchema
from tagger.labels.spans import Spans
from tagger.report.html_report import render_html_report

TYPES = ["A", "B", MARKUP]
# Follows each lane of bars, and returns [start, stop, type, row class, is lighter] for each span.
READ_DRAWN_SPANS = """
const spans = [];
let previous = [];
document.querySelectorAll(".token").forEach((token, index) => {
  previous = [...token.querySelectorAll(".bar")].map(({ classList, dataset }, lane) => {
    if (!classList.contains("span")) return null;
    const style = [classList[2], classList.contains("matched")];
    if (!classList.contains("continued")) {
      spans.push([index, index + 1, dataset.text, ...style]);
      return spans.at(-1);
    }
    if (`${previous[lane].slice(3)}` !== `${style}`) throw new Error("a span changes its color");
    previous[lane][1]++;
    return previous[lane];
  });
});
return spans;
"""


def open_evaluation(browser, path, evaluation):
    path.write_bytes(render_html_report("title", evaluation.to_json(), evaluation))
    browser.get(path.as_uri())
    return partial(browser.find_elements, "css selector")


def generate_spans(rng, token_count):
    starts = [rng.randrange(token_count) for _ in range(token_count // 2)]
    return {(i, min(i + rng.randint(1, 4), token_count), rng.choice(TYPES)) for i in starts}


def build_spans(span_set):
    starts, stops, types = zip(*sorted(span_set), strict=True)
    return Spans(np.array(starts), np.array(stops), np.array([*map(TYPES.index, types)]), TYPES)


def test_drawn_spans_equal_the_nested_and_crossing_spans_of_the_data(browser, tmp_path):
    rng = random.Random(0)
    token_count = 260  # two segments
    gold = generate_spans(rng, token_count) | {(198, 203, "A")}
    predicted = {span for span in sorted(gold) if rng.random() < 0.7}
    predicted |= set(rng.sample(sorted(generate_spans(rng, token_count)), 30))
    corpus = Corpus((Column.from_texts(["w"] * token_count),), np.array([token_count]))
    scores = evaluate_spans(build_spans(gold), build_spans(predicted), corpus)
    find_all = open_evaluation(browser, tmp_path / "page.html", scores)
    expected = [[*span, "gold", span in predicted] for span in gold]
    expected += [[*span, "predicted", span in gold] for span in predicted]
    assert sorted(browser.execute_script(READ_DRAWN_SPANS)) == sorted(expected)
    assert (browser.title, find_all("img"), browser.get_log("browser")) == ("title", [], [])


def test_feature_and_field_rows_lead_to_their_sentences(open_report):
    find_all = open_report(
        "N+Case=Nom N+Case=Acc | N+Case=Acc | V+Mood=Ind",
        "N+Case=Acc A+Case=Acc | A+Case=Acc | V+_",
        None,
        words="a b c d",
        field_names=("UPOS", "FEATS"),
    )
    buttons = {button.text: button for button in find_all("#tables td button")[:5]}
    assert list(buttons) == ["UPOS", "FEATS", "UFeats", "Case", "Mood"]
    buttons["Case"].click()
    assert get_texts(find_all(".incorrect")) == ["a"]
    assert get_bar_texts(find_all(".bar")) == ["Case=Nom", "Case=Acc"]
    buttons["UPOS"].click()
    assert get_sentence_numbers(find_all) == [1, 2]


def test_layer_table_selects_a_layer_and_back_restores_it(browser, tmp_path):
    words = Column.from_texts(["dogs", "ran"])
    gold = {"LEMMA": Column.from_texts(["dog", "run"]), MARKUP: Column.from_texts("NV")}
    predicted = {"LEMMA": Column.from_texts(["dog", "ran"]), MARKUP: Column.from_texts("VV")}
    layers = (LayerSchema("LEMMA", (1,), LayerRole.LEMMAS), LayerSchema(MARKUP, (2,)))
    evaluation = Evaluator().score_layers(
        Corpus((words,), np.array([2])).with_layers(gold),
        InputSchema(3, (0,), (1,), names=("FORM", *gold), layers=layers),
        {name: LayerOutput(labels) for name, labels in predicted.items()},
    )
    find_all = open_evaluation(browser, tmp_path / "page.html", evaluation)

    def wait_for_layer(name):
        script = "return document.getElementById('layer-name')?.textContent"
        wait = WebDriverWait(browser, 20, poll_frequency=0.02)
        wait.until(lambda _: browser.execute_script(script) == f"Layer {name}")

    assert get_bar_texts(find_all(".bar")) == ["run", "ran"]
    assert not find_all("#heat-map td button, #either optgroup, #tables table")
    find_all("#layers td button")[1].click()
    wait_for_layer(MARKUP)
    assert get_bar_texts(find_all(".bar")) == ["N", "V"]
    browser.back()
    wait_for_layer("LEMMA")
    assert browser.get_log("browser") == []
