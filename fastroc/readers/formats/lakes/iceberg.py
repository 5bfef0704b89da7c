"""The files of an Iceberg table, from PyIceberg."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs
from pyiceberg.conversions import from_bytes
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO, schema_to_pyarrow
from pyiceberg.schema import index_by_id
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import DataScan
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.puffin import PuffinFile

from fastroc._secrets import redacted
from fastroc._stores import is_uri
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.errors import InputError
from fastroc.readers.formats.lakes.table_files import FIELD_ID, Table, TableFile
from fastroc.readers.paths.file import File

_BOUNDED = {"int", "long", "float", "double", "string", "date", "timestamp", "timestamptz"}


class _TableFiles:
    """As much of a PyArrow filesystem as a `File` needs, over a table's own FileIO."""

    type_name = "iceberg"

    def __init__(self, io: Any) -> None:
        self._io = io

    def open_input_file(self, location: str) -> Any:
        return pa.PythonFile(self._io.new_input(location).open(), mode="r")


class _OnFilesystem(PyArrowFileIO):  # type: ignore[misc]
    """The reverse: a FileIO over the filesystem on which a table's path was found."""

    def __init__(self, filesystem: Any, roots: dict[str, str]) -> None:
        super().__init__()
        self.filesystem, self._roots = filesystem, roots

    def path_of(self, location: str) -> str:
        """A URI's path depends on the filesystem, so it goes by where the table itself lies."""
        for written, found in self._roots.items():
            if location.startswith(f"{written}/"):
                return found + location.removeprefix(written)
        return self.parse_location(location)[2] if is_uri(location) else location

    def new_input(self, location: str) -> Any:
        return PyArrowFile(location, self.path_of(location), self.filesystem)


def table_files(given: Any, tested: Sequence[str]) -> list[TableFile]:
    """Return the files of a table or a scan, with the bounds of the columns that are `tested`."""
    scan = _opened(given) if isinstance(given, File) else given
    scan = scan if hasattr(scan, "plan_files") else scan.scan()
    metadata, projection = scan.table_metadata, scan.projection()
    name = given.name if isinstance(given, File) else redacted(metadata.location)
    if scan.row_filter != AlwaysTrue() or scan.limit is not None:
        raise InputError(
            f"The scan of {name} has a row_filter or a limit. Give conditions as where= of a "
            "Source instead, or pass the scan's to_arrow_batch_reader()."
        )
    columns = projection.fields
    former = dict(_former_names(getattr(metadata.name_mapping(), "root", ())))
    defaults = {str(k).encode(): f.initial_default for k, f in index_by_id(projection).items()}
    schema = schema_to_pyarrow(projection, include_field_ids=True)
    table = Table(name, schema, partial(_stored_as, former), defaults)  # type: ignore[arg-type]

    def file_of(entry: Any, **known: Any) -> TableFile:
        if entry.file_format.name not in ("PARQUET", "PUFFIN") or entry.equality_ids:
            kind = "equality deletes" if entry.equality_ids else f"{entry.file_format.name} files"
            raise InputError(
                f"{name} has {kind}, which fastroc does not read. Compact it (rewrite_data_files), "
                "or export it as Parquet."
            )
        filesystem, path = _place_of(entry.file_path, scan.io)
        stamp = entry.file_size_in_bytes, None
        return TableFile(filesystem, path, redacted(entry.file_path), stamp, **known)

    def value(column: Any, stored: Any) -> Any:
        return pa.array([stored], schema.field(column.name).type)

    def bounds_of(column: Any, entry: Any) -> tuple[Any, ...] | None:
        stored = [
            (ends or {}).get(column.field_id) for ends in (entry.lower_bounds, entry.upper_bounds)
        ]
        if not all(stored):
            return None
        return tuple(value(column, from_bytes(column.field_type, end))[0].as_py() for end in stored)

    files = []
    by_id = {column.field_id: column for column in columns}
    specs = metadata.specs()
    bounded = [c for c in columns if c.name in tested and str(c.field_type) in _BOUNDED]
    for task in scan.plan_files():
        entry = task.file
        deletes = [file_of(delete) for delete in task.delete_files]
        values = {
            column.name: value(column, entry.partition[k])
            for k, part in enumerate(specs[entry.spec_id].fields)
            if str(part.transform) == "identity" and (column := by_id.get(part.source_id))
        }
        bounds = {column.name: ends for column in bounded if (ends := bounds_of(column, entry))}
        deleted = partial(_positions, deletes, entry.file_path) if deletes else None
        files.append(file_of(entry, table=table, values=values, bounds=bounds, deleted=deleted))
    return sorted(files, key=lambda file: file.path)


def _opened(given: File) -> Any:
    path = given.path if "metadata.json" in given.path[-17:] else _current_metadata(given)
    metadata = FromInputFile.table_metadata(PyArrowFile(path, path, given.filesystem))
    root, folder = posixpath.split(posixpath.dirname(path))
    roots = {metadata.location.rstrip("/"): root} if folder == "metadata" else {}
    return DataScan(metadata, _OnFilesystem(given.filesystem, roots))


def _place_of(location: str, io: Any) -> tuple[Any, str]:
    """Return the filesystem and path of a file. PyArrow's own are quicker, where it uses those."""
    if isinstance(io, _OnFilesystem):
        return io.filesystem, io.path_of(location)
    if type(io) is PyArrowFileIO:
        scheme, host, path = io.parse_location(location, io.properties)
        return io.fs_by_scheme(scheme, host), path
    return _TableFiles(io), location


def _current_metadata(given: File) -> str:
    """With a catalog, the newest file may be from a commit that failed, or from another branch."""
    folder = f"{given.path}/metadata"
    names = [info.base_name for info in given.filesystem.get_file_info(fs.FileSelector(folder))]
    files = [name for name in names if ".metadata.json" in name and not name.startswith(".")]
    files.sort(key=lambda name: int("0" + re.sub(r"^v?(\d*).*", r"\1", name)))
    if len(files) == 1 or all(re.match(r"v\d+\.", name) for name in files):
        return f"{folder}/{files[-1]}"  # Without a catalog, a commit is the making of this file.
    if "version-hint.text" in names:
        with given.filesystem.open_input_stream(f"{folder}/version-hint.text") as file:
            hint = file.read().decode().strip()
        stem = re.compile(rf"v?0*{re.escape(hint)}([-.]|$)")
        if list(filter(stem.match, files)) == files[-1:]:  # An older hint may only be stale.
            return f"{folder}/{files[-1]}"
    raise InputError(
        f"{given.name} is an Iceberg table, and only its catalog knows which snapshot is current. "
        "Give the metadata file that the catalog names, or in Python the table itself. The newest "
        f"is {posixpath.join(given.name, 'metadata', files[-1])}."
    )


def _former_names(fields: Sequence[Any]) -> Iterator[tuple[bytes, list[str]]]:
    """Files that were imported have no ids, so the table lists the names of each."""
    for field in fields:
        yield str(field.field_id).encode(), field.names
        yield from _former_names(field.fields)


def _stored_as(former: Mapping[bytes, list[str]], field: Any) -> tuple[bytes, list[str]]:
    return field.metadata[FIELD_ID], former.get(field.metadata[FIELD_ID], [field.name])


def _positions(deletes: Sequence[File], path: str) -> Array:
    found = [np.empty(0, np.int64)]
    for file in deletes:
        source = file.open()
        if source.read_at(4, 0) == b"PFA1":  # Deletion vectors, from version 3.
            vectors = deletion_vectors_from_puffin_file(PuffinFile(source.read_at(file.size, 0)))
            ours = (v.to_vector() for v in vectors if v.referenced_data_file == path)
            found += [arrow.view(chunk) for vector in ours for chunk in vector.chunks]
            continue
        parquet = pq.ParquetFile(source, read_dictionary=["file_path"])
        for batch in parquet.iter_batches(columns=["file_path", "pos"], use_threads=False):
            paths = batch["file_path"]
            is_this_file = np.array([name == path for name in paths.dictionary.to_pylist()])
            found.append(arrow.view(batch["pos"])[is_this_file[arrow.view(paths.indices)]])
    return np.unique(np.concatenate(found))
