"""Exact bounds on a share of rows (Clopper and Pearson 1934). Counts need not be whole."""

import math
from statistics import NormalDist


def bounds(hits: float, misses: float, tail: float) -> tuple[float, float]:
    """Return the least and the greatest share that leave such a sample a chance of `tail`."""
    low = _share(_beta_logit(hits, misses + 1, tail)) if hits > 0 else 0.0
    high = _share(-_beta_logit(misses, hits + 1, tail)) if misses > 0 else 1.0
    return low, high


def unseen(rows: float, tail: float) -> float:
    """Return the greatest share that so many rows can all have missed."""
    return -math.expm1(math.log(tail) / rows) if rows > 0 else 1.0


def rows_needed(share: float, tail: float) -> float:
    """Undo `unseen`."""
    return math.inf if share <= 0 else math.log(tail) / math.log1p(-share) if share < 1 else 0.0


def most_hits(rows: float, share: float, tail: float, *, whole: bool) -> float:
    """Return the most hits whose upper bound is at most `share`. None at all must be few enough."""
    if share >= 1:
        return rows

    def is_few(hits: float) -> bool:
        logit = math.log((1 - share) / share)
        return hits < rows and _log_cdf(rows - hits, hits + 1, logit) <= math.log(tail)

    z = NormalDist().inv_cdf(tail)
    guess, reach = round(rows * share + z * math.sqrt(rows * share * (1 - share))), 3 + round(z * z)
    low: float = guess - reach if guess > reach and is_few(guess - reach) else 0
    high = rows if is_few(guess + reach) else guess + reach
    while high - low > (1 if whole else 1e-4):
        middle = (low + high) // 2 if whole else (low + high) / 2
        low, high = (middle, high) if is_few(middle) else (low, middle)
    return low


def _share(logit: float) -> float:
    return math.exp(_log_share(logit))


def _log_share(logit: float) -> float:
    return min(logit, 0) - math.log1p(math.exp(-abs(logit)))


def _beta_logit(a: float, b: float, tail: float) -> float:
    """Return the logit of a beta quantile. On that scale log(cdf) is concave, as Newton likes."""
    spread = math.sqrt(1 / a + 1 / b)
    logit = math.log(a / b) + NormalDist().inv_cdf(tail) * spread
    for _ in range(100):
        log_density, log_cdf = _log_density(a, b, logit), _log_cdf(a, b, logit)
        step = (log_cdf - math.log(tail)) * math.exp(log_cdf - log_density)
        logit -= step
        if abs(step) < 1e-7 * min(spread, 1):  # The error is now about the square of that.
            break
    return logit


def _log_cdf(a: float, b: float, logit: float) -> float:
    log_density, x = _log_density(a, b, logit), _share(logit)
    if x < (a + 1) / (a + b + 2):
        return log_density - math.log(a * _continued_fraction(a, b, x))
    return math.log1p(-math.exp(log_density) / (b * _continued_fraction(b, a, _share(-logit))))


def _log_density(a: float, b: float, logit: float) -> float:
    """Return log(x^a (1 - x)^b / B(a, b)), without the large terms that would cancel."""
    n, gap = a + b, _share(logit) * b - _share(-logit) * a
    total = math.log(a / n * b / (2 * math.pi)) / 2 + _stirling(n) - _stirling(a) - _stirling(b)
    for count, over, own in ((a, gap, logit), (b, -gap, -logit)):
        is_near = abs(over) < count / 2
        total += count * (
            math.log1p(over / count) if is_near else _log_share(own) + math.log(n / count)
        )
    return total


def _stirling(z: float) -> float:
    """Return what Stirling's formula leaves out of log Γ(z)."""
    if z > 300:
        return (1 - 1 / (30 * z * z)) / (12 * z)
    return math.lgamma(z) - (z - 0.5) * math.log(z) + z - math.log(2 * math.pi) / 2


def _continued_fraction(a: float, b: float, x: float) -> float:
    """Evaluate the denominator of DLMF 8.17.22, by Lentz's method."""
    value, above, below, k = 1.0, 1.0, 0.0, 0
    while True:
        k += 1
        m = k // 2
        term = (-(a + m) * (a + b + m) if k % 2 else m * (b - m)) * x / ((a + k - 1) * (a + k))
        above, below = (1 + term / above) or 1e-300, 1 / ((1 + term * below) or 1e-300)
        value *= above * below
        if k % 2 and abs(above * below - 1) < 1e-14:
            return value
