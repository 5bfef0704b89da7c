"""Measure each requirement, overall and in every slice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from fastroc.columns.slices import SliceKey
from fastroc.gate.evidence import Evidence
from fastroc.gate.requirements import COUNTS, Requirement
from fastroc.gate.verdict import Check, Skipped, Verdict
from fastroc.results.base import slice_values
from fastroc.results.measuring import warn_of_caveats
from fastroc.results.rows.kept import prefetch
from fastroc.tally.tally import run_where_stored


class Gate(NamedTuple):
    """What must hold, as `fastroc.check` was given it."""

    requirements: Sequence[Requirement]
    level: float
    min_positives: int


def judge(gate: Gate, parts: Mapping[SliceKey, Evidence], by: Sequence[str]) -> Verdict:
    """Judge all the rows, whose key is (), and each slice.

    A slice with too few positives is spared the requirements that need them.
    """
    requirements, level, min_positives = gate
    positives = {key: evidence.positives for key, evidence in parts.items() if key}
    small = {key: count for key, count in positives.items() if count < min_positives}
    for_slices = [one for one in requirements if one.is_for_slices]
    for_small = [one for one in for_slices if not one.needs_positives]
    asked = dict.fromkeys(parts, for_slices) | dict.fromkeys(small, for_small)
    asked[()] = list(requirements)
    checks = _measure_all(parts, by, asked, level)

    skipped = []
    if len(for_small) < len(for_slices):
        skipped = [Skipped(slice_values(by, key), count) for key, count in small.items()]
    if skipped and len(skipped) == len(positives):  # A gate must not pass by judging no slice.
        text = f"some slice has {min_positives:,} positives"
        most = max(positives.values())
        checks.append(Check(text, {}, most, passed=False, undefined=None, bound=min_positives))

    of_curves = [one for one in requirements if one.metric not in COUNTS and not one.of_rule]
    curves = [evidence.curve for key, evidence in parts.items() if key not in small]
    warn_of_caveats(curves, dict.fromkeys(one.metric for one in of_curves))
    if (baseline := parts[()].baseline) is not None:
        warn_of_caveats([baseline], dict.fromkeys(one.metric for one in of_curves if one.delta))
    whole = parts[()].curve
    takes_as_independent = any(one.end for one in requirements) and not whole.clusters
    return Verdict(checks, skipped, whole.row_counts, min_positives, takes_as_independent)


def _measure_all(
    parts: Mapping[SliceKey, Evidence],
    by: Sequence[str],
    asked: Mapping[SliceKey, Sequence[Requirement]],
    level: float,
) -> list[Check]:
    """Measure what is `asked` of each part. Any kept rows are read for all of them at once."""
    prefetch(
        query
        for key, evidence in parts.items()
        for requirement in asked[key]
        for query in requirement.queries(evidence)
    )
    calls = [
        partial(_checks, slice_values(by, key), evidence, asked[key], level)
        for key, evidence in parts.items()
    ]
    tallies = [[curve.tally for curve in evidence.curves] for evidence in parts.values()]
    return [check for checks in run_where_stored(calls, tallies) for check in checks]


def _checks(
    values: dict[str, Any], evidence: Evidence, requirements: Sequence[Requirement], level: float
) -> list[Check]:
    checks = []
    for requirement in requirements:
        value, reason = requirement.measure(evidence, level)
        passed = requirement.holds(value)
        checks.append(Check(requirement.text, values, value, passed, reason, requirement.bound))
    return checks


def for_each_label(verdicts: Mapping[Any, Verdict], by: Sequence[str]) -> Verdict:
    """Join the verdicts of several labels, each of which becomes a part of its checks' slices."""
    column = "label"
    while column in by:
        column += "_"
    checks, skipped = [], []
    for label, verdict in verdicts.items():
        checks += [replace(one, slice={column: label, **one.slice}) for one in verdict.checks]
        skipped += [replace(one, slice={column: label, **one.slice}) for one in verdict.skipped]
    return replace(next(iter(verdicts.values())), checks=checks, skipped=skipped)
