"""The one-file HTML report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fastroc._output import PathLike

if TYPE_CHECKING:
    from fastroc.results.comparison import Comparison
    from fastroc.results.rule import Rule


def write_report(
    result: Any,
    path: PathLike,
    *,
    metrics: Sequence[str] | None = None,
    level: float = 0.95,
    rule: "Rule | None" = None,
    comparison: "Comparison | None" = None,
) -> None:
    """Write a self-contained HTML page of at most 2 MB, which makes no network request.

    Args:
        result: A `Curve`, an `Evaluation` or other mapping of curves, a `Multiclass` or a
            `Multilabel`.
        metrics: The metrics to show. The first ranks the models and the slices.
        rule: Also show how this rule does.
        comparison: A paired test of two of the models, from `fastroc.compare`. Curves do not keep
            the rows that it needs.

    This needs the `plot` extra.
    """
    from fastroc.report.page import write_page
    from fastroc.report.survey import Asked

    write_page(result, path, Asked({}, metrics, level, rule=rule, test=lambda *_: comparison))
