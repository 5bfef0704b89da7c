"""`Comparison`: DeLong's test of two models."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

from fastroc import _text
from fastroc._public import public
from fastroc.columns.slices import SliceKey
from fastroc.columns.spellings import canonical
from fastroc.errors import InputError
from fastroc.folds.areas import auc
from fastroc.folds.arguments import WEIGHT_NOISE
from fastroc.folds.intervals import Interval, delong, normal_interval
from fastroc.reducers.pairs import Paired
from fastroc.reducers.sliced import Part
from fastroc.results.base import FromRows, Slices, repaired, repairs_of, slice_values
from fastroc.results.curve_state import CurveState


@public
@dataclass(frozen=True, repr=False)
class Comparison(FromRows):
    """Two AUCs, and a two-sided test of their difference.

    `difference` is the score's AUC minus the baseline's. `clusters` is None without `cluster=`.
    In an unpaired test, `rows` and `dropped` count both sides.
    """

    difference: Interval
    z: float
    p_value: float
    auc: float
    baseline_auc: float
    rows: int
    dropped: int
    clusters: int | None

    # These are no fields, so that `dataclasses.asdict` gives only numbers.
    @property
    def by(self) -> tuple[str, ...]:
        """The names of the slice columns."""
        return tuple(vars(self).get("_by", ()))

    @property
    def slices(self) -> Mapping[SliceKey, "Comparison"]:
        """The test within each slice, keyed by its tuple of values: sorted, with None last."""
        return Slices(vars(self).get("_slices", {}))

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc compare --json` prints."""
        score, baseline = vars(self).get("_names", ("score", "baseline"))
        summary = {"score": score, "baseline": baseline, **_summary(self), **repairs_of(self)}
        if self.by:
            pairs = self.slices.items()
            summary["slices"] = [
                {"slice": slice_values(self.by, k), **_summary(c)} for k, c in pairs
            ]
        return _text.document(summary)

    def _rows_shown(self) -> list[dict[str, Any]]:
        return [
            {"slice": _text.slice_of(slice_values(self.by, key)), "rows": test.rows}
            | {"auc": test.auc, "baseline_auc": test.baseline_auc}
            | {"difference": _text.bracketed(*astuple(test.difference)[:3])}
            | {"p": shown_p(test), "note": finding(test)}
            for key, test in {(): self, **self.slices}.items()
        ]

    def __repr__(self) -> str:
        sliced = f", {len(self.slices):,} slices by {', '.join(self.by)}" if self.by else ""
        return (
            f"Comparison(auc={_text.rate(self.auc)}, baseline_auc={_text.rate(self.baseline_auc)}, "
            f"difference={self.difference!r}, p_value={self.p_value:.3g}{sliced})"
        )


def comparison_of(
    parts: Mapping[SliceKey, Part[Paired]], by: Sequence[str], names: Sequence[str], level: float
) -> Comparison:
    """Make the test of all the rows, with that of each slice. `names` are the two models'."""
    tests = {key: _tested(part, level) for key, part in parts.items()}
    for test in tests.values():
        vars(test)["_names"] = tuple(names)
    whole = tests.pop(())
    vars(whole).update(_by=tuple(by), _slices=tests)
    return repaired(whole, parts[()].repairs)


def unpaired(curve: CurveState, baseline: CurveState, level: float) -> Comparison:
    """Test two curves of independent rows, whose variances add up."""
    tallies, sides = [curve.tally, baseline.tally], (curve.description, baseline.description)
    require_comparable(curve, baseline)
    ours, theirs = (delong(tally, level) for tally in tallies)
    counts = sum(own.rows for own in sides), sum(own.dropped for own in sides)
    part = Part(Paired(tallies, ours.std_error**2 + theirs.std_error**2, None, False), *counts)
    test = comparison_of({(): part}, (), [own.name for own in sides], level)
    # A small sample's own interval is wider than its variance says. Those add up alike (Zou 2008).
    gap = test.difference
    down = math.hypot(ours.estimate - ours.low, theirs.high - theirs.estimate)
    up = math.hypot(ours.high - ours.estimate, theirs.estimate - theirs.low)
    low, high = min(gap.low, max(gap.estimate - down, -1)), max(gap.high, min(gap.estimate + up, 1))
    vars(test)["difference"] = replace(gap, low=low, high=high)
    return test


def require_comparable(curve: CurveState, baseline: CurveState) -> None:
    """Refuse curves of other rows that take another label for the positive one."""
    ours, theirs = curve.description.positive, baseline.description.positive
    if str(canonical(ours)) != str(canonical(theirs)) and not (curve.scope and baseline.scope):
        raise InputError(
            f"The positive label is {_text.quoted(ours)} here and {_text.quoted(theirs)} in the "
            "baseline. Score both with the same positive= (--positive)."
        )


def _tested(part: Part[Paired], level: float) -> Comparison:
    tallies, variance, clusters, identical = part.state
    score, baseline = map(auc, tallies)
    difference, noise = score - baseline, WEIGHT_NOISE if tallies[0].weighted else 1e-15
    if variance < noise * noise or (identical and not math.isnan(variance)):  # Only rounding.
        variance, difference = 0.0, 0.0 if abs(difference) < noise else difference
    interval = normal_interval(difference, variance, level, -1.0)
    z = difference / interval.std_error if variance else 0.0
    if variance == 0 and not identical:
        interval, z = replace(interval, low=math.nan, high=math.nan), math.nan
    p_value = math.erfc(abs(z) / math.sqrt(2))
    return Comparison(interval, z, p_value, score, baseline, part.rows, part.dropped, clusters)


def finding(test: Comparison) -> str:
    """Return "better", "worse", nothing if that is unclear, or why there is no test."""
    if math.isnan(test.p_value):
        return why_untested(test.difference)
    return "better" if test.difference.low > 0 else "worse" if test.difference.high < 0 else ""


def shown_p(test: Comparison) -> str:
    """Format the p-value."""
    if math.isnan(test.p_value):
        return "undefined"
    return f"{test.p_value:.3g}" if test.p_value else "< 1e-300"


def why_untested(difference: Interval) -> str:
    """Give the reason for a difference that has no interval."""
    if math.isnan(difference.estimate):
        return "a class has no rows"
    if difference.std_error == 0:
        return "the models differ, yet these rows give their difference no variance"
    return "a class has only one row or cluster"


def _summary(test: Comparison) -> dict[str, Any]:
    summary = {field.name: getattr(test, field.name) for field in fields(test)}
    reason = why_untested(test.difference)
    undefined = {k: reason for k, v in summary.items() if isinstance(v, float) and math.isnan(v)}
    return summary | {"difference": test.difference.to_dict(), "undefined": undefined}
