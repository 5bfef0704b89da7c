"""Reading dumps as people have them."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import fastroc as fr
from bench.peers import decode_only
from bench.test_arrays import without_answer


def auc(path, **options):
    return lambda: fr.curve("label", "score", data=path, **options).auc()


def test_csv(race, data, folder):
    y, s = data(10**7)
    path, table = folder / "a.csv", pa.table({"id": np.arange(len(y)), "label": y, "score": s})
    pyarrow.csv.write_csv(table, path)

    def stream():
        options = pyarrow.csv.ConvertOptions(include_columns=["label", "score"])
        for _ in pyarrow.csv.open_csv(path, convert_options=options):
            pass

    assert auc(path)() == fr.curve(y, s).auc()
    race(
        "CSV, 10M", auc(path), floors={"PyArrow's streaming read": stream}, target="1.5x", rounds=4
    )


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_empty_cells(race, data, folder, suffix):
    y, s = data(2 * 10**6)
    holed = np.where(np.arange(len(s)) % 10_000 == 9, np.nan, s)
    for name, scores in (("full", s), ("holed", holed)):
        frame = pl.DataFrame({"label": y, "score": scores}, nan_to_null=True)
        (frame.write_csv if suffix == "csv" else frame.write_ndjson)(folder / f"{name}.{suffix}")
    race(
        f"One empty cell in 10,000 rows of {suffix}, 2M",
        auc(folder / f"holed.{suffix}", missing="drop"),
        floors={"without any": without_answer(auc(folder / f"full.{suffix}"))},
        target="2x",
        rounds=4,
    )


def test_string_labels(race, data, folder):
    y, s = data(10**7)
    for name, labels in (("words", np.where(y, "fraud", "ok")), ("numbers", y)):
        pq.write_table(pa.table({"label": labels, "score": s}), folder / name)
    floors = {"integer labels": auc(folder / "numbers")}
    race(
        "String labels, 10M", auc(folder / "words", positive="fraud"), floors=floors, target="1.5x"
    )


def test_small_files(race, data, folder):
    y, s = data(10**7)
    table = pa.table({"label": y, "score": s})
    paths = [folder / f"{k}.parquet" for k in range(len(y) // 5000)]
    for k, path in enumerate(paths):
        pq.write_table(table.slice(5000 * k, 5000), path)
    assert auc(folder)() == fr.curve(y, s).auc()
    race(
        "2,000 Parquet files of 5,000 rows",
        auc(folder),
        floors={"decode-only": lambda: decode_only(paths)},
        target="3x",
        rounds=4,
    )


def test_unused_columns(race, data, folder):
    y, s = data(10**7)
    narrow, filler = {"label": y, "score": s}, pa.array(y[::-1].copy())
    pq.write_table(pa.table(narrow), folder / "narrow")
    pq.write_table(pa.table({f"x{k}": filler for k in range(200)} | narrow), folder / "wide")
    race(
        "200 unused columns, 10M",
        auc(folder / "wide"),
        floors={"without them": auc(folder / "narrow")},
        target="1.2x",
    )
