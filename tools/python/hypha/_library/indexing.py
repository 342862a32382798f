"""Reads and writes of arrays by a subscript."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from hypha._frontend import control, memory, numbers, trees
from hypha._frontend.builder import BOOL, I64, Value, emit, refusal, require
from hypha._frontend.numbers import shape_of, size_of, to_scalar, to_tensor
from hypha._frontend.values import Array, OneOf, describe, dtype_of, is_number, new_array
from hypha._library import arithmetic, conversion, ufuncs, views
from hypha._library.views import Index, index_failure


def shape(x: Any) -> tuple[Any, ...]:
    if type(x) is not Array:
        return shape_of(x)
    sizes = shape_of(memory.contents(x.box))
    for step in x.steps:
        sizes = step.sizes(sizes)
    return sizes


def size(x: Any) -> Any:
    return math.prod(shape(x))


def as_index(x: Any) -> Any:
    """`operator.index(x)`, as a Python int."""
    if type(x) is OneOf:
        return control.split(x, as_index)
    x = memory.read(x)
    if not is_number(x) or dtype_of(x).kind == "f":
        if x is None or is_number(x):
            control.fail(TypeError(f"{describe(x)} cannot be interpreted as an integer"))
        raise refusal(f"expected an integer, but this is {describe(x)}")
    return to_scalar(x, I64)


def as_slice(entry: slice) -> slice:
    def bound(x: Any) -> Any:
        if type(x) is OneOf and any(option is None for option in x.options):
            raise refusal("a bound of a slice cannot be None on only some paths")
        index = x if x is None else as_index(x)
        return max(-(2**62), min(index, 2**62)) if type(index) is int else index

    step = bound(entry.step)
    if step is not None:
        arithmetic.forbid(numbers.equal(step, 0), ValueError, "slice step cannot be zero")
    return slice(bound(entry.start), bound(entry.stop), step)


def _entry(x: Any) -> Any:
    if x is None or x is Ellipsis:
        return x
    if type(x) is slice:
        return as_slice(x)
    x = trees.snapshot(x)
    if not is_number(x):
        x = conversion.as_tensor(x, I64 if isinstance(x, list | tuple) and not x else None)
    if dtype_of(x).kind == "f":
        control.fail(
            IndexError(
                "only integers, slices, `...`, None and integer or boolean arrays are valid indices"
            )
        )
    if not is_number(x):
        return x
    if dtype_of(x) == BOOL:
        raise refusal("a single bool cannot be compiled as an index", hint="convert it with int()")
    return to_scalar(x, I64)


def _is_tensor(entry: Any) -> bool:
    return type(entry) is Value and entry.ndim > 0


def _axes_of(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return entry.ndim if _is_tensor(entry) and entry.dtype == BOOL else 1  # type: ignore[no-any-return]


class _Subscript:
    """A key whose entries have been checked and converted, and whose `...` is written out."""

    def __init__(self, key: Any, rank: int) -> None:
        given = [_entry(x) for x in (key if isinstance(key, tuple) else (key,))]
        spare = rank - sum(map(_axes_of, given))
        ellipses = sum(x is Ellipsis for x in given)
        if spare < 0 or ellipses > 1:
            control.fail(IndexError(f"too many indices for an array of {rank} dimensions"))
        self.entries = [y for x in given for y in ([slice(None)] * spare if x is Ellipsis else [x])]
        self.is_advanced = any(map(_is_tensor, given))
        picks = [i for i, x in enumerate(given) if type(x) in (int, Value)]
        # NumPy puts the axes of the index arrays first if anything lies between those arrays.
        self.is_adjacent = not picks or picks[-1] - picks[0] + 1 == len(picks)
        self.is_element = not self.is_advanced and len(picks) == len(given) == rank


def nonzero(x: Any) -> tuple[Any, ...]:
    places = emit("NonZero", x, dtype=I64, ndim=2)
    return tuple(emit("Gather", places, axis, 1, ndim=1) for axis in range(x.ndim))


def _check_mask(mask: Any, sizes: tuple[Any, ...]) -> None:
    for axis, wanted in enumerate(sizes[: mask.ndim]):
        is_equal = numbers.equal(size_of(mask, axis), wanted)
        require(is_equal, IndexError, "a boolean index does not match the array's shape")


class _Advanced:
    """A subscript with index arrays: a basic step, and then a gather from some of its axes."""

    def __init__(self, x: Any, subscript: _Subscript) -> None:
        basic: list[Any] = []
        self._axes: list[int] = []
        indices: list[Any] = []
        for entry in subscript.entries:
            if entry is None or type(entry) is slice:
                basic.append(entry)
                continue
            is_mask = _is_tensor(entry) and entry.dtype == BOOL
            if is_mask:
                _check_mask(entry, shape_of(x)[sum(part is not None for part in basic) :])
            for index in nonzero(entry) if is_mask else [to_tensor(entry, I64)]:
                self._axes.append(len(basic))
                indices.append(index)
                basic.append(slice(None))
        self._step = Index.of(basic)
        rank = self._step.rank(x.ndim)
        self._order = (*self._axes, *(axis for axis in range(rank) if axis not in self._axes))
        self._indices = indices[0] if len(indices) == 1 else self._stacked(indices)
        count = max(index.ndim for index in indices)
        self.rank = rank - len(indices) + count
        # Where each axis of the result lies in what GatherNd gives.
        first = self._axes[0] if subscript.is_adjacent else 0
        self._result_order = (
            *range(count, count + first),
            *range(count),
            *range(count + first, self.rank),
        )

    @staticmethod
    def _stacked(indices: list[Any]) -> Any:
        def mismatch(_: str) -> BaseException:
            return IndexError("the index arrays could not be broadcast together")

        both = indices[0]
        for index in indices[1:]:
            both = emit("Add", both, index, ndim=max(both.ndim, index.ndim), failing=mismatch)
        stretched = [conversion.broadcast(index, shape_of(both)) for index in indices]
        return emit("Stack", stretched, -1, dtype=I64, ndim=both.ndim + 1)

    def read(self, x: Any) -> Any:
        x = self._step.read(x)
        if len(self._axes) == 1:
            return emit(
                "Gather", x, self._indices, self._axes[0], ndim=self.rank, failing=index_failure
            )
        x = conversion.transposed(x, self._order)
        gathered = emit("GatherNd", x, self._indices, ndim=self.rank, failing=index_failure)
        return conversion.transposed(gathered, self._result_order)

    def write(self, whole: Any, new: Any, mode: str = "set") -> Any:
        x = self._step.read(whole)
        if len(self._axes) == 1:
            changed = emit(
                "Scatter", x, self._indices, new, self._axes[0], mode, failing=index_failure
            )
        else:
            if new.ndim > 0:
                new = conversion.transposed(
                    conversion.with_rank(new, self.rank), np.argsort(self._result_order).tolist()
                )
            moved = conversion.transposed(x, self._order)
            changed = emit("ScatterNd", moved, self._indices, new, mode, failing=index_failure)
            changed = conversion.transposed(changed, np.argsort(self._order).tolist())
        return changed if x is whole else self._step.write(whole, changed)


def _element(array: Array, indices: Any) -> Index:
    """The subscript of the box's tensor that reaches one element of a view."""
    if array.steps:
        sizes = [shape_of(memory.contents(array.box))]
        for step in array.steps[:-1]:
            sizes.append(step.sizes(sizes[-1]))
        for step, before in zip(array.steps[::-1], sizes[::-1], strict=True):
            indices = step.locate(indices, before)
    return Index.of(indices)


def view(array: Array, step: Any, rank: int) -> Array:
    return Array(array.box, array.dtype, rank, (*array.steps, step))


def get(array: Array, key: Any, is_in_range: bool = False) -> Any:
    subscript = _Subscript(key, array.ndim)
    if subscript.is_element:
        return _element(array, subscript.entries).read(memory.contents(array.box))
    if subscript.is_advanced:
        x = memory.read(array)
        return new_array(_Advanced(x, subscript).read(x))
    # A view is read only when it is used, but a bad index must fail now.
    axes = [entry for entry in subscript.entries if entry is not None]
    if not is_in_range and any(type(entry) is not slice for entry in axes):
        for entry, length in zip(axes, shape(array), strict=False):
            if type(entry) is not slice:
                views.check_index(entry, length)
    step = Index.of(subscript.entries)
    return view(array, step, step.rank(array.ndim))


def subscripted(x: Any, key: Any) -> Any:
    subscript = _Subscript(key, x.ndim)
    return (_Advanced(x, subscript) if subscript.is_advanced else Index.of(subscript.entries)).read(
        x
    )


Value.__getitem__ = subscripted  # type: ignore[misc]


def _without_leading_ones(x: Any, rank: int) -> Any:
    if x.ndim <= rank:
        return x
    return emit("Squeeze", x, tuple(range(x.ndim - rank)), ndim=rank)


def assign(array: Array, key: Any, value: Any) -> None:
    subscript = _Subscript(key, array.ndim)
    new = conversion.for_storing(trees.snapshot(value), array.dtype)
    if subscript.is_element:
        if new.ndim > 0:
            raise refusal(
                "an array cannot be assigned to one element", hint="take its element first"
            )
        step = _element(array, subscript.entries)
        memory.change(
            array.box, lambda x: step.write(x, new) if step.parts else conversion.as_tensor(new)
        )
        return

    def update(x: Any) -> Any:
        first: Any = subscript.entries[0] if subscript.entries else None
        if not subscript.is_advanced:
            step = Index.of(subscript.entries)
            if new.ndim > step.rank(x.ndim) and type(value) is not Array:
                control.fail(ValueError("setting an array element with a sequence"))
            return step.write(x, _without_leading_ones(new, step.rank(x.ndim)))
        if (
            new.ndim == 0
            and len(subscript.entries) == 1
            and (first.dtype, first.ndim) == (BOOL, x.ndim)
        ):
            _check_mask(first, shape_of(x))
            return ufuncs.pick(first, new, x)
        advanced = _Advanced(x, subscript)
        return advanced.write(x, _without_leading_ones(new, advanced.rank))

    memory.write(array, update)


def add_at(array: Array, key: Any, new: Any) -> None:
    """Adds to the elements that index arrays name, once for each time that they do."""
    subscript = _Subscript(key, array.ndim)
    if subscript.is_advanced:
        memory.write(array, lambda x: _Advanced(x, subscript).write(x, new, "add"))
    else:
        assign(array, key, memory.read(get(array, key)) + new)


def store_result(
    array: Array, result: Any, may_broadcast: bool = True, may_stretch: bool = False
) -> None:
    """Stores the result of `array += x`, or one for `out=array`, which may be stretched to fit."""
    if not np.can_cast(dtype_of(result), array.dtype, "same_kind"):
        control.fail(
            TypeError(f"a result of {dtype_of(result)} cannot be cast to {array.dtype} in place")
        )
    new = conversion.as_tensor(result, array.dtype)
    if new.ndim > array.ndim:
        control.fail(
            ValueError("the result has more dimensions than the array that it is stored in")
        )

    def update(old: Any) -> Any:
        if may_stretch:
            return conversion.broadcast(new, shape_of(old))
        # Broadcasting can only have added elements, which is an error here.
        return emit("Reshape", new, shape_of(old)) if may_broadcast else new

    memory.write(array, update)
