"""The upper convex hull of a curve's points, and a thinner curve."""

from __future__ import annotations

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel
from fastroc.jit.instructions import fused_multiply_add

STRIDE = 64


@helper
def _is_above(tp: Array, fp: Array, a: int, x: float, y: float, c: int, noise: float) -> bool:
    """Is (x, y) above the chord from point a to point c, by more than relative `noise`?

    Exact for counts: rounding keeps the order of two products, and where it makes them equal,
    fused multiply-adds give what it took from each.
    """
    rise, run = tp[c] - tp[a], fp[c] - fp[a]
    up, along = y - tp[a], x - fp[a]
    left, right = up * run, along * rise
    if noise or left != right:
        return bool(left - right > noise * (tp[c] * run + fp[c] * rise))
    return bool(fused_multiply_add(up, run, -left) > fused_multiply_add(along, rise, -right))


@helper
def _push(tp: Array, fp: Array, chain: Out, size: int, point: int, noise: float) -> int:
    """One step of Andrew's monotone chain (1979)."""
    while size > 1:
        last = chain[size - 1]
        if _is_above(tp, fp, chain[size - 2], fp[last], tp[last], point, noise):
            break
        size -= 1
    chain[size] = point
    return size + 1


@kernel
def upper_hull(tp: Array, fp: Array, noise: float, chain: Out, rough: Out) -> int:
    """Write the indices of the hull's vertices, both ends included; return how many there are.

    The hull of every 64th point comes first, in `rough`. A block of points whose top-left corner
    lies under that cannot hold a vertex, which rules out nearly all of them at once.
    """
    last = len(tp) - 1
    edges = size = np.int64(0)
    for point in range(0, last + STRIDE, STRIDE):
        edges = _push(tp, fp, rough, edges, min(point, last), noise)  # type: ignore
    size = _push(tp, fp, chain, size, size, noise)  # type: ignore
    for edge in range(1, edges):
        a, c = rough[edge - 1], rough[edge]
        for start in range(a, c, STRIDE):
            end = min(start + STRIDE, c)
            if _is_above(tp, fp, a, fp[start], tp[end], c, noise):
                for point in range(start + 1, end + 1):
                    if _is_above(tp, fp, a, fp[point], tp[point], c, noise):
                        size = _push(tp, fp, chain, size, point, noise)  # type: ignore
        size = _push(tp, fp, chain, size, c, noise)  # type: ignore
    return int(size)


@kernel
def space_out(places: Array, distance: float, keep: Out) -> None:
    """Keep the first and last row of `places`, and each beyond `distance` of the last one kept."""
    anchor = 0
    for i in range(len(places)):
        squared = 0.0
        for axis in range(places.shape[1]):
            squared += (places[i, axis] - places[anchor, axis]) ** 2
        keep[i] = i == 0 or i == len(places) - 1 or not squared <= distance * distance
        if keep[i]:
            anchor = i


@kernel
def list_turns(tp: Array, fp: Array, by_step: bool, picks: Out) -> int:
    """Write the indices of both ends and of the points that matter; return how many there are.

    With `by_step`, a point matters if the steps to and from it differ. Otherwise it matters if
    tp changes on either side of it.
    """
    picks[0], count = 0, U(1)
    for i in range(U(1), U(len(tp) - 1)):
        rise, next_rise = tp[i] - tp[i - U(1)], tp[i + U(1)] - tp[i]
        turns = (rise != next_rise) | (fp[i] - fp[i - U(1)] != fp[i + U(1)] - fp[i])
        picks[count] = i
        count += U(turns if by_step else (rise != 0) | (next_rise != 0))
    picks[count] = len(tp) - 1
    return int(count) + 1
