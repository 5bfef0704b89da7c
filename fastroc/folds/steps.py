"""A curve in a few thousand steps, which is all that a bootstrap redraws.

A step is a range of scores. It ends where a class's running mass reaches a *level*. The steps
follow from the rows alone, never from how slabs were cut.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.kernels.folds import sum_steps
from fastroc.tally.records import Records
from fastroc.tally.slab import Points, Slab, totalled
from fastroc.tally.tally import Tally, class_rows, remembered, slab_squares

EVERY_SCORE = 2048  # A curve with no more scores than this is not coarsened.

_GROWTH = 1 + 1 / 64  # Of a step's distance from the nearer end of its class.
_NEAR_GROWTH = 1 + 1 / 8  # Of its distance from an operating point.
_CLOSE_UP = 2048  # The most steps of each class in a stretch that is cut finely.
_OFF_GRID = 0.381966  # Keeps levels away from sums of equal weights, where rounding would decide.


class Steps(NamedTuple):
    """Step k ends at `keys[k]`. `mass[:, k]` and `squares[:, k]` are its Σw and Σw² by class."""

    keys: Array
    mass: Array
    squares: Array


def is_coarsened(tally: Tally) -> bool:
    """Say whether it has too many scores for each to be a step."""
    return tally.offsets[-1] > EVERY_SCORE


def last_keys(tally: Tally) -> Array:
    """Return the last key of each slab."""
    return np.array([slab.last for slab in tally.slabs], tally.order.key_type)


@remembered
def coarse(tally: Tally) -> Steps:
    """Return steps that each have at most 1/64 of a class's mass beyond them, on either side."""
    levels = _coarse_levels(tally) if is_coarsened(tally) else None
    return _joined(tally, tally.fold(functools.partial(_slab_steps, levels)))


def close_up(tally: Tally, steps: Steps, first: int, end: int) -> Steps:
    """Return the same steps, but cut finely from `first` to before `end`."""
    keys, mass, _ = steps
    end = min(end, len(keys))
    if first >= end:
        return steps
    levels = []
    for masses, rows in zip(mass, class_rows(tally), strict=True):
        lo, hi = masses[:first].sum(), masses[:end].sum()
        gap = max((hi - lo) / _CLOSE_UP, masses.sum() / max(rows, 1))
        levels.append(lo + gap * (np.arange(round((hi - lo) / gap) if gap else 0) + _OFF_GRID))
    # Only the slabs of that stretch are read.
    edges = keys[max(first - 1, 0) : end]
    owners = last_keys(tally).searchsorted(edges)
    which = range(owners[0] if first else 0, owners[-1] + 1)
    parts = tally.fold(functools.partial(_slab_steps_with, levels, edges, owners), which)
    fine = _joined(tally, parts)
    inside = fine.keys <= edges[-1]
    if first:
        inside &= fine.keys > edges[0]
    spliced = [
        np.concatenate([old[..., :first], new[..., inside], old[..., end:]], axis=-1)
        for old, new in zip(steps, fine, strict=True)
    ]
    return Steps(*spliced)


def either_side(tally: Tally, key: int | None) -> Steps:
    """Return the step down to a key, if there is one, and the step of all the rest."""
    edges = np.array([] if key is None else [key], tally.order.key_type)
    owners = last_keys(tally).searchsorted(edges)  # A key between two slabs cuts the later one.
    no_levels = [np.empty(0), np.empty(0)]
    return _joined(tally, tally.fold(functools.partial(_slab_steps_with, no_levels, edges, owners)))


def sides(tally: Tally, keys: Array) -> Array:
    """Return the cells of flagging a weighted tally down to each of some sorted keys.

    The array's axes are (Σw, Σw²), then (tp, fp, fn, tn), then the keys.
    """
    owners = last_keys(tally)[:-1].searchsorted(keys)
    which = np.unique(owners).tolist() if tally.slabs else []
    calls = [(number, keys[owners == number]) for number in which]
    cut = dict(zip(which, tally.map(_slab_between, calls), strict=True))
    # A slab gives one column of sums, and one more for each key that cuts it.
    parts = [
        cut.get(k, np.array([[slab.positives, slab.negatives, *squares]]).T)
        for k, (slab, squares) in enumerate(zip(tally.slabs, slab_squares(tally), strict=True))
    ]
    sums = np.hstack(parts or [np.zeros((4, len(keys) + 1))])
    ends = owners + np.arange(len(keys))
    above = sums.cumsum(1)[:, ends]
    below = sums[:, ::-1].cumsum(1)[:, ::-1][:, ends + 1]
    return np.array([[*above[:2], *below[:2]], [*above[2:], *below[2:]]])


def made_of(keys: Array, mass: Array, like: Tally) -> Tally:
    """Return the tally that has this mass of each class at each key."""
    codes = (keys[:, None] << 1 | np.arange(2, dtype=keys.dtype)).ravel()
    border = 2 * int(np.count_nonzero(keys >> (8 * keys.itemsize - 1) == 0))
    halves = Records(codes, None, mass.T.flatten()).halves(border)
    slabs = [totalled(records, half) for half, records in enumerate(halves) if len(records.codes)]
    made = Tally(slabs, like.order, True, like.job)
    if like.values is None:
        return made
    return made.valued(Tally(slabs, like.order, True, like.job))  # Positives are worth their mass.


def by_value(steps: Steps, values: Tally) -> Steps:
    """Return the same steps, with what their positives are worth in place of their mass."""
    worth, squares = np.diff(sides(values, steps.keys)[:, 0], prepend=0).clip(0)
    return Steps(
        steps.keys, np.array([worth, steps.mass[1]]), np.array([squares, steps.squares[1]])
    )


def _coarse_levels(tally: Tally) -> list[Array]:
    """Return, for each class, the running masses at which a step ends."""
    levels = []
    for total, rows in zip((tally.positives, tally.negatives), class_rows(tally), strict=True):
        ranks = _growing(max(rows / 2, 1), _GROWTH)
        levels.append(np.sort(np.append(ranks, rows - ranks)) * (total / max(rows, 1)))
    return levels


def _growing(most: float, growth: float, least: float = 1) -> Array:
    """Return numbers of rows that grow by a factor, from about `least` until they pass `most`."""
    powers = np.arange(int(math.log(max(least, 1), growth)), math.ceil(math.log(most, growth)) + 1)
    return np.asarray(np.unique(np.floor(growth**powers)) - _OFF_GRID)


def around(tally: Tally, point: Sequence[float]) -> Array:
    """Return keys that lie ever further apart on either side of a point, given as (tp, fp)."""
    levels: list[Array] = []
    which: set[int] = set()
    for mass, running, rows in zip(point, (tally.tp, tally.fp), class_rows(tally), strict=True):
        total = running[-1]
        row = total / max(rows, 1)
        reach = max(min(mass, total - mass) / (row or 1) / 4, 1)  # Coarse steps do from there on.
        ranks = _growing(reach, _NEAR_GROWTH, least=reach / _CLOSE_UP)
        levels.append(mass + row * np.concatenate([-ranks[::-1], ranks]))
        owners = np.array(running, np.float64).searchsorted(levels[-1]) - 1
        which.update(number for number in owners.tolist() if 0 <= number < len(tally.slabs))
    parts = tally.fold(functools.partial(_slab_cuts, levels), sorted(which))
    return np.concatenate([np.empty(0, tally.order.key_type), *parts])


def with_runs_joined(steps: Steps) -> Steps:
    """Make one step of each run of negatives, which a ranking cannot tell apart."""
    keys, mass, squares = steps
    has_positives = mass[0] > 0
    starts = np.flatnonzero(np.append(True, has_positives[1:] | has_positives[:-1]))
    ends = np.append(starts[1:], len(keys)) - 1
    return Steps(keys[ends], *(np.add.reduceat(sums, starts, 1) for sums in (mass, squares)))


def _joined(tally: Tally, parts: list[tuple[Array, Array]]) -> Steps:
    """Join the slabs' steps. What follows a slab's last cut belongs to the next step."""
    last = np.array([tally.slabs[-1].last], tally.order.key_type)
    keys = np.concatenate([*(cuts for cuts, _ in parts), last])
    is_cut = np.concatenate([np.arange(len(cuts) + 1) < len(cuts) for cuts, _ in parts])
    starts = np.flatnonzero(np.append(True, is_cut[:-1]))
    sums = np.add.reduceat(np.concatenate([part for _, part in parts], 1), starts, 1)
    used = sums[:2].any(0)
    return Steps(keys[used], sums[:2, used], sums[2:, used])


def _slab_steps_with(
    levels: list[Array], edges: Array, owners: Array, points: Points
) -> tuple[Array, Array]:
    """Cut at the levels, and at those of the `edges` whose owner this slab is."""
    return _sums(points, np.union1d(_slab_cuts(levels, points), edges[owners == points.number]))


def _slab_steps(levels: list[Array] | None, points: Points) -> tuple[Array, Array]:
    if levels is None:
        return _sums(points, points.keys.copy())
    return _sums(points, _slab_cuts(levels, points))


def _slab_cuts(levels: list[Array], points: Points) -> Array:
    """Return the keys at which each class's running mass reaches its levels, which are sorted."""
    cuts = []
    for marks, running in zip(levels, (points.tp, points.fp), strict=True):
        lo, hi = marks.searchsorted(running[[0, -1]], "right")
        at = running.searchsorted(marks[lo:hi])
        keys, gaps = points.keys[at - 1], np.diff(marks, prepend=0)[lo:hi]
        # A score with much mass is a step by itself.
        is_heavy = running[at] - running[at - 1] > _OFF_GRID * gaps
        cuts += [keys, keys[is_heavy & (keys > 0)] - 1]
    return np.unique(np.concatenate(cuts))


def _sums(points: Points, cuts: Array) -> tuple[Array, Array]:
    """Return the cuts, and the masses and squares down to each and after the last."""
    if points.slab.weights is None:
        ends = np.concatenate([[0], points.keys.searchsorted(cuts, "right"), [-1]])
        counts = np.diff([points.tp[ends], points.fp[ends]])
        return cuts, np.vstack([counts, counts])  # Without weights, Σw² is Σw.
    return cuts, _slab_between(points.slab, points.number, cuts)


def _slab_between(slab: Slab, _: int, cuts: Array) -> Array:
    """Return Σw and Σw² of each class, down to each cut and after the last.

    Differences of running sums would lose small weights that follow large ones.
    """
    codes, _rows, weights, squares = slab.records().counted(weighted=True)
    assert weights is not None and squares is not None
    ends = np.append(slab.keys_of(codes).searchsorted(cuts, "right"), len(codes))
    sums = np.zeros((4, len(ends)))
    sum_steps(codes, weights, ends, sums[:2])
    sum_steps(codes, squares, ends, sums[2:])
    return sums
