"""The report, in a real headless Chromium."""

import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import fastroc as fr
from tests.helpers import DIGITS, FRAUD, sample

CHROMIUM = (
    os.environ.get("FASTROC_CHROMIUM")
    or shutil.which("chromium")
    or shutil.which("chromium-browser")
)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        stop = pytest.fail if os.environ.get("FASTROC_REQUIRE_BROWSER") else pytest.skip
        stop("no Chromium: install it, or set FASTROC_CHROMIUM to its path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    page, problems, path = (
        browser.new_page(viewport={"width": 360, "height": 700}),
        [],
        tmp_path / "report.html",
    )
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on(
        "request",
        lambda r: r.url == path.as_uri() or r.url.startswith("data:") or problems.append(r.url),
    )

    def show(result):
        fr.write_report(result, path)
        assert path.stat().st_size < 2e6
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield show
    page.close()
    assert not problems


def shown_point(page, curve):
    """Return the library's point at the threshold on the page, having checked the page's counts."""
    text = page.inner_text("#threshold")
    point = curve.at(None if text == "nothing" else int(text) if text.isdigit() else float(text))
    counts = [
        float(page.inner_text(f"#{cell}").replace(",", "")) for cell in ("tp", "fp", "fn", "tn")
    ]
    assert counts == [point.tp, point.fp, point.fn, point.tn]
    return point


def test_the_slider_shows_the_librarys_counts(show):
    result = fr.evaluate("label", ["new_model", "old_model"], by="country", data=FRAUD)
    page, curve = show(result), result["old_model"]
    assert "Positives are rare" in page.inner_text(
        ".note >> nth=0"
    ) and "country=null" in page.inner_text("main")
    assert page.get_attribute("img >> nth=0", "alt").startswith("Precision")
    assert f"{curve.auc():.4f} [{curve.auc_interval().low:.4f}," in page.text_content(
        "table >> nth=0"
    )
    page.select_option("#model", "old_model")
    assert shown_point(page, curve) == curve.best()
    page.focus("#slider")
    points = []
    for key in ("Home", "PageUp", "ArrowRight", "End"):
        page.keyboard.press(key)
        points.append(shown_point(page, curve))
    assert points[0].tn == points[-1].tp == 0 and len(set(points)) == 4
    page.fill("#cost-fn", "35")
    page.fill("#prevalence", "0.01")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    costs = {"cost_fp": 1, "cost_fn": 35, "prevalence": 0.01}
    assert shown_point(page, curve) == curve.cheapest(**costs)
    assert page.inner_text("#cost") == f"{curve.cheapest(**costs).cost(**costs):.4f}"
    page.fill("#cost-fn", "-1")
    assert "zero or more" in page.inner_text("#problem")


def test_a_multiclass_report(show):
    result = fr.multiclass("label", "probability", data=DIGITS)
    page = show(result)
    page.select_option("#model", "8")
    assert shown_point(page, result[8]) == result[8].best()
    assert f"{result.auc():.4f}" in page.inner_text("main") and "Hardest pairs" in page.inner_text(
        "main"
    )


def test_names_stay_text_and_integers_stay_whole(show):
    name = "</script><img src=x onerror=alert(1)>{{7*7}}"
    result = fr.evaluate(
        [0, 1, 0, 1, 0], {name: 2**60 + np.arange(5)}, by={name: [name] * 4 + ["lone"]}
    )
    page = show(result)
    assert name in page.inner_text("table >> nth=0") and page.locator("img[src=x]").count() == 0
    assert shown_point(page, result[name]) == result[name].best()


def test_one_class_has_no_slider(show):
    page = show(fr.curve([1, 1], [0.2, 0.3]))
    assert (
        "there are no negatives" in page.inner_text("main") and page.locator("#slider").count() == 0
    )


def test_size_is_bounded_whatever_was_scored(tmp_path):
    labels, scores, weights = sample(300_000, dtype="f8")
    random = np.random.default_rng(0)
    models = {"é" * 99 + str(k): scores + random.normal(size=len(scores)) / 5 for k in range(26)}
    truth = np.arange(20_000) % 400
    for result in (
        fr.evaluate(labels, models, weight=weights / 7, by=np.arange(len(scores)) % 40),
        fr.multiclass(truth, random.normal(size=(20_000, 400)) + np.eye(400)[truth]),
    ):
        fr.write_report(result, tmp_path / "a.html")
        assert (tmp_path / "a.html").stat().st_size < 2e6
