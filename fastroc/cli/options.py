"""The flags that several commands have, but not all."""

from collections.abc import Callable
from typing import Any

import click

import fastroc as fr
from fastroc.cli.parsing import number_or

Command = Callable[..., Any]


def _only_once(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter("this command takes only one.")
    return values[0] if values else None


# Click would silently keep the last of several.
ONE_COLUMN: dict[str, Any] = {"metavar": "COLUMN", "multiple": True, "callback": _only_once}


def column(flag: str, help: str) -> Callable[[Command], Command]:
    """Return an option that names one column."""
    return click.option(flag, help=help, **ONE_COLUMN)


def columns(flag: str, help: str) -> Callable[[Command], Command]:
    """Return an option that names a column, and can be repeated."""
    return click.option(flag, metavar="COLUMN", multiple=True, help=help)


label = column("--label", "The true classes.")
scores = columns("--score", "A model's scores. Repeat for several models.")
by = columns(
    "--by", "Also score each slice, as of country, time:week or amount:q10. Repeat to cross."
)
value = column("--value", "What each positive is worth, such as an amount of money.")
level = click.option("--level", default=0.95, show_default=True, help="The confidence level.")
tested_metric = click.option(
    "--metric", default="auc", show_default=True, help="Any that has an interval."
)
metrics = click.option(
    "--metric", metavar="NAME", multiple=True, help="Report these instead. Can be repeated."
)
intervals = click.option(
    "--level", type=float, help="Add confidence intervals at this level, as in 0.95."
)
classes = click.option("--classes", metavar="A,B,C", help="The classes, in the scores' order.")
min_positives = click.option(
    "--min-positives",
    type=click.IntRange(min=0),
    default=0,
    help="Set apart the slices with fewer positive rows.",
)
rule = click.option("--rule", metavar="FILE", help="Apply a rule or rule set that threshold saved.")
plot = click.option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf.")
report = click.option("--report", metavar="FILE", help="Write a self-contained HTML report.")
cost_fp = click.option("--cost-fp", type=float, help="The cost of a false positive.  [default: 1]")
cost_fn = click.option(
    "--cost-fn", type=number_or("value"), help="The cost of a miss, or 'value'.  [default: 1]"
)
prevalence = click.option("--prevalence", type=float, help="The share of positives in production.")


class ListsMetrics(click.Command):
    """A command whose help ends in the metrics' names. They are looked up only for the help."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Fill in `{curve}` and `{matrix}`."""
        names = {"curve": ", ".join(fr.CURVE_METRICS), "matrix": ", ".join(fr.MATRIX_METRICS)}
        self.epilog = (self.epilog or "").format(**names)
        super().format_epilog(ctx, formatter)
