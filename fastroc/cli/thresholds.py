"""`fastroc threshold`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import fastroc as fr
from fastroc import _text
from fastroc.cli import options, printing
from fastroc.cli.loading import are_tallies, saved_models
from fastroc.errors import InputError
from fastroc.folds.matrix_metrics import MATRIX_NAMES, matrix_metric

if TYPE_CHECKING:
    from fastroc.folds.arguments import Costs


@click.command(epilog=f"Metrics for --best: {', '.join(MATRIX_NAMES)}.")
@options.label
@options.scores
@options.value
@options.costs
@click.option("--best", metavar="METRIC", help="Make this metric best, instead of the cost.")
@click.option("--max-fpr", type=float, help="The highest false positive rate allowed.")
@click.option("--min-tpr", type=float, help="The lowest recall allowed.")
@click.option("--min-precision", type=float, help="The lowest precision allowed.")
@click.option(
    "--max-flagged",
    type=options.NumberOr(r".*%\s*"),
    metavar="AMOUNT",
    help="The most rows or weight that may be flagged, or a share, as in 1%.",
)
@click.option("--level", type=float, help="Make --max-fpr and --min-tpr hold on new rows too.")
@click.option("--mix", is_flag=True, help="Meet one limit exactly, by mixing two thresholds.")
@click.option("--output", metavar="FILE", help="Save the rule as JSON.")
@options.plot
@options.shared
def threshold(
    flags: options.Shared,
    label: str | None,
    score: Sequence[str],
    value: str | None,
    cost_fp: float | None,
    cost_fn: float | str | None,
    prevalence: float | None,
    best: str | None,
    mix: bool,
    output: str | None,
    plot: str | None,
    **limit_flags: Any,
) -> None:
    """Choose the model and threshold to ship.

    The goal is the least cost if a cost flag is given, or else the --best metric. With neither,
    it is the most recall within the limits (the least fpr under --min-tpr), or Youden's index
    if there is no limit.
    """
    from fastroc.folds.arguments import Limits
    from fastroc.results.across import best_across
    from fastroc.results.base import repairs_of, state_of
    from fastroc.results.envelope import require_both
    from fastroc.results.hull import mixture_meeting
    from fastroc.results.rule import sentence

    costs, limits = options.parse_costs(cost_fp, cost_fn, prevalence), Limits.of(limit_flags)
    if costs and best:
        raise InputError("--best and the cost flags are different goals. Give one or the other.")
    if costs:
        costs.check(limits)
    if mix and limits.level is not None:
        raise InputError("--mix meets a limit on these rows, which --level forbids. Give only one.")
    if mix and (len(limits.given()) != 1 or best or costs):
        raise InputError(
            "--mix meets exactly one limit, such as --max-fpr. Give one, without --best or costs."
        )
    implied = "fpr" if limits.min_tpr is not None else "recall" if limits.given() else "youden"
    metric = costs.metric if costs else matrix_metric(best or implied)
    flags.check_outputs(output, plot)
    options.check_pictures(plot)

    if not (label and score) and are_tallies(flags):
        models = saved_models(flags, score, label=label, value=value, one_class=True)
    else:
        flags.require(label=label, score=score)
        flags.require_value(value, costs)
        models = fr.evaluate(label, score, value=value, **flags.reading())
    first = next(iter(models.values()))
    is_normal = not (first.positives or mix or costs or plot) and limits.max_fpr is not None
    for name, curve in () if is_normal else models.items():
        require_both(f"The model {name!r}", curve.positives, curve.negatives)
    printing.warn_if_reversed(models)
    hull = models.hull() if mix or (len(models) > 1 and not is_normal) else None
    if hull is not None and ((costs and prevalence is None) or mix):
        state_of(hull).require_one_balance(
            "Compare models on the same rows, or give costs a --prevalence."
        )
    choice = (
        mixture_meeting(state_of(hull), limits)
        if hull and mix
        else best_across(models, metric, limits)
    )
    if output is not None:
        choice.rule.save(output)
    if plot is not None:
        from fastroc.plot.style import save_picture

        marked: dict[str, Any] = {"point": choice}
        marked = vars(costs) if costs and not (limits.given() or costs.by_value) else marked
        save_picture(plot, lambda ax: fr.plot.roc(models, ax, hull=True, **marked))

    across = hull if len(models) > 1 and not (costs and costs.by_value) else None
    if flags.as_json:
        printing.print_json(
            _document(choice, across, costs)
            | {"rows": first.rows, "dropped": first.dropped}
            | repairs_of(first)
            | ({} if limits.level is None else {"level": limits.level})
        )
        return
    goal = f"least cost at {printing.name_costs(costs)}" if costs else f"best {metric.name}"
    goal = "the most rows flagged" if is_normal else goal
    within = ", ".join(
        f"{name} {value:{'s' if isinstance(value, str) else 'g'}}"
        for name, value in limits.given().items()
    )
    printing.say(f"Goal: {goal}{within and f' with {within}'}, on {first.rows:,} rows.")
    if limits.level is not None:
        about = "roughly " * state_of(first).tally.weighted
        confidence = f"{about}{100 * limits.level:g}% confidence"
        printing.say(f"On new rows of the same kind, that holds with {confidence}.")
    printing.print_dropped(first)
    printing.say(f"Rule: {sentence(choice.rule)}")
    printing.say()
    _print_choice(choice, costs)
    if across is not None:
        _print_hull(across)


def _document(
    choice: "fr.OperatingPoint | fr.Mixture", hull: "fr.Hull | None", costs: "Costs | None"
) -> dict[str, Any]:
    from fastroc.results.confusion import chosen_for, cost_summary

    document = choice.to_dict()
    if costs and not isinstance(choice, fr.Mixture):
        document = chosen_for(choice, costs).to_dict() | {"cost": cost_summary(choice, costs)}
    return document | ({} if hull is None else {"hull": hull.to_dict()})


def _print_choice(choice: "fr.OperatingPoint | fr.Mixture", costs: "Costs | None") -> None:
    from fastroc.results.base import rows_shown
    from fastroc.results.confusion import cost_summary

    if isinstance(choice, fr.Mixture):
        printing.print_table(rows_shown(choice))
        return
    printing.print_confusion(choice.to_dict())
    if costs:
        cost = cost_summary(choice, costs)
        printing.say()
        printing.say(
            f"Expected cost per row: {cost['expected']:.6g} (flagging nothing: "
            f"{cost['flag_nothing']:.6g}; flagging everything: {cost['flag_everything']:.6g})."
            + f" Iso-cost slope: {cost['slope']:.6g}."
            * (not costs.by_value)
        )
        if costs.prevalence is not None:
            there, here = cost["precision_at_prevalence"], choice.to_dict()["precision"]
            printing.say(
                f"Precision at prevalence {costs.prevalence:g}: {_text.rate(there)}, against "
                f"{_text.rate(here)} in the sample. The counts and metrics above are the sample's."
            )


def _print_hull(hull: "fr.Hull") -> None:
    from fastroc.results.hull import reigns

    rows = [
        {"model": name or f"(flag {'everything' if high < float('inf') else 'nothing'})"}
        | {"from slope": f"{low:.4g}", "to slope": f"{high:.4g}"}
        for name, low, high in reigns(hull)
    ]
    printing.print_table(rows, "Which model is cheapest, by iso-cost slope:")
    if hull.dominated:
        printing.say(f"Never cheapest: {', '.join(hull.dominated)}")
