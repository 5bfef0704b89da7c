"""What the layouts share."""

from collections.abc import Iterator
from typing import TypeAlias

from fastroc._text import plural
from fastroc.columns.counts import RowCounts
from fastroc.results.table import Table

Lines: TypeAlias = Iterator[str | Table]


def independence(is_clustered: bool) -> str:
    """Say what the intervals take for granted."""
    if is_clustered:
        return "Clusters were taken as independent, and the rows within them were not."
    return "Rows were taken as independent. If a user has several, add --cluster."


def lost_rows(counts: RowCounts) -> Lines:
    """Say how many rows had no match, were filled or were dropped, if any did."""
    if counts.is_repaired:
        yield (
            f"Rows without a match: {counts.unmatched:,}. Joined rows unused: {counts.unused:,}. "
            f"Rows filled: {counts.filled:,}."
        )
    if counts.dropped:
        yield f"Dropped {plural(counts.dropped, 'row')} with a missing or ignored value."
