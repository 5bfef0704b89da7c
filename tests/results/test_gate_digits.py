"""A failed check shows few digits, but never so few that it looks like a pass."""

import numpy as np
import pytest

import fastroc as fr

LABELS, SCORES = [0, 1, 0, 0], [0.1, 0.3, 0.2, 0.4]  # The AUC is 2/3.


@pytest.mark.parametrize(
    ("requirement", "shown"),
    [
        ("auc >= 0.9", "0.666667"),
        ("auc <= 0.5", "0.666667"),
        ("auc >= 0.666667", "0.6666667"),
        ("auc > 0.66666667", "0.666666667"),
        ("auc <= 0.66666666", "0.666667"),
        ("auc >= 0.6666666666666667", "0.6666666666666666"),
        ("recall@threshold=0.3 > 1", "1"),
    ],
)
def test_a_failure_has_the_digits_that_explain_it(requirement, shown):
    (check,) = fr.check(LABELS, SCORES, requirement).failures
    assert check.measured == shown
    assert list(check.to_dict()) == ["requirement", "slice", "value", "passed", "undefined"]


def test_a_count_that_fails_is_shown_whole():
    labels = np.arange(1_234_567) > 0
    verdict = fr.check(labels, labels, ["rows >= 2000000", "positives >= 2000000"])
    assert [check.measured for check in verdict.failures] == ["1234567", "1234566"]
