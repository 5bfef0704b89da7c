"""`fastroc compare` and `fastroc check`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

import fastroc as fr
from fastroc import _text
from fastroc._output import write_text
from fastroc.cli import options, printing
from fastroc.cli.loading import are_tallies, load_models
from fastroc.cli.requirements import Requirement
from fastroc.errors import InputError

_score = options.column("--score", "The new model's scores.")
_baseline = options.column("--baseline", "The scores to compare with.")
_cluster = options.column("--cluster", "Ids, such as users, whose rows are not independent.")
_level = click.option("--level", default=0.95, show_default=True, help="The confidence level.")


@click.command()
@options.label
@_score
@_baseline
@_cluster
@_level
@options.shared
def compare(
    flags: options.Shared, label: str, score: str, baseline: str, cluster: str | None, level: float
) -> None:
    """Test whether two models' AUCs differ (paired DeLong)."""
    from fastroc.results.comparison import UNTESTABLE

    flags.require(label=label, score=score, baseline=baseline)
    result = fr.compare(label, score, baseline, cluster=cluster, level=level, **flags.reading())
    gap = result.difference
    if flags.as_json:
        document = {"score": score, "baseline": baseline, **asdict(result)}
        document["difference"] = {k: v for k, v in asdict(gap).items() if v is not None}
        reason = "a class has no rows" if gap.estimate != gap.estimate else UNTESTABLE
        undefined = {name: reason for name, value in document.items() if value != value}
        printing.print_json(document | {"undefined": undefined})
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
    printing.print_dropped(result.dropped)
    if result.p_value == result.p_value:
        verdict = (
            "better than"
            if gap.low > 0
            else "worse than"
            if gap.high < 0
            else "not clearly different from"
        )
        p_value = f"= {result.p_value:.3g}" if result.p_value else "< 1e-300"
        printing.say(f"z = {result.z:.2f}, p {p_value}: {score} is {verdict} {baseline}.")


@click.command()
@options.label
@_score
@_baseline
@options.by
@_cluster
@click.option("--require", metavar="TEST", multiple=True, required=True, help="Can be repeated.")
@click.option(
    "--min-positives",
    type=click.IntRange(min=0),
    default=0,
    help="Skip slices with fewer positive rows.",
)
@_level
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
    junit: str | None,
) -> None:
    """Exit with 1 unless every requirement holds, overall and in every slice.

    \b
        --require 'auc >= 0.8'               --require 'auc.low >= 0.78'
        --require 'recall@fpr=0.001 >= 0.3'  --require 'delta.auc.low >= -0.002'

    delta. is the score's metric minus the baseline's. An undefined value fails.
    """
    context = {"baseline": baseline is not None, "clustered": cluster is not None}
    requirements = [Requirement.parse(text, **context) for text in require]
    paired = any(requirement.is_paired for requirement in requirements)
    if cluster and not paired:
        raise InputError("--cluster applies to delta.auc.low and delta.auc.high. Require one.")
    flags.check_outputs(junit)

    from fastroc.api.binary import pairing, score_models
    from fastroc.columns.decoders import Ids
    from fastroc.folds import arguments
    from fastroc.folds.intervals import class_rows

    arguments.share("level", level)
    if not (label or score or baseline) and are_tallies(flags):
        evaluation, pairs = load_models(flags, None, (), by)
        if len(evaluation) > 1:
            raise InputError(f"These tallies are of {_text.listing(evaluation)}. Check one model.")
    else:
        flags.require(label=label, score=score)
        evaluation, pairs = score_models(
            label,
            {"score": score, **({"baseline": baseline} if baseline else {})},
            by=list(by) or None,
            ids=Ids(cluster, "cluster") if cluster else None,
            revisit=pairing(level, clustered=bool(cluster)) if paired else None,
            **flags.reading(cluster=not paired),
        )
    checks, skipped = [], []
    for key, models in {(): evaluation, **evaluation.slices}.items():
        curve, values = next(iter(models.values())), dict(zip(by, key, strict=False))
        if key and min_positives and (found := class_rows(curve._tally)[0]) < min_positives:
            skipped.append({"slice": values, "positives": found})
            continue
        for requirement in requirements:
            value, reason = requirement.measure(
                curve, models.get("baseline"), pairs.get(key), level
            )
            outcome = {"value": value, "passed": requirement.holds(value), "undefined": reason}
            checks.append({"requirement": requirement.text, "slice": values, **outcome})
    whole, passed = next(iter(evaluation.values())), all(one["passed"] for one in checks)
    if junit is not None:
        write_text(junit, _junit(checks, skipped, whole.dropped))
    if flags.as_json:
        counts = {"rows": whole.rows, "dropped": whole.dropped}
        printing.print_json({"passed": passed, **counts, "checks": checks, "skipped": skipped})
    else:
        _print(checks, skipped, whole.dropped, min_positives, sliced=bool(by))
    click.get_current_context().exit(0 if passed else 1)


def _measured(entry: dict[str, Any]) -> str:
    """Show enough digits that a failure never looks like a pass."""
    if entry["undefined"]:
        return f"undefined: {entry['undefined']}"
    return f"{entry['value']:.6g}" if entry["passed"] else repr(entry["value"])


def _print(
    checks: list[Any], skipped: list[Any], dropped: int, least: int, *, sliced: bool
) -> None:
    printing.print_table(
        [
            {"result": "pass" if entry["passed"] else "FAIL", "requirement": entry["requirement"]}
            | ({"slice": printing.name_slice(entry)} if sliced else {})
            | {"measured": _measured(entry)}
            for entry in checks
        ]
    )
    if skipped:
        rows = [
            {"slice": printing.name_slice(entry), "positives": entry["positives"]}
            for entry in skipped
        ]
        printing.print_table(rows, f"Skipped, with fewer than {least:,} positives:")
    printing.say()
    printing.print_dropped(dropped)
    failed, total = sum(not entry["passed"] for entry in checks), len(checks)
    verdict = (
        f"FAILED: {failed} of {total} checks" if failed else f"Passed: {total} of {total} checks"
    )
    printing.say(verdict + (f"; slices skipped: {len(skipped):,}." if skipped else "."))


def _junit(checks: list[Any], skipped: list[Any], dropped: int) -> str:
    from xml.etree import ElementTree

    def add(parent: Any, tag: str, **attributes: Any) -> Any:
        return ElementTree.SubElement(
            parent, tag, {k: _text.printable(v) for k, v in attributes.items()}
        )

    root = ElementTree.Element("testsuites")
    failures = sum(not entry["passed"] for entry in checks)
    counts = {"tests": len(checks) + len(skipped), "failures": failures, "skipped": len(skipped)}
    suite = add(root, "testsuite", name="fastroc check", errors=0, **counts)
    add(add(suite, "properties"), "property", name="dropped", value=dropped)
    for entry in checks:
        name = entry["requirement"] + (f" [{printing.name_slice(entry)}]" if entry["slice"] else "")
        case = add(suite, "testcase", classname="fastroc", name=name)
        if not entry["passed"]:
            add(case, "failure", message=f"measured {_measured(entry)}")
        add(case, "system-out").text = f"measured {_measured(entry)}"
    for entry in skipped:
        case = add(suite, "testcase", classname="fastroc", name=f"[{printing.name_slice(entry)}]")
        add(case, "skipped", message=f"only {entry['positives']} positives")
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"
