"""Paired tests of models whose scores are equal, but of different types."""

import numpy as np
import pytest

import fastroc as fr
from tests.helpers import sample


def test_a_threshold_that_flags_other_rows_in_another_type_makes_a_difference():
    labels, narrow, _ = sample(2000, digits=1)
    wide, metric = narrow.astype("f8"), "recall@threshold=0.7"
    found = fr.compare(labels, wide, narrow, metric=metric)
    flags = fr.compare(labels, wide >= 0.7, narrow >= np.float32(0.7), metric=metric)
    assert found.difference.estimate == pytest.approx(-np.mean(narrow[labels] == np.float32(0.7)))
    assert found.difference.to_dict() == pytest.approx(flags.difference.to_dict())
    assert not fr.check(labels, wide, f"delta.{metric}.low >= -0.01", baseline=narrow).passed


def test_integers_that_floats_would_tie_make_a_difference():
    labels, scores, _ = sample(2000)
    exact = (scores * 1000).astype("i8") + 2**62
    found = fr.compare(labels, exact, exact.astype("f8"))
    assert found.difference.estimate == pytest.approx(found.auc - found.baseline_auc)
    assert found.difference.low > 0


@pytest.mark.parametrize("metric", ["auc", "partial_auc@fpr=0.3", "f1@threshold=0.5", "log_loss"])
def test_a_type_that_changes_nothing_makes_no_difference(metric):
    labels, narrow, weight = sample(3000)
    found = fr.compare(labels, narrow.astype("f8"), narrow, metric=metric, weight=weight)
    assert (found.difference.low, found.difference.high, found.p_value) == (0, 0, 1)
