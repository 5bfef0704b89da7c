"""A curve's points as arrays: counts, ROC and precision-recall."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastroc._public import public
from fastroc._text import strict_dict
from fastroc.results.base import MOST_SHOWN, Shown


@dataclass(frozen=True, eq=False, repr=False)
class Columns(Shown):
    """Read-only arrays of one length."""

    def __post_init__(self) -> None:
        for values in self._arrays.values():
            values.flags.writeable = False

    @property
    def _arrays(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)}

    def _rows_shown(self) -> list[dict[str, Any]]:
        columns = {name: own[: MOST_SHOWN + 1].tolist() for name, own in self._arrays.items()}
        return [
            dict(zip(columns, map(repr, row), strict=True))
            for row in zip(*columns.values(), strict=True)
        ]

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values())))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} points: {', '.join(self._arrays)})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def to_dict(self) -> dict[str, Any]:
        """Return the arrays as lists, with None for NaN and "inf" for infinity."""
        return strict_dict({name: np.asarray(own).tolist() for name, own in vars(self).items()})

    def to_arrow(self) -> Any:
        """Return the arrays as a `pyarrow.Table`, with null for NaN."""
        from fastroc.results.tables import from_columns

        return from_columns(self._arrays)


@public
@dataclass(frozen=True, eq=False, repr=False)
class Counts(Columns):
    """The confusion matrix of `score >= thresholds[k]`, at each distinct score, highest first."""

    thresholds: NDArray[Any]
    tp: NDArray[Any]
    fp: NDArray[Any]
    fn: NDArray[Any]
    tn: NDArray[Any]


@public
@dataclass(frozen=True, eq=False, repr=False)
class Roc(Columns):
    """The ROC curve, from (0, 0), whose threshold flags nothing, to (1, 1)."""

    fpr: NDArray[np.float64]
    tpr: NDArray[np.float64]
    thresholds: NDArray[np.float64]


@public
@dataclass(frozen=True, eq=False, repr=False)
class PrecisionRecall(Columns):
    """Precision and recall at each distinct score, highest first."""

    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    thresholds: NDArray[np.float64]
