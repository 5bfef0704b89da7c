"""The C function that Python calls: it checks the arrays, and runs a kernel without the GIL.

It uses only CPython's stable ABI and NumPy's, so one object serves every version of both.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastroc.jit.linker import ENTRY

_INT, _SIZE, _POINTER = cgutils.int32_t, cgutils.intp_t, cgutils.voidptr_t

# NumPy's PyArrayObject: the header of any object, then data, ndim, shape, strides, base, dtype and
# flags.
_HEADER = ir.ArrayType(ir.IntType(8), object.__basicsize__)
_SIZES = _SIZE.as_pointer()
_ARRAY = ir.LiteralStructType([_HEADER, _POINTER, _INT, _SIZES, _SIZES, _POINTER, _POINTER, _INT])
_DATA, _NDIM, _SHAPE, _FLAGS = 1, 2, 3, 7
_C_CONTIGUOUS, _WRITEABLE = 0x1, 0x400


def entry_module(context: Any, compiled: Any, names: list[str]) -> str:
    """Return LLVM's text for the entry to a compiled kernel, whose parameters have these names."""
    entry, parameters = _Entry(context), compiled.signature.args
    kernel, result_type = compiled.fndesc.qualname, compiled.signature.return_type
    builder, python = entry.builder, entry.python

    values = [
        entry.argument(position, type_, f"{name} in {kernel}")
        for position, (name, type_) in enumerate(zip(names, parameters, strict=True))
    ]
    callee = context.declare_function(builder.module, compiled.fndesc)
    thread = python.save_thread()
    status, result = context.call_conv.call_function(
        builder, callee, result_type, parameters, values
    )
    python.restore_thread(thread)
    # Nothing else can fail in code that neither allocates nor checks its divisions.
    entry.raise_if(status.is_error, "PyExc_IndexError", f"An index in {kernel} is out of bounds.")
    builder.ret(python.from_native_value(result_type, result))
    return str(builder.module)


class _Entry:
    """Writes `PyObject *entry(PyObject *self, PyObject **args, Py_ssize_t count)`.

    The types of the arguments, and so their count, have chosen this object and need no check.
    """

    def __init__(self, context: Any) -> None:
        self._context, any_object = context, context.get_argument_type(types.pyobject)
        type_ = ir.FunctionType(any_object, [any_object, any_object.as_pointer(), _SIZE])
        self._function = ir.Function(context.create_module(ENTRY), type_, ENTRY)
        self.builder = ir.IRBuilder(self._function.append_basic_block())
        self.python = context.get_python_api(self.builder)

    def argument(self, position: int, type_: Any, name: str) -> Any:
        """Return an argument as the kernel takes it."""
        given = self._item(self._function.args[1], position)
        if isinstance(type_, types.Array):
            return self._array(given, type_, name)
        scalar = self.python.to_native_value(type_, given)
        with self.builder.if_then(scalar.is_error, likely=False):
            self.builder.ret(self.python.get_null_object())
        return scalar.value

    def raise_if(self, condition: Any, exception: str, message: str) -> None:
        """Leave the function with a Python exception."""
        with self.builder.if_then(condition, likely=False):
            variable = self.python.get_c_object(exception)  # It holds a pointer to the class.
            kind = self.builder.load(self.builder.bitcast(variable, variable.type.as_pointer()))
            self.python.err_set_string(kind, message)
            self.builder.ret(self.python.get_null_object())

    def _array(self, given: Any, type_: Any, name: str) -> Any:
        context, builder = self._context, self.builder
        fields = builder.load(builder.bitcast(given, _ARRAY.as_pointer()))
        data, ndim, shape, flags = (
            builder.extract_value(fields, field) for field in (_DATA, _NDIM, _SHAPE, _FLAGS)
        )
        needed = _INT(_C_CONTIGUOUS | _WRITEABLE if type_.mutable else _C_CONTIGUOUS)
        is_unfit = builder.or_(
            builder.icmp_signed("!=", ndim, _INT(type_.ndim)),
            builder.icmp_signed("!=", builder.and_(flags, needed), needed),
        )
        kind = "writable, contiguous" if type_.mutable else "contiguous"
        self.raise_if(is_unfit, "PyExc_TypeError", f"{name} must be a {kind} {type_.ndim}-D array.")

        lengths = [self._item(shape, axis) for axis in range(type_.ndim)]
        itemsize = _SIZE(context.get_abi_sizeof(context.get_data_type(type_.dtype)))
        strides = [itemsize]
        for length in reversed(lengths[1:]):
            strides.insert(0, builder.mul(strides[0], length))
        array = context.make_array(type_)(context, builder)
        data = builder.bitcast(data, array.data.type)
        context.populate_array(
            array, data=data, shape=lengths, strides=strides, itemsize=itemsize, meminfo=None
        )
        return array._getvalue()  # noqa: SLF001  Numba's documented way.

    def _item(self, pointer: Any, index: int) -> Any:
        return self.builder.load(self.builder.gep(pointer, [_SIZE(index)]))
