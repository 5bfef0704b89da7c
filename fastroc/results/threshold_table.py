"""Write every threshold of some curves to Parquet or CSV."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastroc._output import PathLike, replacing, table_format
from fastroc._text import inert_cell
from fastroc._types import Array
from fastroc.errors import InputError
from fastroc.results.table import arrow_column
from fastroc.tally.slab import Points, Slab
from fastroc.tally.tally import Tally, streamed

CURVE_COLUMNS = ("threshold", "tp", "fp", "fn", "tn", "tpr", "fpr", "precision")
_ROW_BYTES = 8 * len(CURVE_COLUMNS)


def write_curves(path: PathLike, tallies: Sequence[Tally], keys: Mapping[str, list[Any]]) -> None:
    """Stream every threshold of some curves. `keys` has leading columns, with a value per curve."""
    as_csv = table_format(path) == "csv"
    score_type = np.result_type(*(tally.order.dtype for tally in tallies))
    if score_type.kind == "f" and any(
        t.order.dtype.kind != "f" and t.order.dtype.itemsize == 8 for t in tallies
    ):
        raise InputError(
            f"One column of {path} cannot hold both 64-bit integer and float thresholds exactly. "
            "Write each model's curve to a file of its own."
        )
    if as_csv:
        # The shortest text of a float32 is another number when it is read back as a float64.
        score_type = np.dtype({"f": "f8", "b": "u1"}.get(score_type.kind, score_type.str))
        keys = {inert_cell(name): list(map(_inert, values)) for name, values in keys.items()}
    leading = {name: arrow_column(values) for name, values in keys.items()}
    mass = np.float64 if any(tally.weighted for tally in tallies) else np.int64
    types = map(pa.from_numpy_dtype, [score_type, *[mass] * 4, *[np.float64] * 3])
    fields = [(name, values.type) for name, values in leading.items()]
    schema = pa.schema([*fields, *zip(CURVE_COLUMNS, types, strict=True)])

    def batches() -> Iterator[Any]:
        for k, points in streamed(tallies, _expanded):
            # Every row repeats the leading values, which may be long.
            width = _ROW_BYTES + sum(values[k : k + 1].nbytes for values in leading.values())
            step = max(tallies[k].job.sizes.slab_rows * _ROW_BYTES // width, 1)
            for columns in _threshold_rows(tallies[k], points, score_type, mass, step):
                constants = [pa.repeat(values[k], len(columns[0])) for values in leading.values()]
                yield pa.Table.from_arrays([*constants, *map(arrow_column, columns)], schema=schema)

    with replacing(path) as file:
        (_write_csv if as_csv else _write_parquet)(file, schema, batches())


def _inert(value: Any) -> Any:
    return inert_cell(value) if isinstance(value, str) else value


def _expanded(slab: Slab, tally: Tally, number: int) -> Points:
    return slab.points(tally.tp[number], tally.fp[number], np.empty, number)


def _threshold_rows(
    tally: Tally, points: Points, score_type: np.dtype[Any], mass: type, step: int
) -> Iterator[list[Array]]:
    positives, negatives = float(tally.positives), float(tally.negatives)
    cells = points.tp[1:], points.fp[1:], *tally.unflagged(points)
    for lo in range(0, len(points.keys), step):
        tp, fp, fn, tn = (cell[lo : lo + step] for cell in cells)
        scores = tally.order.scores(points.keys[lo : lo + step]).astype(score_type)
        counts: list[Array] = [c.astype(mass) for c in (tp, fp, fn, tn)]
        rates = [tp / (positives or math.nan), fp / (negatives or math.nan), tp / (tp + fp)]
        yield [scores, *counts, *rates]


def _write_parquet(file: Any, schema: Any, tables: Iterable[Any]) -> None:
    import pyarrow.parquet as pq

    repeated = [name for name in schema.names if name not in CURVE_COLUMNS]
    with pq.ParquetWriter(
        file, schema, use_dictionary=repeated, write_page_checksum=True
    ) as writer:
        for table in tables:
            writer.write_table(table)


def _write_csv(file: Any, schema: Any, tables: Iterable[Any]) -> None:
    import pyarrow.csv as pacsv

    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(schema.names)
    file.write(header.getvalue().encode())
    for table in tables:
        pacsv.write_csv(table, file, pacsv.WriteOptions(include_header=False))
