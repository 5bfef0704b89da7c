"""Intervals of samples with little variation, at the ends of a metric's range, and on ties."""

import math

import numpy as np
import pytest

import fastroc as fr

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 400
LABELS = np.arange(ROWS) % 4 == 0
NOISE = np.random.default_rng(0).random(ROWS)
DESIGNS = {
    "plain": {},
    "weighted": {"weight": NOISE[::-1] + 0.5},
    "clustered": {"cluster": np.arange(ROWS) // 8},
}
each_design = pytest.mark.parametrize("given", DESIGNS.values(), ids=DESIGNS)


def ends(curve, name):
    found = curve.to_dict([name], level=0.95)
    return found[f"{name}_low"], found[f"{name}_high"]


@each_design
@pytest.mark.parametrize("is_reversed", [False, True])
def test_an_interval_holds_only_values_that_the_metric_can_take(given, is_reversed):
    spans = {
        "hull_auc": (0.5, 1),
        "partial_auc@fpr=0.1": (0, 0.1),
        "standardized_auc@fpr=0.1": (0.9 / 1.9, 1),
        "balanced_accuracy@threshold=0.5": (0, 1),
        "corner_distance@threshold=0.5": (0, math.sqrt(2)),
        "brier": (0, 1),
    }
    for errors in ([0], [0, 1, 4]):
        is_high = LABELS ^ is_reversed ^ np.isin(np.arange(ROWS), errors)
        curve = fr.curve(LABELS, abs(is_high - NOISE / 1000), **given)
        for name, (least, most) in spans.items():
            low, high = ends(curve, name)
            assert least - 1e-15 <= low <= curve.metric(name) <= high <= most, name
