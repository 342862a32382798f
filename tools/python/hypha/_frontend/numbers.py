"""Converts numbers and tensors between dtypes, and between Python's classes and NumPy's."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from hypha._frontend.builder import BOOL, F64, I64, Expression, Value, emit, emit_scalar, spell
from hypha._frontend.values import dtype_of, is_python

EITHER = "either"

# A dtype, and whether the numbers are Python's: True, False or EITHER.
NumberType = tuple[np.dtype, Any]


def type_of(number: Any) -> NumberType:
    flag = is_python(number)
    return dtype_of(number), EITHER if type(flag) is Value else flag


def family_of(one: NumberType, among: Iterable[NumberType]) -> np.dtype:
    """The dtype in which a number meets others. Numbers of one family merge into one Value.

    A Python int becomes a float beside floats, unless it has NumPy's integers to go with.
    """
    if one == (I64, True):
        others = {dtype for dtype, flag in among if (dtype, flag) != one}
        return F64 if F64 in others and I64 not in others else I64
    return one[0]


def common_type(types: list[NumberType]) -> NumberType | None:
    families = {family_of(one, types) for one in types}
    flags = {flag for _, flag in types}
    return (
        (families.pop(), flags.pop() if len(flags) == 1 else EITHER) if len(families) == 1 else None
    )


def to_tensor(x: Any, dtype: np.dtype | None = None) -> Any:
    """A NumPy scalar or tensor, as `astype` would give it."""
    given = dtype_of(x)
    dtype = given if dtype is None else dtype
    if type(x) is not Value:
        with np.errstate(all="ignore"):
            return np.asarray(x).astype(dtype)[()]
    if x.is_python is True:
        x = emit("ScalarToTensor", x, given)
    elif x.is_python is not False:
        x = x.with_flag(False)
    if given.kind == "f" and dtype.kind in "iu" and dtype.itemsize < 8:
        x = emit("Cast", x, I64, dtype=I64)  # A narrow integer then wraps, as in NumPy.
    return x if given == dtype else emit("Cast", x, dtype, dtype=dtype)


def to_scalar(x: Any, dtype: np.dtype) -> Any:
    """A Python bool, int or float, from a number or a tensor of one element."""
    if type(x) is not Value:
        return dtype.type(x).item() if dtype_of(x) != dtype or is_python(x) is False else x
    if x.is_python is not True:
        x = emit_scalar("TensorToScalar", x, dtype=x.dtype)
    return x if x.dtype == dtype else emit_scalar("Cast", x, dtype, dtype=dtype)


def to_type(x: Any, wanted: NumberType) -> Any:
    dtype, flag = wanted
    return to_scalar(x, dtype) if flag is True else to_tensor(x, dtype)


def both(a: Any, b: Any) -> Any:
    """The conjunction of two Python bools, constant or not."""
    if a is False or b is True:
        return a
    return b if a is True or b is False else emit_scalar("LogicalAnd", a, b, dtype=BOOL)


def negated(a: Any) -> Any:
    return emit_scalar("LogicalNot", a, dtype=BOOL) if type(a) is Value else not a


def either(a: Any, b: Any) -> Any:
    if a is True or b is False:
        return a
    return b if a is False or b is True else emit_scalar("LogicalOr", a, b, dtype=BOOL)


def equal(a: Any, b: Any) -> Any:
    """Whether two Python ints are equal."""
    if type(a) is Value or type(b) is Value:
        return emit_scalar("Equal", a, b, dtype=BOOL)
    return a == b


def select(condition: Any, a: Any, b: Any) -> Any:
    """One of two Python numbers that have one type."""
    if type(condition) is not Value:
        return a if condition else b
    return emit_scalar("Select", condition, a, b, dtype=dtype_of(a))


def smaller(a: Any, b: Any) -> Any:
    return emit_scalar("Minimum", a, b) if Value in (type(a), type(b)) else min(a, b)


def larger(a: Any, b: Any) -> Any:
    return emit_scalar("Maximum", a, b) if Value in (type(a), type(b)) else max(a, b)


def wrapped(position: Any, size: Any) -> Any:
    """A position on a ring of this size, which may be empty."""
    size = larger(size, 1)
    is_known = Value not in (type(position), type(size))
    return position % size if is_known else emit_scalar("Mod", position, size)


def size_of(x: Any, axis: int) -> Any:
    if type(x) is not Value:
        return x.shape[axis]
    return emit_scalar("TupleGetItem", Expression(f"Shape({x.name})"), axis % x.ndim)


def shape_of(x: Any) -> tuple[Any, ...]:
    return tuple([size_of(x, axis) for axis in range(getattr(x, "ndim", 0))])


def placeholder(dtype: np.dtype, ndim: int, is_python: Any) -> str:
    """Spells a value of this type that costs nothing, and of which analysis knows no size."""
    if ndim == 0:
        zero = dtype.type()
        return f"Depend({spell(zero.item() if is_python is True else zero)})"
    return f"Fill({spell(dtype)}, ({'Depend(0), ' * ndim}), 0)"
