"""Damaged bytes in any format give an answer or an InputError, and nothing else."""

import contextlib
import gzip
import json
import os

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import fastroc as fr
from tests.helpers import sample

Y, S, _ = sample(40, dtype="f8", digits=3)
TABLE = pa.table(
    {
        "y": np.where(Y, "yes", "no"),
        "s": S,
        "k": [f"é{k % 3}" for k in range(40)],
        "p": [[s, s] for s in S],
    }
)


def written(write):
    sink = pa.BufferOutputStream()
    write(sink)
    return sink.getvalue().to_pybytes()


def ipc(opener):
    def write(sink):
        with opener(sink, TABLE.schema) as writer:
            writer.write_table(TABLE, 15)

    return written(write)


CSV = written(lambda sink: pyarrow.csv.write_csv(TABLE.drop_columns("p"), sink))
FILES = {
    "a.parquet": written(
        lambda sink: pq.write_table(TABLE, sink, 15, compression="none", store_schema=False)
    ),
    "a.arrow": ipc(pa.ipc.new_file),
    "a.arrows": ipc(pa.ipc.new_stream),
    "a.csv": CSV,
    "a.txt": CSV.decode().encode("utf-16"),
    "a.csv.gz": gzip.compress(CSV, mtime=0),
    "a.jsonl": "\n".join(map(json.dumps, TABLE.to_pylist())).encode(),
}


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes(tmp_path, name):
    random, path, refused = np.random.default_rng(0), tmp_path / name, 0
    scores = ["s"] if "csv" in name or "txt" in name else ["s", "p[1]"]
    trials = 3 * int(os.environ.get("FASTROC_EXAMPLES", "100"))
    for trial in range(trials + 1):
        data = bytearray(FILES[name])
        at, length = random.integers(len(data)), random.integers(1, 9)
        if trial % 4 == 1:
            data[at] = random.integers(256)
        elif trial % 4 == 2:
            data[at : at + length] = (
                random.choice(list(b'"\n\r,;{[\0\xff9'), length).astype("u1").tobytes()
            )
        elif trial % 4 == 3:
            del data[at : at + length]
        elif trial:
            del data[at:]
        path.write_bytes(data)
        source = fr.Source(path, where=[("k", ">", "a"), ("s", "<", 5)] if trial % 3 == 0 else None)
        refused += 1
        with contextlib.suppress(*[fr.InputError] * bool(trial)):
            result = fr.evaluate("y", scores, by="k", data=source, positive="yes", missing="drop")
            assert result["s"].rows > 0
            refused -= 1
    assert refused > trials / 5
