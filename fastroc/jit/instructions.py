"""Single machine instructions that Numba has no name for. `lowering.py` gives them their code."""

from typing import Any

_ONLY_COMPILED = "Only a kernel can call this."


def popcount(word: Any) -> Any:
    """Count the bits that are set in a uint64."""
    raise NotImplementedError(_ONLY_COMPILED)


def bit_length(word: Any) -> Any:
    """As `int.bit_length`, for a uint64."""
    raise NotImplementedError(_ONLY_COMPILED)


def fused_multiply_add(a: float, b: float, c: float) -> float:
    """Return a * b + c, rounded only once."""
    raise NotImplementedError(_ONLY_COMPILED)


def word_at(text: Any, start: int) -> Any:
    """Load eight bytes as a uint64, from any place in an array of bytes."""
    raise NotImplementedError(_ONLY_COMPILED)


def prefetch(array: Any, index: Any) -> None:
    """Start to load an item into the cache, without waiting for it. Any index is safe."""
    raise NotImplementedError(_ONLY_COMPILED)
