"""Compile the listed signatures ahead of time, on all cores.

`python -m fastroc.jit.build` fills the package, as a wheel's build does. `warm_up` fills the cache.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from fastroc import _platform
from fastroc.errors import MachineError
from fastroc.jit import cpus, objects
from fastroc.jit.signature import Signature, listed

_WORKER_BYTES = 500 << 20  # A process that compiles takes about 300 MB.
_MOST_WORKERS = 32  # Beyond this, importing Numba in each of them is all of the time.


def build(root: Path) -> None:
    """Put every listed signature under `root`, for the level that wheels are built for."""
    folder = objects.Folder(root, cpus.shipped_level())
    _compile_all([signature for signature in listed() if not folder.read(signature)], folder)


def warm_up() -> list[Path]:
    """Cache the listed signatures that this machine lacks. Return the files of them all."""
    missing = [signature for signature in listed() if not objects.find(signature)]
    if missing:
        _compile_all(missing, _writable_cache())
    return [found[0].file(s) for s in listed() if (found := objects.find(s))]


def _writable_cache() -> objects.Folder:
    way_out = "Set NUMBA_CACHE_DIR to a folder that can be written to."
    if (cache := objects.cache()) is None:
        raise MachineError(f"There is no home folder to cache the kernels in. {way_out}")
    try:
        cache.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MachineError(f"Cannot make {cache.path}: {error.strerror}. {way_out}") from None
    return cache


def _compile_all(signatures: list[Signature], folder: objects.Folder) -> None:
    """Numba compiles one function at a time, for one CPU, so the work goes to fresh processes."""
    workers = min(
        _platform.usable_cpus(), _platform.usable_memory() // _WORKER_BYTES, _MOST_WORKERS
    )
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(max(workers, 1), spawn, _aim_at, (folder.cpu,)) as pool:
        objects_made = pool.map(partial(_compile, folder.cpu), signatures)
        for signature, code in zip(signatures, objects_made, strict=True):
            folder.write(signature, code)


def _aim_at(cpu: cpus.Cpu) -> None:
    """Numba reads these once, when it first compiles."""
    os.environ.update(NUMBA_CPU_NAME=cpu.name, NUMBA_CPU_FEATURES=cpu.features)


def _compile(cpu: cpus.Cpu, signature: Signature) -> bytes:
    from fastroc.jit.compiler import compile_object

    return compile_object(signature, cpu, objects.checks_bounds())


if __name__ == "__main__":
    build(Path(sys.argv[1]) if sys.argv[1:] else objects.PACKAGED)
