"""Exact bounds on a share of rows (Clopper and Pearson 1934). Counts need not be whole.

SciPy takes a fifth of a second to import, so it waits until a bound is asked for.
"""

import math

_WEIGHT_PRECISION = 1e-4  # Of a row, where hits need not be whole.


def bounds(hits: float, misses: float, tail: float) -> tuple[float, float]:
    """Return the least and the greatest share that leave such a sample a chance of `tail`."""
    from scipy.special import betainccinv, betaincinv

    low = betaincinv(hits, misses + 1, tail) if hits > 0 else 0.0
    high = betainccinv(hits + 1, misses, tail) if misses > 0 else 1.0
    return float(low), float(high)


def unseen(rows: float, tail: float) -> float:
    """Return the greatest share that so many rows can all have missed."""
    return -math.expm1(math.log(tail) / rows) if rows > 0 else 1.0


def rows_needed(share: float, tail: float) -> float:
    """Undo `unseen`."""
    if share <= 0:
        return math.inf
    return math.log(tail) / math.log1p(-share) if share < 1 else 0.0


def most_hits(rows: float, share: float, tail: float, *, whole: bool) -> float:
    """Return the most hits whose upper bound is at most `share`. None at all must be few enough."""
    from scipy.special import betaincc

    if share >= 1:
        return rows
    few_enough, too_many = 0.0, rows
    while too_many - few_enough > (1 if whole else _WEIGHT_PRECISION):
        hits = (few_enough + too_many) // 2 if whole else (few_enough + too_many) / 2
        if hits in (few_enough, too_many):  # Floats can get no closer.
            break
        if betaincc(hits + 1, rows - hits, share) <= tail:
            few_enough = hits
        else:
            too_many = hits
    return few_enough
