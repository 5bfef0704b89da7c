"""Codes that are sorted only if something asks for every score. Most folds need just corners."""

import threading
from typing import Any

import numpy as np

from fastroc._types import Array
from fastroc.kernels.partition import LENGTH_BITS, gather
from fastroc.runtime.memory import scratch
from fastroc.runtime.shelf import Shelf
from fastroc.tally.records import Records, sort_pairs


class Unsorted:
    """Stands for sorted 32-bit codes, and has their corners as counted records.

    The codes are in buckets, with `bounds` between those. Those of a bucket share their upper
    16 bits, so only the lower ones are kept.
    """

    def __init__(self, codes: Array, bounds: Array, corners: Records, shelf: Shelf) -> None:
        self.shape, self.dtype, self.corners = codes.shape, codes.dtype, corners
        self._upper, self._bounds = codes[bounds[:-1]] >> 16, bounds
        self._lower = shelf.held(codes, np.uint16)
        self._is_sorted, self._lock = False, threading.Lock()

    def __getitem__(self, rows: slice, /) -> Array:
        with self._lock, scratch() as empty:
            codes = self._whole_codes()
            if not self._is_sorted:
                sort_pairs(codes, None, empty, self._bounds)
                self._lower[:], self._is_sorted = codes, True
        return codes[rows]

    def as_they_are(self) -> Array:
        """Return a copy of the codes, sorted or not."""
        with self._lock:
            return self._whole_codes()

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)

    def _whole_codes(self) -> Array:
        codes = np.empty(self.shape, self.dtype)
        pieces = self._bounds[:-1] << LENGTH_BITS | np.diff(self._bounds)
        gather(self._lower, self._upper, pieces.view(np.uint64), codes)
        return codes
