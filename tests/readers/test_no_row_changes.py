"""No row is lost or changed on the way in, whatever holds it."""

import datetime
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
import zoneinfo
from decimal import Decimal

import duckdb
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import csv, feather

import fastroc as fr
from tests.helpers import (
    REFERENCE,
    assert_close,
    cli,
    cli_json,
    needs_posix,
    needs_reference,
    python,
    sample,
    shrunk,
    write_parquet,
)

COLUMNS = ("--label", "y", "--score", "p")


def rows_where(data, *where, **options):
    return fr.curve("y", "p", data=fr.Source(data, where=where, **options)).rows


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.permutations(["y", "p", "w", "zone", "version"]),
    st.sampled_from(["f4", "f8"]),
    st.sampled_from(
        [
            ("p", ">=", 0.3),
            ("version", "==", "1.10"),
            ("version", "in", ["1.1", "2"]),
            ("zone", "!=", "07"),
        ]
    ),
)
def test_every_format_container_and_order_of_columns_agrees(
    tmp_path_factory, seed, order, dtype, where
):
    labels, scores, weights = sample(200, seed=seed, dtype=dtype, digits=1)
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("formats")
    columns = {"y": labels.astype(int), "p": scores, "w": weights + 1}
    columns["zone"] = random.choice(["007", "07", "7", "São Paulo"], 200)
    columns["version"] = random.choice(["1.1", "1.10", "1.9", "2"], 200)
    table = pa.table({name: columns[name] for name in order})
    pq.write_table(table, folder / "a.parquet", row_group_size=50)
    feather.write_feather(table, folder / "a.arrow")
    csv.write_csv(table, folder / "a.csv")
    (folder / "b.csv").write_bytes((folder / "a.csv").read_text("utf-8").encode("cp1252"))
    table.to_pandas().to_json(folder / "a.jsonl", orient="records", lines=True, double_precision=5)
    np.savez(folder / "a.npz", **columns)

    def answers(data):
        source = fr.Source(data, where=[where])
        found = fr.evaluate("y", "p", by="zone", weight="w", data=source)
        return found.to_dict(["recall@threshold=0.7", "fpr@threshold=0.3", "max_f1"])

    expected = answers(columns)
    with shrunk(batch=64, slab=16):
        for data in (table, table.to_pandas(), table.to_reader(30), *folder.iterdir()):
            assert_close(answers(data), expected)


@needs_posix
def test_sql_reads_all_of_a_pipe_and_so_does_the_advice_for_json():
    labels, scores, _ = sample(400_000)
    text = "y,p\n" + "".join(map("{:d},{}\n".format, labels, scores.tolist()))
    query = "select * from read_csv('/dev/stdin')"
    done = python(
        None, "-m", "fastroc", "eval", "--sql", query, *COLUMNS, "--json", input=text.encode()
    )
    assert json.loads(done.stdout)["results"][0]["rows"] == 400_000
    array = json.dumps([{"y": k % 2, "p": k} for k in range(9)]).encode()
    refusal = python(None, "-m", "fastroc", "eval", "-", *COLUMNS, input=array, check=False).stderr
    advice = shlex.split(re.search("give: (.*)", refusal.decode())[1])
    done = python(None, "-m", "fastroc", "eval", *advice, *COLUMNS, "--json", input=array)
    assert json.loads(done.stdout)["results"][0]["rows"] == 9


@needs_posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_join_that_is_stopped_leaves_no_rows_on_disk(tmp_path, name):
    ids, spill = np.arange(6_000_000), tmp_path / "spill"
    left = write_parquet(tmp_path / "p.parquet", id=ids, p=ids.astype("f4"))
    right = write_parquet(tmp_path / "y.parquet", id=ids * 7919 % len(ids), y=ids % 2)
    spill.mkdir()
    flags = "--join", right, "--on", "id", "--memory", "200MB", "--spill-dir", spill
    command = [sys.executable, "-m", "fastroc", "eval", left, *COLUMNS, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as job:
        while job.poll() is None and not any(spill.glob("*/*")):
            time.sleep(0.005)
        job.send_signal(number := getattr(signal, name))
        assert b"Traceback" not in job.stderr.read()
        assert job.wait() == (-number if name == "SIGKILL" else 128 + number)
    deadline = time.monotonic() + 30
    while os.listdir(spill) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not os.listdir(spill)


def test_a_header_that_lacks_a_name_is_refused_until_it_has_one(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,y,p\n1,0,0.25,\n2,1,0.75,\n")
    advice = re.findall(r"--columns '(.*?)'", cli("eval", path, *COLUMNS, code=2).stderr)
    assert advice == ["row,id,y,p", "id,y,p,end"]
    assert cli_json("eval", path, *COLUMNS, "--columns", advice[1])["results"][0]["auc"] == 1


def test_a_guessed_encoding_is_refused_where_it_changes_a_value(tmp_path):
    path = tmp_path / "a.csv"

    def written(*cities):
        path.write_bytes(
            b"y,p,city\n" + b"".join(b"%d,%d,%s\n" % (k, k, c) for c in cities for k in (0, 1))
        )
        return path

    western = "Zürich".encode("cp1252")
    assert list(fr.evaluate("y", "p", by="city", data=written(western)).slices) == [("Zürich",)]
    assert fr.curve("y", "p", data=written(western, "Zürich".encode())).rows == 4
    with pytest.raises(fr.InputError, match="mixes UTF-8"):
        fr.evaluate("y", "p", by="city", data=path)
    with pytest.raises(fr.InputError, match="mixes UTF-8"):
        fr.grouped_auc("y", "p", "city", data=path)
    for city, encoding in (("Москва", "cp1251"), ("Łódź", "cp1250"), ("東京", "shift_jis")):
        with pytest.raises(fr.InputError, match="--encoding"):
            fr.evaluate("y", "p", by="city", data=written(city.encode(encoding)))
    with pytest.raises(fr.InputError, match="cannot hold 'Čadca'"):
        rows_where(written(b"Nitra", "Čadca".encode("cp1250")), ("city", "!=", "Čadca"))


def test_zeros_at_the_end_count_unless_the_column_is_padded(tmp_path):
    def path(*cells):
        (tmp_path / "a.csv").write_text("y,p,v\n" + "".join(f"1,1,{cell}\n" for cell in cells))
        return tmp_path / "a.csv"

    versions = path("1.1", "1.10", "1.10", "1.2")
    assert [rows_where(versions, ("v", "==", v)) for v in ("1.1", "1.10", 1.1)] == [1, 2, 3]
    assert rows_where(path("0.50", "0.25"), ("v", "==", "0.5")) == 1
    with pytest.raises(fr.InputError, match="versions"):
        rows_where(path(*["1.10", "1.11"] * 2000, "1.1"), ("v", "==", "1.1"))


def test_decimals_that_float64_would_tie_are_refused_in_any_file(tmp_path):
    for k in (0, 1):
        write_parquet(
            tmp_path / f"{k}.parquet", y=[k], p=[Decimal(f"0.1000000000000000000{k + 1}")]
        )
    with pytest.raises(fr.InputError, match="Cast it to double"):
        fr.curve("y", "p", data=tmp_path)
    labels, scores, _ = sample(2000, dtype="f8")
    floats, kind = pa.table({"p": scores / 3}), pa.decimal128(38, 20)
    by_text = pa.array(map(Decimal, map(repr, (scores / 3).tolist())), kind)
    by_duckdb = duckdb.from_arrow(floats).select("p::decimal(38, 20)").to_arrow_table()[0]
    for decimals in (by_text, floats["p"].cast(kind), by_duckdb):
        assert fr.curve(labels, decimals).auc() == fr.curve(labels, scores).auc()


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
def test_summer_time_goes_on_after_2037(zone):
    seconds = np.random.default_rng(0).integers(2_100_000_000, 5_000_000_000, 400)
    clocks = [datetime.datetime.fromtimestamp(s, zoneinfo.ZoneInfo(zone)) for s in seconds.tolist()]
    data = pa.table(
        {"y": seconds % 2, "p": seconds, "at": pa.array(seconds, pa.timestamp("s", zone))}
    )
    hours = {(clock.strftime("%Y-%m-%dT%H:00"),) for clock in clocks}
    assert set(fr.evaluate("y", "p", by="at:hour", data=data).slices) == hours
    assert rows_where(data, ("at", "in", [clock.replace(tzinfo=None) for clock in clocks])) == 400


@pytest.mark.parametrize("freq", ["Y", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "min"])
def test_pandas_periods_keep_their_names(tmp_path, freq):
    periods = pd.period_range("2026-01-01", periods=3, freq=freq)
    frame = pd.DataFrame({"y": [0, 1] * 3, "p": range(6), "k": periods.repeat(2)})
    frame.to_parquet(path := tmp_path / "a.parquet")
    names = list(map(str, periods))
    for found in (
        fr.evaluate("y", "p", by="k", data=path),
        fr.evaluate("y", "p", by="k", data=frame),
        fr.evaluate(frame.y, frame.p, by=frame.k),
    ):
        assert [name for (name,) in found.slices] == names
    assert rows_where(path, ("k", "==", names[1])) == 2
    if freq == "M":  # In a process that has not imported pandas.
        done = python(None, "-m", "fastroc", "eval", path, *COLUMNS, "--by", "k", "--json")
        assert [one["slice"].get("k") for one in json.loads(done.stdout)["results"]][1:] == names


def test_hugging_face_datasets_give_what_iterating_gives():
    datasets = pytest.importorskip("datasets")
    labels, scores, _ = sample(70_000, dtype="f8")
    plain = datasets.Dataset.from_dict({"y": labels[:500], "q": scores[:500]})
    turned = plain.with_transform(lambda batch: {"y": batch["y"], "p": 1 - np.array(batch["q"])})
    assert fr.curve("y", "p", data=turned).auc() == fr.curve(labels[:500], 1 - scores[:500]).auc()
    values = [*scores[:66_000].round().astype(int).tolist(), *scores[66_000:].tolist()]
    rows = [{"y": y, "p": p} for y, p in zip(labels.tolist(), values, strict=True)]
    stream = datasets.IterableDataset.from_generator(lambda: iter(rows))
    assert fr.curve("y", "p", data=stream).auc() == fr.curve(labels, np.array(values)).auc()


class Remembering(MemoryFileSystem):
    """As s3fs does, it remembers listings, and its open files read far ahead."""

    cachable, fetched = False, 0

    def find(self, path, *args, **options):
        if ("find", path) not in self.dircache:
            self.dircache["find", path] = super().find(path, *args, **options)
        return self.dircache["find", path]

    def invalidate_cache(self, path=None):
        self.dircache.clear()

    def cat_file(self, path, start=None, end=None, **options):
        self.fetched += end - start
        return super().cat_file(path, start, end)

    def _open(self, path, mode="rb", **options):
        self.fetched += self.size(path)
        return super()._open(path, mode, **options)


def test_an_fsspec_filesystem_is_listed_anew_and_asked_for_ranges(tmp_path):
    labels, scores, weights = sample(300_000)
    data = write_parquet(tmp_path / "a.parquet", 30_000, y=labels, p=scores, w=weights).read_bytes()
    filesystem, folder = Remembering(), f"/{tmp_path.name}"
    for count in (1, 2):
        fsspec.filesystem("memory").pipe(f"{folder}/{count}.parquet", data)
        assert rows_where(folder, filesystem=filesystem) == count * 300_000
    assert filesystem.fetched < 1.5 * 3 * len(data)


def test_the_limits_of_text_are_met_exactly(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("title\n" * 1000 + "y,p\n0,1\n1,2\n")
    assert rows_where(path) == 2
    path.write_text("title\n" * 1001 + "y,p\n0,1\n1,2\n")
    with pytest.raises(fr.InputError, match="1,000"):
        rows_where(path)
    for head, form in (
        ("y,p,note\n" + "0,1,a\n" * 9, "1,2,%s"),
        ('{"y":0,"p":1}\n' * 9, '{"y":1,"p":2,"note":"%s"}'),
    ):
        longest = form % ("x" * ((16 << 20) - len(form) + 2))
        (path := tmp_path / "a.txt").write_bytes(f"{head}{longest}\r\n".encode())
        assert rows_where(path) == 10
        path.write_bytes(f"{head}{longest.replace('x', 'xx', 1)}\n".encode())
        with pytest.raises(fr.InputError, match="line 1[01] .*16 MiB"):
            rows_where(path)


@needs_reference
def test_the_best_rule_on_a_list_flags_its_rows_in_sql():
    path = REFERENCE / "tools" / "nested.parquet"
    rule = fr.curve("y", "probability[1]", data=path).best().rule
    assert len(duckdb.read_parquet(str(path)).filter(rule.to_sql("duckdb"))) == 13
