"""Read columns' names, such as p_cat and p_dog, as the classes that they stand for."""

import re
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import numpy as np

from fastroc.columns.categories import ClassList
from fastroc.columns.text.spellings import canonical, typed

_SHORTEST_PART = 3  # A shorter name may be in another by chance.


def readings(names: Sequence[Any]) -> list[list[Any]]:
    """Return the names as they are, and then without each common prefix or suffix, or both."""
    if len(names) < 2 or not all(isinstance(name, str) for name in names):
        return [list(names)]
    lead, tail = (len(commonprefix([name[::way] for name in names])) for way in (1, -1))  # noqa: RUF071
    found = []
    for a, b in sorted(_cuts(names[0], lead, tail), key=sum):
        stems = [name[a : len(name) - b] for name in names]
        if not all(stems) or len(set(map(canonical, stems))) < len(stems):
            continue
        if all(map(str.isdecimal, stems)) and len(set(map(int, stems))) == len(stems):
            found.append(list(map(int, stems)))  # p01 is 1.
        if (reading := typed(stems)) not in found:
            found.append(reading)
    return found


def order_by_name(names: Sequence[Any], known: ClassList) -> list[int] | None:
    """Return each class's column, if the names match. The classes' names may have affixes too."""
    classes = known.given or []
    for spelt in (list, lambda some: list(map(squashed, some))):
        for wanted in map(spelt, [classes, *readings(classes)]):
            if len(set(map(canonical, wanted))) < len(wanted):
                continue
            look_up = ClassList(wanted).look_up
            for stems in map(spelt, [names, *readings(names)]):
                places = look_up(stems, textual=False)
                if sorted(places.tolist()) == list(range(len(classes))):
                    return list(np.argsort(places).tolist())
    return None


def misplaced(names: Sequence[Any], classes: Sequence[Any]) -> tuple[Any, Any] | None:
    """Return a column that is named for a class whose own column is not, and that class."""
    spelt = [str(squashed(name)) for name in names]
    stems = [list(map(squashed, reading)) for reading in [names, *readings(names)]]
    everything = "\0".join(spelt)
    for reading in [classes, *readings(classes)]:
        for k, name in enumerate(map(squashed, reading)):
            if not isinstance(name, str) or name in spelt[k] or name not in everything:
                continue
            for at, column in enumerate(spelt):
                is_part = len(name) >= _SHORTEST_PART and name in column
                if is_part or any(stem[at] == name for stem in stems):
                    return names[at], classes[k]
    return None


def squashed(name: Any) -> Any:
    """Return a name without what a column's name often loses: case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name if isinstance(name, str) else name


def _cuts(name: str, lead: int, tail: int) -> list[tuple[int, int]]:
    """A cut never parts two digits: 10 and 11 are not 0 and 1."""
    whole = [
        k for k in range(len(name) + 1) if not (0 < k < len(name) and name[k - 1 : k + 1].isdigit())
    ]
    starts = [k for k in whole if k <= lead]
    ends = [len(name) - k for k in whole if len(name) - k <= tail]
    # Long names, with much in common, would have thousands of readings.
    return [(a, b) for a in {0, *starts[-8:]} for b in {0, *ends[:8]}]
