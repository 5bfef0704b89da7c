"""The highest scores, up to a mass. A tie across the cut is split in proportion."""

import bisect
import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from fastroc.folds import thresholds
from fastroc.folds.arguments import WEIGHT_NOISE, mass_of
from fastroc.folds.matrix_metrics import MatrixMetric
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally


class Cut(NamedTuple):
    """The key at which a mass is reached, the share of its rows that is needed, and (tp, fp)."""

    key: int
    share: Fraction
    tp: Fraction
    fp: Fraction


def cuts(tally: Tally, masses: Sequence[Any]) -> list[Cut]:
    """Find masses above zero. Only the slabs that hold them are put in order."""
    ends = [tp + fp for tp, fp in zip(tally.tp, tally.fp, strict=True)]
    # Which of two scores a mass ends in must not depend on how its weights were rounded.
    sought = [float(m) * (1 - WEIGHT_NOISE) if tally.weighted else math.ceil(m) for m in masses]
    wanted: dict[int, list[tuple[Any, Any]]] = {}
    for pair in zip(sought, masses, strict=True):
        number = bisect.bisect_left(ends, pair[0], 1, len(ends) - 1) - 1
        wanted.setdefault(number, []).append(pair)
    found = tally.fold(functools.partial(_slab_cuts, wanted), list(wanted))
    by_mass = {mass: cut for cuts_found in found for mass, cut in cuts_found.items()}
    return [by_mass[mass] for mass in masses]


def value_at(tally: Tally, metric: MatrixMetric, top: Any) -> float:
    """Return a matrix metric of flagging the top mass, or a share such as "1%"."""
    positives, negatives = Fraction(tally.positives), Fraction(tally.negatives)
    ((key, share, tp, fp),) = cuts(tally, [mass_of(top, positives + negatives)])
    value = None
    if metric.by_value and tally.values is not None:
        above, through = thresholds.values_at(tally, [key - 1 if key else None, key])
        value = [
            a + float(share) * (b - a) for a, b in zip(above.cells, through.cells, strict=True)
        ]
    return metric.value(*metric.cells((tp, fp, positives - tp, negatives - fp), value))


def _slab_cuts(wanted: dict[int, list[tuple[Any, Any]]], points: Points) -> dict[Any, Cut]:
    keys, tp, fp = points.keys, points.tp, points.fp
    found = {}
    for sought, mass in wanted[points.number]:
        k = bisect.bisect_left(range(len(keys)), sought, 1, key=lambda k: tp[k] + fp[k])
        tp0, tp1, fp0, fp1 = map(Fraction, (tp[k - 1], tp[k], fp[k - 1], fp[k]))
        share = min((mass - tp0 - fp0) / (tp1 + fp1 - tp0 - fp0 or 1), Fraction(1))
        found[mass] = Cut(
            int(keys[k - 1]), share, tp0 + share * (tp1 - tp0), fp0 + share * (fp1 - fp0)
        )
    return found
