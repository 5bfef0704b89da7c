"""`fastroc eval`."""

from collections.abc import Sequence
from typing import Any

import click

import fastroc as fr
from fastroc._output import table_format
from fastroc.cli import options
from fastroc.cli.loading import saved_models, scored_labels
from fastroc.cli.printing import show, warn
from fastroc.cli.shared import Shared, shared
from fastroc.errors import InputError


@click.command(
    "eval", cls=options.ListsMetrics, epilog="Metrics: {curve}.\n\nMatrix metrics: {matrix}."
)
@options.label
@options.scores
@options.column("--baseline", "Test every --score against these scores, in pairs.")
@options.by
@options.metrics
@options.intervals
@click.option("--sort", metavar="METRIC", help="List the slices from the worst by this metric.")
@options.min_positives
@options.column("--group", "Add the mean AUC within these ids, such as users.")
@click.option(
    "--weighting",
    metavar="NAME",
    default="rows",
    help="How much each --group counts: rows, positives, pairs or uniform.",
)
@options.value
@options.cost_fp
@options.cost_fn
@options.prevalence
@options.rule
@click.option("--curve", metavar="FILE", help="Write every threshold to .parquet or .csv.")
@click.option("--save", metavar="FILE", help="Save the curve as a .tally file, to merge later.")
@click.option("--save-all", metavar="FILE", help="Save every model and slice as one .tally file.")
@options.plot
@options.report
@shared
def evaluate(
    flags: Shared,
    label: str | None,
    score: Sequence[str],
    baseline: str | None,
    by: Sequence[str],
    metric: Sequence[str],
    level: float | None,
    sort: str | None,
    min_positives: int,
    group: str | None,
    weighting: str,
    value: str | None,
    rule: str | None,
    curve: str | None,
    save: str | None,
    save_all: str | None,
    plot: str | None,
    report: str | None,
    **costs: Any,
) -> None:
    """Score models: AUC, average precision, the hull and its best threshold.

    PATH is a file, folder, glob, saved tally, or - for standard input. Leave out --label and
    --score to list the columns.
    """
    loaded_rule = None if rule is None else fr.load_rule(rule)
    asked = {"level": level, "rule": loaded_rule, "min_positives": min_positives, **costs}
    questions = fr.Questions(metrics=metric or None, sort=sort, **asked)
    label_rules = None
    if isinstance(loaded_rule, fr.RuleSet) and not loaded_rule.by:
        label_rules = loaded_rule
    elif loaded_rule and label and not score:
        score = loaded_rule.models
    if score and baseline is not None and baseline not in score:
        score = [*score, baseline]
    if curve is not None:
        table_format(curve)  # Refuses a name that says no format.
    _check_savable(save, score)
    flags.check_outputs(curve, save, save_all, plot=plot, report=report, inputs=[rule])

    if not (label and score) and flags.are_tallies:
        evaluation = saved_models(
            flags, score, by, label=label, baseline=baseline, group=group, value=value
        )
    elif label_rules is not None:
        refused = {"score": score, "group": group, "value": value, "report": report}
        refused["baseline"] = baseline
        labels = scored_labels(flags, label_rules, [label] if label else [], by, **refused)
        evaluation = labels.as_models()
    else:
        flags.require(label=label, score=score)
        if value is None:
            questions.require_no_value()
        reading: dict[str, Any] = {"by": list(by) or None, "value": value, "rule": loaded_rule}
        if loaded_rule:
            loaded_rule.matched(score, columns=True)  # Refuses scores that are not the rule's.
            if loaded_rule.lower:
                reading["lower"] = True
        # A report tests the models too, for which they must keep their rows.
        against = baseline or (score[0] if report and len(score) > 1 else None)
        evaluation = flags.call(
            fr.evaluate, label, score, baseline=against, group=group, weighting=weighting, **reading
        ).against(baseline)
    _check_savable(save, list(evaluation))
    answers = questions.ask(evaluation)

    _write(evaluation, curve, save, save_all)
    if plot is not None:
        if costs["cost_fn"] == "value":  # That has no iso-cost line.
            costs = {"point": fr.Goal(**costs).choose(evaluation).point}
        fr.plot.save(plot, fr.plot.roc, evaluation, hull=True, **costs)
    if report is not None:
        asked |= {"metrics": questions.metrics, "level": level or 0.95}
        fr.write_report(evaluation, report, about=flags.description(label), **asked)
    warn(answers.notes() + evaluation.notes())
    show(flags, answers)


def _check_savable(save: str | None, models: Sequence[str]) -> None:
    if save is not None and len(models) > 1:
        raise InputError("--save writes one model. Use --save-all, or one --score at a time.")


def _write(
    evaluation: "fr.Evaluation", curve: str | None, save: str | None, save_all: str | None
) -> None:
    if curve is not None:
        evaluation.write_table(curve)
    if save is not None:
        evaluation.first.save(save)
        if evaluation.by and save_all is None:
            warn([f"{save} has only the overall curve. To keep the slices, use --save-all."])
    if save_all is not None:
        evaluation.save(save_all)
