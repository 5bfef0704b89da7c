"""Small, ordinary arrays skip readers, threads and buckets, which would cost more than the work."""

import functools
import os
from typing import Any

import numpy as np

from fastroc.columns.clean_arrays import clean_rows
from fastroc.columns.order import ScoreOrder
from fastroc.runtime import job as jobs
from fastroc.tally.segments import slabs_alone
from fastroc.tally.tally import Tally


def tally_directly(label: Any, score: Any, weight: Any) -> Tally | None:
    """Return the tally, or None to leave the input, and any error in it, to the general path."""
    if type(score) is not np.ndarray or score.size > jobs.LARGEST.slab_rows // 2:
        return None
    batch = clean_rows(label, score, weight, 1, 0)
    if batch is None:
        return None
    scores, weights = batch["score", 0], batch.get("weight")
    order = ScoreOrder(scores.dtype)
    slabs = slabs_alone(order.keys(scores), batch["label"], weights)
    return Tally(slabs, order, weights is not None, _default_job(os.getpid()))


@functools.lru_cache(maxsize=1)
def _default_job(_: int) -> jobs.Job:
    """Nothing is ever stored in it, so one serves a whole process."""
    return jobs.Job(None)
