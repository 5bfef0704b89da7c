"""Parquet and Arrow files, folders, column types and conditions."""

import datetime
import os
from decimal import Decimal

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import fastroc as fr
from fastroc.columns.fields import Field, Kind
from fastroc.readers.feed import open_reader
from tests.helpers import same_counts, sample, shrunk, write_parquet

Y, S, _ = sample(120, dtype="f8", digits=2)
CLEAN = fr.curve(Y, S)


def read(data, score="s", **options):
    with shrunk(batch=17):
        return fr.curve("y", score, data=data, **options)


def test_a_folder_as_spark_leaves_it(tmp_path):
    write_parquet(tmp_path / "part-0.parquet", 9, y=Y[:50], s=S[:50])
    write_parquet(tmp_path / "deep/000001_0", y=Y[50:].astype("f4"), s=S[50:])
    write_parquet(tmp_path / "empty.parquet", y=pa.nulls(0), s=pa.nulls(0))
    write_parquet(tmp_path / "_temporary/0/part-0.parquet", y=Y, s=-S)
    for name in ("_SUCCESS", ".part-0.parquet.crc", "README.md"):
        (tmp_path / name).write_text("x")
    if os.name == "posix":
        (tmp_path / "deep/loop").symlink_to(tmp_path)
        (tmp_path / "twin.parquet").symlink_to(tmp_path / "part-0.parquet")
    for data in (
        tmp_path,
        [tmp_path / "deep", tmp_path / "*.parquet"],
        f"{tmp_path}/**/*0*",
        tmp_path.as_uri(),
    ):
        same_counts(read(data), CLEAN)


def test_hive_partitions_supply_labels_and_slices(tmp_path):
    places = np.array(["a%2Fb%20c", "NA", "__HIVE_DEFAULT_PARTITION__"])[np.arange(120) % 3]
    for label in (0, 1):
        for place in set(places):
            keep = (label == Y) & (places == place)
            write_parquet(tmp_path / f"y={label}.0/_in={place}/part.parquet", s=S[keep])
    result = fr.evaluate("y", "s", by="_in", data=tmp_path)
    same_counts(result["s"], CLEAN)
    assert list(result.slices) == [("NA",), ("a/b c",), (None,)]
    (tmp_path / "y=1.0/_in=a%2Fb%20c/part.parquet").write_text("never opened")
    same_counts(read(fr.Source(tmp_path, where=[("_in", "==", "NA")])), fr.curve(Y[1::3], S[1::3]))


def test_drifting_types_widen_or_are_refused(tmp_path):
    write_parquet(tmp_path / "a.parquet", y=[0, 1], s=np.array([0.5, 0.1], "f4"))
    write_parquet(tmp_path / "b.parquet", y=[True, False], s=[0.5 + 1e-12, 0.1])
    write_parquet(tmp_path / "c.parquet", y=["1"], s=[7])
    assert read(tmp_path).counts().thresholds.tolist() == [
        7,
        0.5 + 1e-12,
        0.5,
        float(np.float32(0.1)),
        0.1,
    ]
    with pytest.raises(fr.InputError, match="narrow.*b.parquet"):
        read(ds.dataset([str(tmp_path / "a.parquet"), str(tmp_path / "b.parquet")]))
    write_parquet(tmp_path / "d.parquet", y=[0, 1], s=[5, 2**60 + 1])
    with pytest.raises(fr.InputError, match="row 1 of .*d.parquet.*merge distinct"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/x", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_tables_files_are_refused_without_its_log(tmp_path, marker, name):
    write_parquet(tmp_path / "t/data/k=1/a.parquet", y=Y, s=S)
    (tmp_path / "t" / marker).parent.mkdir()
    (tmp_path / "t" / marker).touch()
    for data in (tmp_path, tmp_path / "t/data", tmp_path / "t/data/*/*.parquet"):
        with pytest.raises(fr.InputError, match=f"{name}.*(own folder|as data=)"):
            read(data)
    same_counts(read(ds.dataset(tmp_path / "t/data")), CLEAN)


def spark_vectors():
    fields = {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
    dense = [{"type": 1, "values": [1 - s, s]} for s in S[:60]]
    sparse = [
        {"type": 0, "size": 2, "indices": [1][: bool(s)], "values": [s][: bool(s)]}
        for s in S[60:].tolist()
    ]
    return pa.array(dense + sparse, pa.struct(fields))


PAIRS = [[1 - s, s] for s in S]


@pytest.mark.parametrize(
    ("column", "name"),
    [
        (pa.array(PAIRS), "p[1]"),
        (pa.array(PAIRS, pa.large_list(pa.float64())), "p[1]"),
        (pa.array(PAIRS, pa.list_(pa.float64(), 2)), "p[1]"),
        (spark_vectors(), "p[1]"),
        (pa.array([{"note": "x", "out": {"score": s}} for s in S]), "p.out.score"),
        (pa.array([[{"score": s}] for s in S]), "p[0].score"),
        (pa.array([Decimal(str(s)) for s in S], pa.decimal128(5, 2)), "p"),
        (pa.array([Decimal(str(s)) for s in S], pa.decimal256(50, 30)), "p"),
        (pa.array(S).dictionary_encode(), "p"),
    ],
)
def test_column_types(tmp_path, column, name):
    same_counts(read(write_parquet(tmp_path / "a.parquet", 50, y=Y, p=column), name), CLEAN)
    same_counts(read(pa.table({"y": Y, "p": column}).slice(7), name), fr.curve(Y[7:], S[7:]))


def test_sparse_vectors_fill_in_zeros():
    vectors = pa.array(
        [{"type": 0, "size": 3, "indices": [k], "values": [2.0]} for k in (2, 0, 1)],
        spark_vectors().type,
    )
    table = pa.table({"y": [1, 0, 0], "k": [2, 0, 1], "p": vectors})
    assert read(table, "p[2]").counts().thresholds.tolist() == [2, 0]
    assert fr.multiclass("k", "p", data=table, softmax=False).top_k_accuracy(1) == 1


def test_an_exact_name_wins_and_bad_picks_are_explained(tmp_path):
    nested = {"p": [[0.0, 1.0]] * 119 + [[0.0]], "q": [{"a": 0.0}] * 120}
    path = write_parquet(tmp_path / "a.parquet", y=Y, **nested, **{"p[0]": S, "q.a": S})
    same_counts(read(path, "p[0]"), CLEAN)
    same_counts(read(path, "q.a"), CLEAN)
    for name, message in (
        ("p", r"'p\[1\]'"),
        ("p[1]", "no element 1, at row 119"),
        ("q.b", "fields 'a'"),
    ):
        with pytest.raises(fr.InputError, match=message):
            read(path, name)


def test_decimals_that_float64_would_merge_are_refused():
    close = [Decimal("0.10000000000000000001"), Decimal("0.10000000000000000002")]
    with pytest.raises(fr.InputError, match="cannot tell"):
        fr.curve([0, 1], close)


def test_dictionaries_change_between_row_groups(tmp_path):
    order = np.argsort(Y)
    path = write_parquet(tmp_path / "a.parquet", 25, y=np.where(Y, "bad", "ok")[order], s=S[order])
    same_counts(read(path, positive="bad"), CLEAN)


@pytest.mark.parametrize(
    ("condition", "keep"),
    [
        (("n", ">=", 100), np.arange(120) >= 100),
        (("n", "<", "20.5"), np.arange(120) < 21),
        (("n", "in", range(5, 30)), (np.arange(120) >= 5) & (np.arange(120) < 30)),
        (("split", "==", "test"), np.arange(120) >= 90),
        (("day", ">", "2026-01-03"), np.arange(120) >= 90),
        (("day", "<=", datetime.date(2026, 1, 1)), np.arange(120) < 30),
    ],
)
def test_where_filters_rows_and_skips_row_groups(tmp_path, condition, keep):
    n = np.arange(120)
    days = [datetime.date(2026, 1, 1 + k // 30) for k in range(120)]
    columns = {"y": Y, "s": np.where(keep, S, np.nan), "n": n, "day": days}
    path = write_parquet(
        tmp_path / "a.parquet", 30, **columns, split=np.where(n < 90, "train", "test")
    )
    source = fr.Source(path, where=[condition])
    same_counts(read(source), fr.curve(Y[keep], S[keep]))
    assert open_reader([Field("score", Kind.NUMBER, "s")], source).rows == 30


def test_where_and_nulls():
    table = pa.table({"y": [0, 1, 0, 1], "s": [1, 2, 3, 4], "k": ["a", "b", None, None]})
    for condition, rows in (
        (("k", "!=", "a"), 1),
        (("k", "==", None), 2),
        (("k", "in", ["a", None]), 3),
    ):
        assert read(fr.Source(table, where=[condition])).rows == rows
    for where, message in (
        ([("k", "==", "z")], "no rows.*where"),
        ([("s", "==", "z")], "compares numbers"),
        ([("s", "~", 1)], "Unknown op"),
    ):
        with pytest.raises(fr.InputError, match=message):
            read(fr.Source(table, where=where))


@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("codec", [None, "gzip"])
def test_arrow_ipc(tmp_path, writer, codec):
    table, options = (
        pa.table({"other": S, "s": S, "y": Y}),
        pa.ipc.IpcWriteOptions(compression="zstd"),
    )
    with (
        pa.output_stream(tmp_path / "a", compression=codec) as sink,
        writer(sink, table.schema, options=options) as out,
    ):
        out.write_table(table, 50)
    same_counts(read(tmp_path / "a"), CLEAN)


def test_other_filesystems(tmp_path):
    memory = fsspec.filesystem("memory")
    with memory.open("/dump/k=1/a.parquet", "wb") as file:
        pq.write_table(pa.table({"y": Y, "s": S}), file)
    write_parquet(tmp_path / "dump/a.parquet", y=Y, s=S)
    subtree = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    for path, system in (
        ("memory://dump", memory),
        ("/dump/*/*.parquet", memory),
        ("dump", subtree),
    ):
        same_counts(read(fr.Source(path, filesystem=system)), CLEAN)
    memory.rm("/dump", recursive=True)


def test_bad_files_are_named(tmp_path):
    good = write_parquet(tmp_path / "good.parquet", y=Y, s=S)
    (tmp_path / "cut.parquet").write_bytes(good.read_bytes()[:-30])
    write_parquet(tmp_path / "lacks.parquet", y=Y)
    write_parquet(tmp_path / "null.parquet", 2, y=[0, 1, 0, 1], s=[1, 2, 3, None])
    pq.write_table(pa.table([Y, S, S], ["y", "s", "s"]), tmp_path / "twice.parquet")
    write_parquet(tmp_path / "mixed/a.parquet", y=Y, s=S)
    (tmp_path / "mixed/a.csv").write_text("y,s\n1,2\n")
    CLEAN.save(tmp_path / "a.tally")
    for name, message in {
        "cut.parquet": "cut.parquet: it is truncated",
        "lacks.parquet": "no score column 's' in .*lacks.parquet",
        "null.parquet": r"null\) at row 3 of .*null.parquet",
        "twice.parquet": "duplicate",
        "god.parquet": "does not exist. Did you mean 'good.parquet'",
        "*.orc": "No file matches",
        "mixed": "mixes formats",
        "a.tally": "saved tally",
    }.items():
        with pytest.raises(fr.InputError, match=message):
            read([good, tmp_path / name])
    same_counts(read(fr.Source(tmp_path / "mixed", format="parquet")), CLEAN)


def test_leftovers_are_not_counted_twice(tmp_path):
    for name in ("a.csv", "a.csv.bak", "a.csv~", ".a.lr=1.part", "README"):
        (tmp_path / name).write_text("y,s\n1,2\n0,1\n")
    assert read(tmp_path).rows == read(tmp_path / "*").rows == 2
    (tmp_path / "a.csv.gz").touch()
    with pytest.raises(fr.InputError, match="twice"):
        read(tmp_path)


def test_a_real_column_wins_over_a_folder_of_its_name(tmp_path):
    write_parquet(
        tmp_path / "split=train/a.parquet", y=[0, 1, 1], s=[1, 2, 3], split=["test", "test", "x"]
    )
    pq.write_table(pa.table({}), tmp_path / "split=train/empty.parquet")
    assert read(fr.Source(tmp_path, where=[("split", "==", "test")])).rows == 2


def test_conditions_use_the_columns_own_precision_and_numeric_order(tmp_path):
    path = write_parquet(
        tmp_path / "a.parquet", 1, y=[0, 1], s=np.array([0.1, 0.7], "f4"), month=["9", "10"]
    )
    for condition in (("s", "<=", 0.1), ("s", ">", 0.1), ("s", ">=", 0.7), ("month", "<", "10")):
        assert read(fr.Source(path, where=[condition])).rows == 1


def test_joined_streams_are_refused(tmp_path):
    table = pa.table({"y": Y, "s": S})
    with pa.ipc.new_stream(tmp_path / "a", table.schema) as writer:
        writer.write_table(table)
    (tmp_path / "b").write_bytes((tmp_path / "a").read_bytes() * 2)
    with pytest.raises(fr.InputError, match="joined"):
        read(tmp_path / "b")


def test_filtered_and_united_datasets(tmp_path):
    narrow = ds.dataset(write_parquet(tmp_path / "a.parquet", y=Y, s=S.astype("f4")))
    assert read(narrow.filter(ds.field("s") > 0.5)).rows == (S > 0.5).sum()
    wide = ds.dataset(write_parquet(tmp_path / "b.parquet", y=Y, s=S), schema=narrow.schema)
    with pytest.raises(fr.InputError, match="narrow"):
        read(ds.dataset([narrow, wide]))


@pytest.mark.parametrize("op", ["<", ">=", "=="])
def test_no_integer_compares_with_nan(op):
    table = pa.table({"y": [0, 1], "s": [1.0, 2.0], "k": [1, 2]})
    with pytest.raises(fr.InputError, match="where"):
        fr.curve("y", "s", data=fr.Source(table, where=[("k", op, float("nan"))]))
