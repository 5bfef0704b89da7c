"""Any metric's spread, from rows that were hashed into groups. docs/statistics.md has the method.

A table has the mass in each step of a curve, by class and group. A replicate is the curve of half
of the groups. Models share the halves, which pairs them, and a cluster lies wholly in one group.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.folds.bootstrap import measured, seeded, undrawn
from fastroc.folds.curve_metric import CurveMetric
from fastroc.folds.replicates import Curves, Measured
from fastroc.folds.steps import Steps, around, close_up, coarse, is_coarsened, with_runs_joined
from fastroc.kernels.random_groups import GROUPS, half_samples
from fastroc.runtime.memory import scratch
from fastroc.runtime.threads import check_interrupt
from fastroc.tally.tally import Tally

FEWEST_UNITS = 5  # With fewer independent units, an error is too uncertain to use.

_CELLS_AT_ONCE = 1 << 15  # They stay in cache.
_LOGITS = np.arange(-17, 17, 0.1)  # Between these, rows have nearly one loss.


class GroupTable(NamedTuple):
    """Mass by step, class and group. Step k ends at `keys[k]`."""

    keys: Array
    mass: Array

    def at(self, keys: Array) -> Array:
        """Return the masses of the longer steps that end at some of its keys, and at its last."""
        starts = np.append(0, self.keys.searchsorted(keys[:-1], "right"))
        return np.add.reduceat(self.mass, starts, dtype=np.float64)


def keys_for(tally: Tally, metric: CurveMetric) -> Array:
    """Return the ends of the steps that a metric needs."""
    if metric.threshold is not None:
        return up_to_last(tally, [tally.order.last_flagged(metric.threshold)])
    steps = coarse(tally)
    if not metric.reads_scores:
        steps = with_runs_joined(steps)
    if not is_coarsened(tally):
        return steps.keys
    if metric.reads_scores:
        more = tally.order.keys((1 / (1 + np.exp(-_LOGITS))).astype(tally.order.dtype))
    else:
        more = _near_its_point(tally, metric, steps)
    return up_to_last(tally, np.concatenate([steps.keys, more]))


def up_to_last(tally: Tally, keys: Sequence[int | None] | Array) -> Array:
    """Return those of some keys that part a tally's rows, in order, and then its last key."""
    first, last = tally.slabs[0].first, tally.slabs[-1].last
    given = keys if isinstance(keys, np.ndarray) else [key for key in keys if key is not None]
    found = np.array(given, tally.order.key_type)
    return np.union1d(found[(found >= first) & (found < last)], np.array([last], found.dtype))


def replicates(
    tally: Tally, metric: CurveMetric, table: GroupTable, keys: Array, count: int, seed: int
) -> Measured:
    """Measure so many half-samples, in the steps that end at `keys`.

    Each 256 are balanced, so that together they give the variance of a sum without any noise.
    """
    ends = table.keys.searchsorted(keys, "right")
    size = max(_CELLS_AT_ONCE // len(keys), 1)
    random = seeded(seed)
    parts = []
    with scratch() as empty:
        out = empty(2 * (GROUPS + 1) * (len(keys) + 1), np.float64).reshape(2, GROUPS + 1, -1)
        for done in range(0, count, GROUPS):
            signs = random.choice([-1.0, 1.0], GROUPS)
            half_samples(table.mass, ends, signs, out, np.empty((3, GROUPS)))
            tp, fp = out[:, : min(count - done, GROUPS)]
            sample = Curves(*out[:, GROUPS:])  # The last curve is that of all the groups.
            for start in range(0, len(tp), size):
                check_interrupt()
                some = slice(start, start + size)
                parts.append(measured(tally, metric, keys, Curves(tp[some], fp[some], sample)))
    return Measured.joined(parts)


def effective_groups(masses: Array) -> float:
    """Return how many groups of equal mass these are worth."""
    shares = masses / (masses.sum() or 1)
    return float(1 / (shares @ shares)) if masses.any() else 0.0


def too_few(groups: float) -> bool:
    """Say whether so many effective groups are too few for an interval, but for rounding."""
    return groups < FEWEST_UNITS - 1e-9


def effective_clusters(masses: Array) -> float:
    """Estimate how many equal clusters some groups hold: the fewer, the more the groups differ."""
    groups = effective_groups(masses)
    if not groups:
        return 0.0
    uneven = 1 / groups - 1 / (GROUPS - 1)
    return max(1 / uneven, groups) if uneven > 0 else math.inf


def share_variance(hits: Array, misses: Array) -> float:
    """Return the variance of a share, given each group's mass for it and against it."""
    total = hits.sum() + misses.sum()
    influences = (hits - hits.sum() / total * (hits + misses)) / total
    return float(influences @ influences)


def _near_its_point(tally: Tally, metric: CurveMetric, steps: Steps) -> Array:
    """Cut finely around the threshold that a metric picks, if it picks one."""
    if metric.replicated is None:
        return steps.keys
    rough = undrawn(tally, metric, steps).points
    if rough is None:
        return steps.keys
    fine = close_up(tally, steps, max(rough[0] - 1, 0), rough[0] + 1)
    curve = Curves.of(fine.mass[None])
    points = measured(tally, metric, fine.keys, curve).points
    assert points is not None
    point = min(points[0], len(fine.keys))
    return around(tally, (curve.tp[0, point], curve.fp[0, point]))
