"""`Answers`: what was asked of each model, overall and in each slice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastroc import _text
from fastroc.columns.counts import RowCounts
from fastroc.folds.arguments import Costs
from fastroc.results.decisions.confusion import Confusion, OperatingPoint
from fastroc.results.decisions.rule import Expecting
from fastroc.results.grouped import NO_GROUP, GroupedAuc
from fastroc.results.measuring import Estimates
from fastroc.results.review import Review

NAMED_IN_WARNING = 5


@dataclass(slots=True)
class Answer:
    """The metrics and best threshold of one model in one slice. What was not asked for is None."""

    model: str
    slice: Mapping[str, Any]
    row_counts: RowCounts
    positives: float
    negatives: float
    estimates: Estimates
    optimum: OperatingPoint | None = None
    why_no_optimum: str | None = None
    cost: dict[str, float] | None = None
    grouped: GroupedAuc | None = None
    under_rule: Confusion | None = None
    is_small: bool | None = None

    @property
    def undefined(self) -> dict[str, str]:
        """The reason for each value that is NaN, by its name in JSON."""
        reasons: dict[str, str] = {}
        for name, estimate in self.estimates.items():
            reasons |= estimate.reasons(name)
        if self.why_no_optimum:
            reasons["optimum"] = self.why_no_optimum
        if self.grouped is not None and not self.grouped.groups_used:
            reasons["grouped_auc"] = NO_GROUP
        return reasons

    @property
    def note(self) -> str:
        """Those reasons, each once, in one line."""
        return "; ".join(dict.fromkeys(self.undefined.values()))

    @property
    def subject(self) -> str:
        """Its model and slice, with the note, for a warning."""
        place = f" in {_text.slice_of(self.slice)}" if self.slice else ""
        return f"{_text.quoted(self.model)}{place} ({self.note})"

    def to_dict(self, rule_level: float = 0.95) -> dict[str, Any]:
        """Return it as `fastroc eval --json` lists it."""
        entry: dict[str, Any] = {
            "score": self.model,
            "slice": self.slice,
            **self.row_counts.to_dict(),
            "positives": self.positives,
            "negatives": self.negatives,
        }
        for name, estimate in self.estimates.items():
            entry |= estimate.flat(name)
        entry["undefined"] = self.undefined
        if point := self.optimum:
            entry["optimum"] = {
                "threshold": point.threshold,
                **point.counts,
                **point.rates(*point.value_metrics),
            }
        elif self.why_no_optimum:
            entry["optimum"] = None
        if self.cost is not None:
            entry["cost"] = self.cost
        if self.grouped is not None:
            entry["grouped_auc"] = self.grouped.mean()
        if self.under_rule is not None:
            entry["rule"] = self.under_rule.summary(rule_level)
        if self.is_small is not None:
            entry["small"] = self.is_small
        return entry


class Answers(NamedTuple):
    """What `Questions.ask` has found: an answer for each model overall, then in each slice."""

    answers: Sequence[Answer]
    level: float | None
    costs: Costs | None
    lower: frozenset[bool]  # The models' `lower`: both values, if they differ.
    review: Review | None  # With a baseline.
    is_clustered: bool
    rule: Expecting | None

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc eval --json` prints."""
        found: dict[str, Any] = {
            "results": [one.to_dict(self.level or 0.95) for one in self.answers]
        }
        if self.review is not None:
            found["baseline"] = self.review.baseline
            found["differences"] = [contrast.to_dict() for contrast in self.review.contrasts]
        return _text.document(found, flat=flat)

    def notes(self) -> list[str]:
        """Return a warning for each of the first answers that have an undefined value."""
        affected = [answer for answer in self.answers if answer.undefined]
        named, others = affected[:NAMED_IN_WARNING], affected[NAMED_IN_WARNING:]
        notes = [f"Undefined for {one.subject}: {', '.join(one.undefined)}." for one in named]
        if others:
            notes.append(f"{len(others):,} more results have undefined values.")
        return notes
