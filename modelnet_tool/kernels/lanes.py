"""Explicit vectors and bit tricks for kernels: all of the project's LLVM code.

`load16(array, at)` and `load64(array, at)` give `Lanes`: that many elements of a flat array,
worked on at once. Lanes take Python's operators, with lanes or a scalar on the right. A comparison
gives a uint64 whose bit i is the answer for lane i. LLVM splits lanes into whatever vectors the CPU
has, and rounds each as it would a scalar, so results don't depend on the CPU. The caller pads its
arrays so that a load never passes their end; NUMBA_BOUNDSCHECK=1 checks that too.

Most functions here are numba intrinsics. Such a function is called while a kernel is compiled, with
the types of its arguments, and returns a signature and an `emit` that writes the LLVM code. Kernels
leave out its first argument.
"""

import ctypes
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):
    """The numba type of `count` numbers that are worked on at once."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    """Tells numba that lanes are an LLVM vector."""

    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def aligned_empty(count: int) -> Any:
    """(count,) float32 starting on a cache line, so that no load straddles two."""
    return _from_cache_line(np.empty(count + 16, np.float32), count)


def aligned_zeros(count: int) -> Any:
    """As `aligned_empty`, filled with 0."""
    return _from_cache_line(np.zeros(count + 16, np.float32), count)


def _from_cache_line(spare: Any, count: int) -> Any:
    """`count` elements of a longer float32 array, from its first 64-byte boundary on."""
    address = ctypes.addressof(ctypes.c_char.from_buffer(spare))
    bytes_to_boundary = -address % 64
    start = bytes_to_boundary // 4
    return spare[start : start + count]


def _pointer(
    context: Any, builder: Any, kind: Any, value: Any, at: Any, count: int, to: Any
) -> Any:
    """The address of `count` elements of an array from the index `at`, as a pointer to `to`.

    kind: the array's numba type. value: the array in LLVM. to: an LLVM type.
    """
    array = context.make_array(kind)(context, builder, value)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, at.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [at]), to.as_pointer())


def _loader(count: int, result: Callable[[Any], Any]) -> Any:
    """Make a `load(array, at)` of `count` elements. `result(array.dtype)` is the type it gives."""

    def load(_: Any, array: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            to = context.get_value_type(signature.return_type)
            source = _pointer(context, builder, array, args[0], args[1], count, to)
            return builder.load(source, align=1)

        return result(array.dtype)(array, types.int64), emit

    return intrinsic(load)


load16 = _loader(16, lambda dtype: Lanes(dtype, 16))
load64 = _loader(64, lambda dtype: Lanes(dtype, 64))
# Eight bytes as one uint64, the first of them lowest.
load_word = _loader(8, lambda _: types.uint64)


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    """Write lanes, or the bytes of a uint64, to an array from the index `at`."""
    count = value.count if isinstance(value, Lanes) else 8

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _pointer(context, builder, array, args[0], args[1], count, args[2].type)
        builder.store(args[2], target, align=1)

    return types.none(array, types.int64, value), emit


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Have the processor begin to fetch an element that will soon be read and written."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _pointer(context, builder, array, args[0], args[1], 1, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0i8")
        for_writing, into_nearest_cache, as_data = _I32(1), _I32(3), _I32(1)
        builder.call(function, [address, for_writing, into_nearest_cache, as_data])

    return types.none(array, types.int64), emit


def _shuffle(builder: Any, vector: Any, picks: Any) -> Any:
    """A vector of the lanes with these indices."""
    picks = list(picks)
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(picks))(picks))


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    """`value`, of the numba type `given`, as lanes. A scalar is put in every lane."""
    if isinstance(given, Lanes):
        return value
    scalar = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(context.get_value_type(lanes)(ir.Undefined), scalar, _I32(0))
    return _shuffle(builder, first, [0] * lanes.count)


@intrinsic
def spread16(_: Any, value: Any) -> Any:
    """A scalar in each of 16 lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], value, signature.return_type)

    return Lanes(value, 16)(value), emit


def _compare(builder: Any, dtype: Any, sign: str, left: Any, right: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(sign, left, right)
    if dtype.signed:
        return builder.icmp_signed(sign, left, right)
    return builder.icmp_unsigned(sign, left, right)


def _choose(builder: Any, dtype: Any, sign: str, left: Any, right: Any) -> Any:
    """In each lane, `left if left < right else right`, with `sign` in place of the <."""
    return builder.select(_compare(builder, dtype, sign, left, right), left, right)


def _binary(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    """Define `function(lanes, lanes or scalar)`. Its type is `result`, or that of the lanes."""

    def result_type(left: Any, right: Any) -> Any:
        if not isinstance(left, Lanes):
            return None
        return result or left

    type_callable(function)(lambda _: result_type)

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, given = signature.args
        return emit(builder, lanes.dtype, args[0], _spread(context, builder, args[1], given, lanes))


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        answers = _compare(builder, dtype, sign, left, right)
        return builder.zext(builder.bitcast(answers, ir.IntType(left.type.count)), _I64)

    return emit


def minimum(left: Any, right: Any) -> Any:
    """The lesser of the two in each lane. Only for kernels: `_binary` gives it its code."""


def maximum(left: Any, right: Any) -> Any:
    """The greater of the two in each lane. Only for kernels: `_binary` gives it its code."""


def _arithmetic(on_floats: str, on_integers: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        name = on_floats if isinstance(dtype, types.Float) else on_integers
        return getattr(builder, name)(left, right)

    return emit


_binary(operator.add, _arithmetic("fadd", "add"))
_binary(operator.sub, _arithmetic("fsub", "sub"))
_binary(operator.mul, _arithmetic("fmul", "mul"))
_binary(operator.truediv, _arithmetic("fdiv", ""))
_binary(operator.and_, _arithmetic("", "and_"))
_binary(operator.or_, _arithmetic("", "or_"))
_binary(operator.xor, _arithmetic("", "xor"))
_binary(operator.lshift, _arithmetic("", "shl"))
_binary(operator.rshift, _arithmetic("", "lshr"))
_binary(minimum, lambda builder, dtype, a, b: _choose(builder, dtype, "<", a, b))
_binary(maximum, lambda builder, dtype, a, b: _choose(builder, dtype, ">", a, b))
_binary(operator.lt, _comparison("<"), types.uint64)
_binary(operator.gt, _comparison(">"), types.uint64)
_binary(operator.eq, _comparison("=="), types.uint64)


def _reducer(sign: str) -> Any:
    """Make a function that gives the least of all lanes for "<", or the greatest for ">"."""

    def reduce(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = args[0]
            while vector.type.count > 1:
                half = vector.type.count // 2
                lower = _shuffle(builder, vector, range(half))
                upper = _shuffle(builder, vector, range(half, 2 * half))
                vector = _choose(builder, lanes.dtype, sign, lower, upper)
            return builder.extract_element(vector, _I32(0))

        return lanes.dtype(lanes), emit

    return intrinsic(reduce)


smallest = _reducer("<")
largest = _reducer(">")


@intrinsic
def where(_: Any, mask: Any, chosen: Any, lanes: Any) -> Any:
    """As `np.where`: `chosen` (lanes or a scalar) where `mask` has a bit set, else `lanes`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.trunc(args[0], ir.IntType(lanes.count))
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes.count))
        return builder.select(flags, _spread(context, builder, args[1], chosen, lanes), args[2])

    return lanes(types.uint64, chosen, lanes), emit


@intrinsic
def to_float64(_: Any, lanes: Any) -> Any:
    """Integer lanes under 2 ** 31, as float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow = builder.trunc(args[0], ir.VectorType(_I32, lanes.count))
        return builder.sitofp(narrow, ir.VectorType(ir.DoubleType(), lanes.count))

    return Lanes(types.float64, lanes.count)(lanes), emit


def _converter(dtype: Any, instruction: str) -> Any:
    """A function that turns lanes into lanes of `dtype`, by that LLVM instruction."""

    def convert(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            to = context.get_value_type(signature.return_type)
            return getattr(builder, instruction)(args[0], to)

        return Lanes(dtype, lanes.count)(lanes), emit

    return intrinsic(convert)


# `as_float64` takes float32 lanes, and `as_float32` float64. `as_int32` rounds either toward 0.
as_float64 = _converter(types.float64, "fpext")
as_float32 = _converter(types.float32, "fptrunc")
as_int32 = _converter(types.int32, "fptosi")
# The bits of float32 lanes as int32. These sort as the floats do, if none is negative.
as_bits = _converter(types.int32, "bitcast")


@intrinsic
def square_root(_: Any, lanes: Any) -> Any:
    """The square root of each float lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.sqrt.v{lanes.count}f{lanes.dtype.bitwidth}"
        kind = ir.FunctionType(args[0].type, [args[0].type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return lanes(lanes), emit


@intrinsic
def gather_words(_: Any, text: Any, places: Any, at: Any, offset: Any) -> Any:
    """16 lanes, of which lane i is `load_word(text, places[at + i] + offset)`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(_I64, 16)(ir.Undefined)
        for lane in range(16):
            index = builder.add(args[2], _I64(lane))
            place = builder.load(_pointer(context, builder, places, args[1], index, 1, _I32))
            start = builder.add(builder.zext(place, _I64), args[3])
            word = builder.load(_pointer(context, builder, text, args[0], start, 8, _I64), align=1)
            words = builder.insert_element(words, word, _I32(lane))
        return words

    return Lanes(types.uint64, 16)(text, places, types.int64, types.int64), emit


def _scalar(signature: Any, emit: Callable[..., Any]) -> Any:
    """A function of one number, whose code `emit(builder, value)` writes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *args)

    return intrinsic(lambda _, value: (signature, lower))


_COUNT = types.int64(types.uint64)
_FALSE = ir.IntType(1)(0)
# `lowest_bit` is the index of the lowest set bit. It and `leading_zeros` give 64 for a mask of 0.
lowest_bit = _scalar(_COUNT, lambda builder, mask: builder.cttz(mask, _FALSE))
leading_zeros = _scalar(_COUNT, lambda builder, mask: builder.ctlz(mask, _FALSE))
count_bits = _scalar(_COUNT, lambda builder, mask: builder.ctpop(mask))
without_lowest = _scalar(
    types.uint64(types.uint64), lambda builder, mask: builder.and_(mask, builder.sub(mask, _I64(1)))
)
float32_bits = _scalar(types.int32(types.float32), lambda builder, x: builder.bitcast(x, _I32))
float32_of_bits = _scalar(
    types.float32(types.int32), lambda builder, bits: builder.bitcast(bits, ir.FloatType())
)
float64_bits = _scalar(types.int64(types.float64), lambda builder, x: builder.bitcast(x, _I64))
float64_of_bits = _scalar(
    types.float64(types.int64), lambda builder, bits: builder.bitcast(bits, ir.DoubleType())
)


@intrinsic
def high_product(_: Any, left: Any, right: Any) -> Any:
    """The upper 64 bits of the product of two uint64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(value, wide) for value in args))
        return builder.trunc(builder.lshr(product, wide(64)), _I64)

    return types.uint64(types.uint64, types.uint64), emit
