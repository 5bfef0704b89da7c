"""A Hugging Face dataset as an Arrow stream, with the values that iterating over it gives."""

import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fastroc.columns.devices import on_host
from fastroc.errors import InputError

_BATCH_ROWS = 1 << 16


def is_dataset(data: Any) -> bool:
    """Say whether it is one, streaming or not."""
    return hasattr(data, "with_format") and hasattr(data, "select_columns")


def column_names(dataset: Any) -> list[str]:
    """Return its columns. A transform, or a stream's `map`, may have made new ones."""
    if dataset.column_names and not _is_transformed(dataset):
        return list(dataset.column_names)
    return list(next(iter(dataset.iter(1)), ()))


def stream_of(dataset: Any, columns: list[str], numeric: set[str]) -> Any:
    """Stream some columns. Its own table would have the rows that a filter has left out, too."""
    is_typed = getattr(dataset, "features", True) and not _is_transformed(dataset)
    if not _is_transformed(dataset):
        dataset = dataset.with_format(None).select_columns(columns)
    if is_typed:
        tables: Iterator[Any] = iter(dataset.with_format("arrow").iter(_BATCH_ROWS))
    else:
        tables = (
            pa.table({name: _as_arrow(batch[name]) for name in columns})
            for batch in dataset.iter(_BATCH_ROWS)
        )
    if (first := next(tables, None)) is None:
        raise InputError("There are no rows to score in the data: it is empty. Check its filters.")

    schema = first.schema
    if not is_typed:  # Each batch has the types of its values, and fractions may follow integers.
        schema = pa.schema(
            (field.name, _with_floats(field.type) if field.name in numeric else field.type)
            for field in schema
        )
    fitted = (table.select(schema.names).cast(schema) for table in itertools.chain([first], tables))
    batches = (batch for table in fitted for batch in table.combine_chunks().to_batches())
    return pa.RecordBatchReader.from_batches(schema, batches)


def _is_transformed(dataset: Any) -> bool:
    return bool(getattr(dataset, "format", {}).get("type") == "custom")


def _as_arrow(values: Any) -> Any:
    values = on_host(values)
    return pa.array(list(values) if getattr(values, "ndim", 1) > 1 else values)


def _with_floats(type_: Any) -> Any:
    if pa.types.is_list(type_):
        return pa.list_(_with_floats(type_.value_type))
    return pa.float64() if pa.types.is_integer(type_) or pa.types.is_null(type_) else type_
