"""Fixtures that open the HTML report in headless Chromium."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from labels.test_spans import parse_labels
from selenium import webdriver
from support.browser import (
    set_viewport_width,
)

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.evaluation.scores import evaluate_labels
from tagger.report.html_report import render_html_report

CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --disable-dev-shm-usage --kiosk"
)
# These render the browser's own toolbar, or rebuild a frame for each page, at a high CPU cost.
DISABLED_FEATURES = (
    "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,"
    "RenderDocument,SpareRendererForSitePerProcess"
)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """One headless Chromium for all report tests."""
    chromium = shutil.which("chromium")
    driver = shutil.which("chromedriver")
    if not (chromium and driver):
        skip_or_fail = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        skip_or_fail("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in [*CHROMIUM_FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]:
        options.add_argument(flag)
    options.add_argument(f"--disable-features={DISABLED_FEATURES}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture
def open_report(browser, tmp_path):
    """Open the report for some labels, and return a function that finds elements by CSS."""

    def open_page(gold, predicted, scheme, word="word", *, words=None, baseline=None, **overrides):
        labels, lengths = parse_labels(gold)
        tokens = words.replace("|", "").split() if words else [word] * len(labels.ids)
        corpus = Corpus((Column.from_texts(tokens),), lengths).with_labels(labels)
        overrides = {
            "corpus": corpus,
            "token_probabilities": np.linspace(0, 1, len(tokens)),
            **overrides,
        }
        scores = replace(
            evaluate_labels(labels, parse_labels(predicted)[0], lengths, scheme), **overrides
        )
        summary = scores.to_json()
        if baseline:
            baseline = replace(
                evaluate_labels(labels, parse_labels(baseline)[0], lengths, scheme), corpus=corpus
            )
            summary["comparison"] = {"against": "old", **scores.compare_with(baseline)}
        (tmp_path / "page.html").write_bytes(
            render_html_report(word, summary, scores, baseline, "new")
        )
        browser.get((tmp_path / "page.html").as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    set_viewport_width(browser, 1280)
    yield open_page
    assert browser.get_log("browser") == []
