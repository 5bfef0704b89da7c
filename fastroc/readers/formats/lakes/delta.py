"""The files of a Delta table, from deltalake."""

import contextlib
import json
import posixpath
import shutil
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from pyarrow import fs

from fastroc._private_folder import PrivateFolder
from fastroc._secrets import redacted
from fastroc._stores import Stores, is_uri, side_by_side
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.errors import InputError
from fastroc.readers.formats.lakes.table_files import Table, TableFile
from fastroc.readers.paths.file import File

# Any other feature may change what the files mean.
_FEATURES = {"columnmapping", "deletionvectors", "timestampntz", "timestampwithouttimezone"}
_FEATURES |= {"typewidening", "v2checkpoint", "vacuumprotocolcheck", "varianttype"}
_LONGEST_BOUND = 32  # Writers cut longer text short.


def table_files(given: Any, tested: Sequence[str]) -> list[TableFile]:
    """Return a table's files, with the bounds of the columns that are `tested`."""
    if not isinstance(given, File):
        return _files_of(given, None, tested)
    if not given.is_remote:
        return _files_of(DeltaTable(given.path), given, tested)
    with contextlib.closing(PrivateFolder()) as folder:
        return _files_of(_from_copied_log(given, folder.path), given, tested)


def _files_of(delta: Any, home: File | None, tested: Sequence[str]) -> list[TableFile]:
    name = redacted(delta.table_uri) if home is None else home.name
    for feature in delta.protocol().reader_features or ():
        if feature.lower().removesuffix("-preview") not in _FEATURES:
            raise InputError(f"{name} uses Delta's feature {feature}. Export it as Parquet.")
    schema = pa.schema(delta.schema().to_arrow())
    mapping = delta.metadata().configuration.get("delta.columnMapping.mode", "none")
    table = Table(name, schema, partial(_stored_as, mapping.lower()))
    actions = pa.RecordBatchReader.from_stream(delta.get_add_actions(flatten=False)).read_all()
    paths = list(map(unquote, actions["path"].to_pylist())) if len(actions) else []
    keys = {key: _under(actions, "partition", key) for key in delta.metadata().partition_columns}
    if paths and (any(map(is_uri, paths)) or any(values is None for values in keys.values())):
        raise InputError(f"{name} is a clone, or its log lacks partitions. Export it as Parquet.")
    bounds = {key: _bounds(actions, table, key) for key in tested if key in schema.names}
    deleted = _deletion_vectors(delta, paths)
    sizes = dict(zip(paths, actions["size_bytes"].to_pylist() if paths else (), strict=True))
    filesystem, root = _home_of(delta, sizes) if home is None else (home.filesystem, home.path)
    return [
        TableFile(
            filesystem,
            f"{root}/{path}" if root else path,
            f"{name.rstrip('/')}/{path}",
            (sizes[path], None),
            table=table,
            values={
                key: values.take(arrow.from_numpy(np.array([k]))) for key, values in keys.items()
            },
            bounds={key: ends[k] for key, ends in bounds.items() if ends and None not in ends[k]},
            deleted=deleted.get(path),
        )
        for k, path in sorted(enumerate(paths), key=lambda pair: pair[1])
    ]


def _home_of(delta: Any, sizes: dict[str, int]) -> tuple[Any, str]:
    """Return the filesystem and folder of a table that the user opened, with its credentials."""
    if not is_uri(delta.table_uri) or delta.table_uri.startswith("file:"):
        filesystem, root = Stores().locate(delta.table_uri)
        return filesystem, root.rstrip("/")
    from deltalake.fs import DeltaStorageHandler

    # Unless it knows the sizes, it asks for each while holding the GIL.
    options = getattr(delta, "_storage_options", None)
    return fs.PyFileSystem(DeltaStorageHandler(delta.table_uri, options, sizes)), ""


def _from_copied_log(given: File, folder: str) -> Any:
    """deltalake has clients of its own, which know nothing of ours. So it reads a local copy."""
    filesystem = given.filesystem

    def files_in(path: str) -> list[str]:
        found = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
        return [info.path for info in found if info.is_file]

    def copy(path: str) -> None:
        target = Path(folder, posixpath.relpath(path, given.path))
        if not target.resolve().is_relative_to(Path(folder).resolve()):
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with filesystem.open_input_stream(path, None) as source, target.open("wb") as file:
            shutil.copyfileobj(source, file)

    log, first = files_in(f"{given.path}/_delta_log"), 0
    if (pointer := f"{given.path}/_delta_log/_last_checkpoint") in log:
        first = json.loads(filesystem.open_input_stream(pointer).read())["version"]
    versions = {path: posixpath.basename(path).partition(".")[0] for path in log}
    needed = [path for path, v in versions.items() if not v.isdigit() or int(v) >= first]
    list(side_by_side(copy, [path for path in needed if path != pointer], remote=True))
    delta = DeltaTable(folder)
    if _has_deletion_vectors(delta):
        vectors = [path for path in files_in(given.path) if "/deletion_vector_" in path]
        list(side_by_side(copy, vectors, remote=True))
    return delta


def _stored_as(mapping: str, field: Any) -> tuple[bytes | None, list[str]]:
    metadata = (field.metadata or {}) if mapping != "none" else {}
    name = metadata.get(b"delta.columnMapping.physicalName")
    number = metadata.get(b"delta.columnMapping.id") if mapping == "id" else None
    return number, [name.decode().strip('"') if name else field.name]


def _under(actions: Any, part: str, name: str) -> Any:
    """Return one column's partition values or statistics, if the log has them.

    deltalake gives the first under the column's name, and the others under its physical name.
    """
    if part not in actions.column_names:
        return None
    struct = arrow.unwrapped(actions[part])
    at = struct.type.get_field_index(name)
    return None if at < 0 else arrow.unviewed(struct.flatten()[at])


def _bounds(actions: Any, table: Table, key: str) -> list[tuple[Any, Any]]:
    """The log rounds floats, decimals and times, so those are left to each file's footer."""
    _, (physical,) = table.stored_as(table.schema.field(key))
    if physical != key and physical in table.schema.names:  # Which of the two would it be?
        return []
    least, most = (_under(actions, part, physical) for part in ("min", "max"))
    is_exact = pa.types.is_integer, pa.types.is_date, arrow.is_text
    if least is None or most is None or not any(test(least.type) for test in is_exact):
        return []
    pairs = zip(least.to_pylist(), most.to_pylist(), strict=True)
    return [(a, b if len(str(b)) < _LONGEST_BOUND else None) for a, b in pairs]


def _has_deletion_vectors(delta: Any) -> bool:
    return "deletionvectors" in map(str.lower, delta.protocol().reader_features or ())


def _deletion_vectors(delta: Any, paths: list[str]) -> dict[str, Any]:
    if not _has_deletion_vectors(delta):
        return {}
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(path.rpartition("/")[2], []).append(path)
    found = {}
    for batch in pa.RecordBatchReader.from_stream(delta.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            name = unquote(uri.rpartition("/")[2])
            path = max(
                (known for known in by_name[name] if unquote(uri).endswith(f"/{known}")), key=len
            )
            bits = np.packbits(~arrow.view(kept.values))
            found[path] = partial(_positions, zlib.compress(bits.tobytes(), 1))
    return found


def _positions(packed: bytes) -> Array:
    return np.flatnonzero(np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8)))
