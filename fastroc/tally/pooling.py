"""Pool the tallies of different rows, here or on a cluster."""

from collections.abc import Sequence
from functools import partial

from fastroc.columns.numeric import common_type
from fastroc.columns.order import ScoreOrder
from fastroc.errors import InputError
from fastroc.runtime.cluster import home_of, on_workers
from fastroc.runtime.job import Job
from fastroc.runtime.shelf import Shelf
from fastroc.runtime.threads import parallel_map
from fastroc.tally.convert import converted
from fastroc.tally.exchange import exchange
from fastroc.tally.merging import Run, Writer
from fastroc.tally.slab import Slab
from fastroc.tally.tally import Tally

# Tallies to be pooled, each with what an error should call it.
Shards = Sequence[tuple[str, Tally]]


def pooled(series: Sequence[Shards], job: Job, shelf: Shelf | None = None) -> list[Tally]:
    """Return the tally of each series' rows. An unweighted row weighs 1 beside weighted ones."""
    types = [common_schema([tally for _, tally in shards]) for shards in series]
    values = {k: found for k, shards in enumerate(series) if (found := _values_of(shards))}
    types += [(types[k][0], True) for k in values]
    pools = _pooled([*series, *values.values()], types, job, shelf)
    for k, pooled_values in zip(values, pools[len(series) :], strict=True):
        pools[k].valued(pooled_values)
    return pools[: len(series)]


def _values_of(shards: Shards) -> Shards:
    values = [(name, tally.values) for name, tally in shards if tally.values is not None]
    for name, tally in shards:
        if values and tally.values is None and tally.positives:
            raise InputError(
                f"{values[0][0]} was scored with value= (--value) and {name} without, so what its "
                "positives are worth is unknown. Score every shard in the same way."
            )
    return values


def _pooled(
    series: Sequence[Shards], types: list[tuple[ScoreOrder, bool]], job: Job, shelf: Shelf | None
) -> list[Tally]:
    tallies = [tally for shards in series for _, tally in shards if tally.slabs]
    remote = bool(tallies) and job.engine.dask is not None
    remote = remote and all(t.is_remote and t.job.engine.dask is job.engine.dask for t in tallies)
    side = None if remote else Writer(job, job.side_shelf(job.budget.waiting // 2))
    runs = (
        [_as_type(tally, *schema, name, job, side) for name, tally in shards]
        for shards, schema in zip(series, types, strict=True)
    )
    merged = (
        exchange(list(runs), job) if remote else map(Writer(job, shelf or job.shelf).merge, runs)
    )
    return [Tally(run, *schema, job) for run, schema in zip(merged, types, strict=True)]


def common_schema(tallies: Sequence[Tally]) -> tuple[ScoreOrder, bool]:
    """Return how their pool's scores rank, and whether it is weighted."""
    filled = [tally for tally in tallies if tally.positives or tally.negatives] or tallies
    dtype = common_type(tally.order.dtype for tally in filled)
    return ScoreOrder(dtype, tallies[0].order.lower), any(tally.weighted for tally in tallies)


def _as_type(
    tally: Tally, order: ScoreOrder, weighted: bool, name: str, job: Job, side: Writer | None
) -> Run:
    if (tally.order, tally.weighted) == (order, weighted):
        return tally.slabs
    change = tally.order, order, weighted, name
    if side is None:
        calls = [partial(_convert_on_worker, slab, change, job) for slab in tally.slabs]
        runs = on_workers(job, calls, (home_of([slab]) for slab in tally.slabs), leave=True)
    else:
        runs = parallel_map(lambda slab: converted(slab, *change, side), tally.slabs, job.threads)
    return [slab for run in runs for slab in run]


def _convert_on_worker(
    slab: Slab, change: tuple[ScoreOrder, ScoreOrder, bool, str], job: Job
) -> Run:
    return converted(slab, *change, Writer(job, job.shelf))
