"""Bounds on a share of rows (Clopper and Pearson 1934), which may be weighted.

SciPy takes a fifth of a second to import, so it waits until a bound is asked for.
"""

import bisect
import math
from typing import Any, NamedTuple

import numpy as np

_WIDEST_LOGIT = 700.0  # Beyond it, a float cannot tell a share from 0.
_LOGIT_PRECISION = 1e-12


class Side(NamedTuple):
    """The rows that count towards a share, or against it: Σw and Σw², as numbers or arrays.

    `heaviest` is the greatest weight that a row of their class has.
    """

    mass: Any
    squares: Any
    heaviest: float = 1.0

    def clustered(self, design_effect: float) -> "Side":
        """Return it as if its rows came in lumps of this many."""
        return Side(self.mass, self.squares * design_effect, self.heaviest * design_effect)


def chance_of_so_few(hits: Side, misses: Side, logit: float) -> Any:
    """Return the chance of at most these hits, if the true share has this logit.

    As Fay and Feuer (1997) do, one more hit of the greatest weight is allowed for, and each side is
    taken for a gamma variable with its own mean and variance. With unit weights that is exact.
    """
    from scipy.special import betainc, betaincc, expit

    hit_mass = hits.mass + hits.heaviest
    with np.errstate(all="ignore"):
        hit_scale = np.divide(hits.squares + hits.heaviest**2, hit_mass)
        miss_scale = np.divide(misses.squares, misses.mass)
        a, b = hit_mass / hit_scale, misses.mass / miss_scale
        scaled = logit + np.log(miss_scale / hit_scale)
    # A share near 1 keeps its digits only as a complement.
    chance = np.where(scaled < 0, betaincc(a, b, expit(scaled)), betainc(b, a, expit(-scaled)))
    return np.nan_to_num(chance, nan=1.0)  # Without misses, any share is possible.


def bounds(hits: Side, misses: Side, tail: float) -> tuple[float, float]:
    """Return the least and the greatest share that leave such a sample a chance of `tail`."""
    # SciPy's own inverses are far off at some counts, such as 1,000 hits in a billion rows.
    from scipy.special import expit

    def greatest_logit(counted: Side, rest: Side) -> float:
        if not rest.mass:
            return math.inf
        low, high = -_WIDEST_LOGIT, _WIDEST_LOGIT
        while high - low > _LOGIT_PRECISION:
            middle = (low + high) / 2
            is_possible = chance_of_so_few(counted, rest, middle) >= tail
            low, high = (middle, high) if is_possible else (low, middle)
        return low

    return float(expit(-greatest_logit(misses, hits))), float(expit(greatest_logit(hits, misses)))


def unseen(rows: float, tail: float) -> float:
    """Return the greatest share that so many rows can all have missed."""
    return -math.expm1(math.log(tail) / rows) if rows > 0 else 1.0


def rows_needed(share: float, tail: float) -> float:
    """Undo `unseen`."""
    if share <= 0:
        return math.inf
    return math.log(tail) / math.log1p(-share) if share < 1 else 0.0


def most_hits(rows: float, share: float, tail: float) -> int:
    """Return the most hits whose upper bound is at most `share`. None at all must be few enough."""
    from scipy.special import betaincc

    def is_many(hits: int) -> bool:
        return bool(betaincc(hits + 1, rows - hits, share) > tail)

    if share >= 1:
        return int(rows)
    return max(bisect.bisect_left(range(int(rows)), True, key=is_many) - 1, 0)
