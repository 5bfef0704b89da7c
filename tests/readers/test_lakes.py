"""Real Delta and Iceberg tables, against the rows that their own libraries read."""

import json
import struct
import sys
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestWriterV2,
)
from pyiceberg.typedef import Record
from pyiceberg.types import DoubleType, StringType

import fastroc as fr
from tests.helpers import assert_close, cli, cli_json, sample, shrunk
from tests.store import KEY, SECRET

COLUMNS = ("--label", "label", "--score", "score")


def rows(seed, count=600):
    labels, scores, _ = sample(count, seed=seed)
    ids = np.arange(count) + 1000 * seed
    zones = np.array(["a b", "c/d", "é%20", None])[ids % 4]
    return pa.table({"id": ids, "label": labels, "score": scores, "zone": zones})


def agree(data, table, by="zone", score="score", **options):
    with shrunk(batch=70, slab=50):
        found = fr.evaluate("label", score, by=by, data=fr.Source(data, **options))
    expected = fr.evaluate("label", score, by=by, data=fr.Source(table, **options))
    assert_close(found.to_dict(), expected.to_dict())


def delta_with_history(path, **options):
    write_deltalake(path, rows(0), partition_by=["zone"], **options)
    write_deltalake(path, rows(1), mode="overwrite", **options)
    DeltaTable(path, **options).delete("id < 1100")
    wider = rows(2).append_column("shop", [["x"] * 600])
    write_deltalake(path, wider, mode="append", schema_mode="merge", **options)
    return pa.concat_tables([rows(1).slice(100), wider], promote_options="default")


def catalog(tmp_path, **options):
    options = {"warehouse": tmp_path.as_uri()} | options
    found = SqlCatalog("c", uri=f"sqlite:///{tmp_path}/catalog.db", **options)
    found.create_namespace("n")
    return found


def iceberg_with_history(tmp_path, **options):
    table = catalog(tmp_path, **options).create_table("n.t", rows(0).schema)
    table.append(rows(0))
    table.overwrite(rows(1))
    with table.update_spec() as update:
        update.add_identity("zone")
    table.append(rows(2))
    table.delete("id < 1100")
    with table.update_schema() as update:
        update.add_column("shop", StringType())
        update.update_column("score", DoubleType())
    newer = rows(3).set_column(2, "score", rows(3)["score"].cast("f8"))
    table.append(newer.append_column("shop", [["x"] * 600]))
    return table


def test_delta_after_an_overwrite_a_delete_and_a_new_column(tmp_path):
    table = delta_with_history(tmp_path / "a table")
    for data in (tmp_path / "a table", DeltaTable(tmp_path / "a table")):
        agree(data, table, by=["zone", "shop"])
        agree(data, table, where=[("zone", "in", ["a b", "é%20"]), ("id", ">", 1500)])
    agree(DeltaTable(tmp_path / "a table", version=0), rows(0))
    assert cli_json("eval", tmp_path / "a table", *COLUMNS)["results"][0]["rows"] == 1100
    assert "shop" in cli("eval", tmp_path / "a table", code=2).output


def test_iceberg_after_an_overwrite_a_delete_and_new_columns(tmp_path):
    table = iceberg_with_history(tmp_path)
    current = table.scan().to_arrow()
    assert len(current) == 1700
    for data in (table, table.metadata_location):
        agree(data, current, by=["zone", "shop"])
        agree(data, current, where=[("zone", "==", "c/d"), ("id", ">", 1500)])
    with table.update_schema() as update:  # A name that comes back is another column.
        update.rename_column("score", "old")
    with table.update_schema() as update:
        update.add_column("score", DoubleType())
    agree(table, table.scan().to_arrow(), score="old")
    with pytest.raises(fr.InputError, match="missing value"):
        fr.curve("label", "score", data=table)


def test_an_iceberg_folder_needs_to_settle_its_snapshot(tmp_path):
    table, folder = iceberg_with_history(tmp_path), tmp_path / "n" / "t"
    name = table.metadata_location.rpartition("/")[2]
    assert name in cli("eval", folder, *COLUMNS, code=2).output
    (folder / "metadata" / "version-hint.text").write_text(name[:5].lstrip("0"))
    assert cli_json("eval", folder, *COLUMNS)["results"][0]["rows"] == 1700


@pytest.mark.parametrize("kind", ["Delta", "Iceberg"])
def test_files_that_cannot_match_are_not_opened(tmp_path, kind):
    data = tmp_path if kind == "Delta" else iceberg_with_history(tmp_path)
    if kind == "Delta":
        delta_with_history(tmp_path)
    for file in tmp_path.rglob("*.parquet"):
        if pq.read_table(file, columns=["id"], partitioning=None)["id"][0].as_py() < 2000:
            file.unlink()
    where = [("id", ">=", 2000), ("id", "<", 3000)]
    assert fr.curve("label", "score", data=fr.Source(data, where=where)).rows == 600
    with pytest.raises(fr.InputError, match="which is gone"):
        fr.curve("label", "score", data=data)


def test_deletion_vectors_are_honoured(tmp_path):
    write_deltalake(tmp_path, rows(0), configuration={"delta.enableDeletionVectors": "true"})
    log, gone = tmp_path / "_delta_log", [0, 3, 69, 70, 71, 400]
    lines = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
    add = next(line["add"] for line in lines if "add" in line)
    # One array container of a portable roaring bitmap, as Delta's protocol lays it out.
    bitmap = struct.pack(f"<IQIIIHHI{len(gone)}H", 1681511377, 1, 0, 12346, 1, 0, 5, 16, *gone)
    framed = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (file := tmp_path / "deletion_vector.bin").write_bytes(framed)
    vector = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": len(gone)}
    remove = {"path": add["path"], "deletionTimestamp": 1, "dataChange": True}
    actions = [{"remove": remove}, {"add": add | {"deletionVector": vector}}]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    left = rows(0).take(np.setdiff1d(np.arange(600), gone))
    agree(tmp_path, left)
    agree(tmp_path, left, where=[("id", ">", 50)])


@pytest.mark.parametrize("content", ["POSITION_DELETES", "EQUALITY_DELETES"])
def test_delete_files_are_honoured_or_refused(tmp_path, monkeypatch, content):
    table = catalog(tmp_path).create_table("n.t", rows(0).schema)
    table.append(rows(0))
    table.append(rows(1))
    target = min(table.scan().plan_files(), key=lambda task: task.file.lower_bounds[1] != bytes(8))
    gone, path = [1, 70, 599], tmp_path / "deletes.parquet"
    pq.write_table(pa.table({"file_path": [target.file.file_path] * 3, "pos": gone}), path)
    entry = DataFile.from_args(
        content=DataFileContent[content],
        file_path=path.as_uri(),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=3,
        file_size_in_bytes=path.stat().st_size,
        equality_ids=[1] if content == "EQUALITY_DELETES" else None,
    )
    entry.spec_id = 0
    # PyIceberg reads delete files, but writes only manifests of data.
    monkeypatch.setattr(ManifestWriterV2, "content", lambda self: ManifestContent.DELETES)
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(entry)
    if content == "EQUALITY_DELETES":
        with pytest.raises(fr.InputError, match="equality deletes"):
            fr.curve("label", "score", data=table)
    else:
        current = table.scan().to_arrow()
        assert len(current) == 1197
        agree(table, current)


def test_tables_in_a_store(store, tmp_path):
    endpoint = f"http://{store.endpoint}"
    options = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET, "aws_region": "us-east-1"}
    options |= {"aws_endpoint_url": endpoint, "aws_allow_http": "true"}
    table = delta_with_history(uri := f"s3://{store.bucket}/delta", storage_options=options)
    agree(store.uri(f"{store.bucket}/delta"), table)
    agree(DeltaTable(uri, storage_options=options), table)
    options = {"s3.endpoint": endpoint, "s3.access-key-id": KEY, "s3.secret-access-key": SECRET}
    options |= {"s3.region": "us-east-1", "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}
    table = iceberg_with_history(tmp_path, warehouse=f"s3://{store.bucket}/ice", **options)
    for data in (table, store.uri(table.metadata_location.removeprefix("s3://"))):
        agree(data, table.scan().to_arrow())


def test_late_labels_in_another_table(tmp_path):
    write_deltalake(tmp_path / "scores", rows(0).drop_columns("label"), partition_by=["zone"])
    write_deltalake(tmp_path / "labels", rows(0).select(["id", "label"]))
    data = fr.Source(tmp_path / "scores", join=tmp_path / "labels", on="id")
    assert fr.curve("label", "score", data=data).auc() == fr.curve(*sample(600)[:2]).auc()


@pytest.mark.parametrize(
    ("extra", "library", "marker"),
    [
        ("delta", "deltalake", "_delta_log/0.json"),
        ("iceberg", "pyiceberg", "metadata/v1.metadata.json"),
    ],
)
def test_a_damaged_log_or_a_missing_library_is_named(tmp_path, monkeypatch, extra, library, marker):
    (tmp_path / marker).parent.mkdir()
    (tmp_path / marker).write_text("{")
    assert "Cannot read the log" in cli("eval", tmp_path, *COLUMNS, code=2).output
    monkeypatch.delitem(sys.modules, f"fastroc.readers.formats.lakes.{extra}")
    for name in [name for name in sys.modules if name.partition(".")[0] == library]:
        monkeypatch.setitem(sys.modules, name, None)
    assert f'pip install ".[{extra}]"' in cli("eval", tmp_path, *COLUMNS, code=2).output
