"""How often intervals, verdicts and guarantees hold: `python -m bench.simulations [NAME...]`.

The tests run a few samples of each. These runs are the long ones that docs/statistics.md reports.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests import simulation
from tests.report.test_findings import noisy_reports

CLUSTERS = (30, 200, 20_000, None)

# Each has its function, and how many samples it takes.
RUNS = {
    "coverage": (simulation.coverage, 500),
    "verdicts": (simulation.false_verdicts, 200),
    "guarantees": (simulation.broken_guarantees, 400),
    "scans": (simulation.false_weak_slices, 200),
    "paired scans": (partial(simulation.false_weak_slices, paired=True), 200),
    "reports": (noisy_reports, 100),
    "planted": (simulation.planted_drop_comes_first, 40),
}


def run(case):
    name, clusters = case
    function, samples = RUNS[name]
    return f"{name}, {clusters} clusters, {samples} samples: {function(clusters, samples)}"


if __name__ == "__main__":
    cases = [(name, clusters) for name in sys.argv[1:] or RUNS for clusters in CLUSTERS]
    with ProcessPoolExecutor() as pool:
        for line in pool.map(run, cases):
            print(line, flush=True)
