"""Dask, on a real cluster of worker processes on 127.0.0.1."""

import contextlib
import copy
import gc
import os
import pickle
import signal
import time
from functools import partial
from unittest import mock

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import fastroc as fr
from fastroc.runtime import job
from fastroc.runtime.cluster import home_of
from tests.helpers import (
    assert_close,
    classes_sample,
    cli,
    cli_json,
    same_counts,
    sample,
    shrunk,
    write_parquet,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::fastroc.errors.UndefinedMetricWarning"),
]

LOCAL = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "processes": True,
    "threads_per_worker": 1,
}


@pytest.fixture(scope="module")
def client():
    # Some seconds after a worker dies, the cluster gives it up for good if it is then absent. That
    # may be just when the next test has killed it again.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patience, LocalCluster(n_workers=2, **LOCAL) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def engine(client):
    return fr.Engine(dask=client)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each file meets its slices and classes in another order, and lacks some."""
    folder = tmp_path_factory.mktemp("parts")
    for part in range(20):
        (y, s, w), (k, p, tags), n = (
            sample(3000, seed=part),
            classes_sample(3000, seed=part),
            np.arange(3000),
        )
        words = np.array(["ant", "bee", "cat", f"own {part % 3}"])
        write_parquet(
            folder / f"{part}.parquet",
            **{"y": y, "s": s, "t": (s * 9 - 4).round(), "w": w, "flag": s > 0.5},
            by=np.array(["a", "b", None])[(n + part) % 3].tolist(),
            side=np.where(n < 2900, "wide", words[n % 4]),
            user=np.where(n % 2, "giant", np.char.add("u" * part, (n % 50).astype(str))),
            holes=np.where(words[n % 4] == "own 2", np.nan, s[::-1]),
            **{"k": k, "p": p.tolist(), "tags": tags.tolist()},
            **{"truth": words[(n + part) % 4], "guess": words[k]},
            region=n % 300,
        )
    return folder


@contextlib.contextmanager
def small_tasks():
    """Four files make two tasks; a bin of 1,500 rows is too large to move; and slabs are many."""
    sizes = job.Sizes(2000, 500, 100_000, 750, 2, 2, 75, task_rows=6000)
    with mock.patch.object(job, "LARGEST", sizes):
        yield


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_cluster_gives_the_local_answer(engine, folder, weight, tmp_path):
    folder = folder / "[0-4].parquet"
    local = fr.evaluate("y", ["s", "t"], by="by", data=folder, weight=weight)
    # Five tasks, three at a time, make two rounds of exchange.
    with shrunk(batch=375, slab=500), mock.patch("fastroc.tally.exchange._FAN_IN", 3):
        remote = fr.evaluate("y", ["s", "t"], data=folder, weight=weight, engine=engine)
    sliced = fr.evaluate("y", ["s", "t"], by="by", data=folder, weight=weight, engine=engine)
    assert list(sliced.slices) == [("a",), ("b",), (None,)]
    for name in local:
        ours, theirs = remote[name], local[name]
        assert (ours.auc(), ours.best("f1"), ours.at(0.5)) == (
            theirs.auc(),
            theirs.best("f1"),
            theirs.at(0.5),
        )
        assert ours.hull().vertices == theirs.hull().vertices
        assert ours.auc_interval().low == pytest.approx(theirs.auc_interval().low, abs=1e-12)
        assert ours.metric("eer") == theirs.metric("eer")
        assert sliced.slices[None,][name].auc() == local.slices[None,][name].auc()
    drawn = [ev["t"].bootstrap("ks", replicates=3).low for ev in (remote, local)]
    assert drawn[0] == pytest.approx(drawn[1], abs=1e-12)
    remote["t"].save(tmp_path / "t.tally")
    same_counts(fr.load(tmp_path / "t.tally"), local["t"])


JOBS = {
    "evaluate": lambda **o: fr.evaluate("y", ["s", "holes"], by="side", missing="drop", **o),
    "compare": lambda **o: fr.compare("y", "s", "t", by="side", **o),
    "clusters": lambda **o: fr.compare("y", "s", "t", cluster="user", **o),
    "scan": lambda **o: fr.scan("y", "s", ["side", "holes", "t"], **o),
    "scan of recall": lambda **o: fr.scan(
        "y", "s", "by", metric="recall@fpr=0.1", cluster="region", **o
    ),
    "paired scan": lambda **o: fr.scan("y", "s", "holes:q3", baseline="t", **o),
    "review": lambda **o: fr.evaluate("y", ["s", "t"], baseline="t", by="holes:q3", **o),
    "clustered rule": lambda **o: fr.check(
        "y",
        "s",
        ["fpr.high < 0.2", "average_precision.low > 0", "delta.max_f1.low > 0"],
        baseline="t",
        by="by",
        cluster="region",
        rule=fr.evaluate("y", "s", by="k", **o).best(max_fpr=0.1),
        **o,
    ),
    "grouped_auc": lambda **o: fr.grouped_auc("y", "s", "user", **o),
    "check": lambda **o: fr.check(
        "y",
        "s",
        ["auc.low > 0.7", "delta.auc.low > 0"],
        baseline="t",
        by="region",
        min_positives=12,
        **o,
    ),
    "confusion": lambda **o: fr.confusion("y", "flag", **o),
    "confusion_matrix": lambda **o: fr.confusion_matrix("truth", "guess", **o),
    "multioutput": lambda **o: fr.multioutput(["truth", "y"], ["guess", "flag"], **o),
    "multiclass": lambda **o: fr.multiclass("k", "p", softmax=True, **o),
    "multilabel": lambda **o: fr.multilabel("tags", "p", **o),
    "sliced multiclass": lambda **o: fr.multiclass("k", "p", softmax=True, by="side", **o),
    "sliced multilabel": lambda **o: fr.multilabel("tags", "p", by="side", **o),
}


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize(("sizes", "weight"), [(contextlib.nullcontext, None), (small_tasks, "w")])
def test_every_entry_point_gives_the_local_answer(engine, folder, name, sizes, weight):
    options = {"data": folder / "[0-3].parquet", "weight": weight}
    local = JOBS[name](**options)
    with sizes():
        remote = JOBS[name](**options, engine=engine)
    assert_close(remote.to_dict(), local.to_dict())
    if weight is None:
        for result in (copy.deepcopy(remote), pickle.loads(pickle.dumps(remote))):
            assert_close(result.to_dict(), local.to_dict())
    if name == "grouped_auc":
        assert_close(remote.table().to_pylist(), local.table().to_pylist())


def test_sliced_groups_and_saved_files(engine, folder, tmp_path):
    files = [folder / f"{k}.parquet" for k in range(3)]
    remote, local = (
        fr.grouped_auc("y", "s", "user", by="side", data=files, engine=e) for e in (engine, None)
    )
    assert_close(remote.to_dict(), local.to_dict())
    for k, score in enumerate("sst"):
        day = fr.evaluate("y", {"m": score}, by="side", data=files[k], engine=engine)
        day.save(tmp_path / f"{k}.tally")
    merged = fr.merge(tmp_path, engine=engine)
    assert merged["m"].tally.is_remote
    assert_close(merged.to_dict(), fr.merge(tmp_path).to_dict())
    assert_close(fr.load(tmp_path / "2.tally", engine=engine).to_dict(), day.to_dict())
    assert_close(
        fr.merge([day, merged]).to_dict(), fr.merge([day, merged], engine=engine).to_dict()
    )


def test_folds_over_many_slices_are_a_few_tasks(client, engine, folder):
    remote, local = (
        fr.evaluate("y", "s", by="region", data=folder, engine=e) for e in (engine, None)
    )
    with mock.patch.object(client, "submit", wraps=client.submit) as submit:
        table = remote.table(["auc", "average_precision", "ks"])
    assert table.num_rows == 301 and 0 < submit.call_count < 30
    assert_close(table.to_pylist(), local.table(["auc", "average_precision", "ks"]).to_pylist())


def held_tasks(client):
    return {key.rpartition("-")[0] for keys in client.has_what().values() for key in keys}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_workers_keep_only_the_tally_and_only_until_the_curve_is_closed(client, engine, folder):
    gc.collect()  # A failed job's traceback may hold on to its tasks.
    with fr.curve("y", "s", data=folder, engine=engine) as curve:
        slabs = curve.tally.slabs
        assert not any(slab.in_memory for slab in slabs)
        assert len({home_of([slab]) for slab in slabs}) >= 2  # So each worker can have a part.
        wait_until(lambda: held_tasks(client) == {"merge"})
        del slabs
    wait_until(lambda: not held_tasks(client))


class DiesOnce(WorkerPlugin):
    def __init__(self, mark, task):
        self.mark, self.task = mark, task

    def transition(self, key, start, finish, **_):
        if str(key).startswith(self.task) and finish == "executing":
            try:
                self.mark.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@contextlib.contextmanager
def dying(client, mark, task):
    client.register_plugin(DiesOnce(mark, task), name="dies")
    yield
    assert mark.exists()
    client.wait_for_workers(2, timeout=60)
    client.unregister_worker_plugin("dies")


def test_killing_a_worker_changes_nothing(client, engine, folder, tmp_path):
    local = fr.curve("y", "s", data=folder)
    with dying(client, tmp_path / "died", "merge"):
        remote = fr.curve("y", "s", data=folder, engine=engine)
    assert remote.auc() == local.auc()
    before = set(client.run(os.getpid).values())
    for pid in before:  # And then all that hold its slabs.
        os.kill(pid, signal.SIGKILL)
    assert remote.hull().vertices == local.hull().vertices
    wait_until(lambda: len(set(client.run(os.getpid, on_error="ignore").values()) - before) == 2)


def test_killing_a_worker_during_a_shuffle_changes_nothing(client, engine, folder, tmp_path):
    with dying(client, tmp_path / "died", "cut_rows"):
        remote = fr.compare("y", "s", "t", cluster="user", by="by", data=folder, engine=engine)
    local = fr.compare("y", "s", "t", cluster="user", by="by", data=folder)
    assert_close(remote.to_dict(), local.to_dict())


def test_an_adaptive_cluster_starts_from_no_workers(folder):
    with (
        LocalCluster(n_workers=0, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=1000)
        remote = fr.curve("y", "s", data=folder, engine=fr.Engine(dask=client))
        assert remote.auc() == fr.curve("y", "s", data=folder).auc()


@pytest.mark.parametrize(
    ("first", "second", "call", "message"),
    [
        (
            ["p", "n"],
            ["p", "other"],
            partial(fr.curve, "x", "s", positive="p"),
            "third value, 'other'.*b.parquet",
        ),
        ([1, 2], ["1", "2"], partial(fr.grouped_auc, "y", "s", "x"), "two types"),
        ([1, 2], ["1", "2"], partial(fr.evaluate, "y", "s", by="x"), "several types"),
        (
            [[1, 2]] * 2,
            [[1, 2, 3]] * 2,
            partial(fr.multiclass, "y", "x", softmax=False),
            "one score per class",
        ),
        ([1.0, 2.0], [1.0, None], partial(fr.curve, "y", "x"), "row 1 of .*b.parquet"),
    ],
)
def test_what_no_one_worker_can_see_is_checked(engine, tmp_path, first, second, call, message):
    write_parquet(tmp_path / "a.parquet", y=[0, 1], s=[1.0, 2.0], x=first)
    write_parquet(tmp_path / "b.parquet", y=[0, 1], s=[1.0, 2.0], x=second)
    with pytest.raises(fr.InputError, match=message):
        call(data=tmp_path, engine=engine)


@pytest.mark.parametrize("name", JOBS)
def test_a_task_may_find_no_rows(engine, folder, name):
    data = fr.Source(folder / "[01].parquet", where=[("user", "in", ["0x", "u2", "u4", "u6"])])
    assert_close(JOBS[name](data=data, engine=engine).to_dict(), JOBS[name](data=data).to_dict())


def test_tasks_that_read_7_and_7_point_0_make_one_slice(engine, tmp_path):
    for name, seven, other in [("a", "7", "1"), ("b", "7.0", "2.0")]:
        lines = [f"0,0.1,{seven}", f"1,0.9,{seven}", f"1,,{seven}", f"1,0.5,{other}"]
        (tmp_path / f"{name}.csv").write_text("\n".join(["y,s,g", *lines]))
    slices = fr.evaluate("y", "s", by="g", data=tmp_path, missing="drop", engine=engine).slices
    found = [(key, part.rows, part.dropped) for (key,), part in slices.items()]
    assert found == [(1, 1, 0), (2, 1, 0), (7, 4, 2)]
    assert slices[7,]["s"].auc() == 1


def test_the_command_line_and_the_refusals(client, engine, folder):
    flags = [folder, "--label", "y", "--score", "s", "--by", "by"]
    address = ["--dask", client.scheduler.address]
    for command in (["eval", "--group", "user"], ["compare", "--baseline", "t"]):
        assert_close(*(cli_json(*command, *flags, *more) for more in (address, [])))
    assert "files" in cli("eval", "-", *flags[1:5], *address, input="y,s\n1,2\n", code=2).stderr
    with pytest.raises(fr.InputError, match="files"):
        fr.curve([0, 1], [0, 1], engine=engine)
    with pytest.raises(fr.InputError, match="merge an accumulator from each"):
        fr.Accumulator(engine=engine)


def test_what_parts_learn_apart_is_put_together(engine, tmp_path):
    """Only the last part has long ids, dropped rows, or the third class."""
    for part in range(3):
        (y, s, _), (k, p, _), n = (
            sample(300, seed=part),
            classes_sample(300, seed=part),
            np.arange(300),
        )
        write_parquet(
            tmp_path / f"{part}.parquet",
            **{"y": y, "s": np.where((n % 2) * (part == 2), np.nan, s), "by": n % 2},
            **{f"p_{name}": p[:, j] for j, name in enumerate("abc")},
            k=np.array(list("abc"))[k % (2 + part // 2)],
            id=[str(j % 7) * (500 if part == 2 and j % 50 == 0 else 1) for j in n],
        )
    least = sum(int(sample(300, seed=part).labels[1::2].sum()) for part in range(3))
    given = {"by": "by", "missing": "drop", "lower": True}
    for call in (
        partial(fr.multiclass, "k", ["p_c", "p_a", "p_b"], softmax=False),
        partial(fr.grouped_auc, "y", "s", "id", **given),
        partial(fr.compare, "y", "s", "p_a", cluster="id", **given),
        partial(fr.check, "y", "s", "auc > 0", min_positives=least + 1, **given),
    ):
        assert_close(call(data=tmp_path, engine=engine).to_dict(), call(data=tmp_path).to_dict())


def test_workers_read_tables_and_stores(engine, tmp_path, store):
    from tests.readers.test_lakes import delta_with_history, iceberg_with_history
    from tests.readers.test_stores import TABLE, put_days

    put_days(store)
    iceberg = iceberg_with_history(tmp_path)
    cases = [
        (tmp_path / "delta", delta_with_history(tmp_path / "delta")),
        (iceberg, iceberg.scan().to_arrow()),
        (store.uri(f"{store.bucket}/night run"), TABLE),
    ]
    for data, rows in cases:
        with small_tasks():
            found = fr.curve("label", "score", data=data, engine=engine)
        same_counts(found, fr.curve("label", "score", data=rows))


@pytest.mark.parametrize("sizes", [contextlib.nullcontext, small_tasks])
def test_probabilities_capacity_money_and_rules(engine, folder, sizes, tmp_path):
    names = ["log_loss", "ece", "lift@top=3%", "value_recall@fpr=0.1", "value_recall@top=5%"]

    def answers(engine):
        result = fr.evaluate("y", "s", by="by", value="w", data=folder, engine=engine)
        curve, path = result["s"], tmp_path / "t.tally"
        rule = curve.cheapest(cost_fn="value", max_fpr=0.2, level=0.9).rule
        result.save(path)
        return [
            result.to_dict(names[0], level=0.9),
            curve.bootstrap(names[3], replicates=20).to_dict(),
            fr.merge([path, result], engine=engine).to_dict(names),
            [
                curve.isotonic().to_dict(),
                curve.gains().to_pydict(),
                curve.calibration().to_pydict(),
            ],
            fr.check(result, None, ["value_recall.low > 0", "fpr < 1"], rule=rule).to_dict(),
            fr.check(result, None, "delta.auc.low < 0", baseline=result).to_dict(),
        ]

    with sizes():
        found = answers(engine)
    assert_close(found, answers(None))
