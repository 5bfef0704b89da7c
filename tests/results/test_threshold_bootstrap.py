"""The bootstrap of a metric at a threshold that lies between two slabs."""

import numpy as np
import pytest

import fastroc as fr
from tests.helpers import shrunk


def logits(rows):
    random = np.random.default_rng(0)
    labels = random.random(rows) < 0.4
    return labels, random.normal(size=rows) + 2 * labels - 1


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("weight", [None, np.arange(2000) % 3 + 1.0])
@pytest.mark.parametrize("metric", ["f1", "mcc"])
def test_logits_at_zero_have_the_interval_of_the_rows_that_zero_flags(metric, weight, lower):
    labels, scores = logits(2000)
    curve = fr.curve(labels, -scores if lower else scores, weight=weight, lower=lower)
    flags = fr.curve(labels, scores >= 0, weight=weight)
    found = curve.bootstrap(f"{metric}@threshold=0")
    assert found.low < found.estimate < found.high
    assert found.to_dict() == pytest.approx(flags.bootstrap(f"{metric}@threshold=1").to_dict())


def test_thresholds_that_flag_the_same_rows_have_one_interval():
    labels, scores = logits(40)
    with shrunk():
        curve = fr.curve(labels, scores)
        for score in scores.tolist():
            at, under = (
                curve.bootstrap(f"f1@threshold={threshold}", replicates=50)
                for threshold in (score, score - 1e-9)
            )
            assert at == under
