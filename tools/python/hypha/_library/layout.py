"""NumPy's functions that give another view of an array, and the attributes of arrays."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from hypha._frontend import control, memory, numbers, trees
from hypha._frontend.builder import BOOL, F64, I64, current, require
from hypha._frontend.numbers import shape_of, to_scalar
from hypha._frontend.stacks import Column, Stacked
from hypha._frontend.values import Array, is_number, is_python, new_array, new_list
from hypha._library import conversion, indexing, table, views
from hypha._library.conversion import along, as_axes, as_axis, as_shape, as_size
from hypha._library.creation import as_array


def _is_row_major(a: Array) -> bool:
    def keeps_order(step: Any) -> bool:
        if type(step) is not views.Index:
            return type(step) is views.Reshape
        axes = [entry for entry in step.parts if entry is not None]
        first = next((i for i, entry in enumerate(axes) if type(entry) is slice), len(axes))
        return all(entry.step is None for entry in axes[first : first + 1]) and all(
            map(views.is_whole, axes[first + 1 :])
        )

    return a.box.is_row_major and all(map(keeps_order, a.steps))


def _rearranged(a: Array, value: Any) -> Array:
    """The elements of `a` in the same order and another shape, which `value` has."""
    if not _is_row_major(a):
        return memory.maybe_view(value, a)
    current().outside.assumes_row_major = True
    return indexing.view(a, views.Reshape(None, *shape_of(value)), value.ndim)


def read_only_view(value: Any, source: Any) -> Array:
    array = memory.maybe_view(value, source)
    array.box.frozen = "this view is read-only"
    return array


@table.raw(np.reshape)
def reshape(a: Any, shape: Any, order: Any = "C") -> Array:
    a = as_array(a)
    if {"C": False, "F": True}[order]:
        sizes = as_shape(trees.snapshot(shape))[::-1]
        return transpose(reshape(transpose(a), sizes))
    return _rearranged(a, conversion.reshaped(memory.read(a), as_shape(trees.snapshot(shape))))


table.raw(method="reshape")(
    lambda a, *sizes, order="C": reshape(a, sizes[0] if len(sizes) == 1 else sizes, order)
)
table.raw(np.ravel, method="ravel")(lambda a, order="C": reshape(a, -1, order))
table.raw(method="flatten")(
    lambda a, order="C": new_array(memory.read(reshape(a, -1, order)), True)
)


def _squeeze_from(a: Array, axis: int) -> Any:
    """Drops each axis of size one, by a branch for each, since the rank then depends on the run."""
    if axis < 0:
        return a
    return control.branch(
        numbers.equal(indexing.shape(a)[axis], 1),
        lambda: _squeeze_from(squeeze(a, axis), axis - 1),
        lambda: _squeeze_from(a, axis - 1),
    )


@table.raw(np.squeeze, method="squeeze")
def squeeze(a: Any, axis: Any = None) -> Any:
    if is_number(a) and is_python(a) is False:
        return a
    a = as_array(a)
    if axis is None:
        return _squeeze_from(a, a.ndim - 1)
    axes = as_axes(axis, a.ndim)
    for size in [indexing.shape(a)[axis] for axis in axes]:
        require(numbers.equal(size, 1), ValueError, "only an axis of size one can be squeezed out")
    key = tuple(0 if axis in axes else slice(None) for axis in range(a.ndim))
    return indexing.get(a, (*key, ...), is_in_range=True)  # type: ignore[no-any-return]


@table.raw(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    a, axis = as_array(a), trees.snapshot(axis)
    rank = a.ndim + (len(axis) if isinstance(axis, list | tuple) else 1)
    axes = as_axes(axis, rank)
    return indexing.get(a, tuple(None if i in axes else slice(None) for i in range(rank)))


def _at_least(rank: int) -> Any:
    def widen(a: Any) -> Any:
        a = as_array(a)
        return a if a.ndim >= rank else expand_dims(a, tuple(range(rank - a.ndim)))

    return widen


table.raw(np.atleast_1d)(_at_least(1))
table.raw(np.atleast_2d)(_at_least(2))


@table.raw(np.transpose)
def transpose(a: Any, axes: Any = None) -> Any:
    if is_number(a):
        return a
    a = as_array(a)
    order = tuple(range(a.ndim))[::-1] if axes is None else as_axes(trees.snapshot(axes), a.ndim)
    if len(order) != a.ndim:
        raise ValueError("the axes do not match the array")
    return indexing.view(
        a, views.Index.of(()) if order == tuple(range(a.ndim)) else views.Permute(order), a.ndim
    )


table.raw(method="transpose")(
    lambda a, *axes: transpose(a, None if not axes else axes if len(axes) > 1 else axes[0])
)


@table.raw(np.swapaxes, method="swapaxes")
def swap_axes(a: Any, axis1: Any, axis2: Any) -> Any:
    a = as_array(a)
    order = list(range(a.ndim))
    first, second = as_axis(axis1, a.ndim), as_axis(axis2, a.ndim)
    order[first], order[second] = second, first
    return transpose(a, tuple(order))


@table.raw(np.moveaxis)
def move_axis(a: Any, source: Any, destination: Any) -> Any:
    a = as_array(a)
    sources, destinations = (
        as_axes(trees.snapshot(axes), a.ndim) for axes in (source, destination)
    )
    order = [axis for axis in range(a.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(place, axis)
    return transpose(a, tuple(order))


@table.raw(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    m = as_array(m)
    axes = as_axes(trees.snapshot(axis), m.ndim)
    return indexing.get(
        m, tuple(slice(None, None, -1 if i in axes else None) for i in range(m.ndim))
    )


table.raw(np.flipud)(lambda m: flip(m, 0))
table.raw(np.fliplr)(lambda m: flip(m, 1))


@table.raw(np.rot90)
def rotate(m: Any, k: Any = 1) -> Any:
    for _ in range(operator.index(k) % 4):
        m = swap_axes(flip(m, 1), 0, 1)
    return as_array(m)


@table.raw(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Array:
    value = conversion.as_tensor(trees.snapshot(array))
    return read_only_view(conversion.broadcast(value, as_shape(trees.snapshot(shape))), array)


@table.raw(np.diagonal, method="diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    x = memory.read(move_axis(a, (axis1, axis2), (-2, -1)))
    offset = as_size(offset)
    row, column = numbers.larger(-offset, 0), numbers.larger(offset, 0)
    places = conversion.iota(
        numbers.smaller(numbers.size_of(x, -2) - row, numbers.size_of(x, -1) - column)
    )
    return read_only_view(x[..., places + row, places + column], a)


@table.raw(np.lib.stride_tricks.sliding_window_view)
def sliding_windows(x: Any, window_shape: Any, axis: Any = None) -> Array:
    value = conversion.as_tensor(trees.snapshot(x))
    for width, along_axis in zip(
        as_shape(trees.snapshot(window_shape)), as_axes(axis, value.ndim), strict=True
    ):
        count = numbers.size_of(value, along_axis) - width + 1
        require(count > 0, ValueError, "the window cannot be larger than the array")
        places = conversion.with_axis(conversion.iota(count), 1) + conversion.iota(width)
        value = memory.read(
            move_axis(new_array(value[along(along_axis, places)]), along_axis + 1, -1)
        )
    return read_only_view(value, x)


def _define_split(function: Any, must_divide: bool, fixed_axis: Any = None) -> None:
    def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
        a, cuts = as_array(ary), trees.snapshot(indices_or_sections)
        axis = as_axis(axis, a.ndim) if fixed_axis is None else min(fixed_axis, a.ndim - 1)
        if not isinstance(cuts, list | tuple):
            count, size = operator.index(cuts), indexing.shape(a)[axis]
            if must_divide:
                require(
                    numbers.equal(size % count, 0),
                    ValueError,
                    "the array does not split into equal parts",
                )
            cuts = [size // count * i + numbers.smaller(size % count, i) for i in range(1, count)]
        bounds = zip([None, *cuts], [*cuts, None], strict=True)
        return new_list(indexing.get(a, along(axis, slice(*pair))) for pair in bounds)

    table.raw(function)(split)


_define_split(np.split, True)
_define_split(np.array_split, False)
_define_split(np.vsplit, True, 0)
_define_split(np.hsplit, True, 1)


def python_dtype(x: Any) -> np.dtype:
    return {"b": BOOL, "f": F64}.get(x.dtype.kind, I64)


@table.function(method="item")
def item(a: Any) -> Any:
    return to_scalar(conversion.reshaped(conversion.as_tensor(a), ()), python_dtype(a))


@table.function(method="tolist")
def to_list(a: Any) -> Any:
    if a.ndim == 0:
        return item(a)
    return Stacked(
        None, Column({1: float, 2: list}[a.ndim], numbers.to_tensor(a, python_dtype(a)), True)
    )


@table.raw(np.copyto)
def copy_to(dst: Array, src: Any) -> None:
    value = conversion.operand(trees.snapshot(src))
    indexing.store_result(dst, value, may_stretch=True)


table.raw(method="fill")(lambda a, value: indexing.assign(a, ..., value))
table.raw(np.shape)(lambda a: indexing.shape(as_array(a)))
table.raw(np.ndim)(lambda a: as_array(a).ndim)
table.raw(np.size)(
    lambda a, axis=None: (
        indexing.size(as_array(a)) if axis is None else indexing.shape(as_array(a))[axis]
    )
)
table.raw(np.isscalar)(lambda x: is_number(x) or type(x) is str)
table.raw(np.real)(lambda x: x)
table.array_property("shape", indexing.shape)
table.array_property("size", indexing.size)
table.array_property("ndim", lambda a: a.ndim)
table.array_property("dtype", lambda a: a.dtype)
table.array_property("itemsize", lambda a: a.dtype.itemsize)
table.array_property("real", lambda a: a)
table.array_property("T", transpose)
table.array_property("mT", lambda a: swap_axes(a, -1, -2))
