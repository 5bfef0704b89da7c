"""`Scan`: the slices of many columns, from the most surely weak."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastroc import _text
from fastroc.columns.counts import RowCounts
from fastroc.folds.estimates import Estimate
from fastroc.results.base import MOST_SHOWN, Scored
from fastroc.results.differences import Difference, holm
from fastroc.results.table import Mass, Name, Table


class SliceTest(NamedTuple):
    """One slice, and its test against the baseline or the other rows."""

    column: str
    slice: str
    rows: int
    positives: float
    test: Difference
    p_adjusted: float = math.nan

    @property
    def place(self) -> str:
        """Its name in a sentence."""
        return f"{self.column}={self.slice}"

    @property
    def leans_weak(self) -> bool:
        """Whether it has a test, and does worse than its reference by any amount."""
        return not self.test.why_untested and self.test.z != 0 and self.test.direction == "worse"

    @property
    def p_weak(self) -> float:
        """Its p-value before adjustment: NaN without a test, and 1 unless it leans weak."""
        if self.test.why_untested:
            return math.nan
        return self.test.p_value if self.leans_weak else 1.0

    @property
    def is_weak(self) -> bool:
        """Whether it is worse beyond chance, after Holm's adjustment."""
        return self.p_adjusted < 1 - self.test.interval.level

    def cells(self) -> dict[str, Any]:
        """Return its row in `Scan.table`."""
        test = self.test
        return {
            "column": self.column,
            "slice": self.slice,
            "rows": self.rows,
            "positives": self.positives,
            "value": test.value,
            "reference": test.baseline_value,
            "gap": test.interval.estimate,
            "low": test.interval.low,
            "high": test.interval.high,
            "p_adjusted": self.p_adjusted,
            "weak": self.is_weak,
        }


@dataclass(frozen=True, repr=False)
class Scan(Scored):
    """Where a model does worse than a baseline, or than it does elsewhere. See `fastroc.scan`.

    `slices` has every slice that was tried: the most surely weak first, and last those that could
    not be judged.
    """

    slices: Sequence[SliceTest]
    score: str
    baseline: str | None
    metric: str
    level: float
    row_counts: RowCounts
    is_clustered: bool

    @property
    def weak(self) -> list[SliceTest]:
        """The slices that are worse beyond chance, allowing for all that were tried."""
        return [one for one in self.slices if one.is_weak]

    @property
    def unjudged(self) -> list[SliceTest]:
        """The slices that have no test, mostly because they are too small."""
        return [one for one in self.slices if one.test.why_untested]

    def table(self) -> Any:
        """Return a `pyarrow.Table` of the slices. If one has no test, `undefined` says why."""
        return Table(self._rows() if self.unjudged else [t.cells() for t in self.slices]).to_arrow()

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc scan --json` prints."""
        about = {name: getattr(self, name) for name in ("score", "baseline", "metric", "level")}
        counts = {"tried": len(self.slices), "weak": len(self.weak), "unjudged": len(self.unjudged)}
        return _text.document(
            about | self.row_counts.to_dict() | counts | {"slices": self._rows()}, flat=flat
        )

    def sentences(self, most: int) -> list[str]:
        """Put the outcome into words: a lead, and then each of the `most` weakest slices."""
        columns = _text.plural(len({one.column for one in self.slices}), "column")
        tried = f"{_text.plural(len(self.slices), 'slice')} of {columns}"
        if len(self.unjudged) == len(self.slices):
            return [f"No slice could be judged, among {tried}."]
        if not self.weak:
            return [f"No slice is clearly weak for {self.score}, among {tried}."]
        other = "on the other rows" if self.baseline is None else f"for {self.baseline}"
        return [
            f"{self.score} is weak in {len(self.weak):,} of {tried}.",
            *(
                f"{one.place}: {self.metric} {_text.rate(one.test.value)}, against "
                f"{_text.rate(one.test.baseline_value)} {other}."
                for one in self.weak[:most]
            ),
        ]

    def why_unjudged(self) -> str | None:
        """Say how many slices have no test, and why the largest has none."""
        if not self.unjudged:
            return None
        largest = max(self.unjudged, key=lambda one: one.rows)
        return (
            f"{len(self.unjudged):,} of the slices could not be judged. In the largest, "
            f"{largest.place}, {largest.test.why_untested}."
        )

    def overview(self) -> Table:
        """Return the first slices."""
        return Table(list(map(self._shown, self.slices[: MOST_SHOWN + 1])))

    def __repr__(self) -> str:
        lead, *weak = map(_text.printable, self.sentences(5))
        return "\n  ".join([f"Scan({lead})", *weak])

    def _rows(self) -> list[dict[str, Any]]:
        return [one.cells() | {"undefined": one.test.why_untested} for one in self.slices]

    def _shown(self, one: SliceTest) -> dict[str, Any]:
        test = one.test
        if test.why_untested:
            gap, verdict = Estimate(test.interval.estimate), "not judged"
        else:
            gap, verdict = test.estimate, "weak" if one.is_weak else ""
        return {
            "slice": Name(one.place),
            "rows": one.rows,
            "positives": Mass(one.positives),
            self.metric: test.value,
            "reference": test.baseline_value,
            "gap": gap,
            "p adjusted": _text.p_value(one.p_adjusted),
            "verdict": Name(verdict),
        }


def ranked(slices: Sequence[SliceTest]) -> list[SliceTest]:
    """Allow for the number of tests, and sort."""
    p_values = [one.p_weak for one in slices]
    adjusted = [one._replace(p_adjusted=p) for one, p in zip(slices, holm(p_values), strict=True)]
    return sorted(adjusted, key=_rank)


def _rank(one: SliceTest) -> tuple[int, float, float]:
    if one.test.why_untested:
        return 2, -one.rows, 0
    if one.leans_weak:
        return 0, one.test.p_value, -abs(one.test.z)  # The least p-values are all 0.
    return 1, abs(one.test.z), 0
