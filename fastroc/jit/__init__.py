"""Run kernels as machine code, without importing Numba.

A kernel is Numba source. Each of its signatures is one object file, which is found in the package,
or else in the user's cache, or else compiled now.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fastroc._platform import around_fork
from fastroc.jit.signature import Signature

# Kernel arguments are C-contiguous and native-endian. Only those annotated `Out` are written.
Array: TypeAlias = NDArray[Any]
Out: TypeAlias = NDArray[Any]

# uint64 mixed with a plain int turns into float64, so every constant goes through this.
U: Any = np.uint64

_F = TypeVar("_F", bound=Callable[..., Any])

# A child that was forked in the middle of a load would inherit locks that nobody releases.
_loading = threading.RLock()
around_fork(before=_loading.acquire, in_parent=_loading.release, in_child=_loading.release)


def helper(function: _F) -> _F:
    """Make a function callable from kernels. It is compiled into each of them."""
    vars(function)["is_helper"] = True
    return function


def kernel(function: _F) -> _F:
    """Make a function callable from Python, without the GIL.

    It cannot allocate, so its caller passes any working arrays. A parameter must always get arrays
    of the same number of dimensions.
    """
    loaded: dict[tuple[Any, ...], Callable[..., Any]] = {}
    ndarray = np.ndarray

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        types = tuple([arg.dtype if isinstance(arg, ndarray) else type(arg) for arg in args])
        machine_code = loaded.get(types)
        if machine_code is None:
            with _loading:
                machine_code = loaded[types] = _load(Signature.of_call(function, args))
        return machine_code(*args)

    return cast(_F, call)


def summing_kernel(function: _F) -> _F:
    """A kernel whose float sums may be reordered, and so vectorised. NaN and inf stay intact."""
    vars(function)["reorders_sums"] = True
    return kernel(function)


@functools.cache
def _load(signature: Signature) -> Callable[..., Any]:
    from fastroc.jit import linker, objects

    return linker.link(signature.name, objects.find_or_compile(signature))
