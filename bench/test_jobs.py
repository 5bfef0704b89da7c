"""The jobs that people run, as whole processes: two models, 100 countries and 5M users."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench import dumps, timing
from bench.test_arrays import sorting

ROWS = 10**8
PAIR = "--score score --baseline old"

# Each has its command, its target in sorts, where its answer is, and any peer.
JOBS = {
    "plain": ("eval --score score", 1.05, lambda found: found["results"][0]["auc"], None),
    "sliced": (
        "eval --score score --score old --by country --level 0.95",
        5,
        lambda found: [row["auc"] for row in found["results"] if row["slice"]],
        "duckdb-slices",
    ),
    "grouped": (
        "eval --score score --group user",
        6,
        lambda found: found["results"][0]["grouped_auc"]["value"],
        "duckdb-groups",
    ),
    "paired": (f"compare {PAIR}", 4.5, lambda found: found["z"], None),
    "clustered": (f"compare {PAIR} --cluster user", 12, lambda found: found["z"], None),
    "gate": (
        f"check {PAIR} --by country --require delta.auc.low>=0",
        10,
        lambda found: [check["value"] for check in found["checks"]],
        None,
    ),
    "bootstrap": (
        "eval --score score --metric recall@fpr=0.01 --level 0.95",
        3,
        lambda found: found["results"][0]["recall@fpr=0.01_low"],
        None,
    ),
}


@pytest.fixture(scope="module")
def dump(tmp_path_factory, scale):
    path, random = tmp_path_factory.mktemp("jobs") / "dump.parquet", np.random.default_rng(1)
    tables = (
        pa.table(
            {
                "label": y,
                "score": s,
                "old": s * np.exp(random.standard_normal(len(s), np.float32) / 2),
                "country": pa.DictionaryArray.from_arrays(
                    random.integers(0, 100, len(s), np.int8), [f"C{k:02}" for k in range(100)]
                ).cast(pa.string()),
                "user": random.integers(0, scale(ROWS) // 20, len(s)),
            }
        )
        for y, s in dumps.batches(scale(ROWS))
    )
    yield dumps.write_tables(path, tables), pq.read_table(path, columns=["score"])[0].to_numpy()
    path.unlink()


def run_job(job, path, *more_flags, **variables):
    line, _, answer, _ = JOBS[job]
    command, *flags = line.split()
    flags += ["--label", "label", "--threads", 2, "--json", *more_flags]
    lap = timing.process("-m", "fastroc", command, path, *flags, **variables)
    return lap._replace(answer=answer(lap.answer))


@pytest.mark.parametrize("job", JOBS)
def test_job(race, dump, job):
    (path, scores), (line, target, _, peer) = dump, JOBS[job]
    ours = functools.partial(run_job, job, path)

    race(
        f"fastroc {line}, 100M",
        ours,
        floors=sorting(scores) | {"--memory 1GB": lambda: ours("--memory", "1GB")},
        peers=peer and {peer: functools.partial(timing.process, "-m", "bench.peers", peer, path)},
        target=f"{target}x np.sort; under 1 GB in at most twice the time",
        rounds=2,
    )
