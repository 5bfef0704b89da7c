"""The first run after `pip install`, which is the only run that a fresh container makes."""

import itertools
import os
import shutil
import subprocess
import sys

import pytest

from bench import dumps, timing
from bench.compare import ROOT
from bench.peers import PEERS
from bench.test_jobs import JOBS, dump, run_job  # noqa: F401  `dump` is a fixture.

ROC_AUC_SCORE = """
import sys, numpy, {library}.metrics
rows = numpy.load(sys.argv[1])
print({library}.metrics.roc_auc_score(rows["label"], rows["score"]))
"""


def pip(*args):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, args)], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    (path,) = folder.iterdir()
    assert not path.name.endswith("-any.whl")
    return path


@pytest.fixture
def race_first_run(race, wheel, folder):
    """Race `job(**variables)` on a new install with an empty cache, against its second run."""
    numbers = itertools.count()

    def install():
        home = folder / str(next(numbers))
        pip("install", "--no-deps", "--target", home / "packages", wheel)
        os.sync()  # Or writing the install to disk would be timed with the job.
        # A safe path leaves out the working folder, and so the checkout.
        variables = {"PYTHONPATH": str(home / "packages"), "PYTHONSAFEPATH": "1"}
        return home, variables | {"NUMBA_CACHE_DIR": str(home / "cache")}

    def race_first_run(case, job, **options):
        def first_run():
            home, variables = install()
            lap = job(**variables)
            assert not (home / "cache").exists(), "The job compiled a kernel."
            shutil.rmtree(home)
            return lap

        def later_run():
            # It too follows an install, so that both runs find the machine in the same state.
            home, _ = install()
            lap = job(**used)
            shutil.rmtree(home)
            return lap

        _, used = install()
        job(**used)
        floors = {"a later run": later_run}
        race(f"First run: {case}", first_run, floors=floors, target="1.15x a later run", **options)

    return race_first_run


@pytest.mark.parametrize("job", ["plain", "sliced", "gate"])
def test_first_job(race_first_run, dump, job):  # noqa: F811
    path, _ = dump
    line, _, _, peer = JOBS[job]
    names = PEERS if job == "plain" else [peer] if peer else []
    race_first_run(
        f"fastroc {line}, 100M",
        lambda **variables: run_job(job, path, **variables),
        peers={n: lambda n=n: timing.process("-m", "bench.peers", n, path) for n in names},
        rounds=5,
        tolerance=1e-7,
    )


def test_first_roc_auc_score(race_first_run, scale, folder):
    path = dumps.write_npz(folder / "rows.npz", scale(10**6))

    def with_library(name, **variables):
        return timing.process("-c", ROC_AUC_SCORE.format(library=name), path, **variables)

    race_first_run(
        "roc_auc_score, 1M",
        lambda **variables: with_library("fastroc", **variables),
        peers={"scikit-learn": lambda: with_library("sklearn")},
        rounds=5,
    )
