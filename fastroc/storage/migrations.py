"""Upgrade what earlier releases stored, as it is opened. Nothing else knows of old formats."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from fastroc.columns.order import ScoreOrder
from fastroc.errors import InputError
from fastroc.readers.names import UNNAMED
from fastroc.runtime.config import Engine
from fastroc.storage.shards import Shards, derived

# The versions that are written.
TALLY_FORMAT = RULE_FORMAT = CHECKPOINT_FORMAT = 2
_LATE_ID = "v1-"


def refuse_newer(name: object, version: int, newest: int) -> None:
    """Refuse what a later release wrote."""
    if version > newest:
        raise InputError(
            f"{name} has format version {version}, which is newer than the version {newest} that "
            "this fastroc reads. Upgrade fastroc."
        )


def tally_header(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held one curve, which the header itself described."""
    if header["format"] == 1:
        return {"kind": "curve", "curves": [header], "shards": header.get("shards", [])}
    if header["kind"] in ("multiclass", "multilabel"):
        for curve in header["curves"]:  # At first, a class did not know its column of scores.
            curve.setdefault("column", UNNAMED)
    return header


def shards_of(header: dict[str, Any], curves: list[dict[str, Any]], address: str) -> Shards:
    """The first tallies had no ids, so each gets one from where it lies and what it holds."""
    if header["shards"]:
        return frozenset(header["shards"])
    return frozenset(_LATE_ID + id_ for id_ in derived([address], repr(curves)))


def lacked_ids(shards: Shards) -> bool:
    """Say whether any of some ids was given as one of the first tallies was opened."""
    return any(id_.startswith(_LATE_ID) for id_ in shards)


def rule_document(document: dict[str, Any]) -> dict[str, Any]:
    """Version 1 is version 2 with only one comparator."""
    if document["format"] == 1 and document["comparator"] != ">=":
        raise ValueError("its comparator is not >=")
    return document


def checkpoint(state: dict[str, Any]) -> dict[str, Any]:
    """The first checkpoints had no version. They were an `Accumulator`'s own attributes."""
    if "_restored" in state:
        return _first_checkpoint(state)
    refuse_newer("This checkpoint", state["format"], CHECKPOINT_FORMAT)
    return state


# The first checkpoints name classes of 0.1.0. Unpickling finds `Accumulator` before those, and its
# module imports this one, which puts stand-ins under their names.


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


def _first_checkpoint(old: dict[str, Any]) -> dict[str, Any]:
    labels, wide = old["_labels"].fields, old["_wide_integer"]
    seen = sorted(labels["seen"].items(), key=lambda item: item[1].fields["position"])
    return {
        "engine": Engine(),  # They had no settings.
        "options": {"missing": old["_missing"], "positive": labels["_given"], "name": "score"},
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
        "lower": False,
        "stretches": stretches,
    }


def _stretch(slab: dict[str, Any], dtype: np.dtype[Any]) -> dict[str, Any]:
    """A code was a key, less its top bit, and then 1 for a negative. A table had no codes."""
    codes, rows, key = slab["codes"], slab["rows"], slab["key_type"].type
    if codes is None:
        cells = np.flatnonzero(rows)
        keys = key(slab["first"]) + (cells >> 1).astype(key)
        codes = cells
        rows = rows[cells]
    else:
        keys = (codes >> 1) | key(slab["first"] & 1 << (8 * codes.itemsize - 1))
    sums = {"rows": rows, "weights": slab["weights"], "squares": slab["squares"]}
    return {"scores": ScoreOrder(dtype).scores(keys), "positive": (codes & 1) == 0, **sums}
