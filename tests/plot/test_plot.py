from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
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
    result = fr.multiclass(
        labels, np.random.default_rng(0).normal(size=(3000, 100)) + 3 * np.eye(100)[labels]
    )
    ax = plot.confusion(result, axes())
    assert len(ax.get_xticks()) <= 34 and not ax.texts
    np.testing.assert_allclose(ax.images[0].get_array(), result.confusion_matrix().matrix / 30)
    assert len(plot.roc(result, axes()).get_legend().get_texts()) == 7


@pytest.mark.parametrize("draw", [plot.roc, plot.pr, plot.det, plot.thresholds, plot.cost])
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
