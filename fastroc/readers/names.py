"""Match the column names that users give with the columns that a source has."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from fastroc._text import listing, quoted, suggestion
from fastroc.columns.bins import PERIODS, is_binning
from fastroc.columns.fields import Field
from fastroc.errors import OTHER_TOOLS, InputError

UNNAMED = "score"  # What scores are called that came as an array.
# A column, and then the way to a value inside it: positions in lists, and keys or fields as text.
Path: TypeAlias = tuple[str | int, ...]

_ISO = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:00)?")
_STEP = re.compile(r"""\[(\d{1,9})\]|\.([^.\[]+)|\[['"]?([^\[\]]+?)['"]?\]""")


@dataclass(frozen=True)
class Pick:
    """A top-level column, the keys and positions to follow inside it, and how to bin its values."""

    root: str
    steps: tuple[str | int, ...] = ()
    binning: str | None = None  # A period of its times, or the edges or quantiles of its numbers.

    @property
    def is_binned_number(self) -> bool:
        """Whether it must be read as numbers, to be binned."""
        return self.binning is not None and self.binning not in PERIODS


def loose(name: str) -> str:
    """Return a header without the differences that typing makes: case, spaces, quotes, a #."""
    return " ".join(name.replace("\ufeff", "").split()).removeprefix("# ").strip('"').casefold()


def find(name: str, columns: Sequence[str], *, textual: bool = False) -> Pick | None:
    """Return what `name` picks. A column of exactly that name wins, then the longest prefix."""
    if name in columns:
        return Pick(name)
    if pick := _binned(name, columns, textual):
        return pick
    for end in range(len(name), -1, -1):
        head, rest = name[:end], name[end:]
        if rest and (not head or _STEP.sub("", rest)):
            continue
        roots = [head] if head in columns else []
        if textual and not roots:
            roots = [column for column in columns if loose(column) == loose(head)]
        if roots:
            steps = (int(index) if index else a or b for index, a, b in _STEP.findall(rest))
            return Pick(roots[0], tuple(steps))
    return None


def _binned(name: str, columns: Sequence[str], textual: bool) -> Pick | None:
    head, _, binning = name.rpartition(":")
    if not (head and is_binning(binning)):
        return None
    if textual and loose(name) in map(loose, columns):
        return None
    pick = find(head, columns, textual=textual)
    return pick and replace(pick, binning=binning)


def resolve(
    field: Field, columns: Sequence[str], source: str, *, textual: bool = False, hint: str = ""
) -> Pick:
    """As `find`, but explain a name that is absent or ambiguous."""
    pick = find(field.spec, columns, textual=textual)
    if pick is None or (pick.binning and field.role not in ("by", "over")):
        if ":" in field.spec and find(field.spec.rpartition(":")[0], columns, textual=textual):
            hint = (
                f" Only by= (--by) and over= (--over) take a period, which is one of "
                f"{listing(PERIODS)}, or bins, as in 'amount:10,100' and 'amount:q10'."
            )
        raise InputError(
            f"There is no {field} in {source}.{suggestion(field.spec, columns)} "
            f"Its columns are {listing(columns, 30) or 'none'}.{hint}"
        )
    exact = pick.root == field.spec[: len(pick.root)]
    fold: Callable[[str], str] = str
    if textual:
        fold = str.strip if exact else loose
    twins = [column for column in columns if fold(column) == fold(pick.root)]
    if len(twins) > 1:
        raise InputError(
            f"{source} has {len(twins)} columns named {quoted(pick.root)}: a duplicate, so the "
            f"{field.role} is ambiguous. Rename or remove all but one, or {OTHER_TOOLS}"
        )
    return pick


def path_in(name: str) -> Path:
    """Return the path that a name most likely stands for, where no source is at hand."""
    root = re.split(r"[.\[]", name)[0]
    pick = find(name, [root]) if root.isidentifier() else None
    if pick is None or pick.binning or re.search(r"\.(?![^\W\d])", name):  # As in "v1.2".
        return (name,)
    return root, *pick.steps


def refuse_truth_as_guess(fields: Sequence[Field], places: Mapping[int, Any]) -> None:
    """Refuse to score labels against themselves. `places` has where some of the fields lie."""
    truths = {place for k, place in places.items() if fields[k].role.startswith("label")}
    for k, place in places.items():
        if place in truths and fields[k].role.startswith(("score", "predicted")):
            raise InputError(
                f"The {fields[k]} is the label column too, so the truth would be scored against "
                "itself. Name the model's own column, here or in the rule's file."
            )


def is_period(name: str, values: Sequence[object]) -> bool:
    """Say whether a slice column, with these values, was made by asking for periods."""
    is_iso = (value is None or _ISO.fullmatch(str(value)) for value in values)
    return name.rpartition(":")[2] in PERIODS and all(is_iso)
