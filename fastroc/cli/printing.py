"""Results as plain tables and strict JSON. Users' text is never taken for markup or escapes."""

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from fastroc import _text
from fastroc._secrets import redacted
from fastroc.errors import UndefinedMetricWarning
from fastroc.folds.matrix_metrics import CELLS, MATRIX_NAMES

if TYPE_CHECKING:
    from fastroc.folds.arguments import Costs

REVERSED_AUC = 0.4


def print_json(summary: Mapping[str, Any]) -> None:
    """Print a summary as a versioned JSON document."""
    click.echo(json.dumps(_text.document(dict(summary)), allow_nan=False))


def say(text: str = "") -> None:
    """Print one line."""
    click.echo(_text.printable(text))


def warn(text: str) -> None:
    """Print a warning on standard error, unless --quiet was given."""
    warnings.warn(redacted(text), UndefinedMetricWarning, stacklevel=2)


def comparator(models: Mapping[str, Any]) -> str:
    """Return how some curves' scores are compared with a threshold."""
    from fastroc.results.base import state_of

    signs = {"<=" if state_of(curve).tally.order.lower else ">=" for curve in models.values()}
    return signs.pop() if len(signs) == 1 else ">= (<= if saved with --lower)"


def warn_if_reversed(models: Mapping[str, Any]) -> None:
    """Suggest --lower, or leaving it out, for a model that is well under chance."""
    from fastroc.folds import areas, intervals
    from fastroc.results.base import state_of

    for name, curve in models.items():
        tally = state_of(curve).tally
        if (auc := areas.auc(tally)) < REVERSED_AUC and not intervals.delong(
            tally, 0.95
        ).std_error * 2 > 0.5 - auc:
            suggest_lower(name, auc, tally.order.lower)


def suggest_lower(name: str, auc: float, lower: bool) -> None:
    """Say that a model's scores may run the other way."""
    way, change = ("higher", "leave out") if lower else ("lower", "add")
    warn(
        f"The AUC of {_text.quoted(name)} is {auc:.3f}, well under chance. If {way} scores mean "
        f"positive, {change} --lower; otherwise check --positive."
    )


def print_table(rows: Sequence[Mapping[str, Any]], title: str = "") -> None:
    """Print aligned columns. Nothing is cut or wrapped, so a threshold can be copied whole."""
    if title:
        say()
        say(title)
    for number, line in enumerate(_text.aligned(*_text.table_cells(rows))):
        click.secho(line, bold=number == 0 or None)


def print_dropped(result: Any) -> None:
    """Say how many rows had no match, were filled or were dropped."""
    from fastroc.results.base import repairs_of

    if repairs_of(result):
        say(f"Rows without a match: {result.unmatched:,}. Rows filled: {result.filled:,}.")
    if dropped := result.dropped:
        say(f"Dropped {dropped:,} row{'s' * (dropped > 1)} with a missing or ignored value.")


def print_confusion(summary: Mapping[str, Any]) -> None:
    """Print a 2 by 2 matrix and its metrics."""
    tp, fp, fn, tn = (_text.mass(summary[cell]) for cell in CELLS)
    positive = {"": "positive", "flagged": f"tp {tp}", "not flagged": f"fn {fn}"}
    print_table([positive, {"": "negative", "flagged": f"fp {fp}", "not flagged": f"tn {tn}"}])
    say()
    names = [name for name in (*MATRIX_NAMES, "value_recall") if name in summary and name != "tpr"]
    print_table([{"metric": name, "value": summary[name]} for name in names])


def name_costs(costs: "Costs") -> str:
    """Describe costs in a few words."""
    balance = "" if costs.prevalence is None else f", prevalence {costs.prevalence:g}"
    miss = "value" if costs.by_value else f"{costs.cost_fn:g}"
    return f"cost_fp {costs.cost_fp:g}, cost_fn {miss}{balance}"
