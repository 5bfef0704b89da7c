"""Check a field's raw values and turn them into what the engine takes."""

from typing import Any, Self

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, Name
from fastroc.columns.fields import Column, Field, Kind, Origin
from fastroc.columns.numeric import first_inexact, null_or_nan
from fastroc.errors import InputError
from fastroc.kernels.checks import all_within

# Products of two sums of weights must stay within float64.
HEAVIEST_WEIGHT, _LIGHTEST_SUM = 1e100, 1e-100


def require_weight(sums: Array, whose: str) -> None:
    """Refuse sums of weights that are not zero, and yet too small to multiply."""
    if ((sums > 0) & (sums < _LIGHTEST_SUM)).any():
        raise InputError(
            f"The weights of {whose} add up to less than {_LIGHTEST_SUM:g}, which is too little to "
            "compute with. Multiply every weight by the same large number."
        )


class Learnt:
    """What reading a column has shown so far, such as the labels that occur. This one is empty."""

    def merge(self, other: Self) -> None:
        """Take in what was learnt from other rows, leaving `other` as it is."""


class Decoder:
    """Decodes one field, batch by batch, on any number of threads.

    Decoding changes nothing in it but `learnt`.
    """

    learnt = Learnt()

    # Whether a null is a value like any other. Such fields are decoded for dropped rows too.
    keeps_nulls = False

    def __init__(self, field: Field) -> None:
        self.field = field
        self.dtype: np.dtype[Any] = np.dtype("f8")

    def missing(self, column: Column) -> Array | None:
        """Return which rows have no value, or None if all have one."""
        return null_or_nan(column) if column.offsets is None else column.null

    def unknown(self, column: Column) -> Array | None:
        """Among several labels, return the cells that are left out, if any may be."""
        return None

    def apart(self, column: Column) -> list[Array]:
        """Return masks of rows that should not be decoded together, if there are any such."""
        return []

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Decode a batch with no missing value. `position` orders it among the batches."""
        raise NotImplementedError

    def decode_into(
        self, batch: Batch, name: Name, column: Column, origin: Origin, position: tuple[int, int]
    ) -> None:
        """Add its column to a batch, under the name of its role."""
        batch[name] = self.decode(column, origin, position)

    def verify(self) -> None:
        """Refuse what only shows once all that was learnt has been put together."""


class Scores(Decoder):
    """Numbers, or rows of numbers, in the one type that the whole input shares."""

    def __init__(self, spec: Any, role: str = "score", kind: Kind = Kind.NUMBER) -> None:
        super().__init__(Field(role, kind, spec))

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Widen the batch, if that changes no value."""
        values = column.values
        at = first_inexact(values, self.dtype)
        if at is not None:
            raise origin.fault(
                self.field,
                at // values[0].size,
                f"the integer {values.flat[at]}, which the {self.dtype} of the other scores "
                "cannot hold,",
                "Widening would merge distinct scores: write every part with one type.",
            )
        return values.astype(self.dtype, copy=False)


class Weights(Decoder):
    """Finite weights that are not negative, as float64."""

    def __init__(self, spec: Any) -> None:
        super().__init__(Field("weight", Kind.NUMBER, spec))

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Check the batch's range."""
        weights = column.values.astype(np.float64, copy=False)
        if all_within(weights, 0.0, HEAVIEST_WEIGHT):
            return weights
        row = int(((weights < 0) | (weights > HEAVIEST_WEIGHT)).argmax())
        value = float(weights[row])
        if 0 < value < np.inf:
            what, way_out = "a huge", f"Scale all weights to below {HEAVIEST_WEIGHT:g}."
        else:
            what = "a negative" if value < 0 else "an infinite"
            way_out = "Weights must be finite and not negative; a weight of 0 removes its row."
        raise origin.fault(self.field, row, f"{what} value, {value!r},", way_out)


class Values(Decoder):
    """What each positive is worth. A negative row may hold anything."""

    def __init__(self, spec: Any) -> None:
        super().__init__(Field("value", Kind.NUMBER, spec))

    def missing(self, column: Column) -> None:
        """Dropping only positives would bend the curve, so none is ever dropped for this."""

    def decode(self, column: Column, origin: Origin, position: tuple[int, int]) -> Array:
        """Make nulls NaN."""
        if column.null is None:
            return column.values
        return np.where(column.null, np.nan, column.values)

    def of_positives(self, batch: Batch, origin: Origin) -> Array:
        """Check the positives' values, and return them times their weights; 0 for the rest."""
        rows, masses = np.flatnonzero(batch.label.view(bool)), np.zeros(batch.rows)
        values = batch["value"][rows].astype(np.float64)
        with np.errstate(all="ignore"):
            weighed = values if batch.weight is None else values * batch.weight[rows]
        masses[rows] = weighed
        if (is_bad := ~((values >= 0) & (weighed <= HEAVIEST_WEIGHT))).any():
            at = is_bad.argmax()
            value = float(values[at])
            raise origin.fault(
                self.field,
                int(rows[at]),
                f"{'no number' if value != value else repr(value)} for a positive",
                f"Each positive needs a value from 0 to {HEAVIEST_WEIGHT:g}, its weight included. "
                "Correct it, or give nulls one with fill= (--fill).",
            )
        return masses
