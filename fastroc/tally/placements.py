"""Find where each row ranks in a tally: the step that paired tests and class pairs share."""

from collections.abc import Callable, Iterator

import numpy as np

from fastroc._types import Array
from fastroc.kernels.groups import count_up_to, mass_above
from fastroc.runtime.spool import Spool
from fastroc.runtime.threads import drain
from fastroc.tally.keys import to_keys
from fastroc.tally.slab import Points
from fastroc.tally.tally import Tally


class Ranks:
    """Where a batch's scores rank."""

    def __init__(self, keys: Array, tp: Array, fp: Array, queries: Array) -> None:
        self._keys, self._tp, self._fp, self._queries = keys, tp, fp, queries
        self._counts = np.empty(len(queries), np.uint32)
        count_up_to(keys, queries, self._counts)

    def positives_above(self) -> Array:
        """Return the positive mass that ranks above each score, with ties as half."""
        return self.above_other_class(np.zeros(len(self._queries), np.uint8))

    def above_other_class(self, labels: Array) -> Array:
        """As `positives_above` for a negative row; for a positive row, the negative mass."""
        mass = np.empty(len(self._queries))
        mass_above(self._keys, self._tp, self._fp, self._queries, labels, self._counts, mass)
        return mass


def place(
    tally: Tally,
    batches: Iterator[list[Array]],
    consume: Callable[[Ranks, list[Array]], None],
    share: float,
) -> None:
    """Hand `consume` the ranks of each batch's first column, with its other columns.

    The rows arrive regrouped, so that each slab is expanded once, and from several threads.
    """
    job = tally.job
    if tally.offsets[-1] <= 2 * job.sizes.slab_rows:
        parts = tally.fold_here(lambda p: (p.keys.copy(), p.tp[1:].copy(), p.fp[1:].copy()))
        keys = np.concatenate([part[0] for part in parts])
        tp, fp = (np.concatenate([[0.0], *(part[k] for part in parts)]) for k in (1, 2))

        def look_up(batch: list[Array], _: object) -> None:
            consume(Ranks(keys, tp, fp, to_keys(batch[0])), batch[1:])

        drain([batches], look_up, job.threads)
        return

    spool = Spool(job, share)
    starts = np.array([0, *(slab.first for slab in tally.slabs[1:])], tally.slabs[0].key_type)

    def route(batch: list[Array], _: object) -> None:
        queries = to_keys(batch[0])
        counts = np.empty(len(queries), np.uint32)
        count_up_to(starts[1:], queries, counts)
        spool.add([queries, *batch[1:]], counts)

    def visit(points: Points) -> None:
        for queries, *rest in spool.read(points.number):
            consume(Ranks(points.keys, points.tp, points.fp, queries), rest)

    drain([batches], route, job.threads)
    del batches
    tally.fold_here(visit)
