"""The `.tally` file: plain Parquet, with one row per distinct score of each curve."""

import itertools
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastroc._output import PathLike, replacing
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.numeric import contains_nan
from fastroc.columns.order import ScoreOrder
from fastroc.errors import InputError
from fastroc.readers.formats.opening import reading
from fastroc.readers.formats.parquet import TALLY_KEY, Footers
from fastroc.readers.paths.file import File
from fastroc.runtime.job import Job
from fastroc.runtime.shelf import Shelf
from fastroc.runtime.threads import parallel_map
from fastroc.storage import migrations
from fastroc.storage.records import Record, SavedCurve
from fastroc.storage.shards import Shards
from fastroc.tally.convert import ScoreRows, from_score_rows, to_score_rows
from fastroc.tally.merging import Run, Writer
from fastroc.tally.slab import Slab
from fastroc.tally.tally import Tally, streamed

_ROWS = ("positive_rows", "negative_rows")
_WEIGHTS = ("positive_weight", "negative_weight")
_SQUARES = ("positive_weight_squared", "negative_weight_squared")
_COUNTS = ("scores", *_ROWS)
_GROUP_ROWS = 1 << 20
_BATCH_ROWS = 1 << 15
_PAGE_BYTES = 1 << 17  # Small, so that reading seven columns takes little memory.
_LONGEST_HEADER = 90_000_000  # PyArrow refuses to read metadata of 100 MB.


class _Layout:
    """The columns of a file whose tallies have these score types, and these weightings."""

    def __init__(self, orders: Sequence[ScoreOrder], weighted: Sequence[bool]) -> None:
        dtypes = dict.fromkeys(order.dtype for order in orders)
        is_mixed = len(dtypes) > 1  # Each type then has a column, which is null for the others.
        self.scores = {dtype: f"score_{dtype.name}" if is_mixed else "score" for dtype in dtypes}
        self.weighted = any(weighted)
        self.fields = [
            pa.field(name, pa.from_numpy_dtype(dtype), nullable=is_mixed)
            for dtype, name in self.scores.items()
        ]
        self.fields += [pa.field(name, pa.int64(), nullable=False) for name in _ROWS]
        if self.weighted:
            self.fields += [pa.field(n, pa.float64(), nullable=False) for n in _WEIGHTS + _SQUARES]
        self.schema = pa.schema([pa.field("curve", pa.int32(), nullable=False), *self.fields])

    def table(self, curve: int, rows: ScoreRows) -> Any:
        count = len(rows.scores)
        columns = [arrow.from_numpy(np.full(count, curve, np.int32))]
        for dtype in self.scores:
            if dtype == rows.scores.dtype:
                columns.append(arrow.from_numpy(rows.scores))
            else:
                columns.append(pa.nulls(count, pa.from_numpy_dtype(dtype)))
        columns += [arrow.from_numpy(sums[:, k]) for sums in rows.sums for k in (0, 1)]
        return pa.Table.from_arrays(columns, schema=self.schema)

    def rows(self, batch: Any, order: ScoreOrder, weighted: bool) -> ScoreRows:
        def column(name: str) -> Array:
            _require(not batch[name].null_count, "it has nulls")
            return arrow.view(batch[name])

        scores = column(self.scores[order.dtype])
        pairs = [_ROWS, _WEIGHTS, _SQUARES] if weighted else [_ROWS]
        sums = [np.stack(list(map(column, pair)), axis=1) for pair in pairs]
        _require(not contains_nan(scores), "a score is NaN")
        falling = scores[::-1] if order.lower else scores
        _require((falling[1:] < falling[:-1]).all(), _disorder(order))
        _require(all(((s >= 0) & (s < np.inf)).all() for s in sums), "a sum is out of range")
        _require(not weighted or ((sums[0] > 0) == (sums[1] > 0)).all(), "a weight has no rows")
        return ScoreRows(scores, sums, order)


def save(record: Record, path: PathLike) -> None:
    """Write a record, a slab at a time."""
    shards = frozenset().union(*(c.lineage.shards for c in record.curves if not c.slice))
    tallies = [curve.tally for curve in record.curves]
    entries = [curve.description(record.kind, shards) for curve in record.curves]
    for number, curve in enumerate(record.curves):
        if curve.tally.values is not None:
            tallies.append(curve.tally.values)
            entries.append({"values_of": number})
    layout = _Layout([tally.order for tally in tallies], [tally.weighted for tally in tallies])
    with (
        replacing(path) as file,
        pq.ParquetWriter(
            file,
            layout.schema,
            compression="zstd",
            data_page_size=_PAGE_BYTES,
            use_dictionary=["curve", *_ROWS],
            write_statistics=["curve", *layout.scores.values()],
            write_page_checksum=True,
            store_schema=False,
        ) as writer,
    ):
        counts = _write_rows(writer, layout, tallies)
        for entry, tally, written in zip(entries, tallies, counts.tolist(), strict=True):
            entry.update(score_type=tally.order.dtype.name, weighted=tally.weighted)
            if tally.order.lower:
                entry["lower"] = True
            entry.update(zip(_COUNTS, written, strict=True))
        writer.add_key_value_metadata({TALLY_KEY: _header_text(record, entries, shards, path)})


def _write_rows(writer: Any, layout: _Layout, tallies: list[Tally]) -> Array:
    """Return the `_COUNTS` of what was written for each tally."""

    def spelt_out(slab: Slab, tally: Tally, _: int) -> ScoreRows:
        return to_score_rows(slab, tally.order, weighted=layout.weighted)

    counts = np.zeros((len(tallies), len(_COUNTS)), np.int64)
    tables = []
    held = 0
    for curve, rows in streamed(tallies, spelt_out):
        counts[curve] += _counts(rows)
        tables.append(layout.table(curve, rows))
        held += len(rows.scores)
        if held >= _BATCH_ROWS:  # A row group for each small slice would swell the footer.
            writer.write_table(pa.concat_tables(tables), row_group_size=_GROUP_ROWS)
            tables, held = [], 0
    if tables:
        writer.write_table(pa.concat_tables(tables))
    return counts


def _header_text(
    record: Record, entries: list[dict[str, Any]], shards: Shards, path: PathLike
) -> str:
    header = {"format": migrations.TALLY_FORMAT, "kind": record.kind, **record.details}
    header |= {"curves": entries, "shards": sorted(shards)}
    text = json.dumps(header | {"crc32": _crc(header)})
    if len(text) > _LONGEST_HEADER:
        raise InputError(
            f"Cannot write {path}: describing its {len(entries):,} curves takes over "
            f"{_LONGEST_HEADER // 10**6} MB. Save fewer models at a time, or pickle the result."
        )
    return text


def load(file: File, job: Job, shelf: Shelf | None = None) -> Record:
    """Read and verify a file. Its slabs go on `shelf`, so it may be larger than memory."""
    footers = Footers()

    def opened() -> Any:
        return footers.open(file, file.open(), pre_buffer=file.is_remote)

    with reading(file):
        header = _header(opened().metadata.metadata or {}, file.name)
        entries = header.pop("curves")
        tallies = _read_tallies(opened, entries, Writer(job, shelf or job.shelf))
        file.check_unchanged()
        while "values_of" in entries[-1]:  # Tallies of values come after all the curves.
            entry, values = entries.pop(), tallies.pop()
            tallies[entry["values_of"]].values = values
        shards = migrations.shards_of(header, entries, file.address)
        pairs = zip(entries, tallies, strict=True)
        curves = [SavedCurve.described_by(entry, tally, shards) for entry, tally in pairs]
        return Record(header["kind"], curves, header)


def _read_tallies(
    opened: Callable[[], Any], entries: list[dict[str, Any]], writer: Writer
) -> list[Tally]:
    orders = [ScoreOrder(np.dtype(e["score_type"]), bool(e.get("lower"))) for e in entries]
    weighted = [entry["weighted"] for entry in entries]
    job = writer.job
    layout, parquet = _Layout(orders, weighted), opened()
    fields = [field for field in parquet.schema_arrow if field != layout.schema.field("curve")]
    _require(fields == layout.fields, "its columns differ")

    def read_group(group: int) -> list[tuple[int, Run, list[int]]]:
        found, step = [], min(job.sizes.slab_rows, _BATCH_ROWS)
        for batch in opened().iter_batches(step, row_groups=[group], use_threads=False):
            for curve, part in _by_curve(batch, len(entries)):
                rows = layout.rows(part, orders[curve], weighted[curve])
                found.append((curve, from_score_rows(rows, writer), _counts(rows)))
        pa.default_memory_pool().release_unused()
        return found

    runs: list[Run] = [[] for _ in entries]
    counts = np.zeros((len(entries), len(_COUNTS)), object)
    for found in parallel_map(read_group, range(parquet.num_row_groups), job.threads):
        for curve, run, more in found:
            runs[curve] += run
            counts[curve] += more
    for run, order in zip(runs, orders, strict=True):
        _require(all(a.last < b.first for a, b in itertools.pairwise(run)), _disorder(order))
    promised = [[entry[key] for key in _COUNTS] for entry in entries]
    _require(counts.tolist() == promised, "its rows do not add up to the counts in its metadata")
    return [Tally(*parts, job) for parts in zip(runs, orders, weighted, strict=True)]


def is_tally(file: File) -> bool:
    """Say whether a file is a saved tally, by its name or else by its metadata."""
    if file.path.endswith(".tally"):
        return True
    if not file.stamp or file.lake:
        return False
    try:
        return TALLY_KEY in (pq.read_metadata(file.open()).metadata or {})
    except (OSError, pa.ArrowException):
        return False


def _counts(rows: ScoreRows) -> list[int]:
    return [len(rows.scores), *rows.sums[0].sum(axis=0).tolist()]


def _by_curve(batch: Any, count: int) -> Iterator[tuple[int, Any]]:
    if "curve" not in batch.schema.names:  # All the rows of such a file are one curve's.
        yield 0, batch
        return
    numbers = arrow.view(batch["curve"])
    _require(((numbers >= 0) & (numbers < count)).all(), "a row belongs to no curve")
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    for lo, hi in itertools.pairwise([*starts, len(numbers)]):
        yield int(numbers[lo]), batch.slice(lo, hi - lo)


def _header(metadata: dict[bytes, bytes], name: str) -> dict[str, Any]:
    if TALLY_KEY not in metadata:
        raise InputError(
            f"{name} is not a saved tally: it has no fastroc metadata. Score a table of rows with "
            "curve (fastroc eval --label --score), and save that."
        )
    header: dict[str, Any] = json.loads(metadata[TALLY_KEY])
    _require(isinstance(header, dict) and type(header.get("format")) is int, "it has no version")
    migrations.refuse_newer(name, header["format"], migrations.TALLY_FORMAT)
    _require(header.pop("crc32", None) == _crc(header), "its metadata fails its checksum")
    return migrations.tally_header(header)


def _disorder(order: ScoreOrder) -> str:
    return f"its scores are not in {'ascending' if order.lower else 'descending'} order"


def _crc(header: dict[str, Any]) -> int:
    """Parquet's own checksums cover pages, not the footer."""
    return zlib.crc32(json.dumps(header, sort_keys=True, separators=(",", ":")).encode())


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise pa.ArrowInvalid(otherwise)
