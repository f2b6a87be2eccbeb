"""A dot product for the short runs that the compiler would leave unvectorised."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gapmend.compute import FAST_MATH

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FLAGS = tuple(sorted(FAST_MATH))


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def vectors(number: int) -> Any:
        array = context.make_array(signature.args[number])(context, builder, arguments[number])
        first = builder.gep(array.data, [arguments[number + 1]])
        return builder.bitcast(first, _VECTOR.as_pointer())

    starts = vectors(0), vectors(2)
    sums = cgutils.alloca_once_value(builder, _VECTOR(None))
    with cgutils.for_range(builder, arguments[4]) as loop:
        factors = (builder.load(builder.gep(start, [loop.index]), align=8) for start in starts)
        product = builder.fmul(*factors, flags=_FLAGS)
        builder.store(builder.fadd(builder.load(sums), product, flags=_FLAGS), sums)
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
    add_up = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.fadd.v8f64")
    return builder.call(add_up, [ir.DoubleType()(-0.0), builder.load(sums)], fastmath=_FLAGS)


def _dot(
    _: Any, a: Any, a_start: Any, b: Any, b_start: Any, blocks: Any
) -> tuple[Any, Callable[..., Any]] | None:
    packed = all(each.dtype == types.float64 and each.layout == "C" for each in (a, b))
    return (types.float64(a, types.intp, b, types.intp, types.intp), _generate) if packed else None


# (a, flat start, b, flat start, blocks) → Σ a·b over blocks × LANES numbers; no bounds check
block_dot = intrinsic(_dot)
