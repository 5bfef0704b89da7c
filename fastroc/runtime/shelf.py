"""Where finished arrays are put: in memory while the budget allows, and then on disk."""

import math
import os
import tempfile
import threading
import weakref
from typing import Any, Protocol

import numpy as np

from fastroc._platform import SharedFile
from fastroc._types import Array
from fastroc.errors import MachineError
from fastroc.runtime.memory import Blocks


class Stored(Protocol):
    """An array in memory, on disk or on a cluster. Slicing it gives rows in memory."""

    @property
    def shape(self) -> tuple[int, ...]:
        """As of an array."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """As of an array."""

    def __getitem__(self, rows: slice, /) -> Array: ...


class Bulky:
    """Has arrays that stay on a Dask worker when the object is sent to the client."""

    __slots__ = ()

    def stored(self) -> list[Stored]:
        """Return those arrays."""
        raise NotImplementedError


class SpillFile:
    """A private file without a name, so the system removes it however the process ends."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self._folder = folder
        self._file: SharedFile | None = None
        self._end = 0
        self._lock = threading.Lock()
        self._owner = os.getpid()
        self._heir: SpillFile | None = None

    def reserve(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> "Extent":
        """Set room aside for an array."""
        if os.getpid() != self._owner:  # After a fork, the parent goes on writing to this one.
            self._heir = self._heir or SpillFile(self._folder)
            return self._heir.reserve(shape, dtype)
        with self._lock:
            self._file = self._file or self._open()
            start, self._end = self._end, self._end + math.prod(shape) * dtype.itemsize
        return Extent(self, start, shape, dtype)

    def transfer(self, values: Array, offset: int, *, write: bool) -> None:
        """Write a contiguous array at `offset`, or fill one from there."""
        assert self._file is not None
        move = self._file.write_from if write else self._file.read_into
        rest = values.reshape(-1).view(np.uint8).data
        try:
            while rest:
                done = move(rest, offset)
                if not done:
                    raise OSError("the spill file was cut short")
                rest, offset = rest[done:], offset + done
        except OSError as error:
            raise self._failure(error) from error

    def _open(self) -> SharedFile:
        try:
            file = tempfile.TemporaryFile(buffering=0, prefix="fastroc-", dir=self._folder)  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from error
        weakref.finalize(self, file.close)
        return SharedFile(file)

    def _failure(self, error: OSError) -> MachineError:
        return MachineError(
            f"Cannot spill to {self._folder or tempfile.gettempdir()}: {error.strerror or error}. "
            "Make room there, choose another folder with spill_dir= (--spill-dir), or raise "
            "memory= (--memory)."
        )


class Extent:
    """An array in a spill file, which it keeps open."""

    __slots__ = ("_file", "_start", "dtype", "shape")

    def __init__(
        self, file: SpillFile, start: int, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self._file, self._start, self.shape, self.dtype = file, start, shape, dtype

    def __getitem__(self, rows: slice, /) -> Array:
        lo, hi, _ = rows.indices(self.shape[0])
        values = np.empty((max(hi - lo, 0), *self.shape[1:]), self.dtype)
        self._file.transfer(values, self._offset(lo), write=False)
        return values

    def write(self, row: int, values: Array) -> None:
        """Store rows from `row` on."""
        self._file.transfer(np.ascontiguousarray(values), self._offset(row), write=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)

    def _offset(self, row: int) -> int:
        return self._start + int(row) * math.prod(self.shape[1:]) * self.dtype.itemsize


class Shelf:
    """Keeps copies of arrays, the first `room` bytes of them in memory."""

    def __init__(self, room: int, file: SpillFile) -> None:
        self.room = room
        self._blocks = Blocks(min(room // 8, 64 << 20))
        self._file = file

    @property
    def nbytes(self) -> int:
        """The memory in use."""
        return self._blocks.nbytes

    @property
    def room_left(self) -> int:
        """The memory that may still be used."""
        return max(self.room - self._blocks.nbytes, 0)

    def keep(self, values: Array) -> Stored:
        """Store a copy of a one-dimensional array."""
        if self._blocks.nbytes + values.nbytes > self.room:
            extent = self._file.reserve(values.shape, values.dtype)
            extent.write(0, values)
            return extent
        return self.held(values)

    def held(self, values: Array, dtype: Any = None) -> Array:
        """As `keep`, but in memory, and cast if need be. The caller has seen that there is room."""
        return self._blocks.copy(values, dtype)
