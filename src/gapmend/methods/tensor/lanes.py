"""Eight float32 numbers as one value inside compiled kernels.

A rank's worth of numbers is too short a loop for the compiler to vectorise. These are LLVM's own
vector types, which become one AVX register on x86 and two NEON registers on Arm.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gapmend.compute import FAST_MATH

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = tuple(sorted(FAST_MATH))
_Typed = tuple[Any, Callable[..., Any]]  # an intrinsic's signature and its code generator


class _LanesType(types.Type):  # type: ignore[misc]
    pass


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType("Lanes")
register_model(_LanesType)(_LanesModel)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())


def _is_packed(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(_: Any, array: Any, offset: Any) -> _Typed | None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_LANES(array, offset), generate) if _is_packed(array) else None


def _store(_: Any, array: Any, offset: Any, lanes: Any) -> _Typed | None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, offset, lanes), generate) if _is_packed(array) else None


def _spread(_: Any, number: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.float32), generate


def _call(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, fastmath=_FLAGS)


def _total(_: Any, lanes: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = ir.FloatType()(-0.0)
        return _call(builder, "vector.reduce.fadd", start.type, [start, *arguments])

    return types.float32(lanes), generate


def _root(_: Any, lanes: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "sqrt", _VECTOR, arguments)

    return _LANES(lanes), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FLAGS)

    type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _LanesType, _LanesType)(generate)


load = intrinsic(_load)  # (array, flat offset) → lanes; no bounds check
store = intrinsic(_store)  # (array, flat offset, lanes)
spread = intrinsic(_spread)  # number → that number in every lane
total = intrinsic(_total)  # lanes → their sum
root = intrinsic(_root)  # lanes → their square roots
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
