"""Compile a kernel on first use, once per signature, and cache it safely.

`cache=True` fails where nothing is writable, skips a read-only cache that an image build filled,
and runs stale code when a callee changes. So each compiled signature gets a file of its own,
named by a hash of everything that shaped it.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.runtime import rtsys
from numpy.typing import NDArray

# Kernel arguments are C-contiguous and native-endian. Only those annotated `Out` are written.
Array: TypeAlias = NDArray[Any]
Out: TypeAlias = NDArray[Any]

# uint64 mixed with a plain int turns into float64, so every constant goes through this.
U: Any = np.uint64

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_HERE = Path(__file__).parent

# A child forked while another thread compiles would inherit a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def helper(function: _F) -> _F:
    """Make a function callable from kernels; it is compiled into each of them."""
    return cast(_F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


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
            with global_compiler_lock:
                if key not in compiled:
                    compiled[key] = _compile(function, args, options)
            dispatcher = compiled[key]
        return dispatcher(*args)

    return cast(_F, call)


def summing_kernel(function: _F) -> _F:
    """A kernel whose float sums may be reordered, and so vectorised. NaN and inf stay intact."""
    return kernel(function, fastmath={"reassoc"})


def cache_folders() -> list[Path]:
    """Return where compiled kernels are looked for. They are written to the first that allows."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if chosen:
        return [Path(chosen, "fastroc")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [_HERE / "__pycache__", *([Path(home, "fastroc")] if os.path.isabs(home) else [])]


@functools.cache
def build_id() -> str:
    """Return a hash of the kernels' sources, the compiler, the CPU and the bounds-check flag."""
    digest = hashlib.sha256()
    for source in sorted(_HERE.glob("*.py*")):
        digest.update(source.read_bytes())
    cpu = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
    facts = (sys.version, numba.__version__, np.__version__, cpu, numba.config.BOUNDSCHECK)
    digest.update(repr(facts).encode())
    return digest.hexdigest()[:16]


def _compile(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    notes = [str(note) for name, note in function.__annotations__.items() if name != "return"]
    signature = tuple(_type_of(a, note) for a, note in zip(args, notes, strict=True))
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    variant = hashlib.sha256(repr((function.__module__, signature)).encode()).hexdigest()[:12]
    dispatcher._cache = _Cache(f"{function.__name__}-{variant}-{build_id()}.kernel")
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _type_of(value: Any, annotation: str) -> Any:
    if isinstance(value, np.ndarray):
        read_only = not annotation.startswith("Out")
        return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=read_only)
    return _SCALARS.get(type(value)) or numba.typeof(value)


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One compiled signature in one file. A failure costs a compilation, never an error."""

    def __init__(self, name: str) -> None:
        self._paths = [folder / name for folder in cache_folders()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths:
            with contextlib.suppress(Exception):
                stored = path.read_bytes()
                if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                    # Compiled code needs Numba's runtime, but not its slow-loading registries.
                    rtsys.initialize(context)
                    return compiler.CompileResult._rebuild(context, *pickle.loads(stored[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        for path in self._paths:
            draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
            try:
                payload = serialize.dumps(_without_callees(result._reduce()))
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)
                return
            except Exception:
                with contextlib.suppress(OSError):
                    draft.unlink()


def _without_callees(payload: tuple[Any, ...]) -> tuple[Any, ...]:
    """Leave out the Python environments of the functions that a kernel calls.

    Code that never touches a Python object never reads them, and loading them would import much
    of Numba, and SciPy where it is installed: a third of a small job's time.
    """

    def is_environments(part: Any) -> bool:
        return type(part) is tuple and all(isinstance(item, Environment) for item in part)

    return tuple(() if is_environments(part) else part for part in payload)
