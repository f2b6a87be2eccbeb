"""Eight numbers as one value inside compiled kernels, and products of 8 × 8 tiles.

The compiler neither vectorises loops this short nor keeps a tile in registers. These are LLVM's
own vector types, which become AVX registers on x86 and NEON registers on Arm. Offsets count from
the start of a C-ordered array, whatever its shape, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gapmend.support.compute import FAST_MATH

LANES = 8
TILE = LANES * LANES
_FLAGS = tuple(sorted(FAST_MATH))
_IN_ORDER = ("contract",)  # regrouping would break up the fused multiply-adds
_INDEX = ir.IntType(32)
_Typed = tuple[Any, Callable[..., Any]]  # an intrinsic's signature and its code generator


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Any) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, LANES))


register_model(_LanesType)(_LanesModel)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, *, place: int = 0) -> Any:
    """Of the number in the array at argument `place`, at the offset that follows it."""
    array = context.make_array(signature.args[place])(context, builder, arguments[place])
    return builder.gep(array.data, [arguments[place + 1]])


def _as_vector(builder: Any, address: Any, size: int = LANES) -> Any:
    return builder.bitcast(address, ir.VectorType(address.type.pointee, size).as_pointer())


def _everywhere(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _is_packed(*arrays: Any) -> bool:
    return all(isinstance(array.dtype, types.Float) and array.layout == "C" for array in arrays)


def _load(_: Any, array: Any, offset: Any) -> _Typed | None:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_as_vector(builder, _address(context, builder, *call)), align=4)

    return (_LanesType(array.dtype)(array, types.intp), generate) if _is_packed(array) else None


def _store(_: Any, array: Any, offset: Any, lanes: Any) -> _Typed | None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], _as_vector(builder, address), align=4)

    signature = types.void(array, types.intp, _LanesType(array.dtype))
    return (signature, generate) if _is_packed(array) else None


def _item(_: Any, array: Any, offset: Any) -> _Typed | None:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call))

    return (array.dtype(array, types.intp), generate) if array.layout == "C" else None


def _put(_: Any, array: Any, offset: Any, number: Any) -> _Typed | None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments))

    return (types.void(array, types.intp, array.dtype), generate) if _is_packed(array) else None


def _lane(_: Any, lanes: Any, number: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return lanes.dtype(lanes, types.intp), generate


def _spread(_: Any, number: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _everywhere(builder, arguments[0])

    return _LanesType(types.float32)(types.float32), generate


def _call(builder: Any, name: str, lanes: Any, result: Any, arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.{name}.v{LANES}f{lanes.dtype.bitwidth}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=_FLAGS
    )


def _total(_: Any, lanes: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0].type.element(-0.0)
        return _call(builder, "vector.reduce.fadd", lanes, start.type, [start, *arguments])

    return lanes.dtype(lanes), generate


def _root(_: Any, lanes: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "sqrt", lanes, arguments[0].type, arguments)

    return lanes(lanes), generate


def _transpose(_: Any, target: Any, at: Any, source: Any, start: Any) -> _Typed | None:
    def generate(context: Any, builder: Any, *call: Any) -> None:
        to, of = (
            _as_vector(builder, _address(context, builder, *call, place=n), TILE) for n in (0, 2)
        )
        order = ir.VectorType(_INDEX, TILE)([n % LANES * LANES + n // LANES for n in range(TILE)])
        tile = builder.load(of, align=4)
        builder.store(builder.shuffle_vector(tile, tile, order), to, align=4)

    signature = types.void(target, types.intp, source, types.intp)
    return (signature, generate) if _is_packed(target, source) else None


def _products(combine: str, afresh: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def moved(address: Any, steps: Any, step: Any) -> Any:
            return builder.gep(address, [builder.mul(steps, step)])

        out, left, right = (
            _address(context, builder, signature, arguments, place=n) for n in (0, 3, 6)
        )
        out_j, left_k, right_k, right_j, count = (arguments[n] for n in (2, 5, 8, 9, 10))
        # The sums must fit in the registers, and only AVX-512 has room for all eight.
        size = LANES if "+avx512f" in context.codegen().magic_tuple()[2] else LANES // 2
        for together in (range(j, j + size) for j in range(0, LANES, size)):
            rows = [_as_vector(builder, moved(out, count.type(j), out_j)) for j in together]
            starts = [
                row.type.pointee(None) if afresh else builder.load(row, align=4) for row in rows
            ]
            sums = [cgutils.alloca_once_value(builder, start) for start in starts]
            with cgutils.for_range(builder, count) as loop:
                lanes = builder.load(_as_vector(builder, moved(left, loop.index, left_k)), align=4)
                for j, held in zip(together, sums, strict=True):
                    factor = moved(moved(right, loop.index, right_k), count.type(j), right_j)
                    term = builder.fmul(
                        lanes, _everywhere(builder, builder.load(factor)), flags=_IN_ORDER
                    )
                    builder.store(
                        getattr(builder, combine)(builder.load(held), term, flags=_IN_ORDER), held
                    )
            for row, held in zip(rows, sums, strict=True):
                builder.store(builder.load(held), row, align=4)

    def typed(_: Any, out: Any, left: Any, right: Any, count: Any) -> _Typed | None:
        def unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            parts = [part for each in arguments[:3] for part in cgutils.unpack_tuple(builder, each)]
            flat = types.void(*(kind for each in signature.args[:3] for kind in each))
            generate(context, builder, flat, [*parts, arguments[3]])

        signature = types.void(out, left, right, types.intp)
        return (signature, unpacked) if _is_packed(out[0], left[0], right[0]) else None

    return intrinsic(typed)


def _define(instruction: str, *operations: Callable[[Any, Any], Any]) -> None:
    """Between lanes, or between lanes and a number of their own precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, other = arguments
        other = other if other.type == lanes.type else _everywhere(builder, other)
        return getattr(builder, instruction)(lanes, other, flags=_FLAGS)

    def typed(a: Any, b: Any) -> Any:
        return a if isinstance(a, _LanesType) and b in (a, a.dtype) else None

    for operation in operations:
        type_callable(operation)(lambda _: typed)
        for other in (_LanesType, types.Float):
            lower_builtin(operation, _LanesType, other)(generate)


load = intrinsic(_load)  # (array, offset) → lanes
store = intrinsic(_store)  # (array, offset, lanes)
item = intrinsic(_item)  # (array, offset) → number; indexing would test for a negative offset
put = intrinsic(_put)  # (array, offset, number)
lane = intrinsic(_lane)  # (lanes, n) → the number in lane n
spread = intrinsic(_spread)  # number → that number in every lane, as float32
total = intrinsic(_total)  # lanes → their sum
root = intrinsic(_root)  # lanes → their square roots
transpose = intrinsic(_transpose)  # (array, offset of a tile, array, offset of its source)
# ((out, offset, step of j), (left, offset, step of k), (right, offset, steps of k and j), count):
# for each j < 8, the lanes out[j] become, gain or lose Σ left[k] · right[k, j] over k < count.
set_products = _products("fadd", afresh=True)
add_products = _products("fadd", afresh=False)
subtract_products = _products("fsub", afresh=False)
_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
