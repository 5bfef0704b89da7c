"""Why slabs are ordered by a radix sort of our own."""

import numpy as np
import pytest

from fastroc.runtime.memory import scratch
from fastroc.tally.records import sort_pairs


@pytest.mark.parametrize(("dtype", "bits"), [("uint32", 22), ("uint64", 50)])
def test_slab_sort(race, dtype, bits):
    codes = np.random.default_rng(0).integers(0, 2**bits, 2**17, dtype)
    work = codes.copy()

    def radix_sort(values):
        with scratch() as empty:
            sort_pairs(values, None, empty)

    def sorted_by(sort):
        work[:] = codes
        sort(work)
        return work[::999].copy()

    race(
        f"Sorting one slab of {dtype} codes",
        lambda: sorted_by(radix_sort),
        floors={"ndarray.sort": lambda: sorted_by(np.ndarray.sort)},
        repeat=20,
    )
