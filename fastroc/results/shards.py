"""Which shards a saved file holds, so that merging files counts each shard once.

A shard is the rows behind one call of `save`, and has a random id. Two shards with equal contents
are still two. A result that was loaded, or merged from files, keeps their ids.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from fastroc._text import listing
from fastroc.errors import InputError, warn
from fastroc.results.base import state_of

_T = TypeVar("_T")


def shards_in(result: Any) -> frozenset[str]:
    """Return the ids that a result holds: none, unless it came from files that have them."""
    return frozenset(getattr(_holder(result), "_shards", ()))


def holding(result: _T, shards: Iterable[str]) -> _T:
    """Note the ids that a new curve, or mapping of curves, holds."""
    _holder(result)._shards = frozenset(shards)  # noqa: SLF001
    return result


def _holder(result: Any) -> Any:
    """A mapping holds them itself: one of its curves has only a part of its rows or models."""
    return result if isinstance(result, Mapping) else state_of(result)


def new_shard() -> frozenset[str]:
    """Return a new id."""
    return frozenset([os.urandom(12).hex()])


def shards_together(results: Iterable[Any]) -> frozenset[str]:
    """Return the ids that the sum of some results holds. A new one stands for all other rows."""
    each = list(map(shards_in, results))
    known = frozenset().union(*each)
    is_exact = all(each) and len(known) == sum(map(len, each))
    return known if is_exact or not known else known | new_shard()


def each_once(files: Mapping[str, _T]) -> dict[str, _T]:
    """Leave out the files whose shards are all in others, with a warning."""
    held = {name: shards_in(result) for name, result in files.items()}
    everything = frozenset().union(*held.values())
    for sign in (-1, 1):  # The largest files first, or else the smallest.
        covered: set[str] = set()
        spare = {}
        for name, own in sorted(held.items(), key=lambda item: sign * len(item[1])):
            if covered.isdisjoint(own):
                covered |= own
            else:
                spare[name] = own
        if covered == everything:
            break
    else:
        name = next(name for name, own in spare.items() if own - covered)
        others = [other for other, own in held.items() if other not in spare and own & held[name]]
        raise InputError(
            f"{name} has some shards in common with {listing(others, 3)}, whose rows would count "
            "twice and cannot be taken out again. Merge the original shards instead."
        )
    if spare:
        warn(
            f"Counted once: the rows of {listing(spare, 3)} are also in other files of this merge."
        )
    return {name: result for name, result in files.items() if name not in spare}
