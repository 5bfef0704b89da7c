"""The jobs that people run, as whole processes: three models, 100 countries and 5M users."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench import dumps, timing
from bench.test_arrays import sorting

ROWS = 10**8
PAIR = "--score score --baseline old"
REVIEW = (
    f"eval {PAIR} --cluster user"
    " --metric average_precision --metric recall@fpr=0.001 --metric log_loss"
)


def lower_ends(found):
    return [row["low"] for row in found["differences"]]


# Each has its command, its target in sorts, where its answer is, and any peer.
JOBS = {
    "plain": ("eval --score score", 1.05, lambda found: found["results"][0]["auc"], None),
    "sliced": (
        "eval --score score --score old --by country --level 0.95",
        3.5,
        lambda found: [row["auc"] for row in found["results"] if row["slice"]],
        "duckdb-slices",
    ),
    "grouped": (
        "eval --score score --group user",
        4,
        lambda found: found["results"][0]["grouped_auc"]["value"],
        "duckdb-groups",
    ),
    "paired": (f"compare {PAIR}", 3, lambda found: found["z"], None),
    "clustered": (f"compare {PAIR} --cluster user", 7, lambda found: found["z"], None),
    "gate": (
        f"check {PAIR} --by country --require delta.auc.low>=0",
        5.5,
        lambda found: [check["value"] for check in found["checks"]],
        None,
    ),
    "bootstrap": (
        "eval --score score --metric recall@fpr=0.01 --level 0.95",
        1.7,
        lambda found: found["results"][0]["recall@fpr=0.01_low"],
        None,
    ),
    "review": (REVIEW, 6, lower_ends, None),
    "review by country": (f"{REVIEW} --by country", 14, lower_ends, None),
    "review of two": (f"{REVIEW} --score other", 8.5, lower_ends, None),
    "scan": (
        "scan --score score --over country --over amount --over age",
        8,
        lambda found: sorted(row["low"] for row in found["slices"]),
        None,
    ),
}


def tables(rows):
    random, countries = np.random.default_rng(1), [f"C{k:02}" for k in range(100)]
    for labels, scores in dumps.batches(rows):
        count = len(labels)
        country = pa.DictionaryArray.from_arrays(random.integers(0, 100, count, np.int8), countries)
        yield pa.table(
            {
                "label": labels,
                "score": scores,
                "old": dumps.noisier(scores, random),
                "other": dumps.noisier(scores, random),
                "country": country.cast(pa.string()),
                "user": random.integers(0, rows // 20, count),
                "amount": random.lognormal(3, 1, count).round(2).astype(np.float32),
                "age": random.integers(18, 90, count, np.int8),
            }
        )


@pytest.fixture(scope="module")
def dump(tmp_path_factory, scale):
    path = dumps.write_tables(tmp_path_factory.mktemp("jobs") / "dump.parquet", tables(scale(ROWS)))
    yield path, pq.read_table(path, columns=["score"])[0].to_numpy()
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
