"""The `.tally` file: plain Parquet, one row per distinct score. docs/file-formats.md defines it."""

import itertools
import json
import os
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastroc._output import PathLike, replacing
from fastroc.columns import arrow
from fastroc.columns.numeric import contains_nan
from fastroc.errors import InputError
from fastroc.readers.files import reading
from fastroc.readers.listing import File
from fastroc.readers.parquet import TALLY_KEY, Footers
from fastroc.runtime.job import Job
from fastroc.runtime.shelf import Shelf
from fastroc.runtime.threads import parallel_map
from fastroc.tally.convert import ScoreRows, from_score_rows, to_score_rows
from fastroc.tally.merging import Run, Writer
from fastroc.tally.tally import Description, Tally

FORMAT_VERSION = 1

_SUMS = ("rows", "weight", "weight_squared")
_CLASSES = ("positive", "negative")
_GROUP_ROWS = 1 << 20
_BATCH_ROWS = 1 << 15
_PAGE_BYTES = 1 << 17  # Small, so that reading seven columns takes little memory.


def save(tally: Tally, description: Description, path: PathLike) -> None:
    """Write a tally, one slab at a time."""
    schema = _schema(tally.dtype, weighted=tally.weighted)
    class_rows = [0, 0]

    def spelt(slab: Any, _: int) -> ScoreRows:
        return to_score_rows(slab, tally.dtype, weighted=tally.weighted)

    with (
        replacing(path) as file,
        pq.ParquetWriter(
            file,
            schema,
            compression="zstd",
            data_page_size=_PAGE_BYTES,
            use_dictionary=[f"{name}_rows" for name in _CLASSES],
            write_statistics=["score"],
            write_page_checksum=True,
            store_schema=False,
        ) as writer,
    ):
        for scores, sums in tally.stream(spelt):
            columns = [scores, *(column[:, k] for column in sums for k in (0, 1))]
            table = pa.Table.from_arrays(list(map(arrow.from_numpy, columns)), schema=schema)
            writer.write_table(table, row_group_size=_GROUP_ROWS)
            class_rows = [total + int(sums[0][:, k].sum()) for k, total in enumerate(class_rows)]
        header = {"format": FORMAT_VERSION, **description._asdict(), "score_type": tally.dtype.name}
        header |= dict(zip(("positive_rows", "negative_rows"), class_rows, strict=True))
        header |= {"scores": tally.offsets[-1], "weighted": tally.weighted}
        header = json.loads(json.dumps(header, default=str))
        writer.add_key_value_metadata({TALLY_KEY: json.dumps(header | {"crc32": _crc(header)})})


def load(file: File, job: Job, shelf: Shelf) -> tuple[Tally, Description]:
    """Read and verify a tally. Its slabs go on `shelf`, so it may be larger than memory."""
    footers, writer = Footers(), Writer(job, shelf)

    def opened() -> Any:
        return footers.open(file, file.filesystem.open_input_file(file.path))

    def read_group(group: int) -> tuple[Run, Any]:
        run, rows = [], np.zeros(3, object)
        step = min(job.sizes.slab_rows, _BATCH_ROWS)
        for batch in opened().iter_batches(step, row_groups=[group], use_threads=False):
            scores, *columns = map(arrow.view, batch.columns)
            sums = [np.stack(columns[k : k + 2], axis=1) for k in range(0, len(columns), 2)]
            _require(not any(column.null_count for column in batch.columns), "it has nulls")
            _require(not contains_nan(scores), "a score is NaN")
            _require((scores[1:] < scores[:-1]).all(), "its scores are not in descending order")
            _require(all(((s >= 0) & (s < np.inf)).all() for s in sums), "a sum is out of range")
            _require(not weighted or ((sums[0] > 0) == (sums[1] > 0)).all(), "a weight has no rows")
            run += from_score_rows(ScoreRows(scores, sums), writer)
            rows += [len(scores), *sums[0].sum(axis=0).tolist()]
        pa.default_memory_pool().release_unused()
        return run, rows

    with reading(file):
        parquet = opened()
        header = _header(parquet.metadata.metadata or {}, file.name)
        dtype, weighted = np.dtype(header["score_type"]), header["weighted"]
        _require(
            parquet.schema_arrow.equals(_schema(dtype, weighted=weighted)), "its columns differ"
        )
        groups = parallel_map(read_group, range(parquet.num_row_groups), job.threads)
        slabs = [slab for run, _ in groups for slab in run]
        ordered = all(a.last < b.first for a, b in itertools.pairwise(slabs))
        _require(ordered, "its scores are not in descending order")
        found = sum((rows for _, rows in groups), np.zeros(3, object)).tolist()
        promised = [header[key] for key in ("scores", "positive_rows", "negative_rows")]
        _require(found == promised, "its rows do not add up to the counts in its metadata")
        file.check_unchanged()
        description = Description(
            header["name"], header["positive"], header["rows"], header["dropped"]
        )
    return Tally(slabs, dtype, weighted, job), description


def is_tally(path: str) -> bool:
    """Say whether a local path is a saved tally, by its name or else by its metadata."""
    if path.endswith(".tally") or not os.path.isfile(path):
        return path.endswith(".tally")
    try:
        return TALLY_KEY in (pq.read_metadata(path).metadata or {})
    except (OSError, pa.ArrowException):
        return False


def _schema(dtype: np.dtype[Any], *, weighted: bool) -> Any:
    fields = [("score", pa.from_numpy_dtype(dtype))]
    for name in _SUMS if weighted else _SUMS[:1]:
        type_ = pa.int64() if name == "rows" else pa.float64()
        fields += [(f"{label}_{name}", type_) for label in _CLASSES]
    return pa.schema([pa.field(*field, nullable=False) for field in fields])


def _header(metadata: dict[bytes, bytes], name: str) -> dict[str, Any]:
    if TALLY_KEY not in metadata:
        raise InputError(
            f"{name} is not a saved tally: it has no fastroc metadata. Score a table of rows with "
            "curve (fastroc eval --label --score), and save that."
        )
    header: dict[str, Any] = json.loads(metadata[TALLY_KEY])
    _require(isinstance(header, dict) and type(header.get("format")) is int, "it has no version")
    if header["format"] > FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {header['format']}, which is newer than the version "
            f"{FORMAT_VERSION} that this fastroc reads. Upgrade fastroc."
        )
    _require(header.pop("crc32", None) == _crc(header), "its metadata fails its checksum")
    return header


def _crc(header: dict[str, Any]) -> int:
    """Parquet's own checksums cover pages, not the footer."""
    return zlib.crc32(json.dumps(header, sort_keys=True, separators=(",", ":")).encode())


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise pa.ArrowInvalid(otherwise)
