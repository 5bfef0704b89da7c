"""All that differs between Linux, macOS and Windows."""

import contextlib
import errno
import functools
import io
import math
import mmap
import os
import re
import shlex
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

if sys.platform != "win32":
    import resource

# Processors and memory

_CGROUPS = Path("/sys/fs/cgroup")


def usable_cpus() -> int:
    """Count the CPUs that this process may use, by affinity and by container quota."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return max(1, math.ceil(min(count or 1, container_limits()[0])))


def usable_memory() -> int:
    """Return the bytes of memory that the machine has, or its container if that has less."""
    if sys.platform == "win32":
        import psutil

        physical = psutil.virtual_memory().total
    else:
        physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return int(min(physical, container_limits()[1]))


@functools.cache
def container_limits(
    root: Path = _CGROUPS, membership: str = "/proc/self/cgroup"
) -> tuple[float, float]:
    """Return the tightest CPU and memory limits of this control group and those above it.

    Only Linux has these files. Without them, there is no limit.
    """
    folders = {root, root / "cpu", root / "memory"}
    with contextlib.suppress(OSError, ValueError):
        for line in Path(membership).read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            leaf = root / controllers / path.lstrip("/")
            folders |= {leaf, *(up for up in leaf.parents if up.is_relative_to(root))}
    cpus = memory = math.inf
    for folder in folders:
        cpus = min(cpus, _limit(folder, "cpu.max"))
        cpus = min(cpus, _limit(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us"))
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            memory = min(memory, _limit(folder, name))
    return cpus, memory


def _limit(folder: Path, *names: str) -> float:
    """Read one number, or a quota and its period. "max" and -1 mean that there is no limit."""
    with contextlib.suppress(OSError, ValueError, IndexError, ZeroDivisionError):
        numbers = [float(word) for name in names for word in (folder / name).read_text().split()]
        if numbers[0] > 0:
            return numbers[0] / numbers[1] if len(numbers) > 1 else numbers[0]
    return math.inf


def map_memory(size: int) -> mmap.mmap:
    """Take private memory straight from the system, on huge pages where it has them."""
    if sys.platform == "win32":
        return mmap.mmap(-1, size)
    mapping = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # A kernel may be built without them.
            mapping.madvise(mmap.MADV_HUGEPAGE)
    return mapping


# `ulimit -v`, which counts memory that is only reserved, as much of ours is

# What is reserved, in bytes: by Python with NumPy, Numba and PyArrow; by Arrow's usual allocator
# at its first use; and by each thread, for its stack, its heap and its working arrays.
_LIBRARIES, _ALLOCATOR, _THREAD = 650 << 20, 1 << 30, 260 << 20


def address_limit() -> float:
    """Return the bytes of address space that this process may have."""
    if sys.platform == "win32":
        return math.inf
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
        used = max(used, pages * mmap.PAGESIZE)
    if (arrow := sys.modules.get("pyarrow")) is not None:
        pool = arrow.default_memory_pool()
        if pool.backend_name == "mimalloc" and not pool.max_memory():
            used += _ALLOCATOR
    room = int(limit) - used
    return min(memory, room // 3), max(min(threads, room // 2 // _THREAD), 1)


# Processes

# The signals that ask a process to end. Windows has Ctrl-Break too.
STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM]
if sys.platform == "win32":
    STOP_SIGNALS.append(signal.SIGBREAK)


def around_fork(
    *,
    in_child: Callable[[], object],
    before: Callable[[], object] = lambda: None,
    in_parent: Callable[[], object] = lambda: None,
) -> None:
    """Have functions called at each fork. Windows never forks."""
    if sys.platform != "win32":
        os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


def is_broken_pipe(error: OSError) -> bool:
    """Say whether a write failed because nothing reads the pipe any more."""
    return error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL)


def shell_word(text: str) -> str:
    """Quote text as one word of a command that a user may paste."""
    if sys.platform == "win32":
        return '"' + text.replace('"', '\\"') + '"'
    return shlex.quote(text) if set(text) & set('"$`\\!') else f'"{text}"'


# Files


def with_slashes(path: str) -> str:
    """Write a local path as Arrow does. Only on Windows is a backslash a separator."""
    return path.replace(os.sep, "/")


def path_of_file_uri(path: str) -> str:
    """Return the local path in a file:// URI. On Windows, that has a slash before its drive."""
    has_drive = sys.platform == "win32" and re.match("/[A-Za-z]:", path)
    return with_slashes(path[1:] if has_drive else path)


class SharedFile:
    """An unbuffered file that threads read and write at once, each at a place of its own."""

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self._position = threading.Lock()  # Windows cannot read or write without moving it.

    def read_into(self, buffer: memoryview, offset: int) -> int:
        """Fill some of a buffer, and return how many bytes that was."""
        if sys.platform != "win32":
            return os.preadv(self._file.fileno(), [buffer], offset)
        with self._position:
            self._file.seek(offset)
            return self._file.readinto(buffer)

    def write_from(self, buffer: memoryview, offset: int) -> int:
        """Write some of a buffer, and return how many bytes that was."""
        if sys.platform != "win32":
            return os.pwrite(self._file.fileno(), buffer, offset)
        with self._position:
            self._file.seek(offset)
            return self._file.write(buffer)


def open_nameless(folder: Path) -> int | None:
    """Open a file that leaves nothing behind, even after kill -9, if the system has those."""
    if sys.platform != "linux" or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError:  # Not every filesystem can.
        return None


def give_name(descriptor: int, name: Path) -> None:
    """Give a file from `open_nameless` its name."""
    table = os.open("/proc/self/fd", os.O_RDONLY)
    try:
        os.link(str(descriptor), name, src_dir_fd=table, follow_symlinks=True)
    finally:
        os.close(table)
