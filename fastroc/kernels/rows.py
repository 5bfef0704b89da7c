"""Passes along each row of a matrix that has one column per class."""

from __future__ import annotations

from fastroc.kernels.jit import Array, Out, U, kernel
from fastroc.kernels.ties import add_compensated


@kernel
def rank_classes(keys: Array, truth: Array, top: Out, rank: Out) -> None:
    """Write each row's best class, and how many classes beat its true one. The first wins ties."""
    for i in range(len(keys)):
        row, own = keys[i], truth[i]
        key, best, ahead = row[own], row[0], 0
        for j in range(len(row)):
            best = min(best, row[j])
            ahead += (row[j] < key) | ((row[j] == key) & (j < own))
        rank[i] = ahead
        for j in range(len(row) - 1, -1, -1):
            ahead = j if row[j] == best else ahead
        top[i] = ahead


@kernel
def score_rows(keys: Array, labels: Array, auc: Out, precision: Out) -> None:
    """Write the AUC and average precision of each row as a curve of its own; NaN if undefined."""
    for i in range(len(keys)):
        row, truth = keys[i], labels[i]
        positives = 0
        area = total = 0.0
        for j in range(len(row)):
            if truth[j]:
                flagged = tp = lost = 0
                for k in range(len(row)):
                    flagged += row[k] <= row[j]
                    tp += (row[k] <= row[j]) & (truth[k] != 0)
                    lost += (int(row[k] <= row[j]) + int(row[k] < row[j])) * (truth[k] == 0)
                positives += 1
                area += lost
                total += tp / flagged
        pairs = 2.0 * positives * (len(row) - positives)
        auc[i], precision[i] = (pairs - area) / pairs, total / float(positives)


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
