"""Exact bounds on a share of rows (Clopper and Pearson 1934). Counts need not be whole.

SciPy takes a fifth of a second to import, so it waits until a bound is asked for.
"""

import math
from collections.abc import Callable

_WEIGHT_PRECISION = 1e-4  # Of a row, where hits need not be whole.
_LOGITS = (-700.0, 40.0)  # Those of all the shares that a float can tell from 0 and 1.
_LOGIT_PRECISION = 1e-12


def bounds(hits: float, misses: float, tail: float) -> tuple[float, float]:
    """Return the least and the greatest share that leave such a sample a chance of `tail`."""
    # SciPy's own inverses are far off at some counts, such as 1,000 hits in a billion rows.
    from scipy.special import betainc, betaincc, expit

    def is_too_low(logit: float) -> bool:
        return bool(betainc(hits, misses + 1, expit(logit)) < tail)

    def is_not_too_high(logit: float) -> bool:
        return not betaincc(hits + 1, misses, expit(logit)) < tail

    low = expit(_last(is_too_low, *_LOGITS, _LOGIT_PRECISION)) if hits > 0 else 0.0
    high = expit(_last(is_not_too_high, *_LOGITS, _LOGIT_PRECISION)) if misses > 0 else 1.0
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

    def is_few(hits: float) -> bool:
        hits = math.floor(hits) if whole else hits
        return hits < rows and bool(betaincc(hits + 1, rows - hits, share) <= tail)

    if whole:
        return math.floor(_last(is_few, 0, rows, 0.5))
    return _last(is_few, 0, rows, _WEIGHT_PRECISION)


def _last(holds: Callable[[float], bool], low: float, high: float, precision: float) -> float:
    """Bisect for the greatest number that passes a test, which fails from some point on."""
    while high - low > precision and low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
