"""Keyboard navigation, history, layout and contrast of the HTML report."""

import sys
from functools import partial

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from support.browser import (
    ERROR_KIND_CASES,
    MANY_SENTENCES,
    get_bounding_rect,
    get_sentence_numbers,
    get_texts,
    select_option,
    send_keys,
    set_viewport_width,
)


def test_skip_link_preserves_filters(open_report, browser):
    find_all = open_report(**ERROR_KIND_CASES)
    select_option(find_all, "kind", "missed")
    browser.refresh()
    assert send_keys(browser, Keys.TAB).text == "Skip to the wrong sentences"
    assert send_keys(browser, Keys.ENTER).text == "Wrong sentences"
    assert send_keys(browser, Keys.TAB) == find_all("#word")[0]
    assert get_sentence_numbers(find_all) == [3]
    assert browser.current_url.endswith("#kind=missed")


def test_table_is_one_tab_stop_and_back_restores_focus(open_report, browser):
    find_all = open_report("A B C C", "B C A B", None)
    for _ in range(4):  # the skip link, two tables, the heat map
        cell = send_keys(browser, Keys.TAB)
    assert cell.accessible_name == "A mistaken for B: 1"
    assert send_keys(browser, Keys.DOWN).accessible_name == "B mistaken for C: 1"
    assert send_keys(browser, Keys.DOWN).accessible_name == "C mistaken for B: 1"
    cell = send_keys(browser, Keys.LEFT)
    heading = send_keys(browser, Keys.ENTER)
    assert heading.text == "Wrong sentences"
    assert 0 <= get_bounding_rect(browser, heading)["top"] < 50
    assert get_texts(find_all(".sentence li .key")) == ["C", "A"]
    browser.back()
    assert browser.switch_to.active_element == cell
    assert send_keys(browser, Keys.TAB) == find_all("#word")[0]


def test_show_more_focuses_the_first_new_sentence(open_report, browser):
    find_all = open_report(*MANY_SENTENCES)
    find_all(".more")[0].send_keys(Keys.ENTER)
    assert browser.switch_to.active_element == find_all(".sentence")[50]
    browser.refresh()
    assert len(find_all(".sentence")) == 100


def test_filters_and_list_agree_after_back_forward_and_reload(open_report, browser):
    find_all = open_report(**ERROR_KIND_CASES)

    def get_state():
        gold_filter = find_all("#gold")[0].get_property("value")
        word_filter = find_all("#word")[0].get_property("value")
        return gold_filter, word_filter, get_sentence_numbers(find_all)

    states = [("", "", [1, 2, 3, 4, 5]), ("type:X", "", [1, 2]), ("type:X", "paris", [2])]
    select_option(find_all, "gold", "type:X")
    find_all("#word")[0].send_keys("paris")
    back, forward, reload = browser.back, browser.forward, browser.refresh
    leave_page = partial(browser.get, "about:blank")
    steps = [back], [back], [forward], [reload], [forward], [reload], [leave_page, back], [back]
    for actions, expected in zip(steps, [1, 0, 1, 1, 2, 2, 2, 1], strict=True):
        for action in actions:
            action()
        assert get_state() == states[expected]
    browser.get(browser.current_url.split("#")[0] + "#gold=type:gone&outcome=only-a&order=x")
    assert get_state() == states[0]


def test_filter_change_scrolls_to_the_first_match(open_report, browser):
    find_all = open_report(*MANY_SENTENCES)
    browser.execute_script("arguments[0].scrollIntoView()", find_all(".sentence")[30])
    select_option(find_all, "gold", "label:A")
    sentence_top = get_bounding_rect(browser, find_all(".sentence")[0])["top"]
    form_bottom = get_bounding_rect(browser, find_all("form")[0])["bottom"]
    assert get_sentence_numbers(find_all)[0] == 2
    assert 0 <= sentence_top - form_bottom < 20


def test_sticky_filters_are_never_obscured(open_report, browser):
    open_report(" | ".join(["B-X I-X B-Y " * 30] * 9), " | ".join(["B-X I-X O " * 30] * 9), "iob2")
    script = """
        const form = document.querySelector("form"), covered = [];
        document.querySelectorAll(".sentence")[2].scrollIntoView();
        for (let step = 0; step < 20; step++) {
            scrollBy(0, 9);
            for (const field of form.querySelectorAll("label:not([hidden]) > *, button")) {
                const { x, y, width, height } = field.getBoundingClientRect();
                const onTop = document.elementFromPoint(x + width / 2, y + height / 2);
                if (onTop !== field) covered.push(field.id);
            }
        }
        return covered;"""
    assert browser.execute_script(script) == []


@pytest.mark.parametrize("width", [1280, 400])
def test_long_labels_cause_no_horizontal_overflow(open_report, browser, width):
    set_viewport_width(browser, width)
    labels = [f"NOUN+Case={index}" + "|Number[psor]=Plur" * 6 for index in range(30)]
    labels[0] += "x" * 60
    gold = " ".join(labels).replace("|", "+")  # a bar would end the sentence
    shifted = " ".join(gold.split()[1:] + gold.split()[:1])
    find_all = open_report(gold, shifted, None, word="w" * 150, baseline=gold)
    for container in find_all("html, .scores, #heat-map"):
        assert container.get_property("scrollWidth") == container.get_property("clientWidth")


@pytest.mark.parametrize(
    ("words", "visual_order"),
    [
        ("הוא גר New York City היום .", ". היום New York City גר הוא"),
        ("Apple Watch 9 הושק אתמול בערב", "בערב אתמול הושק Apple Watch 9"),
        ("زار شركة Big ( GM ) في 2019 أمس", "أمس 2019 في Big ( GM ) شركة زار"),
        ("He said שלום עולם to us .", "He said עולם שלום to us ."),
    ],
)
def test_bidirectional_text_is_in_visual_order(open_report, words, visual_order):
    count = len(words.split())
    find_all = open_report("N " * count, "V " * count, None, words=words)
    left_to_right = sorted(find_all(".word"), key=lambda word: word.rect["x"])
    assert get_texts(left_to_right) == visual_order.split()


@pytest.mark.parametrize("words", ["Ann Lee flew to Oslo .", "הוא גר New York היום ."])
def test_copied_sentence_contains_only_its_words(open_report, browser, words):
    find_all = open_report("B-X I-X O O B-Y O", "B-X O O O B-X O", "iob2", words=words)
    browser.execute_script("getSelection().selectAllChildren(arguments[0])", find_all(".tokens")[0])
    control = Keys.COMMAND if sys.platform == "darwin" else Keys.CONTROL
    webdriver.ActionChains(browser).key_down(control).send_keys("c").key_up(control).perform()
    text_area = browser.execute_script(
        "return document.body.appendChild(document.createElement('textarea'))"
    )
    text_area.send_keys(control, "v")
    assert text_area.get_property("value").strip() == words


def test_all_text_has_enough_contrast(open_report, browser):
    """At least 4.5 to 1, as WCAG 2 defines it, against all the backgrounds behind the text."""
    find_all = open_report(
        **ERROR_KIND_CASES, baseline=ERROR_KIND_CASES["gold"].replace("B-Y", "O")
    )
    find_all("#word")[0].send_keys("e")
    color_script = """
        const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
        const paint = (colour, opacity = 1) => {
            Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity });
            canvas.fillRect(0, 0, 1, 1);
            return [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        };
        const styles = (e) => e ? [...styles(e.parentElement), getComputedStyle(e)] : [];
        return [...document.querySelectorAll("body *:not(svg *, option, optgroup)")].map((node) => {
            const all = styles(node);
            if (node.matches(".bar")) all.push(getComputedStyle(node, "::before"));
            const behind = all.map((style) => paint(style.backgroundColor)).at(-1);
            const opacity = all.reduce((product, style) => product * style.opacity, 1);
            return [behind, paint(all.at(-1).color, opacity)];
        });"""
    colors = np.array(browser.execute_script(color_script)) / 255  # [elements, 2, 3]
    linear = np.where(colors <= 0.04045, colors / 12.92, ((colors + 0.055) / 1.055) ** 2.4)
    luminance = linear @ [0.2126, 0.7152, 0.0722] + 0.05
    assert find_all(".token:not(.incorrect) .gold")
    assert (luminance.max(axis=1) / luminance.min(axis=1)).min() >= 4.5
