"""A tally that keeps growing: layers that are merged now and then, and wholly only on demand."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastroc.kernels.folds import mass_down_to
from fastroc.runtime.job import Job
from fastroc.runtime.shelf import Shelf, SpillFile
from fastroc.tally.merging import Writer
from fastroc.tally.pooling import common_schema, pooled
from fastroc.tally.tally import Tally

# Layers of about one size are merged once there are this many. Merging large ones can wait, as
# they come from a run of updates with no question in between.
_SMALL_RECORDS = 1 << 20
_FAN_IN_SMALL, _FAN_IN_LARGE = 4, 32


class Layered(Tally):
    """The pool of several tallies. Its totals, and mostly its area, are known without merging."""

    def __init__(
        self, layers: list[Tally], twice_area: float | None, job: Job, shelf: Shelf
    ) -> None:
        self.order, self.weighted = common_schema(layers)
        kind = float if self.weighted else int
        self.positives = kind(sum(layer.positives for layer in layers))
        self.negatives = kind(sum(layer.negatives for layer in layers))
        self.job, self.layers, self._twice_area, self._shelf = job, layers, twice_area, shelf
        self._merging = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        if name not in ("slabs", "offsets", "tp", "fp"):
            raise AttributeError(name)
        with self._merging:
            if name not in vars(self):
                whole = _merged(self.layers, self.job, self._shelf)
                # In one step, so that neither Ctrl-C nor another thread sees it half done.
                vars(self).update(vars(whole) | {"layers": [whole], "_twice_area": None})
        return vars(self)[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return Tally, (self.slabs, self.order, self.weighted, self.job)

    @property
    def is_remote(self) -> bool:
        """Never."""
        return False

    def twice_area(self, slabs: int | None = None) -> float:
        """As in any tally."""
        known = self._twice_area if slabs is None else None
        return super().twice_area(slabs) if known is None else known

    def known_area(self) -> float | None:
        """Return `twice_area`, if that needs no merging."""
        return self.layers[0].twice_area() if len(self.layers) == 1 else self._twice_area


def stacked(pairs: Sequence[tuple[Tally, Tally]], job: Job, kept: int) -> list[Tally]:
    """Add a new tally to each old one, changing neither, with at most `kept` bytes in memory."""
    stacks = [[*(old.layers if isinstance(old, Layered) else [old]), new] for old, new in pairs]
    areas = [_area(old, stack) for (old, _), stack in zip(pairs, stacks, strict=True)]
    staying = [len(stack) - _due(stack) for stack in stacks]
    held = sum(
        slab.nbytes
        for stack, count in zip(stacks, staying, strict=True)
        for layer in stack[:count]
        for slab in layer.slabs
        if slab.in_memory
    )
    # New files, so that the disk space of the layers that are replaced is given back.
    now = Shelf(max(kept - held, 0), SpillFile(job.engine.spill_dir))
    later = Shelf(kept, SpillFile(job.engine.spill_dir))  # For when all the layers are merged.
    return [
        Layered([*stack[:count], _merged(stack[count:], job, now)], area, job, later)
        for stack, count, area in zip(stacks, staying, areas, strict=True)
    ]


def _records(tally: Tally) -> int:
    return sum(slab.size for slab in tally.slabs)


def _due(layers: list[Tally]) -> int:
    """Return how many of the newest layers to make into one."""
    sizes = [_records(layer) for layer in layers]
    count, size = 1, sizes[-1]
    while True:
        peers = count
        while peers < len(sizes) and sizes[-peers - 1] <= 2 * size:
            peers += 1
        if peers - count + 1 < (_FAN_IN_SMALL if size < _SMALL_RECORDS else _FAN_IN_LARGE):
            return count
        count, size = peers, sum(sizes[-peers:])


def _merged(layers: list[Tally], job: Job, shelf: Shelf) -> Tally:
    """Slabs that needed no merging are copied too, or they would escape the shelf's count."""
    (whole,) = pooled([[("A batch", layer) for layer in layers]], job, shelf)
    old = {id(slab) for layer in layers for slab in layer.slabs}
    writer = Writer(job, shelf)
    slabs = [writer.copy(slab) if id(slab) in old else slab for slab in whole.slabs]
    return Tally(slabs, whole.order, whole.weighted, job)


def _area(old: Tally, layers: list[Tally]) -> float | None:
    """Return twice the area of all the layers, given that of all but the last, if it is quick.

    It is the old area, plus the new layer's, plus that of the pairs with one row in each.
    """
    *below, new = layers
    area = old.known_area() if isinstance(old, Layered) else old.twice_area()
    if (
        area is None
        or _records(new) > _SMALL_RECORDS // 8
        or {layer.order for layer in below} != {new.order}
    ):
        return None
    if not new.slabs:
        return area
    points = [slab.points(0, 0, np.empty) for slab in new.slabs]
    keys = np.concatenate([p.keys for p in points])
    new_mass = np.concatenate([np.diff([p.tp, p.fp]) for p in points], axis=1)
    # For each new score, the old positives and negatives above it, plus those down to it.
    above = np.zeros((2, len(keys)))
    for layer in below:
        done = 0
        for slab, tp, fp in zip(layer.slabs, layer.tp, layer.fp, strict=False):
            lo = keys.searchsorted(keys.dtype.type(slab.first))
            hi = keys.searchsorted(keys.dtype.type(slab.last), "right")
            above[0, done:hi] += 2 * tp
            above[1, done:hi] += 2 * fp
            if lo < hi:
                codes, rows, weights, _ = slab.records()
                mass = rows if weights is None else weights
                mass_down_to(codes, mass, keys[lo:hi] << 1, above[0, lo:hi], above[1, lo:hi])
            done = hi
        above[0, done:] += 2 * layer.positives
        above[1, done:] += 2 * layer.negatives
    twice_negatives = 2 * sum(layer.negatives for layer in below)
    pairs = (new_mass[0], twice_negatives - above[1]), (new_mass[1], above[0])
    if any(layer.weighted for layer in layers):
        return area + new.twice_area() + sum(float((a * b).sum()) for a, b in pairs)
    if (new.positives + new.negatives) * 2 * (old.positives + old.negatives) >= 2**63:
        return None
    cross_area = sum(int((a.astype(np.int64) * b.astype(np.int64)).sum()) for a, b in pairs)
    return area + new.twice_area() + cross_area
