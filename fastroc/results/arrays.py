"""A curve's points as arrays: counts, ROC and precision-recall."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastroc._text import strict_dict
from fastroc.results.base import MOST_SHOWN, Shown
from fastroc.results.table import Table, arrow_table


@dataclass(frozen=True, eq=False, repr=False)
class Columns(Shown):
    """Read-only arrays of one length."""

    def __post_init__(self) -> None:
        for values in self._arrays.values():
            values.flags.writeable = False

    @property
    def _arrays(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def overview(self) -> Table:
        """Return the first points, with every digit."""
        arrays = self._arrays
        points = zip(
            *(values[: MOST_SHOWN + 1].tolist() for values in arrays.values()), strict=True
        )
        return Table([dict(zip(arrays, map(repr, point), strict=True)) for point in points])

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values())))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} points: {', '.join(self._arrays)})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that a copy's arrays are read-only too.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def to_dict(self) -> dict[str, Any]:
        """Return the arrays as lists, with None for NaN and "inf" for infinity."""
        return strict_dict(
            {f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)}
        )

    def to_arrow(self) -> Any:
        """Return the arrays as a `pyarrow.Table`, with null for NaN."""
        return arrow_table(self._arrays)


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Columns):
    """The confusion matrix of `score >= thresholds[k]`, at each distinct score, highest first."""

    thresholds: NDArray[Any]
    tp: NDArray[Any]
    fp: NDArray[Any]
    fn: NDArray[Any]
    tn: NDArray[Any]


@dataclass(frozen=True, eq=False, repr=False)
class Roc(Columns):
    """The ROC curve, from (0, 0), whose threshold flags nothing, to (1, 1)."""

    fpr: NDArray[np.float64]
    tpr: NDArray[np.float64]
    thresholds: NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class PrecisionRecall(Columns):
    """Precision and recall at each distinct score, highest first."""

    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    thresholds: NDArray[np.float64]
