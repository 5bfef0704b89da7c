"""Measure each requirement, overall and in every slice."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from fastroc.columns.slices import SliceKey
from fastroc.gate.evidence import Evidence
from fastroc.gate.requirements import COUNTS, Requirement
from fastroc.gate.verdict import Check, Skipped, Verdict
from fastroc.results.base import slice_values
from fastroc.results.measuring import warn_of_caveats
from fastroc.results.ranking import is_small, possible_positives
from fastroc.tally.tally import run_where_stored


def judge(
    parts: Mapping[SliceKey, Evidence],
    by: Sequence[str],
    requirements: Sequence[Requirement],
    level: float,
    min_positives: int,
) -> Verdict:
    """Judge all the rows, whose key is (), and each slice that has enough positives."""
    judged, skipped = {}, []
    for key, evidence in parts.items():
        if key and is_small(evidence.curve, min_positives):
            skipped.append(Skipped(slice_values(by, key), possible_positives(evidence.curve)))
        else:
            judged[key] = evidence
    calls = [
        partial(_checks, slice_values(by, key), evidence, requirements, level)
        for key, evidence in judged.items()
    ]
    needs = [[curve.tally for curve in evidence.curves] for evidence in judged.values()]
    checks = [check for found in run_where_stored(calls, needs) for check in found]

    of_curves = [one for one in requirements if one.metric not in COUNTS and not one.of_rule]
    curves = [evidence.curve for evidence in judged.values()]
    warn_of_caveats(curves, dict.fromkeys(one.metric for one in of_curves))
    if (baseline := parts[()].baseline) is not None:
        warn_of_caveats([baseline], dict.fromkeys(one.metric for one in of_curves if one.delta))
    return Verdict(checks, skipped, parts[()].curve.row_counts, min_positives)


def _checks(
    values: dict[str, Any], evidence: Evidence, requirements: Sequence[Requirement], level: float
) -> list[Check]:
    checks = []
    for requirement in requirements:
        value, reason = requirement.measure(evidence, level)
        checks.append(Check(requirement.text, values, value, requirement.holds(value), reason))
    return checks
