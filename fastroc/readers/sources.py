"""Choose the reader for a `Source`."""

from collections.abc import Sequence

from fastroc.columns.fields import Field, Reader
from fastroc.readers.extract import Request
from fastroc.readers.source import Source, is_lake_table, is_paths
from fastroc.readers.sql import Query


def reader_of(source: Source, fields: Sequence[Field]) -> Reader:
    """Return the reader of some fields, with the source's conditions, fills and join."""
    request = Request(fields, source.where or (), source.fill)
    if source.join is None:
        return _plain_reader(source, request)
    from fastroc.readers.joins import JoinReader

    return JoinReader(source, request, _plain_reader)


def _plain_reader(source: Source, request: Request) -> Reader:
    if is_paths(source.data) or is_lake_table(source.data):
        from fastroc.readers.files import FileReader

        return FileReader(source, request)
    from fastroc.readers.tables import QueryReader, TableReader

    return (QueryReader if isinstance(source.data, Query) else TableReader)(source, request)
