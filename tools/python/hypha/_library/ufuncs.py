"""NumPy's universal functions. NumPy itself says which dtypes each one computes in."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hypha._frontend import control, numbers
from hypha._frontend.builder import BOOL, F64, I64, Value, emit, require
from hypha._frontend.numbers import to_scalar, to_tensor
from hypha._frontend.values import dtype_of, is_python
from hypha._library import table

_WEAK_TYPES = {BOOL: BOOL, I64: int, F64: float}
_COMPARISONS = {
    np.less: "Less",
    np.less_equal: "LessEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterEqual",
    np.equal: "Equal",
    np.not_equal: "NotEqual",
}


def op(primitive: str, *operands: Any, dtype: np.dtype | None = None) -> Any:
    """An element-wise primitive. Python numbers take the dtype of the last tensor beside them."""
    tensors = [x for x in operands if is_python(x) is not True]
    return emit(
        primitive,
        *operands,
        dtype=dtype_of((tensors or operands)[-1]) if dtype is None else dtype,
        ndim=max([x.ndim for x in tensors], default=0),
        is_python=not tensors,
    )


def test(primitive: str, *operands: Any) -> Any:
    return op(primitive, *operands, dtype=BOOL)


def pick(condition: Any, a: Any, b: Any) -> Any:
    tensors = [x for x in (a, b) if is_python(x) is not True]
    if not tensors and is_python(condition) is not True:
        a = to_tensor(a)
    return op("Select", condition, a, b, dtype=dtype_of((tensors or [a])[0]))


def require_none(wrong: Any, error: type[BaseException], message: str) -> None:
    if type(wrong) is Value and wrong.ndim > 0:
        wrong = emit("ReduceSum", to_tensor(wrong, I64), ndim=0)
    require(numbers.negated(to_scalar(wrong, BOOL)), error, message)


def _is_kind(x: Any, kinds: str) -> bool:
    return dtype_of(x).kind in kinds


def _integer_division(primitive: str) -> Callable[[Any, Any], Any]:
    def divide(x: Any, y: Any) -> Any:
        if (
            _is_kind(x, "f")
            or (type(y) is not Value and y != 0)
            or is_python(x) is is_python(y) is True
        ):
            return op(primitive, x, y)
        # NumPy gives 0 for a division by zero, which is an error in a program.
        is_zero = test("Equal", y, 0)
        return pick(is_zero, 0, op(primitive, x, pick(is_zero, 1, y)))

    return divide


def _power(x: Any, y: Any) -> Any:
    if type(y) is not Value and type(x) is Value and y in (2, 3, 4):
        square = op("Mul", x, x) if _is_kind(x, "iu") else op("Square", x)
        return square if y == 2 else op("Mul", square, x if y == 3 else square)
    if _is_kind(x, "iu") and (type(y) is Value or y < 0):
        require_none(
            test("Less", y, 0), ValueError, "Integers to negative integer powers are not allowed."
        )
    return op("Pow", x, y)


def _hypot(x: Any, y: Any) -> Any:
    # Scaling by the larger keeps the squares from overflowing, and does not change the gradient.
    largest = op("StopGradient", op("Maximum", op("Abs", x), op("Abs", y)))
    scale = pick(
        op("LogicalAnd", test("Greater", largest, 0.0), test("IsFinite", largest)), largest, 1.0
    )
    root = op(
        "Sqrt", op("Add", op("Square", op("Div", x, scale)), op("Square", op("Div", y, scale)))
    )
    return pick(
        op("LogicalOr", test("IsInf", x), test("IsInf", y)), math.inf, op("Mul", root, scale)
    )


def _log_add_exp(x: Any, y: Any) -> Any:
    larger = op("Maximum", x, y)
    total = op("Add", larger, op("Softplus", op("Sub", op("Minimum", x, y), larger)))
    return pick(test("IsInf", larger), larger, total)


def _sign_bit(x: Any) -> Any:
    return op("LogicalOr", test("Less", x, 0.0), test("Less", op("Div", 1.0, x), 0.0))


def _copy_sign(x: Any, y: Any) -> Any:
    x = x if is_python(y) is True or is_python(x) is not True else to_tensor(x, y.dtype)
    return pick(_sign_bit(y), op("Neg", op("Abs", x)), op("Abs", x))


def _ignoring_nan(primitive: str) -> Callable[[Any, Any], Any]:
    return lambda x, y: pick(test("IsNan", x), y, pick(test("IsNan", y), x, op(primitive, x, y)))


def _by_kind(on_bools: str | None, otherwise: str, kinds: str = "b") -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        if not _is_kind(operands[0], kinds):
            return op(otherwise, *operands)
        return operands[0] if on_bools is None else op(on_bools, *operands)

    return apply


def _scaled(primitive: str, factor: float) -> Callable[[Any], Any]:
    return lambda x: op("Mul", op(primitive, x), factor)


def _exact_logarithm(base: float) -> Callable[[Any], Any]:
    def logarithm(x: Any) -> Any:
        # A power of the base must give a whole number, since programs round such results.
        result = op("Div", op("Log", x), math.log(base))
        nearest = op("Round", result)
        correction = op("StopGradient", op("Sub", nearest, result))
        is_power = op(
            "LogicalAnd", test("Equal", op("Pow", base, nearest), x), test("IsFinite", result)
        )
        return op("Add", result, pick(is_power, correction, 0.0))

    return logarithm


def _cube_root(x: Any) -> Any:
    root = op("Mul", op("Sign", x), op("Pow", op("Abs", x), 1 / 3))
    nearest = op("Round", root)
    is_cube = op("LogicalAnd", test("Equal", _power(nearest, 3), x), test("IsFinite", root))
    return op("Add", root, pick(is_cube, op("StopGradient", op("Sub", nearest, root)), 0.0))


_SAME_NAMES = "Exp Expm1 Log Log1p Sin Cos Tan Sinh Cosh Tanh Sqrt Square Sign"
RULES: dict[np.ufunc, Callable[..., Any]] = {
    **{getattr(np, name.lower()): functools.partial(op, name) for name in _SAME_NAMES.split()},
    **{
        getattr(np, f"arc{name[1:]}"): functools.partial(op, name)
        for name in ["Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh", "Atan2"]
    },
    **{ufunc: functools.partial(test, name) for ufunc, name in _COMPARISONS.items()},
    **{
        getattr(np, name.lower()): functools.partial(test, name)
        for name in ("IsNan", "IsInf", "IsFinite")
    },
    **{
        getattr(np, name.lower()): _by_kind(None, name, "biu")
        for name in ("Floor", "Ceil", "Trunc")
    },
    np.add: _by_kind("LogicalOr", "Add"),
    np.subtract: functools.partial(op, "Sub"),
    np.multiply: _by_kind("LogicalAnd", "Mul"),
    np.divide: functools.partial(op, "Div"),
    np.floor_divide: _integer_division("FloorDiv"),
    np.remainder: _integer_division("Mod"),
    np.fmod: _integer_division("TruncateMod"),
    np.power: _power,
    np.float_power: _power,
    np.negative: functools.partial(op, "Neg"),
    np.positive: functools.partial(op, "Identity"),
    np.conjugate: functools.partial(op, "Identity"),
    np.absolute: _by_kind(None, "Abs"),
    np.fabs: functools.partial(op, "Abs"),
    np.rint: functools.partial(op, "Round"),
    np.reciprocal: lambda x: (
        op("Div", 1.0, x) if _is_kind(x, "f") else _integer_division("TruncateDiv")(1, x)
    ),
    np.maximum: _by_kind("LogicalOr", "Maximum"),
    np.minimum: _by_kind("LogicalAnd", "Minimum"),
    np.fmax: _ignoring_nan("Maximum"),
    np.fmin: _ignoring_nan("Minimum"),
    np.exp2: lambda x: op("Pow", 2.0, x),
    np.log2: _exact_logarithm(2.0),
    np.log10: _exact_logarithm(10.0),
    np.cbrt: _cube_root,
    np.hypot: _hypot,
    np.logaddexp: _log_add_exp,
    np.signbit: _sign_bit,
    np.copysign: _copy_sign,
    np.heaviside: lambda x, y: pick(test("Equal", x, 0.0), y, op("Maximum", op("Sign", x), 0.0)),
    np.deg2rad: _scaled("Identity", math.pi / 180),
    np.radians: _scaled("Identity", math.pi / 180),
    np.rad2deg: _scaled("Identity", 180 / math.pi),
    np.degrees: _scaled("Identity", 180 / math.pi),
    np.logical_and: functools.partial(test, "LogicalAnd"),
    np.logical_or: functools.partial(test, "LogicalOr"),
    np.logical_not: functools.partial(test, "LogicalNot"),
    np.logical_xor: lambda x, y: test("NotEqual", test("LogicalNot", x), test("LogicalNot", y)),
    np.bitwise_and: _by_kind("LogicalAnd", "BitwiseAnd"),
    np.bitwise_or: _by_kind("LogicalOr", "BitwiseOr"),
    np.bitwise_xor: _by_kind("NotEqual", "BitwiseXor"),
    np.invert: _by_kind("LogicalNot", "BitwiseNot"),
    np.left_shift: functools.partial(op, "ShiftLeft"),
    np.right_shift: functools.partial(op, "ShiftRight"),
}


@functools.cache
def _loop(ufunc: np.ufunc, types: tuple[tuple[Any, bool], ...]) -> Any:
    """The dtypes that NumPy computes in, or else its error."""
    given: list[Any] = [_WEAK_TYPES[dtype] if is_weak else dtype for dtype, is_weak in types]
    if all(is_weak for _, is_weak in types) or ufunc.__name__.startswith("logical"):
        given = [dtype for dtype, _ in types]
    try:
        loop = ufunc.resolve_dtypes((*given, None))[:-1]
    except TypeError as error:
        return TypeError(str(error))
    # A comparison with a Python int is exact, even if that does not fit the other operand's dtype.
    if ufunc in _COMPARISONS and any(x is int for x in given) and loop[0].kind in "iu":
        return tuple(
            dtype if dtype == np.uint64 and x is not int else I64
            for dtype, x in zip(loop, given, strict=True)
        )
    return loop


def fitted(x: Any, dtype: np.dtype) -> Any:
    """A Python number, checked as NumPy checks one that must take a dtype."""
    if dtype.kind not in "iu" or dtype_of(x).kind != "i" or dtype == I64:
        return x
    limits = np.iinfo(dtype)
    is_inside = numbers.both(x >= limits.min, dtype == np.uint64 or x <= limits.max)
    message = f"Python integer out of bounds for {dtype}"
    if is_inside is False:
        control.fail(OverflowError(message))
    require(is_inside, OverflowError, message)
    return x


def as_python(x: Any) -> Any:
    return to_scalar(x, x.dtype) if type(is_python(x)) is Value else x


def as_numpy(x: Any) -> Any:
    return x.with_flag(False) if type(is_python(x)) is Value else x


def by_class(x: Any, function: Callable[[Any], Any]) -> Any:
    """Calls a function with a number that is surely Python's, or surely NumPy's."""
    if type(is_python(x)) is not Value:
        return function(x)
    return control.branch(
        x.is_python, lambda: function(as_python(x)), lambda: function(as_numpy(x))
    )


def by_class_at(position: int, function: Callable[..., Any], operands: Any) -> Any:
    before, after = operands[:position], operands[position + 1 :]
    return by_class(operands[position], lambda sure: function(*before, sure, *after))


def _mixed_sign_comparison(ufunc: np.ufunc, operands: list[Any], loop: Any) -> Any:
    """Compares a u64 with an i64, which no dtype holds both of."""
    signed = to_tensor(operands[0 if loop[0] == I64 else 1], I64)
    as_unsigned = RULES[ufunc](*[to_tensor(x, np.dtype(np.uint64)) for x in operands])
    return pick(
        test("Less", signed, 0), bool(ufunc(*[-1 if d == I64 else 0 for d in loop])), as_unsigned
    )


def _loop_for(ufunc: np.ufunc, operands: Any, also_weak: int = -1) -> Any:
    types = [(dtype_of(x), is_python(x) is True or i == also_weak) for i, x in enumerate(operands)]
    return _loop(ufunc, tuple(types))


def apply(ufunc: np.ufunc, *operands: Any) -> Any:
    """Applies a ufunc to numbers and tensors."""
    if not any([type(x) is Value for x in operands]):
        return table.constant_result(table.evaluated(ufunc, *operands))
    loop = _loop_for(ufunc, operands)
    for i, x in enumerate(operands):
        if type(is_python(x)) is Value and _loop_for(ufunc, operands, also_weak=i) != loop:
            return by_class_at(i, functools.partial(apply, ufunc), operands)
    if isinstance(loop, TypeError):
        control.fail(loop)
    if ufunc in _COMPARISONS and loop[0] != loop[1]:
        return _mixed_sign_comparison(ufunc, list(operands), loop)
    # A scalar can stay one beside a tensor, which lets the compiler fold it.
    keeps_scalars = loop[0] in (F64, I64) and any([is_python(x) is not True for x in operands])
    converted = [
        to_tensor(x, dtype)
        if is_python(x) is not True
        else to_scalar(x, dtype)
        if keeps_scalars and dtype == loop[0]
        else to_tensor(fitted(x, dtype), dtype)
        for x, dtype in zip(operands, loop, strict=True)
    ]
    return RULES[ufunc](*converted)
