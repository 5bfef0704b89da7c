"""Rank rows with a bitmap and popcounts, which gives a slab's corners without sorting it."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel
from fastroc.jit.instructions import popcount

WORDS = 1 << 10  # A bit for each of a bucket's 65,536 codes: 8 KB, which stays in the first cache.
_POSITIVES = U(0x5555555555555555)  # A positive's code is even.


@helper
def lowest_bit(word: Any) -> Any:
    """Return the place of the lowest bit that is set in a uint64."""
    return popcount(~word & (word - U(1)))


@helper
def _mark(codes: Array, bitmap: Out, repeats: Out) -> Any:
    """Set each code's bit. List the codes whose bit was set already, and return how many."""
    count, size = U(0), U(len(codes))
    for start in range(U(0), size, U(64)):
        end, seen = min(start + U(64), size), U(0)
        for i in range(start, end):  # Listing the repeats right here takes half as long again.
            code = U(codes[i]) & U(0xFFFF)
            word = bitmap[code >> U(6)]
            bitmap[code >> U(6)] = marked = word | U(1) << (code & U(63))
            seen += seen + U(marked == word)
        while seen:
            repeats[count] = codes[end - U(1) - lowest_bit(seen)]
            count, seen = count + U(1), seen & (seen - U(1))
    return count


@kernel
def count_positives(codes: Array) -> int:
    """Return how many of the codes are those of positive rows."""
    negatives = np.uint32(0)
    for i in range(len(codes)):
        negatives = np.uint32(negatives + (codes[i] & 1))
    return len(codes) - int(negatives)


@kernel
def find_corners(
    codes: Array, bounds: Array, corners: Out, rows: Out, bitmap: Out, ranks: Out, repeats: Out
) -> tuple[int, int]:
    """Write counted records in which the negatives between two positives' scores are one.

    `codes` have 32 bits and are in order of bucket, with `bounds` between the buckets. The outputs
    need room for three records a positive, and one more. Return (records, distinct scores).

    The rest is working memory: `bitmap` and `ranks` are `WORDS` long, `repeats` as long as `codes`.
    """
    at = placed = ties = U(0)
    marked = positive_scores = U(0)  # The bits in all earlier words, and the positives' so far.
    rows[0] = 0
    for k in range(len(bounds) - 1):
        bitmap[:] = 0
        bucket = codes[bounds[k] : bounds[k + 1]]
        lead, repeated = U(bucket[0]) >> U(16) << U(16), _mark(bucket, bitmap, repeats)
        # Each positive's score makes three records: the gap above it, itself and the tied.
        for w in range(U(WORDS)):
            word, ranks[w] = bitmap[w], at
            positives = word & _POSITIVES
            while positives:
                bit = lowest_bit(positives)
                above = marked + popcount(word & ((U(1) << bit) - U(1))) - positive_scores
                code, tied = lead + (w << U(6)) + bit, word >> (bit + U(1)) & U(1)
                corners[at], corners[at + U(1)], corners[at + U(2)] = code - U(1), code, code + U(1)
                rows[at] += np.int64(above - placed)
                rows[at + U(1)], rows[at + U(2)], rows[at + U(3)] = 1, tied, 0
                at, placed, positives = at + U(3), above + tied, positives & (positives - U(1))
                positive_scores, ties = positive_scores + U(1), ties + tied
            marked += popcount(word)
        for i in range(repeated):
            code = U(repeats[i])
            down_to = (bitmap[code >> U(6)] & _POSITIVES) << (U(62) - (code & U(62)))
            gap = U(ranks[code >> U(6)]) + U(3) * popcount(down_to)
            rows[gap - (down_to >> U(62)) * (U(2) - (code & U(1)))] += 1
    last = codes[-1]
    for i in range(U(bounds[-2]), U(len(codes))):
        last = max(last, codes[i])
    corners[at] = last
    rows[at] += np.int64(marked - positive_scores - placed)
    count = U(0)
    for i in range(at + U(1)):
        corners[count], rows[count] = corners[i], rows[i]
        count += U(rows[i] != 0)
    return int(count), int(marked - ties)
