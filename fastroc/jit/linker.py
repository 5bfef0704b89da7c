"""Load an object file into this process, as a built-in function of Python."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

ENTRY = "entry"  # The one symbol that an object exports.

_METH_FASTCALL = 0x80
_keep_alive: list[object] = []  # A function only points to its code and its definition.
# Not even at exit may this be freed: Python reads a function's definition as it frees the function.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_keep_alive))


class _MethodDefinition(ctypes.Structure):
    """CPython's `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def link(name: str, code: bytes) -> Callable[..., Any]:
    """Return the function in an object. Calls reach it directly, not through ctypes."""
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    library = builder.export_symbol(ENTRY).link(_linker(), f"{name}-{len(_keep_alive)}")
    definition = _MethodDefinition(name.encode(), library[ENTRY], _METH_FASTCALL, None)
    _keep_alive.append((library, definition))
    function: Callable[..., Any] = _new_function(ctypes.addressof(definition), None, None)
    return function


@functools.cache
def _linker() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler()
