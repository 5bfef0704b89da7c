"""Data where it lives: stores, lake tables and joins; and periods."""

import subprocess
import sys

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import fastroc as fr
from bench import dumps
from bench.test_arrays import without_answer
from bench.test_readers import auc
from tests.store import Address


@pytest.fixture(scope="module")
def store():
    """In a process of its own, at 50 ms a request."""
    command = [sys.executable, "-m", "tests.store", "0.05"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        address = Address(int(server.stdout.readline()))
        address.fs.create_dir("bench")
        yield address


@pytest.mark.parametrize(
    ("case", "files", "rows", "where"),
    [
        ("60 files in 30 folders", 60, 600_000, None),
        ("3 large files", 3, 30_000_000, None),
        ("3 large files, of which a tenth can match", 3, 30_000_000, 0.1),
    ],
)
def test_store(race, data, store, case, files, rows, where):
    (y, s), root = data(rows), f"bench/{files}"
    table, size = pa.table({"label": y, "score": s, "row": np.arange(len(y))}), len(y) // files
    for k in range(files if store.fs.get_file_info(root).type.name == "NotFound" else 0):
        part = table.slice(k * size, size)
        pq.write_table(part, f"{root}/day={k // 2}/{k}.parquet", filesystem=store.fs)
    most = where and int(where * len(y))

    def read():
        dataset = ds.dataset(root, filesystem=store.fs, partitioning="hive")
        dataset.to_table(["label", "score"], filter=most and ds.field("row") < most)

    ours = auc(fr.Source(store.uri(root), where=most and [("row", "<", most)]))
    assert ours() == fr.curve(y[: most or size * files], s[: most or size * files]).auc()
    race(f"S3 at 50 ms, {case}", ours, floors={"pyarrow.dataset": read}, target="1.5x", rounds=3)


def test_delta(race, data, folder):
    y, s = data(5 * 10**7)
    table = pa.table({"label": y, "score": s, "day": np.arange(len(y)) * 30 // len(y)})
    write_deltalake(folder / "delta", table, partition_by=["day"])
    for file in (folder / "delta").rglob("day=*/*.parquet"):
        (plain := folder / "plain" / file.parent.name).mkdir(parents=True, exist_ok=True)
        (plain / file.name).hardlink_to(file)
    floors = {"its files as Parquet": auc(folder / "plain")}
    race("A Delta table, 50M", auc(folder / "delta"), floors=floors, target="1.5x", rounds=4)


def test_join(race, data, folder):
    y, s = data(5 * 10**7)
    ids = np.random.default_rng(0).permutation(len(y))
    pq.write_table(pa.table({"id": ids, "score": s}), scores := folder / "scores.parquet")
    pq.write_table(
        pa.table({"id": ids[y == 1], "label": y[y == 1]}), late := folder / "late.parquet"
    )

    def stream():
        query = f"select coalesce(label, 0), score from '{scores}' left join '{late}' using (id)"
        with duckdb.connect(config={"threads": 2, "preserve_insertion_order": False}) as database:
            database.execute("set enable_progress_bar = false")
            for _ in database.sql(query).to_arrow_reader(dumps.GROUP_ROWS):
                pass

    ours = auc(fr.Source(scores, join=late, on="id", fill={"label": 0}))
    assert ours() == fr.curve(y, s).auc()
    floors = {"DuckDB's streamed join": stream}
    race("50M scores joined to 1.5M labels", ours, floors=floors, target="1.5x", rounds=3)


@pytest.mark.parametrize("kind", ["timestamps", "zoned timestamps", "dates", "ISO text"])
def test_periods(race, data, folder, kind):
    y, s = data(2 * 10**7)
    seconds = np.random.default_rng(0).integers(0, 30 * 86400, len(y)) + 20_454 * 86400
    times = pa.array(seconds, pa.timestamp("s"))
    column = {
        "timestamps": lambda: times.cast(pa.timestamp("us")),
        "zoned timestamps": lambda: times.cast(pa.timestamp("us", "Europe/Berlin")),
        "dates": lambda: times.cast(pa.date32()),
        "ISO text": lambda: times.cast(pa.string()),
    }[kind]()
    table = pa.table({"label": y, "score": s, "ts": column, "day": seconds // 86400})
    pq.write_table(table, path := folder / "a.parquet")

    def by(name):
        return lambda: fr.evaluate("label", "score", by=name, data=path)["score"].auc()

    def decode():
        for _ in pq.ParquetFile(path).iter_batches(dumps.GROUP_ROWS, columns=["ts"]):
            pass

    floors = {"an integer column": by("day"), "decoding the times": without_answer(decode)}
    race(f"30 days from {kind}, 20M", by("ts:day"), floors=floors, target="1.3x integers", rounds=4)
