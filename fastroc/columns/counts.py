"""`RowCounts`: what became of the rows that were read."""

from collections.abc import Iterable
from typing import NamedTuple


class RowCounts(NamedTuple):
    """The rows of a job, a slice or a batch. Those of several add up with `total`."""

    rows: int = 0  # Used, at any weight.
    dropped: int = 0  # For a missing or ignored value.
    lost_positives: int = 0  # Of a slice's dropped rows, those that were not negatives.
    unmatched: int = 0  # By a join.
    unused: int = 0  # Rows of the joined side that matched none.
    filled: int = 0
    is_repaired: bool = False  # Whether there was a join or a fill. Outputs then show all three.

    @classmethod
    def total(cls, parts: Iterable["RowCounts"]) -> "RowCounts":
        """Add counts up."""
        *counts, repaired = map(sum, zip(cls(), *parts, strict=True))
        return cls._make([*counts, bool(repaired)])

    @property
    def repairs(self) -> dict[str, int]:
        """Those three counts by name, or nothing if there was neither a join nor a fill."""
        if not self.is_repaired:
            return {}
        return {"unmatched": self.unmatched, "unused": self.unused, "filled": self.filled}

    def to_dict(self) -> dict[str, int]:
        """Return the counts that outputs show."""
        return {"rows": self.rows, "dropped": self.dropped, **self.repairs}
