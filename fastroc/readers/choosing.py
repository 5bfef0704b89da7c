"""Choose the reader for a `data=` argument. Each is imported only if it is needed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fastroc.columns.fields import Field, Reader
from fastroc.errors import InputError
from fastroc.readers.array_reader import ArrayReader
from fastroc.readers.names import refuse_truth_as_guess, resolve
from fastroc.readers.source import Source, as_source, is_lake_table, is_paths

if TYPE_CHECKING:
    from fastroc.readers.request import Request


def open_reader(fields: Sequence[Field], data: Any) -> Reader:
    """Return the reader of some fields, with any conditions, fills and join of a `Source`."""
    if data is None:
        return ArrayReader(fields)
    for field in fields:
        if not isinstance(field.spec, str):
            raise InputError(
                f"With data=, the {field.role} must be a column name, not a value of type "
                f"{type(field.spec).__name__}. Pass names with data=, or arrays without it."
            )
    refuse_truth_as_guess(fields, {k: field.spec for k, field in enumerate(fields)})
    if isinstance(data, Mapping):
        keys = {str(key): key for key in data}
        picks = [resolve(field, list(keys), "the data") for field in fields]
        if not any(pick.steps or pick.binning for pick in picks):
            reader = ArrayReader([replace(field, spec=data[keys[field.spec]]) for field in fields])
            reader.paths = {field.spec: (field.spec,) for field in fields}
            return reader
    return _source_reader(as_source(data), fields)


def _source_reader(source: Source, fields: Sequence[Field]) -> Reader:
    from fastroc.readers.request import Request

    request = Request(fields, source.where or (), source.fill)
    if source.join is None:
        return _plain_reader(source, request)
    from fastroc.readers.join_reader import JoinReader

    return JoinReader(source, request, _plain_reader)


def _plain_reader(source: Source, request: "Request") -> Reader:
    if is_paths(source.data) or is_lake_table(source.data):
        from fastroc.readers.file_reader import FileReader

        return FileReader(source, request)
    from fastroc.readers.table_reader import TableReader

    return TableReader(source, request)
