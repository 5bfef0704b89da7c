"""`fastroc compare` and `fastroc check`."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

import click

import fastroc as fr
from fastroc import _text
from fastroc._output import check_target, first_bytes, remove
from fastroc.cli import options, printing
from fastroc.cli.loading import are_tallies, saved_baseline, saved_models, saved_rule
from fastroc.errors import InputError

_RELATIONS = {"better": "better than", "worse": "worse than", "": "not clearly different from"}

_score = options.column("--score", "The new model's scores.")
_baseline = options.column("--baseline", "The scores to compare with.")
_cluster = options.column("--cluster", "Ids, such as users, whose rows are not independent.")
_level = click.option("--level", default=0.95, show_default=True, help="The confidence level.")


@click.command()
@options.label
@_score
@_baseline
@options.by
@_cluster
@_level
@options.shared
def compare(
    flags: options.Shared,
    label: str,
    score: str,
    baseline: str,
    by: Sequence[str],
    cluster: str | None,
    level: float,
) -> None:
    """Test whether two models' AUCs differ (paired DeLong)."""
    from fastroc.results.base import rows_shown
    from fastroc.results.comparison import finding, shown_p

    flags.require(label=label, score=score, baseline=baseline)
    result = fr.compare(
        label, score, baseline, by=list(by) or None, cluster=cluster, level=level, **flags.reading()
    )
    gap = result.difference
    for name, auc in {score: result.auc, baseline: result.baseline_auc}.items():
        if auc < printing.REVERSED_AUC:
            printing.suggest_lower(name, auc, flags.lower)
    if flags.as_json:
        printing.print_json(result.to_dict())
        return
    printing.print_table(
        [{"model": score, "auc": result.auc}, {"model": baseline, "auc": result.baseline_auc}]
    )
    printing.say()
    units = f"{result.rows:,} rows" + (
        f" in {result.clusters:,} clusters" if result.clusters else ""
    )
    estimate, low, high = map(_text.rate, (gap.estimate, gap.low, gap.high))
    printing.say(f"Difference: {estimate}, {100 * level:g}% interval {low} to {high}, on {units}.")
    printing.print_dropped(result)
    if not math.isnan(result.p_value):
        p_value = shown_p(result)
        p_value = p_value if p_value.startswith("<") else f"= {p_value}"
        verdict = _RELATIONS[finding(result)]
        printing.say(f"z = {result.z:.2f}, p {p_value}: {score} is {verdict} {baseline}.")
    else:
        printing.say(f"There is no test: {finding(result)}.")
    if result.by:
        title = "In each slice, with no correction for the number of tests:"
        printing.print_table(rows_shown(result)[1:], title)


class _Gate(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Remove the last run's JUnit file first of all: however this run ends, it is outdated."""
        words = [word for arg in args for word in (arg.split("=", 1) if arg[:2] == "--" else [arg])]
        paths = [b for a, b in itertools.pairwise(words) if a == "--junit"]
        for path in () if {"-h", "--help"} & set(words) else paths:
            with contextlib.suppress(OSError, InputError):
                head = first_bytes(path, 4096).lstrip() if check_target(path) else b""
                if head.startswith(b"<") and b"<testsuite" in head:  # And not a misnamed input.
                    remove(path)
        return super().parse_args(ctx, args)


@click.command(cls=_Gate)
@options.label
@_score
@_baseline
@options.by
@_cluster
@click.option("--require", metavar="TEST", multiple=True, required=True, help="Can be repeated.")
@options.min_positives
@_level
@options.value
@options.rule
@click.option("--junit", metavar="FILE", help="Write the results as JUnit XML.")
@options.shared
def check(
    flags: options.Shared,
    label: str | None,
    score: str | None,
    baseline: str | None,
    by: Sequence[str],
    cluster: str | None,
    require: Sequence[str],
    min_positives: int,
    level: float,
    value: str | None,
    rule: str | None,
    junit: str | None,
) -> None:
    """Exit with 1 unless every requirement holds, overall and in every slice.

    \b
        --require 'auc >= 0.8'               --require 'auc.low >= 0.78'
        --require 'recall@fpr=0.001 >= 0.3'  --require 'delta.auc.low >= -0.002'

    delta. is the score's metric minus the baseline's. An undefined value fails. If PATH is a
    tally, --baseline can be another. With --rule, 'fpr.high <= 0.01' means under that rule.
    """
    from fastroc.results.requirements import parse_requirements

    # Before any path is looked at.
    given = {"baseline": baseline, "clustered": cluster, "ruled": rule}
    parse_requirements(require, **{name: own is not None for name, own in given.items()})
    flags.check_outputs(junit)
    gate: dict[str, Any] = {"baseline": baseline, "level": level, "min_positives": min_positives}
    gate["rule"] = saved_rule(rule)
    if not label and are_tallies(flags):
        models = saved_models(flags, (), by, cluster=cluster, value=value)
        if baseline is not None and baseline not in models:
            gate["baseline"] = saved_baseline(flags, baseline, models)
        verdict = fr.check(models, score, require, **gate)
    else:
        flags.require(label=label, score=score or rule)
        flags.require_value(value, None, require)
        if baseline is not None and baseline.endswith(".tally"):
            raise InputError(
                "--baseline can be a tally only if PATH is one. Save it with eval --save."
            )
        gate |= {"by": list(by) or None, "cluster": cluster, "value": value}
        verdict = fr.check(label, score, require, **gate, **flags.reading())
    if junit is not None:
        verdict.write_junit(junit)
    if flags.as_json:
        printing.print_json(verdict.to_dict())
    else:
        _print(verdict, min_positives)
    click.get_current_context().exit(0 if verdict else 1)


def _print(verdict: "fr.Verdict", least: int) -> None:
    from fastroc.results.base import rows_shown
    from fastroc.results.gate import in_brief

    printing.print_table(rows_shown(verdict))
    if verdict.skipped:
        rows = [
            {"slice": _text.slice_of(s.slice), "positives": s.positives} for s in verdict.skipped
        ]
        printing.print_table(rows, f"Skipped, with fewer than {least:,} positives:")
    printing.say()
    printing.print_dropped(verdict)
    printing.say(f"{in_brief(verdict)}.")
