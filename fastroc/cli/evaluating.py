"""`fastroc eval`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import fastroc as fr
from fastroc import _text
from fastroc.cli import options, printing
from fastroc.cli.loading import are_tallies, saved_models, saved_rule
from fastroc.errors import InputError
from fastroc.folds.matrix_metrics import CELLS, MATRIX_NAMES
from fastroc.folds.metrics import CURVE_NAMES, WEIGHTINGS, curve_metric

if TYPE_CHECKING:
    from fastroc.folds.arguments import Costs


@click.command(
    "eval",
    epilog=f"Metrics: {', '.join(CURVE_NAMES)}.\n\nMatrix metrics: {', '.join(MATRIX_NAMES)}.",
)
@options.label
@options.scores
@options.by
@click.option(
    "--metric", metavar="NAME", multiple=True, help="Report these instead. Can be repeated."
)
@click.option("--level", type=float, help="Add confidence intervals at this level, as in 0.95.")
@click.option("--sort", metavar="METRIC", help="List the slices from the worst by this metric.")
@options.min_positives
@options.column("--group", "Add the mean AUC within these ids, such as users.")
@click.option(
    "--weighting",
    type=click.Choice(list(WEIGHTINGS)),
    default="rows",
    help="How much each --group counts.",
)
@options.value
@options.costs
@options.rule
@click.option("--curve", metavar="FILE", help="Write every threshold to .parquet or .csv.")
@click.option("--save", metavar="FILE", help="Save the curve as a .tally file, to merge later.")
@click.option("--save-all", metavar="FILE", help="Save every model and slice as one .tally file.")
@options.plot
@options.report
@options.shared
def evaluate(
    flags: options.Shared,
    label: str | None,
    score: Sequence[str],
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
    **cost_flags: Any,
) -> None:
    """Score models: AUC, average precision, the hull and its best threshold.

    PATH is a file, folder, glob, saved tally, or - for standard input. Leave out --label and
    --score to list the columns.
    """
    from fastroc.results import tables
    from fastroc.results.evaluation import (
        evaluation_summary,
        every_curve,
        rule_summaries,
        write_thresholds,
    )
    from fastroc.results.rule import models_of
    from fastroc.results.ruled import matched
    from fastroc.results.summary import Questions

    costs = options.parse_costs(**cost_flags)
    questions = Questions.of(metric or None, level, costs)
    if sort is not None and sort not in (*questions.metrics, *questions.extras):
        questions = replace(questions, metrics=(*questions.metrics, curve_metric(sort).name))
    if applied := saved_rule(rule):
        questions = replace(questions, optimum=False)
        score = score or (models_of(applied) if label else ())
    if curve is not None:
        tables.table_format(curve)
    _check_savable(save, score)
    flags.check_outputs(curve, save, save_all, plot, report)
    options.check_pictures(plot, report)

    if label:
        flags.require_value(value, costs, questions.metrics)
    if applied and label and score:
        matched(applied, score, columns=True)
        flags = replace(flags, lower=flags.lower or applied.lower)
    if not (label and score) and are_tallies(flags):
        evaluation = saved_models(flags, score, by, label=label, group=group, value=value)
        scored = _Scored(evaluation, [], lambda *_: None)
    else:
        flags.require(label=label, score=score)
        test_at = None if report is None else level or 0.95
        scored = _scored(flags, label, score, by, (group, weighting), value, test_at)
    evaluation, grouped, test = scored
    _check_savable(save, list(evaluation))
    results = evaluation_summary(evaluation, questions)
    if grouped:
        _add_grouped(results, grouped)
    if applied:
        found = rule_summaries(evaluation, applied, level or 0.95, costs)
        for result, (model, key, _) in zip(results, every_curve(evaluation), strict=True):
            result |= found.get((model, key), {})
    results = _arranged(results, evaluation, sort, min_positives)

    if curve is not None:
        write_thresholds(evaluation, curve)
    if save is not None:
        next(iter(evaluation.values())).save(save)
        if evaluation.by and save_all is None:
            printing.warn(f"{save} has only the overall curve. To keep the slices, use --save-all.")
    if save_all is not None:
        evaluation.save(save_all)
    if plot is not None:
        from fastroc.folds.arguments import Limits
        from fastroc.plot.style import save_picture
        from fastroc.results.across import best_across

        marked = cost_flags
        if costs and costs.by_value:
            marked = {"point": best_across(evaluation, costs.metric, Limits())}
        save_picture(plot, lambda ax: fr.plot.roc(evaluation, ax, hull=True, **marked))
    if report is not None:
        from fastroc.report.page import write_page
        from fastroc.report.survey import Asked

        means = dict(zip(evaluation, grouped, strict=False))
        asked = (questions.metrics, level or 0.95, costs, applied, means, test, min_positives)
        write_page(evaluation, report, Asked(flags.description(label), *asked))
    _warn_undefined(results)
    printing.warn_if_reversed(evaluation)
    if flags.as_json:
        printing.print_json({"results": results})
    else:
        _print(evaluation, results, costs, level)
        if applied:
            _print_rule(applied, results)


def _check_savable(save: str | None, models: Sequence[str]) -> None:
    if save is not None and len(models) > 1:
        raise InputError("--save writes one model. Use --save-all, or one --score at a time.")


class _Scored(NamedTuple):
    evaluation: "fr.Evaluation"
    grouped: list["fr.GroupedAuc"]
    test: Callable[[str, str], "fr.Comparison | None"]


def _scored(
    flags: options.Shared,
    label: str | None,
    scores: Sequence[str],
    by: Sequence[str],
    grouping: tuple[str | None, str],
    value: str | None,
    level: float | None,
) -> _Scored:
    """Read the rows once. With a `level` a report is coming, which tests the best two models."""
    from fastroc.api.columns import named_columns
    from fastroc.api.scoring import Scoring
    from fastroc.readers.outputs import is_piped

    models, reading = named_columns(scores, "score", flags.paths), flags.reading()
    scoring = Scoring(label, models, list(by) or None, value=value, **reading)
    if level is not None and len(models) == 2 and grouping[0] is None:
        curves, paired = scoring.paired(None, level, scores, in_slices=False)
        return _Scored(curves, [], lambda *_: paired)

    def test(best: str, second: str) -> "fr.Comparison | None":
        """Which two are best is known only after the first read."""
        if is_piped(flags.source):
            return None
        return Scoring(label, {best: best, second: second}, **reading).paired(
            None, level or 0.95, (best, second)
        )[1]

    if grouping[0] is None:
        return _Scored(scoring.curves(), [], test)
    return _Scored(*scoring.curves_and_groups(*grouping), test)


def _arranged(
    results: list[dict[str, Any]], evaluation: "fr.Evaluation", sort: str | None, least: int
) -> list[dict[str, Any]]:
    """Give each model's rows overall, then in its slices from the worst, then in the small ones."""
    from fastroc.results.evaluation import every_curve
    from fastroc.results.ranking import is_small, shortfall

    if sort is None and not least:
        return results
    for result, (_, key, curve) in zip(results, every_curve(evaluation), strict=True):
        result |= {"small": bool(key) and is_small(curve, least)} if least else {}
    numbers = {model: k for k, model in enumerate(evaluation)}

    def rank(own: dict[str, Any]) -> tuple[Any, ...]:
        badness = 0 if sort is None else shortfall(sort, own)
        return numbers[own["score"]], bool(own["slice"]), own.get("small"), -badness

    return sorted(results, key=rank)


def _add_grouped(results: list[dict[str, Any]], models: list["fr.GroupedAuc"]) -> None:
    from fastroc.results.grouped import NO_GROUP, grouped_summary

    parts = [part for whole in models for part in (whole, *whole.slices.values())]
    for result, grouped in zip(results, parts, strict=True):
        result["grouped_auc"] = grouped_summary(grouped)
        if not grouped.groups_used:
            result["undefined"]["grouped_auc"] = NO_GROUP


def _warn_undefined(results: list[dict[str, Any]]) -> None:
    from fastroc.results.evaluation import name_of
    from fastroc.results.summary import note_of

    affected = [result for result in results if result["undefined"]]
    for result in affected[:5]:
        names = ", ".join(result["undefined"])
        printing.warn(f"Undefined for {name_of(result)} ({note_of(result)}): {names}.")
    if len(affected) > 5:
        printing.warn(f"{len(affected) - 5:,} more results have undefined values.")


def _print(
    evaluation: "fr.Evaluation",
    results: list[dict[str, Any]],
    costs: "Costs | None",
    level: float | None,
) -> None:
    from fastroc.results.confusion import rates_of
    from fastroc.results.summary import note_of

    sliced = any(result["slice"] for result in results)
    dropped, noted = results[0]["dropped"], any(result["undefined"] for result in results)
    hidden = {"score", "slice", "undefined", "optimum", "cost", "grouped_auc"} | (
        {"dropped"} if not dropped else set()
    )
    hidden |= {"unmatched", "filled", "rule", "small"}
    headline, groups, optima = [], [], []
    for result in results:
        head = {
            "score": result["score"],
            **({"slice": _text.slice_of(result["slice"])} if sliced else {}),
        }
        row = {
            k: v for k, v in result.items() if k not in hidden and not k.endswith(("_low", "_high"))
        }
        for name, value in row.items():
            if f"{name}_low" in result:
                row[name] = _text.bracketed(value, result[f"{name}_low"], result[f"{name}_high"])
        headline.append(head | row | ({"note": note_of(result)} if noted else {}))
        if found := result.get("grouped_auc"):
            counts = {"groups": found["groups_used"], "skipped": found["groups_skipped"]}
            groups.append(head | {"grouped_auc": found["value"]} | counts)
        if (best := result.get("optimum")) and not result.get("small"):
            point = fr.Confusion(**{cell: best[cell] for cell in CELLS})
            rates = rates_of(point, "tpr", "fpr", "precision")
            cost = _cost_cells(result)
            rates |= {k: cost.pop(k) for k in ["precision_at_prevalence"] if k in cost}
            optima.append(
                head | best | {"threshold": _text.threshold(best["threshold"])} | rates | cost
            )
    is_small = [bool(result.get("small")) for result in results]
    printing.print_table([row for row, small in zip(headline, is_small, strict=True) if not small])
    if any(is_small):
        printing.print_table(list(compress(headline, is_small)), "Under --min-positives:")
    if level is not None:
        printing.say(f"Brackets are {100 * level:g}% confidence intervals.")
    printing.print_dropped(evaluation)
    if groups:
        weighting = results[0]["grouped_auc"]["weighting"]
        printing.print_table(
            groups, f"Mean AUC per group (weighting: {weighting}; one-class groups are skipped):"
        )
    if optima:
        sign = printing.comparator(evaluation)
        goal = f"least cost per row at {printing.name_costs(costs)}" if costs else "Youden"
        printing.print_table(optima, f"Best threshold ({goal}); flag score {sign} threshold:")


def _cost_cells(result: dict[str, Any]) -> dict[str, float]:
    cost = result.get("cost", {})
    return {name.replace("expected", "cost"): cost[name] for name in cost if name != "slope"}


def _print_rule(rule: "fr.Rule", results: list[dict[str, Any]]) -> None:
    from fastroc.results.rule import sentence

    found = {_text.slice_of(own["slice"]): own for own in results if "rule" in own}
    rows = []
    for place, result in found.items():
        own, row = result["rule"], {"slice": place} if len(found) > 1 else {}
        row |= {cell: own[cell] for cell in CELLS}
        for name in (name for name in own if f"{name}_low" in own):
            row[name] = _text.bracketed(own[name], own[f"{name}_low"], own[f"{name}_high"])
        rows.append(row | _cost_cells(result))
    expected = f"It expected tpr {_text.rate(rule.tpr)} and fpr {_text.rate(rule.fpr)}"
    printing.print_table(rows, f"Rule: {sentence(rule)}. {expected}.")
    printing.say(f"Brackets are Clopper-Pearson {100 * own['level']:g}% intervals.")
