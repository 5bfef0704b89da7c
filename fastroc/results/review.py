"""`Review`: every candidate against the baseline, on every metric, overall and in each slice."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from fastroc.results.base import slice_values
from fastroc.results.differences import Difference, holm, paired_tests

if TYPE_CHECKING:
    from fastroc.results.evaluation import Evaluation


class Contrast(NamedTuple):
    """One test of a review. Its p-value is adjusted for all the others."""

    model: str
    slice: Mapping[str, Any]
    test: Difference
    p_adjusted: float

    @property
    def verdict(self) -> str:
        """Whether the model is "better", "worse" or "unclear"."""
        return self.test.verdict(self.p_adjusted)

    def cells(self) -> dict[str, Any]:
        """Return what tables and JSON say of it, after its model and slice."""
        test = self.test
        return {
            "metric": test.metric,
            "value": test.value,
            "baseline_value": test.baseline_value,
            "difference": test.interval.estimate,
            "low": test.interval.low,
            "high": test.interval.high,
            "p_value": test.p_value,
            "p_adjusted": self.p_adjusted,
            "verdict": self.verdict,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return it as `fastroc eval --json` lists it under "differences"."""
        place = {"score": self.model, "slice": self.slice}
        return place | self.cells() | {"undefined": self.test.why_untested}


class Review(NamedTuple):
    """The contrasts of each model in turn: overall, and then in each slice."""

    baseline: str
    level: float
    contrasts: Sequence[Contrast]

    @classmethod
    def of(
        cls,
        curves: "Evaluation",
        baseline: str,
        metrics: Sequence[str],
        level: float,
        in_slices: Sequence[str] | None = None,
    ) -> "Review":
        """Make all the tests. The slices can have metrics of their own."""
        tests, candidates = [], [model for model in curves if model != baseline]
        overall, sliced = ({(): curves}, metrics), (curves.slices, in_slices or metrics)
        for parts, names in (overall, sliced):
            places = [(model, key) for model in candidates for key in parts]
            pairs = [(parts[key][model], parts[key][baseline]) for model, key in places]
            for (model, key), some in zip(places, paired_tests(pairs, names, level), strict=True):
                tests += [(model, slice_values(curves.by, key), test) for test in some]
        tests.sort(key=lambda test: candidates.index(test[0]))
        adjusted = holm([test.p_value for _, _, test in tests])
        contrasts = [Contrast(*test, p) for test, p in zip(tests, adjusted, strict=True)]
        return cls(baseline, level, contrasts)
