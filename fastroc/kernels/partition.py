"""Scatter rows into buckets by their keys' leading bits, and bring a bucket's pieces together.

A piece is one batch's share of one bucket, written as `start << LENGTH_BITS | length`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel
from fastroc.jit.instructions import prefetch
from fastroc.kernels.keys import code_of

# 17 bits leave 15 of a 32-bit key, which with the label fill a uint16.
BUCKET_BITS = 17
LENGTH_BITS = 24


@helper
def _bucket(keys: Array, i: int, zoom: tuple[int, int]) -> Any:
    """Return a key's bucket: its leading bits or, for a wide key, its place on a finer scale.

    `zoom` has where that scale starts in each half, and the bits in one step of it.
    """
    key = U(keys[i])
    if np.iinfo(keys.dtype).bits == 32:
        return key >> U(32 - BUCKET_BITS)
    start, last = U(zoom[0]), U((1 << BUCKET_BITS - 1) - 1)
    step = min((max(key << U(1) >> U(1), start) - start) >> U(zoom[1]), last)
    return step | (key >> U(63) << U(BUCKET_BITS - 1))


@kernel
def count_buckets(keys: Array, start: int, shift: int, counts: Out) -> int:
    """Histogram the keys' buckets, and return how many are in use."""
    for bucket in range(len(counts)):
        counts[bucket] = 0
    for i in range(len(keys)):
        counts[_bucket(keys, i, (start, shift))] += np.uint32(1)
    used = 0
    for bucket in range(len(counts)):
        used += counts[bucket] != 0
    return used


@kernel
def list_pieces(counts: Out, start: int, longest: int, buckets: Out, pieces: Out) -> int:
    """Turn the histogram into write cursors, and list pieces of at most `longest` rows."""
    found = at = 0
    for bucket in range(len(counts)):
        if counts[bucket]:
            end = at + counts[bucket]
            counts[bucket] = at
            while at < end:
                length = min(end - at, longest)
                buckets[found], pieces[found] = bucket, (start + at) << LENGTH_BITS | length
                found += 1
                at += length
    return found


@kernel
def scatter(
    keys: Array,
    start: int,
    shift: int,
    labels: Array,
    weights: Array | None,
    cursors: Out,
    codes: Out,
    moved: Out | None,
) -> None:
    """Write each row's code, cut to the width of `codes`, at its bucket's cursor."""
    for i in range(len(keys)):
        key, bucket = keys[i], _bucket(keys, i, (start, shift))
        at = cursors[bucket]
        cursors[bucket] = at + np.uint32(1)
        codes[at] = code_of(key, labels[i])
        # Thousands of buckets fill at once, which is more than the processor follows by itself.
        prefetch(codes, U(at) + U(64 // codes.itemsize))
        if weights is not None and moved is not None:
            moved[at] = weights[i]
            prefetch(moved, U(at) + U(8))


@helper
def _span(piece: Any) -> tuple[Any, Any]:
    start = piece >> U(LENGTH_BITS)
    return start, start + (piece & U((1 << LENGTH_BITS) - 1))


@kernel
def gather(column: Array, buckets: Array | None, pieces: Array, out: Out) -> None:
    """Copy pieces end to end. Given their `buckets`, restore narrow codes' leading bits."""
    at = 0
    for p in range(len(pieces)):
        start, end = _span(pieces[p])
        source = column[start:end]
        target = out[at : at + len(source)]
        lead = U(0)
        if buckets is not None:
            lead = U(buckets[p]) << U(32 - BUCKET_BITS + 1)
        for i in range(len(source)):
            target[i] = source[i] | lead
        at += len(source)


@kernel
def count_pieces(codes: Array, buckets: Array, pieces: Array, table: Out) -> None:
    """Add uint16 codes to a table that starts at the first bucket. Narrow counts wrap round."""
    for p in range(len(pieces)):
        start, end = _span(pieces[p])
        source = codes[start:end]
        counts = table[U(buckets[p] - buckets[0]) << U(16) :]
        for i in range(len(source)):
            counts[source[i]] += np.uint8(1)


@kernel
def places_by_bin(bins: Array, bounds: Out, places: Out) -> None:
    """Write each row's place in stable order of bin, and where each bin starts, from zeros."""
    for i in range(U(len(bins))):
        bounds[U(bins[i]) + U(2)] += 1
    for b in range(2, len(bounds)):
        bounds[b] += bounds[b - 1]
    for i in range(U(len(bins))):
        b = U(bins[i]) + U(1)
        places[i] = bounds[b]
        bounds[b] += 1


@kernel
def move_rows(values: Array, width: int, places: Array, out: Out) -> None:
    """Copy each row of `width` values to its place. Each bin is written in order, so in cache."""
    if width == 1:
        for i in range(U(len(places))):
            out[places[i]] = values[i]
            prefetch(out, U(places[i]) + U(64 // out.itemsize))
        return
    for i in range(U(len(places))):
        for j in range(U(width)):
            out[U(places[i]) * U(width) + j] = values[i * U(width) + j]


@kernel
def fetch_rows(values: Array, places: Array, out: Out) -> None:
    """Write the value at each place."""
    for i in range(U(len(places))):
        out[i] = values[places[i]]


@kernel
def move_runs(source: Array, width: int, sizes: Array, places: Array, out: Out) -> None:
    """Copy runs of rows of `width` bytes, which lie end to end, each to its place."""
    at = 0
    for k in range(len(sizes)):
        run, target = source[at : at + sizes[k] * width], out[places[k] * width :]
        for i in range(len(run)):
            target[i] = run[i]
        at += len(run)
