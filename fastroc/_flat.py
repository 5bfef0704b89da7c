"""A summary as one level of numbers, under keys that experiment trackers accept."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# The fields that name an entry of a list: by their value, as in auc, or with it, as in class_3.
_NAMES = ("score", "model", "column", "metric", "requirement")
_NUMBERED = ("class", "label", "output", "setting")
_WRAPPERS = ("results", "table", "slices", "rules")  # They add nothing to a key.
_LEFT_OUT = ("format", "slice", *_NAMES, *_NUMBERED)
_IN_WORDS = {"@": "_at_", "%": "pct", ">=": "_ge_", "<=": "_le_", ">": "_gt_", "<": "_lt_"}


def flattened(summary: Mapping[str, Any]) -> dict[str, float]:
    """Return its finite numbers. Keys that would be equal are told apart by a number."""
    flat: dict[str, float] = {}
    for path, number in _numbers(summary, ()):
        key = wanted = "/".join(map(_safe, path))
        copies = 1
        while key in flat:
            copies += 1
            key = f"{wanted}-{copies}"
        flat[key] = int(number) if isinstance(number, bool) else number
    return flat


def _numbers(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], float]]:
    if isinstance(value, int | float):
        yield path, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if key not in _LEFT_OUT:
                yield from _numbers(item, path if key in _WRAPPERS else (*path, key))
    elif isinstance(value, list):
        for entry in value:
            if isinstance(entry, Mapping) and (names := _names(entry)):
                yield from _numbers(entry, (*path, *names))


def _names(entry: Mapping[str, Any]) -> list[str]:
    if "predicted" in entry:  # Which errors are commonest differs from run to run.
        return []
    names = [str(entry[key]) for key in _NAMES if key in entry]
    names += [f"{key}_{entry[key]}" for key in _NUMBERED if key in entry]
    place = entry.get("slice", {})
    if isinstance(place, str):
        return [*names, place]
    return [*names, *(f"{column}_{'null' if v is None else v}" for column, v in place.items())]


def _safe(name: str) -> str:
    name = re.sub("|".join(_IN_WORDS), lambda found: _IN_WORDS[found[0]], name)
    name = re.sub(r"[^\0-\x7f]", lambda found: f"u{ord(found[0]):04x}", name)
    name = re.sub(r"[^A-Za-z0-9.-]+", "_", name).strip("_")
    return name if name.strip(".") else "_"  # A path of dots would leave its folder.
