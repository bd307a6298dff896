"""Contents and filters of the HTML report."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from labels.test_spans import parse_labels
from selenium.webdriver import Keys
from support.browser import (
    ERROR_KIND_CASES,
    MARKUP,
    get_bar_texts,
    get_bounding_rect,
    get_sentence_numbers,
    get_texts,
    select_option,
    set_viewport_width,
)

from tagger import Dataset
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.labels.spans import find_spans


def build_mislabeled_dataset():
    """Return 60 sentences in which one `Bern` is labeled O and one `Cy` is labeled B-LOC."""
    sentences = [
        [name, verb, "to", city]
        for verb in ("flew", "went")
        for name in ("Ann", "Bo", "Cy", "Di", "Ed", "Flo")
        for city in ("Oslo", "Rome", "Bern", "Riga", "Lima")
    ]
    labels = [["B-PER", "O", "O", "B-LOC"] for _ in sentences]
    labels[7][3] = "O"
    labels[41][0] = "B-LOC"
    return Dataset(sentences, labels)


def test_span_bars_are_drawn_and_filters_select_sentences(open_report):
    find_all = open_report("B-X I-X | O | B-Y | B-Y", "B-X O | O | B-X | O", "iob2")
    assert get_texts(find_all("#count")) == ["3 of 3 wrong sentences"]
    assert get_bar_texts(find_all(".token .gold")) == ["X", "", "Y", "Y"]
    assert get_bar_texts(find_all(".token .predicted")) == ["X", "X"]
    assert len(find_all("#calibration circle")) == 5
    find_all("#either option[value='type:Y']")[0].click()
    assert get_texts(find_all(".location")) == ["sentence 3, token 1", "sentence 4, token 1"]
    find_all("td[title='B-Y mistaken for O'] button")[0].click()
    assert get_texts(find_all(".location")) == ["sentence 4, token 1"]
    find_all("#tables td button")[0].click()
    assert get_texts(find_all(".location")) == ["sentence 1, token 1", "sentence 3, token 1"]


def test_markup_in_data_is_escaped(open_report, browser):
    find_all = open_report(f"B-{MARKUP} __proto__", f"O B-{MARKUP}", "iob2", word=MARKUP)
    assert browser.title == MARKUP
    assert get_texts(find_all(".word")) == [MARKUP, MARKUP]
    assert get_bar_texts(find_all(".token .gold")) == [MARKUP]
    assert (len(find_all("script")), find_all("img")) == (2, [])


def test_heat_map_is_truncated_and_list_is_paginated(open_report):
    labels = [f"T{number}" for number in range(400)]
    find_all = open_report(" | ".join(labels), " | ".join(labels[1:] + labels[:1]), None)
    assert len(find_all("#confusion td:not(.corner)")) == 25 * 25
    assert len(find_all(".sentence")) == 50
    find_all(".more")[0].click()
    assert len(find_all(".sentence")) == 100


def test_long_sentence_lists_only_segments_with_errors(open_report):
    find_all = open_report("N " * 500, "N " * 499 + "V", None)
    assert get_texts(find_all(".location")) == ["sentence 1, token 1, tokens 401 to 500"]
    find_all("#tables th button")[4].click()  # sort by the count of gold labels
    assert get_texts(find_all("#tables td button"))[:2] == ["V", "N"]


def test_perfect_predictions_hide_the_heat_map(open_report):
    find_all = open_report("N V", "N V", None)
    assert get_texts(find_all("#count")) == ["0 of 0 wrong sentences"]
    assert not find_all("#confusion")[0].is_displayed()


@pytest.mark.parametrize(
    ("query", "expected_sentences", "expected_marks"),
    [
        ("paris", [2], ["Paris"]),
        (" new  YORK ", [1], ["New", "York"]),
        ("jose", [4], ["José"]),
        ("in", [2, 5], ["in", "rained"]),
        ('"in"', [2], ["in"]),
        (".*", [], []),
    ],
)
def test_search_filters_sentences_and_marks_words(
    open_report, query, expected_sentences, expected_marks
):
    find_all = open_report(**ERROR_KIND_CASES)
    find_all("#word")[0].send_keys(query, Keys.ENTER)
    assert get_sentence_numbers(find_all) == expected_sentences
    assert get_texts(find_all("mark")) == expected_marks
    assert find_all("#no-matches")[0].is_displayed() == (not expected_sentences)


def test_search_matches_across_words_in_unspaced_scripts(open_report):
    find_all = open_report("B E S | S S", "S S S | B E", None, words="北 京 好 | 北 风")
    find_all("#word")[0].send_keys("北京")
    assert (get_sentence_numbers(find_all), get_texts(find_all("mark"))) == ([1], ["北", "京"])


def test_error_kind_filter_combines_with_others_and_clears(open_report):
    find_all = open_report(**ERROR_KIND_CASES)
    kinds = ["wrong boundary", "wrong type", "missed", "labels only", "spurious"]
    assert get_texts(find_all(".kind")) == kinds
    for number, kind in enumerate(kinds, 1):
        select_option(find_all, "kind", kind)
        assert get_sentence_numbers(find_all) == [number]
    select_option(find_all, "kind", "wrong boundary")
    select_option(find_all, "predicted", "type:X")  # though the one wrong token is O
    find_all("#word")[0].send_keys("york")
    assert get_sentence_numbers(find_all) == [1]
    find_all(".clear")[0].click()
    assert get_sentence_numbers(find_all) == [1, 2, 3, 4, 5]
    assert {field.get_property("value") for field in find_all("form [name]")} == {""}


def test_selected_confusion_highlights_its_tokens(open_report):
    find_all = open_report("N A N N", "V V V N", None, words="a b c d")
    assert not find_all(".selected")
    find_all("td[title='N mistaken for V'] button")[0].click()
    assert get_texts(find_all(".selected")) == get_texts(find_all(".quoted")) == ["a", "c"]
    assert get_texts(find_all(".incorrect")) == ["a", "b", "c"]


def test_each_error_shows_its_line_and_probability(open_report):
    gold = "O B-X I-X O | B-Y O O"
    predicted = "O O O B-X | B-X O B-Y"
    labels, lengths = parse_labels(predicted)
    words = Column.from_texts("abcdefg")
    files = Column.from_texts(["test.txt"] * 2)
    find_all = open_report(
        gold,
        predicted,
        "iob2",
        corpus=Corpus((words,), lengths, files=files, lines=np.array([1, 2, 3, 4, 6, 7, 8])),
        token_probabilities=np.array([1, 0.7, 0.6, 1, 1, 1, 1]),
        span_probabilities=(find_spans(labels, lengths, "iob2"), np.array([0.3, 0.5, 0.9])),
    )
    assert get_texts(find_all(".sentence li")) == [
        "line 2 b c B-X I-X taken for O O missed probability 0.600",
        "line 4 d O taken for B-X spurious probability 0.300",
        "line 6 e B-Y taken for B-X wrong type probability 0.500",
        "line 8 g O taken for B-Y spurious probability 0.900",
    ]
    select_option(find_all, "order", "surest")
    assert get_texts(find_all(".quoted")) == ["g", "e", "b c", "d"]
    select_option(find_all, "order", "least-sure")
    assert get_texts(find_all(".quoted")) == ["d", "b c", "e", "g"]


def test_filters_without_options_are_hidden(open_report):
    find_all = open_report("N V", "N N", None, token_probabilities=None)
    visible_fields = [
        field.get_attribute("name") for field in find_all("form [name]") if field.is_displayed()
    ]
    assert visible_fields == ["word", "either", "gold", "predicted"]
    assert not find_all(".probability")
    assert not find_all("#comparison")[0].is_displayed()


def test_comparison_lists_scores_and_filters_by_outcome(open_report):
    find_all = open_report(
        "B-X | B-X | B-Y | B-Y", "B-X | O | O | B-Y", "iob2", baseline="B-Z | B-X | O | O"
    )
    assert get_texts(find_all("#systems dd")) == ["new", "old"]
    assert get_texts(find_all("#compared tbody tr")) == [
        "X 66.67% 66.67% +0.00 2",
        "Y 66.67% 0.00% +66.67 2",
        "Z 0.00% 0.00% +0.00 0",
        "only A is right 2",
        "only B is right 1",
        "both are wrong 1",
    ]
    assert get_sentence_numbers(find_all) == [2, 3]
    for button, expected_sentences in zip(
        find_all("#compared td button")[3:], ([1, 4], [2], [3]), strict=True
    ):
        button.click()
        assert get_sentence_numbers(find_all) == expected_sentences
    select_option(find_all, "outcome", "b-wrong")
    assert get_sentence_numbers(find_all) == [1, 3, 4]
    select_option(find_all, "predicted", "type:Z")
    assert get_bar_texts(find_all(".bar")) == ["X", "X", "Z"]
    assert get_texts(find_all(".sentence li")) == ["token 1 word B-X taken for B-Z wrong type"]


def test_eval_against_model_writes_a_comparison_page(open_report, run, browser, tmp_path):
    golden = Path(__file__).parent.parent / "golden"
    first = golden / "crfpp/plain.model"
    second = golden / "crfpp/freq.model"
    test = golden / "data/test.txt"
    run("eval", "-m", first, "--against-model", second, test, "--html", "real.html")
    browser.get((tmp_path / "real.html").as_uri() + "#outcome=b-wrong")
    find_all = partial(browser.find_elements, "css selector")
    assert get_texts(find_all("#systems dd")) == [str(first), str(second)]
    locations = [
        line.split(": ")[0] for line in run("eval", "-m", second, test, "--errors").out.splitlines()
    ]
    assert [line.get_attribute("title") for line in find_all(".line")] == locations
    assert len(find_all(".probability")) == len(locations) > 0


def test_heat_map_selects_labels_by_total_error_count(open_report):
    """Q is in no common confusion, but in more wrong tokens than any other label."""
    pairs = [(f"G{n}", f"P{n}") for n in range(15)] * 2 + [("Q", f"R{n}") for n in range(9)]
    find_all = open_report(*map(" ".join, zip(*pairs, strict=True)), None)
    labels = get_texts(find_all("#heat-map th[scope='row']"))
    assert len(labels) == 25
    assert "Q" in labels
    assert not any("R" in label for label in labels)


def test_long_sentence_is_not_split_inside_an_error(open_report):
    find_all = open_report("O " * 198 + "B-X I-X I-X I-X" + " O" * 98, "O " * 300, "iob2")
    assert get_texts(find_all(".location")) == ["sentence 1, token 1, tokens 1 to 202"]


def test_cv_page_shows_suspects_and_learning_curve(browser, run, tmp_path):
    data = build_mislabeled_dataset()
    data[:30].write(tmp_path / "a.txt")
    with_markup = Dataset([[MARKUP, "flew", "to", "Oslo"]], [["B-PER", "O", "O", "B-PER"]])
    (data[30:] + with_markup).write(tmp_path / "b.txt")
    options = ["--errors", "--curve", "--json", "--html", "page.html"]
    result = json.loads(run("cv", "a.txt", "b.txt", *options).out)
    set_viewport_width(browser, 400)
    browser.get((tmp_path / "page.html").as_uri())
    find_all = partial(browser.find_elements, "css selector")

    expected_locations = [
        f"{rank}. {suspect['place']}" for rank, suspect in enumerate(result["suspects"], 1)
    ]
    assert get_texts(find_all("#suspects .location")) == expected_locations
    assert MARKUP in find_all("#suspects")[0].text.replace("\n", "")
    assert browser.title != "run"
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 400
    assert len(find_all("#curve circle")) == len(result["curve"]) > 2
    assert len(find_all("#curve tbody tr")) == len(result["curve"])
    locations = [get_bounding_rect(browser, dot)["x"] for dot in find_all("#curve circle")]
    assert locations == sorted(locations)
    assert "last doubling" in find_all("#verdict")[0].text

    find_all("#skip-to-suspects")[0].click()
    assert browser.switch_to.active_element.text == "Suspect labels"
    select_option(find_all, "from", "O")
    assert get_texts(find_all("#suspects .incorrect .word")) == ["Bern"]
    assert get_bar_texts(find_all("#suspects .bar")) == ["O", "B-LOC"]
    select_option(find_all, "file", "b.txt")
    assert get_texts(find_all("#suspect-count")) == [f"0 of {len(expected_locations)} suspects"]
    browser.back()
    browser.refresh()
    assert get_texts(find_all("#suspects .incorrect .word")) == ["Bern"]
    find_all("#suspects .clear")[0].click()
    find_all("#about")[0].send_keys("cy went")
    assert get_texts(find_all("#suspects mark")) == ["Cy", "went"]
    assert browser.get_log("browser") == []


def test_nested_span_errors_are_listed_and_filtered(open_report, run, browser, tmp_path):
    bank = [4, 19, "ORG"]
    england = [12, 19, "LOC"]
    files = {
        "gold.jsonl": [[bank, england], [bank, england], [bank]],
        "system.jsonl": [[bank, england], [bank, [4, 8, "FAC"]], [bank, england]],
    }
    for name, span_lists in files.items():
        records = [{"text": "The Bank of England met", "label": spans} for spans in span_lists]
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    run("eval", "--gold", "gold.jsonl", "system.jsonl", "--html", "nested.html")
    browser.get((tmp_path / "nested.html").as_uri())
    find_all = partial(browser.find_elements, "css selector")
    assert get_texts(find_all(".sentence li")) == [
        "record 2 Bank of England only gold: LOC [England] only predicted: FAC [Bank]"
        " missed spurious",
        "record 3 Bank of England only predicted: LOC [England] spurious",
    ]
    assert get_bar_texts(find_all(".token .predicted")) == [
        *("ORG", "FAC", "", ""),
        *("ORG", "", "", "LOC"),
    ]
    select_option(find_all, "kind", "spurious")
    assert get_texts(find_all("#count")) == ["2 of 2 wrong sentences"]
    select_option(find_all, "predicted", "type:LOC")
    assert get_texts(find_all(".line")) == ["record 3"]
