"""Open the `Accumulator` checkpoints of 0.1.0, which name nine of that release's classes.

Unpickling finds `Accumulator` first, and its module imports this one. Stand-ins then take the
old classes' fields, and `migrated` turns those into a checkpoint of today.
"""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from fastroc.columns.order import ScoreOrder
from fastroc.runtime.config import Engine


class _Fields:
    """Stands in for any old class, and keeps what the pickle gives it."""

    def __init__(self, *_: Any) -> None:
        self.fields: Any = None

    def __setstate__(self, state: Any) -> None:
        self.fields = state[1] if isinstance(state, tuple) else state  # A tuple has slots.

    def place(self, row: int) -> str:
        """An old `Origin` said where a label was first seen."""
        return "a batch before the checkpoint"


for _module, _names in {
    "engine.job": ["Job"],
    "engine.slab": ["Slab"],
    "engine.tally": ["Tally"],
    "sources.labels": ["BinaryLabels", "Sighting"],
    "sources.model": ["Field", "Kind", "Origin"],
}.items():
    _old = sys.modules.setdefault(f"fastroc.{_module}", ModuleType(f"fastroc.{_module}"))
    vars(_old).update(dict.fromkeys(_names, _Fields))


def migrated(old: dict[str, Any]) -> dict[str, Any]:
    """Return the checkpoint for an old accumulator's attributes. Those had no engine settings."""
    labels, wide = old["_labels"].fields, old["_wide_integer"]
    seen = sorted(labels["seen"].items(), key=lambda item: item[1].fields["position"])
    return {
        "format": 2,
        "engine": Engine(),
        "options": {"missing": old["_missing"], "positive": labels["_given"]},
        "rows": old["_rows"],
        "dropped": old["_dropped"],
        "labels": [
            (label, first.fields["value"], first.fields["locate"](), first.fields["is_positive"])
            for label, first in seen
        ],
        "score_types": [dtype.name for dtype in old["_dtypes"]],
        "wide_integer": None if wide is None else int(wide),
        "reduced": next((_tally(tally.fields) for tally in old["_restored"]), None),
        "attributes": {name: value for name, value in old.items() if name not in _OLD_ATTRIBUTES},
    }


_OLD_ATTRIBUTES = {
    *("_job", "_missing", "_labels", "_pair", "_stages", "_dtypes", "_wide_integer", "_rows"),
    *("_dropped", "_updates", "_restored", "_broken", "_lock"),
}


def _tally(tally: dict[str, Any]) -> dict[str, Any]:
    stretches = [_stretch(slab.fields, tally["dtype"]) for slab in tally["slabs"]]
    return {
        "score_type": tally["dtype"].name,
        "weighted": tally["weighted"],
        "stretches": stretches,
    }


def _stretch(slab: dict[str, Any], dtype: np.dtype[Any]) -> dict[str, Any]:
    """A code was a key, less its top bit, and then 1 for a negative. A table had no codes."""
    codes, rows, key = slab["codes"], slab["rows"], slab["key_type"].type
    if codes is None:
        cells = np.flatnonzero(rows)
        keys, codes, rows = key(slab["first"]) + (cells >> 1).astype(key), cells, rows[cells]
    else:
        keys = (codes >> 1) | key(slab["first"] & 1 << (8 * codes.itemsize - 1))
    sums = {"rows": rows, "weights": slab["weights"], "squares": slab["squares"]}
    return {"scores": ScoreOrder(dtype).scores(keys), "positive": (codes & 1) == 0, **sums}
