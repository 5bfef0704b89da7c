"""The entry point for one-vs-one models."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastroc.columns.categories import ClassList
from fastroc.columns.devices import on_host
from fastroc.errors import InputError
from fastroc.kernels.rows import count_votes
from fastroc.runtime.job import Job
from fastroc.runtime.threads import parallel_map

_CELLS_AT_ONCE = 1 << 19


def vote(duels: Any, *, classes: Sequence[Any] | None = None) -> NDArray[Any]:
    """Return, for each row, the class that wins most of the N(N-1)/2 duels.

    Args:
        duels: A row of margins for each case, in the order (0,1), (0,2), ... (1,2), ... A positive
            margin is a win for the first class, a negative one for the second, and 0 for neither.
        classes: The classes' names. By default they are 0 to N - 1.

    Ties go to the larger summed margin, and then to the first class.
    """
    try:
        margins = np.ma.filled(on_host(duels), np.nan)
    except (TypeError, ValueError):
        margins = np.array(None)
    if margins.ndim != 2 or margins.dtype.kind not in "fiu":
        raise InputError(
            "duels must be a matrix of numbers, with a column for each pair of classes."
        )
    rows, width = margins.shape
    count = (1 + math.isqrt(1 + 8 * width)) // 2
    if not width or count * (count - 1) != 2 * width:
        raise InputError(
            f"duels has {width:,} columns, but N classes have N(N-1)/2 duels: 1, 3, 6, 10 and so "
            "on. For a score per class, use fastroc.multiclass."
        )
    names = ClassList(classes).given or range(count)
    if len(names) != count:
        raise InputError(f"{width:,} duels are those of {count} classes, not of {len(names)}.")
    winners = np.empty(rows, np.int64)
    step = _CELLS_AT_ONCE // width + 1
    dtype = np.float32 if margins.dtype == np.float32 else np.float64

    def decide(start: int) -> None:
        span = slice(start, start + step)
        wins, sums = np.empty(count, np.int64), np.empty(count)
        count_votes(np.ascontiguousarray(margins[span], dtype), winners[span], wins, sums)

    parallel_map(decide, range(0, rows, step), Job(None).threads)
    if rows and winners.min() < 0:
        raise InputError(f"duels has NaN in row {winners.argmin()}. Fill it in, or remove the row.")
    is_mixed = len(set(map(type, names))) > 1
    return winners if classes is None else np.array(names, object if is_mixed else None)[winners]
