"""Codes that are sorted only if something asks for every score. Most folds need just corners."""

import threading
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.runtime.memory import scratch
from fastroc.tally.records import Records, sort_pairs


class Unsorted:
    """Stands for sorted codes, and has their corners as counted records."""

    def __init__(self, codes: Array, bounds: Array, corners: Records) -> None:
        self.shape, self.dtype, self.corners = codes.shape, codes.dtype, corners
        self._codes, self._bounds = codes, bounds
        self._is_sorted, self._lock = False, threading.Lock()

    def __getitem__(self, rows: slice, /) -> Array:
        with self._lock, scratch() as empty:
            if not self._is_sorted:
                sort_pairs(self._codes, None, empty, self._bounds)
                self._is_sorted = True
        return self._codes[rows]

    def as_they_are(self) -> Array:
        """Return a copy of the codes, sorted or not."""
        with self._lock:
            return self._codes.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)
