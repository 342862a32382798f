"""NumPy's reductions, running sums and statistics."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hypha._frontend import control, memory, numbers
from hypha._frontend.builder import BOOL, F64, I64, emit, require
from hypha._frontend.numbers import shape_of, size_of, to_scalar, to_tensor
from hypha._frontend.values import Box, is_number
from hypha._library import conversion, table, ufuncs
from hypha._library.conversion import (
    along,
    as_axes,
    as_axis,
    as_dtype,
    as_tensor,
    concatenated,
    flat,
    inexact,
)
from hypha._library.ufuncs import apply, pick

_U8, _U64, _F16, _F32 = map(np.dtype, (np.uint8, np.uint64, np.float16, np.float32))


def reduced(primitive: str, x: Any, axis: Any, keepdims: Any = False) -> Any:
    axes = as_axes(axis, x.ndim) if x.ndim or axis is None else ()
    if not axes:
        return x
    return emit(primitive, x, axes, bool(keepdims), ndim=x.ndim if keepdims else x.ndim - len(axes))


def widened(a: Any, dtype: Any) -> Any:
    a = as_tensor(a)
    return to_tensor(a, as_dtype(dtype, {"f": a.dtype, "u": _U64}.get(a.dtype.kind, I64)))


def _count(x: Any, axis: Any) -> Any:
    return math.prod(size_of(x, each) for each in as_axes(axis, x.ndim))


@table.function(np.sum, method="sum")
def total(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True
) -> Any:
    a = widened(a, dtype)
    a = a if where is True else pick(as_tensor(where), a, a.dtype.type(0))
    return reduced("ReduceSum", a, axis, keepdims)


@table.function(np.prod, method="prod")
def product(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return reduced("ReduceProd", widened(a, dtype), axis, keepdims)


@table.function(np.mean, method="mean")
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    a = inexact(a) if dtype is None else as_tensor(a, as_dtype(dtype))
    if a.dtype.kind != "f":
        raise TypeError("the dtype of a mean must be a float")
    return reduced("ReduceMean", a, axis, keepdims)


@table.function(np.var, method="var")
def variance(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Any:
    a = inexact(a) if dtype is None else as_tensor(a, as_dtype(dtype))
    squares = total((a - mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return squares / to_tensor(apply(np.maximum, _count(a, axis) - ddof, 0), a.dtype)


table.function(np.std, method="std")(
    lambda *arguments, **options: apply(np.sqrt, variance(*arguments, **options))
)


def _define_extreme(primitive: str, ufunc: np.ufunc, *functions: Any) -> Callable[..., Any]:
    def extreme(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        a = as_tensor(a)
        require(_count(a, axis) > 0, ValueError, f"an empty array has no {ufunc.__name__}")
        return to_tensor(
            reduced(primitive, to_tensor(a, _U8) if a.dtype == BOOL else a, axis, keepdims), a.dtype
        )

    return table.function(*functions, method=ufunc.__name__[:3])(extreme)


largest = _define_extreme("ReduceMax", np.maximum, np.max, np.amax)
least = _define_extreme("ReduceMin", np.minimum, np.min, np.amin)
table.function(np.ptp)(
    lambda a, axis=None, **options: largest(a, axis, **options) - least(a, axis, **options)
)


def _define_position(primitive: str, function: Any) -> None:
    def position(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        a = as_tensor(a)
        x, along_axis = (flat(a), 0) if axis is None else (a, as_axis(axis, a.ndim))
        x = to_tensor(x, _U8) if x.dtype == BOOL else x
        found = to_tensor(
            emit(primitive, x, along_axis, dtype=np.dtype(np.int32), ndim=x.ndim - 1), I64
        )
        return (
            conversion.with_rank(conversion.with_axis(found, along_axis), a.ndim)
            if keepdims
            else found
        )

    table.function(function, method=function.__name__)(position)


_define_position("Argmax", np.argmax)
_define_position("Argmin", np.argmin)


@table.function(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return total(as_tensor(a, BOOL), axis, keepdims=keepdims)


@table.function(np.any, method="any")
def any_true(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return count_nonzero(a, axis, keepdims=keepdims) > 0


@table.function(np.all, method="all")
def all_true(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return ~any_true(~as_tensor(a, BOOL), axis, keepdims=keepdims)


def holds_everywhere(a: Any) -> Any:
    return to_scalar(all_true(a), BOOL)


@table.function(np.array_equal)
def array_equal(a1: Any, a2: Any) -> Any:
    a, b = as_tensor(a1), as_tensor(a2)
    if a.ndim != b.ndim:
        return False
    fits = functools.reduce(numbers.both, map(numbers.equal, shape_of(a), shape_of(b)), True)
    return control.branch(fits, lambda: holds_everywhere(apply(np.equal, a, b)), lambda: False)


BY_UFUNC: dict[np.ufunc, Callable[..., Any]] = {
    np.add: total,
    np.multiply: product,
    np.maximum: largest,
    np.minimum: least,
    np.logical_and: all_true,
    np.logical_or: any_true,
}


def _without_nan(a: Any, value: float) -> Any:
    a = as_tensor(a)
    return pick(apply(np.isnan, a), a.dtype.type(value), a) if a.dtype.kind == "f" else a


def _define_nan_extreme(function: Any, extreme: Any, neutral: float) -> None:
    def ignoring_nan(a: Any, axis: Any = None, **options: Any) -> Any:
        found = extreme(_without_nan(a, neutral), axis, **options)
        is_empty = all_true(apply(np.isnan, as_tensor(a)), axis, **options)
        return pick(is_empty, found.dtype.type("nan"), found) if found.dtype.kind == "f" else found

    table.function(function)(ignoring_nan)


@table.function(np.nanmean)
def nan_mean(a: Any, axis: Any = None, **options: Any) -> Any:
    a = inexact(a)
    return total(_without_nan(a, 0), axis, **options) / total(
        ~apply(np.isnan, a), axis, a.dtype, **options
    )


table.function(np.nansum)(lambda a, *rest, **options: total(_without_nan(a, 0), *rest, **options))
_define_nan_extreme(np.nanmax, largest, -math.inf)
_define_nan_extreme(np.nanmin, least, math.inf)


def _define_running(primitive: str, function: Any) -> Callable[..., Any]:
    def running_total(a: Any, axis: Any = None, dtype: Any = None) -> Any:
        a = widened(flat(a) if axis is None else a, dtype)
        return emit(primitive, a, as_axis(axis or 0, a.ndim))

    return table.function(function, method=function.__name__)(running_total)


cumsum = _define_running("CumSum", np.cumsum)
cumprod = _define_running("CumProd", np.cumprod)


def repeat_while(state: tuple[Any, ...], test: Callable[..., Any], step: Callable[..., Any]) -> Any:
    """Replaces a tuple of numbers and tensors by `step` of them, for as long as `test` holds."""
    box = Box(state)
    control.repeat_while(
        lambda: test(*memory.get(box)),
        lambda _: memory.put(box, step(*memory.get(box))),
        lambda: None,
    )
    return memory.get(box)


def fold(items: Any, start: Any, step: Callable[[Any, Any], Any]) -> Any:
    count = size_of(items, 0)
    return repeat_while(
        (0, start), lambda i, _: i < count, lambda i, x: (i + 1, step(x, items[i]))
    )[1]


def running(ufunc: np.ufunc, x: Any, axis: Any) -> Any:
    """The running maximum or minimum, in passes that each double how far it looks back."""
    axis = as_axis(axis, x.ndim)
    size = size_of(x, axis)

    def double(reach: Any, x: Any) -> Any:
        tail = apply(ufunc, x[along(axis, slice(reach, None))], x[along(axis, slice(size - reach))])
        return 2 * reach, concatenated([x[along(axis, slice(reach))], tail], axis)

    return repeat_while((1, x), lambda reach, _: reach < size, double)[1]


@table.function(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = conversion.promoted(inexact(a), weights)
    if weights.ndim != a.ndim:
        weights = weights[(slice(None), *[None] * (a.ndim - 1 - as_axis(axis, a.ndim)))]
    scale = total(conversion.broadcast(weights, shape_of(a)), axis, keepdims=keepdims)
    ufuncs.require_none(apply(np.equal, scale, 0), ZeroDivisionError, "the weights sum to zero")
    return total(a * weights, axis, keepdims=keepdims) / scale


@table.function(np.quantile)
def quantile(a: Any, q: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a, q = inexact(a), conversion.operand(q)
    ufuncs.require_none((q < 0) | (q > 1), ValueError, "a quantile must lie between 0 and 1")
    x, along_axis = (flat(a), 0) if axis is None else (a, as_axis(axis, a.ndim))
    order = [along_axis, *(each for each in range(x.ndim) if each != along_axis)]
    x = emit("Sort", conversion.transposed(x, order), 0)
    place = as_tensor(q, F64) * (size_of(x, 0) - 1)
    below, above = (x[to_tensor(apply(rounding, place), I64)] for rounding in (np.floor, np.ceil))
    dtype = conversion.weakly_promoted(a, q)
    fraction = to_tensor(place % 1, dtype)[(..., *[None] * (x.ndim - 1))]
    result = pick(fraction > 0, below + (above - below) * fraction, to_tensor(below, dtype))
    result = pick(apply(np.isnan, x[-1]), dtype.type("nan"), result)
    for each in as_axes(axis, a.ndim) if keepdims else ():
        result = conversion.with_axis(result, place.ndim + each)
    return result


@table.function(np.median)
def median(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = inexact(a)
    return control.branch(
        _count(a, axis) > 0,
        lambda: quantile(a, 0.5, axis, keepdims=keepdims),
        lambda: mean(a, axis, keepdims=keepdims),
    )


table.function(np.percentile)(
    lambda a, q, *rest, **options: quantile(a, conversion.operand(q) / 100, *rest, **options)
)


@table.function(np.diff)
def difference(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    a = as_tensor(a)
    axis = as_axis(axis, a.ndim)
    edge = [1 if each == axis else size for each, size in enumerate(shape_of(a))]
    parts = conversion.promoted(*(x for x in (prepend, a, append) if x is not None))
    if len(parts) > 1 and operator.index(n) > 0:
        a = concatenated([x if x.ndim else conversion.broadcast(x, edge) for x in parts], axis)
    for _ in range(operator.index(n)):
        a = apply(
            np.not_equal if a.dtype == BOOL else np.subtract,
            a[along(axis, slice(1, None))],
            a[along(axis, slice(-1))],
        )
    return a


@table.function(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    f = inexact(f)
    axes = as_axes(axis, f.ndim)
    spacings = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    if not all(map(is_number, spacings)):
        raise TypeError("each spacing must be a number")
    results = []
    for each, spacing in zip(axes, spacings, strict=True):
        require(size_of(f, each) > 1, ValueError, "a gradient needs two elements along each axis")
        inner = (f[along(each, slice(2, None))] - f[along(each, slice(-2))]) / 2
        first, last = (
            difference(f[along(each, ends)], axis=each) for ends in (slice(2), slice(-2, None))
        )
        results.append(to_tensor(concatenated([first, inner, last], each) / spacing, f.dtype))
    return results[0] if len(results) == 1 else tuple(results)


@table.function(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = as_tensor(y)
    axis = as_axis(axis, y.ndim)
    if x is not None:
        x = as_tensor(x)
        dx = (
            difference(x)[(..., *[None] * (y.ndim - 1 - axis))]
            if x.ndim == 1
            else difference(x, axis=axis)
        )
    return total(dx * (y[along(axis, slice(1, None))] + y[along(axis, slice(-1))]) / 2.0, axis)
