"""The Poisson bootstrap. A replicate is the same sorted tally with redrawn masses."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastroc._types import Array
from fastroc.folds.intervals import Interval
from fastroc.kernels.resample import draw_weights
from fastroc.runtime.threads import check_interrupt, parallel_map
from fastroc.tally.records import Records
from fastroc.tally.slab import Slab, totalled
from fastroc.tally.tally import Tally

_TOTALS_AT_ONCE = 1 << 16


class _Sampler(NamedTuple):
    """What a slab's replicates are drawn from: per score and class, W²/Q and Q/W."""

    codes: Array
    means: Array
    scales: Array
    half: int

    @classmethod
    def of(cls, slab: Slab) -> "_Sampler":
        codes, _, mass, squares = slab.records().collapsed().counted(weighted=True)
        assert mass is not None and squares is not None
        scales = np.where(squares > 1e-290, squares / mass, mass)  # Tiny squares underflow.
        means = mass / scales
        means[abs(means - 1) < 1e-12] = 1.0
        return cls(codes, means, scales, slab.half)

    def draw(self, seed: int, replicate: int, out: Array) -> Slab:
        draw_weights(
            self.codes, self.means, self.scales, self.half, np.uint64(seed), replicate, out
        )
        return totalled(Records(self.codes, None, out), self.half)


def bootstrap(
    tally: Tally,
    metrics: Sequence[Callable[[Tally], float]],
    count: int,
    level: float,
    seed: int,
) -> list[Interval]:
    """Return a percentile interval for each metric, all from the same replicates."""
    seed %= 2**64
    estimates = [metric(tally) for metric in metrics]
    values: list[list[float]] = []
    samplers = _samplers_at_hand(tally)
    step = max(_TOTALS_AT_ONCE // max(len(tally.slabs), 1), 1)
    for start in range(0, count if not np.isnan(estimates).all() else 0, step):
        replicates = range(start, min(start + step, count))
        # With few slabs, the replicates of each are shared out too.
        cuts = np.array_split(replicates, -(-2 * tally.job.threads // len(tally.slabs)))
        calls = [(k, cut.tolist()) for k in range(len(tally.slabs)) for cut in cuts if len(cut)]
        totals = np.concatenate(tally.map(functools.partial(_totals, seed), calls))
        totals = totals.reshape(len(tally.slabs), len(replicates), 3)

        def measure(k: int, start: int = start, totals: Array = totals) -> list[float]:
            view = functools.partial(_replicate, samplers, seed, start + k)
            replicate = tally.seen_through(view, totals[:, k].tolist())
            return [metric(replicate) for metric in metrics]

        threads = tally.job.threads if tally.offsets[-1] > 10_000 else 1
        values += parallel_map(measure, range(len(replicates)), threads)
    columns = np.array(values).reshape(-1, len(metrics)).T
    return [
        _percentiles(e, column, count, level) for e, column in zip(estimates, columns, strict=True)
    ]


def _samplers_at_hand(tally: Tally) -> dict[int, _Sampler]:
    """A small local tally's samplers are made once, not for each replicate."""
    fits = 48 * tally.offsets[-1] < tally.job.budget.waiting
    if not (fits and all(slab.in_memory for slab in tally.slabs)):
        return {}
    samplers = parallel_map(_Sampler.of, tally.slabs, tally.job.threads)
    return {slab.first: sampler for slab, sampler in zip(tally.slabs, samplers, strict=True)}


def _totals(seed: int, slab: Slab, _: int, replicates: list[int]) -> Array:
    sampler = _Sampler.of(slab)
    weights, totals = np.empty(len(sampler.codes)), []
    for replicate in replicates:
        check_interrupt()
        drawn = sampler.draw(seed, replicate, weights)
        totals.append((drawn.positives, drawn.negatives, drawn.twice_area))
    return np.array(totals)


def _replicate(samplers: dict[int, _Sampler], seed: int, replicate: int, slab: Slab) -> Slab:
    sampler = samplers.get(slab.first) or _Sampler.of(slab)
    return sampler.draw(seed, replicate, np.empty(len(sampler.codes)))


def _percentiles(estimate: float, values: Array, count: int, level: float) -> Interval:
    defined = values[~np.isnan(values)]
    low = high = error = math.nan
    if len(defined) > 1 and not math.isnan(estimate):
        low, high = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2]).tolist()
        error = float(defined.std(ddof=1))
    return Interval(estimate, low, high, error, level, len(defined), count - len(defined))
