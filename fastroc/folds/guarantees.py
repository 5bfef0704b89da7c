"""Limits on the population, as stricter ones on the sample. docs/statistics.md has the methods."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.errors import InfeasibleError
from fastroc.folds import binomial
from fastroc.folds.arguments import Limits
from fastroc.folds.evidence import rows_of_class
from fastroc.folds.steps import Steps, close_up, coarse, is_coarsened
from fastroc.folds.thresholds import Split, split_at
from fastroc.tally.tally import Tally, class_rows, heaviest_rows

_TP, _FP, _FN, _TN = range(4)
# Each limit bounds a share of errors. These are the errors' cell, and that of the other rows.
_CELLS = {"max_fpr": (_FP, _TN), "min_tpr": (_FN, _TP), "min_precision": (_FP, _TP)}
LIMITED_RATES = {"max_fpr": "fpr", "min_tpr": "tpr", "min_precision": "precision"}
_FIRST_DEPTH = 40  # Rows. Fewer could show almost no precision.
_HAIR = 1e-11  # Keeps the rounding of a rate from shutting out the very point that it came from.

# For each limit, how many times clusters multiply the variance of its share.
DesignEffects = Mapping[str, float]


def on_sample(limits: Limits, tally: Tally, effects: DesignEffects) -> Limits | None:
    """Return what a curve's points must meet, or None if no point can be guaranteed."""
    if limits.level is None:
        return limits
    _require_rows(limits, split_at(tally, None), effects)
    stricter = {}
    if limits.max_fpr is not None:
        stricter["max_fpr"] = _most_errors("max_fpr", limits, tally, effects)
    if limits.min_tpr is not None:
        stricter["min_tpr"] = 1 - _most_errors("min_tpr", limits, tally, effects)
    if limits.min_precision is not None:
        if (span := _precise_span(limits, tally, effects)) is None:
            return None
        least_tpr, stricter["max_flagged"] = span
        stricter["min_tpr"] = max(stricter.get("min_tpr", 0), least_tpr)
    return Limits.of(stricter)


def is_guaranteed(limits: Limits, split: Split, effects: DesignEffects) -> bool:
    """Say whether a single point meets the limits at their level."""
    _require_rows(limits, split, effects)
    return all(_holds(name, limits, split, effects) for name in limits.given())


def error_share(name: str, limits: Limits) -> float:
    """Return the share of errors that a limit allows."""
    limit: float = limits.given()[name]
    return limit if name == "max_fpr" else 1 - limit


def _tail(limits: Limits) -> float:
    """Return the chance of being wrong that each claim may take."""
    assert limits.level is not None
    return (1 - limits.level) / limits.claims


def _holds(name: str, limits: Limits, split: Split, effects: DesignEffects, tests: int = 1) -> Any:
    """Say whether a limit's one-sided bound holds. The split's cells may be arrays."""
    from scipy.special import logit

    if (share := error_share(name, limits)) == 1:
        return np.ones(np.shape(split.cells[0]), bool)
    errors, others = (split.side([k]).clustered(effects.get(name, 1)) for k in _CELLS[name])
    return binomial.chance_of_so_few(errors, others, logit(share)) <= _tail(limits) / tests


def _require_rows(limits: Limits, split: Split, effects: DesignEffects) -> None:
    """Refuse a limit that even a sample without errors could not promise."""
    for name, limit in limits.given().items():
        side, cells = (1, [_FP, _TN]) if name == "max_fpr" else (0, [_TP, _FN])
        rows = split.side(cells).clustered(effects.get(name, 1))
        count = rows.mass / (rows.heaviest or 1)
        needed = binomial.rows_needed(error_share(name, limits), _tail(limits))
        if count < needed:
            weighted = split.squares is not None or bool(effects)
            counted = rows_of_class(count, side, weighted=weighted)
            shared = f", as one of {limits.claims} claims" if limits.claims > 1 else ""
            enough = "no number is" if math.isinf(needed) else f"{math.ceil(needed):,} would be"
            raise InfeasibleError(
                f"{counted} are too few to promise {name}={limit} at level {limits.level}{shared}; "
                f"{enough} enough. Score more rows, or relax the limit or the level."
            )


def _most_errors(name: str, limits: Limits, tally: Tally, effects: DesignEffects) -> float:
    """Return the greatest share of a class that may be wrong in the sample."""
    total = tally.negatives if name == "max_fpr" else tally.positives
    if not total:
        return 1.0
    if not (tally.weighted or effects):  # The rule of Tong, Feng and Li (2018).
        errors = binomial.most_hits(total, error_share(name, limits), _tail(limits))
        return min((errors + 0.5) / total, 1.0)

    def last_safe(steps: Steps) -> tuple[int, float]:
        """Walk from the end without errors. Return the last point that holds, and its errors."""
        points = _points(steps, tally)
        order = np.arange(len(steps.keys) + 1)
        if name == "min_tpr":
            order = order[::-1]
        held = np.logical_and.accumulate(_holds(name, limits, points, effects)[order]).sum()
        point = int(order[max(held - 1, 0)])
        return point, float(points.cells[_CELLS[name][0]][point])

    steps = coarse(tally)
    point, errors_mass = last_safe(steps)
    if is_coarsened(tally):
        _, errors_mass = last_safe(close_up(tally, steps, max(point - 1, 0), point + 1))
    return min(errors_mass / total * (1 + _HAIR), 1.0)


def _precise_span(
    limits: Limits, tally: Tally, effects: DesignEffects
) -> tuple[float, float] | None:
    """Return the least recall and the most flagged mass of the deepest thresholds that hold.

    Precision goes up and down, so no single walk would do. One starts at each of several depths,
    and goes on while the bound holds (Learn then Test: Angelopoulos and others, 2021).
    """
    name = "min_precision"
    points = _points(coarse(tally), tally)
    tp, fp, _, _ = points.cells
    flagged = tp + fp
    total = tally.positives + tally.negatives
    fewest = binomial.rows_needed(error_share(name, limits), _tail(limits)) * effects.get(name, 1)
    first = min(max(_FIRST_DEPTH, fewest) * total / sum(class_rows(tally)), total)
    deepest = min(tally.positives / (limits.min_precision or 1e-9), total)
    depths = first * 2.0 ** np.arange(1 + int(math.log2(max(deepest / first, 1))))
    holds = _holds(name, limits, points, effects, tests=len(depths))

    is_valid = np.zeros(len(flagged), bool)
    for start in flagged.searchsorted(depths * (1 - _HAIR)):
        is_valid[start:] |= np.logical_and.accumulate(holds[start:])
    if not is_valid.any():
        return None
    end = np.flatnonzero(is_valid)[-1]
    start = np.flatnonzero(~is_valid[:end])[-1] + 1
    return tp[start] / tally.positives * (1 - _HAIR), flagged[end] * (1 + _HAIR)


def _points(steps: Steps, tally: Tally) -> Split:
    """Return the splits before the first step and after each, as one split of arrays."""

    def cells(sums: Array) -> Any:
        above = np.pad(sums.cumsum(1), [(0, 0), (1, 0)])
        below = np.pad(sums[:, ::-1].cumsum(1)[:, ::-1], [(0, 0), (0, 1)])
        return (*above, *below)

    return Split(cells(steps.mass), cells(steps.squares), None, heaviest_rows(tally))
