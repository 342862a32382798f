"""Makes tensors, shapes, axes and dtypes of what NumPy's functions accept as such."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from hypha._errors import CompileError
from hypha._frontend import control, memory, numbers, trees
from hypha._frontend.builder import DTYPE_NAMES, F64, I64, Value, emit, refusal, require
from hypha._frontend.numbers import to_scalar, to_tensor
from hypha._frontend.stacks import Column, Stacked
from hypha._frontend.values import (
    Array,
    Node,
    OneOf,
    Range,
    describe,
    dtype_of,
    is_number,
    is_python,
)
from hypha._library import table, ufuncs


def as_dtype(x: Any, default: Any = F64) -> Any:
    if x is None:
        return default
    if isinstance(x, Value | Array | Node) or np.dtype(x) not in DTYPE_NAMES:
        raise refusal(
            f"arrays of {getattr(x, '__name__', x)} cannot be compiled",
            hint="use bools, integers or real floats",
        )
    return np.dtype(np.dtype(x).name)


def _is_all_numbers(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return all(map(_is_all_numbers, x))
    return is_number(x) and type(x) is not Value


def _of_columns(columns: Any, dtype: Any) -> Any:
    if type(columns) is not Column:
        parts = promoted(*(_of_columns(column, dtype) for column in columns))
        return emit("Stack", parts, 1, dtype=parts[0].dtype, ndim=parts[0].ndim + 1)
    return to_tensor(columns.parts[0], dtype)


def as_tensor(x: Any, dtype: np.dtype | None = None) -> Any:
    """`np.asarray(x, dtype)`, as a Value."""
    if type(x) is Value:
        return to_tensor(x, dtype)
    if _is_all_numbers(x):
        constant = table.evaluated(np.array, x, dtype)
        return emit("Identity", constant.astype(as_dtype(constant.dtype)))
    if type(x) is Stacked:
        tensor = _of_columns(x.columns, dtype)
        if tensor.ndim > 1 or (dtype is None and tensor.dtype != F64):
            message = "this list is empty, so NumPy would make it a vector of floats"
            require(numbers.size_of(tensor, 0) > 0, CompileError, message)
        return tensor
    if type(x) is OneOf:
        return control.split(x, lambda option: as_tensor(trees.snapshot(option), dtype))
    if isinstance(x, list | tuple):
        items = promoted(*(for_storing(item, dtype) if dtype else item for item in x))
        if len({item.ndim for item in items}) > 1:
            control.fail(ValueError("the items of the sequence differ in shape"))
        return emit("Stack", items, 0, dtype=items[0].dtype, ndim=items[0].ndim + 1)
    if type(x) is Range:
        return (
            emit("Range", *x.parts, I64, dtype=I64, ndim=1)
            if dtype is None
            else to_tensor(as_tensor(x), dtype)
        )
    raise refusal(f"{describe(x)} cannot be made an array")


def for_storing(x: Any, dtype: np.dtype) -> Any:
    """A value as an assignment converts it, which is stricter for a number than for an array."""
    if not is_number(x):
        return as_tensor(x, dtype)
    if dtype.kind in "iu" and dtype_of(x).kind == "f":
        x = to_integer(x)
    is_checked = dtype.kind == "i" or (dtype.kind == "u" and is_python(x) is True)
    if is_checked and dtype_of(x).kind in "iu" and not np.can_cast(dtype_of(x), dtype):
        ufuncs.fitted(to_scalar(x, I64), dtype)
    return to_tensor(x, dtype)


def to_integer(x: Any) -> Any:
    """`int(x)`, of a number."""
    if type(x) is not Value:
        return table.evaluated(int, x)
    if x.dtype.kind == "f":
        x = to_scalar(x, F64)
        require(numbers.equal(x, x), ValueError, "cannot convert float NaN to integer")
        require(abs(x) < 2.0**63, OverflowError, "cannot convert a float this large to an integer")
    return to_scalar(x, I64)


def operand(x: Any) -> Any:
    """An operand of a ufunc. A Python number stays one, to take its dtype from the others."""
    return x if is_number(x) else as_tensor(x)


def promoted(*items: Any) -> list[Any]:
    tensors = [as_tensor(item) for item in items]
    dtype = np.result_type(*(tensor.dtype for tensor in tensors))
    return [to_tensor(tensor, dtype) for tensor in tensors]


def inexact(x: Any) -> Any:
    x = as_tensor(x)
    return x if x.dtype.kind == "f" else to_tensor(x, F64)


def as_size(x: Any) -> Any:
    x = memory.read(x)
    if not is_number(x) or dtype_of(x).kind == "f":
        raise TypeError(f"expected an integer, but this is {describe(x)}")
    return to_scalar(x, I64)


def as_shape(x: Any) -> tuple[Any, ...]:
    return tuple(map(as_size, x)) if isinstance(x, list | tuple) else (as_size(x),)


def as_axis(axis: Any, rank: int) -> int:
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        control.fail(np.exceptions.AxisError(axis, rank))
    return axis % rank  # type: ignore[no-any-return]


def as_axes(axis: Any, rank: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(rank))
    axes = tuple(as_axis(one, rank) for one in (axis if isinstance(axis, list | tuple) else [axis]))
    if len(set(axes)) < len(axes):
        control.fail(ValueError("an axis is repeated"))
    return axes


def as_real(x: Any) -> Any:
    x = memory.read(x)
    if x is None:
        control.fail(TypeError("must be real number, not NoneType"))
    if not is_number(x):
        raise TypeError(f"expected a number, but this is {describe(x)}")
    return to_scalar(x, F64)


def reshaped(x: Any, sizes: Any) -> Any:
    return emit("Reshape", x, tuple(sizes), ndim=len(sizes))


def flat(x: Any) -> Any:
    x = as_tensor(x)
    return x if x.ndim == 1 else reshaped(x, (-1,))


def with_axis(x: Any, axis: int) -> Any:
    return emit("ExpandDims", x, axis, ndim=x.ndim + 1)


def with_rank(x: Any, rank: int) -> Any:
    while x.ndim < rank:
        x = with_axis(x, 0)
    return x


def transposed(x: Any, order: Any) -> Any:
    return x if tuple(order) == tuple(range(x.ndim)) else emit("Transpose", x, tuple(order))


def broadcast(x: Any, sizes: Any) -> Any:
    return emit("BroadcastTo", x, tuple(sizes), ndim=len(sizes))


def along(axis: int, entry: Any) -> tuple[Any, ...]:
    """The subscript that applies an entry to one axis."""
    return (*[slice(None)] * axis, entry)


def iota(count: Any) -> Any:
    return emit("Range", 0, count, 1, I64, dtype=I64, ndim=1)


def concatenated(items: Any, axis: int = 0) -> Any:
    return emit("Concat", tuple(items), axis, dtype=items[0].dtype, ndim=items[0].ndim)


def weakly_promoted(*operands: Any) -> np.dtype:
    """The dtype of a result to which Python numbers give their kind, but not their width."""
    return np.result_type(
        *(dtype_of(x).type().item() if is_python(x) is True else x.dtype for x in operands)
    )
