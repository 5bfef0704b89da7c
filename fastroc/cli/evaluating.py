"""`fastroc eval`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import fastroc as fr
from fastroc import _text
from fastroc.cli import options, printing
from fastroc.cli.loading import load_models
from fastroc.errors import InputError
from fastroc.folds.metrics import CURVE_NAMES, MATRIX_NAMES, WEIGHTINGS, curve_metric

if TYPE_CHECKING:
    from fastroc.folds.arguments import Costs

_DEFAULT_METRICS = ("auc", "average_precision", "hull_auc")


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
@options.column("--group", "Add the mean AUC within these ids, such as users.")
@click.option(
    "--weighting",
    type=click.Choice(list(WEIGHTINGS)),
    default="rows",
    help="How much each --group counts.",
)
@options.costs
@click.option("--curve", metavar="FILE", help="Write every threshold to .parquet or .csv.")
@click.option("--save", metavar="FILE", help="Save the curve as a .tally file, to merge later.")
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
    group: str | None,
    weighting: str,
    curve: str | None,
    save: str | None,
    plot: str | None,
    report: str | None,
    **cost_flags: Any,
) -> None:
    """Score models: AUC, average precision, the hull and its best threshold.

    PATH is a file, folder, glob, saved tally, or - for standard input. Leave out --label and
    --score to list the columns.
    """
    from fastroc.api.binary import grouping
    from fastroc.columns.decoders import Ids
    from fastroc.folds import arguments
    from fastroc.results import tables

    costs = options.parse_costs(**cost_flags)
    for name in metric:
        curve_metric(name)
    level = None if level is None else arguments.share("level", level)
    if curve is not None:
        tables.table_format(curve)
    _check_savable(save, score)
    flags.check_outputs(curve, save, plot, report)
    options.check_pictures(plot, report)

    ids = Ids(group, "group") if group else None
    revisit = grouping(ids, weighting) if ids else None
    evaluation, grouped = load_models(flags, label, score, by, ids=ids, revisit=revisit)
    _check_savable(save, list(evaluation))
    results = []
    for model, key, one in evaluation._curves():
        result = {"score": model, "slice": dict(zip(evaluation.by, key, strict=False))}
        result |= _measured(one, list(dict.fromkeys(metric)), level, costs)
        if group:
            _add_grouped(result, grouped[key][list(evaluation).index(model)])
        results.append(result)

    if curve is not None:
        evaluation._write_table(curve)
    if save is not None:
        next(iter(evaluation.values())).save(save)
    if plot is not None:
        from fastroc.plot.style import save_picture

        save_picture(plot, lambda ax: fr.plot.roc(evaluation, ax, hull=True, **cost_flags))
    if report is not None:
        from fastroc.report.page import write_page

        write_page(evaluation, report, flags.description(label), costs, level or 0.95)
    _warn_undefined(results)
    if flags.as_json:
        printing.print_json({"results": results})
    else:
        _print(results, costs, level)


def _check_savable(save: str | None, models: Sequence[str]) -> None:
    if save is not None and len(models) > 1:
        raise InputError("A .tally file holds one model. Use --save with one --score at a time.")


def _measured(
    curve: "fr.Curve", metrics: list[str], level: float | None, costs: "Costs | None"
) -> dict[str, Any]:
    from fastroc.results.evaluation import measure

    # The hull's area has no quick interval, so it gets one only when asked for by name.
    values, undefined = measure(curve, metrics or _DEFAULT_METRICS[:2], level)
    if not metrics:
        more, reasons = measure(curve, _DEFAULT_METRICS[2:], None)
        values, undefined = values | more, undefined | reasons
    result = {name: getattr(curve, name) for name in ("rows", "dropped", "positives", "negatives")}
    result |= {**values, "undefined": undefined}
    if metrics and not costs:
        return result
    if not curve._measures.has_both:
        undefined["optimum"] = curve._reason("")
        return result | {"optimum": None}
    point = curve.cheapest(**vars(costs)) if costs else curve.best()
    result["optimum"] = {"threshold": point.threshold, **printing.cells_of(point)}
    return result | ({"cost": printing.cost_summary(point, costs)} if costs else {})


def _add_grouped(result: dict[str, Any], grouped: "fr.GroupedAuc") -> None:
    names = ("value", "weighting", "groups_used", "groups_skipped")
    result["grouped_auc"] = {name: getattr(grouped, name) for name in names}
    if not grouped.groups_used:
        result["undefined"]["grouped_auc"] = "no group has both classes"


def _warn_undefined(results: list[dict[str, Any]]) -> None:
    affected = [result for result in results if result["undefined"]]
    for result in affected[:5]:
        place = _text.quoted(result["score"]) + (
            f" in {printing.name_slice(result)}" if result["slice"] else ""
        )
        reasons = "; ".join(dict.fromkeys(result["undefined"].values()))
        printing.warn(f"Undefined for {place} ({reasons}): {', '.join(result['undefined'])}.")
    if len(affected) > 5:
        printing.warn(f"{len(affected) - 5:,} more results have undefined values.")


def _print(results: list[dict[str, Any]], costs: "Costs | None", level: float | None) -> None:
    sliced = any(result["slice"] for result in results)
    dropped, noted = results[0]["dropped"], any(result["undefined"] for result in results)
    hidden = {"score", "slice", "undefined", "optimum", "cost", "grouped_auc"} | (
        {"dropped"} if not dropped else set()
    )
    headline, groups, optima = [], [], []
    for result in results:
        head = {
            "score": result["score"],
            **({"slice": printing.name_slice(result)} if sliced else {}),
        }
        row = {
            k: v for k, v in result.items() if k not in hidden and not k.endswith(("_low", "_high"))
        }
        for name, value in row.items():
            if f"{name}_low" in result and value == value:
                low, high = (_text.rate(result[f"{name}_{end}"]) for end in ("low", "high"))
                row[name] = f"{_text.rate(value)} [{low}, {high}]"
        note = "; ".join(dict.fromkeys(result["undefined"].values()))
        headline.append(head | row | ({"note": note} if noted else {}))
        if found := result.get("grouped_auc"):
            counts = {"groups": found["groups_used"], "skipped": found["groups_skipped"]}
            groups.append(head | {"grouped_auc": found["value"]} | counts)
        if best := result.get("optimum"):
            point = fr.Confusion(**{cell: best[cell] for cell in printing.CELLS})
            rates = {name: point._quiet(name) for name in ("tpr", "fpr", "precision")}
            cost = {
                k.replace("expected", "cost"): v
                for k, v in result.get("cost", {}).items()
                if k != "slope"
            }
            optima.append(
                head | best | {"threshold": _text.threshold(best["threshold"])} | rates | cost
            )
    printing.print_table(headline)
    if level is not None:
        printing.say(f"Brackets are {100 * level:g}% confidence intervals.")
    printing.print_dropped(dropped)
    if groups:
        weighting = results[0]["grouped_auc"]["weighting"]
        printing.print_table(
            groups, f"Mean AUC per group (weighting: {weighting}; one-class groups are skipped):"
        )
    if optima:
        goal = f"least cost per row at {printing.name_costs(costs)}" if costs else "Youden"
        printing.print_table(optima, f"Best threshold ({goal}); flag score >= threshold:")
