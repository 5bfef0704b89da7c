"""Sums over scores that are probabilities."""

from __future__ import annotations

import math

import numpy as np

from fastroc.jit import Array, Out, U, kernel

_BLOCK = 256
_OTHER = np.array([0.0, 1.0])  # A branch would be mispredicted.


@kernel
def sum_losses(
    codes: Array,
    scores: Array,
    mass: Array | None,
    squares: Array | None,
    lower: bool,
    least: float,
    sums: Out,
    block: Out,
) -> None:
    """Add up, for the positives and then the negatives, the records in any order.

    With q as the log loss, the squared error and the score, `sums[class]` gets three Σwq, three
    Σw²q and three Σw²q². Without `squares`, Σw² is the mass. Chances are clipped at `least`.
    `block` is working memory: zeros, in the shape of `sums`.
    """
    for start in range(0, len(codes), _BLOCK):
        for i in range(U(start), U(min(start + _BLOCK, len(codes)))):
            side, score = U(codes[i]) & U(1), scores[i]
            other = _OTHER[side ^ U(lower)]  # 1 if the score is the chance of the other class.
            right, error = abs(other - score), 1 - other - score
            weight = 1.0 if mass is None else float(mass[i])
            square = weight if squares is None else squares[i]
            terms = -math.log(min(max(right, least), 1 - least)), error * error, score
            for k in range(3):
                block[side, k] += weight * terms[k]
                if squares is not None:
                    block[side, 3 + k] += square * terms[k]
                block[side, 6 + k] += square * terms[k] * terms[k]
        for side in range(U(2)):
            for k in range(9):
                sums[side, k] += block[side, k]
                block[side, k] = 0.0
    if squares is None:
        for side in range(U(2)):
            for k in range(3):
                sums[side, 3 + k] = sums[side, k]
