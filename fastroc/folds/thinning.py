"""Keep a few of a curve's true points, so that every other lies near one that is kept."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.columns.order import ScoreOrder
from fastroc.kernels.geometry import space_out
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally

# Maps (tp, fp, scores) to coordinates. Each must be monotone in the score, or be monotone in tp
# and in fp in opposite senses or in only one of them, as rates, precision and F1 are.
Projection = Callable[[Array, Array, Array], Sequence[Array]]

_SPLIT = 16  # The parts that a wide stretch is cut into.
_POINT_BYTES = 120  # With the copies made on the way to the result.


class Thinned(NamedTuple):
    """Some points of a curve, the first and last among them. Scores are in their own type."""

    tp: Array
    fp: Array
    scores: Array


def thin(tally: Tally, project: Projection, tolerance: float) -> Thinned:
    """Return points such that each one left out is within `tolerance` of one that is kept.

    Half of the tolerance goes to skipping stretches whose bounding box is that small, which for
    whole slabs needs no reading. The other half goes to spacing out what remains.
    """
    if not tally.slabs:
        return Thinned(np.empty(0), np.empty(0), np.empty(0, tally.order.dtype))
    tp, fp = np.array([tally.tp, tally.fp], np.float64)
    scores = tally.order.scores([tally.slabs[0].first, *(slab.last for slab in tally.slabs)])
    ends = np.arange(len(tally.slabs))
    wide = _is_wide(project, tp, fp, lambda k: scores[k], ends, ends + 1, tolerance / 2)
    wide[0] = True
    which = np.flatnonzero(wide).tolist()
    parts = [(tp[k + 1 : k + 2], fp[k + 1 : k + 2], scores[k + 1 : k + 2]) for k in ends]
    refine = functools.partial(_thin_slab, project, tolerance / 2, tally.order)
    held = 0
    step = max(tally.job.budget.waiting // (_POINT_BYTES * tally.job.sizes.slab_rows), 1)
    for start in range(0, len(which), step):
        some = which[start : start + step]
        for k, part in zip(some, tally.fold(refine, some), strict=True):
            parts[k] = part
            held += len(part[0])
        way_out = "Use a larger tolerance, or stream every threshold with write_table."
        tally.job.require_room(held * _POINT_BYTES, f"Thinning to {held:,} points or more", way_out)
    points = Thinned(*map(np.concatenate, zip(*parts, strict=True)))
    # Refined slabs have had their spacing; the ends of the others get theirs now.
    keep = _spaced(project, points, tolerance / 2) | wide.repeat([len(part[0]) for part in parts])
    return Thinned(*(column[keep] for column in points))


def _spaced(project: Projection, points: Sequence[Array], distance: float) -> Array:
    keep = np.empty(len(points[0]), bool)
    space_out(_places(project, *points), distance, keep)
    return keep


def _places(project: Projection, tp: Array, fp: Array, scores: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.stack(project(tp, fp, scores), axis=1, dtype=np.float64)


def _is_wide(
    project: Projection,
    tp: Array,
    fp: Array,
    score_of: Callable[[Array], Array],
    lo: Array,
    hi: Array,
    distance: float,
) -> Array:
    """Say which stretches have a bounding box whose diagonal is longer than `distance`."""
    one = _places(project, tp[lo], fp[hi], score_of(lo))
    other = _places(project, tp[hi], fp[lo], score_of(hi))
    with np.errstate(invalid="ignore"):
        wide: Array = ~(((one - other) ** 2).sum(axis=1) <= distance * distance)
    return wide


def _thin_slab(
    project: Projection, distance: float, order: ScoreOrder, points: Points
) -> tuple[Array, Array, Array]:
    tp, fp = points.tp[1:], points.fp[1:]

    def score_of(picks: Array) -> Array:
        return order.scores(points.keys[picks])

    lo, hi = np.array([0]), np.array([len(tp) - 1])
    kept = [lo, hi]
    while len(lo):
        split = (hi - lo > 1) & _is_wide(project, tp, fp, score_of, lo, hi, distance)
        cuts = lo[split, None] + (hi - lo)[split, None] * np.arange(_SPLIT + 1) // _SPLIT
        lo, hi = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        kept.append(lo)
        lo, hi = lo[hi - lo > 1], hi[hi - lo > 1]
    picks = np.unique(np.concatenate(kept))
    picks = picks[_spaced(project, (tp[picks], fp[picks], score_of(picks)), distance)]
    return tp[picks], fp[picks], score_of(picks)
