"""Columns that are given as arrays: NumPy, tensors, lists, series, Arrow. They are only read."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastroc._text import quoted
from fastroc._types import Array
from fastroc.columns.devices import Tensor, is_sparse, is_tensor, on_host
from fastroc.columns.fields import Column, Field, Kind, Origin, RawBatch, Reader, ShapeError, Stream
from fastroc.columns.numeric import EXACT_INTEGERS, common_type, first_inexact, native
from fastroc.columns.text.spellings import python_value
from fastroc.errors import InputError

_NAME = "the input"


class ArrayReader(Reader):
    """Hands out slices of arrays of one length."""

    name = _NAME

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields = fields
        self._arrays = [as_array(field) for field in fields]
        self.dtypes = [_dtype(*pair) for pair in zip(self._arrays, fields, strict=True)]
        self.rows: int | None = len(self._arrays[0])
        for field, array in zip(fields, self._arrays, strict=True):
            if len(array) != self.rows:
                raise InputError(
                    f"The {fields[0]} has {self.rows:,} rows but the {field} has {len(array):,}. "
                    "Give columns of the same length, one value per row."
                )
        self.row_bytes = sum(map(_row_bytes, self._arrays))

    def read(self, part: Any, batch_rows: int) -> Stream:
        """Stream the rows in batches of equal size, so that threads finish together."""
        rows = self.rows or 0
        count = -(-rows // batch_rows)
        for k in range(count):
            yield functools.partial(self._batch, rows * k // count, rows * (k + 1) // count)

    def _batch(self, lo: int, hi: int) -> RawBatch:
        origin = Origin(None, lo)
        pairs = zip(self._arrays, self._fields, strict=True)
        columns = [_column(array[lo:hi], field, origin) for array, field in pairs]
        return RawBatch(columns, origin, hi - lo, hi - lo)


def as_array(field: Field) -> Any:
    """Return a field's values as a numeric NumPy array, maybe masked, a `Tensor`, or Arrow."""
    given = field.spec
    if isinstance(given, str):
        raise InputError(
            f"The {field.role} is the name {quoted(given)}, but there is no data to find it in. "
            "Pass data=, or pass the values themselves."
        )
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow and isinstance(given, pyarrow.Array | pyarrow.ChunkedArray):
        return given
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, pandas.Index | pandas.api.extensions.ExtensionArray):
        given = pandas.Series(given)  # NumPy would turn integers that have a null into floats.
    is_series = len(getattr(given, "shape", ())) == 1 and hasattr(given, "__arrow_c_stream__")
    try:
        is_dense = is_tensor(given) and given.ndim and not getattr(given, "is_sparse", False)
        if is_dense and (tensor := Tensor(_shaped(given, field))).dtype.kind in "biuf":
            return tensor
        if is_sparse(given) and field.kind in (Kind.MATRIX, Kind.SETS):
            return Tensor(given.tocsr())
        given = on_host(given)
        if is_series and not isinstance(given.dtype, np.dtype):
            import pyarrow as pa

            is_periods = hasattr(given.dtype, "freq")
            return pa.chunked_array(
                given.astype("string") if is_periods else with_named_bins(given)
            )
        values = (
            _from_list(given, field) if isinstance(given, list | tuple) else np.asanyarray(given)
        )
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The {field} cannot be read as an array: {error}") from error
    if not _is_masked(values):
        values = np.asarray(values)
    values = _shaped(values, field)
    return values if values.dtype.kind in "biuf" else _to_arrow(values, field)


def with_named_bins(series: Any) -> Any:
    """Return a series in which any bins of `pandas.cut` are text."""
    is_binned = hasattr(getattr(series.dtype, "categories", None), "left")
    return series.cat.rename_categories(str) if is_binned else series


def _row_bytes(array: Any) -> int:
    return int(array.nbytes) // max(len(array), 1) + 1


def _is_masked(values: Any) -> bool:
    return "numpy.ma" in sys.modules and isinstance(values, np.ma.MaskedArray)


def _from_list(items: Sequence[Any], field: Field) -> Array:
    """Convert a list without NumPy's silent casts, of NaN to text and of big integers to floats."""
    if field.kind is not Kind.SETS:
        try:
            values = np.asarray(items)
        except ValueError:  # Ragged lists: Arrow takes them, and the error can name the row.
            values = np.empty(0, object)
        if values.dtype.kind in "biu":
            return values
        if values.dtype.kind == "f" and not (abs(values) >= np.float64(EXACT_INTEGERS)).any():
            return values
        if values.dtype.kind == "f" and values.tolist() == [python_value(item) for item in items]:
            return values
    return np.fromiter(items, object, len(items))


def _shaped(values: Array, field: Field) -> Array:
    many = field.kind in (Kind.MATRIX, Kind.SETS)
    if many and values.ndim == 2:
        if is_tensor(values) or values.dtype.kind in "biuf":
            return values
        return np.fromiter(values.tolist(), object, len(values))
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim == 1 and (not many or values.dtype == object or not len(values)):
        return values
    if values.ndim == 0:
        way_out = f"Give one value per row, not one {type(field.spec).__name__}."
    elif many:
        way_out = "Give a matrix with one row per example and one column per class."
    else:
        way_out = "Give one value per row: pick a column, as in p[:, 1], or use fr.multiclass."
    raise ShapeError(f"The {field} has shape {tuple(values.shape)}. {way_out}")


def _to_arrow(values: Array, field: Field) -> Any:
    import pyarrow as pa

    mask = np.ma.getmaskarray(values) if _is_masked(values) else None
    items: Any = np.asarray(values)
    if field.kind is Kind.SETS:
        items = [list(item) if isinstance(item, set | frozenset) else item for item in items]
    elif field.kind is Kind.MATRIX and len(items) and isinstance(items[0], dict):
        items = [item and {str(key): value for key, value in item.items()} for item in items]
    elif values.dtype.kind == "T":
        items = items.astype(object)
    try:
        return pa.array(items, mask=mask, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InputError(
            f"The {field} does not hold {field.kind.value} of one type ({error}). "
            "Convert it to one numeric or string type that holds every value exactly."
        ) from error


def _dtype(array: Any, field: Field) -> np.dtype[Any] | None:
    if isinstance(array, np.ndarray | Tensor):
        return common_type([array.dtype])
    from fastroc.columns.nested import checked_type

    return checked_type(array.type, field, _NAME)


def _column(array: Any, field: Field, origin: Origin) -> Column:
    if not isinstance(array, np.ndarray):
        from fastroc.columns.nested import to_column

        return to_column(array, field, origin)
    values = np.asarray(array)
    null = None
    holes = None
    if _is_masked(array) and np.ma.is_masked(array):
        holes = np.ma.getmaskarray(array)
        null = np.asarray(holes.reshape(len(array), -1).any(axis=1))
    if values.itemsize > 8:
        at = first_inexact(values, np.dtype("f8"))
        if at is not None:
            what, way_out = "more digits than float64 holds", "Round it with astype('float64')."
            raise origin.fault(field, at // values[0].size, what, way_out)
        values = values.astype("f8")
    return Column(native(values), null, holes=holes)
