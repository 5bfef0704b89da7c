"""Threads that are made per call, so that forking is safe, and that stop promptly on Ctrl-C."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from fastroc.runtime.memory import trim_scratch

_T = TypeVar("_T")
_R = TypeVar("_R")

_GRACE_SECONDS = 1.0
_local = threading.local()


class _Interrupted(BaseException):
    """Unwinds a worker whose job was interrupted."""


def check_interrupt() -> None:
    """Stop a long task of a worker if its job has been interrupted."""
    interrupted = getattr(_local, "interrupted", None)
    if interrupted is not None and interrupted.is_set():
        raise _Interrupted


def usable_threads(threads: int) -> int:
    """Return 1 inside a worker, whose siblings are using the other threads."""
    return 1 if getattr(_local, "interrupted", None) else threads


def run_workers(step: Callable[[], bool], threads: int) -> None:
    """Call `step` on this thread and `threads - 1` more, on each until it returns False."""
    if threads <= 1:
        while step():
            check_interrupt()
        return
    outer = getattr(_local, "interrupted", None)
    interrupted = outer or threading.Event()
    errors: list[BaseException] = []

    def work() -> None:
        _local.interrupted = interrupted
        try:
            while not errors and step():
                check_interrupt()
        except BaseException as error:
            errors.append(error)
            if not isinstance(error, Exception):
                interrupted.set()

    # Daemons, because one may be blocked on a pipe when the user gives up.
    workers = [threading.Thread(target=work, daemon=True) for _ in range(threads - 1)]
    try:
        for worker in workers:
            worker.start()
        work()
        for worker in workers:
            while worker.is_alive() and not interrupted.is_set():
                worker.join(0.1)
    except BaseException:
        interrupted.set()
        raise
    finally:
        _local.interrupted = outer
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in workers:
            if worker.is_alive():
                worker.join(max(deadline - time.monotonic(), 0))
        trim_scratch()
    if errors:
        errors.sort(key=lambda error: isinstance(error, Exception))
        del errors[1:]
        raise errors.pop()  # Left in the list, it would keep the job's files open in a cycle.


def parallel_map(
    function: Callable[[_T], _R], items: Sequence[_T], threads: int, *, nested: bool = False
) -> list[_R]:
    """Map in order. Inside a worker this is serial, unless `nested`: its siblings are waiting."""
    if len(items) == 1:
        return [function(items[0])]
    results: dict[int, _R] = {}
    indices = iter(range(len(items)))

    def step() -> bool:
        index = next(indices, None)
        if index is not None:
            results[index] = function(items[index])
        return index is not None

    run_workers(step, min(threads if nested else usable_threads(threads), len(items)))
    return [results[index] for index in range(len(items))]


def drain(
    streams: Sequence[Iterator[_T]], consume: Callable[[_T, tuple[int, int]], None], threads: int
) -> None:
    """Consume every item with its (stream, index). On failure, raise the earliest item's error.

    Each thread keeps to a stream of its own while there are enough. After that they share: one
    advances a stream while the others consume what it gave.
    """
    unopened = iter(range(len(streams)))
    taken = [0] * len(streams)
    locks: dict[int, threading.Lock] = {}
    stream_of: dict[int, int] = {}
    failures: list[tuple[tuple[int, int], Exception]] = []
    choosing = threading.Lock()

    def choose() -> tuple[int, threading.Lock] | None:
        me = threading.get_ident()
        with choosing:
            if stream_of.get(me) not in locks:
                fresh = None if failures else next(unopened, None)
                if fresh is not None:
                    stream_of[me], locks[fresh] = fresh, threading.Lock()
                elif locks:
                    stream_of[me] = min(locks, key=list(stream_of.values()).count)
                else:
                    return None
            return stream_of[me], locks[stream_of[me]]

    def step() -> bool:
        if (chosen := choose()) is None:
            return False
        stream, lock = chosen
        try:
            with lock:
                position = stream, taken[stream]
                taken[stream] += 1
                late = any(failed < position for failed, _ in failures)
                item = None if late else next(streams[stream], None)
            if item is None:
                with choosing:
                    locks.pop(stream, None)
            else:
                consume(item, position)
        except Exception as error:
            failures.append((position, error))
        return True

    run_workers(step, usable_threads(threads))
    if failures:
        failures[:] = [min(failures, key=lambda failure: failure[0])]
        raise failures.pop()[1]
