"""`Engine`: how much of the machine a job may use."""

import math
import numbers
import os
import re
from dataclasses import dataclass
from typing import Any

from fastroc._platform import usable_cpus, usable_memory
from fastroc._public import stored
from fastroc._text import quoted
from fastroc.errors import InputError, warn

SMALLEST_BUDGET = 64_000_000

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", re.I)


@stored
@dataclass(frozen=True, kw_only=True, eq=False)
class Engine:
    """How much of the machine a job may use. None of these changes an answer.

    Attributes:
        threads: The most threads to run; by default, the CPUs this process may use.
        memory: The most resident memory that a job adds to the process, in bytes or as "2GB"
            or "512MiB"; by default half of what the process may use. Past it, the job spills.
        spill_dir: The folder to spill to; by default the system's temporary folder.
        progress: Whether to draw a progress bar, when standard error is a terminal.
        dask: A `distributed.Client` whose workers read the files and keep the results.
    """

    threads: int | None = None
    memory: int | str | None = None
    spill_dir: str | os.PathLike[str] | None = None
    progress: bool = False
    dask: Any = None

    def __post_init__(self) -> None:
        # The defaults belong to this machine, so a pickle has only what was given.
        given: dict[str, Any] = {
            "threads": self.threads,
            "memory": self.memory,
            "progress": self.progress,
        }
        object.__setattr__(self, "_given", given)
        threads = self.threads
        if threads is not None and not (isinstance(threads, numbers.Integral) and threads >= 1):
            raise InputError(f"threads must be a whole number of 1 or more, not {quoted(threads)}.")
        object.__setattr__(self, "threads", int(threads or usable_cpus()))
        # Each Dask worker has a limit of its own, which the client's must not stand in for.
        if self.memory is not None or self.dask is None:
            object.__setattr__(self, "memory", _budget(self.memory))
        if self.dask is not None and not hasattr(self.dask, "scheduler_info"):
            raise InputError(f"dask must be a distributed.Client, not {quoted(self.dask)}.")
        if self.spill_dir is not None and self.dask is None:
            folder = os.path.abspath(os.path.expanduser(self.spill_dir))
            if not _is_usable(folder):
                raise InputError(
                    f"The spill folder {self.spill_dir} does not exist or cannot be written to. "
                    "Create it, or choose another."
                )
            object.__setattr__(self, "spill_dir", folder)
        given["spill_dir"] = self.spill_dir and os.fspath(self.spill_dir)

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self)["_given"])

    def __deepcopy__(self, _: object = None) -> "Engine":
        return self  # It cannot change, and a copy keeps its Dask client.

    __copy__ = __deepcopy__

    def __setstate__(self, given: dict[str, Any]) -> None:
        folder = given.get("spill_dir")
        if folder is not None and not _is_usable(folder):
            warn(f"The spill folder {folder} is not on this machine, so the default one is used.")
            given = given | {"spill_dir": None}
        Engine.__init__(self, **given)


def _is_usable(folder: str) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


def default_budget() -> int:
    """Return half of the memory that this process may use."""
    return max(usable_memory() // 2, SMALLEST_BUDGET)


def _budget(memory: Any) -> int:
    if memory is None:
        return default_budget()
    if isinstance(memory, str) and (match := _SIZE.fullmatch(memory.strip())):
        power = " kmgt".index((match[2] or " ").lower())
        memory = float(match[1]) * (1024 if match[3] else 1000) ** power
    if not isinstance(memory, numbers.Real) or not math.isfinite(memory):
        raise InputError(f"memory must be bytes, or a size such as '2GB', not {quoted(memory)}.")
    if memory < SMALLEST_BUDGET:
        raise InputError(
            f"A memory budget of {int(float(memory)):,} bytes is too small to work in. "
            f"The minimum is {SMALLEST_BUDGET // 10**6}MB."
        )
    return int(float(memory))
