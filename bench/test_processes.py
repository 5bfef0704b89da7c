"""`fastroc eval` as a whole process: start-up, reading, spilling and clusters."""

import functools

import pytest

from bench import dumps, timing
from bench.peers import PEERS
from bench.timing import evaluate

HUNDRED_MILLION = 10**8
AUC = ("--metric", "auc")


@pytest.fixture(scope="module")
def dump(tmp_path_factory, scale):
    folder = tmp_path_factory.mktemp("dumps")
    yield functools.cache(lambda p: dumps.write(folder / f"{p}.parquet", scale(HUNDRED_MILLION), p))
    for path in folder.iterdir():
        path.unlink()


@pytest.mark.parametrize("prevalence", [0.03, 0.5])
def test_eval(race, dump, prevalence):
    def peer(name):
        return lambda: timing.process("-m", "bench.peers", name, dump(prevalence))

    race(
        f"fastroc eval, default metrics, 100M Parquet rows, {prevalence:.0%} positive",
        lambda: evaluate(dump(prevalence)),
        floors={
            "decode-only": peer("decode-only"),
            "fastroc --metric auc": lambda: evaluate(dump(prevalence), *AUC),
        },
        peers={name: peer(name) for name in PEERS},
        target="9x as fast, and 12x with --metric auc; under 700 MB",
        rounds=4,
        tolerance=1e-7,
    )


def test_report(race, dump, folder):
    floors = {"without a report": lambda: evaluate(dump(0.03))}
    race(
        "fastroc eval --report, 100M",
        lambda: evaluate(dump(0.03), "--report", folder / "a.html"),
        floors=floors,
        target="3 s more",
        rounds=3,
    )


def test_start_up(race, folder):
    small = dumps.write(folder / "small.parquet", 569)
    imports = "import pyarrow.parquet; print('null')"
    floors = {"import pyarrow.parquet": lambda: timing.process("-c", imports)}
    race("fastroc eval, 569 rows", lambda: evaluate(small), floors=floors, rounds=15)


@pytest.mark.parametrize("shape", ["smooth", *dumps.AWKWARD])
def test_memory_cap(race, scale, folder, shape):
    path = dumps.write(folder / "a.parquet", scale(HUNDRED_MILLION), 0.5, "float64", shape)
    race(
        f"fastroc eval --memory 256MB, 100M float64, {shape}",
        lambda: evaluate(path, "--memory", "256MB"),
        floors={"uncapped": lambda: evaluate(path)},
        target="under 550 MB" + "; 3x" * (shape == "smooth"),
        rounds=1,
        tolerance=0,
    )


def test_many_threads(race, dump):
    floors = {"2 threads": lambda: evaluate(dump(0.03), "--memory", "1GB")}
    race(
        "fastroc eval --memory 1GB --threads 64, 100M",
        lambda: evaluate(dump(0.03), "--memory", "1GB", "--threads", 64),
        floors=floors,
        target="under 1.3 GB",
        rounds=1,
        tolerance=0,
    )


def test_a_billion(race, request, dump, folder):
    if not request.config.option.billion:
        pytest.skip("needs --billion, and 7 GB of disk")
    path = dumps.write(folder / "a.parquet", 10**9)

    def ten_times():
        lap = evaluate(dump(0.03))
        return lap._replace(seconds=10 * lap.seconds, answer=None)

    floors = {"10 x 100M in memory": ten_times, "uncapped": lambda: evaluate(path)}
    race(
        "fastroc eval --memory 1GB, 1B float32",
        lambda: evaluate(path, "--memory", "1GB"),
        floors=floors,
        target="under 1.3 GB; 2x per row",
        rounds=2,
        tolerance=0,
    )


def test_dask(race, dump):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": True}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        race(
            "fastroc eval --dask, 2 workers of 1 thread, 100M (memory: the client's)",
            lambda: evaluate(dump(0.03), "--dask", cluster.scheduler_address),
            floors={"local": lambda: evaluate(dump(0.03))},
            target="4x; under 400 MB",
            rounds=2,
            tolerance=0,
        )
