"""Work on rows that were set aside in bins: on threads, or where Dask has brought them."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.columns.batch import Batch, joined
from fastroc.runtime.cluster import each_task, home_of, on_workers, task_size
from fastroc.runtime.job import Job, Workspace
from fastroc.runtime.memory import scratch
from fastroc.runtime.reducer import Plan, QuickForMany, Reducer
from fastroc.runtime.rows import Chunk, Rows, end_to_end, runs_of
from fastroc.runtime.threads import drain, parallel_map

_R = TypeVar("_R")

# These two must pickle. A converter's maker is called when its rows are about to be read.
Task: TypeAlias = Callable[[Rows, Workspace], _R]
MakeConverter: TypeAlias = Callable[[], Callable[[Batch], Batch]]

_BYTES_PER_ROW = 32  # About what a task needs for each row of its bin.


def each_bin(tasks: Sequence[tuple[Task[_R], Rows]], space: Workspace) -> list[_R]:
    """Call `task(rows, workspace)` for each bin.

    Small bins are done side by side, each on one thread or worker. Large ones are done from here,
    in turn: what they `reduce_rows` is then spread over all the threads or workers.
    """
    job = space.job
    if any(_is_remote(rows) for _, rows in tasks):
        moved = _regrouped([rows for _, rows in tasks], job)
        calls = [partial(_on_worker, tasks[k][0], rows, job) for k, (_, rows) in moved.items()]
        found = on_workers(job, calls, [group for group, _ in moved.values()], leave=True)
        done = dict(zip(moved, found, strict=True))
    else:
        part = space.one_of(job.threads)
        total = sum(rows.count for _, rows in tasks)
        limit = min(part.room / _BYTES_PER_ROW, max(total / (2 * job.threads), job.sizes.slab_rows))
        small = [k for k, (_, rows) in enumerate(tasks) if rows.count <= limit]
        found = parallel_map(lambda k: _do(*tasks[k], part), small, job.threads)
        done = dict(zip(small, found, strict=True))
    return [done[k] if k in done else _do(*tasks[k], space) for k in range(len(tasks))]


def each_reduced(
    plan: Plan[_R],
    bins: Sequence[Rows],
    space: Workspace,
    convert: Callable[[Any, Batch], Batch] | None = None,
) -> list[_R]:
    """Return what a reducer makes of each bin. `convert` is given a batch's bin, or each row's.

    In this process, a reducer that is `QuickForMany` takes runs of small bins at once.
    """
    job, done = space.job, {}
    if are_here(bins, job) and isinstance(whole := plan(space), QuickForMany):

        def reduce(run: range, batch: Batch, bounds: Array) -> list[_R]:
            if convert is not None:  # It may leave rows out.
                batch["bin"] = np.arange(run.start, run.stop).repeat(np.diff(bounds))
                batch = convert(batch["bin"], batch)
                bounds = np.searchsorted(batch.pop("bin"), range(run.start, run.stop + 1))
            return whole.of_each(batch, bounds)

        done = each_run(reduce, bins, min(job.sizes.slab_rows, job.few_rows), job)
    rest = [k for k in range(len(bins)) if k not in done]
    tasks = [
        (partial(reduced, plan, convert=convert and converting(convert, k)), bins[k]) for k in rest
    ]
    done |= zip(rest, each_bin(tasks, space), strict=True)
    return [done[k] for k in range(len(bins))]


def each_run(
    reduce: Callable[[range, Batch, Array], list[_R]], bins: Sequence[Rows], size: int, job: Job
) -> dict[int, _R]:
    """Read neighbouring bins together, up to `size` rows, which takes far fewer steps of Python.

    `reduce` is given their numbers, their rows and the bounds between them, and answers for each.
    Return its answers by bin. Larger bins are left out, and so may empty ones be.
    """
    runs = runs_of([rows.count for rows in bins], size)
    runs = [run for run in runs if 0 < sum(bins[k].count for k in run) <= size]

    def read(run: range) -> list[_R]:
        bounds = np.cumsum([0, *(bins[k].count for k in run)])
        return reduce(run, end_to_end([bins[k] for k in run]), bounds)

    found = parallel_map(read, runs, job.threads)
    return dict(zip(itertools.chain(*runs), itertools.chain(*found), strict=True))


def are_here(bins: Sequence[Rows], job: Job) -> bool:
    """Say whether the rows are in this process, and not on a cluster."""
    return job.engine.dask is None or not any(map(_is_remote, bins))


def converting(function: Callable[..., Batch], *args: Any) -> MakeConverter:
    """Return a maker, which pickles, of the converter `batch -> function(*args, batch)`."""
    return partial(_bound, function, args)


def _bound(function: Callable[..., Batch], args: tuple[Any, ...]) -> Callable[[Batch], Batch]:
    return partial(function, *args)


def reduced(
    plan: Plan[_R], rows: Rows, space: Workspace, convert: MakeConverter | None = None
) -> _R:
    """Return what a reducer makes of some rows."""
    return reduce_rows(plan, [(convert, rows)], space).finish()


def reduce_rows(
    plan: Plan[_R], streams: Sequence[tuple[MakeConverter | None, Rows]], space: Workspace
) -> Reducer[_R]:
    """Return one reducer that has been given the converted batches of every stream."""
    job = space.job
    if any(_is_remote(rows) for _, rows in streams):
        moved = _regrouped([rows for _, rows in streams], job) if len(streams) > 1 else {}
        tasks: dict[Hashable, list[Any]] = {}
        for k, (make, rows) in enumerate(streams):
            parts = dict([moved[k]]) if k in moved else _by_home(rows)
            for key, part in parts.items():
                tasks.setdefault(key, []).append((make, part))
        calls = [partial(_reduce_on_worker, plan, task, job, space.rows) for task in tasks.values()]
        return merged(each_task(job, calls, leave=True))
    reducer, size = plan(space), job.sizes.batch_rows
    total = sum(rows.count for _, rows in streams)

    def add(convert: Callable[[Batch], Batch], pieces: list[Batch]) -> None:
        with scratch() as empty:  # Fresh pages would cost more than the copying.
            reducer.add(convert(joined(pieces, empty)))

    def steps(make: MakeConverter | None, rows: Rows) -> Iterator[Callable[[], None]]:
        convert = make() if make else _as_it_is
        for pieces in rows.groups(size):
            yield partial(add, convert, pieces)

    work = [steps(make, rows) for make, rows in streams if rows.count]
    if total <= job.sizes.slab_rows:  # Sooner done than a thread is started.
        for step in itertools.chain(*work):
            step()
    else:
        drain(work, lambda step, _: step(), job.threads)
    return reducer


def merged(reducers: Iterator[Reducer[_R]]) -> Reducer[_R]:
    """Merge settled reducers into the first."""
    first = next(reducers)
    for other in reducers:
        first.merge(other)
    return first


def _as_it_is(batch: Batch) -> Batch:
    return batch


def _do(task: Task[_R], rows: Rows, space: Workspace) -> _R:
    return task(rows, space.expecting(rows.count))


def _on_worker(task: Task[_R], rows: Rows, job: Job) -> _R:
    return task(rows, job.workspace(rows.count))


def _reduce_on_worker(
    plan: Plan[_R], streams: list[Any], job: Job, rows: int | None
) -> Reducer[_R]:
    reducer = reduce_rows(plan, streams, job.workspace(rows))
    reducer.settle()
    return reducer


def _is_remote(rows: Rows) -> bool:
    return bool(rows.sources) and home_of(rows.sources[0][0][:1]) is not None


def _by_home(rows: Rows) -> dict[Hashable, Rows]:
    parts: dict[Hashable, Rows] = {}
    for chunks, bin_ in rows.sources:
        count = sum(chunk.count(bin_ or 0) for chunk in chunks)
        home = home_of(chunks[:1])
        parts[home] = parts.get(home, Rows()) + Rows(((chunks, bin_),), count)
    return parts


def _regrouped(bins: Sequence[Rows], job: Job) -> dict[int, tuple[Hashable, Rows]]:
    """Group the bins that are small enough into tasks, and cut each task's rows out for it.

    Dask then sends a task only its own rows. Return those, with the task's number, by bin.
    """
    most = job.sizes.task_rows // 4
    size = task_size(job, sum(rows.count for rows in bins), most)
    cuts: dict[Hashable, dict[int, Rows]] = {}
    moved: dict[int, tuple[Hashable, Rows]] = {}
    held = 0
    for k, rows in enumerate(bins):
        if 0 < rows.count <= most:
            moved[k] = held // size, Rows()
            for home, part in _by_home(rows).items():
                cuts.setdefault((held // size, home), {})[k] = part
            held += rows.count
    calls = [partial(_cut_rows, list(parts.values())) for parts in cuts.values()]
    for parts, chunk in zip(cuts.values(), each_task(job, calls, leave=True), strict=True):
        chunks = [chunk]
        for place, (k, part) in enumerate(parts.items()):
            moved[k] = moved[k][0], moved[k][1] + Rows(((chunks, place),), part.count)
    return moved


def _cut_rows(bins: list[Rows]) -> Chunk:
    whole = end_to_end(bins)
    # A view would keep alive all that it is a view of.
    columns = {
        name: column.copy() if column.base is not None else column for name, column in whole.items()
    }
    return Chunk(np.cumsum([0, *(rows.count for rows in bins)]), dict(columns))
