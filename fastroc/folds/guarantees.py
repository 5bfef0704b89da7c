"""Limits on the population, as stricter limits on the sample (Tong, Feng and Li 2018)."""

import math
from collections.abc import Sequence

from fastroc.errors import InfeasibleError
from fastroc.folds import binomial
from fastroc.folds.arguments import Limits
from fastroc.folds.evidence import rows_of_class


def on_sample(limits: Limits, rows: Sequence[float], *, weighted: bool) -> Limits:
    """Return what a sample must meet, given what its positives and negatives are worth in rows."""
    if limits.level is None:
        return limits
    positives, negatives = rows
    tail, stricter = (1 - limits.level) / limits.claims, {}
    for name, limit in limits.given().items():
        is_fpr = name == "max_fpr"
        count, share = (negatives, limit) if is_fpr else (positives, 1 - limit)
        if count < (needed := binomial.rows_needed(share, tail)):
            enough = "no number is" if math.isinf(needed) else f"{math.ceil(needed):,} would be"
            shared = f", as one of {limits.claims} claims" if limits.claims > 1 else ""
            counted = rows_of_class(
                count, "negatives" if is_fpr else "positives", weighted=weighted
            )
            raise InfeasibleError(
                f"{counted} are too few to promise {name}={limit} at level {limits.level}{shared}; "
                f"{enough} enough. Score more rows, or relax the limit or the level."
            )
        errors = binomial.most_hits(count, share, tail, whole=not weighted)
        if not weighted:
            errors += 0.5  # Half a row keeps the rate's rounding from deciding.
        rate = min(errors / count, 1.0) if count else 1.0
        stricter[name] = rate if is_fpr else 1 - rate
    return Limits.of(stricter)
