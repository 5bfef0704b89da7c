"""Which rows a result holds, so that a merge counts each shard once.

A shard is a file as it was read with some options. Rows that came from no file get a random id.
"""

import hashlib
import itertools
import os
from collections.abc import Iterable, Mapping

from fastroc._platform import around_fork
from fastroc._text import listing
from fastroc.errors import InputError, warn

Shards = frozenset[str]

_ID_BYTES = 12


def _restart_curve_ids() -> None:
    """Each process counts from a random start, so that no two curves anywhere share an id."""
    global _curve_ids
    _curve_ids = itertools.count(int.from_bytes(os.urandom(15)))


_curve_ids: "itertools.count[int]"
_restart_curve_ids()
around_fork(in_child=_restart_curve_ids)


def new_curve_id() -> int:
    """Return a number that no other curve has, without a system call for each of many slices."""
    return next(_curve_ids)


def new_shard() -> Shards:
    """Return a new id."""
    return frozenset([os.urandom(_ID_BYTES).hex()])


def derived(sources: Iterable[str], choice: str) -> Shards:
    """Return the ids of what some choice, such as a slice or a column, takes from each source."""
    salt = hashlib.blake2b(choice.encode(errors="backslashreplace"), digest_size=_ID_BYTES)

    def id_of(source: str) -> str:
        digest = salt.copy()
        digest.update(b"\0" + source.encode(errors="backslashreplace"))
        return digest.hexdigest()

    return frozenset(map(id_of, sources))


def repeated(parts: Mapping[str, Shards]) -> list[str]:
    """Return the parts whose shards are all in others, with a warning. Leave those out."""
    everything = frozenset().union(*parts.values())
    # Look for parts that hold every shard just once: the fewest such, or else the smallest.
    for largest_first in (True, False):
        covered: set[str] = set()
        spare = []
        for name in sorted(parts, key=lambda name: len(parts[name]), reverse=largest_first):
            if covered.isdisjoint(parts[name]):
                covered |= parts[name]
            else:
                spare.append(name)
        if covered == everything:
            break
    else:
        name = next(name for name in spare if parts[name] - covered)
        others = [other for other in parts if other not in spare and parts[other] & parts[name]]
        raise InputError(
            f"{name} has some shards in common with {listing(others, 3)}, whose rows would count "
            "twice and cannot be taken out again. Merge the original shards instead."
        )
    if spare:
        warn(f"Counted once: the rows of {listing(spare, 3)} are in other parts of this merge too.")
    return spare
