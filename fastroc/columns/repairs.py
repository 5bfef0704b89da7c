"""The counts of the rows that a join could not match, and of those that had a null filled."""

from collections.abc import Iterable
from typing import TypeAlias

# With the keys "unmatched" and "filled"; or None, where there was neither a join nor a fill.
Repairs: TypeAlias = dict[str, int] | None


def together(counts: Iterable[Repairs]) -> Repairs:
    """Add counts up."""
    given = list(filter(None, counts))
    return {name: sum(own[name] for own in given) for name in given[0]} if given else None
