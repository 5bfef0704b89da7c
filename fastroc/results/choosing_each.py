"""Choose a threshold for each label, or for each slice of one model, with the same goal in each."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from fastroc import _text
from fastroc.columns.bins import is_binning
from fastroc.columns.counts import RowCounts
from fastroc.errors import InfeasibleError, InputError
from fastroc.folds.arguments import Costs, Limits
from fastroc.folds.matrix_metrics import MatrixMetric
from fastroc.readers.names import Path, is_period, path_in
from fastroc.results.base import Scored, slice_cell, slice_values
from fastroc.results.curve import Curve
from fastroc.results.decisions.confusion import OperatingPoint, added
from fastroc.results.decisions.curve_points import choose_point
from fastroc.results.decisions.rule_set import RuleSet
from fastroc.results.table import Table

if TYPE_CHECKING:
    from fastroc.results.classes.multilabel import Multilabel
    from fastroc.results.evaluation import Evaluation
    from fastroc.results.goal import Goal

_MOST_REASONS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Choices(Scored):
    """The `rules` that meet a goal, and the `points` that they give, under the same keys."""

    rules: RuleSet
    points: Mapping[Any, OperatingPoint]
    row_counts: RowCounts
    goal: "Goal | None" = None

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc threshold --json` prints for a rule set."""
        by, results = self.rules.by, []
        for key, point in self.points.items():
            head = {"slice": slice_values(by, key)} if by else {"label": key}
            results.append(head | point.place | point.summary())
        found = {"results": results, "rule": self.rules.to_dict(), **self.row_counts.to_dict()}
        if self.goal and self.goal.limits.level:
            found["level"] = self.goal.limits.level
        return _text.document(found, flat=flat)

    def overview(self) -> Table:
        """Return each threshold, with its counts and rates."""
        rows = []
        for key, point in self.points.items():
            rates = "precision", "tpr", "fpr", *point.value_metrics
            rows.append(self.rules.cells_of(key) | point.row(*rates))
        return Table(rows)

    def __repr__(self) -> str:
        return f"Choices({self.rules!r})"


def best_of_each(
    labels: "Multilabel", metric: MatrixMetric, limits: Limits, costs: Costs | None = None
) -> Choices:
    """Choose for each label of a `Multilabel`."""
    chooser = partial(choose_point, metric=metric, limits=limits, costs=costs)
    points = _each(labels, chooser, _text.quoted, "labels")
    rules = {label: point.rule for label, point in points.items()}
    found = RuleSet(rules, _expected(points), truth=labels.truth, positive=labels.positive)
    return Choices(found, points, labels.row_counts)


def best_in_each_slice(
    models: "Evaluation", metric: MatrixMetric, limits: Limits, costs: Costs | None = None
) -> Choices:
    """Choose for each slice of one model, and for all the rows."""
    if len(models) > 1 or not models.by:
        raise InputError(
            "A threshold for each slice needs one model, scored with by= (--by). Choose one with "
            "select, or for the best of several, use fastroc.best."
        )
    for name, values in zip(models.by, zip(*models.slices, strict=True), strict=True):
        _require_keys(name, values)
    curves = {key: part.first for key, part in models.parts.items() if part.rows}
    chooser = partial(choose_point, metric=metric, limits=limits, costs=costs)
    points = _each(curves, chooser, lambda key: str(slice_cell(models.by, key).value), "slices")
    overall = points.pop(()).rule
    rules = {key: point.rule for key, point in points.items()}
    by = {name: models.slice_paths.get(name) or _guessed_path(name) for name in models.by}
    found = RuleSet(rules, _expected(points), by=by, overall=overall)
    return Choices(found, points, models.row_counts)


def _each(
    curves: Mapping[Any, Curve],
    chooser: Callable[[Curve], OperatingPoint],
    name_of: Callable[[Any], str],
    noun: str,
) -> dict[Any, OperatingPoint]:
    points, reasons = {}, {}
    for key, curve in curves.items():
        try:
            points[key] = chooser(curve)
        except InfeasibleError as error:
            reasons[name_of(key)] = str(error)
    if reasons:
        some = [f"{name}: {why}" for name, why in list(reasons.items())[:_MOST_REASONS]]
        raise InfeasibleError(
            f"{len(reasons):,} of the {noun} cannot meet the goal: {'; '.join(reasons)}. Relax it, "
            f"or leave them out. {' '.join(some)}"
        )
    return points


def _expected(points: Mapping[Any, OperatingPoint]) -> dict[str, float]:
    return added(list(points.values())).rates("fpr", "tpr", "precision")


def _require_keys(column: str, values: tuple[Any, ...]) -> None:
    """Refuse values that new rows, or a database, would not match for certain."""
    if ":" in column and is_period(column, values):
        raise InputError(
            f"A rule set cannot go by {_text.quoted(column)}, since new rows lie in new "
            "periods. Use a column whose values recur, such as the day of the week."
        )
    for value in values:
        is_plain = isinstance(value, str | int | None) or type(value) is datetime.date
        is_whole_float = type(value) is float and value.is_integer()
        if not (is_plain or is_whole_float):
            raise InputError(
                f"A rule set cannot go by {_text.quoted(column)}, with values such as "
                f"{_text.quoted(value)}. Use text, whole numbers, dates or bins, as in "
                "'amount:10,100'."
            )


def _guessed_path(name: str) -> Path:
    """A saved result does not know how a slice column was reached, so its name must tell."""
    head, _, binning = name.rpartition(":")
    return path_in(head if head and is_binning(binning) else name)
