"""Number rows by id, and total many groups at once.

An id is a row of unsigned words, padded with zeros to the width of its batch.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel
from fastroc.kernels.ties import add_compensated


@helper
def _mix(x: Any) -> Any:
    """Scramble 64 bits, one to one: the finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    x = (x ^ (x >> U(30))) * U(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> U(27))) * U(0x94D049BB133111EB)
    return x ^ (x >> U(31))


@helper
def _hash(ids: Array, row: int, salt: Any) -> Any:
    if ids.shape[1] == 1:
        return _mix(salt ^ U(ids[row, 0])) if ids[row, 0] else salt
    state = salt
    for j in range(ids.shape[1]):
        if ids[row, j]:  # Padding differs between batches, so it must not count.
            state = _mix((state + U(j)) ^ U(ids[row, j]))
    return state


@kernel
def hash_bins(ids: Array, salt: int, bins: int, out: Out) -> None:
    """Spread ids over a power of two of bins. Another salt gives an unrelated spread."""
    start = _mix(U(salt) + U(1))
    for i in range(len(ids)):
        out[i] = _hash(ids, i, start) & U(bins - 1)


@kernel
def hash_groups(ids: Array, out: Out) -> None:
    """Spread ids over the random groups 1 to 255. Group 0 would be in every half-sample or none."""
    for i in range(U(len(ids))):
        out[i] = U(1) + ((_hash(ids, i, U(0x9E3779B97F4A7C15)) >> U(32)) * U(255) >> U(32))


@kernel
def read_whole_numbers(text: Array, ids: Out) -> None:
    """Replace each id whose `text` spells an integer, as "7" and "7.0" do, by that integer."""
    for i in range(len(ids)):
        is_negative = text[i, 0] == 45  # A minus.
        start = at = int(is_negative)
        number, width = U(0), text.shape[1]
        while 48 <= text[i, at] <= 57 and at < 20:  # A digit.
            number, at = U(10) * number + U(text[i, at] - 48), at + 1
        has_digits = at > start
        if at + 2 < width and text[i, at] == 46 and text[i, at + 1] == 48:
            at += 2
        if has_digits and text[i, at] == 1:  # The byte that closes a text.
            for j in range(ids.shape[1]):
                ids[i, j] = 0
            ids[i, 0] = ~number + U(1) if is_negative else number


@kernel
def number_ids(ids: Array, slots: Out, numbers: Out, firsts: Out) -> tuple[int, int]:
    """Number the distinct ids from 0 and note each one's first row, until `firsts` is full.

    `slots` holds zeros, a power of two of them and more than `len(firsts)`. Ids are compared
    word for word. Return how many ids were found, and how many rows were numbered.
    """
    mask, count = U(len(slots) - 1), 0
    for i in range(len(ids)):
        slot = _hash(ids, i, U(0)) >> U(32) & mask
        while slots[slot]:
            other = firsts[slots[slot] - np.uint32(1)]
            same = True
            for j in range(ids.shape[1]):
                same &= ids[i, j] == ids[other, j]
            if same:
                break
            slot = (slot + U(1)) & mask
        if slots[slot] == 0:
            if count == len(firsts):
                return count, i
            firsts[count] = i
            count += 1
            slots[slot] = count
        numbers[i] = slots[slot] - np.uint32(1)
    return count, len(ids)


@kernel
def find_hashes(known: Array, words: Array, slots: Out, out: Out) -> None:
    """Write the place of each row's first word among under 255 `known` hashes, or else their count.

    `slots` holds a power of two of zeros.
    """
    mask = U(len(slots) - 1)
    for k in range(len(known)):
        slot = known[k] & mask
        while slots[slot]:
            slot = (slot + U(1)) & mask
        slots[slot] = k + 1
    for i in range(U(len(out))):
        slot = words[i, 0] & mask
        while slots[slot] and known[U(slots[slot]) - U(1)] != words[i, 0]:
            slot = (slot + U(1)) & mask
        out[i] = slots[slot] - 1 if slots[slot] else len(known)


@kernel
def number_small(values: Array, least: Any, slots: Out, numbers: Out, firsts: Out) -> int:
    """As `number_ids`, for integers that each have a slot of their own, from `least` on."""
    count = 0
    for i in range(U(len(values))):
        slot = U(values[i] - least)
        if slots[slot] == 0:
            firsts[count] = i
            count += 1
            slots[slot] = count
        numbers[i] = slots[slot] - np.uint32(1)
    return count


@kernel
def total_groups(
    keys: Array,
    groups: Array,
    labels: Array,
    weights: Array | None,
    positives: Array,
    totals: Out,
    ends: Out,
    steps: Out,
    down_to: Out,
    lost: Out,
) -> None:
    """Add to `totals[g]` group g's rows, positives, negatives and twice its area.

    `positives` lists the positive rows in order of key. Only they are ever ordered: each negative
    is looked up among those of its group, of which there are mostly none or a few.

    The rest is working memory. `ends` has zeros, two more than there are groups. `steps` and
    `down_to` are one longer than `positives`. With weights, `lost` has three zeros for each group.
    """
    for row in positives:
        ends[U(groups[row]) + U(2)] += np.uint32(1)
    for g in range(2, len(ends)):
        ends[g] += ends[g - 1]
    # Group g has the places from ends[g] to ends[g + 1], once this loop has moved them on.
    for row in positives:
        g = U(groups[row])
        at = ends[g + U(1)]
        ends[g + U(1)] = at + np.uint32(1)
        if weights is None:
            totals[g, 1] += 1.0
        else:
            totals[g, 1], lost[g, 0] = add_compensated(totals[g, 1], lost[g, 0], weights[row])
        steps[at], down_to[at] = keys[row], totals[g, 1]
    spare = U(len(positives))
    steps[spare], down_to[spare] = 0, 0.0
    for i in range(U(len(keys))):
        # A group without positives takes the same steps, as a branch would often be guessed wrong.
        g, key = U(groups[i]), keys[i]
        first, end = U(ends[g]), U(ends[g + U(1)])
        at, size = first, end - first
        while size > U(1):
            half = size >> U(1)
            at += half * U(steps[at + half] < key)
            size -= half
        at += U(steps[at] < key) & size
        above = down_to[at - U(1) if at > first else spare]
        twice_above = above + above
        if (steps[at] == key) & (at < end):
            while at + U(1) < end:  # The last of the positives that tie with it.
                middle = (at + end) >> U(1)
                at, end = (middle, end) if steps[middle] == key else (at, middle)
            twice_above = above + down_to[at]
        totals[g, 0] += 1.0
        negative = np.float64(labels[i] == 0)
        if weights is None:
            totals[g, 2] += negative
            totals[g, 3] += negative * twice_above
        else:
            mass = negative * weights[i]
            totals[g, 2], lost[g, 1] = add_compensated(totals[g, 2], lost[g, 1], mass)
            totals[g, 3], lost[g, 2] = add_compensated(totals[g, 3], lost[g, 2], mass * twice_above)


@kernel
def sum_clusters(clusters: Array, kinds: Array, values: Array, sums: Out) -> None:
    """Add each row to `sums[cluster, kind]`: a count, and its value."""
    for i in range(U(len(clusters))):
        sums[clusters[i], kinds[i], 0] += 1.0
        sums[clusters[i], kinds[i], 1] += values[i]
