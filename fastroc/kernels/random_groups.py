"""Count rows by random group, and make half-samples of the groups."""

from __future__ import annotations

from fastroc.jit import Array, Out, U, helper, kernel, summing_kernel
from fastroc.jit.instructions import prefetch

GROUPS = 256
_ROUNDING = 1e-12  # Of a step's mass: what is left of it in a half-sample that has none.


@kernel
def count_groups(
    steps: Array | None, labels: Array, groups: Array, weights: Array | None, table: Out
) -> None:
    """Add each row to `table[step, class, group]`, which is flattened. Positives are class 0."""
    for i in range(U(len(labels))):
        step = U(0) if steps is None else U(steps[i])
        cell = (U(2) * step + U(labels[i] == 0)) * U(GROUPS) + U(groups[i])
        if weights is None:
            table[cell] += 1
        else:
            table[cell] += weights[i]


@helper
def _hadamard(values: Out, spare: Out) -> None:
    """Multiply by the Hadamard matrix. Each round has the same shape, so that it vectorises."""
    half = U(GROUPS // 2)
    for _ in range(4):
        for i in range(half):
            a, b = values[U(2) * i], values[U(2) * i + U(1)]
            spare[i], spare[half + i] = a + b, a - b
        for i in range(half):
            a, b = spare[U(2) * i], spare[U(2) * i + U(1)]
            values[i], values[half + i] = a + b, a - b


@summing_kernel
def half_samples(table: Array, ends: Array, signs: Array, out: Out, work: Out) -> None:
    """Write each half-sample's running mass to `out[class, half-sample, point]`.

    Point k + 1 has the steps of `table[step, class, group]` before `ends[k]`. A half-sample has
    twice the mass of the groups for which its row of the Hadamard matrix agrees with `signs`.
    One more row of `out` gets the whole sample. `work` has three rows as long as `signs`.
    """
    masses, spare, running = work[0], work[1], work[2]
    for side in range(2):
        for g in range(GROUPS):
            running[g] = out[side, g, 0] = 0.0
        start, out[side, GROUPS, 0] = 0, 0.0
        for k in range(len(ends)):
            for g in range(GROUPS):
                masses[g] = 0.0
            for step in range(start, ends[k]):
                for g in range(GROUPS):
                    masses[g] += table[step, side, g]
            start, total = ends[k], 0.0
            for g in range(GROUPS):
                total += masses[g]
                masses[g] *= signs[g]
            out[side, GROUPS, k + 1] = out[side, GROUPS, k] + total
            if total:
                _hadamard(masses, spare)
                for g in range(GROUPS):
                    mass = total + masses[g]
                    running[g] += mass if mass > _ROUNDING * total else 0.0
            for g in range(GROUPS):
                out[side, g, k + 1] = running[g]
            # The processor cannot follow so many rows. Each is due a new cache line every 8 points.
            for g in range(k % 8, GROUPS, 8):
                prefetch(out[side], U(g * out.shape[2] + k + 16))
