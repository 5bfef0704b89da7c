"""Which shards a saved file holds, so that merging files counts each shard once.

A shard is the rows behind one call of `save`, and has a random id. Two shards with equal contents
are still two. A result that was loaded, or merged from files, keeps their ids in `shards`.
"""

import os
from collections.abc import Mapping, Sequence

from fastroc._text import listing
from fastroc.errors import InputError, warn

Shards = frozenset[str]


def new_shard() -> Shards:
    """Return a new id."""
    return frozenset([os.urandom(12).hex()])


def combined(parts: Sequence[Shards]) -> Shards:
    """Return the ids of the sum of some results. A new one stands for any rows that had none."""
    known = frozenset().union(*parts)
    is_exact = all(parts) and len(known) == sum(map(len, parts))
    return known if is_exact or not known else known | new_shard()


def repeated(files: Mapping[str, Shards]) -> list[str]:
    """Return the files whose shards are all in others, with a warning. Leave those out."""
    everything = frozenset().union(*files.values())
    for largest_first in (True, False):
        covered: set[str] = set()
        spare = []
        for name in sorted(files, key=lambda name: len(files[name]), reverse=largest_first):
            if covered.isdisjoint(files[name]):
                covered |= files[name]
            else:
                spare.append(name)
        if covered == everything:
            break
    else:
        name = next(name for name in spare if files[name] - covered)
        others = [other for other in files if other not in spare and files[other] & files[name]]
        raise InputError(
            f"{name} has some shards in common with {listing(others, 3)}, whose rows would count "
            "twice and cannot be taken out again. Merge the original shards instead."
        )
    if spare:
        warn(
            f"Counted once: the rows of {listing(spare, 3)} are also in other files of this merge."
        )
    return spare
