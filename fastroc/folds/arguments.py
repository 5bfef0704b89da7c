"""Checks of the numbers that users pass, and the limits and costs made from them."""

import math
import numbers
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from fastroc._text import listing, quoted
from fastroc.errors import InputError
from fastroc.folds.matrix_metrics import MatrixMetric

# Sums of weights that are this close, relative to their size, count as equal.
WEIGHT_NOISE = 1e-12

_LIMITS = ("max_fpr", "min_tpr", "min_precision", "max_flagged")


def real(
    name: str, value: Any, span: str = "a number", holds: Callable[[Any], bool] | None = None
) -> float:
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


def capacity(name: str, value: Any) -> float | str:
    """Check a mass, or a share such as "1%"."""
    if not isinstance(value, str):
        return amount(name, value)
    match = re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*%\s*", value)
    if not (match and 0 < float(match[1]) <= 100):
        raise InputError(
            f"{name} must be a number, or a share above 0% and at most 100%, not {quoted(value)}."
        )
    return match[1] + "%"


def mass_of(given: float | str, total: Any) -> Fraction:
    """Return a `capacity` as an exact mass, given that of all the rows."""
    if not isinstance(given, str):
        return as_written(given)
    return Fraction(given[:-1]) / 100 * Fraction(total)


def require_value(needs: Iterable[str]) -> None:
    """Refuse metrics or costs that go by value, for rows that will be read without one."""
    if need := next(iter(needs), None):
        raise InputError(f"{need} needs what each positive is worth. Add value= (--value).")


def check_rows(name: str, given: Any, row_weight: float) -> None:
    """Refuse a `capacity` that must have been meant as a share: it is less than an average row."""
    if isinstance(given, float) and 0 < given < min(row_weight, 1):
        unit = "rows" if row_weight == 1 else "weight"
        raise InputError(
            f"{name} counts {unit}, so {given:g} is less than one row. For a share of the rows, "
            f"write '{float(100 * as_written(given)):g}%'."
        )


@dataclass(frozen=True)
class Limits:
    """What an operating point must meet: with a `level`, in the population."""

    max_fpr: float | None = None
    min_tpr: float | None = None
    min_precision: float | None = None
    max_flagged: Any = None  # A mass, or a share such as "1%".
    level: float | None = None
    claims: int = 1  # The level holds for this many limits and models together.

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            check = capacity if name == "max_flagged" else rate
            object.__setattr__(self, name, check(name, value))
        if self.level is not None:
            span = "a confidence from 0.5 to below 1, such as 0.95"
            level = real("level", self.level, span, lambda v: 0.5 <= v < 1)
            object.__setattr__(self, "level", float(level))
            if self.max_flagged is not None:
                raise InputError(
                    "level= (--level) guarantees max_fpr, min_tpr and min_precision, but not "
                    "max_flagged. Leave one or the other out."
                )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Limits":
        """Check a user's keywords."""
        known = [*_LIMITS, "level"]
        for name in given:
            if name not in known:
                raise InputError(f"Unknown limit {quoted(name)}. The limits are {listing(known)}.")
        limits = cls(**given)
        if limits.level is not None and not limits.given():
            raise InputError("level= (--level) guarantees a limit. Give one, such as max_fpr.")
        return limits

    def among(self, models: int) -> "Limits":
        """Return the limits for a choice among so many models."""
        return replace(self, claims=models * len(self.given()))

    def check(self, row_weight: float) -> None:
        """Refuse a number of rows that must have been meant as a share."""
        check_rows("max_flagged (--max-flagged)", self.max_flagged, row_weight)

    def given(self) -> dict[str, Any]:
        """Return the limits that are set."""
        return {name: value for name in _LIMITS if (value := getattr(self, name)) is not None}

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
            allowed &= flagged <= float(mass_of(self.max_flagged, sum(totals))) * (1 + noise)
        return allowed


@dataclass(frozen=True)
class Costs:
    """What each kind of error costs, and the share of positives if not the sample's."""

    cost_fp: float = 1
    cost_fn: Any = 1  # Or "value": a miss costs its own.
    prevalence: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.cost_fn, str) and not self.by_value:
            raise InputError(f'cost_fn must be a number or "value", not {quoted(self.cost_fn)}.')
        for name in ["cost_fp"] if self.by_value else ["cost_fp", "cost_fn"]:
            object.__setattr__(self, name, amount(name, getattr(self, name)))
        if not (self.cost_fp or self.cost_fn):
            raise InputError("cost_fp and cost_fn are both zero. Give at least one error a cost.")
        if self.prevalence is not None:
            object.__setattr__(self, "prevalence", proportion("prevalence", self.prevalence))

    @classmethod
    def given(cls, cost_fp: Any, cost_fn: Any, prevalence: Any) -> "Costs | None":
        """Return the costs, where None stands for the default; or None if all three are."""
        if cost_fp is None and cost_fn is None and prevalence is None:
            return None
        return cls(1 if cost_fp is None else cost_fp, 1 if cost_fn is None else cost_fn, prevalence)

    def __str__(self) -> str:
        miss = "value" if self.by_value else f"{self.cost_fn:g}"
        balance = "" if self.prevalence is None else f", prevalence {self.prevalence:g}"
        return f"cost_fp {self.cost_fp:g}, cost_fn {miss}{balance}"

    @property
    def by_value(self) -> bool:
        """Whether a miss costs its own value."""
        return isinstance(self.cost_fn, str) and self.cost_fn == "value"

    @property
    def metric(self) -> MatrixMetric:
        """The expected cost per row."""
        by_value = _with_value_missed if self.by_value else None
        return MatrixMetric(
            "cost", self._per_row, lower_is_better=True, by_value=by_value, most=math.inf
        )

    def check(self, limits: Limits) -> None:
        """Refuse limits that a prevalence would not move."""
        if self.prevalence is not None and {"min_precision", "max_flagged"} & set(limits.given()):
            raise InputError(
                "min_precision and max_flagged hold on these rows, not at another prevalence "
                "(--prevalence). Limit max_fpr or min_tpr, which do not depend on it, or reweight "
                "with weight= (--weight)."
            )

    def precision(self, tp: float, fp: float, fn: float, tn: float) -> dict[str, float]:
        """Return a point's precision at the prevalence, by its name, if one was given."""
        if self.prevalence is None:
            return {}
        hits = self.prevalence * tp / (tp + fn or math.nan)
        flagged = hits + (1 - self.prevalence) * fp / (fp + tn or math.nan)
        return {"precision_at_prevalence": hits / (flagged or math.nan)}

    def slope(self, positives: float, negatives: float) -> float:
        """Return the slope of the lines of equal cost in ROC space, if there are such."""
        if self.by_value:
            return math.nan
        if self.prevalence is None:
            run, rise = as_written(positives), as_written(negatives)
        else:
            run, rise = as_written(self.prevalence), 1 - as_written(self.prevalence)
        run *= as_written(self.cost_fn)
        return float(rise * as_written(self.cost_fp) / run) if run else math.inf

    def _per_row(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        number: Any = as_written if isinstance(tp, Fraction) else float
        false_alarm = number(self.cost_fp)
        miss = number(1 if self.by_value else self.cost_fn)
        if self.prevalence is None:
            rows = tp + fp + fn + tn
            return false_alarm * (fp / rows) + miss * (fn / rows)
        positive = number(self.prevalence)
        return false_alarm * (1 - positive) * (fp / (fp + tn)) + miss * positive * (fn / (tp + fn))


def _with_value_missed(rows: Sequence[Any], value: Sequence[Any]) -> Sequence[Any]:
    """Put the value missed in place of fn. The cost uses tp only in tp + fn, so that sum stays."""
    missed = value[2]
    if not isinstance(missed, np.ndarray):
        rows, missed = list(map(Fraction, rows)), Fraction(missed)
    tp, fp, fn, tn = rows
    return tp + fn - missed, fp, missed, tn
