"""A float32 vector as wide as the processor's registers, for use inside kernels.

It takes the arithmetic and comparison operators, `abs`, `min`, `max` and `math.sqrt`, with scalars on either side,
so a formula reads as it would for one number. LLVM lowers it to AVX-512, AVX2 or NEON.
"""

import math
import operator
import platform
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mdmanifold.kernels.jit import inlined


def _lane_count() -> int:
    if platform.machine().lower() not in {"x86_64", "amd64"}:
        return 4
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return 16 if "+avx512f" in features else 8


LANES = _lane_count()
REGISTERS = 16 if LANES == 8 else 32
FAR = 1e15
"""The distance in the columns that fill up a block to whole vectors. Its square is still a float32."""
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


def padded(count: int) -> int:
    """The next whole number of vectors."""
    return -(-count // LANES) * LANES


def aligned_empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][:size].reshape(shape)


def in_lanes(values: np.ndarray, fill: float = 0) -> np.ndarray:
    """An aligned float32 copy whose last axis is filled up to whole vectors."""
    out = aligned_empty(*values.shape[:-1], padded(values.shape[-1]))
    out[..., : values.shape[-1]] = values
    out[..., values.shape[-1] :] = fill
    return out


def as_panels(rows: np.ndarray) -> np.ndarray:
    """Rearrange (rows, columns) as (panels, columns, LANES): one row in each lane, and zeros in the spare lanes."""
    whole, rest = divmod(len(rows), LANES)
    panels = aligned_empty(whole + bool(rest), rows.shape[1], LANES)
    panels[:whole] = rows[: whole * LANES].reshape(whole, LANES, rows.shape[1]).transpose(0, 2, 1)
    if rest:
        panels[whole] = in_lanes(rows[whole * LANES :].T)
    return panels


class _Lanes(types.Type):
    def __init__(self, element: ir.Type) -> None:
        self.llvm = ir.VectorType(element, LANES)
        super().__init__(f"lanes_of_{element}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, kind.llvm)


vector, mask = _Lanes(ir.FloatType()), _Lanes(ir.IntType(1))


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _Lanes):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `emit(builder, *vectors)` into a lowering that broadcasts scalar arguments."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(
            builder, *(_as_vector(context, builder, *pair) for pair in zip(signature.args, values, strict=True))
        )

    return lower


def _call(builder: Any, name: str, result: ir.Type, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, **flags)


def _define_binary(function: Any, result: _Lanes, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda left, right: result if vector in (left, right) else None)
    for pair in (vector, vector), (vector, types.Number), (types.Number, vector):
        lower_builtin(function, *pair)(_lanewise(emit))


def _define_unary(function: Any, name: str) -> None:
    type_callable(function)(lambda _: lambda value: vector if value == vector else None)
    lower_builtin(function, vector)(_lanewise(lambda builder, value: _call(builder, name, _FLOATS, value)))


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for _operator in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _define_binary(_operator, vector, lambda b, x, y, op=_instruction: getattr(b, op)(x, y, flags=["contract"]))
for _operator, _extreme, _sign in (operator.lt, min, "<"), (operator.gt, max, ">"):
    _define_binary(_operator, mask, lambda b, x, y, sign=_sign: b.fcmp_ordered(sign, x, y))
    _define_binary(_extreme, vector, lambda b, x, y, sign=_sign: b.select(b.fcmp_ordered(sign, x, y), x, y))
_define_unary(math.sqrt, "sqrt")
_define_unary(abs, "fabs")


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


def _is_flat(array: Any, dtype: Any = types.float32) -> bool:
    return array.layout == "C" and array.dtype == dtype


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at a flat index of a contiguous array. Like `store` and `spread`, it checks no bounds."""

    def lower(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(builder.bitcast(_element(context, builder, *call), _FLOATS.as_pointer()), align=4)

    return (vector(array, types.intp), lower) if _is_flat(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_element(context, builder, signature, values), _FLOATS.as_pointer())
        builder.store(values[2], address, align=4)
        return context.get_dummy_value()

    return (types.void(array, types.intp, vector), lower) if _is_flat(array) else None


_HALVES = ir.VectorType(ir.IntType(16), LANES)
_LEAST_FRACTION, _DROPPED_BITS = 64 << 23, 13  # the bits of 2^-63, and those that a fraction lacks


def _each(number: int) -> Any:
    return _INTEGERS([number] * LANES)


@intrinsic
def store_fraction(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Keep numbers from 1e-19 to nearly 2 in a uint16 array, to within 5e-4 of each. Smaller ones are raised."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits, floor = builder.bitcast(values[2], _INTEGERS), _each(_LEAST_FRACTION)
        bits = builder.add(
            builder.select(builder.icmp_signed(">", bits, floor), bits, floor), _each(1 << _DROPPED_BITS - 1)
        )
        address = builder.bitcast(_element(context, builder, signature, values), _HALVES.as_pointer())
        builder.store(builder.trunc(builder.lshr(bits, _each(_DROPPED_BITS)), _HALVES), address, align=2)
        return context.get_dummy_value()

    return (types.void(array, types.intp, vector), lower) if _is_flat(array, types.uint16) else None


@intrinsic
def load_fraction(_: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, *call: Any) -> Any:
        halves = builder.load(builder.bitcast(_element(context, builder, *call), _HALVES.as_pointer()), align=2)
        bits = builder.shl(builder.zext(halves, _INTEGERS), _each(_DROPPED_BITS))
        return builder.bitcast(builder.or_(bits, _each(_LEAST_FRACTION)), _FLOATS)

    return (vector(array, types.intp), lower) if _is_flat(array, types.uint16) else None


@intrinsic
def spread(_: Any, array: Any, index: Any) -> Any:
    """The number at a flat index, in every lane."""

    def lower(context: Any, builder: Any, *call: Any) -> Any:
        return _as_vector(context, builder, types.float32, builder.load(_element(context, builder, *call)))

    return (vector(array, types.intp), lower) if _is_flat(array) else None


@intrinsic
def splat(_: Any, number: Any) -> Any:
    return vector(number), _lanewise(lambda builder, value: value)


@intrinsic
def zeros_for(_: Any, items: Any) -> Any:
    """A tuple with a zero vector per item of another tuple: accumulators that can stay in registers."""
    result = types.UniTuple(vector, len(items))
    return result(items), lambda context, *_: context.get_constant_null(result)


@intrinsic
def where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    return vector(mask, if_true, if_false), _lanewise(lambda builder, *values: builder.select(*values))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded alike wherever it stands, which the compiler does not promise of the operators."""
    return vector(a, b, c), _lanewise(lambda builder, *values: _call(builder, "fmuladd", _FLOATS, *values))


@intrinsic
def add_short_products(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """For lanes whose bits are two int16 in `a` and `b`, and an int32 in `sums`: sums + a0 * b0 + a1 * b1.

    On x86 it does twice the work of `multiply_add` in the same time.
    """

    def emit(builder: Any, start: Any, *factors: Any) -> Any:
        shorts, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(each, shorts), wide) for each in factors))
        halves = (builder.shuffle_vector(products, products, _INTEGERS([*range(i, 2 * LANES, 2)])) for i in (0, 1))
        return builder.bitcast(builder.add(builder.bitcast(start, _INTEGERS), builder.add(*halves)), _FLOATS)

    return vector(vector, vector, vector), _lanewise(emit)


@intrinsic
def from_integers(_: Any, lanes: Any) -> Any:
    """The values of lanes whose bits are an int32."""
    return vector(vector), _lanewise(lambda b, value: b.sitofp(b.bitcast(value, _INTEGERS), _FLOATS))


@intrinsic
def lane_bits(_: Any, condition: Any) -> Any:
    """An integer whose bit i says whether the condition holds in lane i."""
    return types.int64(mask), _lanewise(lambda b, lanes: b.zext(b.bitcast(lanes, ir.IntType(LANES)), ir.IntType(64)))


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0), value, fastmath=["reassoc"])

    return types.float32(vector), _lanewise(emit)


@intrinsic
def least(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        return _call(builder, "vector.reduce.fmin", ir.FloatType(), value, fastmath=["nnan"])

    return types.float32(vector), _lanewise(emit)


def _estimate(builder: Any, name: str, value: Any) -> Any:
    """One of AVX-512's results to four digits, which come several times faster than the exact ones."""
    kind = ir.FunctionType(_FLOATS, [_FLOATS, _FLOATS, ir.IntType(16)])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.avx512.{name}14.ps.512")
    return builder.call(function, [value, value, ir.IntType(16)(-1)])


@intrinsic
def rough_reciprocal(_: Any, lanes: Any) -> Any:
    """1 / x to four digits."""

    def emit(builder: Any, value: Any) -> Any:
        return _estimate(builder, "rcp", value) if LANES == 16 else builder.fdiv(_FLOATS([1.0] * LANES), value)

    return vector(vector), _lanewise(emit)


@intrinsic
def rough_inverse_root(_: Any, lanes: Any) -> Any:
    """1 / sqrt(x) to four digits."""

    def emit(builder: Any, value: Any) -> Any:
        if LANES == 16:
            return _estimate(builder, "rsqrt", value)
        return builder.fdiv(_FLOATS([1.0] * LANES), _call(builder, "sqrt", _FLOATS, value))

    return vector(vector), _lanewise(emit)


@inlined
def rough_root(x: Any) -> Any:
    """sqrt(x) to four digits."""
    return x * rough_inverse_root(x + 1e-37) if LANES == 16 else math.sqrt(x)


@intrinsic
def _round(_: Any, lanes: Any) -> Any:
    return vector(vector), _lanewise(lambda builder, value: _call(builder, "rint", _FLOATS, value))


@intrinsic
def _power_of_two(_: Any, whole: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        exponent = builder.add(builder.fptosi(value, _INTEGERS), _each(127))
        return builder.bitcast(builder.shl(exponent, _each(23)), _FLOATS)

    return vector(vector), _lanewise(emit)


@intrinsic
def _binary_exponent(_: Any, positive: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        exponent = builder.lshr(builder.bitcast(value, _INTEGERS), _each(23))
        return builder.sitofp(builder.sub(exponent, _each(127)), _FLOATS)

    return vector(vector), _lanewise(emit)


_LN2 = math.log(2)


@inlined
def exp(x: Any) -> Any:
    """e^x, with x held within +-60 so that products of results stay clear of slow subnormal numbers."""
    x = min(max(x, -60.0), 60.0)
    whole = _round(x * (1 / _LN2))
    r = x - whole * _LN2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _power_of_two(whole)


@inlined
def log(x: Any) -> Any:
    """ln x for positive, normal x."""
    whole = _binary_exponent(x * math.sqrt(2))
    near_one = x * _power_of_two(0 - whole)
    z = (near_one - 1) / (near_one + 1)
    zz = z * z
    return whole * _LN2 + z * (2 + zz * (2 / 3 + zz * (2 / 5 + zz * (2 / 7))))
