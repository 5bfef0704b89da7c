"""The one-file HTML report."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastroc._output import PathLike, check_target
from fastroc.folds.metrics import DEFAULT_METRICS
from fastroc.report.page import write_page, write_scan
from fastroc.report.survey import Survey
from fastroc.results.comparison import Comparison
from fastroc.results.decisions.rule import Rule
from fastroc.results.decisions.rule_set import RuleSet
from fastroc.results.questions import Questions
from fastroc.results.scan import Scan


def write_report(
    result: Any,
    path: PathLike,
    *,
    metrics: Sequence[str] | None = None,
    level: float = 0.95,
    rule: Rule | RuleSet | None = None,
    comparison: Comparison | None = None,
    cost_fp: float | None = None,
    cost_fn: float | str | None = None,
    prevalence: float | None = None,
    min_positives: int = 0,
    about: Mapping[str, str] | None = None,
) -> None:
    """Write a self-contained HTML page of at most 2 MB, which makes no network request.

    Args:
        result: A `Curve`, an `Evaluation` or other mapping of curves, a `Multiclass`, a
            `Multilabel`, or a `Scan`, which takes only `about`.
        metrics: The metrics to show. The first ranks the models and the slices.
        rule: Also show how this rule does.
        comparison: A paired test of two of the models, from `fastroc.compare`. It is not needed
            if the result has kept its rows, as with `baseline=` or `cluster=`.
        about: Facts for the top of the page, such as where the data came from.

    The other arguments are as in `Questions`. This needs the `plot` extra.
    """
    questions = Questions(
        metrics=metrics or DEFAULT_METRICS,
        level=level,
        rule=rule,
        cost_fp=cost_fp,
        cost_fn=cost_fn,
        prevalence=prevalence,
        min_positives=min_positives,
    )
    check_target(path)
    if isinstance(result, Scan):
        write_scan(result, path, about or {})
    else:
        write_page(Survey(result, questions, level, comparison), path, about or {})
