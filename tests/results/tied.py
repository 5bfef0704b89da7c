"""Coverage on boolean scores, whose true metrics can be worked out by hand.

`python -m tests.results.tied` makes the long runs that docs/statistics.md reports.
"""

from typing import NamedTuple

import numpy as np

import fastroc as fr

ROWS, PREVALENCE, CLUSTER_ROWS = 400, 0.25, 4


class Case(NamedTuple):
    """A metric of a flag with these true rates or, given a second flag's, their difference."""

    metric: str
    truth: float
    rates: tuple[float, float]  # Its tpr and fpr.
    baseline: tuple[float, float] | None = None


RARE = 0.025, 0.002  # It often flags no positive.
CASES = {
    "rare auc": Case("auc", (1 + 0.025 - 0.002) / 2, RARE),
    "rare youden": Case("youden@threshold=0.5", 0.025 - 0.002, RARE),
    "few errors": Case("brier", 0.25 * 0.02 + 0.75 * 0.005, (0.98, 0.005)),
    "tie within the limit": Case("recall@fpr=0.1", 0.7, (0.7, 0.099)),
    "tie past the limit": Case("fpr@recall=0.8", 1, (0.79, 0.1)),
    "difference": Case("recall@fpr=0.1", 0.7 - 0.5, (0.7, 0.099), (0.5, 0.02)),
}


def coverage(name, samples, *, clustered):
    """Return the share of 95% intervals that hold the truth, and the share that are refused."""
    case, random = CASES[name], np.random.default_rng(0)
    clusters = np.arange(ROWS) // CLUSTER_ROWS
    given = {"cluster": clusters} if clustered else {}
    covered = []
    for _ in range(samples):
        draws = random.random((ROWS, 3))
        if clustered:  # Half of the rows are copies of their cluster's first.
            is_copy = random.random(ROWS) < 0.5
            draws[is_copy] = draws[clusters[is_copy] * CLUSTER_ROWS]
        labels = draws[:, 0] < PREVALENCE
        flags = draws[:, 1] < np.where(labels, *case.rates)
        if case.baseline:
            scores = {"new": flags, "old": draws[:, 2] < np.where(labels, *case.baseline)}
            result = fr.evaluate(labels, scores, baseline="old", **given)
            (row,) = result.differences([case.metric]).to_pylist()
            low, high = row["low"], row["high"]
        else:
            found = fr.curve(labels, flags, **given).to_dict([case.metric], level=0.95)
            low, high = found[f"{case.metric}_low"], found[f"{case.metric}_high"]
        if low is not None:
            covered.append(bool(low <= case.truth <= high))
    return sum(covered) / len(covered), (samples - len(covered)) / samples


if __name__ == "__main__":
    for name in CASES:
        print(name, *(coverage(name, 1000, clustered=one) for one in (False, True)), flush=True)
