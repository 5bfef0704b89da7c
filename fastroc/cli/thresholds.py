"""`fastroc threshold`."""

from collections.abc import Sequence
from typing import Any

import click

import fastroc as fr
from fastroc._text import listing
from fastroc.cli import options
from fastroc.cli.loading import as_models, saved_result
from fastroc.cli.parsing import number_or, one_or_many, parse_classes
from fastroc.cli.printing import show, warn
from fastroc.cli.shared import Shared, shared
from fastroc.errors import InputError


@click.command(cls=options.ListsMetrics, epilog="Metrics for --best: {matrix}.")
@options.columns("--label", "The true classes. Repeat it, and --score, for a rule per label.")
@options.scores
@options.classes
@options.columns("--by", "Choose a threshold for each slice. Repeat to cross.")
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
    label: Sequence[str],
    score: Sequence[str],
    classes: str | None,
    by: Sequence[str],
    value: str | None,
    output: str | None,
    plot: str | None,
    **aims: Any,
) -> None:
    """Choose the model and threshold to ship.

    The goal is the least cost if a cost flag is given, or else the --best metric. With neither,
    it is the most recall within the limits (the least fpr under --min-tpr), or Youden's index
    if there is no limit.

    With several --label, with --classes or with --by, it writes a rule set: a threshold for each.
    """
    goal = fr.Goal(**aims)
    flags.check_outputs(output, plot=plot)
    if not (label and score) and flags.are_tallies:
        models = _saved(flags, score, by, label=label, classes=classes, value=value)
    else:
        flags.require(label=label, score=score)
        if value is None:
            goal.require_no_value()
        if len(label) == 1 and not classes:
            models = flags.call(fr.evaluate, label[0], score, by=list(by) or None, value=value)
        elif by or value or "cluster" in flags.given:
            raise InputError(
                "--by, --value and --cluster go with one label. Choose for one label at a time."
            )
        else:
            columns = one_or_many(label), one_or_many(score)
            models = flags.call(fr.multilabel, *columns, classes=parse_classes(classes))
    if isinstance(models, fr.Evaluation):
        warn(models.notes())
    if by or isinstance(models, fr.Multilabel):
        choices = goal.choose_each(models)
        if output is not None:
            choices.rules.save(output)
        if plot is not None:
            fr.plot.save(plot, fr.plot.roc, models.slices if by else models)
        show(flags, choices)
        return
    choice = goal.choose(models)

    if output is not None:
        choice.rule.save(output)
    if plot is not None:
        marked: dict[str, Any] = {"point": choice.point}
        if goal.costs and not (goal.limits.given() or goal.costs.by_value):
            marked = vars(goal.costs)  # That draws the iso-cost line too.
        fr.plot.save(plot, fr.plot.roc, models, hull=True, **marked)
    show(flags, choice)


def _saved(flags: Shared, score: Sequence[str], by: Sequence[str], **refused: Any) -> Any:
    result = saved_result(flags, score, **refused)
    if isinstance(result, fr.Multilabel) and not (score or by):
        return result
    if len(score) != 1 and not isinstance(result, fr.Evaluation):
        raise InputError(f"This tally has the classes {listing(result)}. Name one with --score.")
    return as_models(result, score, by)
