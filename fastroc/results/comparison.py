"""`Comparison`: DeLong's test of two models."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from fastroc import _text
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey
from fastroc.columns.text.spellings import canonical
from fastroc.errors import InputError
from fastroc.folds.areas import auc
from fastroc.folds.arguments import WEIGHT_NOISE
from fastroc.folds.estimates import Estimate
from fastroc.folds.intervals import Interval, delong, normal_interval
from fastroc.reducers.pairs import Paired
from fastroc.reducers.sliced import Part
from fastroc.results.base import Scored, Slices, slice_cell, slice_values, sliced_by
from fastroc.results.measuring import reversal_note
from fastroc.results.table import Name, Table

if TYPE_CHECKING:
    from fastroc.results.curve import Curve


@dataclass(frozen=True, repr=False)
class Comparison(Scored):
    """Two AUCs, and a two-sided test of their difference.

    `difference` is the score's AUC minus the baseline's. `clusters` is None without `cluster=`.
    In an unpaired test, `rows` and `dropped` count both sides. With `by=`, `slices` has the test
    within each slice.
    """

    difference: Interval
    z: float
    p_value: float
    auc: float
    baseline_auc: float
    row_counts: RowCounts
    clusters: int | None
    score: str = field(compare=False)  # The two models' names.
    baseline: str = field(compare=False)
    lower: bool = field(compare=False)
    by: tuple[str, ...] = field(default=(), compare=False)
    slices: Mapping[SliceKey, "Comparison"] = field(default_factory=Slices, compare=False)

    @property
    def why_untested(self) -> str | None:
        """The reason, if there is no p-value."""
        if not math.isnan(self.p_value):
            return None
        if math.isnan(self.difference.estimate):
            return "a class has no rows"
        if self.difference.std_error == 0:
            return "the models differ, yet these rows give their difference no variance"
        return "a class has only one row or cluster"

    @property
    def finding(self) -> str:
        """ "better" or "worse" if the interval says so, and otherwise nothing."""
        if self.difference.low > 0:
            return "better"
        return "worse" if self.difference.high < 0 else ""

    @property
    def gap(self) -> Estimate:
        """The difference, as tables and gates take it."""
        found = self.difference
        return Estimate(found.estimate, found.low, found.high, self.why_untested)

    def p_text(self, equals: str = "") -> str:
        """Format the p-value, after `equals` unless it is too small to give."""
        if self.why_untested:
            return "undefined"
        return f"{equals}{self.p_value:.3g}" if self.p_value else "< 1e-300"

    def notes(self) -> list[str]:
        """Return what `fastroc compare` warns of."""
        models = {self.score: self.auc, self.baseline: self.baseline_auc}
        return [note for model in models.items() for note in reversal_note(*model, self.lower)]

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc compare --json` prints."""
        summary = {"score": self.score, "baseline": self.baseline, **self._summary()}
        if self.by:
            summary["slices"] = [
                {"slice": slice_values(self.by, key), **test._summary()}  # noqa: SLF001
                for key, test in self.slices.items()
            ]
        return _text.document(summary)

    def overview(self) -> Table:
        """Return the test of all the rows, and of each slice."""
        return Table(
            [
                {
                    "slice": slice_cell(self.by, key),
                    "rows": test.rows,
                    "auc": test.auc,
                    "baseline_auc": test.baseline_auc,
                    "difference": test.gap,
                    "p": test.p_text(),
                    "note": Name(test.why_untested or test.finding),
                }
                for key, test in {(): self, **self.slices}.items()
            ]
        )

    def __repr__(self) -> str:
        return (
            f"Comparison(auc={_text.rate(self.auc)}, baseline_auc={_text.rate(self.baseline_auc)}, "
            f"difference={self.difference!r}, p_value={self.p_value:.3g}"
            f"{sliced_by(self.by, len(self.slices))})"
        )

    def _summary(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("z", "p_value", "auc", "baseline_auc")}
        return {
            "difference": self.difference.to_dict(),
            **numbers,
            **self.row_counts.to_dict(),
            "clusters": self.clusters,
            "undefined": {name: self.why_untested for name, n in numbers.items() if math.isnan(n)},
        }


def comparison_of(
    parts: Mapping[SliceKey, Part[Paired]], by: Sequence[str], names: Sequence[str], level: float
) -> Comparison:
    """Make the test of all the rows, with that of each slice. `names` are the two models'."""
    tests = {key: _tested(part, names, level) for key, part in parts.items()}
    return replace(tests.pop(()), by=tuple(by), slices=Slices(tests))


def unpaired(curve: "Curve", baseline: "Curve", level: float) -> Comparison:
    """Test two curves of independent rows, whose variances add up."""
    require_comparable(curve, baseline)
    tallies = [curve.tally, baseline.tally]
    ours, theirs = (delong(tally, level) for tally in tallies)
    paired = Paired(
        tallies, ours.std_error**2 + theirs.std_error**2, clusters=None, identical=False
    )
    counts = RowCounts(curve.rows + baseline.rows, curve.dropped + baseline.dropped)
    test = _tested(Part(paired, counts), [curve.name, baseline.name], level)
    # A small sample's own interval is wider than its variance says. Those add up alike (Zou 2008).
    gap = test.difference
    down = math.hypot(ours.estimate - ours.low, theirs.high - theirs.estimate)
    up = math.hypot(ours.high - ours.estimate, theirs.estimate - theirs.low)
    low = min(gap.low, max(gap.estimate - down, -1))
    high = max(gap.high, min(gap.estimate + up, 1))
    return replace(test, difference=replace(gap, low=low, high=high))


def require_comparable(curve: "Curve", baseline: "Curve") -> None:
    """Refuse curves of other rows that take another label for the positive one."""
    ours, theirs = curve.positive, baseline.positive
    if str(canonical(ours)) != str(canonical(theirs)) and not (curve.scope and baseline.scope):
        raise InputError(
            f"The positive label is {_text.quoted(ours)} here and {_text.quoted(theirs)} in the "
            "baseline. Score both with the same positive= (--positive)."
        )


def _tested(part: Part[Paired], names: Sequence[str], level: float) -> Comparison:
    tallies, variance, clusters, identical = part.state
    score, baseline = map(auc, tallies)
    difference = score - baseline
    noise = WEIGHT_NOISE if tallies[0].weighted else 1e-15
    if variance < noise * noise or (identical and not math.isnan(variance)):  # Only rounding.
        variance = 0.0
        difference = 0.0 if abs(difference) < noise else difference
    interval = normal_interval(difference, variance, level, -1.0)
    z = difference / interval.std_error if variance else 0.0
    if variance == 0 and not identical:
        interval, z = replace(interval, low=math.nan, high=math.nan), math.nan
    return Comparison(
        difference=interval,
        z=z,
        p_value=math.erfc(abs(z) / math.sqrt(2)),
        auc=score,
        baseline_auc=baseline,
        row_counts=part.counts,
        clusters=clusters,
        score=names[0],
        baseline=names[1],
        lower=tallies[0].order.lower,
    )
