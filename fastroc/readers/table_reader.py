"""Data that is already open: data frames, Arrow tables and streams, and Arrow datasets."""

import functools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._output import protect
from fastroc.columns.fields import Kind, Origin, RawBatch, Reader, Stream
from fastroc.columns.numeric import common_type
from fastroc.columns.times.pandas_periods import column_of, type_of
from fastroc.errors import FastrocError, InputError
from fastroc.readers import frames, hugging_face, sql
from fastroc.readers.names import resolve
from fastroc.readers.request import Cell, Request
from fastroc.readers.source import Source

_FILE_OPTIONS = ("format", "filesystem", "delimiter", "decimal", "encoding", "columns", "comment")


class TableReader(Reader):
    """Streams the needed columns of a table, as one part."""

    name = "the data"

    def __init__(self, source: Source, request: Request) -> None:
        for option in _FILE_OPTIONS:
            if getattr(source, option) is not None:
                raise InputError(f"{option}= is for files, and this data is a table. Leave it out.")
        self._request, self.paths, data = request, request.paths, source.data
        datasets = sys.modules.get("pyarrow.dataset")
        self._dataset = data if datasets and isinstance(data, datasets.Dataset) else None
        try:
            if isinstance(data, Mapping):
                data = pa.table({name: _matrix_as_lists(column) for name, column in data.items()})
            is_frame = frames.library_of(data) is not None
            is_hugging_face = hugging_face.is_dataset(data)
            if is_frame:
                names = frames.column_names(data)
            elif is_hugging_face:
                names = hugging_face.column_names(data)
            else:
                self._stream = data if self._dataset is not None else self._stream_of(data)
                names = self._stream.schema.names
            request.choose(names, False)
            request.check_names(names, self.name, False)
            self.filtered = bool(request.conditions)
            self._picks = [resolve(field, names, self.name) for field in request.fields]
            self._roots = list(dict.fromkeys(pick.root for pick in self._picks))
            if is_frame:
                self._stream = _stream_of(frames.exported(data, self._roots))
            elif is_hugging_face:
                pairs = zip(self._picks, request.fields, strict=True)
                numeric = {p.root for p, f in pairs if f.kind in (Kind.NUMBER, Kind.MATRIX)}
                self._stream = hugging_face.stream_of(data, self._roots, numeric)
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
        nested = any(pa.types.is_nested(schema.field(root).type) for root in self._roots)
        self.row_bytes = 16 * len(self._picks) + 1024 * nested
        if self._dataset is not None:
            self._check_files(self._dataset)

    def read(self, part: Any, batch_rows: int) -> Stream:
        """Stream the table, cutting large record batches."""
        start = 0
        for batch in self._batches(batch_rows):
            for lo in range(0, len(batch), batch_rows):
                yield functools.partial(self._extract, batch.slice(lo, batch_rows), start + lo)
            start += len(batch)

    def _stream_of(self, data: Any) -> Any:
        return _stream_of(data)

    def _batches(self, batch_rows: int) -> Iterator[Any]:
        try:
            if self._dataset is None:
                yield from self._stream
            else:
                yield from self._dataset.to_batches(
                    columns=self._roots,
                    batch_size=batch_rows,
                    batch_readahead=1,
                    fragment_readahead=1,
                )
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, FastrocError):
                raise
            raise InputError(f"Reading the data failed: {error}. Check its source.") from error

    def _extract(self, batch: Any, start: int) -> RawBatch:
        cells = [Cell(column_of(batch, pick.root), pick) for pick in self._picks]
        return self._request.extract(cells, Origin(None, start), len(batch))

    def _check_files(self, dataset: Any) -> None:
        """A dataset silently narrows each file to its own schema, and fills gaps with nulls."""
        import pyarrow.dataset as ds

        way_out = (
            "Pass the files' paths, or give the dataset a schema that holds every file's values."
        )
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
            schema = fragment.physical_schema
            keys = {*ds.get_partition_keys(fragment.partition_expression)}
            if set(partitioned) != set(dataset.schema.names):
                keys |= set(partitioned)
            for k, (pick, dtype) in enumerate(zip(self._picks, self.dtypes, strict=False)):
                field = self._request.fields[k]
                if pick.root in keys or (dtype is None and pick.root not in schema.names):
                    continue
                resolve(field, schema.names, fragment.path)
                stored = self._request.check_type(
                    k, schema.field(pick.root).type, pick, fragment.path
                )
                if (
                    stored is not None
                    and dtype is not None
                    and common_type([stored, dtype]) != dtype
                ):
                    raise InputError(
                        f"The dataset would narrow the {field} of {fragment.path} from {stored} to "
                        f"{dtype}, which merges distinct values. {way_out}"
                    )


class QueryReader(TableReader):
    """Streams the needed columns of a query."""

    name, share = "the query", sql.SHARE

    def _stream_of(self, data: Any) -> Any:
        return data

    def _batches(self, batch_rows: int) -> Iterator[Any]:
        for batch in self._stream.batches(self._roots, batch_rows):
            yield batch.rename_columns(self._roots)


def _matrix_as_lists(values: Any) -> Any:
    if not isinstance(values, np.ndarray) or values.ndim != 2 or not values.shape[1]:
        return values
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])


def _stream_of(data: Any) -> Any:
    if not hasattr(data, "__arrow_c_stream__"):
        raise InputError(
            f"data cannot be a {type(data).__name__}. Give a path, a list of paths, a data frame, "
            "an Arrow table, stream or dataset, or a Source."
        )
    return pa.RecordBatchReader.from_stream(data)
