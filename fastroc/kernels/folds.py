"""Passes over one ordered slab: its totals, its points, and their shares of the metrics.

A point is (tp, fp) after one distinct score. Counts are carried as float64, which holds them
exactly up to 2**53 rows and lets weighted and unweighted curves share every later fold.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel, summing_kernel
from fastroc.jit.instructions import word_at
from fastroc.kernels.bitmaps import lowest_bit

# Weights are summed in blocks, so that millions of equal ones do not drift.
_BLOCK = 256
_AS_FLOAT = np.array([0.0, 1.0])  # Converting a bit makes the sums wait, and doubles their time.
# A word of a table holds four keys, each with a byte for its positives and one for its negatives.
_LOW_BYTES = U(0x00FF00FF00FF00FF)
_EACH_KEY = U(0x0001000100010001)


@helper
def _total_rows(codes: Array, rows: Array | None) -> tuple[int, int, int, int]:
    tp = total = above = area = U(0)
    distinct, previous = U(1), codes[0]
    for i in range(len(codes)):
        new = (codes[i] ^ previous) > U(1)
        previous = codes[i]
        above = tp if new else above
        distinct += U(new)
        count = U(1) if rows is None else U(rows[i])
        negative = count * (U(previous) & U(1))
        total += count
        tp += count - negative
        area += negative * (above + tp)
    return tp, total - tp, area, distinct


@kernel
def total_rows(codes: Array, rows: Array | None) -> tuple[int, int, int, int]:
    """Return (positives, negatives, twice the area, distinct scores) of sorted codes.

    The area counts the pairs with the positive ranked higher, and tied pairs as half. It wraps
    round at 2**64.
    """
    return _total_rows(codes, rows)


@kernel
def total_each(codes: Array, bounds: Array, totals: Out) -> None:
    """Write the `total_rows` of the codes between each two bounds, then their first and last."""
    for k in range(len(totals)):
        segment = codes[bounds[k] : bounds[k + 1]]
        if len(segment):
            totals[k, 0], totals[k, 1], totals[k, 2], totals[k, 3] = _total_rows(segment, None)
            totals[k, 4], totals[k, 5] = segment[0], segment[-1]


@kernel
def total_table(table: Array) -> tuple[int, int, int, int]:
    """As `total_rows`, for a table of positives and negatives at each consecutive key."""
    tp = fp = area = distinct = U(0)
    for k in range(U(len(table) // 2)):
        positives, negatives = U(table[k + k]), U(table[k + k + U(1)])
        area += negatives * (tp + tp + positives)
        tp += positives
        fp += negatives
        distinct += U((positives | negatives) != 0)
    return tp, fp, area, distinct


@kernel
def occupied_keys(table: Array) -> tuple[int, int]:
    """Return the first and last key of a table that have rows."""
    lo, hi = 0, len(table) - 1
    while not table[lo]:
        lo += 1
    while not table[hi]:
        hi -= 1
    return lo // 2, hi // 2


@kernel
def total_weights(codes: Array, weights: Array) -> tuple[float, float, float, int]:
    """As `total_rows`, in float64. Its sums round exactly as those of `list_points` do."""
    tp = fp = above = area = 0.0
    distinct, previous = 1, codes[0]
    for start in range(0, len(codes), _BLOCK):
        more_tp = more_fp = more_area = 0.0
        for i in range(U(start), U(min(start + _BLOCK, len(codes)))):
            new = (codes[i] ^ previous) > U(1)
            previous = codes[i]
            above = max(above, (tp + more_tp) * _AS_FLOAT[U(new)])
            distinct += new
            weight = weights[i]
            negative = weight * _AS_FLOAT[previous & U(1)]
            more_tp += weight - negative
            more_fp += negative
            more_area += negative * (above + (tp + more_tp))
        tp, fp, area = tp + more_tp, fp + more_fp, area + more_area
    return tp, fp, area, distinct


@kernel
def sum_steps(codes: Array, values: Array, ends: Array, sums: Out) -> None:
    """Add each record's value to `sums[class, step]`. Step k stops before record `ends[k]`."""
    start = 0
    for step in range(len(ends)):
        for i in range(U(start), U(ends[step])):
            sums[codes[i] & U(1), step] += values[i]
        start = ends[step]


@kernel
def list_points(codes: Array, weights: Array | None, half: Any, keys: Out, tp: Out, fp: Out) -> int:
    """Write each distinct key, and the point after it. Return how many there are.

    `tp[0]` and `fp[0]` hold the start. `weights` are counts or weights. `half` is the keys' top
    bit, in place.
    """
    tp_start, fp_start = tp[0], fp[0]
    tp_sum = fp_sum = 0.0
    k, previous = U(0), codes[0]
    for start in range(0, len(codes), _BLOCK):
        more_tp = more_fp = 0.0
        for i in range(U(start), U(min(start + _BLOCK, len(codes)))):
            k += U((codes[i] ^ previous) > U(1))
            previous = codes[i]
            weight = 1.0 if weights is None else float(weights[i])
            negative = weight * _AS_FLOAT[previous & U(1)]
            more_tp += weight - negative
            more_fp += negative
            keys[k] = (previous >> U(1)) | half
            tp[k + U(1)] = tp_start + (tp_sum + more_tp)
            fp[k + U(1)] = fp_start + (fp_sum + more_fp)
        tp_sum, fp_sum = tp_sum + more_tp, fp_sum + more_fp
    return int(k) + 1


@kernel
def list_table_points(table: Array, first: Any, keys: Out, tp: Out, fp: Out) -> int:
    """As `list_points`, for a table that starts at key `first` and whose last key has rows."""
    tp_sum, fp_sum = int(tp[0]), int(fp[0])
    k = U(0)
    for j in range(U(len(table) // 2)):
        positives, negatives = table[j + j], table[j + j + U(1)]
        tp_sum += int(positives)
        fp_sum += int(negatives)
        keys[k], tp[k + U(1)], fp[k + U(1)] = first + j, tp_sum, fp_sum
        k += U((positives | negatives) != 0)
    return int(k)


@kernel
def list_corners(codes: Array, half: Any, keys: Out, tp: Out, fp: Out, places: Out) -> int:
    """As `list_points` without weights, but a run of negatives is one point.

    Only the positives are visited one by one: a row's place says how many negatives precede it.
    `places` is working memory, with room for one more than there are positives.
    """
    count, size = U(0), U(len(codes))
    for i in range(size):
        places[count] = i
        count += U(1) - (U(codes[i]) & U(1))
    tp_start, fp_start, k, done = tp[0], fp[0], U(0), U(0)
    for j in range(count):
        at = U(places[j])
        code = codes[at]
        keys[k] = (codes[max(at, U(1)) - U(1)] >> U(1)) | half
        tp[k + U(1)], fp[k + U(1)] = tp_start + j, fp_start + (at - j)
        k += U(at > done)
        done = at + U(1)
        while done < size and codes[done] == code + U(1):
            done += U(1)
        keys[k] = (code >> U(1)) | half
        tp[k + U(1)], fp[k + U(1)] = tp_start + (j + U(1)), fp_start + (done - j - U(1))
        k += U(codes[min(at + U(1), size - U(1))] != code) | U(at + U(1) == size)
    if done < size:
        keys[k] = (codes[size - U(1)] >> U(1)) | half
        tp[k + U(1)], fp[k + U(1)] = tp_start + count, fp_start + (size - count)
        k += U(1)
    return int(k)


@helper
def _table_word(table: Array, start: Any) -> Any:
    """Return eight cells of a table, with zeros for those beyond its end."""
    if start + U(8) <= U(len(table)):
        return word_at(table, start)
    word = U(0)
    for j in range(start, U(len(table))):
        word |= U(table[j]) << U(8) * (j - start)
    return word


@helper
def _negatives_in(word: Any) -> Any:
    """The multiplication adds up the four keys' counts, in the top 16 bits."""
    return (word >> U(8) & _LOW_BYTES) * _EACH_KEY >> U(48)


@kernel
def list_table_corners(
    table: Array, first: Any, keys: Out, tp: Out, fp: Out, places: Out, running: Out
) -> int:
    """As `list_corners`, for a table. A run's key is the one just before the next positive's.

    `running` is working memory, as long as `places`.
    """
    tp_sum, fp_sum, k, done = int(tp[0]), int(fp[0]), U(0), U(0)
    count, size, negatives = U(0), U(len(table) // 2), U(0)
    for start in range(U(0), U(len(table)), U(8)):
        word = _table_word(table, start)
        places[count], running[count] = start, negatives
        negatives += _negatives_in(word)
        count += U(word & _LOW_BYTES != 0)
    for i in range(count):
        word = _table_word(table, U(places[i]))
        positives = word & _LOW_BYTES
        while positives:
            shift = lowest_bit(positives) & U(48)
            key = first + (U(places[i]) >> U(1)) + (shift >> U(4))
            above = U(running[i]) + _negatives_in(word & ((U(1) << shift) - U(1)))
            keys[k], tp[k + U(1)], fp[k + U(1)] = key - U(1), tp_sum, fp_sum + int(above)
            k += U(above > done)
            tp_sum += int(word >> shift & U(0xFF))
            done = above + (word >> (shift + U(8)) & U(0xFF))
            keys[k], tp[k + U(1)], fp[k + U(1)] = key, tp_sum, fp_sum + int(done)
            k += U(1)
            positives &= ~(U(0xFF) << shift)
    if done < negatives:
        keys[k], tp[k + U(1)], fp[k + U(1)] = first + size - U(1), tp_sum, fp_sum + int(negatives)
        k += U(1)
    return int(k)


@summing_kernel
def mass_down_to(codes: Array, mass: Array | None, queries: Array, tp: Out, fp: Out) -> None:
    """For each of the sorted positives' codes `queries`, add the mass above it and that down to it.

    `mass` has counts or weights for the sorted `codes`.
    """
    at, total, negatives = U(0), 0.0, 0.0
    for k in range(2 * len(queries)):
        bound = U(queries[k >> 1])
        end, size = at, U(len(codes)) - at
        while size:
            half = size >> U(1)
            code = U(codes[end + half])
            if code <= bound + U(1) if k & 1 else code < bound:
                end, size = end + half + U(1), size - half - U(1)
            else:
                size = half
        if mass is None:
            odd = U(0)
            for i in range(at, end):
                odd += codes[i] & U(1)
            total, negatives = total + (end - at), negatives + odd
        else:
            more = more_negatives = 0.0
            for i in range(at, end):
                more += mass[i]
                more_negatives += mass[i] * (codes[i] & U(1) != 0)
            total, negatives = total + more, negatives + more_negatives
        tp[k >> 1] += total - negatives
        fp[k >> 1] += negatives
        at = end


@summing_kernel
def precision_sum(tp: Array, fp: Array) -> float:
    """Return the sum over points of precision times the positives gained there."""
    total = 0.0
    before, after, wrong = tp[:-1], tp[1:], fp[1:]
    for i in range(len(after)):
        gained = after[i] - before[i]
        total += gained * (after[i] / (after[i] + wrong[i])) if gained > 0 else 0.0
    return total


@summing_kernel
def squared_deviations(ours: Array, other: Array, total: float, mean: float) -> float:
    """Sum (placement - mean)**2 over the mass that `ours` gains at each point.

    A placement is the share of the other class's `total` that ranks higher, ties as half
    (DeLong, DeLong and Clarke-Pearson 1988).
    """
    result, scale = 0.0, 0.5 / total
    own_after, other_after = ours[1:], other[1:]
    for i in range(len(own_after)):
        deviation = (other[i] + other_after[i]) * scale - mean
        result += (own_after[i] - ours[i]) * (deviation * deviation)
    return result


@kernel
def precision_moments(
    tp: Array, fp: Array, tp_squares: Array, fp_squares: Array, mean: float, out: Out
) -> None:
    """Total the influence of each row on the precision sum of one slab, less its `mean`.

    `out` has a row for the positives, and one for the negatives with the sign turned. Its columns
    are: the influence of a row above the slab; Σw²; Σw² · influence; and Σw² · influence².
    """
    up = down = positives = positive_squares = negatives = negative_squares = 0.0
    for i in range(len(tp) - 1, 0, -1):
        per_flagged = 1.0 / (tp[i] + fp[i])
        precision, gained = tp[i] * per_flagged, (tp[i] - tp[i - 1]) * per_flagged
        up, down = up + gained * (1.0 - precision), down + gained * precision
        influence = precision + up - mean
        of_positives = (tp_squares[i] - tp_squares[i - 1]) * influence
        of_negatives = (fp_squares[i] - fp_squares[i - 1]) * down
        positives, negatives = positives + of_positives, negatives + of_negatives
        positive_squares += of_positives * influence
        negative_squares += of_negatives * down
    out[0, 0], out[0, 1] = up, tp_squares[-1] - tp_squares[0]
    out[1, 0], out[1, 1] = down, fp_squares[-1] - fp_squares[0]
    out[0, 2], out[0, 3] = positives, positive_squares
    out[1, 2], out[1, 3] = negatives, negative_squares
