from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import fastroc as fr
from fastroc import plot
from fastroc.plot.style import render
from tests.helpers import FRAUD, cli, sample
from tests.results.test_curve import distance_to_line

CURVE = fr.curve(*sample(3000)[:2])
MODELS = {"a": CURVE, "b": fr.curve(*sample(3000, digits=1)[:2])}


def axes():
    return Figure().add_subplot()


def line(ax, label):
    (found,) = (line for line in ax.get_lines() if line.get_label().startswith(label))
    return found


def entries(ax):
    """Return the legend's texts, having checked that no colour or marker repeats in it."""
    handles = ax.get_legend().legend_handles
    markers = [handle.get_marker() for handle in handles if handle.get_marker() != "None"]
    assert len({to_hex(handle.get_color()) for handle in handles}) == len(handles)
    assert len(set(markers)) == len(markers)
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_roc_shows_models_points_hull_costs_and_mixture():
    models = MODELS | {"legacy": fr.Confusion(tp=8, fn=2, fp=3, tn=7)}
    hull, costs = fr.hull(models), {"cost_fn": 3, "prevalence": 0.2}
    ax = plot.roc(models, axes(), hull=True, point=hull.mixture(fpr=0.4), **costs)
    assert f"a (AUC {CURVE.auc():.4f})" in [text.get_text() for text in ax.get_legend().get_texts()]
    assert line(ax, "legacy").get_xydata().tolist() == [[0.3, 0.8]]
    assert np.array_equal(line(ax, "Convex").get_xydata(), np.c_[hull.fpr, hull.tpr])
    (x0, y0), (x1, y1) = line(ax, "Iso-cost").get_xydata()
    assert (y1 - y0) / (x1 - x0) == pytest.approx(4 / 3)
    assert (hull.tpr - (y0 + 4 / 3 * (hull.fpr - x0))).max() == pytest.approx(0, abs=1e-12)
    assert line(ax, "Mixture").get_xdata() == [0.4]


@pytest.mark.parametrize("kind", ["roc", "log", "det", "pr"])
def test_thinning_holds_on_the_axes_that_are_drawn(kind):
    curve = fr.curve(*sample(400_000, prevalence=0.02)[:2])
    ax = (
        plot.roc(curve, axes(), log_fpr=kind == "log")
        if kind in ("roc", "log")
        else getattr(plot, kind)(curve, axes())
    )
    roc, pr = curve.roc(), curve.pr()
    full = {"det": np.c_[roc.fpr, 1 - roc.tpr], "pr": np.c_[pr.recall, pr.precision]}.get(
        kind, np.c_[roc.fpr, roc.tpr]
    )
    picks = np.unique(
        np.r_[np.geomspace(1, len(full) - 1, 700), np.linspace(0, len(full) - 1, 700)].astype(int)
    )
    to_axes, drawn = (
        (ax.transData + ax.transAxes.inverted()).transform,
        line(ax, "score").get_xydata(),
    )
    assert len(drawn) < 10_000
    assert distance_to_line(to_axes(full[picks]).clip(0, 1), to_axes(drawn).clip(0, 1)) <= 1.01e-3


def test_pr_is_steps_over_the_prevalence():
    ax = plot.pr(CURVE, axes())
    assert line(ax, "score").get_drawstyle() == "steps-pre"
    assert line(ax, "Prevalence").get_ydata()[0] == pytest.approx(CURVE.positives / 3000)


def test_threshold_and_cost_curves_hold_true_values():
    for threshold, f1 in line(plot.thresholds(CURVE, axes()), "F1").get_xydata()[::100]:
        assert f1 == pytest.approx(CURVE.at(threshold).f1)
    x, y = line(plot.cost(MODELS, axes()), "a").get_data()
    for share in (0.1, 0.5, 0.8):
        costs = {"cost_fp": 1, "cost_fn": 1, "prevalence": share}
        assert np.interp(share, x, y) == pytest.approx(CURVE.cheapest(**costs).cost(**costs))


def test_many_classes_stay_readable():
    labels = np.arange(3000) % 100
    result = partial(fr.multiclass, softmax=False)(
        labels, np.random.default_rng(0).normal(size=(3000, 100)) + 3 * np.eye(100)[labels]
    )
    ax = plot.confusion(result, axes())
    assert len(ax.get_xticks()) <= 34 and not ax.texts
    np.testing.assert_allclose(ax.images[0].get_array(), result.confusion_matrix().matrix / 30)
    assert len(plot.roc(result, axes()).get_legend().get_texts()) == 7


@pytest.mark.parametrize(
    "draw", [plot.roc, plot.pr, plot.det, plot.thresholds, plot.cost, plot.gains, plot.scores]
)
@pytest.mark.parametrize(
    "scores", [[1, 1, 1, 1], [np.inf, -np.inf, 3, 0], [True, False, True, True]]
)
def test_odd_curves_and_names_are_drawn_as_text(draw, scores):
    name = r"_$\bad{x$ <b>&"
    svg = render(lambda ax: draw({name: fr.curve([1, 0, 1, 0], scores)}, ax), "svg")
    assert name in "".join(ElementTree.fromstring(svg).itertext())


def test_without_axes_a_pyplot_figure_is_made():
    for ax in (plot.roc(CURVE.hull(), log_fpr=True), plot.confusion(CURVE.at(0.5))):
        assert pyplot.fignum_exists(ax.figure.number)
    pyplot.close("all")
    with pytest.raises(fr.InputError, match="Cannot draw"):
        plot.roc([0.1, 0.2])


@pytest.mark.parametrize(
    ("extension", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_the_command_line_writes_each_format(tmp_path, extension, magic):
    cli(
        "eval",
        FRAUD,
        "--label",
        "label",
        "--score",
        "new_model",
        "--plot",
        tmp_path / f"a.{extension}",
    )
    assert (tmp_path / f"a.{extension}").read_bytes().startswith(magic)


@pytest.mark.parametrize("draw", [plot.roc, plot.pr, plot.det, plot.gains, plot.calibration])
def test_calls_on_one_axes_share_a_guide_and_no_colour(draw):
    ax = draw(CURVE, axes(), label="first", color="#0072B2")
    for k in range(15):
        draw(CURVE, ax, label=f"run {k}")
    assert len(entries(ax)) == 17 and entries(ax)[0].startswith("first")
    with pytest.raises(fr.InputError, match="one model"):
        draw(MODELS, ax, label="both")


@pytest.mark.parametrize("draw", [plot.roc, plot.pr, plot.det, plot.cost])
def test_twelve_models_with_long_names_stay_distinct(draw):
    names = [f"{'a' * 50}{k // 2}{'b' * 50}{k % 2}" for k in range(12)]
    points = (fr.Confusion(tp=5 + k, fn=20, fp=1 + k, tn=50) for k in range(12))
    texts = entries(draw(dict(zip(names, points, strict=True)), axes()))
    assert len(set(texts)) == 13 and max(map(len, texts)) < 50


def test_a_sweep_is_joined_labelled_and_marked():
    sweep = fr.sweep({f"t{cut}": CURVE.at(cut) for cut in (0.2, 0.4, 0.6, 0.8)})
    ax = plot.roc({"cuts": sweep, "whole": CURVE}, axes())
    joined = np.c_[np.r_[0, sweep.fpr, 1], np.r_[0, sweep.tpr, 1]]
    assert np.array_equal(ax.get_lines()[0].get_xydata(), joined)
    assert [text.get_text() for text in ax.texts] == sweep.settings
    assert f"Nearest the corner: setting {sweep.best('corner_distance').setting}" in entries(ax)
    cheapest = sweep.cheapest(cost_fn=9).setting
    assert f"Least cost: setting {cheapest}" in entries(plot.roc(sweep, axes(), cost_fn=9))


def test_several_costs_points_and_mixtures():
    ax = plot.roc(CURVE, axes(), cost_fn=[1, 4, 9], cost_fp=2)
    for cost in (1, 4, 9):
        point = CURVE.cheapest(cost_fp=2, cost_fn=cost)
        assert line(ax, f"cost_fn {cost}:").get_xydata().tolist() == [[point.fpr, point.tpr]]
    assert len(entries(ax)) == 6
    point = CURVE.best("recall", min_precision=0.9)
    assert line(plot.pr(CURVE, axes(), point=point), "Chosen").get_xdata() == [point.recall]
    assert line(plot.det(CURVE, axes(), point=point), "Chosen").get_ydata() == [point.fnr]
    marks = line(plot.thresholds(CURVE, axes(), point=point), "Chosen").get_xydata()
    assert marks[1].tolist() == [point.threshold, point.recall]
    ends = {"a": CURVE.at(0.7), "b": CURVE.at(0.3)}
    ax = plot.roc(ends, axes(), point=fr.mix(*ends.values(), 0.5))
    on_an_end = [mark for mark in ax.get_lines() if list(mark.get_xdata()) == [ends["a"].fpr]]
    assert [mark.get_markerfacecolor() == "none" for mark in on_an_end] == [False, True]


def test_det_has_ticks_down_to_what_the_rows_resolve():
    ax = plot.det(fr.curve(*sample(400_000, prevalence=0.02)[:2]), axes())
    assert (ax.get_xticks()[0], ax.get_yticks()[0]) == pytest.approx((1e-6, 1e-4))
    assert {1e-4, 1e-3, 0.01} <= set(ax.get_xticks())


@pytest.mark.parametrize("lower", [False, True])
def test_scores_calibration_and_gains_hold_true_values(lower):
    y, s, w = sample(3000, dtype="f8")
    curve = fr.curve(y != lower, s, weight=w, lower=lower)
    edges, shares = line(
        plot.scores(curve, axes()), "Negatives" if lower else "Positives"
    ).get_data()
    assert shares[:-1] == pytest.approx(np.histogram(s[y], edges, weights=w[y])[0] / w[y].sum())
    table, drawn = (
        curve.calibration(strategy="uniform"),
        line(plot.calibration(curve, axes()), "score"),
    )
    assert list(drawn.get_ydata()) == table["positive_rate"].to_pylist()
    assert drawn.get_xdata() == pytest.approx(abs(lower - table["mean_score"].to_numpy()))
    recall = np.interp(0.25, *line(plot.gains(curve, axes()), "score").get_data())
    assert recall == pytest.approx(curve.metric("recall@top=25%"), abs=2e-3)


def test_slices_are_ranked_or_in_time_and_folds_are_curves():
    ranked, weekly = (
        fr.evaluate("label", "new_model", by=by, data=FRAUD) for by in ("country", "time:week")
    )
    ax = plot.slices(ranked, axes())
    assert ax.get_yticklabels()[0].get_text() == "BR"
    assert line(ax, "new_model").get_xdata()[0] == ranked.slices["BR",]["new_model"].auc()
    times, values = line(plot.slices(weekly, axes(), metric="brier"), "new_model").get_data()
    assert (
        list(times) == sorted(times)
        and list(values) == weekly.table(["brier"])["brier"].to_pylist()[1:]
    )
    assert entries(plot.roc(ranked.slices, axes()))[0] == "country=BR (AUC 0.9069)"


def test_errors_without_the_diagonal_and_names_on_a_binary_matrix():
    matrix = fr.confusion_matrix([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1])
    shares = plot.confusion(matrix, axes(), errors=True).images[0].get_array()
    assert shares.filled(-1).tolist() == [[-1, 0.25], [0, -1]]
    point = fr.confusion(["spam", "ham"], ["spam", "ham"], positive="spam")
    for names, shown in ((None, ["spam", "not spam"]), (["bad", "good"], ["bad", "good"])):
        ax = plot.confusion(point, axes(), names=names)
        texts = [label.get_text() for label in ax.get_yticklabels()]
        assert texts == [f"{shown[0]}\n(positive)", f"{shown[1]}\n(negative)"]
