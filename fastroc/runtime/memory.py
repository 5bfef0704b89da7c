"""Large arrays on huge pages, which are cheap to touch and go back to the system when freed.

A first touch of ordinary pages can cost more than sorting what is put in them.
"""

import contextlib
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fastroc._platform import map_memory
from fastroc._types import Array
from fastroc.errors import MachineError

# Called as np.empty is, with a length and a type.
Empty: TypeAlias = Callable[[int, Any], Array]

HUGE_PAGE = 2 << 20

_SCRATCH_BYTES = 64 << 20
_IDLE_BYTES = 32 << 20
_idle: list["Scratch"] = []


def allocate(length: int, dtype: Any) -> Array:
    """Return an uninitialised array. Its pages become resident only as they are written."""
    size = length * np.dtype(dtype).itemsize
    if size < HUGE_PAGE:
        return np.empty(length, dtype)
    try:
        mapping = map_memory(size + HUGE_PAGE)
    except OSError as error:
        raise MachineError(
            f"The system refused {size:,} bytes of memory. Set a smaller budget with "
            "Engine(memory=) or --memory, so that the job spills to disk."
        ) from error
    aligned = -np.frombuffer(mapping, np.uint8).ctypes.data % HUGE_PAGE
    return np.frombuffer(mapping, dtype, length, aligned)


def _padded(size: int) -> int:
    return (size + 63) & ~63


class Scratch:
    """Working arrays for one task: `with scratch() as empty`. They end with the block."""

    def __init__(self) -> None:
        self._bytes = allocate(_SCRATCH_BYTES, np.uint8)
        self._used = self.touched = 0

    def __enter__(self) -> Empty:
        return self._empty

    def __exit__(self, *_: object) -> None:
        self.touched, self._used = max(self.touched, self._used), 0
        _idle.append(self)

    def _empty(self, length: int, dtype: Any) -> Array:
        size = _padded(length * np.dtype(dtype).itemsize)
        if self._used + size > _SCRATCH_BYTES:
            return allocate(length, dtype)
        self._used += size
        return np.ndarray(length, dtype, self._bytes, self._used - size)


def scratch() -> Scratch:
    """Borrow working memory whose pages are probably resident already."""
    try:
        return _idle.pop()
    except IndexError:
        return Scratch()


def trim_scratch() -> None:
    """Give back all but a little of the idle working memory."""
    while sum(max(block.touched, HUGE_PAGE) for block in _idle.copy()) > _IDLE_BYTES:
        with contextlib.suppress(IndexError):
            _idle.pop(0)


class Blocks:
    """Carves many arrays out of few mappings. A mapping is freed with the last of its arrays."""

    def __init__(self, largest: int) -> None:
        self.nbytes = 0
        self._largest = max(largest, HUGE_PAGE)
        self._free: Array = np.empty(0, np.uint8)
        self._lock = threading.Lock()

    def empty(self, length: int, dtype: Any) -> Array:
        """Return an uninitialised array."""
        size = _padded(length * np.dtype(dtype).itemsize)
        with self._lock:
            self.nbytes += size
            if self.nbytes < HUGE_PAGE // 2 or size > self._largest // 2:
                return allocate(length, dtype)
            if size > len(self._free):
                self.nbytes += min(len(self._free), HUGE_PAGE)
                self._free = allocate(self._largest, np.uint8)
            taken, self._free = self._free[:size], self._free[size:]
        return np.ndarray(length, dtype, taken)

    def copy(self, values: Array, dtype: Any = None) -> Array:
        """Return a copy of an array, in its own type unless another is given."""
        copy = self.empty(values.size, dtype or values.dtype).reshape(values.shape)
        copy[:] = values
        return copy
