"""`Mixture`: a random choice between two classifiers reaches any point on the line between them.

Scott, Niranjan and Prager (1998) describe it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from fastroc import _text
from fastroc.folds.arguments import as_written
from fastroc.results.base import Shown
from fastroc.results.decisions.confusion import OperatingPoint
from fastroc.results.decisions.rule import Rule
from fastroc.results.decisions.rule_making import rule_of
from fastroc.results.table import Table


@dataclass(frozen=True, repr=False)
class Mixture(Shown):
    """A random choice per row: `right` with `probability`, and otherwise `left`."""

    left: OperatingPoint
    right: OperatingPoint
    probability: float
    exact_probability: Fraction | None = field(default=None, compare=False)

    @property
    def fpr(self) -> float:
        """The expected false positive rate."""
        return self._blend(lambda point: Fraction(point.fp) / Fraction(point.negatives))

    @property
    def tpr(self) -> float:
        """The expected true positive rate."""
        return self._blend(lambda point: Fraction(point.tp) / Fraction(point.positives))

    @property
    def rule(self) -> Rule:
        """The rule that applies this mixture to new scores."""
        flagged = self._blend(lambda point: Fraction(point.tp) + Fraction(point.fp))
        precision = self._blend(lambda point: Fraction(point.tp)) / (flagged or math.nan)
        if self.probability in (0, 1):
            only = self.right if self.probability else self.left
            return rule_of([only], None, self.fpr, self.tpr, precision)
        return rule_of([self.left, self.right], self.probability, self.fpr, self.tpr, precision)

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return it with its rule, as `fastroc threshold --mix --json` prints them."""
        return _text.document(
            {
                "left": self.left.place | self.left.summary(),
                "right": self.right.place | self.right.summary(),
                "probability": self.probability,
                "fpr": self.fpr,
                "tpr": self.tpr,
                "rule": self.rule.to_dict(),
            },
            flat=flat,
        )

    def overview(self) -> Table:
        """Return both points, and their mixture."""
        rows = [
            {"model": point.step.model or "", "threshold": _text.threshold(point.threshold)}
            | {"probability": chance, "fpr": point.fpr, "tpr": point.tpr}
            for point, chance in ((self.left, 1 - self.probability), (self.right, self.probability))
        ]
        blend = {"probability": "", "fpr": self.fpr, "tpr": self.tpr}
        return Table([*rows, {"model": "(mixed)", "threshold": "", **blend}])

    def __repr__(self) -> str:
        return "Mixture" + repr(self.rule).removeprefix("Rule")

    def _blend(self, value: Callable[[OperatingPoint], Fraction]) -> float:
        chance = self.exact_probability
        chance = as_written(self.probability) if chance is None else chance
        return float((1 - chance) * value(self.left) + chance * value(self.right))
