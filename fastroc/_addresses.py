"""Work under `ulimit -v`, which counts memory that is only reserved, as much of ours is."""

import contextlib
import math
import os
import resource
import sys
from pathlib import Path

# What is reserved, in bytes: by Python with NumPy, Numba and PyArrow; by Arrow's usual allocator
# at its first use; and by each thread, for its stack, its heap and its working arrays.
_LIBRARIES, _ALLOCATOR, _THREAD = 650 << 20, 1 << 30, 260 << 20


def address_limit() -> float:
    """Return the bytes of address space that this process may have."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit


def spare_addresses() -> None:
    """Under a limit, have Arrow use an allocator that reserves nothing, unless it is too late."""
    if address_limit() < math.inf and "pyarrow" not in sys.modules:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def within_addresses(memory: int, threads: int) -> tuple[int, int]:
    """Return a budget and threads that are small enough for the address space that is left."""
    if (limit := address_limit()) == math.inf:
        return memory, threads
    used = _LIBRARIES
    with contextlib.suppress(OSError):
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        used = max(used, pages * resource.getpagesize())
    if (arrow := sys.modules.get("pyarrow")) is not None:
        pool = arrow.default_memory_pool()
        used += _ALLOCATOR * (pool.backend_name == "mimalloc" and not pool.max_memory())
    room = int(limit) - used
    return min(memory, room // 3), max(min(threads, room // 2 // _THREAD), 1)
