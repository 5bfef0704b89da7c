"""`CurveMetric`: the record of one metric. It is all that tables, gates and reports need."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastroc._text import mass
from fastroc.folds import calibration
from fastroc.folds.arguments import WEIGHT_NOISE, mass_of
from fastroc.folds.intervals import Interval
from fastroc.folds.matrix_metrics import NO_VALUES, MatrixMetric, why_undefined
from fastroc.folds.replicates import Measured
from fastroc.tally.tally import Tally

# Says what a tally lacks for a metric to be defined, or None if it lacks nothing.
Need = Callable[[Tally], str | None]


def both_classes(tally: Tally) -> str | None:
    """The need of a metric that ranks one class against the other."""
    return why_undefined(tally.positives, tally.negatives, "") or None


def positives(tally: Tally) -> str | None:
    """The need of a metric that is a share of the positives."""
    return None if tally.positives else both_classes(tally)


def probabilities(tally: Tally) -> str | None:
    """The need of a metric that takes scores for probabilities."""
    if not tally.slabs:
        return both_classes(tally)
    low, high = sorted(calibration.extremes(tally))
    if low >= 0 and high <= 1:
        return None
    return f"the scores run from {low:g} to {high:g}, outside [0, 1]"


def values(tally: Tally) -> str | None:
    """The need of a metric that is a share of what the positives are worth."""
    if tally.values is None:
        return NO_VALUES
    if tally.values.positives:
        return None
    return positives(tally) or "no positive has any value"


def nothing(tally: Tally) -> None:
    """The need of a metric whose own fold finds out whether it is defined."""


def too_few(tally: Tally, top: float | str) -> str | None:
    """Say so if a tally has less mass than a metric at the `top` flags."""
    total = tally.positives + tally.negatives
    if total and mass_of(top, total) <= total * (1 + WEIGHT_NOISE):
        return None
    return f"the rows {'weigh' if tally.weighted else 'number'} only {mass(total)}"


@dataclass(frozen=True)
class CurveMetric:
    """A number that a tally gives. Most metrics need only the first two fields."""

    # A name with an "@" is given a rate, as in "recall@fpr=0.01". So are its two folds.
    name: str
    fold: Callable[..., float]
    needs: Need = both_classes
    otherwise: str = "no threshold meets the limit"  # Why it can be NaN though its need is met.
    lower_is_better: bool = False
    is_ratio: bool = False  # Whether 1 is best, and both sides of it are worse.
    span: tuple[float, float] = (-math.inf, math.inf)  # The values that it can take.
    reads_scores: bool = False  # Whether it depends on more than the order of the scores.
    by_value: bool = False  # Whether the positives count by what they are worth.
    caveat: Need | None = None  # What a user should know of its value, after "metric of model".
    # Why a high value may pass a gate that it should not.
    flatters: Need = nothing

    # Its interval comes from this formula, or else from a bootstrap.
    interval: Callable[[Tally, float], Interval] | None = None
    replicated: Callable[..., Measured] | None = None  # The fold of many curves, for speed.
    auc_times: float = 0  # If it is a line of the AUC, the slope: its variance is then exact.
    never_below: "CurveMetric | None" = None  # A metric whose lower end serves as its own.
    not_redrawn: str | None = None  # Why it has no bootstrap, if it has none.

    # A metric at a rate needs enough rows of one class (0 for positives) to show a share of it.
    # `at_rate` gives that class and share for any rate, and `resolves` has them for its own.
    at_rate: Callable[[float], tuple[int, float]] | None = None
    resolves: tuple[int, float] | None = None
    span_at: Callable[[float], tuple[float, float]] | None = None  # If the rate sets its span.

    # A matrix metric, `of_cells`, at a fixed `threshold` or on the `top` mass or share.
    of_cells: MatrixMetric | None = None
    threshold: float | None = None
    top: Any = None

    @property
    def has_interval(self) -> bool:
        """Whether it can ever have one."""
        return bool(self.interval) or not self.not_redrawn

    @property
    def depends_on_size(self) -> bool:
        """Whether more rows of the same kind change it, as they do the best 500."""
        return self.top is not None and not isinstance(self.top, str)

    def value(self, tally: Tally) -> float:
        """Return the metric, or NaN."""
        return math.nan if self.needs(tally) else self.fold(tally)

    def reason(self, tally: Tally) -> str:
        """Say why it is NaN."""
        return self.needs(tally) or both_classes(tally) or self.otherwise
