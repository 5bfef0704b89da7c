"""Which processor machine code is made for."""

import os
from typing import NamedTuple

import llvmlite.binding as llvm

# What x86-64-v3 adds to x86-64, by LLVM's names. Intel has had them since 2013, AMD since 2015.
_V3_FEATURES = (
    *("cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"),
    *("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"),
)


class Cpu(NamedTuple):
    """A processor's name and features, as LLVM spells them."""

    name: str
    features: str = ""


def shipped_level() -> Cpu:
    """Return what a wheel is built for: a level that nearly all machines of this family reach."""
    return Cpu("x86-64-v3" if _is_x86() else "generic")


def reaches_shipped_level() -> bool:
    """Say whether this machine can run a wheel's kernels."""
    return not _is_x86() or all(map(llvm.get_host_cpu_features().get, _V3_FEATURES))


def local() -> Cpu:
    """Return what Numba compiles for here: this machine, unless its variables name another."""
    name = os.environ.get("NUMBA_CPU_NAME")
    if name is None:
        return Cpu(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    return Cpu(name, os.environ.get("NUMBA_CPU_FEATURES", ""))


def _is_x86() -> bool:
    return bool(llvm.get_process_triple().startswith("x86_64"))
