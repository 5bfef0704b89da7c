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
from pyiceberg.io.pyarrow import PyArrowFileIO, schema_to_pyarrow
from pyiceberg.table import StaticTable

from fastroc._secrets import redacted
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.errors import InputError
from fastroc.readers.formats.lakes.table_files import FIELD_ID, Table, TableFile, store_options
from fastroc.readers.paths.file import File

_OPTIONS = {
    "access_key": "s3.access-key-id",
    "secret_key": "s3.secret-access-key",
    "session_token": "s3.session-token",
    "region": "s3.region",
    "endpoint_override": "s3.endpoint",
    "anonymous": "s3.anonymous",
}
_BOUNDED = {"int", "long", "float", "double", "string", "date", "timestamp", "timestamptz"}


def table_files(given: Any, tested: Sequence[str]) -> list[TableFile]:
    """Return a table's files, with the bounds of the columns that are `tested`."""
    iceberg = _opened(given) if isinstance(given, File) else given
    name = given.name if isinstance(given, File) else redacted(iceberg.location())
    columns = iceberg.schema().fields
    io = PyArrowFileIO(dict(iceberg.io.properties))
    former = dict(_former_names(getattr(iceberg.name_mapping(), "root", ())))
    defaulted = frozenset(c.name for c in columns if c.initial_default is not None)
    schema = schema_to_pyarrow(iceberg.schema(), include_field_ids=True)
    table = Table(name, schema, partial(_stored_as, former), defaulted)

    def located(entry: Any) -> dict[str, Any]:
        if entry.file_format.name != "PARQUET" or entry.content.name == "EQUALITY_DELETES":
            kind = "equality deletes" if entry.equality_ids else f"{entry.file_format.name} files"
            raise InputError(
                f"{name} has {kind}, which fastroc does not read. Compact it (rewrite_data_files), "
                "or export it as Parquet."
            )
        scheme, host, path = io.parse_location(entry.file_path)
        where = {"filesystem": io.fs_by_scheme(scheme, host), "path": path}
        return where | {
            "name": redacted(entry.file_path),
            "stamp": (entry.file_size_in_bytes, None),
        }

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
    specs = iceberg.specs()
    bounded = [c for c in columns if c.name in tested and str(c.field_type) in _BOUNDED]
    for task in iceberg.scan().plan_files():
        entry = task.file
        deletes = [File(**located(delete)) for delete in task.delete_files]
        values = {
            column.name: value(column, entry.partition[k])
            for k, part in enumerate(specs[entry.spec_id].fields)
            if str(part.transform) == "identity" and (column := by_id.get(part.source_id))
        }
        bounds = {column.name: ends for column in bounded if (ends := bounds_of(column, entry))}
        deleted = partial(_positions, deletes, entry.file_path) if deletes else None
        files.append(
            TableFile(**located(entry), table=table, values=values, bounds=bounds, deleted=deleted)
        )
    return sorted(files, key=lambda file: file.path)


def _opened(given: File) -> Any:
    found = store_options(given.filesystem)
    path = given.path if "metadata.json" in given.path[-17:] else _current_metadata(given)
    if given.is_remote:
        path = f"{'s3' if found else given.name.partition('://')[0]}://{path}"
    options = {_OPTIONS[key]: str(found[key]) for key in _OPTIONS.keys() & found}
    options["py-io-impl"] = "pyiceberg.io.pyarrow.PyArrowFileIO"
    return StaticTable.from_metadata(path, options)


def _current_metadata(given: File) -> str:
    """With a catalog, the newest file may be from a commit that failed, or from another branch."""
    folder = f"{given.path}/metadata"
    names = [info.base_name for info in given.filesystem.get_file_info(fs.FileSelector(folder))]
    files = [name for name in names if ".metadata.json" in name and not name.startswith(".")]
    files.sort(key=lambda name: int("0" + re.sub(r"^v?(\d*).*", r"\1", name)))
    if len(files) == 1 or all(re.match(r"v\d+\.", name) for name in files):
        return f"{folder}/{files[-1]}"  # Without a catalog, a commit is the making of this file.
    if "version-hint.text" in names:
        hint = (
            given.filesystem.open_input_stream(f"{folder}/version-hint.text")
            .read()
            .decode()
            .strip()
        )
        stem = re.compile(rf"v?0*{re.escape(hint)}([-.]|$)")
        if len(hinted := list(filter(stem.match, files))) == 1:
            return f"{folder}/{hinted[0]}"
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
        parquet = pq.ParquetFile(file.open(), read_dictionary=["file_path"])
        for batch in parquet.iter_batches(columns=["file_path", "pos"], use_threads=False):
            paths = batch["file_path"]
            is_this_file = np.array([name == path for name in paths.dictionary.to_pylist()])
            found.append(arrow.view(batch["pos"])[is_this_file[arrow.view(paths.indices)]])
    return np.unique(np.concatenate(found))
