"""Folders and files as warehouses write them: every row once, or a refusal."""

import datetime
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastroc as fr
from tests.helpers import sample, shrunk, write_parquet


def part(path, rows=10):
    return write_parquet(path, label=np.arange(rows) % 2, score=np.arange(rows) / rows)


def rows_of(data):
    return fr.curve("label", "score", data=data).rows


def spellings(folder):
    """A folder, a glob in it, and the files that a shell would make of that."""
    return folder, folder / "**" / "*.parquet", sorted(folder.rglob("*.parquet"))


def test_a_real_column_wins_over_a_folder_of_its_name(tmp_path):
    (folder := tmp_path / "label=1" / "city=x").mkdir(parents=True)
    (folder / "d.csv").write_text("Label,score,City\n1,0.9,a\n0,0.1,a\n0,0.95,b\n")
    source = fr.Source(folder / "d.csv", where=[("city", "==", "a")])
    assert fr.curve("label", "score", data=source).auc() == 1


def test_null_partitions_are_read_as_nulls(tmp_path):
    for folder in ("c=NULL", "c=__HIVE_DEFAULT_PARTITION__", "c=a"):
        part(tmp_path / "duck" / folder / "0.parquet")
    slices = fr.evaluate("label", "score", by="c", data=tmp_path / "duck").slices
    assert {key: models.rows for key, models in slices.items()} == {("a",): 10, (None,): 20}
    for folder in ("_NULL_", "DE", "_temporary"):
        part(tmp_path / "snow" / folder / "0.parquet")
    assert [rows_of(data) for data in spellings(tmp_path / "snow")[:2]] == [20, 20]


@pytest.mark.parametrize(
    ("kind", "marker", "inside"),
    [
        ("Delta", "_delta_log/0.json", "Xy"),
        ("Iceberg", "metadata/v1.metadata.json", "data/0101/1100"),
        ("Hudi", ".hoodie/hoodie.properties", "2026/01/31"),
    ],
)
def test_files_deep_inside_a_table_are_refused(tmp_path, kind, marker, inside):
    (tmp_path / marker).parent.mkdir()
    (tmp_path / marker).write_text("{}")
    files = [part(tmp_path / inside / f"{k}.parquet") for k in (0, 1)]
    for data in (*spellings(tmp_path), *spellings(tmp_path / inside)):
        with pytest.raises(fr.InputError, match=rf"\({kind}\)"):
            rows_of(data)
    assert rows_of(files[0]) == 10


def test_a_spark_stream_has_the_files_in_its_log(tmp_path):
    files = [part(tmp_path / "day=1" / f"part-{k}.parquet") for k in range(3)]
    (tmp_path / "_spark_metadata").mkdir()
    for name, file in (("9.compact", files[0]), ("10", files[1])):
        entry = json.dumps({"path": file.as_uri(), "action": "add"})
        (tmp_path / "_spark_metadata" / name).write_text(f"v1\n{entry}\n")
    assert {rows_of(data) for data in (*spellings(tmp_path), *spellings(tmp_path / "day=1"))} == {
        20
    }


def test_databricks_files_count_once_committed_and_until_removed(tmp_path):
    old, new, _ = (
        part(tmp_path / f"part-00000-tid-{k}-a1-1-c000.parquet", k) for k in (10, 20, 40)
    )
    for k in (10, 20, 40):
        (tmp_path / f"_started_{k}").touch()
    (tmp_path / "_committed_10").write_text(json.dumps({"added": [old.name], "removed": []}))
    (tmp_path / "_committed_20").write_text(
        json.dumps({"added": [new.name], "removed": [old.name]})
    )
    assert {rows_of(data) for data in spellings(tmp_path)} == {20}
    part(tmp_path / "other.parquet")
    with pytest.raises(fr.InputError, match="_started_40 but no commit"):
        rows_of(tmp_path)


@pytest.mark.parametrize(
    ("folders", "overlap"),
    [
        (["base_0000002", "delta_0000001_0000001_0000"], True),
        (["base_0000002", "base_0000005_v0000031"], True),
        (["delta_1_1", "delta_1_2"], True),
        (["delta_1_1", "delete_delta_2_2"], True),
        (["delta_1_1", "delta_2_2"], False),
        (["base_1", "base_2"], False),
        (["base_20240101", "delta_20240101_20240108"], False),
    ],
)
def test_hive_folders_that_may_overlap_are_refused(tmp_path, folders, overlap):
    for folder in folders:
        part(tmp_path / "day=1" / folder / "0.parquet")
    for data in spellings(tmp_path):
        if overlap:
            with pytest.raises(fr.InputError, match="transactional Hive table"):
                rows_of(data)
        else:
            assert rows_of(data) == 20
    assert rows_of(tmp_path / "day=1" / folders[0]) == 10


@pytest.mark.parametrize("sizes", [(10, 10), (10, 900), (900, 10), (10, 10, 10), (10, 0)])
@pytest.mark.parametrize("index", [False, True])
def test_parquet_files_that_were_joined_are_refused(tmp_path, sizes, index):
    joined = b""
    for rows in sizes:
        table = pa.table(
            {"n": ["PAR1PAR1"] * rows, "label": [0, 1] * (rows // 2), "score": np.ones(rows)}
        )
        pq.write_table(table, tmp_path / "one.parquet", write_page_index=index, compression="none")
        assert not rows or rows_of(tmp_path / "one.parquet") == rows
        joined += (tmp_path / "one.parquet").read_bytes()
    (tmp_path / "all.parquet").write_bytes(joined)
    with pytest.raises(fr.InputError, match="several Parquet files joined"):
        rows_of(tmp_path / "all.parquet")


def test_int96_times_do_not_wrap(tmp_path):
    times = [datetime.datetime(9999, 12, 31), datetime.datetime(2026, 1, 2, 3, 4, 5, 6)]
    table = pa.table(
        {"label": [0, 1] * 3, "score": [0, 1] * 3, "to": times[:1] * 4 + times[1:] * 2}
    )
    pq.write_table(table, path := tmp_path / "d.parquet", use_deprecated_int96_timestamps=True)
    assert rows_of(fr.Source(path, where=[("to", ">", "2030-01-01")])) == 4
    assert list(fr.evaluate("label", "score", by="to", data=path).slices) == [
        (t,) for t in times[::-1]
    ]


def test_int96_times_keep_their_nanoseconds(tmp_path):
    times = pa.array([1_700_000_000 * 10**9 + k for k in (1, 2, 2)] + [None], pa.timestamp("ns"))
    table = pa.table({"label": [0, 1, 0, 1], "score": [1, 2, 3, 4], "at": times})
    pq.write_table(table, path := tmp_path / "d.parquet", use_deprecated_int96_timestamps=True)
    assert rows_of(fr.Source(path, where=[("at", ">", "2023-11-14 22:13:20.000000001")])) == 2


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_delta_encoded_strings_are_labels_slices_and_conditions(tmp_path, encoding):
    labels, scores, _ = sample(500)
    table = pa.table(
        {"label": np.where(labels, "yes", "no"), "score": scores, "c": ["a", "b", "c", None] * 125}
    )
    options = {"use_dictionary": False, "column_encoding": dict.fromkeys(["label", "c"], encoding)}
    pq.write_table(table, tmp_path / "d.parquet", row_group_size=200, **options)
    with shrunk(batch=70, slab=50):
        found = [
            fr.evaluate(
                "label",
                "score",
                by="c",
                positive="yes",
                data=fr.Source(data, where=[("c", "<", "c")]),
            ).to_dict(["auc"])
            for data in (table, tmp_path / "d.parquet")
        ]
    assert found[0] == found[1] and len(found[0]["results"]) == 3


@pytest.mark.parametrize("plain_footer", [False, True])
def test_an_encrypted_file_is_called_encrypted(tmp_path, plain_footer):
    encryption = pytest.importorskip("pyarrow.parquet.encryption")

    class Keys(encryption.KmsClient):
        def wrap_key(self, key, _):
            return key.hex()

    settings = encryption.EncryptionConfiguration(
        footer_key="f", column_keys={"c": ["score"]}, plaintext_footer=plain_footer
    )
    properties = encryption.CryptoFactory(lambda _: Keys()).file_encryption_properties(
        encryption.KmsConnectionConfig(), settings
    )
    table = pa.table({"label": [0, 1], "other": [0, 1], "score": [0.1, 0.2]})
    pq.write_table(table, path := tmp_path / "d.parquet", encryption_properties=properties)
    for where in ([], [("score", ">", 0)]):
        with pytest.raises(fr.InputError, match="is encrypted"):
            rows_of(fr.Source(path, where=where))
    assert not plain_footer or fr.curve("label", "other", data=path).auc() == 1


@pytest.mark.parametrize("late", [0, 300])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"12\" pizza"', '12" pizza'),
        (r'"12\""', '12"'),
        (r'"say \"a\", \"b\\\" c"', r'say "a", "b\" c'),
        (r'"C:\"', "C:\\"),
        (r'"a\"" b"', r"a\" b"),
        (r"C:\dir", r"C:\dir"),
    ],
)
def test_quotes_as_spark_escapes_them(tmp_path, written, meant, late):
    lines = ["label,item,score", *["0,plain,0.2", "1,plain,0.3"] * late]
    lines += [f"1,{written},0.9", "1,plain,0.5", f"0,{written},0.1", "0,plain,0.4"]
    (tmp_path / "d.csv").write_text("\n".join(lines) + "\n")
    with shrunk(batch=50, slab=50):
        slices = fr.evaluate("label", "score", by="item", data=tmp_path / "d.csv").slices
    assert {key: models.rows for key, models in slices.items()} == {
        (meant,): 2,
        ("plain",): 2 + 2 * late,
    }


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("header", "row", "is_open"),
    [
        ('"label","score"', '"{k}",{y},{s}', False),
        ('"label","score"', '"row {k}",{y},{s}', True),
        ('"label","score","note"', '"{k}",{y},{s},', True),
        ("id,label,score", "{k},{y},{s},", True),
        ("label,score", "{y},{s},", False),
        ("score,label", "{s},{y},", False),
    ],
)
def test_a_header_that_lacks_a_field_is_read_only_if_the_bytes_say_which(
    tmp_path, header, row, is_open
):
    rows = [row.format(k=k + 1, y=k // 3, s=k / 10 + 0.05) for k in range(6)]
    (path := tmp_path / "d.csv").write_text("\n".join([header, *rows]))
    if not is_open:
        assert fr.curve("label", "score", data=path).auc() == 1
    else:
        with pytest.raises(fr.InputError, match="one field more.*--columns"):
            fr.curve("label", "score", data=path)
