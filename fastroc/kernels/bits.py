"""Small pieces of arithmetic that several kernels share."""

from __future__ import annotations

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from fastroc.kernels.jit import U, helper


def _fused_multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    real = numba.float64
    return real(real, real, real), lambda _, builder, __, args: builder.fma(*args)


def _bit_length(context: Any, value: Any) -> Any:
    def emit(target: Any, builder: Any, _: Any, args: Any) -> Any:
        zeros = builder.ctlz(args[0], target.get_constant(numba.boolean, False))
        return builder.sub(target.get_constant(numba.int64, 64), zeros)

    return numba.int64(numba.uint64), emit


def _popcount(context: Any, value: Any) -> Any:
    return numba.uint64(numba.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


def _word_at(context: Any, text: Any, start: Any) -> Any:
    """Load eight bytes from any place in an array of them."""

    def emit(target: Any, builder: Any, _: Any, args: Any) -> Any:
        place = builder.gep(target.make_array(text)(target, builder, args[0]).data, [args[1]])
        word = target.get_value_type(numba.uint64)
        return builder.load(builder.bitcast(place, word.as_pointer()), align=1)

    return numba.uint64(text, numba.int64), emit


def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start to load an item into the cache, without waiting for it."""

    def emit(target: Any, builder: Any, _: Any, args: Any) -> Any:
        place = builder.gep(target.make_array(array)(target, builder, args[0]).data, [args[1]])
        values = [builder.bitcast(place, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        type_ = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(
            cgutils.get_or_insert_function(builder.module, type_, "llvm.prefetch.p0"), values
        )

    return numba.none(array, numba.uint64), emit


prefetch: Any = intrinsic(_prefetch)
word_at: Any = intrinsic(_word_at)
fused_multiply_add: Any = intrinsic(_fused_multiply_add)
popcount: Any = intrinsic(_popcount)
bit_length: Any = intrinsic(_bit_length)


@helper
def mix(x: Any) -> Any:
    """Scramble 64 bits, one to one: the finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    x = (x ^ (x >> U(30))) * U(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> U(27))) * U(0x94D049BB133111EB)
    return x ^ (x >> U(31))
