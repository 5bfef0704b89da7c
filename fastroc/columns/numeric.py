"""Numeric columns: one type for all of them, and no digit lost on the way there."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.columns.fields import Column, or_null
from fastroc.errors import InputError
from fastroc.kernels.checks import has_nan

EXACT_INTEGERS = 2**53

# For each float width: the signed type to view it as, and the bits of infinity.
FLOAT_BITS: dict[int, tuple[np.dtype[Any], Any]] = {
    2: (np.dtype("i2"), np.int16(0x7C00)),
    4: (np.dtype("i4"), np.int32(0x7F80_0000)),
    8: (np.dtype("i8"), np.int64(0x7FF0 << 48)),
}


def native(values: Array) -> Array:
    """Return a plain array that kernels can take, copying only if they cannot take this one."""
    flags = values.flags
    if flags.c_contiguous and flags.aligned and values.dtype.isnative:
        return values
    return np.array(values, values.dtype.newbyteorder("="), order="C")


def contains_nan(values: Array) -> bool:
    """Say whether a native one-dimensional array holds a NaN."""
    if values.dtype.kind != "f":
        return False
    signed, infinity = FLOAT_BITS[values.itemsize]
    return has_nan(values.view(signed), infinity)


def null_or_nan(column: Column) -> Array | None:
    """Return which rows of a numeric column are null or have a NaN, or None if none is."""
    values = column.values
    if not contains_nan(values.reshape(-1)):
        return column.null
    return or_null(np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1)), column.null)


def may_be_rounded(floats: Array) -> Array:
    """Mark the floats that are so large that several integers would become each."""
    return np.asarray(abs(floats) >= 2.0 ** (np.finfo(floats.dtype).nmant + 1))


def common_type(dtypes: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """Return the narrowest type for all of `dtypes`. It may round 64-bit integers."""
    dtype = np.result_type(*set(dtypes)).newbyteorder("=")
    return dtype if dtype.itemsize <= 8 else np.dtype("f8")


class ScoreTypes(NamedTuple):
    """The types of some batches, and an integer among them that float64 cannot hold, if any."""

    dtypes: frozenset[np.dtype[Any]] = frozenset()
    wide_integer: int | None = None

    def admit(self, scores: Array) -> "ScoreTypes":
        """Return them with another batch's, if one type can hold all the scores."""
        if scores.dtype.kind == "f" and scores.dtype in self.dtypes:
            return self
        dtypes, wide = self.dtypes | {scores.dtype}, self.wide_integer
        if wide is None and (at := first_inexact(scores, np.dtype("f8"))) is not None:
            wide = int(scores.flat[at])
        if wide is not None and common_type(dtypes).kind == "f":
            raise InputError(
                f"The batches' scores have types {', '.join(sorted(map(str, dtypes)))}, and "
                f"no one type holds them and {wide} exactly. Give every batch one type."
            )
        return ScoreTypes(dtypes, wide)


def first_inexact(values: Array, dtype: np.dtype[Any]) -> int | None:
    """Return the flat index of the first value that widening to `dtype` would change, if any."""
    if values.itemsize < 8 or values.dtype == dtype or dtype.kind != "f":
        return None
    with np.errstate(invalid="ignore", over="ignore"):
        widened = values.astype(dtype)
        changed = (widened.astype(values.dtype) != values) & (values == values)
    if values.dtype.kind != "f":  # The largest integers round up, and the way back may saturate.
        changed |= widened >= float(np.iinfo(values.dtype).max)
    return int(changed.argmax()) if changed.any() else None
