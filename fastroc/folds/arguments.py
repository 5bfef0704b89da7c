"""Checks of the numbers that users pass, and the limits and costs made from them."""

import math
import numbers
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from fastroc._text import listing, quoted
from fastroc.errors import InputError
from fastroc.folds.matrix_metrics import MatrixMetric

# Sums of weights that are this close, relative to their size, count as equal.
WEIGHT_NOISE = 1e-12


def real(name: str, value: Any, span: str = "a number", holds: Any = None) -> float:
    """Return an argument as a Python number, if it is one, is not NaN, and passes `holds`."""
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    is_number = isinstance(number, numbers.Real | Decimal) and number == number
    if not is_number or (holds is not None and not holds(number)):
        raise InputError(f"{name} must be {span}, not {quoted(number)}.")
    return number  # type: ignore[no-any-return]


def rate(name: str, value: Any) -> float:
    """Check a number from 0 to 1."""
    return float(real(name, value, "a number from 0 to 1", lambda v: 0 <= v <= 1))


def proportion(name: str, value: Any) -> float:
    """Check a number strictly between 0 and 1."""
    return float(real(name, value, "above 0 and below 1", lambda v: 0 < v < 1))


def amount(name: str, value: Any) -> float:
    """Check a finite number that is not negative. Integers stay integers."""
    number = real(name, value, "finite and not negative", lambda v: 0 <= v < math.inf)
    return int(number) if isinstance(number, int) else float(number)


def whole(name: str, value: Any, least: int) -> int:
    """Check an integer."""
    span = f"a whole number of {least} or more"
    return int(real(name, value, span, lambda v: isinstance(v, int) and v >= least))


def choice(name: str, value: Any, options: tuple[Any, ...]) -> None:
    """Check that an argument is one of `options`."""
    if not isinstance(value, str | None) or value not in options:
        raise InputError(f"{name} must be one of {listing(options)}, not {quoted(value)}.")


def as_written(value: float) -> Fraction:
    """Return the decimal that a float was written as, so that 0.1 is one tenth."""
    return Fraction(str(value))


def _flagged(name: str, value: Any) -> float | str:
    if not isinstance(value, str):
        return amount(name, value)
    match = re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*%\s*", value)
    if not (match and 0 < float(match[1]) <= 100):
        raise InputError(
            f"{name} must be a number, or a share above 0% and at most 100%, not {quoted(value)}."
        )
    return match[1] + "%"


@dataclass(frozen=True)
class Limits:
    """What an operating point must meet."""

    max_fpr: float | None = None
    min_tpr: float | None = None
    min_precision: float | None = None
    max_flagged: Any = None  # A mass, or a share such as "1%".

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            object.__setattr__(
                self, name, (_flagged if name == "max_flagged" else rate)(name, value)
            )

    def check(self, *, weighted: bool) -> None:
        """Refuse a number of rows that must have been meant as a share."""
        if not weighted and isinstance(self.max_flagged, float) and 0 < self.max_flagged < 1:
            share = f"{float(100 * as_written(self.max_flagged)):g}%"
            raise InputError(
                f"max_flagged (--max-flagged) counts rows, so {self.max_flagged:g} would flag "
                f"none. For a share of the rows, write {quoted(share)}."
            )

    def most_flagged(self, total: Any) -> Any:
        """Return `max_flagged` as an exact mass, given that of all the rows."""
        if not isinstance(self.max_flagged, str):
            return as_written(self.max_flagged)
        return Fraction(self.max_flagged[:-1]) / 100 * Fraction(total)

    def given(self) -> dict[str, Any]:
        """Return the limits that are set."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def allow(
        self, tp: Any, fp: Any, flagged: Any, totals: tuple[float, float], noise: float
    ) -> Any:
        """Say where arrays of counts meet the limits. An undefined rate meets none."""
        allowed = np.ones(np.shape(tp), bool)
        if self.max_fpr is not None:
            allowed &= fp / totals[1] <= self.max_fpr * (1 + noise)
        if self.min_tpr is not None:
            allowed &= tp / totals[0] >= self.min_tpr * (1 - noise)
        if self.min_precision is not None:
            allowed &= tp / (tp + fp) >= self.min_precision * (1 - noise)
        if self.max_flagged is not None:
            allowed &= flagged <= float(self.most_flagged(sum(totals))) * (1 + noise)
        return allowed


@dataclass(frozen=True)
class Costs:
    """What each kind of error costs, and the share of positives if not the sample's."""

    cost_fp: float = 1
    cost_fn: float = 1
    prevalence: float | None = None

    def __post_init__(self) -> None:
        for name in ("cost_fp", "cost_fn"):
            object.__setattr__(self, name, amount(name, getattr(self, name)))
        if not (self.cost_fp or self.cost_fn):
            raise InputError("cost_fp and cost_fn are both zero. Give at least one error a cost.")
        if self.prevalence is not None:
            object.__setattr__(self, "prevalence", proportion("prevalence", self.prevalence))

    @property
    def metric(self) -> MatrixMetric:
        """The expected cost per row."""
        return MatrixMetric("cost", self._per_row, lower_is_better=True)

    def precision(self, tp: float, fp: float, fn: float, tn: float) -> dict[str, float]:
        """Return a point's precision at the prevalence, by its name, if one was given."""
        if self.prevalence is None:
            return {}
        hits = self.prevalence * tp / (tp + fn or math.nan)
        flagged = hits + (1 - self.prevalence) * fp / (fp + tn or math.nan)
        return {"precision_at_prevalence": hits / (flagged or math.nan)}

    def slope(self, positives: float, negatives: float) -> float:
        """Return the slope of the lines of equal cost in ROC space."""
        if self.prevalence is not None:
            positives, negatives = self.prevalence, 1 - as_written(self.prevalence)  # type: ignore[assignment]
        run = as_written(positives) * as_written(self.cost_fn)
        return float(as_written(negatives) * as_written(self.cost_fp) / run) if run else math.inf

    def _per_row(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        number: Any = as_written if isinstance(tp, Fraction) else float
        false_alarm, miss = number(self.cost_fp), number(self.cost_fn)
        if self.prevalence is None:
            rows = tp + fp + fn + tn
            return false_alarm * (fp / rows) + miss * (fn / rows)
        positive = number(self.prevalence)
        return false_alarm * (1 - positive) * (fp / (fp + tn)) + miss * positive * (fn / (tp + fn))
