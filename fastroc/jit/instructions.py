"""Machine instructions that Numba has no name for. `lowering.py` gives them their code."""

from typing import Any

WINDOW = 8  # The items that `count_below` compares at once.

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


def count_below(array: Any, start: Any, limit: Any) -> Any:
    """Count the items under `limit` among `WINDOW` unsigned ones. No bounds are checked."""
    raise NotImplementedError(_ONLY_COMPILED)


def prefetch(array: Any, index: Any) -> None:
    """Start to load an item into the cache, without waiting for it. Any index is safe."""
    raise NotImplementedError(_ONLY_COMPILED)
