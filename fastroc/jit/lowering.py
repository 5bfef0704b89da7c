"""Teach Numba the functions of `instructions.py`. Importing this module does it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from fastroc.jit import instructions

type_callable(instructions.popcount)(lambda _: lambda word: types.uint64(types.uint64))
type_callable(instructions.bit_length)(lambda _: lambda word: types.int64(types.uint64))
type_callable(instructions.fused_multiply_add)(
    lambda _: lambda a, b, c: types.float64(types.float64, types.float64, types.float64)
)
type_callable(instructions.word_at)(lambda _: lambda text, start: types.uint64(text, types.int64))
type_callable(instructions.count_below)(
    lambda _: lambda array, start, limit: types.uint64(array, types.uint64, array.dtype)
)
type_callable(instructions.prefetch)(lambda _: lambda array, index: types.none(array, types.uint64))


@lower_builtin(instructions.popcount, types.uint64)
def _popcount(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.ctpop(args[0])


@lower_builtin(instructions.bit_length, types.uint64)
def _bit_length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    leading_zeros = builder.ctlz(args[0], cgutils.false_bit)
    return builder.sub(ir.IntType(64)(64), leading_zeros)


@lower_builtin(instructions.fused_multiply_add, types.float64, types.float64, types.float64)
def _fused_multiply_add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.fma(*args)


@lower_builtin(instructions.word_at, types.Array, types.int64)
def _word_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = _address(context, builder, signature, args)
    return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)


@lower_builtin(instructions.count_below, types.Array, types.uint64, types.Integer)
def _count_below(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    limit, width = args[2], instructions.WINDOW
    vector = ir.VectorType(limit.type, width)
    address = builder.bitcast(_address(context, builder, signature, args), vector.as_pointer())
    limits = vector(None)
    for lane in range(width):
        limits = builder.insert_element(limits, limit, cgutils.int32_t(lane))
    are_below = builder.icmp_unsigned("<", builder.load(address, align=1), limits)
    count = builder.ctpop(builder.bitcast(are_below, ir.IntType(width)))
    return builder.zext(count, ir.IntType(64))


@lower_builtin(instructions.prefetch, types.Array, types.uint64)
def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
    to_read, every_cache_level, as_data = map(cgutils.int32_t, (0, 3, 1))
    values = [address, to_read, every_cache_level, as_data]
    type_ = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(cgutils.get_or_insert_function(builder.module, type_, "llvm.prefetch.p0"), values)
    return context.get_dummy_value()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return the address of an item, given an array and an index."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])
