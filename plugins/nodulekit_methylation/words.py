"""Many bytes at a time, for compiled code: the processor instructions that numba does not expose."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from nodulekit.jit import compiled

Bytes = NDArray[np.uint8]

_LOW_BITS = 0x7F7F7F7F7F7F7F7F
WIDE = 32
PADDING = 2 * WIDE
"""Spare bytes that an array needs at its end, since a wide load may start at its last byte."""

leaf = compiled(forceinline=True)
"""For small kernels that allocate nothing: they become part of their caller."""


def _load(context: Any, builder: Any, kind: Any, data: Any, at: Any, loaded: Any, size: int) -> Any:
    array = context.make_array(kind)(context, builder, data)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, at.type(size - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.load(builder.bitcast(builder.gep(array.data, [at]), loaded.as_pointer()), align=1)


def _word(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, data, arguments[0], arguments[1], ir.IntType(64), 8)

    return types.int64(data, types.int64), generate


def _address(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


def _count_bits(_: Any, value: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


def _count_marked(_: Any, bases: Any, marks: Any, masks: Any, starts: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, one = ir.VectorType(ir.IntType(64), WIDE // 8), ir.IntType(64)
        values, marked, wanted = (
            _load(context, builder, kind, arguments[n], builder.extract_value(arguments[3], n), wide, WIDE)
            for n, kind in enumerate((bases, marks, masks))
        )

        def call(name: str, result: Any, value: Any) -> Any:
            kind = ir.FunctionType(result, [wide])
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDE // 8}i64"), [value]
            )

        differing = builder.xor(values, builder.lshr(values, wide([2] * (WIDE // 8))))
        clear = builder.and_(builder.and_(marked, wanted), differing)
        low = builder.shl(call("ctpop", wide, builder.and_(clear, values)), wide([32] * (WIDE // 8)))
        return call("vector.reduce.add", one, builder.add(call("ctpop", wide, clear), low))

    return types.int64(bases, marks, masks, starts), generate


word = intrinsic(_word)
"""`word(data, at)`: the little-endian 64-bit integer that starts at any byte."""
address = intrinsic(_address)
count_bits = intrinsic(_count_bits)
count_marked = intrinsic(_count_marked)
"""`count_marked(bases, marks, masks, starts)` takes `WIDE` bytes of each array, from its start.

Of the bits set in both `marks` and `masks`, it counts those where `bases` differs from its bit two higher;
and, in the result's upper half, those of them where `bases` is set.
"""
unsigned = np.uint64
"""An index of this type is spared the test for being negative."""


@leaf
def borrowed(array: NDArray[Any]) -> Any:
    """A view of a contiguous vector that does not keep it alive, so use it only on a kernel's own arguments.

    Numba counts no references to such a view. In a loop over reads, counting takes longer than the work.
    """
    return carray(address(array), len(array))


@leaf
def int32(data: Bytes, at: int) -> int:
    return int(word(data, at) << 32 >> 32)


@leaf
def mix(state: int, value: int) -> int:
    """One round of a 64-bit multiply-and-shift hash."""
    state = (state ^ value) * 0x2545F4914F6CDD1D
    return state ^ (state >> 29 & 0x7FFFFFFFF)


@leaf
def hash_bytes(data: Bytes, start: int, stop: int) -> int:
    state = mix(1, stop - start)
    while stop - start >= 8:
        state = mix(state, word(data, start))
        start += 8
    return mix(state, word(data, start) & ((1 << 8 * (stop - start)) - 1))


@leaf
def find_nul(data: Bytes, at: int, stop: int) -> int:
    """The first zero byte from `at` on; `stop` or more if there is none before it."""
    while at < stop:
        value = word(data, at)
        # The sum sets the top bit of each byte that is not zero, and never carries into the next.
        high = (np.uint64(value & _LOW_BITS) + np.uint64(_LOW_BITS)) | np.uint64(value)
        zeros = ~np.int64(high) >> 7 & 0x0101010101010101
        if zeros:
            return int(at + (count_bits(~zeros & zeros - 1) >> 3))
        at += 8
    return at


@compiled()
def empty_slots(entries: int) -> NDArray[np.int32]:
    """An open-addressing table, at most a quarter full, whose size is a power of two."""
    size = 2
    while size < 4 * entries:
        size *= 2
    return np.full(size, -1, np.int32)
