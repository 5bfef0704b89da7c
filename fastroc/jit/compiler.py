"""Have Numba compile one signature of a kernel to an object file."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.extending import register_jitable

from fastroc.jit import lowering  # noqa: F401  It registers the instructions.
from fastroc.jit.cpus import Cpu
from fastroc.jit.entry import entry_module
from fastroc.jit.linker import ENTRY
from fastroc.jit.signature import Signature

_OPTIONS = {
    "_nrt": False,  # Without Numba's runtime, a kernel that would allocate does not compile.
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def compile_object(signature: Signature, cpu: Cpu, check_bounds: bool) -> bytes:
    """Return an object that exports `ENTRY`. `cpu` must be the one that Numba compiles for."""
    module = _with_entry(signature, check_bounds)
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu.name, cpu.features, opt=3, reloc="pic"
    )
    _keep_only_entry(module, machine)
    _check_needs(module, signature)
    return bytes(machine.emit_object(module))


def _with_entry(signature: Signature, check_bounds: bool) -> Any:
    """Return the kernel and its entry as an LLVM module."""
    function = signature.function
    declared = inspect.signature(function).parameters
    parameters = tuple(
        _numba_type(name, is_written=parameter.annotation.startswith("Out"))
        for name, parameter in zip(signature.types, declared.values(), strict=True)
    )
    fastmath = {"reassoc"} if hasattr(function, "reorders_sums") else False
    with _jit_enabled():
        _register_helpers(check_bounds)
        options = _OPTIONS | {"fastmath": fastmath, "boundscheck": check_bounds}
        dispatcher = numba.njit(parameters, **options)(function)
    compiled = dispatcher.overloads[parameters]
    module = llvm.parse_assembly(dispatcher.inspect_llvm(parameters))
    entry = entry_module(compiled.target_context, compiled, list(declared))
    module.link_in(llvm.parse_assembly(entry))
    return module


def _numba_type(name: str, *, is_written: bool) -> Any:
    if name == "None":
        return numba.none
    scalar = numba.from_dtype(np.dtype(name.partition("[")[0]))
    ndim = name.count(":")
    return numba.types.Array(scalar, ndim, "C", readonly=not is_written) if ndim else scalar


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for debugging other code. These kernels mean nothing as Python."""
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = disabled


def _register_helpers(check_bounds: bool) -> None:
    for name, module in sys.modules.copy().items():
        if name.startswith("fastroc.kernels."):
            for value in vars(module).values():
                if inspect.isfunction(value) and hasattr(value, "is_helper"):
                    _register(value, check_bounds)


@functools.cache
def _register(helper: Any, check_bounds: bool) -> None:
    register_jitable(forceinline=True, boundscheck=check_bounds, **_OPTIONS)(helper)


def _keep_only_entry(module: Any, machine: Any) -> None:
    """Make all else private, and drop what nothing uses."""
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != ENTRY:
            value.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))


def _check_needs(module: Any, signature: Signature) -> None:
    """Refuse code that needs more than CPython and what LLVM takes from the C library."""
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and not value.name.startswith(("llvm.", "Py", "_Py_NoneStruct")):
            raise RuntimeError(
                f"{signature} needs {value.name}, which a process without Numba lacks. "
                "Write that step as a plain loop."
            )
