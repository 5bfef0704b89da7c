"""Data that is already open: data frames, Arrow tables and streams, and Arrow datasets."""

import functools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._output import protect
from fastroc.columns import arrow
from fastroc.columns.fields import Field, Kind, Origin, RawBatch, Reader, Stream
from fastroc.columns.numeric import common_type
from fastroc.columns.times.pandas_periods import column_of, type_of
from fastroc.errors import FastrocError, InputError
from fastroc.readers import frames, hugging_face, sql
from fastroc.readers.array_reader import as_array
from fastroc.readers.names import resolve
from fastroc.readers.request import Cell, Request
from fastroc.readers.source import Source

_FILE_OPTIONS = ("format", "filesystem", "delimiter", "decimal", "encoding", "columns", "comment")


class TableReader(Reader):
    """Streams the needed columns of a table or a query, as one part."""

    name = "the data"

    def __init__(self, source: Source, request: Request) -> None:
        for option in _FILE_OPTIONS:
            if getattr(source, option) is not None:
                raise InputError(f"{option}= is for files, and this data is a table. Leave it out.")
        self._request, self.paths, data = request, request.paths, source.data
        if isinstance(data, sql.Query):
            self.name, self.share = "the query", sql.SHARE
        try:
            if isinstance(data, Mapping):
                data = self._table_of(data)
                self._stream = _stream_of(data)
            else:
                self._stream = self._open(data)
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise InputError(
                f"The data cannot be read as an Arrow table: {error}. Give each column one type."
            ) from error
        schema = self._stream.schema
        self.dtypes = [
            request.check_type(k, type_of(schema.field(pick.root)), pick, self.name)
            for k, pick in enumerate(self._picks)
        ][: request.wanted]
        self.rows = len(data) if isinstance(data, pa.Table) else frames.rows_in(data)
        is_nested = any(pa.types.is_nested(schema.field(root).type) for root in self._roots)
        self.row_bytes = 16 * len(self._picks) + (1024 if is_nested else 0)
        if _is_arrow_dataset(data):
            self._check_files(data)

    def read(self, part: Any, batch_rows: int) -> Stream:
        """Stream the table, cutting large record batches."""
        start = 0
        for batch in self._batches(batch_rows):
            for lo in range(0, len(batch), batch_rows):
                yield functools.partial(self._extract, batch.slice(lo, batch_rows), start + lo)
            start += len(batch)

    def _table_of(self, data: Mapping[Any, Any]) -> Any:
        """Convert the chosen columns of a mapping, each as it would be read by itself."""
        keys, columns = {str(key): key for key in data}, {}
        self._choose(list(keys))
        for pick, field in zip(self._picks, self._request.fields, strict=True):
            values, kind = data[keys[pick.root]], Kind.MATRIX if pick.steps else field.kind
            if len(pick.steps) > 1 and isinstance(values, list | tuple):
                values = pa.array(values)  # They are nested more deeply than a matrix.
            columns[pick.root] = _as_arrow(as_array(Field(field.role, kind, values))[:])
        return pa.table(columns)

    def _open(self, data: Any) -> Any:
        """Return what has the rows and their schema. A frame exports only the chosen columns."""
        if frames.library_of(data) is not None:
            self._choose(frames.column_names(data))
            return _stream_of(frames.exported(data, self._roots))
        if hugging_face.is_dataset(data):
            self._choose(hugging_face.column_names(data))
            pairs = zip(self._picks, self._request.fields, strict=True)
            numeric = {p.root for p, f in pairs if f.kind in (Kind.NUMBER, Kind.MATRIX)}
            return hugging_face.stream_of(data, self._roots, numeric)
        if not (isinstance(data, sql.Query) or _is_arrow_dataset(data)):
            data = _stream_of(data)
        self._choose(data.schema.names)
        return data

    def _choose(self, columns: list[str]) -> None:
        self._request.choose(columns, textual=False)
        self._request.check_names(columns, self.name, textual=False)
        self._picks = [resolve(field, columns, self.name) for field in self._request.fields]
        self._roots = list(dict.fromkeys(pick.root for pick in self._picks))

    def _batches(self, batch_rows: int) -> Iterator[Any]:
        stream = self._stream
        try:
            if isinstance(stream, sql.Query):
                yield from stream.batches(self._roots, batch_rows)
            elif _is_arrow_dataset(stream):
                yield from stream.to_batches(
                    columns=self._roots,
                    batch_size=batch_rows,
                    batch_readahead=1,
                    fragment_readahead=1,
                )
            else:
                yield from stream
        except FastrocError:
            raise
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"Reading the data failed: {error}. Check its source.") from error

    def _extract(self, batch: Any, start: int) -> RawBatch:
        cells = [Cell(column_of(batch, pick.root), pick) for pick in self._picks]
        return self._request.extract(cells, Origin(None, start), len(batch))

    def _check_files(self, dataset: Any) -> None:
        """A dataset silently narrows each file to its own schema, and fills gaps with nulls."""
        import pyarrow.dataset as ds

        for child in getattr(dataset, "children", ()):
            self._check_files(child)
        if not isinstance(dataset, ds.FileSystemDataset):
            return
        try:
            fragments = list(dataset.get_fragments())
        except ValueError:  # A filtered dataset does not list them.
            fragments = [dataset.format.make_fragment(p, dataset.filesystem) for p in dataset.files]
        partitioned = dataset.partitioning.schema.names if dataset.partitioning else []
        for fragment in fragments:
            protect(fragment.path)
            keys = {*ds.get_partition_keys(fragment.partition_expression)}
            if set(partitioned) != set(dataset.schema.names):
                keys |= set(partitioned)
            self._check_file(fragment.path, fragment.physical_schema, keys)

    def _check_file(self, path: str, schema: Any, partition_keys: set[str]) -> None:
        for k, (pick, dtype) in enumerate(zip(self._picks, self.dtypes, strict=False)):
            field = self._request.fields[k]
            if pick.root in partition_keys or (dtype is None and pick.root not in schema.names):
                continue
            resolve(field, schema.names, path)
            stored = self._request.check_type(k, schema.field(pick.root).type, pick, path)
            if stored is not None and dtype is not None and common_type([stored, dtype]) != dtype:
                raise InputError(
                    f"The dataset would narrow the {field} of {path} from {stored} to {dtype}, "
                    "which merges distinct values. Pass the files' paths, or give the dataset a "
                    "schema that holds every file's values."
                )


def _is_arrow_dataset(data: Any) -> bool:
    datasets = sys.modules.get("pyarrow.dataset")  # Importing it would import pandas.
    return datasets is not None and isinstance(data, datasets.Dataset)


def _as_arrow(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        return values
    null = np.ma.getmaskarray(values).ravel() if np.ma.is_masked(values) else None
    flat = arrow.from_numpy(np.asarray(values).ravel(), null)
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def _stream_of(data: Any) -> Any:
    if not hasattr(data, "__arrow_c_stream__"):
        raise InputError(
            f"data cannot be a {type(data).__name__}. Give a path, a list of paths, a data frame, "
            "an Arrow table, stream or dataset, or a Source."
        )
    return pa.RecordBatchReader.from_stream(data)
