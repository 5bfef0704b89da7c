"""`Verdict`: what a gate found, as a table, JSON or JUnit XML."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fastroc import _text
from fastroc._output import PathLike, write_text
from fastroc.columns.counts import RowCounts
from fastroc.results.base import Scored
from fastroc.results.table import Name, Table

_MOST_IN_REPR = 10
_USUAL_DIGITS = 6
_ALL_DIGITS = 17  # So many tell any two floats apart.


@dataclass(frozen=True)
class Check:
    """One requirement in one slice, or {} for all the rows. `undefined` says why it is NaN."""

    requirement: str
    slice: Mapping[str, Any]
    value: float
    passed: bool
    undefined: str | None
    bound: float = field(repr=False)  # The number in the requirement.

    @property
    def name(self) -> str:
        """The requirement, with any slice."""
        if not self.slice:
            return self.requirement
        return f"{self.requirement} [{_text.slice_of(self.slice)}]"

    @property
    def measured(self) -> str:
        """The value, with enough digits that a failure never looks like a pass."""
        if self.undefined:
            return f"undefined: {self.undefined}"
        if self.passed:
            return f"{self.value:.{_USUAL_DIGITS}g}"
        if isinstance(self.value, int):
            return str(self.value)
        return _rounded_clear_of(self.value, self.bound)

    def to_dict(self) -> dict[str, Any]:
        """Return it as `Verdict.to_dict` lists it."""
        listed = {name: item for name, item in vars(self).items() if name != "bound"}
        return _text.strict_dict(listed)


@dataclass(frozen=True)
class Skipped:
    """A slice with too few positive rows to be judged. A dropped row that may be one counts."""

    slice: Mapping[str, Any]
    positives: int

    def to_dict(self) -> dict[str, Any]:
        """Return it as `Verdict.to_dict` lists it."""
        return _text.strict_dict(vars(self))


@dataclass(frozen=True, repr=False)
class Verdict(Scored):
    """What a gate found. It is true if it has `passed`. Make one with `fastroc.check`."""

    checks: list[Check]
    skipped: list[Skipped]
    row_counts: RowCounts
    min_positives: int
    takes_rows_as_independent: bool  # Whether it has an interval that does.

    @property
    def passed(self) -> bool:
        """Whether every requirement holds, overall and in every slice that was judged."""
        return not self.failures

    @property
    def failures(self) -> list[Check]:
        """The checks that did not pass."""
        return [check for check in self.checks if not check.passed]

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """Return what `fastroc check --json` prints."""
        return _text.document(
            {
                "passed": self.passed,
                **self.row_counts.to_dict(),
                "checks": [check.to_dict() for check in self.checks],
                "skipped": [small.to_dict() for small in self.skipped],
            },
            flat=flat,
        )

    def write_junit(self, path: PathLike) -> None:
        """Write JUnit XML, with a test for each check and each skipped slice."""
        write_text(path, _junit(self))

    def overview(self) -> Table:
        """Return a row for each check."""
        is_sliced = self.skipped or any(check.slice for check in self.checks)
        rows = []
        for check in self.checks:
            row = {
                "result": "pass" if check.passed else "FAIL",
                "requirement": Name(check.requirement),
            }
            if is_sliced:
                row["slice"] = Name(_text.slice_of(check.slice))
            rows.append(row | {"measured": check.measured})
        return Table(rows)

    def in_brief(self) -> str:
        """Count the checks that passed or failed, and the slices that were skipped."""
        failed, total = len(self.failures), len(self.checks)
        text = f"Passed: {total} of {total} checks"
        if failed:
            text = f"FAILED: {failed} of {total} checks"
        if self.skipped:
            text += f"; slices skipped: {len(self.skipped):,}"
        return text

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        failed = [f"  {check.name}: {check.measured}" for check in self.failures[:_MOST_IN_REPR]]
        return "\n".join([f"Verdict({self.in_brief()})", *map(_text.printable, failed)])


def _rounded_clear_of(value: float, bound: float) -> str:
    """Round to the usual digits, or to the fewest that keep the value on its side of the bound."""
    for digits in range(_USUAL_DIGITS, _ALL_DIGITS):
        text = f"{value:.{digits}g}"
        shown = float(text)
        if (shown < bound, shown > bound) == (value < bound, value > bound):
            return text
    return repr(float(value))


def _junit(verdict: Verdict) -> str:
    from xml.etree import ElementTree

    def add(parent: Any, tag: str, **attributes: Any) -> Any:
        safe = {name: _text.printable(value) for name, value in attributes.items()}
        return ElementTree.SubElement(parent, tag, safe)

    root = ElementTree.Element("testsuites")
    checks = verdict.checks
    skipped = verdict.skipped
    counts = {
        "tests": len(checks) + len(skipped),
        "failures": len(verdict.failures),
        "skipped": len(skipped),
    }
    suite = add(root, "testsuite", name="fastroc check", errors=0, **counts)
    properties = add(suite, "properties")
    for name, count in {"dropped": verdict.dropped, **verdict.row_counts.repairs}.items():
        add(properties, "property", name=name, value=count)
    for check in checks:
        case = add(suite, "testcase", classname="fastroc", name=check.name)
        if not check.passed:
            add(case, "failure", message=f"measured {check.measured}")
        add(case, "system-out").text = f"measured {check.measured}"
    for small in skipped:
        case = add(suite, "testcase", classname="fastroc", name=f"[{_text.slice_of(small.slice)}]")
        add(case, "skipped", message=f"only {small.positives} positives")
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"
