"""`Signature`: a kernel with the types of its arguments."""

import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

KERNELS = Path(__file__).parent.parent / "kernels"


class Signature(NamedTuple):
    """As text, it reads `checks.all_within(float64[:], float64, float64)`.

    A type is NumPy's name for it, with `[:]` or `[:,:]` for an array, or else `None`.
    """

    module: str
    name: str
    types: tuple[str, ...]

    @classmethod
    def of_call(cls, function: Callable[..., Any], args: Sequence[Any]) -> "Signature":
        """Return the signature that a call needs."""
        module = function.__module__.removeprefix("fastroc.kernels.")
        return cls(module, function.__name__, tuple(map(_type_name, args)))

    @classmethod
    def parse(cls, text: str) -> "Signature":
        """Undo `str`."""
        kernel, _, types = text.removesuffix(")").partition("(")
        module, _, name = kernel.partition(".")
        return cls(module, name, tuple(types.split(", ")))

    def __str__(self) -> str:
        return f"{self.module}.{self.name}({', '.join(self.types)})"

    @property
    def function(self) -> Any:
        """The kernel's Python source."""
        module = importlib.import_module(f"fastroc.kernels.{self.module}")
        return getattr(module, self.name).__wrapped__


def listed() -> list[Signature]:
    """Return the signatures that ordinary jobs use."""
    lines = (KERNELS / "signatures.txt").read_text().splitlines()
    return [Signature.parse(line) for line in lines if line and not line.startswith("#")]


def _type_name(value: Any) -> str:
    if value is None:
        return "None"
    is_array = isinstance(value, np.ndarray)
    dtype = value.dtype if is_array else np.dtype(type(value))
    if dtype.kind not in "biuf" or not dtype.isnative:
        raise TypeError(f"A kernel takes numbers in the machine's byte order, not {dtype}.")
    return f"{dtype.name}[{','.join(':' * value.ndim)}]" if is_array else dtype.name
