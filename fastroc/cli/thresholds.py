"""`fastroc threshold`."""

from collections.abc import Sequence
from typing import Any

import click

import fastroc as fr
from fastroc.cli import options
from fastroc.cli.loading import saved_models
from fastroc.cli.parsing import number_or
from fastroc.cli.printing import show, warn
from fastroc.cli.shared import Shared, shared


@click.command(cls=options.ListsMetrics, epilog="Metrics for --best: {matrix}.")
@options.label
@options.scores
@options.value
@options.cost_fp
@options.cost_fn
@options.prevalence
@click.option("--best", metavar="METRIC", help="Make this metric best, instead of the cost.")
@click.option("--max-fpr", type=float, help="The highest false positive rate allowed.")
@click.option("--min-tpr", type=float, help="The lowest recall allowed.")
@click.option("--min-precision", type=float, help="The lowest precision allowed.")
@click.option(
    "--max-flagged",
    type=number_or(r".*%\s*"),
    metavar="AMOUNT",
    help="The most rows or weight that may be flagged, or a share, as in 1%.",
)
@click.option("--level", type=float, help="Make the limits on rates hold on new rows too.")
@click.option("--mix", is_flag=True, help="Meet one limit exactly, by mixing two thresholds.")
@click.option("--output", metavar="FILE", help="Save the rule as JSON.")
@options.plot
@shared
def threshold(
    flags: Shared,
    label: str | None,
    score: Sequence[str],
    value: str | None,
    output: str | None,
    plot: str | None,
    **aims: Any,
) -> None:
    """Choose the model and threshold to ship.

    The goal is the least cost if a cost flag is given, or else the --best metric. With neither,
    it is the most recall within the limits (the least fpr under --min-tpr), or Youden's index
    if there is no limit.
    """
    goal = fr.Goal(**aims)
    flags.check_outputs(output, plot=plot)
    if not (label and score) and flags.are_tallies:
        models = saved_models(flags, score, label=label, value=value, one_class=True)
    else:
        flags.require(label=label, score=score)
        if value is None:
            goal.require_no_value()
        models = flags.call(fr.evaluate, label, score, value=value)
    warn(models.notes())
    choice = goal.choose(models)

    if output is not None:
        choice.rule.save(output)
    if plot is not None:
        marked: dict[str, Any] = {"point": choice.point}
        if goal.costs and not (goal.limits.given() or goal.costs.by_value):
            marked = vars(goal.costs)  # That draws the iso-cost line too.
        fr.plot.save(plot, fr.plot.roc, models, hull=True, **marked)
    show(flags, choice)
