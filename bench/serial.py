"""The share of a 100M-row job that more cores would not speed up: `python -m bench.serial`.

It is the time outside the parallel sections, plus the time inside them that py-spy finds the GIL
held. Both are taken on one thread, in a warm process, as shares of the whole job.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fastroc as fr
from bench import dumps

ROWS, SECONDS, RATE = 10**8, 8, 250


JOBS = ("float32", "float64", "weighted", "Parquet", "sliced", "paired")


def job(name, path):
    options = {"engine": fr.Engine(threads=1)}
    columns = ("label", "score")
    if name == "Parquet":
        options["data"] = path
    else:
        columns = dumps.arrays(ROWS, dtype="float64" if name == "float64" else "float32")
    if name == "weighted":
        options["weight"] = np.random.default_rng(1).random(ROWS)
    if name == "sliced":
        ids = np.random.default_rng(1).integers(0, 100, ROWS, np.int8)
        return lambda: fr.evaluate(*columns, by=ids, **options).table()
    if name == "paired":
        other = columns[1] * (1 + np.random.default_rng(1).random(ROWS, np.float32))
        return lambda: fr.compare(*columns, other, **options)

    def run():
        curve = fr.curve(*columns, **options)
        return curve.auc(), curve.average_precision(), curve.hull().auc(), curve.best()

    return run


def record(pid, out, *flags):
    """Return the shares of samples outside and inside the parallel sections."""
    command = [Path(sys.executable).with_name("py-spy"), "record", "--pid", pid, "--format", "raw"]
    command += ["--duration", SECONDS, "--rate", RATE, "--output", out, *flags]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    counts = [0, 0]
    for line in out.read_text().splitlines():
        counts["run_workers" in line] += int(line.rpartition(" ")[2])
    return np.array(counts) / (SECONDS * RATE)


if __name__ == "__main__" and sys.argv[1:]:
    run = job(*sys.argv[1:])
    run()
    print(flush=True)
    deadline = time.monotonic() + 10 * SECONDS
    while time.monotonic() < deadline:
        run()
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path, out = dumps.write(Path(folder, "a.parquet"), ROWS), Path(folder, "samples")
        for name in JOBS:
            command = [sys.executable, "-m", "bench.serial", name, path]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
                child.stdout.readline()
                serial, held = (
                    record(child.pid, out, "--idle")[0],
                    record(child.pid, out, "--gil")[1],
                )
                child.kill()
            print(f"{name:9} serial {serial:.1%} + GIL {held:.1%} = {serial + held:.1%}")
