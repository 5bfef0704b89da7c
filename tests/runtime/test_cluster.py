"""Dask, on a real cluster of worker processes on 127.0.0.1."""

import os
import signal
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import fastroc as fr
from tests.helpers import cli, cli_json, same_counts, sample, shrunk, write_parquet


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": True}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as c:
        yield c


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for part in range(20):
        y, s, w = sample(3000, seed=part)
        by = np.array(["a", "b", None])[np.arange(3000) % 3].tolist()
        write_parquet(folder / f"{part}.parquet", y=y, s=s, t=(s * 9 - 4).round(), w=w, by=by)
    return folder


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_cluster_gives_the_local_answer(client, folder, weight, tmp_path):
    local = fr.evaluate("y", ["s", "t"], by="by", data=folder, weight=weight)
    with shrunk(batch=300, slab=500):  # Twenty tasks, so two rounds of exchange.
        engine = fr.Engine(dask=client)
        remote = fr.evaluate("y", ["s", "t"], by="by", data=folder, weight=weight, engine=engine)
    assert list(remote.slices) == [("a",), ("b",), (None,)]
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
        assert remote.slices[None,][name].auc() == local.slices[None,][name].auc()
    drawn = [ev["t"].bootstrap("ks", replicates=3).low for ev in (remote, local)]
    assert drawn[0] == pytest.approx(drawn[1], abs=1e-12)
    remote["t"].save(tmp_path / "t.tally")
    same_counts(fr.load(tmp_path / "t.tally"), local["t"])


def test_each_worker_keeps_a_part_until_the_curve_is_closed(client, folder):
    with fr.curve("y", "s", data=folder, engine=fr.Engine(dask=client)) as curve:
        assert not any(slab.in_memory for slab in curve._tally.slabs)
        held = [[key for key in keys if "merge" in key] for keys in client.has_what().values()]
        assert all(held) and len(held) == 2
    deadline = time.monotonic() + 30
    while any(client.has_what().values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


class DiesOnce(WorkerPlugin):
    def __init__(self, mark):
        self.mark = mark

    def transition(self, key, start, finish, **_):
        if str(key).startswith("merge") and finish == "executing":
            try:
                self.mark.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_killing_a_worker_changes_nothing(client, folder, tmp_path):
    local = fr.curve("y", "s", data=folder)
    client.register_plugin(DiesOnce(tmp_path / "died"), name="dies")
    remote = fr.curve("y", "s", data=folder, engine=fr.Engine(dask=client))
    assert (tmp_path / "died").exists() and remote.auc() == local.auc()
    client.wait_for_workers(2, timeout=60)
    for pid in client.run(os.getpid).values():  # And then all that hold its slabs.
        os.kill(pid, signal.SIGKILL)
    assert remote.hull().vertices == local.hull().vertices
    client.wait_for_workers(2, timeout=60)
    client.unregister_worker_plugin("dies")


def test_labels_are_checked_across_workers(client, tmp_path):
    write_parquet(tmp_path / "a.parquet", y=["p", "n"], s=[1.0, 2.0])
    write_parquet(tmp_path / "b.parquet", y=["p", "other"], s=[1.0, 2.0])
    with pytest.raises(fr.InputError, match="third value, 'other'.*b.parquet"):
        fr.curve("y", "s", data=tmp_path, positive="p", engine=fr.Engine(dask=client))


def test_the_command_line_and_the_refusals(client, folder):
    flags = [folder, "--label", "y", "--score", "s"]
    address = ["--dask", client.scheduler.address]
    ours, theirs = (cli_json("eval", *flags, *more)["results"][0] for more in (address, []))
    assert (ours["auc"], ours["optimum"]) == (theirs["auc"], theirs["optimum"])
    assert "Dask" in cli("compare", *flags, "--baseline", "t", *address, code=2).stderr
    engine = fr.Engine(dask=client)
    with pytest.raises(fr.InputError, match="files"):
        fr.curve([0, 1], [0, 1], engine=engine)
    for call in (fr.grouped_auc, fr.compare):
        with pytest.raises(fr.InputError, match="does not run on Dask"):
            call("y", "s", "t", data=folder, engine=engine)
