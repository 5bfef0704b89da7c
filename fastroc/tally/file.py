"""The `.tally` file: plain Parquet, one row per distinct score. docs/file-formats.md defines it.

Version 1 holds one tally, and its header describes it. Version 2 holds several, one after the
other, and lists their descriptions under "curves".
"""

import itertools
import json
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastroc._output import PathLike, replacing
from fastroc._types import Array
from fastroc.columns import arrow
from fastroc.columns.numeric import contains_nan
from fastroc.columns.order import ScoreOrder
from fastroc.errors import InputError
from fastroc.readers.file import File
from fastroc.readers.opening import reading
from fastroc.readers.parquet import TALLY_KEY, Footers
from fastroc.runtime.job import Job
from fastroc.runtime.shelf import Shelf
from fastroc.runtime.threads import parallel_map
from fastroc.tally.convert import ScoreRows, from_score_rows, to_score_rows
from fastroc.tally.merging import Run, Writer
from fastroc.tally.slab import Slab
from fastroc.tally.tally import Tally, streamed

FORMAT_VERSION = 2

_SUMS = ("rows", "weight", "weight_squared")
_CLASSES = ("positive", "negative")
_COUNTS = ("scores", "positive_rows", "negative_rows")
_GROUP_ROWS = 1 << 20
_BATCH_ROWS = 1 << 15
_PAGE_BYTES = 1 << 17  # Small, so that reading seven columns takes little memory.
_DISORDER = [f"its scores are not in {way} order" for way in ("descending", "ascending")]
_LONGEST_HEADER = 90_000_000  # PyArrow refuses to read metadata of 100 MB.


class Saved(NamedTuple):
    """A file's tallies, a description of each, what it says of them all, and its shards' ids."""

    tallies: list[Tally]
    curves: list[dict[str, Any]]
    header: dict[str, Any]
    shards: list[str]


class _Layout:
    """The columns of a file whose tallies have these types."""

    def __init__(self, types: Sequence[tuple[ScoreOrder, bool]], *, numbered: bool) -> None:
        dtypes = dict.fromkeys(order.dtype for order, _ in types)
        self.numbered, self.weighted = numbered, any(weighted for _, weighted in types)
        self.scores = {t: "score" if len(dtypes) == 1 else f"score_{t.name}" for t in dtypes}
        self.sums = [[f"{c}_{name}" for c in _CLASSES] for name in _SUMS[: 1 + 2 * self.weighted]]
        fields = [pa.field("curve", pa.int32(), False)] if numbered else []
        fields += [
            pa.field(n, pa.from_numpy_dtype(t), len(dtypes) > 1) for t, n in self.scores.items()
        ]
        for k, names in enumerate(self.sums):
            fields += [pa.field(name, pa.float64() if k else pa.int64(), False) for name in names]
        self.schema = pa.schema(fields)

    def table(self, curve: int, rows: ScoreRows) -> Any:
        count = len(rows.scores)
        columns = [arrow.from_numpy(np.full(count, curve, np.int32))] if self.numbered else []
        for dtype in self.scores:
            own = dtype == rows.scores.dtype
            other = pa.nulls(0 if own else count, pa.from_numpy_dtype(dtype))
            columns.append(arrow.from_numpy(rows.scores) if own else other)
        columns += [arrow.from_numpy(sums[:, k]) for sums in rows.sums for k in (0, 1)]
        return pa.Table.from_arrays(columns, schema=self.schema)

    def rows(self, batch: Any, order: ScoreOrder, weighted: bool) -> ScoreRows:
        def column(name: str) -> Array:
            _require(not batch[name].null_count, "it has nulls")
            return arrow.view(batch[name])

        scores = column(self.scores[order.dtype])
        sums = [np.stack(list(map(column, pair)), axis=1) for pair in self.sums[: 1 + 2 * weighted]]
        _require(not contains_nan(scores), "a score is NaN")
        falling = scores[::-1] if order.lower else scores
        _require((falling[1:] < falling[:-1]).all(), _DISORDER[order.lower])
        _require(all(((s >= 0) & (s < np.inf)).all() for s in sums), "a sum is out of range")
        _require(not weighted or ((sums[0] > 0) == (sums[1] > 0)).all(), "a weight has no rows")
        return ScoreRows(scores, sums, order)


def save(saved: Saved, path: PathLike) -> None:
    """Write tallies, a slab at a time. One with no header takes version 1."""
    values = {k: t.values for k, t in enumerate(saved.tallies) if t.values is not None}
    saved = saved._replace(
        tallies=[*saved.tallies, *values.values()],
        curves=[*saved.curves, *({"values_of": k} for k in values)],
    )
    layout = _Layout([(t.order, t.weighted) for t in saved.tallies], numbered=bool(saved.header))
    counts = np.zeros((len(saved.tallies), len(_COUNTS)), np.int64)

    def spelt(slab: Slab, tally: Tally, _: int) -> ScoreRows:
        return to_score_rows(slab, tally.order, weighted=layout.weighted)

    with (
        replacing(path) as file,
        pq.ParquetWriter(
            file,
            layout.schema,
            compression="zstd",
            data_page_size=_PAGE_BYTES,
            use_dictionary=["curve", *layout.sums[0]],
            write_statistics=["curve", *layout.scores.values()],
            write_page_checksum=True,
            store_schema=False,
        ) as writer,
    ):
        tables, held = [], 0
        for curve, rows in streamed(saved.tallies, spelt):
            counts[curve] += _counts(rows)
            tables.append(layout.table(curve, rows))
            held += len(rows.scores)
            if held >= _BATCH_ROWS:  # A row group for each small slice would swell the footer.
                writer.write_table(pa.concat_tables(tables), row_group_size=_GROUP_ROWS)
                tables, held = [], 0
        if tables:
            writer.write_table(pa.concat_tables(tables))
        curves = [
            own
            | {"score_type": tally.order.dtype.name, "weighted": tally.weighted}
            | ({"lower": True} if tally.order.lower else {})
            | dict(zip(_COUNTS, found, strict=True))
            for own, tally, found in zip(saved.curves, saved.tallies, counts.tolist(), strict=True)
        ]
        header = {"format": 2, **saved.header, "curves": curves}
        header = header if saved.header else {"format": 1, **curves[0]}
        header = json.loads(json.dumps(header | {"shards": saved.shards}, default=str))
        if len(text := json.dumps(header | {"crc32": _crc(header)})) > _LONGEST_HEADER:
            raise InputError(
                f"Cannot write {path}: describing its {len(curves):,} curves takes over "
                f"{_LONGEST_HEADER // 10**6} MB. Save fewer models at a time, or pickle the result."
            )
        writer.add_key_value_metadata({TALLY_KEY: text})


def load(file: File, job: Job, shelf: Shelf | None = None) -> Saved:
    """Read and verify a file. Its slabs go on `shelf`, so it may be larger than memory."""
    footers, writer = Footers(), Writer(job, shelf or job.shelf)

    def opened() -> Any:
        return footers.open(file, file.open(), pre_buffer=file.is_remote)

    def read_group(group: int) -> list[tuple[int, Run, list[int]]]:
        found, step = [], min(job.sizes.slab_rows, _BATCH_ROWS)
        for batch in opened().iter_batches(step, row_groups=[group], use_threads=False):
            for curve, own in _by_curve(batch, len(types)) if layout.numbered else [(0, batch)]:
                rows = layout.rows(own, *types[curve])
                found.append((curve, from_score_rows(rows, writer), _counts(rows)))
        pa.default_memory_pool().release_unused()
        return found

    with reading(file):
        parquet = opened()
        header = _header(parquet.metadata.metadata or {}, file.name)
        curves = [header] if header["format"] == 1 else header.pop("curves")
        orders = [ScoreOrder(np.dtype(c["score_type"]), bool(c.get("lower"))) for c in curves]
        types = [(order, curve["weighted"]) for order, curve in zip(orders, curves, strict=True)]
        layout = _Layout(types, numbered=header["format"] > 1)
        _require(parquet.schema_arrow.equals(layout.schema), "its columns differ")
        runs: list[Run] = [[] for _ in curves]
        counts = np.zeros((len(curves), len(_COUNTS)), object)
        for found in parallel_map(read_group, range(parquet.num_row_groups), job.threads):
            for curve, run, more in found:
                runs[curve] += run
                counts[curve] += more
        ordered = all(a.last < b.first for run in runs for a, b in itertools.pairwise(run))
        _require(ordered, _DISORDER[any(order.lower for order in orders)])
        promised = [[curve[key] for key in _COUNTS] for curve in curves]
        _require(
            counts.tolist() == promised, "its rows do not add up to the counts in its metadata"
        )
        file.check_unchanged()
    tallies = [Tally(run, *types[k], job) for k, run in enumerate(runs)]
    while "values_of" in curves[-1]:
        tallies[curves.pop()["values_of"]].values = tallies.pop()
    return Saved(tallies, curves, header if layout.numbered else {}, header.get("shards", []))


def is_tally(file: File) -> bool:
    """Say whether a file is a saved tally, by its name or else by its metadata."""
    if file.path.endswith(".tally") or not file.stamp or file.lake:
        return file.path.endswith(".tally")
    try:
        return TALLY_KEY in (pq.read_metadata(file.open()).metadata or {})
    except (OSError, pa.ArrowException):
        return False


def _counts(rows: ScoreRows) -> list[int]:
    return [len(rows.scores), *rows.sums[0].sum(axis=0).tolist()]


def _by_curve(batch: Any, count: int) -> Iterator[tuple[int, Any]]:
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
