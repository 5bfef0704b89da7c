"""The gate: requirements that must hold overall and in every slice, and its `Verdict`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastroc import _text
from fastroc._output import PathLike, write_text
from fastroc._public import public
from fastroc.columns.slices import SliceKey
from fastroc.results.base import FromRows, repaired, repairs_of, slice_values
from fastroc.results.curve_state import vet
from fastroc.results.ranking import is_small, possible_positives
from fastroc.results.requirements import COUNTS, Evidence, Requirement
from fastroc.tally.tally import near


class _Entry:
    def to_dict(self) -> dict[str, Any]:
        """Return it as `Verdict.to_dict` lists it."""
        return _text.strict_dict(vars(self))


@public
@dataclass(frozen=True)
class Check(_Entry):
    """One requirement in one slice, or {} for all the rows. `undefined` says why it is NaN."""

    requirement: str
    slice: Mapping[str, Any]
    value: float
    passed: bool
    undefined: str | None


@public
@dataclass(frozen=True)
class Skipped(_Entry):
    """A slice with too few positive rows to be judged. A dropped row that may be one counts."""

    slice: Mapping[str, Any]
    positives: int


@public
@dataclass(frozen=True, repr=False)
class Verdict(FromRows):
    """What a gate found. It is true if it has `passed`. Make one with `fastroc.check`."""

    checks: list[Check]
    skipped: list[Skipped]
    rows: int
    dropped: int

    @property
    def passed(self) -> bool:
        """Whether every requirement holds, overall and in every slice that was judged."""
        return all(check.passed for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        """Return what `fastroc check --json` prints."""
        summary = {"passed": self.passed, "rows": self.rows, "dropped": self.dropped}
        lists = {"checks": list(map(vars, self.checks)), "skipped": list(map(vars, self.skipped))}
        return _text.document(summary | repairs_of(self) | lists)

    def write_junit(self, path: PathLike) -> None:
        """Write JUnit XML, with a test for each check and each skipped slice."""
        write_text(path, _junit(self))

    def _rows_shown(self) -> list[dict[str, Any]]:
        sliced = self.skipped or any(check.slice for check in self.checks)
        return [
            {"result": "pass" if check.passed else "FAIL", "requirement": check.requirement}
            | ({"slice": _text.slice_of(check.slice)} if sliced else {})
            | {"measured": measured(check)}
            for check in self.checks
        ]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        failed = [f"\n  {_name(c)}: {measured(c)}" for c in self.checks if not c.passed]
        return f"Verdict({in_brief(self)}){''.join(failed[:10])}"


def judge(
    parts: Mapping[SliceKey, Evidence],
    by: Sequence[str],
    requirements: Sequence[Requirement],
    level: float,
    min_positives: int,
) -> Verdict:
    """Judge all the rows, whose key is (), and each slice."""
    names = dict.fromkeys(
        r.metric for r in requirements if r.metric not in COUNTS and not r.of_rule
    )
    calls = [
        partial(_judged, slice_values(by, key), own, requirements, level, min_positives)
        for key, own in parts.items()
    ]
    curves = ((own.curve, own.baseline, *own.ruled.values()) for own in parts.values())
    found = near(calls, [[curve.tally for curve in own if curve] for own in curves])
    checks = [check for own in found if isinstance(own, list) for check in own]
    skipped = [own for own in found if isinstance(own, Skipped)]
    pairs = zip(parts.values(), found, strict=True)
    vet([own.curve for own, done in pairs if isinstance(done, list)], names)
    if before := parts[()].baseline:
        vet([before], dict.fromkeys(r.metric for r in requirements if r.delta))
    whole = parts[()].curve.description
    return repaired(Verdict(checks, skipped, whole.rows, whole.dropped), whole.repairs)


def measured(check: Check) -> str:
    """Show a value, with enough digits that a failure never looks like a pass."""
    if check.undefined:
        return f"undefined: {check.undefined}"
    return f"{check.value:.6g}" if check.passed else repr(check.value)


def in_brief(verdict: Verdict) -> str:
    """Count the checks that passed or failed, and the slices that were skipped."""
    failed, total = sum(not check.passed for check in verdict.checks), len(verdict.checks)
    text = f"FAILED: {failed} of {total} checks" if failed else f"Passed: {total} of {total} checks"
    return text + (f"; slices skipped: {len(verdict.skipped):,}" if verdict.skipped else "")


def _judged(
    values: dict[str, Any],
    evidence: Evidence,
    requirements: Sequence[Requirement],
    level: float,
    min_positives: int,
) -> list[Check] | Skipped:
    if values and is_small(evidence.curve, min_positives):
        return Skipped(values, possible_positives(evidence.curve))
    checks = []
    for requirement in requirements:
        value, reason = requirement.measure(evidence, level)
        checks.append(Check(requirement.text, values, value, requirement.holds(value), reason))
    return checks


def _name(check: Check) -> str:
    return check.requirement + (f" [{_text.slice_of(check.slice)}]" if check.slice else "")


def _junit(verdict: Verdict) -> str:
    from xml.etree import ElementTree

    def add(parent: Any, tag: str, **attributes: Any) -> Any:
        return ElementTree.SubElement(
            parent, tag, {k: _text.printable(v) for k, v in attributes.items()}
        )

    root, checks, skipped = ElementTree.Element("testsuites"), verdict.checks, verdict.skipped
    failures = sum(not check.passed for check in checks)
    counts = {"tests": len(checks) + len(skipped), "failures": failures, "skipped": len(skipped)}
    suite = add(root, "testsuite", name="fastroc check", errors=0, **counts)
    properties = add(suite, "properties")
    for name, count in {"dropped": verdict.dropped, **repairs_of(verdict)}.items():
        add(properties, "property", name=name, value=count)
    for check in checks:
        case = add(suite, "testcase", classname="fastroc", name=_name(check))
        if not check.passed:
            add(case, "failure", message=f"measured {measured(check)}")
        add(case, "system-out").text = f"measured {measured(check)}"
    for small in skipped:
        case = add(suite, "testcase", classname="fastroc", name=f"[{_text.slice_of(small.slice)}]")
        add(case, "skipped", message=f"only {small.positives} positives")
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"
