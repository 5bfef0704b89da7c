"""The upper convex hull of one tally."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.folds.search import gaining_points
from fastroc.folds.steps import sides
from fastroc.kernels.geometry import STRIDE, upper_hull
from fastroc.runtime.shelf import Stored
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally, remembered

# A weighted point that is this near a hull's edge, relative to its coordinates, is on it.
HULL_NOISE = 1e-14
_POINT_BYTES = 200  # With the copies that joining makes.
_VERTEX_BYTES = 100  # As Python numbers.


class Vertices(NamedTuple):
    """The hull's vertices as counts. `keys[k]` belongs to vertex k + 1."""

    tp: list[Any]
    fp: list[Any]
    keys: Array


class _Chain(NamedTuple):
    """A stretch of the hull. `keys[k]` belongs to point k + 1, and point 0 ends the one before."""

    tp: Stored
    fp: Stored
    keys: Stored


@remembered
def vertices(tally: Tally) -> Vertices:
    """Return the hull, from flagging nothing to flagging everything."""
    chains = _chains(tally)
    count = sum(chain.keys.shape[0] for chain in chains)
    way_out = "Use the metric hull_auc, or cheapest, or round the scores."
    tally.job.require_room(count * _VERTEX_BYTES, f"A hull of {count:,} vertices", way_out)
    tp, fp, keys = _end_to_end(chains)
    tps, fps = np.array([tp[1:], fp[1:]], np.float64 if tally.weighted else np.int64).tolist()
    return Vertices([0, *tps], [0, *fps], keys)


def value_vertices(tally: Tally) -> Array:
    """Return the keys of the hull's vertices, if each positive counts by what it is worth."""
    assert tally.values is not None
    chain = _origin(tally)
    for number in tally.with_positives:
        ((keys, _, fp),) = tally.fold(gaining_points, [number], corners=True)
        caught = sides(tally.values, keys)[0, 0]
        chain = _joined([chain, _Chain(np.append(0, caught), np.append(0, fp), keys)], HULL_NOISE)
    return chain.keys[:]


def hull_auc(tally: Tally) -> float:
    """Return the area under the hull. Both classes must occur."""
    if not tally.weighted:  # Counts allow few vertices, and give an exact fraction.
        tp, fp, _ = vertices(tally)
        return polygon_area(fp, tp)
    chains = _chains(tally)
    twice = math.fsum(np.sum(np.diff(c.fp[:]) * (c.tp[1:] + c.tp[:-1])) for c in chains)
    return min(twice / (2 * chains[-1].fp[-1:].item() * chains[-1].tp[-1:].item()), 1.0)


@remembered
def _chains(tally: Tally) -> list[_Chain]:
    """Find the hull a few slabs at a time. With soft labels, every score may be a vertex."""
    job = tally.job
    noise = HULL_NOISE if tally.weighted else 0.0
    shelf = job.side_shelf(job.budget.waiting // 4)
    step = max(job.budget.waiting // (_POINT_BYTES * job.sizes.slab_rows), 1)
    done: list[_Chain] = []
    last = _origin(tally)
    for start in range(0, len(tally.slabs), step):
        if last.keys.shape[0] > job.sizes.slab_rows:
            done.append(_Chain(*(shelf.keep(column[:]) for column in last)))
            last = _Chain(last.tp[-1:], last.fp[-1:], last.keys[:0])
        which = range(start, min(start + step, len(tally.slabs)))
        parts = tally.fold(functools.partial(_slab_hull, noise), which, corners=True)
        last = _joined([last, *parts], noise)
        while done and not _turns_down(done[-1], last, noise):
            last = _joined([done.pop(), last], noise)
    return [*done, last]


def _origin(tally: Tally) -> _Chain:
    return _Chain(np.zeros(1), np.zeros(1), np.empty(0, tally.order.key_type))


def _end_to_end(chains: list[_Chain]) -> tuple[Array, Array, Array]:
    """Return the tp, fp and keys of some chains, each of which starts where the one before ends."""
    tp = np.concatenate([chains[0].tp[:1], *(chain.tp[1:] for chain in chains)])
    fp = np.concatenate([chains[0].fp[:1], *(chain.fp[1:] for chain in chains)])
    return tp, fp, np.concatenate([chain.keys[:] for chain in chains])


def _joined(chains: list[_Chain], noise: float) -> _Chain:
    return _hull_of(*_end_to_end(chains), noise)


def _turns_down(before: _Chain, after: _Chain, noise: float) -> bool:
    """Say whether the point that two chains share is a vertex."""
    last_edge = _Chain(before.tp[-2:], before.fp[-2:], before.keys[-1:])
    first_edge = _Chain(after.tp[:2], after.fp[:2], after.keys[:1])
    return _joined([last_edge, first_edge], noise).keys.shape[0] == 2


def polygon_area(x: list[Any], y: list[Any]) -> float:
    """Return the share of its bounding box that lies under a line from the origin."""
    twice = [(x[k] - x[k - 1]) * (y[k] + y[k - 1]) for k in range(1, len(x))]
    total = math.fsum(twice) if isinstance(x[-1], float) else sum(twice)
    return min(float(total / (2 * x[-1] * y[-1])), 1.0)


def _hull_of(tp: Array, fp: Array, keys: Array, noise: float) -> _Chain:
    chain = np.empty(len(tp), np.int64)
    rough = np.empty(len(tp) // STRIDE + 2, np.int64)
    chain = chain[: upper_hull(tp, fp, noise, chain, rough)]
    return _Chain(tp[chain], fp[chain], keys[chain[1:] - 1])


def _slab_hull(noise: float, points: Points) -> _Chain:
    return _hull_of(points.tp, points.fp, points.keys, noise)
