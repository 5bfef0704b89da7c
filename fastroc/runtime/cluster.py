"""Call functions on a Dask cluster, leaving the large arrays of their results on the workers.

A result comes back as a copy in which a `RemoteArray` stands for each such array. Passed to a
later call, it becomes a dependency of that task, and the array itself again. So Dask schedules,
moves and, since every task is deterministic, recomputes; the rest of fastroc only passes objects.
"""

import contextlib
import io
import math
import os
import pickle
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fastroc._types import Array
from fastroc.errors import InputError, MachineError
from fastroc.runtime.config import SMALLEST_BUDGET, Engine
from fastroc.runtime.job import Job
from fastroc.runtime.shelf import Bulky, Stored

_R = TypeVar("_R")

_WORKER_WAIT_SECONDS = 60
_LOCK = type(threading.Lock())

_clusters: "weakref.WeakKeyDictionary[Job, _Settings]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class RemoteArray:
    """An array that a task's result holds. Slicing it fetches the rows."""

    future: Any
    number: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice, /) -> Array:
        with _faults():
            where = self.future, self.number, self.shape, rows
            return np.array(self.future.client.submit(_fetch, *where, pure=False).result())

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)


def home_of(things: Iterable[Bulky]) -> Hashable:
    """Return the one task result that holds all of these, or None if they are not in one."""
    homes = {
        array.future if isinstance(array, RemoteArray) else None
        for thing in things
        for array in thing.stored()[:1]
    }
    return homes.pop() if len(homes) == 1 else None


def task_size(job: Job, total: int, most: int) -> int:
    """Return how many of `total` items to give each task, so that every worker has some."""
    return max(min(math.ceil(total / _settings(job).slots), most), 1)


def on_workers(
    job: Job, calls: Sequence[Callable[[], _R]], tasks: Iterable[Hashable], *, leave: bool = False
) -> list[_R]:
    """Make each call in the task of its key. With `leave`, results' large arrays stay there.

    In a call, any `Job` becomes that of the task; in a result, `job` again.
    """
    numbers: dict[Hashable, list[int]] = {}
    for number, key in enumerate(tasks):
        numbers.setdefault(key, []).append(number)
    grouped = [partial(_call_all, [calls[k] for k in group]) for group in numbers.values()]
    results: dict[int, _R] = {}
    for group, found in zip(numbers.values(), each_task(job, grouped, leave=leave), strict=True):
        results.update(zip(group, found, strict=True))
    return [results[number] for number in range(len(calls))]


def each_task(job: Job, calls: Sequence[Callable[[], _R]], *, leave: bool) -> Iterator[_R]:
    """As `on_workers`, with a task for each call. Results and errors come in order."""
    client, submitted = job.engine.dask, []
    with _faults():
        for call in calls:
            request, key = _Packer(call), f"{_name_of(call)}-{os.urandom(16).hex()}"
            arguments = pickle.dumps(_settings(job).make_job), request.data, leave, *request.futures
            # Dask places the task: one pinned to a worker is stranded if all go down at once.
            future = client.submit(_work, *arguments, key=key)
            submitted.append((future, client.submit(_reply, future) if leave else future))
        for future, reply in submitted:
            yield _Unpacker(reply.result(), job, partial(RemoteArray, future)).load()


@dataclass(frozen=True)
class _Settings:
    slots: int
    make_job: Callable[[], Job]


def _settings(job: Job) -> _Settings:
    if job not in _clusters:
        client, memory = job.engine.dask, job.engine.memory
        with _faults():
            if not client.nthreads():
                _wake(client)
            slots = sum(client.nthreads().values())
            workers = client.scheduler_info()["workers"]
        if memory is None:  # Half of a worker is left for the results that it holds.
            limits = [w["memory_limit"] // (2 * w["nthreads"]) for w in workers.values()]
            memory = max(min(filter(None, limits), default=job.memory), SMALLEST_BUDGET)
        given = int(memory), job.engine.spill_dir, job.demands, job.largest
        _clusters[job] = _Settings(max(slots, 1), partial(_task_job, *given))
    return _clusters[job]


def _wake(client: Any) -> None:
    """An adaptive cluster asks for workers only when it has a task."""
    probe = client.submit(int, pure=False)
    while True:
        try:
            probe.result(timeout=_WORKER_WAIT_SECONDS)
            return
        except TimeoutError:
            if not getattr(client.cluster, "requested", None):
                raise TimeoutError(f"no worker came in {_WORKER_WAIT_SECONDS} seconds") from None


def _task_job(memory: int, spill_dir: Any, *rest: Any) -> Job:
    """With one thread, slabs come out the same every time."""
    return Job(Engine(threads=1, memory=memory, spill_dir=spill_dir), *rest)


@dataclass
class _Outcome:
    """A task's result: what the client gets, and the arrays that stay."""

    reply: bytes
    arrays: list[Stored]

    def __sizeof__(self) -> int:
        return len(self.reply) + sum(math.prod(a.shape) * a.dtype.itemsize for a in self.arrays)

    def array(self, number: int, shape: tuple[int, ...]) -> Stored:
        if number >= len(self.arrays) or self.arrays[number].shape != shape:
            raise InputError(
                "A worker was lost, and reading its files again gave other rows. Run the job again "
                "once nothing is writing to them."
            )
        return self.arrays[number]


def _work(make_job: bytes, request: bytes, leave: bool, *inputs: _Outcome) -> Any:
    job = pickle.loads(make_job)()
    call = _Unpacker(request, job, lambda task, *which: inputs[task].array(*which)).load()
    reply = _Packer(call(), leave=leave)
    return _Outcome(reply.data, reply.arrays) if leave else reply.data


def _reply(outcome: _Outcome) -> bytes:
    return outcome.reply


def _fetch(outcome: _Outcome, number: int, shape: tuple[int, ...], rows: slice) -> Array:
    return outcome.array(number, shape)[rows]


def _call_all(calls: list[Callable[[], _R]]) -> list[_R]:
    return [call() for call in calls]


def _name_of(call: Any) -> str:
    """Name a task for Dask's dashboard."""
    function = getattr(call, "func", call)
    return _name_of(call.args[0][0]) if function is _call_all else str(function.__name__).strip("_")


class _Packer(pickle.Pickler):
    """Pickles a value, with references for jobs and for arrays that are, or stay, on workers."""

    def __init__(self, value: Any, *, leave: bool = False) -> None:
        self.futures: dict[Any, int] = {}
        self.arrays: list[Stored] = []
        self._leave = leave
        self._numbers: dict[int, int] = {}
        out = io.BytesIO()
        super().__init__(out, pickle.HIGHEST_PROTOCOL)
        self.dump(value)
        self.data = out.getvalue()

    def persistent_id(self, thing: Any) -> Any:
        kind = type(thing)
        if kind is Job or kind is _LOCK:
            return "job" if kind is Job else "lock"
        if kind is RemoteArray:
            task = self.futures.setdefault(thing.future, len(self.futures))
            return task, thing.number, thing.shape
        if self._leave and isinstance(thing, Bulky):
            for array in thing.stored():
                if self._numbers.setdefault(id(array), len(self.arrays)) == len(self.arrays):
                    self.arrays.append(array)
        elif id(thing) in self._numbers:
            return self._numbers[id(thing)], thing.shape, thing.dtype
        return None


class _Unpacker(pickle.Unpickler):
    """Undoes `_Packer`. `array` turns a reference into an array."""

    def __init__(self, data: bytes, job: Job, array: Callable[..., Stored]) -> None:
        super().__init__(io.BytesIO(data))
        self._job, self._array = job, array

    def persistent_load(self, reference: Any) -> Any:
        if isinstance(reference, str):
            return self._job if reference == "job" else threading.Lock()
        return self._array(*reference)


@contextlib.contextmanager
def _faults() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except MachineError:
        raise
    except (KilledWorker, CancelledError, ClosedClientError, OSError) as error:
        raise MachineError(
            f"The Dask cluster failed: {str(error)[:300] or type(error).__name__}. Check that it "
            "is up and that its workers have enough memory, then run the job again."
        ) from error
