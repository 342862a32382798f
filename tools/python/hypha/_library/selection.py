"""NumPy's functions that read or write the elements that indices or a mask select."""

from __future__ import annotations

from typing import Any

import numpy as np

from hypha._errors import CompileError
from hypha._frontend import calls, control, iteration, memory, numbers, trees
from hypha._frontend.builder import BOOL, I64, emit, require
from hypha._frontend.numbers import shape_of, size_of, to_tensor
from hypha._frontend.values import Array, is_number, new_array
from hypha._library import assembly, conversion, creation, indexing, reductions, table, ufuncs
from hypha._library.conversion import as_axis, as_tensor, concatenated, flat, iota
from hypha._library.ufuncs import apply, pick


def _integers(x: Any) -> Any:
    x = as_tensor(x)
    if x.dtype.kind not in "iu" or x.dtype == np.uint64:
        raise TypeError("the indices must be integers that fit int64")
    return to_tensor(x, I64)


def _repeated(values: Any, dtype: Any, count: Any) -> Any:
    """A vector of `count` elements that goes through the values again and again."""
    values = flat(conversion.for_storing(trees.snapshot(values), dtype))
    has_enough = numbers.either(size_of(values, 0) > 0, numbers.equal(count, 0))
    require(has_enough, CompileError, "there must be a value to put")
    return values[iota(count) % numbers.larger(size_of(values, 0), 1)]


@table.raw(np.put, method="put")
def put(a: Array, ind: Any, v: Any) -> None:
    places = flat(_integers(trees.snapshot(ind)))
    values = _repeated(v, a.dtype, size_of(places, 0))

    def update(x: Any) -> Any:
        elements = new_array(flat(x))
        indexing.assign(elements, new_array(places), new_array(values))
        return conversion.reshaped(memory.read(elements), shape_of(x))

    memory.write(a, update)


@table.raw(np.putmask)
def put_where(a: Array, /, mask: Any, values: Any) -> None:
    mask = flat(as_tensor(trees.snapshot(mask), BOOL))
    require(
        numbers.equal(size_of(mask, 0), indexing.size(a)),
        ValueError,
        "the mask and the array differ in size",
    )
    if not is_number(values) and not np.can_cast(as_tensor(trees.snapshot(values)).dtype, a.dtype):
        raise TypeError("the values must fit the array's dtype")
    new = _repeated(values, a.dtype, size_of(mask, 0))
    memory.write(a, lambda x: conversion.reshaped(pick(mask, new, flat(x)), shape_of(x)))


@table.raw(np.put_along_axis)
def put_along_axis(arr: Array, indices: Any, values: Any, axis: Any) -> None:
    places = _integers(trees.snapshot(indices))
    require(places.ndim == arr.ndim, ValueError, "the indices and the array differ in rank")
    key = assembly.key_along_axis(indexing.shape(arr), places, as_axis(axis, arr.ndim))
    indexing.assign(arr, tuple(map(new_array, key)), values)


@table.function(np.compress)
def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    condition = as_tensor(condition)
    require(condition.ndim == 1, ValueError, "the condition must be a vector")
    return assembly.take(a, indexing.nonzero(condition)[0], axis)


table.function(np.extract)(lambda condition, arr: compress(flat(condition), arr))


@table.raw(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any) -> Array:
    x, pieces = as_tensor(trees.snapshot(x)), iteration.unpacked(funclist)
    masks = [as_tensor(trees.snapshot(each), BOOL) for each in iteration.unpacked(condlist)]
    if x.ndim == 0 or any(mask.ndim != x.ndim for mask in masks):
        raise TypeError("it takes an array, and a list of conditions of the same rank")
    if len(pieces) == len(masks) + 1:
        masks.append(~reductions.any_true(creation.stacked(masks), 0))
    result = new_array(emit("ZerosLike", x))

    def fill(mask: Any, piece: Any) -> None:
        if is_number(piece):
            indexing.assign(result, new_array(mask), piece)
            return
        chosen = x[mask]
        control.branch(
            size_of(chosen, 0) > 0,
            lambda: indexing.assign(result, new_array(mask), calls.call(piece, new_array(chosen))),
            lambda: None,
        )

    for mask, piece in zip(masks, pieces, strict=True):
        fill(mask, piece)
    return result


@table.function(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    position: Any = 0
    for index, size in zip(multi_index, conversion.as_shape(dims), strict=True):
        index = _integers(index)
        ufuncs.require_none((index < 0) | (index >= size), ValueError, "an index is out of bounds")
        position = position * size + index
    return position


@table.method(np.ufunc, "reduceat")
@table.on_tensors
def reduce_at(ufunc: np.ufunc, array: Any, indices: Any) -> Any:
    """Sums between offsets, as a product with a sparse matrix does for each of its rows."""
    x, starts = as_tensor(array), _integers(indices)
    if ufunc is not np.add or x.ndim == 0 or starts.ndim != 1:
        raise TypeError("only add has `reduceat`, of an array and a vector of indices")
    x, size = reductions.widened(x, None), size_of(x, 0)
    ufuncs.require_none((starts < 0) | (starts >= size), IndexError, "an index is out of bounds")
    ends = concatenated([starts, flat(size)])[1:]
    # Where the offsets do not increase, NumPy takes the one element at the start.
    lengths = apply(np.maximum, ends - starts, 1)
    groups = assembly.repeat(iota(size_of(starts, 0)), lengths)
    shifts = starts - (reductions.cumsum(lengths) - lengths)
    terms = x[iota(size_of(groups, 0)) + shifts[groups]]
    return emit("UnsortedSegmentSum", terms, groups, size_of(starts, 0))
