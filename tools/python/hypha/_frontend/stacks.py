"""Lists whose length is known only at run time. Their items lie in tensors, along a first axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from hypha._errors import CompileError
from hypha._frontend import memory, numbers
from hypha._frontend.builder import BOOL, Expression, Value, current, emit, refusal, require
from hypha._frontend.numbers import EITHER, shape_of, size_of, to_tensor
from hypha._frontend.values import (
    Array,
    Box,
    Mutable,
    Node,
    describe,
    is_list,
    is_number,
    is_python,
    like_tuple,
    new_array,
)


class Stacked(Node):
    """The contents of such a list: a Column, or for a list of tuples a tuple of them."""

    @property
    def columns(self) -> Any:
        return self.parts[0]


class Column(Node):
    """One place in each item. `tag` says what lies there: float for numbers, np.ndarray, or list.

    The parts are the stacked tensor, and whether each number is Python's: a bool or a tensor.
    """

    def number_type(self) -> numbers.NumberType:
        data, flags = self.parts
        return data.dtype, flags if type(flags) is bool else EITHER


class Row(Node):
    """A list of numbers inside a stacked list. The parts are that list and a position."""


def _each(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Maps over the columns of lists, or over those of a list and the places of an item."""
    if not isinstance(first, tuple):
        return function(first, *others)
    if any(type(other) is not type(first) or len(other) != len(first) for other in others):
        raise _unlike()
    return like_tuple(
        first, [_each(function, *parts) for parts in zip(first, *others, strict=True)]
    )


def _unlike() -> CompileError:
    return refusal(
        "the items of this list differ in type, and its length is known only at run time",
        hint="append numbers of one type, arrays of one dtype and shape, or tuples of those",
    )


def _with_first_axis(x: Any) -> Any:
    return emit("ExpandDims", x, 0, ndim=x.ndim + 1)


def _column_of(item: Any) -> Any:
    """The columns of a list of one item."""
    if isinstance(item, tuple):
        return like_tuple(item, map(_column_of, item))
    if is_number(item):
        flag = is_python(item)
        flags = _with_first_axis(to_tensor(flag)) if type(flag) is Value else flag
        return Column(float, _with_first_axis(to_tensor(item)), flags)
    if type(item) is Array:
        return Column(np.ndarray, _with_first_axis(memory.read(item)), False)
    inner = stack(memory.contents(item.box)) if is_list(item) else None
    if inner is None or type(inner.columns) is not Column or inner.columns.tag is not float:
        raise refusal(f"a list that changes its length at run time cannot hold {describe(item)}")
    return Column(
        list, *(x if type(x) is bool else _with_first_axis(x) for x in inner.columns.parts)
    )


def boxes_in(item: Any) -> list[Box]:
    """The arrays and lists whose elements are copied when `item` is stacked."""
    if isinstance(item, tuple):
        return [box for part in item for box in boxes_in(part)]
    return [item.box] if isinstance(item, Array | Mutable) else []


def _tags(contents: Any) -> set[type]:
    found: set[type] = set()
    if type(contents) is Stacked:
        _each(lambda column: found.add(column.tag), contents.columns)
    return found


def holds_containers(contents: Any) -> bool:
    """Whether a copy of a stacked list would share arrays or lists with it."""
    return bool(_tags(contents) - {float})


def require_no_rows(contents: Any) -> None:
    """A Row is a position, and each is a list of its own, so rows cannot move or be repeated."""
    if list in _tags(contents):
        raise refusal("a list of lists whose length changes at run time can only be appended to")


def require_distinct_rows(boxes: list[Box]) -> None:
    rows = [box for box in boxes if box.kind is list]
    aliases = current().aliases
    if len(set(rows)) < len(rows) or any(
        other in aliases.get(box, ()) for box in rows for other in rows
    ):
        raise refusal("one list may be put twice in a list that grows", hint="append a copy of it")


def holds_numbers(contents: Any) -> bool:
    if type(contents) is tuple:
        return bool(contents) and all(map(is_number, contents))
    return type(contents) is Stacked and not holds_containers(contents)


def common_type(columns: list[Any]) -> numbers.NumberType:
    first = columns[0]
    if any(
        type(c) is not Column or (c.tag, c.parts[0].ndim) != (first.tag, first.parts[0].ndim)
        for c in columns
    ):
        raise _unlike()
    common = numbers.common_type([column.number_type() for column in columns])
    if common is None:
        raise _unlike()
    return common


def converted(column: Column, wanted: numbers.NumberType) -> Column:
    data, flags = column.parts
    if wanted[1] is EITHER and type(flags) is bool:
        flags = emit("Fill", BOOL, shape_of(data), flags, dtype=BOOL, ndim=data.ndim)
    return Column(column.tag, to_tensor(data, wanted[0]), flags)


def _combine(columns: tuple[Any, ...], function: Callable[..., Any]) -> Column:
    """Applies a function to the tensors of some columns, and again to their flags."""
    common = common_type(list(columns))
    data, flags = zip(*(converted(column, common).parts for column in columns), strict=True)
    return Column(
        columns[0].tag, function(*data), function(*flags) if common[1] is EITHER else flags[0]
    )


def _mismatch(_: str) -> BaseException:
    return CompileError(
        "the items of a list whose length is known only at run time must have one shape"
    )


def _concatenate(*tensors: Any) -> Any:
    return emit(
        "Concat", tensors, 0, dtype=tensors[0].dtype, ndim=tensors[0].ndim, failing=_mismatch
    )


def _append(rows: Any, more: Any) -> Any:
    if rows.ndim > 1:
        # An empty list does not know the shape of its items yet, so it takes that of the new ones.
        count, sizes = size_of(rows, 0), shape_of(more)[1:]
        fits = True
        for axis, size in enumerate(sizes, 1):
            fits = numbers.both(fits, numbers.equal(size_of(rows, axis), size))
        require(numbers.either(numbers.equal(count, 0), fits), CompileError, str(_mismatch("")))
        rows = emit("Reshape", rows, (count, *sizes))
    return _concatenate(rows, more)


def stack(items: Any) -> Any:
    """The Stacked form of a list's contents, or None for a list that is known to be empty."""
    if type(items) is Stacked:
        return items
    if not items:
        return None
    require_distinct_rows(boxes_in(items))
    if type(items[0]) in (bool, int, float) and all(type(x) is type(items[0]) for x in items):
        return Stacked(None, Column(float, emit("Identity", np.array(items)), True))
    return Stacked(None, _each(lambda *c: _combine(c, _concatenate), *map(_column_of, items)))


def joined(first: Any, second: Any) -> Any:
    a, b = stack(first), stack(second)
    if a is None or b is None:
        return second if a is None else first
    return Stacked(None, _each(lambda *c: _combine(c, _append), a.columns, b.columns))


def first_column(columns: Any) -> Column:
    while type(columns) is not Column:
        if not columns:
            raise _unlike()
        columns = columns[0]
    return columns


def length(stacked: Stacked) -> Any:
    return size_of(first_column(stacked.columns).parts[0], 0)


def transformed(stacked: Stacked, function: Callable[[Any], Any]) -> Stacked:
    """Rearranges the items, by a function of each stacked tensor."""
    return Stacked(None, _each(lambda column: _combine((column,), function), stacked.columns))


def _out_of_range(_: str) -> BaseException:
    return IndexError("list index out of range")


def _subscript(indices: tuple[Any, ...]) -> tuple[Any, ...]:
    count = len(indices)
    return indices, (0,) * count, (1,) * count, 0, 0, 0, 0, 2**count - 1


def _take(x: Any, indices: tuple[Any, ...]) -> Any:
    ndim = x.ndim - len(indices)
    return emit("StridedSlice", x, *_subscript(indices), ndim=ndim, failing=_out_of_range)


def item(owner: Mutable, stacked: Stacked, *indices: Any) -> Any:
    """An item of a list or, given two indices, a number in a list of lists."""

    def take(column: Column) -> Any:
        data, flags = column.parts
        if column.tag is np.ndarray:
            array = new_array(_take(data, indices))
            array.box.frozen = "an array cannot be written while it is in a list that has grown"
            memory.overlap(array.box, owner.box)
            return array
        if data.ndim > len(indices):
            if column is not stacked.columns:
                raise refusal("a list inside a tuple cannot be read from a list that has grown")
            count = size_of(data, 0)
            in_range = numbers.both(indices[0] < count, indices[0] >= -count)
            require(in_range, IndexError, "list index out of range")
            return Row(None, owner, numbers.select(indices[0] < 0, indices[0] + count, indices[0]))
        number = _take(data, indices)
        if type(flags) is bool:
            return numbers.to_type(number, column.number_type())
        return number.with_flag(numbers.to_scalar(_take(flags, indices), BOOL))

    return _each(take, stacked.columns)


def row_contents(row: Row) -> Stacked:
    owner, position = row.parts
    column = memory.contents(owner.box).columns
    return Stacked(None, Column(float, *_combine((column,), lambda x: _take(x, (position,))).parts))


def with_item(stacked: Stacked, new: Any, *indices: Any) -> Stacked:
    def store(column: Column, value: Any) -> Column:
        if column.parts[0].ndim != len(indices) or not is_number(value):
            raise refusal("only numbers can be replaced in a list whose length changes at run time")
        common = numbers.common_type([column.number_type(), numbers.type_of(value)])
        if common is None:
            raise _unlike()
        data, flags = converted(column, common).parts

        def update(x: Any, element: Any) -> Any:
            return emit("UpdateSlice", x, element, *_subscript(indices), failing=_out_of_range)

        if common[1] is EITHER:
            flags = update(flags, is_python(value))
        return Column(column.tag, update(data, to_tensor(value, common[0])), flags)

    return Stacked(None, _each(store, stacked.columns, new))


def empty_like(column: Column) -> Column:
    def empty(x: Any) -> Any:
        nothing = Expression(numbers.placeholder(x.dtype, x.ndim, False))
        return emit("Identity", nothing, dtype=x.dtype, ndim=x.ndim)

    return _combine((column,), empty)
