"""The memory budget, and what happens when the machine fails."""

import contextlib
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import fastroc as fr
from fastroc import _platform
from fastroc.columns.decoders import Scores
from tests.helpers import (
    FRAUD,
    assert_close,
    needs_linux,
    needs_posix,
    python,
    sample,
    shrunk,
    write_parquet,
)

# They share one large file.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("budget"),
    pytest.mark.usefixtures("compiled_kernels"),
]

ROWS = 8_000_000

MEASURE = """
import re, sys, fastroc as fr
def resident(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
def job(data):
    options = dict(data=data, engine=fr.Engine(memory="100MB", threads=int(sys.argv[3])))
    return {call}
job(sys.argv[1])
open("/proc/self/clear_refs", "w").write("5")
before = resident("VmRSS")
print(job(sys.argv[2]), resident("VmHWM") - before)
"""


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    """A small and a large file, each of one row group."""
    folder = tmp_path_factory.mktemp("dumps")
    y, a, w = sample(ROWS, dtype="f8")
    ids = np.random.default_rng(1).integers(0, 10**6, ROWS, np.int32)
    columns = {"y": y, "a": a, "b": 0.5 + a[::-1] * 1e-7, "w": w, "id": ids, "part": ids % 7}
    small = write_parquet(folder / "small.parquet", **{k: v[:300_000] for k, v in columns.items()})
    return small, write_parquet(folder / "large.parquet", ROWS, **columns)


@needs_linux
@pytest.mark.parametrize(
    ("call", "threads"),
    [
        ("fr.curve('y', 'a', **options).average_precision()", 64),
        ("fr.curve('y', 'b', weight='w', **options).hull().auc()", 2),
        ("fr.evaluate('y', ['a', 'b'], by='part', **options).slices[3,]['a'].auc()", 2),
        (
            "fr.curve('y', 'a', weight='w', **options).save(p := str(options['data']) + '.tally')"
            " or fr.load(p, engine=options.get('engine')).auc()",
            2,
        ),
        ("fr.grouped_auc('y', 'a', 'id', **options).value", 2),
        ("fr.compare('y', 'a', 'b', cluster='id', **options).z", 2),
        ("fr.compare('y', 'a', 'b', metric='average_precision', by='part', **options).z", 2),
        ("fr.scan('y', 'a', ['part', 'id'], **options).slices[0].test.z", 2),
        ("fr.multiclass('y', ['b', 'a'], softmax=False, **options).auc(strategy='ovo')", 2),
    ],
)
def test_peak_memory_stays_within_the_budget(dumps, call, threads):
    expected = eval(call, {"fr": fr, "options": {"data": dumps[1]}})
    value, added = python(MEASURE.format(call=call), *dumps, threads).stdout.split()
    assert float(value) == pytest.approx(expected, rel=1e-10)
    assert int(added) < 100e6


def added_memory(call, small, large):
    value, added = python(MEASURE.format(call=call), small, large, 2).stdout.split()
    return float(value), int(added)


@needs_linux
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_long_list_of_values_stays_within_the_budget(tmp_path, suffix):
    for name, count in (("small", 100_000), ("large", 2_000_000)):
        y, a, _ = sample(count)
        table = pa.table({"y": y, "a": a, "id": (np.arange(count) % 500_000).astype(str)})
        (csv.write_csv if suffix == "csv" else pq.write_table)(table, tmp_path / f"{name}.{suffix}")
    source = "fr.Source(data, where=[('id', 'in', list(map(str, range(0, 100_000, 10))))])"
    call = f"fr.curve('y', 'a', data={source}, engine=options['engine']).rows"
    rows, added = added_memory(call, tmp_path / f"small.{suffix}", tmp_path / f"large.{suffix}")
    assert rows == 40_000 and added < 100e6


@needs_linux
def test_many_tallies_merge_within_the_budget(tmp_path):
    for name, days in (("small", 3), ("large", 150)):
        (tmp_path / name).mkdir()
        for day in range(days):
            fr.evaluate(*sample(2000, seed=day)[:2], by=np.arange(2000) % 200).save(
                tmp_path / name / f"{day}.tally"
            )
    call = "fr.merge(data, engine=options['engine']).rows"
    rows, added = added_memory(call, tmp_path / "small", tmp_path / "large")
    assert rows == 300_000 and added < 100e6


@needs_linux
def test_a_hull_of_soft_labels_stays_within_the_budget(tmp_path):
    for name, count in (("small", 100_000), ("large", 2_000_000)):
        p = np.random.default_rng(0).random(count)  # Every point is a vertex.
        write_parquet(
            tmp_path / name, y=np.repeat([1, 0], count), a=np.tile(p, 2), w=np.append(p, 1 - p)
        )
    call = "fr.curve('y', 'a', weight='w', **options).metric('hull_auc')"
    area, added = added_memory(call, tmp_path / "small", tmp_path / "large")
    assert area == pytest.approx(fr.curve("y", "a", weight="w", data=tmp_path / "large").auc())
    assert added < 100e6


@needs_linux
def test_long_slice_values_are_written_within_the_budget(tmp_path):
    for name, count in (("small", 2000), ("large", 200_000)):
        y, a, _ = sample(count, dtype="f8")
        by = pa.DictionaryArray.from_arrays(np.arange(count) % 2, ["a" * 3000, "b" * 3000])
        write_parquet(tmp_path / name, y=y, a=a, by=by)
    call = "fr.evaluate('y', 'a', by='by', **options).write_table(data + '.parquet') or 0"
    assert added_memory(call, tmp_path / "small", tmp_path / "large")[1] < 100e6


@needs_linux
def test_a_join_spills_to_stay_within_the_budget(tmp_path):
    for name, count in (("small", 300_000), ("large", ROWS)):
        (y, a, _), ids = sample(count), np.arange(count)
        write_parquet(tmp_path / name, id=ids, a=a)
        write_parquet(tmp_path / f"{name}.late", id=ids[::-1], y=y[::-1])
    source = "fr.Source(data, join=data + '.late', on='id')"
    call = f"fr.curve('y', 'a', data={source}, engine=fr.Engine(memory='400MB')).auc()"
    paths = tmp_path / "small", tmp_path / "large"
    value, added = python(MEASURE.format(call=call), *paths, 2).stdout.split()
    assert float(value) == fr.curve(y, a).auc() and int(added) < 400e6


def test_arrays_that_cannot_fit_point_to_the_alternatives(dumps):
    curve = fr.curve("y", "a", data=dumps[1], engine=fr.Engine(memory="100MB"))
    for method in (curve.roc, curve.pr, curve.counts, lambda: curve.roc(tolerance=1e-8)):
        with pytest.raises(fr.InputError, match="tolerance.*write_table"):
            method()
    assert len(curve.roc(tolerance=1e-3).fpr) < 10_000


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2e9), ("512 MiB", 2**29), ("1.5g", 1.5e9), (10**8, 1e8)]
)
def test_memory_sizes(text, size):
    assert fr.Engine(memory=text).memory == size


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": "1MB"}, "minimum is 64MB"),
        ({"memory": "lots"}, "such as '2GB'"),
        ({"threads": 0}, "1 or more"),
        ({"spill_dir": "/no/such/folder"}, "/no/such/folder"),
        ({"dask": "tcp://127.0.0.1:1"}, "distributed.Client"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(fr.InputError, match=message):
        fr.Engine(**settings)


def test_container_limits_are_the_tightest_on_the_way_up(tmp_path):
    (tmp_path / "pod/job").mkdir(parents=True)
    (tmp_path / "own").write_text("0::/pod/job\n")
    (tmp_path / "pod/memory.max").write_text("1000000000\n")
    (tmp_path / "pod/job/memory.max").write_text("max\n")
    (tmp_path / "pod/job/cpu.max").write_text("150000 100000\n")
    assert _platform.container_limits(tmp_path, str(tmp_path / "own")) == (1.5, 1e9)


def spill_files(folder, pid="self"):
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # Closed since it was listed.
            if os.readlink(link).startswith(f"{folder}/"):
                found.append(link)
    return found


@needs_linux
def test_jobs_share_a_folder_with_private_files_that_close_frees(tmp_path):
    data = [sample(500, seed=seed)[:2] for seed in (1, 2)]
    with shrunk(spill=True):
        curves = [fr.curve(*rows, engine=fr.Engine(spill_dir=tmp_path)) for rows in data]
    assert [c.hull().auc() for c in curves] == [fr.curve(*rows).hull().auc() for rows in data]
    assert {stat.S_IMODE(file.stat().st_mode) for file in spill_files(tmp_path)} == {0o600}
    assert not list(tmp_path.iterdir())
    curves[0].close()
    assert 0 < curves[1].average_precision() < 1
    with pytest.raises(fr.InputError, match="closed"):
        curves[0].auc()
    del curves
    assert not spill_files(tmp_path)


LIMITED = """
import resource, signal, sys
from fastroc.__main__ import run
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
run()
"""


@pytest.mark.parametrize("flag", ["--spill-dir", "--save", "--curve"])
@needs_posix
def test_a_full_disk_exits_with_3_and_leaves_the_old_file(dumps, tmp_path, flag):
    old = tmp_path / "old.parquet"
    old.write_text("old")
    tail = [tmp_path, "--memory", "100MB"] if flag == "--spill-dir" else [old]
    data = dumps[flag == "--spill-dir"]
    done = python(LIMITED, "eval", data, "--label", "y", "--score", "a", flag, *tail, check=False)
    assert (done.returncode, done.stdout) == (3, b"")
    assert str(tmp_path) in done.stderr.decode() and b"Traceback" not in done.stderr
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "old")


# The job says when it is writing, and waits there: watching it from outside could miss the moment.
# The call waits until the signal has come, whichever thread gets it and however early. It must then
# go on, as a real write does, since its thread may hold a lock that the main thread needs.
PAUSED = """
import os, select, signal, sys
from fastroc.__main__ import run
name, (signalled, wake) = sys.argv.pop(1), os.pipe()
real = getattr(os, name)
def pause(*args):
    os.write(1, b"!")
    select.select([signalled], [], [])
    setattr(os, name, real)
    return real(*args)
os.set_blocking(wake, False)
signal.set_wakeup_fd(wake)
signal.signal(signal.SIGINT, signal.default_int_handler)
setattr(os, name, pause)
run()
"""


@needs_linux
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.parametrize(("moment", "call"), [("spill", "pwrite"), ("out", "fsync")])
def test_a_signal_stops_the_job_and_leaves_nothing(dumps, tmp_path, stop, moment, call):
    number = getattr(signal, stop)
    for name in ("spill", "out"):
        (tmp_path / name).mkdir()
    flags = ["--memory", "100MB", "--spill-dir", tmp_path / "spill", "--save", tmp_path / "out/a"]
    command = [sys.executable, "-c", PAUSED, call, "eval", dumps[moment == "spill"], *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--label", "y", "--score", "a"], **pipes) as job:
        try:
            assert job.stdout.read(1) == b"!" and spill_files(tmp_path / moment, job.pid)
            job.send_signal(number)
            assert job.wait(timeout=60) in (128 + number, -number)
        finally:
            job.kill()
        assert b"Traceback" not in job.stderr.read()
    assert not list(tmp_path.glob("*/*"))


@pytest.mark.parametrize(
    ("fate", "word"),
    [(Path.unlink, "vanished"), (lambda p: p.write_bytes(FRAUD.read_bytes()), "changed")],
)
def test_a_source_that_moves_under_the_job_is_refused(tmp_path, monkeypatch, fate, word):
    labels, scores, _ = sample(100)
    paths = [write_parquet(tmp_path / f"{k}.parquet", y=labels, s=scores) for k in range(2)]
    decode, pending = Scores.decode, [paths[1]]

    def meddle(*args):
        if pending:
            fate(pending.pop())
        return decode(*args)

    monkeypatch.setattr(Scores, "decode", meddle)
    with pytest.raises(fr.InputError, match=f"1.parquet {word}"):
        fr.curve("y", "s", data=tmp_path, engine=fr.Engine(threads=1))


def test_a_stream_is_not_held_whole():
    labels, scores, _ = sample(200_000, digits=2)
    peak, schema = 0, pa.schema({"y": pa.bool_(), "s": pa.float64()})

    def batches():
        nonlocal peak
        for _ in range(60):
            peak = max(peak, pa.total_allocated_bytes())
            yield pa.record_batch({"y": labels, "s": scores}).cast(schema)

    before = pa.total_allocated_bytes()
    curve = fr.curve("y", "s", data=pa.RecordBatchReader.from_batches(schema, batches()))
    assert (curve.rows, curve.auc()) == (12_000_000, fr.curve(labels, scores).auc())
    assert peak - before < 30e6


def test_one_long_id_among_few_rows():
    labels, scores, _ = sample(12_000)
    ids = [str(k % 1000 or "x" * 1000) for k in range(12_000)]
    found = fr.grouped_auc(labels, scores, ids, engine=fr.Engine(memory="256MB", threads=2))
    assert found.value == pytest.approx(
        fr.grouped_auc(labels, scores, np.arange(12_000) % 1000).value
    )


@needs_linux
def test_many_models_share_their_spill_files(tmp_path):
    labels, scores, _ = sample(60)
    with shrunk(spill=True):
        engine = fr.Engine(spill_dir=tmp_path)
        result = fr.evaluate(labels, {str(k): np.sort(scores) for k in range(30)}, engine=engine)
    assert len(result) == 30 and 0 < len(spill_files(tmp_path)) <= 2


@needs_linux
@pytest.mark.parametrize("first", ["pass", "import pyarrow"])
@needs_posix
def test_a_job_fits_under_an_address_limit(tmp_path, first):
    labels, scores, _ = sample(200_000)
    np.savetxt(
        path := tmp_path / "d.csv", np.c_[labels, scores], "%.6f", ",", header="y,s", comments=""
    )
    call = "fr.curve('y', 's', data=path, engine=fr.Engine(threads=16)).auc()"
    limit = "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))"
    done = python(
        f"{limit}; {first}; import fastroc as fr; path = sys.argv[1]; print({call})", path
    )
    assert float(done.stdout) == eval(call, {"fr": fr, "path": path})


def test_the_soft_limit_of_a_control_group_counts(tmp_path):
    (tmp_path / "memory.max").write_text("max")
    (tmp_path / "memory.high").write_text("300000000")
    assert _platform.container_limits(tmp_path, "absent")[1] == 3e8


def test_too_many_results_are_refused_with_the_figure():
    labels, scores, _ = sample(20_000)
    models, small = dict.fromkeys("abcdefghij", scores), fr.Engine(memory="64MB")
    with pytest.raises(fr.InputError, match="10,000 slices for 10 models would take 300MB"):
        fr.evaluate(labels, models, by=np.arange(20_000) // 2, engine=small)
    assert (
        len(fr.evaluate(labels, scores, by=np.arange(20_000) // 2, engine=small).slices) == 10_000
    )
    with pytest.raises(fr.InputError, match="1,000,000 values"):
        fr.multiclass([0, 1], np.zeros((2, 10**6), "f4"), engine=small)
    many = fr.multiclass(np.arange(800), np.eye(800, dtype="f4"), engine=small)
    assert many.auc(strategy="ovo") == 1
    with pytest.raises(fr.InputError, match="319,600 pairs of classes would take"):
        many.pairwise()


@needs_linux
@pytest.mark.parametrize("length", [1000, 5000])
def test_long_ids_stay_within_the_budget(tmp_path, length):
    """A few are legal, or nearly all are too long; either way the first rows do not show it."""
    rows = np.arange(400_000)
    is_long = rows % 10_000 == 9999 if length == 1000 else rows > 1000
    names = pa.array([*map(str, range(999)), "x" * length])
    ids = pa.DictionaryArray.from_arrays(np.where(is_long, 999, rows % 999), names)
    table = pa.table(dict(zip(["y", "a"], sample(len(rows)), strict=False)) | {"id": ids})
    for name, written in (
        (
            "few",
            table.slice(0, 990).take(np.arange(990).repeat(2)).set_column(0, "y", [[0, 1] * 990]),
        ),
        ("all", table),
    ):
        pq.write_table(written, tmp_path / f"{name}.parquet", store_schema=False)
    call = "fr.grouped_auc('y', 'a', 'id', **options).value"
    code = MEASURE.replace(
        "    return {call}",
        "    try: return {call}\n    except fr.InputError as e: return 'limit' in str(e)",
    )
    value, added = python(
        code.format(call=call), tmp_path / "few.parquet", tmp_path / "all.parquet", 2
    ).stdout.split()
    expected = fr.grouped_auc(table["y"], table["a"], ids.indices).value if length == 1000 else True
    assert eval(value) == pytest.approx(expected) and int(added) < 100e6


def test_ids_of_every_length_meet_their_own_rows():
    labels, scores, _ = sample(600)
    numbers = np.random.default_rng(0).integers(0, 12, 600)
    lengths = np.array([0, 1, 30, 31, 32, 33, 79, 80, 255, 256, 700, 1024])
    ids = [
        ("\0" if k % 2 else "a") * length
        for k, length in zip(numbers, lengths[numbers], strict=True)
    ]
    by = np.arange(600) % 2
    expected = fr.grouped_auc(labels, scores, numbers, by=by).to_dict()
    for spill in (False, True):
        with shrunk(batch=50, slab=30, spill=spill):
            found = fr.grouped_auc(labels, scores, pa.array(ids), by=by)
        assert_close(found.to_dict(), expected)
        assert found.table()["group"].to_pylist() == sorted(set(ids))
