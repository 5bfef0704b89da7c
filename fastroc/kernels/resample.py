"""Poisson draws for the bootstrap, each a pure function of the seed, the score and the class."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastroc.kernels.bits import mix
from fastroc.kernels.jit import Array, Out, U, helper, kernel

# P(X <= k) for a Poisson mean of 1, which nearly every draw has, in 53 bits.
_C0, _C1, _C2, _C3, _C4 = (
    int(2**53 / math.e * sum(1 / math.factorial(j) for j in range(k + 1))) for k in range(5)
)


@helper
def _poisson(mean: float, u: float) -> float:
    """Invert the distribution at `u`: upwards from zero, or outwards from a large mode."""
    if mean < 30:
        k, chance = 0.0, math.exp(-mean)
        while u > chance > 1e-30:
            u, k = u - chance, k + 1
            chance *= mean / k
        return k
    mode = low = high = float(math.floor(mean))
    below = above = math.exp(mode * math.log(mean) - mean - math.lgamma(mode + 1))
    u -= above
    while u > 0 and above > 1e-30:
        high += 1
        above *= mean / high
        if u <= above:
            return high
        below *= low / mean
        low = max(low - 1, 0.0)
        if u <= above + below:
            return low
        u -= above + below
    return mode


@helper
def _bits(code: Any, stream: Any) -> Any:
    return np.int64(mix(U(code) * U(0x9E3779B97F4A7C15) + stream) >> U(11))


@kernel
def draw_weights(
    codes: Array, means: Array, scales: Array, half: int, seed: Any, replicate: int, out: Out
) -> None:
    """Write `scales * Poisson(means)` for each of the distinct codes of one half."""
    stream = mix(mix(seed + U(0x9E3779B97F4A7C15)) + U(2 * replicate + half))
    # The common case first, without a branch, so that it is vectorised.
    for i in range(len(codes)):
        u = _bits(codes[i], stream)
        count = int(u > _C0) + int(u > _C1) + int(u > _C2) + int(u > _C3) + int(u > _C4)
        out[i] = scales[i] * np.int32(count) if (means[i] == 1.0) & (count < 5) else -1.0
    for i in range(len(codes)):
        if out[i] < 0:
            out[i] = scales[i] * _poisson(means[i], _bits(codes[i], stream) * 2.0**-53)
