"""Sums over scores that are probabilities."""

from __future__ import annotations

from fastroc.jit import Array, Out, U, kernel, summing_kernel


@kernel
def loss_terms(
    codes: Array, scores: Array, lower: bool, least: float, right: Out, error: Out
) -> None:
    """Write each record's chance of its own class, clipped at `least`, and its squared error."""
    for i in range(U(len(codes))):
        is_of_other_class = (codes[i] & 1 != 0) != lower
        miss = scores[i] if is_of_other_class else 1 - scores[i]
        chance = 1 - scores[i] if is_of_other_class else scores[i]
        right[i], error[i] = min(max(chance, least), 1 - least), miss * miss


@summing_kernel
def sum_term(
    codes: Array, terms: Array, mass: Array | None, squares: Array | None, sums: Out
) -> None:
    """Write Σwq, Σw²q and Σw²q² of a term q to `sums[0]` for positives, `sums[1]` for negatives.

    Without `squares`, Σw² is the mass.
    """
    for side in range(2):
        total = by_squares = of_squares = 0.0
        for i in range(U(len(codes))):
            term = terms[i]
            term = term if codes[i] & 1 == side else 0.0
            weight = 1.0 if mass is None else float(mass[i])
            square = weight if squares is None else squares[i]
            total += weight * term
            by_squares += square * term
            of_squares += square * term * term
        sums[side, 0], sums[side, 1], sums[side, 2] = total, by_squares, of_squares
