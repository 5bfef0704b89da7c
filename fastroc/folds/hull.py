"""The upper convex hull of one tally."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.kernels.geometry import STRIDE, upper_hull
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally, remembered

# A weighted point that is this near a hull's edge, relative to its coordinates, is on it.
HULL_NOISE = 1e-14


class Vertices(NamedTuple):
    """The hull's vertices as counts. `keys[k]` belongs to vertex k + 1."""

    tp: list[Any]
    fp: list[Any]
    keys: Array


@remembered
def vertices(tally: Tally) -> Vertices:
    """Return the hull, from flagging nothing to flagging everything."""
    noise = HULL_NOISE * tally.weighted
    parts = tally.fold(functools.partial(_slab_hull, noise), corners=True)
    if not parts:
        return Vertices([0], [0], np.empty(0, np.uint32))
    tp, fp = (np.concatenate([[0.0], *(part[k] for part in parts)]) for k in (0, 1))
    tp, fp, keys = _hull_of(tp, fp, np.concatenate([part[2] for part in parts]), noise)
    counts = np.array([tp, fp], np.float64 if tally.weighted else np.int64).tolist()
    return Vertices([0, *counts[0]], [0, *counts[1]], keys)


def hull_auc(tally: Tally) -> float:
    """Return the area under the hull. Both classes must occur."""
    tp, fp, _ = vertices(tally)
    return polygon_area(fp, tp)


def polygon_area(x: list[Any], y: list[Any]) -> float:
    """Return the share of its bounding box that lies under a line from the origin."""
    twice = [(x[k] - x[k - 1]) * (y[k] + y[k - 1]) for k in range(1, len(x))]
    total = math.fsum(twice) if isinstance(x[-1], float) else sum(twice)
    return min(float(total / (2 * x[-1] * y[-1])), 1.0)


def _hull_of(tp: Array, fp: Array, keys: Array, noise: float) -> tuple[Array, Array, Array]:
    """Return the hull's vertices after the starting point."""
    chain = np.empty(len(tp), np.int64)
    rough = np.empty(len(tp) // STRIDE + 2, np.int64)
    chain = chain[1 : upper_hull(tp, fp, noise, chain, rough)]
    return tp[chain], fp[chain], keys[chain - 1]


def _slab_hull(noise: float, points: Points) -> tuple[Array, Array, Array]:
    return _hull_of(points.tp, points.fp, points.keys, noise)
