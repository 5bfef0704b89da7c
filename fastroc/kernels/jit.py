"""Compile a kernel on first use, once per signature."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

try:
    from fastroc.kernels import cache

    _compiling = cache.COMPILER_LOCK
except (ImportError, AttributeError):  # Another Numba: every process then compiles for itself.
    cache, _compiling = None, threading.RLock()  # type: ignore[assignment]

# Kernel arguments are C-contiguous and native-endian. Only those annotated `Out` are written.
Array: TypeAlias = NDArray[Any]
Out: TypeAlias = NDArray[Any]

# uint64 mixed with a plain int turns into float64, so every constant goes through this.
U: Any = np.uint64

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}

# A child forked while another thread compiles would inherit a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


@contextlib.contextmanager
def _compiler() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for debugging other code. These kernels mean nothing as Python."""
    config: Any = numba.config
    with _compiling:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled


def helper(function: _F) -> _F:
    """Make a function callable from kernels; it is compiled into each of them."""
    with _compiler():
        return cast(_F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def kernel(function: _F, **options: Any) -> _F:
    """Make a function callable from Python, without the GIL.

    A parameter must always get arrays of the same number of dimensions.
    """
    compiled: dict[tuple[Any, ...], Any] = {}
    array = np.ndarray

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        key = tuple([a.dtype if type(a) is array else type(a) for a in args])
        dispatcher = compiled.get(key)
        if dispatcher is None:
            with _compiler():
                if key not in compiled:
                    compiled[key] = _compile(function, args, options)
            dispatcher = compiled[key]
        return dispatcher(*args)

    return cast(_F, call)


def summing_kernel(function: _F) -> _F:
    """A kernel whose float sums may be reordered, and so vectorised. NaN and inf stay intact."""
    return kernel(function, fastmath={"reassoc"})


def _compile(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    notes = [str(note) for name, note in function.__annotations__.items() if name != "return"]
    signature = tuple(_type_of(a, note) for a, note in zip(args, notes, strict=True))
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    if cache is not None:
        with contextlib.suppress(AttributeError):
            cache.attach(dispatcher, function, signature)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _type_of(value: Any, annotation: str) -> Any:
    if isinstance(value, np.ndarray):
        read_only = not annotation.startswith("Out")
        return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=read_only)
    return _SCALARS.get(type(value)) or numba.typeof(value)
