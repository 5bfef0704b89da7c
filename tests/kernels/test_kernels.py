import numpy as np
import pytest

from fastroc.columns.categories import number_rows
from fastroc.kernels.geometry import upper_hull
from fastroc.tally.placements import KeyIndex
from fastroc.tally.records import sort_pairs


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
@pytest.mark.parametrize("count", [1, 2, 25, 1000, 70_000])
@pytest.mark.parametrize("shape", ["uniform", "clumps", "geometric", "falling"])
def test_radix_sort_is_a_stable_sort(dtype, count, shape):
    random, top = np.random.default_rng(count), np.iinfo(dtype).max
    values = random.integers(0, top, count, dtype, endpoint=True)
    if shape == "clumps":
        values = random.choice(values[:5] >> 1, count) + (values & 63)
    elif shape == "geometric":
        values >>= random.integers(0, np.iinfo(dtype).bits, count, dtype)
    elif shape == "falling":
        values = np.sort(values)[::-1].copy()
    ordered, order = values.copy(), np.arange(count)
    sort_pairs(ordered, order, np.empty)
    assert np.array_equal(order, np.argsort(values, kind="stable"))
    assert np.array_equal(ordered, values[order])


@pytest.mark.parametrize("count", [0, 1, 2, 3000])
def test_count_up_to_agrees_with_searchsorted(count):
    random = np.random.default_rng(0)
    values = random.integers(0, 2**64, 9000, np.uint64) >> random.integers(0, 64, 9000, np.uint64)
    values[1:4] = 2**64 - 1, 0, 2**64 - 2
    keys = np.unique(values[:count])
    found = KeyIndex.of([keys], keys.dtype).count_up_to(values)
    assert np.array_equal(found, keys.searchsorted(values, "right"))


def test_hull_tells_apart_products_that_round_alike():
    big = 2.0**40  # big * big and (big + 1) * (big - 1) are one float64.
    tp, fp = np.array([0, big, 2 * big - 1]), np.array([0, big + 1, 2 * big + 1])
    assert int(big) * int(fp[2]) - int(fp[1]) * int(tp[2]) == 1
    chain, rough = np.empty((2, 3), np.int64)
    assert upper_hull(tp, fp, 0.0, chain, rough) == 3
    assert upper_hull(fp, tp, 0.0, chain, rough) == 2


def test_ids_are_numbered_exactly():
    words = np.random.default_rng(0).integers(0, 12, (5000, 3), np.uint64)
    numbers, firsts = number_rows(words, len(words))
    assert len(firsts) == len(np.unique(words, axis=0))
    assert np.array_equal(words[firsts][numbers], words)
