"""`Comparison`: the test of one metric of two models."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from fastroc import _text
from fastroc.columns.counts import RowCounts
from fastroc.columns.slices import SliceKey
from fastroc.folds.areas import auc
from fastroc.folds.estimates import Estimate
from fastroc.folds.intervals import Interval
from fastroc.results.base import Scored, Slices, slice_cell, sliced_by, sliced_summary
from fastroc.results.differences import Difference, paired_tests
from fastroc.results.measuring import reversal_note
from fastroc.results.table import Name, Table

if TYPE_CHECKING:
    from fastroc.results.curve import Curve
    from fastroc.results.evaluation import Evaluation


@dataclass(frozen=True, repr=False)
class Comparison(Scored):
    """Two models' `metric`, and a two-sided test of their difference.

    `difference` is `value` minus `baseline_value`. `clusters` counts them for the AUC, and is
    otherwise None. In an unpaired test, `rows` and `dropped` count both sides. With `by=`, `slices`
    has the test within each slice.
    """

    metric: str
    value: float
    baseline_value: float
    difference: Interval
    z: float
    p_value: float
    auc: float
    baseline_auc: float
    row_counts: RowCounts
    clusters: int | None
    why_untested: str | None  # The reason, if there is no p-value.
    verdict: str  # "better", "worse" or "unclear".
    is_clustered: bool
    score: str = field(compare=False)  # The two models' names.
    baseline: str = field(compare=False)
    lower: bool = field(compare=False)
    by: tuple[str, ...] = field(default=(), compare=False)
    slices: Mapping[SliceKey, "Comparison"] = field(default_factory=Slices, compare=False)

    @classmethod
    def of(cls, test: Difference, curve: "Curve", baseline: "Curve") -> "Comparison":
        """Make one of a test of these curves."""
        return cls(
            metric=test.metric,
            value=test.value,
            baseline_value=test.baseline_value,
            difference=test.interval,
            z=test.z,
            p_value=test.p_value,
            auc=auc(curve.tally),
            baseline_auc=auc(baseline.tally),
            row_counts=curve.row_counts,
            clusters=test.clusters,
            why_untested=test.why_untested,
            verdict=test.verdict(test.p_value),
            is_clustered=bool(curve.clusters),
            score=curve.name,
            baseline=baseline.name,
            lower=curve.tally.order.lower,
        )

    @property
    def gap(self) -> Estimate:
        """The difference, as tables take it."""
        found = self.difference
        return Estimate(found.estimate, found.low, found.high, self.why_untested)

    def notes(self) -> list[str]:
        """Return what `fastroc compare` warns of."""
        models = {self.score: self.auc, self.baseline: self.baseline_auc}
        return [note for model in models.items() for note in reversal_note(*model, self.lower)]

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc compare --json` prints."""
        summary = {"score": self.score, "baseline": self.baseline} | sliced_summary(self, _summary)
        return _text.document(summary, flat=flat)

    def overview(self) -> Table:
        """Return the test of all the rows, and of each slice."""
        return Table(
            [
                {
                    "slice": slice_cell(self.by, key),
                    "rows": test.rows,
                    self.metric: test.value,
                    f"baseline_{self.metric}": test.baseline_value,
                    "difference": test.gap,
                    "p": _text.p_value(test.p_value),
                    "note": Name(test.why_untested or test.verdict.replace("unclear", "")),
                }
                for key, test in {(): self, **self.slices}.items()
            ]
        )

    def __repr__(self) -> str:
        return (
            f"Comparison({self.metric}={_text.rate(self.value)}, "
            f"baseline_{self.metric}={_text.rate(self.baseline_value)}, "
            f"difference={self.difference!r}, p_value={self.p_value:.3g}"
            f"{sliced_by(self.by, len(self.slices))})"
        )


def comparison_of(
    curves: "Evaluation", names: Sequence[str], metric: str, level: float
) -> Comparison:
    """Test the first of two models against the second, overall and in each slice."""
    pairs = [tuple(part.values()) for part in curves.parts.values()]
    tests = paired_tests(pairs, [metric], level)
    found = {
        key: replace(Comparison.of(test, *pair), score=names[0], baseline=names[1])
        for key, pair, (test,) in zip(curves.parts, pairs, tests, strict=True)
    }
    return replace(found.pop(()), by=curves.by, slices=Slices(found))


def _summary(test: Comparison) -> dict[str, Any]:
    names = "z", "p_value", "value", "baseline_value", "auc", "baseline_auc"
    numbers = {name: getattr(test, name) for name in names}
    return {
        "metric": test.metric,
        "difference": test.difference.to_dict(),
        **numbers,
        **test.row_counts.to_dict(),
        "clusters": test.clusters,
        "undefined": {name: test.why_untested for name, n in numbers.items() if math.isnan(n)},
    }
