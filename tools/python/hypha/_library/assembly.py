"""NumPy's functions that build a new array from the elements of others."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from hypha._frontend import memory, numbers, stacks, trees
from hypha._frontend.builder import BOOL, I64, emit, require
from hypha._frontend.numbers import shape_of, size_of, to_tensor
from hypha._frontend.stacks import Stacked
from hypha._frontend.values import Array, is_number, new_array
from hypha._library import arithmetic, conversion, creation, indexing, layout, table, ufuncs
from hypha._library.conversion import (
    along,
    as_axis,
    as_size,
    as_tensor,
    concatenated,
    flat,
    iota,
    with_rank,
)


def _all_at_once(arrays: Any) -> Any:
    """The tensor of a sequence whose length is known only at run time."""
    count = stacks.length(arrays) if type(arrays) is Stacked else size_of(arrays, 0)
    require(count > 0, ValueError, "at least one array is needed")
    return as_tensor(arrays)


def _moved(x: Any, source: int, destination: int) -> Any:
    return memory.read(layout.move_axis(new_array(x), source, destination))


@table.function(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    if isinstance(arrays, list | tuple):
        items = conversion.promoted(*(arrays if axis is not None else map(flat, arrays)))
        joined = concatenated(items, as_axis(axis or 0, items[0].ndim))
    elif axis is None:
        joined = flat(_all_at_once(arrays))
    else:
        x = _all_at_once(arrays)
        axis = as_axis(axis, x.ndim - 1)
        count, *sizes = shape_of(x)
        sizes[axis] *= count
        joined = conversion.reshaped(_moved(x, 0, axis), sizes)
    return to_tensor(joined, conversion.as_dtype(dtype, joined.dtype))


@table.function(np.stack)
def stack(arrays: Any, axis: Any = 0) -> Any:
    if not isinstance(arrays, list | tuple):
        return _moved(_all_at_once(arrays), 0, axis)
    items = conversion.promoted(*arrays)
    return creation.stacked(items, as_axis(axis, items[0].ndim + 1))


def _define_stacking(function: Any, keys: dict[int, tuple[Any, ...]], axis: int) -> Any:
    """`keys` has the subscript that gives an array of a low rank the axes that it lacks."""

    def join(tup: Any) -> Any:
        if isinstance(tup, list | tuple):
            items = [x[keys.get(x.ndim, ())] for x in map(as_tensor, tup)]
            return concatenate(items, min(axis, items[0].ndim - 1))
        x = _all_at_once(tup)
        x = x[(slice(None), *keys.get(x.ndim - 1, ()))]
        return concatenate(x, min(axis, x.ndim - 2))

    return table.function(function)(join)


_ALL = slice(None)
hstack = _define_stacking(np.hstack, {0: (None,)}, 1)
_define_stacking(np.vstack, {0: (None, None), 1: (None,)}, 0)
_define_stacking(np.dstack, {0: (None,) * 3, 1: (None, _ALL, None), 2: (_ALL, _ALL, None)}, 2)
column_stack = _define_stacking(np.column_stack, {0: (None, None), 1: (_ALL, None)}, 1)
table.function(np.append)(lambda arr, values, axis=None: concatenate((arr, values), axis))


def _pieces(key: Any) -> list[Any]:
    """The items of `np.r_[...]`, in which a Python number takes the dtype of the arrays."""
    items = [conversion.operand(x) for x in (key if type(key) is tuple else (key,))]
    dtype = conversion.weakly_promoted(*items)
    return [as_tensor(x, dtype) for x in items]


table.subscript(np.r_, "numpy.r_", lambda key: concatenate([with_rank(x, 1) for x in _pieces(key)]))
table.subscript(
    np.c_,
    "numpy.c_",
    lambda key: concatenate(
        [x if x.ndim > 1 else with_rank(x, 1)[:, None] for x in _pieces(key)], -1
    ),
)


@table.function(np.tile)
def tile(A: Any, reps: Any) -> Any:
    counts = conversion.as_shape(reps)
    return emit("Tile", with_rank(as_tensor(A), len(counts)), counts)


def _along_axis(a: Any, axis: Any) -> tuple[Any, int]:
    a = as_tensor(a)
    return (flat(a), 0) if axis is None else (a, as_axis(axis, a.ndim))


@table.function(np.repeat, method="repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = _along_axis(a, axis)
    size = size_of(a, axis)
    ufuncs.require_none(
        conversion.operand(repeats) < 0, ValueError, "repeats may not contain negative values"
    )
    if is_number(repeats):
        return a[along(axis, iota(size * as_size(repeats)) // repeats)]
    ends = emit("CumSum", conversion.broadcast(as_tensor(repeats, I64), (size,)))
    total = as_size(concatenated([as_tensor([0]), ends])[-1])
    passed = emit("UnsortedSegmentSum", emit("OnesLike", ends), ends, total + 1)
    return a[along(axis, emit("CumSum", passed)[:-1])]


@table.function(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_tensor(a)
    if axis is None:
        rolled = roll(flat(a), shift, 0)
        return rolled if a.ndim == 1 else conversion.reshaped(rolled, shape_of(a))
    shifts, axes = conversion.as_shape(shift), axis if isinstance(axis, list | tuple) else [axis]
    count = max(len(shifts), len(axes))
    for by, each in zip(
        shifts * (count // len(shifts)), [*axes] * (count // len(axes)), strict=True
    ):
        each = as_axis(each, a.ndim)
        cut = numbers.wrapped(-by, size_of(a, each))
        a = concatenated([a[along(each, slice(cut, None))], a[along(each, slice(cut))]], each)
    return a


def _pairs(x: Any, rank: int) -> list[tuple[Any, Any]]:
    """A number, a pair, or a pair for each axis, as a pair for each axis."""
    rows = x if isinstance(x, list | tuple) and isinstance(x[0], list | tuple) else [x]
    pairs = [
        [*row] * (2 // len(row)) if isinstance(row, list | tuple) else [row] * 2 for row in rows
    ]
    if len(pairs) not in (1, rank):
        raise ValueError("there must be one pair for each axis")
    return [(before, after) for before, after in pairs * (rank // len(pairs))]


@table.function(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    x = as_tensor(array)
    widths = [conversion.as_shape(pair) for pair in _pairs(pad_width, x.ndim)]
    if mode == "constant" and type(constant_values) in (int, float) and constant_values == 0:
        return emit("Pad", x, widths)
    for axis, ((before, after), values) in enumerate(
        zip(widths, _pairs(constant_values, x.ndim), strict=True)
    ):
        arithmetic.forbid(
            numbers.smaller(before, after) < 0, ValueError, "a width must not be negative"
        )
        sizes = shape_of(x)
        size = sizes[axis]
        if mode == "constant":
            first, last = (
                creation.full((*sizes[:axis], width, *sizes[axis + 1 :]), value, x.dtype)
                for width, value in zip((before, after), values, strict=True)
            )
            x = concatenated([first, x, last], axis)
            continue
        places = iota(before + size + after) - before
        if mode == "edge":
            places = ufuncs.apply(np.minimum, ufuncs.apply(np.maximum, places, 0), size - 1)
        elif mode == "wrap":
            places = places % size
        else:
            repeats_edge = {"reflect": 0, "symmetric": 1}[mode]
            period = numbers.larger(2 * (size - 1 + repeats_edge), 1)
            places = ufuncs.apply(np.minimum, places % period, (-places - repeats_edge) % period)
        x = x[along(axis, places)]
    return x


def _define_triangle(function: Any, indices_function: Any, compare: Any) -> Any:
    def triangle(m: Any, k: Any = 0) -> Any:
        m = as_tensor(m)
        offsets = creation.offsets(size_of(m, max(m.ndim - 2, 0)), size_of(m, -1))
        return ufuncs.pick(compare(offsets, k), m, m.dtype.type(0))

    def indices(n: Any, k: Any = 0, m: Any = None) -> Any:
        return indexing.nonzero(
            compare(creation.offsets(as_size(n), as_size(n if m is None else m)), k)
        )

    table.function(indices_function)(indices)
    return table.function(function)(triangle)


tril = _define_triangle(np.tril, np.tril_indices, operator.le)
triu = _define_triangle(np.triu, np.triu_indices, operator.ge)
table.function(np.diag_indices)(lambda n: (iota(as_size(n)),) * 2)


@table.raw(np.diag)
def diag(v: Any, k: Any = 0) -> Array:
    v, k = creation.as_array(v), as_size(k)
    if {1: False, 2: True}[v.ndim]:
        return layout.diagonal(v, k)
    places = iota(indexing.shape(v)[0])
    size = size_of(places, 0) + abs(k)
    matrix = new_array(creation.full((size, size), 0, v.dtype), True)
    indexing.assign(matrix, (places + numbers.larger(-k, 0), places + numbers.larger(k, 0)), v)
    return matrix


@table.raw(np.fill_diagonal)
def fill_diagonal(a: Array, val: Any) -> None:
    rows, columns = indexing.shape(a)
    places, value = iota(numbers.smaller(rows, columns)), trees.snapshot(val)
    if not is_number(value):
        value = flat(value)
        value = value[places % size_of(value, 0)]
    indexing.assign(a, (places, places), value)


@table.function(np.take, method="take")
def take(a: Any, indices: Any, axis: Any = None) -> Any:
    a, axis = _along_axis(a, axis)
    places = as_tensor(indices)
    return a[along(axis, to_tensor(places, I64) if places.dtype == BOOL else places)]


def key_along_axis(sizes: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    """The subscript that has `indices` on one axis, and every position on the others."""
    key = list(creation.grids([iota(size) for size in sizes], True))
    key[axis] = indices
    return tuple(key)


@table.function(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr, axis = _along_axis(arr, axis)
    return arr[key_along_axis(shape_of(arr), as_tensor(indices), axis)]


@table.function(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    arr, axis = _along_axis(arr, axis)
    kept = new_array(creation.full(size_of(arr, axis), True))
    indexing.assign(kept, (obj,), False)
    return arr[along(axis, memory.read(kept))]


@table.function(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, axis = _along_axis(arr, axis)
    place, sizes = as_size(obj), shape_of(arr)
    require(
        numbers.both(place <= sizes[axis], place >= -sizes[axis]),
        IndexError,
        "the index is out of range",
    )
    new = _moved(with_rank(as_tensor(values, arr.dtype), arr.ndim), 0, axis)
    new = conversion.broadcast(new, (*sizes[:axis], size_of(new, axis), *sizes[axis + 1 :]))
    return concatenated(
        [arr[along(axis, slice(place))], new, arr[along(axis, slice(place, None))]], axis
    )


@table.function(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = conversion.promoted(a, b)
    rank = max(a.ndim, b.ndim)
    a, b = with_rank(a, rank), with_rank(b, rank)
    sizes = [m * n for m, n in zip(shape_of(a), shape_of(b), strict=True)]
    return conversion.reshaped(a[(_ALL, None) * rank] * b[(None, _ALL) * rank], sizes)
