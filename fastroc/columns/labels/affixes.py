"""Read columns' names, such as p_cat and p_dog, as the classes that they stand for."""

from collections.abc import Sequence
from typing import Any

from fastroc.columns.text.spellings import canonical, typed


def readings(names: Sequence[Any]) -> list[list[Any]]:
    """Return the names as they are, and then without each common prefix or suffix, or both."""
    if len(names) < 2 or not all(isinstance(name, str) for name in names):
        return [list(names)]
    lead, tail = (_shared([name[::way] for name in names]) for way in (1, -1))
    found = []
    for a, b in sorted(_cuts(names[0], lead, tail), key=sum):
        stems = [name[a : len(name) - b] for name in names]
        numbers = typed([str(canonical(stem)) for stem in stems])  # p01 is 1.
        if all(stems) and len(set(map(canonical, stems))) == len(stems):
            found.append(numbers if all(stem.isdigit() for stem in stems) else typed(stems))
    return found


def _shared(names: list[str]) -> int:
    pairs = enumerate(zip(first := min(names), max(names), strict=False))
    return next((k for k, (a, b) in pairs if a != b), len(first))


def _cuts(name: str, lead: int, tail: int) -> list[tuple[int, int]]:
    """A cut never parts two digits: 10 and 11 are not 0 and 1."""
    whole = [
        k for k in range(len(name) + 1) if not (0 < k < len(name) and name[k - 1 : k + 1].isdigit())
    ]
    starts = [k for k in whole if k <= lead]
    ends = [len(name) - k for k in whole if len(name) - k <= tail]
    # Long names, with much in common, would have thousands of readings.
    return [(a, b) for a in {0, *starts[-8:]} for b in {0, *ends[:8]}]
