"""Operators on numbers and tensors: Python's rules between Python numbers, else NumPy's."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hypha._errors import CompileError
from hypha._frontend import control, numbers
from hypha._frontend.builder import BOOL, F64, I64, Value, emit, require
from hypha._frontend.numbers import both, negated, to_scalar
from hypha._frontend.values import dtype_of, is_constant, is_python, ndim_of
from hypha._library import table, ufuncs
from hypha._library.ufuncs import op, test

Operator = Callable[..., Any]

_UFUNCS: dict[Operator, np.ufunc] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: np.power,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.abs: np.absolute,
    operator.invert: np.invert,
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
}
_PLAIN = {operator.add: "Add", operator.sub: "Sub", operator.mul: "Mul", operator.truediv: "Div"}
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_SHIFTS = (operator.lshift, operator.rshift)
_LOGICAL = (operator.and_, operator.or_, operator.xor)
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
# The integer on the right that leaves the one on the left as it is.
_NEUTRAL = {operator.add: 0, operator.sub: 0, operator.mul: 1, operator.floordiv: 1}


def forbid(condition: Any, error: type[BaseException], message: str) -> None:
    if condition is True:
        control.fail(error(message))
    require(negated(condition), error, message)


def _check_divisor(function: Operator, divisor: Any, when: Any) -> None:
    if function in _DIVISIONS:
        is_zero = numbers.equal(to_scalar(divisor, dtype_of(divisor)), 0)
        forbid(both(when, is_zero), ZeroDivisionError, "division by zero")


def _python_power(x: Any, y: Any) -> Any:
    if dtype_of(x) == I64 and dtype_of(y) == I64:
        if not is_constant(y):
            return control.branch(
                y >= 0, lambda: op("Pow", x, y), lambda: _python_power(to_scalar(x, F64), y)
            )
        if y >= 0:
            return ufuncs.RULES[np.power](x, y)
    is_fraction = dtype_of(y) == F64 and (
        test("NotEqual", y, op("Floor", y)) if type(y) is Value else not y.is_integer()
    )
    x, y = to_scalar(x, F64), to_scalar(y, F64)
    forbid(
        both(y < 0, numbers.equal(x, 0.0)),
        ZeroDivisionError,
        "zero cannot be raised to a negative power",
    )
    if is_fraction is not False:
        require(negated(both(x < 0, is_fraction)), CompileError, "this power is a complex number")
    result = ufuncs.RULES[np.power](x, y)
    are_finite = both(
        *[test("IsFinite", v) if type(v) is Value else bool(np.isfinite(v)) for v in (x, y)]
    )
    forbid(both(test("IsInf", result), are_finite), OverflowError, "Numerical result out of range")
    return result


def _on_python_numbers(function: Operator, operands: tuple[Any, ...]) -> Any:
    dtypes = [dtype_of(x) for x in operands]
    dtype: np.dtype = F64 if F64 in dtypes or function is operator.truediv else I64
    if function in _LOGICAL and dtypes == [BOOL, BOOL]:
        dtype = BOOL
    if dtype == F64 and function in (*_LOGICAL, *_SHIFTS, operator.invert):
        control.fail(
            TypeError(f"unsupported operand type for `{function.__name__.strip('_')}`: 'float'")
        )
    if function is operator.pow:
        return _python_power(
            *[to_scalar(x, I64) if d == BOOL else x for x, d in zip(operands, dtypes, strict=True)]
        )
    _check_divisor(function, operands[-1], True)
    operands = tuple([to_scalar(x, dtype) for x in operands])
    if function in _SHIFTS:
        forbid(operands[1] < 0, ValueError, "negative shift count")
    if dtype == I64 and function in _NEUTRAL:
        for x, y in (
            (operands, operands[::-1]) if function in (operator.add, operator.mul) else (operands,)
        ):
            if type(y) is int and y == _NEUTRAL[function]:
                return x
    return ufuncs.RULES[_UFUNCS[function]](*operands)


def _are_plain(a: Any, b: Any) -> bool:
    """Whether these are doubles of which one is NumPy's: the usual case, which needs no rules."""
    a_is_numpys = type(a) is Value and a.is_python is False
    b_is_numpys = type(b) is Value and b.is_python is False
    return (a_is_numpys or b_is_numpys) and dtype_of(a) == F64 and dtype_of(b) == F64


def operate(function: Operator, *operands: Any) -> Any:
    """Applies a function of the `operator` module to numbers and tensors."""
    if function in _PLAIN and _are_plain(*operands):
        a, b = operands
        return emit(_PLAIN[function], a, b, dtype=F64, ndim=max(ndim_of(a), ndim_of(b)))
    if not any([type(x) is Value for x in operands]):
        return table.constant_result(table.evaluated(function, *operands))
    flags = [is_python(x) for x in operands]
    if any([flag is False for flag in flags]):
        return ufuncs.apply(_UFUNCS[function], *operands)
    are_python = functools.reduce(both, flags)
    if are_python is True:
        return _on_python_numbers(function, operands)

    # Which rules hold is known only in the run. Mostly they agree, but for the class of the result.
    has_bool = any(dtype_of(x) == BOOL for x in operands) and function not in (
        *_LOGICAL,
        *_COMPARISONS,
    )
    if has_bool or function is operator.pow or function in _SHIFTS:
        position = next(i for i, flag in enumerate(flags) if flag is not True)
        return ufuncs.by_class_at(position, functools.partial(operate, function), operands)
    _check_divisor(function, operands[-1], are_python)
    return ufuncs.apply(_UFUNCS[function], *map(ufuncs.as_numpy, operands)).with_flag(are_python)


def _define_operators() -> None:
    """Lets the library compute on Values as it would on arrays. `==` stays Python's."""
    for function in _UFUNCS.keys() - {operator.eq, operator.ne}:
        name = function.__name__.strip("_")
        setattr(Value, f"__{name}__", lambda *operands, f=function: operate(f, *operands))
        if function not in _COMPARISONS:
            setattr(Value, f"__r{name}__", lambda b, a, f=function: operate(f, a, b))


_define_operators()
