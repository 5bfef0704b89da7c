"""The files of a Delta table, from deltalake."""

import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from pyarrow import fs

from fastroc._secrets import redacted
from fastroc._stores import Stores, is_uri
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.errors import InputError
from fastroc.readers.formats.lakes.table_files import Table, TableFile, store_options
from fastroc.readers.paths.file import File

# Any other feature may change what the files mean.
_FEATURES = {"columnmapping", "deletionvectors", "timestampntz", "timestampwithouttimezone"}
_FEATURES |= {"typewidening", "v2checkpoint", "vacuumprotocolcheck", "varianttype"}
_OPTIONS = {
    "access_key": "aws_access_key_id",
    "secret_key": "aws_secret_access_key",
    "session_token": "aws_session_token",
    "region": "aws_region",
    "endpoint_override": "aws_endpoint_url",
    "anonymous": "aws_skip_signature",
}
_LONGEST_BOUND = 32  # Writers cut longer text short.


def table_files(given: Any, tested: Sequence[str]) -> list[TableFile]:
    """Return a table's files, with the bounds of the columns that are `tested`."""
    is_path = isinstance(given, File)
    delta, name = (_opened(given), given.name) if is_path else (given, redacted(given.table_uri))
    for feature in delta.protocol().reader_features or ():
        if feature.lower().removesuffix("-preview") not in _FEATURES:
            raise InputError(f"{name} uses Delta's feature {feature}. Export it as Parquet.")
    schema = pa.schema(delta.schema().to_arrow())
    is_mapped = delta.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
    table = Table(name, schema, partial(_stored_as, is_mapped))
    actions = pa.RecordBatchReader.from_stream(delta.get_add_actions(flatten=False)).read_all()
    paths = list(map(unquote, actions["path"].to_pylist())) if len(actions) else []
    keys = {
        key: _under(actions, "partition", table, key) for key in delta.metadata().partition_columns
    }
    if paths and (any(map(is_uri, paths)) or any(values is None for values in keys.values())):
        raise InputError(f"{name} is a clone, or its log lacks partitions. Export it as Parquet.")
    bounds = {key: _bounds(actions, table, key) for key in tested if key in schema.names}
    deleted = _deletion_vectors(delta, paths)
    sizes = dict(zip(paths, actions["size_bytes"].to_pylist() if paths else (), strict=True))
    filesystem, root = (given.filesystem, given.path) if is_path else _home_of(delta, sizes)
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


def _opened(given: File) -> Any:
    if not given.is_remote:
        return DeltaTable(given.path)
    found = store_options(given.filesystem)
    options = {_OPTIONS[key]: str(found[key]) for key in _OPTIONS.keys() & found}
    options |= {"aws_allow_http": "true"} if found.get("scheme") == "http" else {}
    uri = f"s3://{given.path}" if found else given.name
    return DeltaTable(uri, storage_options=options)


def _stored_as(is_mapped: bool, field: Any) -> tuple[None, list[str]]:
    name = (field.metadata or {}).get(b"delta.columnMapping.physicalName") if is_mapped else None
    return None, [name.decode().strip('"') if name else field.name]


def _under(actions: Any, part: str, table: Table, key: str) -> Any:
    """Return one column's partition values or statistics, if the log has them."""
    if part not in actions.column_names:
        return None
    struct, (_, stored_names) = (
        arrow.unwrapped(actions[part]),
        table.stored_as(table.schema.field(key)),
    )
    for name in (*stored_names, key):
        if (at := struct.type.get_field_index(name)) >= 0:
            return arrow.unviewed(struct.flatten()[at])
    return None


def _bounds(actions: Any, table: Table, key: str) -> list[tuple[Any, Any]]:
    """The log rounds floats, decimals and times, so those are left to each file's footer."""
    least, most = (_under(actions, part, table, key) for part in ("min", "max"))
    is_exact = pa.types.is_integer, pa.types.is_date, arrow.is_text
    if least is None or most is None or not any(test(least.type) for test in is_exact):
        return []
    pairs = zip(least.to_pylist(), most.to_pylist(), strict=True)
    return [(a, b if len(str(b)) < _LONGEST_BOUND else None) for a, b in pairs]


def _deletion_vectors(delta: Any, paths: list[str]) -> dict[str, Any]:
    features = [feature.lower() for feature in delta.protocol().reader_features or ()]
    if "deletionvectors" not in features:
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
