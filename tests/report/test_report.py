"""The report, in a real headless Chromium."""

import base64
import io
import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import fastroc as fr
from fastroc._text import rate
from tests.helpers import DIGITS, FRAUD, ROOT, cli, cli_json, sample, write_parquet

pytestmark = pytest.mark.slow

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
        stop = pytest.fail if os.environ.get("FASTROC_REQUIRE_ALL") else pytest.skip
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

    def show(result, *flags, **options):
        if flags:
            cli("eval", result, "--label", "label", *flags, "--report", path)
        else:
            fr.write_report(result, path, **options)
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
    assert "Positives are rare" in page.inner_text(".findings")
    assert "country=null" in page.inner_text("main")
    assert page.get_attribute("img >> nth=0", "alt").startswith("Precision")
    assert f"{curve.auc():.4f} [{curve.auc_interval().low:.4f}," in page.text_content(
        "table >> nth=0"
    )
    assert "Youden" in page.inner_text("#start")
    page.select_option("#model", "old_model")
    page.click("#restart")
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
    point = fr.Goal(**costs).choose(result).point
    assert shown_point(page, result[page.input_value("#model")]) == point
    assert page.inner_text("#cost") == f"{point.cost(**costs):.4f}"
    page.fill("#cost-fn", "-1")
    assert "zero or more" in page.inner_text("#problem")


def test_a_multiclass_report(show):
    result = fr.multiclass("label", "probability", data=DIGITS)
    page = show(result)
    page.select_option("#model", "8")
    page.click("#restart")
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
        fr.multiclass(truth, random.normal(size=(20_000, 400)) + np.eye(400)[truth], softmax=False),
    ):
        fr.write_report(result, tmp_path / "a.html")
        assert (tmp_path / "a.html").stat().st_size < 2e6


SAMPLE = (FRAUD, "--score", "old_model", "--score", "new_model", "--by", "country")

# The cells whose text does not fit in them, or lies beyond the window or a box that scrolls.
CLIPPED = """[...document.querySelectorAll("td, dd, output")].filter((cell) => {
  const range = document.createRange();
  range.selectNodeContents(cell);
  const text = range.getBoundingClientRect(), box = cell.getBoundingClientRect();
  const outer = (cell.closest(".scroll") ?? document.body).getBoundingClientRect();
  const right = Math.min(box.right, outer.right, innerWidth);
  return text.right > right + 1 || text.bottom > outer.bottom + 1;
}).map((cell) => cell.textContent)"""


def test_the_first_screen_has_the_findings(show):
    page = show(*SAMPLE)
    page.set_viewport_size({"width": 1280, "height": 720})
    box, text = page.locator(".findings").bounding_box(), page.inner_text(".findings")
    assert box["y"] + box["height"] < 720
    gap = fr.compare("label", "new_model", "old_model", data=FRAUD).difference
    assert (
        f"paired test of AUC, new_model is better than old_model: a gap of 0.1125 [{gap.low:.4f},"
        in text
    )
    assert "Weak slice: country=BR" in text
    assert "Overall, old_model has the better recall@fpr=0.001" in text


def test_no_number_is_clipped_on_a_phone_or_on_paper(show):
    metrics = ["auc", "average_precision", "recall@fpr=0.001", "value_recall@fpr=0.01", "brier"]
    page = show(*SAMPLE, "--value", "amount", *(f"--metric={name}" for name in metrics))
    for width in (320, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CLIPPED) == []
    printed = " ".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages)
    for count in ("15,345", "15,098", "9,775", "4,076", "31,307", "2,397", "77,998"):
        assert printed.count(count) >= 4, count  # Two models, in two tables.
    colours = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert colours == ["rgb(255, 255, 255)", "rgb(20, 20, 20)"]


def test_the_panel_counts_in_slices_keeps_its_rate_and_survives_back(show, tmp_path):
    result = fr.evaluate("label", ["new_model", "old_model"], by="country", data=FRAUD)
    page = show(result)
    page.fill("#wanted", "0.001")
    for model in ("new_model", "old_model", "new_model", "old_model"):
        page.select_option("#model", model)
        point = shown_point(page, result[model])
        assert point == result[model].best("recall", max_fpr=0.001)
    page.select_option("#slice", "country=BR")
    assert shown_point(page, result.slices["BR",]["old_model"]).threshold == point.threshold
    page.fill("#prevalence", "0.001")
    there = shown_point(page, result.slices["BR",]["old_model"])
    assert page.inner_text("#precision-there") == f"{there.tpr / (there.tpr + 999 * there.fpr):.4f}"
    page.goto("data:text/html,elsewhere")
    page.go_back()
    place = page.input_value("#slice")
    models = result if place == "all rows" else result.slices[place[8:],]
    shown_point(page, models[page.input_value("#model")])


def test_what_was_asked_for_is_shown(show, tmp_path):
    curve = fr.curve("label", "old_model", data=FRAUD)
    (point := curve.best("recall", max_fpr=0.0123)).rule.save(tmp_path / "rule.json")
    asked = (
        "--metric",
        "ks",
        "--group",
        "user_id",
        "--rule",
        tmp_path / "rule.json",
        "--level",
        0.8,
    )
    page = show(*SAMPLE[:-1], "time:week", *asked)
    text, grouped = (
        page.inner_text("main"),
        fr.grouped_auc("label", "old_model", "user_id", data=FRAUD),
    )
    for number in (
        curve.bootstrap("ks", level=0.8).low,
        grouped.value,
        point.interval("fpr", 0.8).high,
    ):
        assert f"{number:.4f}" in text
    assert "80% confidence" in text and "By the paired test" in text
    assert shown_point(page, curve) == point and "rule's" in page.inner_text("#start")
    captions = " ".join(page.locator("figcaption").all_inner_texts())
    assert all(word in captions for word in ("period", "Calibration", "Gains"))


def test_the_one_broken_slice_of_many_leads_and_tiny_ones_do_not(show):
    y, s, _ = sample(80_000)
    region = np.arange(80_000) % 400
    region[:4], y[:4], s[:4] = -1, [0, 0, 1, 1], [0.9, 0.8, 0.1, 0.2]
    broken = np.where(region == 397, s[::-1], s)
    page = show(fr.evaluate(y, {"a": broken, "b": s.round(1) // 0.5}, by={"region": region}))
    assert re.search(r"Weak slice: region=397 \(0.[45]\d+\), against", page.inner_text(".findings"))
    assert page.inner_text("[aria-label=Slices] td >> nth=0") == "region=397"
    assert "150 worst of 401" in page.inner_text("main")


@pytest.mark.parametrize("count", [10, 30])
def test_the_last_of_many_models_can_win(show, tmp_path, count):
    random, y = np.random.default_rng(0), np.arange(2000) % 2
    models = {
        f"m{k}": random.normal(size=2000) + y * (2 if k == count - 1 else 0.5) for k in range(count)
    }
    path = write_parquet(tmp_path / "d.parquet", label=y, **models)
    page = show(path, *(f"--score={name}" for name in models))
    assert f"paired test of AUC, m{count - 1} is better" in page.inner_text(".findings")
    source = page.get_attribute("img[alt^=Cost]", "src").partition(",")[2]
    assert f">m{count - 1}<" in base64.b64decode(source).decode()


def test_a_model_that_wins_one_slice_is_named_and_noise_is_not(show):
    random, y, zone = np.random.default_rng(0), np.arange(8000) % 2, np.arange(8000) // 400
    models = {f"m{k}": random.normal(size=8000) + y * (2 - k / 50) for k in range(9)}

    def findings():
        return show(fr.evaluate(y, models, by=zone, baseline="m0").against(None)).inner_text("main")

    assert "loses" not in findings() and "▼" not in findings()
    models["specialist"] = random.normal(size=8000) + y * np.where(zone == 7, 9, 0.5)
    text = findings()
    assert "In by=7, specialist has the better" in text and "▼" in text


def test_slices_that_cannot_be_judged_get_no_all_clear(show):
    y, s, _ = sample(2000)
    text = show(fr.evaluate(y, s, by=y)).inner_text(".findings")
    assert "2 of 2 slices are not judged" in text and "No single slice" not in text
    zone = np.arange(2000) % 4
    page = show(
        fr.evaluate(y, np.where(zone == 3, s[::-1], s), by=zone), metrics=["recall@fpr=0.005"]
    )
    assert "Weak slice: by=3" in page.inner_text(".findings")


def test_the_sliders_ends_mean_the_same_with_lower(show):
    y, s, _ = sample(500)
    page = show(curve := fr.curve(y, -s, lower=True))
    page.press("#slider", "Home")
    assert (
        page.inner_text(".ends").startswith("Flag everything") and not shown_point(page, curve).tn
    )


@pytest.mark.parametrize(
    ("sample_", "first", "changes"),
    [
        ((ROOT / "data/breast_cancer.parquet", "--score=logistic"), "5", [("20", ""), ("1", "1%")]),
        ((*SAMPLE, "--value=amount"), "value", [("1", ""), ("20", ""), ("value", "0.001")]),
    ],
)
def test_the_least_cost_is_the_commands(show, sample_, first, changes):
    flags = [flag for flag in sample_[1:] if flag not in ("--by", "country")]
    page = show(*sample_, "--cost-fn", first)
    for miss, prevalence in [(first, ""), *changes]:
        page.fill("#cost-fn", miss)
        page.fill("#prevalence", prevalence)
        costs = [
            "--cost-fn",
            miss,
            *(["--prevalence", prevalence.replace("1%", "0.01")] if prevalence else []),
        ]
        chosen = cli_json("threshold", sample_[0], "--label=label", *flags, *costs)
        shown = (
            page.input_value("#model"),
            float(page.inner_text("#threshold")),
            page.inner_text("#cost"),
        )
        assert shown == (chosen["model"], chosen["threshold"], rate(chosen["cost"]["expected"]))
        assert page.inner_text("#start") == "This is the least cost."
        if not prevalence and miss == first:
            assert f"flag {chosen['model']} >= {chosen['threshold']}" in page.inner_text(
                ".findings"
            )
    page.press("#slider", "Home")
    page.fill("#cost-fp", "2")
    assert "least cost" not in page.inner_text("#start")


def test_a_percentage_is_one_and_an_error_stands_by_its_input(show):
    page = show(curve := fr.curve("label", "new_model", data=FRAUD))
    page.locator("#wanted").clear()
    page.locator("#wanted").press_sequentially("1%")
    assert shown_point(page, curve) == curve.best("recall", max_fpr=0.01)
    for field, text in (("#wanted", "5"), ("#cost-fp", "1,000")):
        page.fill("#wanted", "0.5")
        page.fill(field, text)
        assert (
            0
            < page.locator("#problem").bounding_box()["y"] - page.locator(field).bounding_box()["y"]
            < 60
        )


def test_weeks_are_in_order_and_written_in_full(show):
    page = show(FRAUD, "--score=new_model", "--by=time:week")
    weeks = page.locator("#slice option").all_inner_texts()[1:]
    assert len(weeks) == 8 and weeks == sorted(weeks)
    page.select_option("#slice", weeks[2])
    assert page.inner_text("#counted") == f"Counting new_model in {weeks[2]}."
    source = page.get_attribute("img[alt^='Each period']", "src").partition(",")[2]
    assert ">2026-01-05<" in base64.b64decode(source).decode()


def test_a_scans_report(show):
    text = show(fr.scan("label", "new_model", ["country", "amount"], data=FRAUD)).inner_text("main")
    assert "new_model is weak in 1 of 16 slices" in text and text.count("▼") == 2
