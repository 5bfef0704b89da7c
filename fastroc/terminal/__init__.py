"""Results as the command line prints them."""

from collections.abc import Sequence
from typing import Any

from fastroc._text import printable, quoted
from fastroc.errors import InputError
from fastroc.gate.verdict import Verdict
from fastroc.results.answers import Answers
from fastroc.results.choosing_each import Choices
from fastroc.results.classes.confusion_matrix import ConfusionMatrix, Multioutput
from fastroc.results.classes.multiclass import Multiclass
from fastroc.results.classes.multilabel import Multilabel
from fastroc.results.comparison import Comparison
from fastroc.results.decisions.confusion import Confusion
from fastroc.results.evaluation import Evaluation
from fastroc.results.goal import Choice
from fastroc.results.questions import Questions
from fastroc.results.scan import Scan
from fastroc.results.table import Table
from fastroc.terminal import classes, curves, decisions, review
from fastroc.terminal.lines import Lines


def summary(
    result: Any,
    *,
    thresholds: Any = 0.5,
    metrics: Sequence[str] | None = None,
    level: float | None = None,
    bold: bool = False,
) -> str:
    """Return what the command line prints for a result. Users' text is never taken for escapes.

    Args:
        result: An `Evaluation`, `Comparison`, `Scan`, `Verdict` or `Confusion`, a result of several
            classes, what `Questions.ask` or `Goal.choose` returns, or a list of dicts with the
            same keys.
        thresholds: For a `Multilabel`, as in its `at`.
        metrics: With `level`, as in the `to_dict` of an evaluation or of several classes.
        bold: Mark the tables' headings with terminal escapes.
    """
    return "\n".join(
        part.to_text(bold=bold) if isinstance(part, Table) else printable(part)
        for part in _lines(result, thresholds, Questions(metrics=metrics, level=level))
    )


def _lines(result: Any, thresholds: Any, asked: Questions) -> Lines:
    match result:
        case Evaluation():
            return curves.answers(asked.ask(result))
        case Answers():
            return curves.answers(result)
        case Comparison():
            return curves.comparison(result)
        case Scan():
            return review.scan(result)
        case Verdict():
            return curves.verdict(result)
        case Choice():
            return decisions.choice(result)
        case Choices():
            return decisions.choices(result)
        case Confusion():
            return decisions.confusion(result)
        case Multiclass():
            return classes.multiclass(result, asked)
        case Multilabel():
            return classes.multilabel(result, thresholds, asked)
        case ConfusionMatrix():
            return classes.matrix(result)
        case Multioutput():
            return classes.multioutput(result)
        case [dict(first), *others] if all(_has_keys(row, first) for row in others):
            return iter([Table([{key: row[key] for key in first} for row in result])])
    raise InputError(f"There is no summary of {quoted(result)}. Use repr or to_dict.")


def _has_keys(row: Any, first: dict[str, Any]) -> bool:
    return isinstance(row, dict) and row.keys() == first.keys()
