"""NumPy's functions that make arrays."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from hypha._frontend import calls, control, memory, numbers, stacks, trees
from hypha._frontend.builder import BOOL, DTYPE_NAMES, I64, Value, emit
from hypha._frontend.numbers import to_scalar, to_tensor
from hypha._frontend.stacks import Column, Stacked
from hypha._frontend.values import Array, dtype_of, is_constant, is_number, is_python, new_array
from hypha._library import arithmetic, conversion, indexing, table, ufuncs
from hypha._library.conversion import as_dtype, as_shape, as_size, as_tensor, iota, with_axis


def _require_c_order(order: Any) -> None:
    if order not in ("C", "K", None):
        raise ValueError("only the order 'C' is supported")


@table.function(np.full, gives_array=True)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    _require_c_order(order)
    sizes = as_shape(shape)
    dtype = as_dtype(dtype, None)
    if is_number(fill_value) and is_python(fill_value) is True and dtype is not None:
        ufuncs.fitted(fill_value, dtype)
    if is_number(fill_value) and type(fill_value) is not Value:
        value = to_tensor(fill_value, dtype)
        return emit("Fill", value.dtype, sizes, value, dtype=value.dtype, ndim=len(sizes))
    for size in sizes:
        arithmetic.forbid(size < 0, ValueError, "negative dimensions are not allowed")
    return conversion.broadcast(as_tensor(fill_value, dtype), sizes)


def _define_filled(value: int, *functions: Any) -> None:
    def filled(shape: Any, dtype: Any = None, order: Any = "C") -> Array:
        elements = full(trees.snapshot(shape), value, as_dtype(dtype))
        return new_array(elements, {"C": True, "F": False}[order])

    table.raw(*functions)(filled)


@table.raw(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", shape: Any = None
) -> Any:
    like = a if type(a) is Array else as_tensor(trees.snapshot(a))
    sizes = indexing.shape(like) if shape is None else trees.snapshot(shape)
    filled = full(sizes, trees.snapshot(fill_value), as_dtype(dtype, like.dtype), order)
    return new_array(filled, filled.ndim < 2 or order == "C")


_define_filled(0, np.zeros, np.empty)
_define_filled(1, np.ones)
table.function(np.ndarray, gives_array=True)(
    lambda shape, dtype=None: full(shape, 0, as_dtype(dtype))
)
table.raw(np.zeros_like, np.empty_like)(
    lambda a, *rest, **options: full_like(a, 0, *rest, **options)
)
table.raw(np.ones_like)(lambda a, *rest, **options: full_like(a, 1, *rest, **options))


@table.raw(np.array)
def array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: Any = 0
) -> Array:
    _require_c_order(order)
    dtype = as_dtype(dtype, None)
    if (
        type(object) is Array
        and not copy
        and dtype in (None, object.dtype)
        and object.ndim >= ndmin
    ):
        return object if order != "C" else memory.maybe_view(memory.read(object), object)
    x = trees.snapshot(object)
    if is_number(x) and is_python(x) is True and dtype is not None:
        x = conversion.for_storing(x, dtype)

    def made_of(x: Any) -> Array:
        value = conversion.with_rank(as_tensor(x, dtype), operator.index(ndmin))
        return new_array(value, type(object) is not Array or value.ndim < 2 or order == "C")

    if type(x) is Stacked and type(x.columns) is Column and x.columns.tag is float:
        # An empty list gives floats, whatever its items would have been.
        return control.branch(stacks.length(x) > 0, lambda: made_of(x), lambda: made_of([]))  # type: ignore[no-any-return]
    return made_of(x)


@table.raw(np.asarray, np.asanyarray)
def array_or_view(a: Any, dtype: Any = None, order: Any = None) -> Array:
    return array(a, dtype, copy=False, order=order)


def as_array(a: Any) -> Array:
    """An array of one type, for a function that goes on to work on it."""
    return a if type(a) is Array else new_array(as_tensor(trees.snapshot(a)), True)


table.raw(np.ascontiguousarray)(
    lambda a, dtype=None: array(a, dtype, copy=False, order="C", ndmin=1)
)
table.raw(np.copy)(lambda a, order="K": array(a, order=order))
table.raw(method="copy")(lambda a, order="C": array(a, order=order) if type(a) is Array else a)


@table.raw(np.astype, method="astype")
def astype(a: Any, dtype: Any, *, copy: Any = True) -> Any:
    return array(a, dtype, copy=copy) if type(a) is Array else to_tensor(a, as_dtype(dtype))


def _define_scalar_type(dtype: np.dtype) -> None:
    def convert(x: Any = 0) -> Any:
        if is_constant(x):
            return table.constant_result(table.evaluated(dtype.type, x))
        if not is_number(x):
            return as_tensor(x, dtype)
        return ufuncs.by_class(
            x, lambda y: conversion.for_storing(y, dtype) if is_python(y) else to_tensor(y, dtype)
        )

    table.function(dtype.type)(convert)


for _dtype in DTYPE_NAMES:
    _define_scalar_type(_dtype)


@table.function(np.arange, gives_array=True)
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    common = np.result_type(I64, *map(dtype_of, (start, stop, step)))
    dtype = as_dtype(dtype, common)
    start, stop, step = (to_scalar(x, common) for x in (start, stop, step))
    arithmetic.forbid(numbers.equal(step, 0), ZeroDivisionError, "division by zero")
    if common == I64:
        return to_tensor(emit("Range", start, stop, step, I64, dtype=I64, ndim=1), dtype)
    count = -conversion.to_integer(((start - stop) / step) // 1)
    # NumPy steps by the difference of the first two elements, as they are rounded.
    first = to_tensor(start, dtype)
    return first + to_tensor(iota(count), dtype) * (to_tensor(start + step, dtype) - first)


@table.function(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
) -> Any:
    start, stop = (
        x if is_number(x) and is_python(x) is True else conversion.inexact(x) for x in (start, stop)
    )
    span = ufuncs.apply(np.subtract, stop * 1.0, start)
    num = as_size(num)
    arithmetic.forbid(num < 0, ValueError, "the number of samples must not be negative")
    intervals = num - 1 if endpoint else num
    positions = iota(num)
    for _ in range(span.ndim):
        positions = with_axis(positions, -1)
    step = span / numbers.larger(intervals, 1)
    points = to_tensor(positions, span.dtype) * step + start
    if endpoint:
        points = ufuncs.pick(
            positions >= numbers.larger(intervals, 1), to_tensor(stop, span.dtype), points
        )
    dtype = as_dtype(dtype, span.dtype)
    points = to_tensor(points if dtype.kind == "f" else ufuncs.apply(np.floor, points), dtype)
    return (points, step * numbers.select(intervals > 0, 1.0, math.nan)) if retstep else points


@table.function(np.logspace)
def logspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0) -> Any:
    return base ** linspace(start, stop, num, endpoint)


def offsets(rows: Any, columns: Any) -> Any:
    """For each element of a matrix, the diagonal that it lies on."""
    for size in (rows, columns):
        arithmetic.forbid(size < 0, ValueError, "negative dimensions are not allowed")
    return iota(columns) - with_axis(iota(rows), 1)


@table.function(np.eye, gives_array=True)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Any:
    on_diagonal = ufuncs.apply(np.equal, offsets(as_size(N), as_size(N if M is None else M)), k)
    return to_tensor(on_diagonal, as_dtype(dtype))


@table.function(np.tri, gives_array=True)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Any:
    return to_tensor(offsets(as_size(N), as_size(N if M is None else M)) <= k, as_dtype(dtype))


table.function(np.identity, gives_array=True)(lambda n, dtype=None: eye(n, dtype=dtype))


def grids(vectors: list[Any], is_sparse: bool) -> tuple[Any, ...]:
    sizes = [numbers.size_of(vector, 0) for vector in vectors]
    lines = [
        conversion.reshaped(
            vector, [size if other == axis else 1 for other, size in enumerate(sizes)]
        )
        for axis, vector in enumerate(vectors)
    ]
    return tuple(line if is_sparse else conversion.broadcast(line, sizes) for line in lines)


def stacked(items: Any, axis: int = 0) -> Any:
    return emit("Stack", tuple(items), axis, dtype=items[0].dtype, ndim=items[0].ndim + 1)


@table.function(np.meshgrid)
def meshgrid(*xi: Any, sparse: Any = False, indexing: Any = "xy") -> Any:
    order = (
        [1, 0, *range(2, len(xi))]
        if {"xy": True, "ij": False}[indexing] and len(xi) > 1
        else range(len(xi))
    )
    made = grids([conversion.flat(xi[axis]) for axis in order], bool(sparse))
    return tuple(made[axis] for axis in order)


@table.function(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    made = grids(
        [to_tensor(iota(size), as_dtype(dtype)) for size in as_shape(dimensions)], bool(sparse)
    )
    return made if sparse else stacked(made)


table.function(np.ix_)(lambda *vectors: grids([_positions(as_tensor(x)) for x in vectors], True))


def _positions(x: Any) -> Any:
    return indexing.nonzero(x)[0] if x.dtype == BOOL else x


@table.raw(np.fromfunction)
def from_function(function: Any, shape: Any, *, dtype: Any = float, **keywords: Any) -> Any:
    vectors = [to_tensor(iota(size), as_dtype(dtype)) for size in as_shape(trees.snapshot(shape))]
    return calls.call(function, *trees.revived(grids(vectors, False)), **keywords)


def _slice_range(entry: slice) -> Any:
    start, stop, step = trees.snapshot((entry.start, entry.stop, entry.step))
    start = 0 if start is None else start
    if type(step) is complex:
        return linspace(start, stop, int(abs(step)))
    return arange(start, stop, 1 if step is None else step)


def _define_grid(owner: Any, is_sparse: bool) -> None:
    def subscript(key: Any) -> Any:
        if type(key) is slice:
            return _slice_range(key)
        made = grids(conversion.promoted(*map(_slice_range, key)), is_sparse)
        return made if is_sparse else stacked(made)

    table.subscript(owner, "numpy.ogrid" if is_sparse else "numpy.mgrid", subscript)


_define_grid(np.mgrid, False)
_define_grid(np.ogrid, True)
