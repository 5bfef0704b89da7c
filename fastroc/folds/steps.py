"""A curve in a few thousand steps, which is all that a bootstrap redraws.

A step is a range of scores. The steps follow from the rows alone, never from how slabs were cut.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.tally.records import Records
from fastroc.tally.slab import Points, Slab, totalled
from fastroc.tally.tally import Tally, class_rows, remembered, slab_squares

EVERY_SCORE = 2048  # A curve with no more scores than this is not coarsened.

_GROWTH = 1 + 1 / 64  # Of a step's distance from the nearer end of its class.
_CLOSE_UP = 2048
_OFF_GRID = 0.381966  # Keeps levels away from sums of equal weights, where rounding would decide.


class Steps(NamedTuple):
    """Step k ends at `keys[k]`. `mass[:, k]` and `squares[:, k]` are its Σw and Σw² by class."""

    keys: Array
    mass: Array
    squares: Array


@remembered
def coarse(tally: Tally) -> Steps:
    """Return steps that each have at most 1/64 of a class's mass beyond them, on either side."""
    return _cut_at(tally, None if tally.offsets[-1] <= EVERY_SCORE else _levels(tally))


def close_up(tally: Tally, steps: Steps, first: int, end: int) -> Steps:
    """Return the coarse steps, but cut finely where `steps` go from `first` to before `end`."""
    mass, levels = steps.mass, []
    for masses, outer, rows in zip(mass, _levels(tally), class_rows(tally), strict=True):
        lo, hi = masses[:first].sum(), masses[:end].sum()
        gap = max((hi - lo) / _CLOSE_UP, masses.sum() / max(rows, 1))
        inner = lo + gap * (np.arange(round((hi - lo) / gap) if gap else 0) + _OFF_GRID)
        levels.append(np.concatenate([outer[outer < lo], inner, outer[outer > hi]]))
    return _cut_at(tally, levels)


def either_side(tally: Tally, key: int | None) -> Steps:
    """Return the step down to a key, if there is one, and the step of all the rest."""
    cuts = np.array([] if key is None else [key], tally.order.key_type)
    return _summed(tally, tally.fold(functools.partial(_slab_sides, cuts)))


def sides(tally: Tally, keys: Array) -> Array:
    """Return Σw and Σw², as (tp, fp, fn, tn), of flagging a weighted tally down to sorted keys."""
    owners = np.array([slab.last for slab in tally.slabs[:-1]], keys.dtype).searchsorted(keys)
    which = np.unique(owners).tolist() if tally.slabs else []
    calls = [(number, keys[owners == number]) for number in which]
    cut = dict(zip(which, tally.map(_slab_between, calls), strict=True))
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
    made = functools.partial(Tally, slabs, like.order, True, like.job)
    return made().valued(like.values and made())  # Its positives are worth their mass.


def by_value(steps: Steps, values: Tally) -> Steps:
    """Return the same steps, with what their positives are worth in place of their mass."""
    worth = np.diff(sides(values, steps.keys)[:, 0], prepend=0).clip(0)
    pairs = zip(worth, (steps.mass, steps.squares), strict=True)
    return Steps(steps.keys, *(np.array([mass, sums[1]]) for mass, sums in pairs))


def _levels(tally: Tally) -> list[Array]:
    """Return, for each class, the running masses at which a step ends."""
    levels = []
    for total, rows in zip((tally.positives, tally.negatives), class_rows(tally), strict=True):
        count = math.ceil(math.log(max(rows / 2, 1), _GROWTH))
        ranks = np.unique(np.floor(_GROWTH ** np.arange(count + 1))) - _OFF_GRID
        levels.append(np.sort(np.append(ranks, rows - ranks)) * (total / max(rows, 1)))
    return levels


def _cut_at(tally: Tally, levels: list[Array] | None) -> Steps:
    return _summed(tally, tally.fold(functools.partial(_slab_steps, levels)))


def with_runs_joined(steps: Steps) -> Steps:
    """Make one step of each run of negatives, which a ranking cannot tell apart."""
    keys, mass, squares = steps
    has_positives = mass[0] > 0
    starts = np.flatnonzero(np.append(True, has_positives[1:] | has_positives[:-1]))
    ends = np.append(starts[1:], len(keys)) - 1
    return Steps(keys[ends], *(np.add.reduceat(sums, starts, 1) for sums in (mass, squares)))


def _summed(tally: Tally, parts: list[tuple[Array, Array]]) -> Steps:
    """Join the slabs' steps. What follows a slab's last cut belongs to the next step."""
    last = np.array([tally.slabs[-1].last], tally.order.key_type)
    keys = np.concatenate([*(cuts for cuts, _ in parts), last])
    is_cut = np.concatenate([np.arange(len(cuts) + 1) < len(cuts) for cuts, _ in parts])
    starts = np.flatnonzero(np.append(True, is_cut[:-1]))
    sums = np.add.reduceat(np.concatenate([part for _, part in parts], 1), starts, 1)
    used = sums[:2].any(0)
    return Steps(keys[used], sums[:2, used], sums[2:, used])


def _slab_sides(cuts: Array, points: Points) -> tuple[Array, Array]:
    return _sums(points, cuts[(cuts >= points.slab.first) & (cuts <= points.slab.last)])


def _slab_steps(levels: list[Array] | None, points: Points) -> tuple[Array, Array]:
    if levels is None:
        return _sums(points, points.keys.copy())
    cuts = []
    for marks, running in zip(levels, (points.tp, points.fp), strict=True):
        lo, hi = marks.searchsorted(running[[0, -1]], "right")
        at = running.searchsorted(marks[lo:hi])
        keys, gaps = points.keys[at - 1], np.diff(marks, prepend=0)[lo:hi]
        # A score with much mass is a step by itself.
        is_heavy = running[at] - running[at - 1] > _OFF_GRID * gaps
        cuts += [keys, keys[is_heavy & (keys > 0)] - 1]
    return _sums(points, np.unique(np.concatenate(cuts)))


def _sums(points: Points, cuts: Array) -> tuple[Array, Array]:
    """Return the cuts, and the masses and squares down to each and after the last."""
    if points.slab.weights is None:
        ends = np.concatenate([[0], points.keys.searchsorted(cuts, "right"), [-1]])
        return cuts, np.diff([points.tp[ends], points.fp[ends]] * 2)
    return cuts, _slab_between(points.slab, points.number, cuts)


def _slab_between(slab: Slab, _: int, cuts: Array) -> Array:
    """Differences of running sums would lose small weights that follow large ones."""
    codes, _rows, weights, squares = slab.records().counted(weighted=True)
    sizes = np.diff(slab.keys_of(codes).searchsorted(cuts, "right"), prepend=0)
    steps = np.arange(len(cuts) + 1).repeat(np.append(sizes, len(codes) - sizes.sum()))
    cells = steps + (len(cuts) + 1) * (codes & 1).astype(np.intp)
    sums = [np.bincount(cells, values, 2 * len(cuts) + 2) for values in (weights, squares)]
    return np.reshape(sums, (4, -1))
