"""Keep compiled kernels on disk.

Numba's `cache=True` fails where nothing is writable, skips a read-only cache that an image build
filled, and runs stale code when a callee changes. So each compiled signature gets a file of its
own, named by a hash of everything that shaped it. That takes Numba's internals, and `jit.py`
compiles without this module if a release of Numba lacks them.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import threading
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

COMPILER_LOCK: Any = global_compiler_lock

_HERE = Path(__file__).parent


def attach(dispatcher: Any, function: Any, signature: tuple[Any, ...]) -> None:
    """Have a dispatcher look for its one signature on disk, and store it there."""
    variant = hashlib.sha256(repr((function.__module__, signature)).encode()).hexdigest()[:12]
    dispatcher._cache = _Cache(f"{function.__name__}-{variant}-{_build_id()}.kernel")


def cached_files() -> list[Path]:
    """Return the files of the kernels that have been compiled for this installation."""
    return [path for folder in _folders() for path in folder.glob(f"*-{_build_id()}.kernel")]


def _folders() -> list[Path]:
    """Return where compiled kernels are looked for. They are written to the first that allows."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if chosen:
        return [Path(chosen, "fastroc")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [_HERE / "__pycache__", *([Path(home, "fastroc")] if os.path.isabs(home) else [])]


@functools.cache
def _build_id() -> str:
    """Return a hash of the kernels' sources, the compiler, the CPU and the bounds-check flag."""
    digest = hashlib.sha256()
    for source in sorted(_HERE.glob("*.py*")):
        digest.update(source.read_bytes())
    cpu = cpu_target.target_context.codegen().magic_tuple()
    facts = (sys.version, numba.__version__, np.__version__, cpu, numba.config.BOUNDSCHECK)
    digest.update(repr(facts).encode())
    return digest.hexdigest()[:16]


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One compiled signature in one file. A failure costs a compilation, never an error."""

    def __init__(self, name: str) -> None:
        self._paths = [folder / name for folder in _folders()]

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
