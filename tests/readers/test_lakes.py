"""Real Delta and Iceberg tables, against the rows that their own libraries read."""

import datetime
import json
import shutil
import struct
import sys
import zlib
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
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
from pyroaring import BitMap

import fastroc as fr
from tests.helpers import assert_close, cli, cli_json, same_counts, sample, shrunk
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
    table.append(table.scan().to_arrow())  # The hint is now stale.
    assert "only its catalog knows" in cli("eval", folder, *COLUMNS, code=2).output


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


def test_tables_on_any_filesystem(tmp_path):
    memory = fsspec.filesystem("memory")
    table = delta_with_history(tmp_path / "delta")
    DeltaTable(tmp_path / "delta").create_checkpoint()
    write_deltalake(tmp_path / "delta", table, mode="append")
    iceberg = iceberg_with_history(tmp_path)
    current, metadata = iceberg.scan().to_arrow(), iceberg.metadata_location.rpartition("/")[2]
    for local in (tmp_path / "delta", tmp_path / "n" / "t"):
        for file in filter(Path.is_file, local.rglob("*")):
            memory.pipe(
                f"/{tmp_path.name}/{local.name}/{file.relative_to(local).as_posix()}",
                file.read_bytes(),
            )
        shutil.rmtree(local)
    for path, expected in (
        ("delta", pa.concat_tables([table] * 2)),
        (f"t/metadata/{metadata}", current),
    ):
        data = fr.Source(f"/{tmp_path.name}/{path}", filesystem=memory)
        same_counts(
            fr.curve("label", "score", data=data), fr.curve("label", "score", data=expected)
        )


def delta_by_hand(path, fields, file, *, mode, partitions=None, stats=None, **writing):
    """Write a log of one file. A field is its name, type, id and physical name."""

    def spelt(name, type_, number, physical):
        mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": physical}
        return {"name": name, "type": type_, "nullable": True, "metadata": mapping if mode else {}}

    (path / "_delta_log").mkdir(parents=True)
    pq.write_table(file, path / "a.parquet", **writing)
    partitions = partitions or {}
    metadata = {
        "id": "t",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": [spelt(*f) for f in fields]}),
        "partitionColumns": [field[0] for field in fields if field[3] in partitions],
        "configuration": {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "9"}
        if mode
        else {},
    }
    add = {"path": "a.parquet", "partitionValues": partitions, "modificationTime": 1}
    add |= {"size": (path / "a.parquet").stat().st_size, "dataChange": True}
    if stats:
        add["stats"] = json.dumps({"numRecords": len(file), "minValues": stats, "maxValues": stats})
    protocol = {"minReaderVersion": 2, "minWriterVersion": 5}
    actions = [{"protocol": protocol}, {"metaData": metadata}, {"add": add}]
    (path / "_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
    return path


def as_delta_reads(path):
    return pa.table(
        QueryBuilder().register("t", DeltaTable(path)).execute("select * from t").read_all()
    )


SCORED = [("label", "boolean", 1, "label"), ("score", "float", 2, "score")]


def test_delta_names_that_are_used_again(tmp_path):
    fields = [*SCORED, ("old_zone", "string", 3, "zone"), ("zone", "string", 4, "region")]
    fields += [("old_n", "long", 5, "n"), ("n", "long", 6, "m")]
    file = (
        rows(0)
        .select(["label", "score"])
        .append_column("n", [[1] * 600])
        .append_column("m", [[7] * 600])
    )
    parts = {"zone": "Z", "region": "R"}
    delta_by_hand(tmp_path, fields, file, mode="name", partitions=parts, stats={"n": 1, "m": 7})
    found = fr.evaluate("label", "score", by=["old_zone", "zone"], data=tmp_path)
    assert list(found.slices) == [("Z", "R")]
    for where in ([("n", "==", 7)], [("old_n", "==", 1)], [("old_zone", "==", "Z")]):
        agree(tmp_path, as_delta_reads(tmp_path), by="old_zone", where=where)


def test_delta_finds_columns_by_id(tmp_path):
    labels, scores, _ = sample(600)
    columns = {"x": (labels, 1), "y": (scores, 2), "score": (1 - scores, 3)}
    schema = pa.schema(
        pa.field(name, pa.array(values).type, metadata={"PARQUET:field_id": str(number)})
        for name, (values, number) in columns.items()
    )
    file = pa.table([values for values, _ in columns.values()], schema=schema)
    delta_by_hand(tmp_path, SCORED, file, mode="id")
    same_counts(fr.curve("label", "score", data=tmp_path), fr.curve(labels, scores))


def test_a_file_gets_the_types_of_its_table(tmp_path):
    times = pa.array([datetime.datetime(2026, 1, 1, k) for k in range(4)], pa.timestamp("us"))
    file = pa.table(
        {"label": [True, False] * 2, "score": pa.array([0.7, 0.7, 0.9, 0.8], "f4"), "at": times}
    )
    fields = [SCORED[0], ("score", "double", 2, "score"), ("at", "timestamp", 3, "at")]
    delta_by_hand(tmp_path, fields, file, mode=None, use_deprecated_int96_timestamps=True)
    for where, count in ((("score", ">=", 0.7), 2), (("at", "<", "2026-01-01T04:00+01:00"), 3)):
        assert fr.curve("label", "score", data=fr.Source(tmp_path, where=[where])).rows == count
    agree(tmp_path, as_delta_reads(tmp_path), by="at")


def test_iceberg_structs_defaults_and_earlier_snapshots(tmp_path):
    labels, scores, _ = sample(600)
    out = pa.StructArray.from_arrays([scores, 1 - scores], ["p", "q"])
    first = pa.table({"label": labels, "out": out, "all": [[{"a": s}] for s in scores.tolist()]})
    table = catalog(tmp_path).create_table("n.t", first.schema)
    table.append(first)
    earlier = table.current_snapshot().snapshot_id
    with table.update_schema() as update:
        update.rename_column("out.p", "yes")
        update.rename_column("out.q", "no")
        update.rename_column("all.element.a", "b")
    table.append(table.scan().to_arrow())
    current = table.scan().to_arrow()
    for score in ("out.yes", "all[0].b"):
        agree(table, current, by=None, score=score)
    agree(table.scan(snapshot_id=earlier), first, by=None, score="out.p")
    with pytest.raises(fr.InputError, match="row_filter"):
        fr.curve("label", "out.yes", data=table.scan(row_filter="label = true"))
    with table.update_schema() as update:
        update.add_column(("out", "kind"), StringType())
    document = table.metadata.model_dump(mode="json")
    document["schemas"][-1]["fields"][1]["type"]["fields"][-1]["initial-default"] = "web"
    (path := tmp_path / "n" / "t" / "metadata" / "x.metadata.json").write_text(json.dumps(document))
    assert list(fr.evaluate("label", "out.yes", by="out.kind", data=path).slices) == [("web",)]


def test_a_table_keeps_its_own_file_io(tmp_path):
    table = iceberg_with_history(tmp_path, **{"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"})
    current, opened, new_input = table.scan().to_arrow(), [], table.io.new_input
    table.io.new_input = lambda location: opened.append(location) or new_input(location)
    agree(table, current)
    assert any(location.endswith(".parquet") for location in opened)


def test_iceberg_deletion_vectors(tmp_path, monkeypatch):
    table = catalog(tmp_path).create_table("n.t", rows(0).schema)
    table.append(rows(0))
    (task,) = table.scan().plan_files()
    bitmap = bytes.fromhex("d1d33964") + struct.pack("<QI", 1, 0) + BitMap([1, 70, 599]).serialize()
    blob = struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    about = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
    about |= {
        "offset": 4,
        "length": len(blob),
        "properties": {"referenced-data-file": task.file.file_path},
    }
    footer = json.dumps({"blobs": [about]}).encode()
    ending = struct.pack("<II", len(footer), 0) + b"PFA1"
    (path := tmp_path / "v.puffin").write_bytes(b"PFA1" + blob + b"PFA1" + footer + ending)
    entry = DataFile.from_args(
        content=DataFileContent.POSITION_DELETES,
        file_path=path.as_uri(),
        file_format=FileFormat.PUFFIN,
        partition=Record(),
        record_count=3,
        file_size_in_bytes=path.stat().st_size,
    )
    entry.spec_id = 0
    monkeypatch.setattr(ManifestWriterV2, "content", lambda self: ManifestContent.DELETES)
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(entry)
    current = table.scan().to_arrow()
    assert len(current) == 597
    agree(table, current)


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
