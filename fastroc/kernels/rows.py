"""Passes along each row of a matrix that has one column per class."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastroc.jit import Array, Out, U, helper, kernel
from fastroc.kernels.ties import add_compensated


@kernel
def rank_classes(keys: Array, truth: Array, top: Out, rank: Out) -> None:
    """Write each row's best class, and how many classes beat its true one. The first wins ties."""
    for i in range(len(keys)):
        row, true_class = keys[i], truth[i]
        key, best, ahead = row[true_class], row[0], 0
        for j in range(len(row)):
            best = min(best, row[j])
            ahead += (row[j] < key) | ((row[j] == key) & (j < true_class))
        rank[i] = ahead
        for j in range(len(row) - 1, -1, -1):
            ahead = j if row[j] == best else ahead
        top[i] = ahead


@helper
def _rank(steps: Array, key: Any, with_ties: bool) -> Any:
    at, size = U(0), U(len(steps))
    while size:
        half = size >> U(1)
        passed = (steps[at + half] < key) | (with_ties & (steps[at + half] == key))
        at, size = at + U(passed) * (size - half), half
    return at


@helper
def _count_around_positives(row: Array, truth: Array, steps: Out, counts: Out) -> None:
    """Sort the positives' keys, the `steps`, and place every cell among them."""
    for j in range(1, len(steps)):  # An insertion sort moves memory, which is quick enough here.
        key, at = steps[j], _rank(steps[:j], steps[j], True)
        for k in range(j, int(at), -1):
            steps[k] = steps[k - 1]
        steps[at] = key
    counts[: len(steps) + 1] = 0
    for k in range(len(row)):
        at = _rank(steps, row[k], False)
        counts[at, U(truth[k] == 0)] += truth[k] < 2
        if truth[k] == 0:
            is_tied = at < len(steps) and steps[at] == row[k]
            counts[_rank(steps, row[k], True) if is_tied else at, 2] += 1
    for j in range(1, len(steps)):
        for kind in range(3):
            counts[j, kind] += counts[j - 1, kind]


def score_rows(keys: Array, labels: Array) -> Array:
    """Return the AUC, then the average precision, of each row as a curve; NaN if undefined.

    A label above 1 leaves its cell out.
    """
    rows, width = keys.shape
    # For each positive: the positives and the negatives down to it, and the negatives above it.
    steps, counts = np.empty(width + 1, keys.dtype), np.empty((width + 1, 3), np.int64)
    values = np.empty((2, rows))
    _score_rows(keys, labels, values[0], values[1], steps, counts)
    return values


@kernel
def _score_rows(
    keys: Array, labels: Array, auc: Out, precision: Out, steps: Out, counts: Out
) -> None:
    width = keys.shape[1]
    for i in range(len(keys)):
        row, truth, positives, negatives = keys[i], labels[i], 0, 0
        for j in range(width):
            steps[positives] = row[j]
            positives += truth[j] == 1
            negatives += truth[j] == 0
        _count_around_positives(row, truth, steps[:positives], counts)
        lost = total = 0.0
        for j in range(positives):
            lost += counts[j, 1] + counts[j, 2]
            total += counts[j, 0] / (counts[j, 0] + counts[j, 1])
        pairs = 2.0 * positives * negatives
        auc[i], precision[i] = (pairs - lost) / pairs, total / float(positives)


@kernel
def transpose(matrix: Array, out: Out) -> None:
    """Copy a matrix into its transpose, a cache-sized band of rows at a time."""
    for start in range(0, len(matrix), 128):
        for j in range(matrix.shape[1]):
            for i in range(U(start), U(min(start + 128, len(matrix)))):
                out[j, i] = matrix[i, j]


@kernel
def add_cells(
    first: Array | None, second: Array, values: Array | None, table: Out, lost: Out | None
) -> None:
    """Add each value, or 1, to `table[first, second]`. `lost` carries the rounding of values."""
    for i in range(len(second)):
        a, b = U(0) if first is None else U(first[i]), U(second[i])
        if values is None:
            table[a, b] += 1
        if values is not None and lost is not None:
            table[a, b], lost[a, b] = add_compensated(table[a, b], lost[a, b], values[i])


@kernel
def count_votes(margins: Array, winners: Out, wins: Out, sums: Out) -> None:
    """Write the class with the most wins in each row of duels, or -1 if the row has a NaN.

    `wins` and `sums` are working memory, with a place for each class.
    """
    classes = len(wins)
    for i in range(len(margins)):
        wins[:], sums[:], column, best, has_nan = 0, 0.0, U(0), 0, False
        for a in range(classes):
            won, total = wins[a], sums[a]
            for b in range(U(a + 1), U(classes)):
                margin, column = margins[i, column], column + U(1)
                won, total, has_nan = (
                    won + (margin > 0),
                    total + margin,
                    has_nan | (margin != margin),
                )
                wins[b] += margin < 0
                sums[b] -= margin
            wins[a], sums[a] = won, total
            if won > wins[best] or (won == wins[best] and total > sums[best]):
                best = a
        winners[i] = -1 if has_nan else best
